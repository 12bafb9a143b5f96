"""Changes to a site that are held back, out of search, until the site has been judged as a whole.

A draft is a version with no label. It commits with each round, so it survives a kill and costs no memory.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from kbstore.activity import counting
from kbstore.store import versions
from kbstore.store.bulk import batches, each_of
from kbstore.store.crawls import recount_rounds
from kbstore.store.documents import settle_documents
from kbstore.store.pages import IMPORTED, UrlRow, change_of, is_news, put_rows, rows_at, rows_by_id
from kbstore.store.reuse import shared_rows
from kbstore.store.schema import urls
from kbstore.store.schema import versions as version_table

_BATCH = 200
# News that takes no stored page out of search, unless it is forced to: a passing redirect, a defeated selector.
WEAK_STATES = ("detour", "unselected")


class Draft(NamedTuple):
    id: int
    # The version that it would change.
    version_id: int
    is_imported: bool = False


def find_staging(connection: Connection, owner: str) -> int | None:
    staging_id: int | None = connection.scalar(select(version_table.c.id).where(version_table.c.staging_for == owner))
    return staging_id


def open_staging(connection: Connection, owner: str, source_id: int | None) -> int:
    return find_staging(connection, owner) or versions.add_version(connection, source_id, None, "{}", staging_for=owner)


def _held(connection: Connection, draft: Draft) -> Iterator[list[tuple[UrlRow, UrlRow | None]]]:
    """Each held row with the one that it would replace, in batches. Those that would replace a page come first."""
    ids = (
        connection.exec_driver_sql(
            "SELECT n.id FROM urls n LEFT JOIN urls o ON o.url = n.url AND o.version_id = ? "
            "WHERE n.version_id = ? ORDER BY o.state IS NOT 'page', n.id",
            (draft.version_id, draft.id),
        )
        .scalars()
        .all()
    )
    for batch in batches(counting(ids, "pages", len(ids)), _BATCH):
        rows = rows_by_id(connection, batch)
        old = rows_at(connection, draft.version_id, [row.url for row in rows])
        yield [(row, old.get(row.url)) for row in rows]


def held_rows(connection: Connection, draft: Draft) -> Iterator[tuple[UrlRow, UrlRow | None]]:
    for batch in _held(connection, draft):
        yield from batch


def apply_draft(
    connection: Connection, draft: Draft, *, force: bool, doubted: Collection[int], passed_over: Collection[int] = ()
) -> Counter[str]:
    """Gives the number of pages for each kind of change. Crawls that named held rows name the applied ones."""
    changes: Counter[str] = Counter()
    lends = not versions.version_by_id(connection, draft.version_id).has_own_label
    for batch in _held(connection, draft):
        news = {}
        for row, before in batch:
            was_page = before is not None and before.state == "page"
            is_too_weak = was_page and (row.id in passed_over or (row.state in WEAK_STATES and not force))
            if is_news(row, before, is_imported=draft.is_imported, force=force) and not is_too_weak:
                applied = row.as_applied()
                # A wall may carry a later date than the page that comes back.
                news[row.url] = applied._replace(last_modified="") if row.id in doubted else applied
        saved = put_rows(connection, draft.version_id, news.values())
        outcomes = [(*(saved.get(row.url) or (before and before.id, "unchanged")), row.id) for row, before in batch]
        connection.exec_driver_sql("UPDATE crawl_pages SET url_id = ?, outcome = ? WHERE url_id = ?", outcomes)
        changes.update(change for (_, change, _), (row, _) in zip(outcomes, batch, strict=True) if row.state == "page")
        if lends:
            replaced = [row.url for row, before in batch if change_of(row, before) in ("changed", "removed")]
            _pass_on(connection, draft.version_id, {url: news[url] for url in replaced if url in news})
    versions.delete_versions(connection, [draft.id])
    return changes


def _pass_on(connection: Connection, version_id: int, news: dict[str, UrlRow]) -> None:
    """Overlapping versions follow, so that a search does not find a page both as it was and as it is."""
    by_version = defaultdict(list)
    for theirs in shared_rows(connection, news, version_id):
        row = news[theirs.url]
        is_comparable = row.settings == theirs.settings or IMPORTED in (row.settings, theirs.settings)
        if is_comparable and not row.has_login and row.fetched_at >= theirs.fetched_at:
            by_version[theirs.version_id].append(row._replace(depth=theirs.depth))
    for other, rows in by_version.items():
        put_rows(connection, other, rows)


def drop_held(connection: Connection, staging_id: int, url_ids: Collection[int] | None, reason: str | None) -> None:
    """Drop some held rows, or with None the draft. Their crawl's links fail with `reason`, or are pending again."""
    chosen = urls.c.version_id == staging_id if url_ids is None else urls.c.id.in_(each_of(url_ids))
    dropped = connection.execute(select(urls.c.url, urls.c.document_id).where(chosen)).all()
    crawl_id = connection.exec_driver_sql(
        "SELECT c.id FROM versions v JOIN crawls c ON c.uid = v.staging_for WHERE v.id = ?", (staging_id,)
    ).scalar()
    connection.execute(delete(urls).where(chosen))
    settle_documents(connection, {row.document_id for row in dropped if row.document_id})
    if url_ids is None:
        versions.delete_versions(connection, [staging_id])
    if not dropped or crawl_id is None:
        return
    connection.exec_driver_sql(
        "UPDATE frontier SET state = ?, reason = ? WHERE crawl_id = ? AND url = ? AND state != 'failed'",
        [("failed" if reason else "pending", reason, crawl_id, row.url) for row in dropped],
    )
    recount_rounds(connection, crawl_id)
