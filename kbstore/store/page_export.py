"""Pages with the crawl that last chose each, for export. A refresh counts only for the pages that it found."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Row

from kbstore.store.index import Selection


def exported_pages(connection: Connection, selection: Selection) -> Iterator[Row[Any]]:
    if selection.crawl is not None:
        crawls = f"id = {int(selection.crawl)}"
    else:
        crawls = "1" if selection.is_everything else f"source_id IN ({','.join(map(str, selection.web_sources))})"
    # Only ids pass through the sort; the text is joined on afterwards, a row at a time.
    yield from connection.exec_driver_sql(
        f"""
        WITH chosen AS MATERIALIZED (
            SELECT url_id, crawl_id, position, round, max(iif(kind = 'refresh', -crawl_id, crawl_id))
            FROM crawl_pages JOIN crawls ON id = crawl_id WHERE {crawls} GROUP BY url_id ORDER BY 2, 3
        )
        SELECT u.url, t.title, t.content, u.description, u.links, u.fetched_at, c.query, p.position, r.confidence,
            coalesce((
                SELECT position - 1 FROM crawl_pages later
                WHERE later.crawl_id = p.crawl_id AND later.position > p.position AND later.round > p.round LIMIT 1
            ), (SELECT max(position) FROM crawl_pages WHERE crawl_id = p.crawl_id)) AS total_documents
        FROM chosen p CROSS JOIN urls u ON u.id = p.url_id CROSS JOIN document_texts t ON t.id = u.document_id
        CROSS JOIN crawls c ON c.id = p.crawl_id LEFT JOIN rounds r ON r.crawl_id = p.crawl_id AND r.number = p.round
        WHERE u.state = 'page'
        """
    )
