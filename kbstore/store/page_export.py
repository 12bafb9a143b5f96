"""Pages with the crawl that last chose each, for export. A refresh counts only for the pages that it found."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Row

from kbstore.store.index import Selection


def exported_pages(connection: Connection, selection: Selection) -> Iterator[Row[Any]]:
    """A page that overlapping sources hold alike comes once."""
    crawls, wanted = "1", selection.condition
    if selection.crawl is not None:
        crawls, wanted = f"id = {int(selection.crawl)}", "crawl_id IS NOT NULL"
    # Only ids pass through the sort; the content is joined on afterwards, a row at a time.
    yield from connection.exec_driver_sql(
        f"""
        WITH latest AS (
            SELECT url_id, crawl_id, position, round, max(iif(kind = 'refresh', -crawl_id, crawl_id))
            FROM crawl_pages JOIN crawls ON id = crawl_id WHERE {crawls} GROUP BY url_id
        ), chosen AS (
            SELECT min(u.id) AS url_id, crawl_id, position, round
            FROM urls u JOIN versions v ON v.id = u.version_id LEFT JOIN latest ON url_id = u.id
            WHERE u.state = 'page' AND {wanted} GROUP BY url, document_id, iif(has_own_label, v.id, 0) ORDER BY 2, 3
            LIMIT -1 -- Without a limit, SQLite may drop the order of a subquery.
        )
        SELECT u.url, t.packed, u.description, u.links, u.fetched_at, c.query, p.position, r.confidence,
            iif(v.staging_for IS NULL, v.id, c.version_id) AS version_id, coalesce((
                SELECT position - 1 FROM crawl_pages later
                WHERE later.crawl_id = p.crawl_id AND later.position > p.position AND later.round > p.round LIMIT 1
            ), (SELECT max(position) FROM crawl_pages WHERE crawl_id = p.crawl_id)) AS total_documents
        FROM chosen p CROSS JOIN urls u ON u.id = p.url_id CROSS JOIN contents t ON t.document_id = u.document_id
        CROSS JOIN versions v ON v.id = u.version_id LEFT JOIN crawls c ON c.id = p.crawl_id
        LEFT JOIN rounds r ON r.crawl_id = p.crawl_id AND r.number = p.round
        """
    )
