"""Turn stored pages into duplicates of others."""

import json
from collections.abc import Sequence

from sqlalchemy import Connection, select, update

from kbstore.store.crawls import recount_rounds
from kbstore.store.documents import mark_changed, settle_documents
from kbstore.store.pages import UrlRow
from kbstore.store.schema import urls


def markdown_pages(connection: Connection, version_id: int) -> list[UrlRow]:
    is_markdown = urls.c.url.endswith(".md") | urls.c.url.endswith(".mdx")
    query = select(urls).where(urls.c.version_id == version_id, urls.c.state == "page", is_markdown)
    return [UrlRow(*row) for row in connection.execute(query)]


def fold(connection: Connection, crawl_id: int, pairs: Sequence[tuple[UrlRow, UrlRow]], *, keeps_text: bool) -> None:
    """The first of each pair gives way to the second, in the crawls that hold it too."""
    if not pairs:
        return
    for copy, page in pairs:
        document_id = copy.document_id if keeps_text else page.document_id
        # So it has the page's identity when it is read from the file.
        declared = json.dumps({"canonical": json.loads(page.declared).get("canonical", page.url)})
        values = {"state": "duplicate", "identity": page.identity, "document_id": document_id, "declared": declared}
        connection.execute(update(urls).where(urls.c.id == copy.id).values(values))
        connection.exec_driver_sql(
            "DELETE FROM crawl_pages WHERE url_id = ? "
            "AND crawl_id IN (SELECT crawl_id FROM crawl_pages WHERE url_id = ?)",
            (copy.id, page.id),
        )
        connection.exec_driver_sql("UPDATE crawl_pages SET url_id = ? WHERE url_id = ?", (page.id, copy.id))
        connection.exec_driver_sql(
            "UPDATE frontier SET state = 'skipped', reason = 'duplicate' WHERE crawl_id = ? AND url = ?",
            (crawl_id, copy.url),
        )
    recount_rounds(connection, crawl_id)
    settle_documents(connection, {copy.document_id for copy, _ in pairs if copy.document_id})
    mark_changed(connection)
