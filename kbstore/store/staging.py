"""Staging: changes that are kept out of search until they have been checked as a whole.

They are the rows of a version with no label. It commits with each round, so it survives a kill and costs no memory.
"""

import json
from collections.abc import Collection, Iterator
from typing import NamedTuple

from sqlalchemy import Connection, delete, select, update

from kbstore.activity import counting
from kbstore.core.url_rows import UrlRow
from kbstore.store import schema, versions
from kbstore.store.bulk import batches, each_of, id_list
from kbstore.store.crawls import recount_rounds
from kbstore.store.documents import settle_documents
from kbstore.store.pages import rows_by_id
from kbstore.store.schema import urls

_BATCH = 200


class Staging(NamedTuple):
    id: int
    # The version that it would change.
    version_id: int


def find_staging(connection: Connection, owner: str) -> int | None:
    found: int | None = connection.scalar(select(schema.versions.c.id).where(schema.versions.c.staging_for == owner))
    return found


def open_staging(connection: Connection, owner: str, source_id: int | None) -> int:
    return find_staging(connection, owner) or versions.add_version(connection, source_id, None, "{}", staging_for=owner)


def move_staging(connection: Connection, owner: str, source_id: int) -> None:
    its_staging = schema.versions.c.staging_for == owner
    connection.execute(update(schema.versions).where(its_staging).values(source_id=source_id))


def staged_batches(connection: Connection, staging: Staging) -> Iterator[list[UrlRow]]:
    """The rows that would replace a page come first."""
    query = (
        "SELECT n.id FROM urls n LEFT JOIN urls o ON o.url = n.url AND o.version_id = ? "
        "WHERE n.version_id = ? ORDER BY o.state IS NOT 'page', n.id"
    )
    ids = id_list(connection.exec_driver_sql(query, (staging.version_id, staging.id)).scalars())
    for batch in batches(counting(ids, "pages", len(ids)), _BATCH):
        yield rows_by_id(connection, batch)


def drop_staged(connection: Connection, staging_id: int, url_ids: Collection[int] | None, reason: str | None) -> None:
    """Drop some staged rows, or with None all. Their crawl's links fail with `reason`, or else are pending again."""
    everything = select(urls.c.id).where(urls.c.version_id == staging_id)
    ids = id_list(connection.scalars(everything)) if url_ids is None else url_ids
    crawl_id = connection.exec_driver_sql(
        "SELECT c.id FROM versions v JOIN crawls c ON c.uid = v.staging_for WHERE v.id = ?", (staging_id,)
    ).scalar()
    for batch in batches(ids, _BATCH):
        chosen = urls.c.id.in_(each_of(batch))
        dropped = connection.execute(select(urls.c.url, urls.c.document_id).where(chosen)).all()
        connection.execute(delete(urls).where(chosen))
        settle_documents(connection, {row.document_id for row in dropped if row.document_id})
        connection.exec_driver_sql(
            "UPDATE frontier SET state = ?, reason = ? WHERE crawl_id = ? AND state != 'failed' "
            "AND url IN (SELECT value FROM json_each(?))",
            ("failed" if reason else "pending", reason, crawl_id, json.dumps([row.url for row in dropped])),
        )
    if url_ids is None:
        versions.delete_versions(connection, [staging_id])
    if ids and crawl_id is not None:
        recount_rounds(connection, crawl_id)
