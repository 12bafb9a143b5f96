"""The one path from a page to its row: look up what is stored, ask `decide`, and have the store carry that out."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from sqlalchemy import Connection

from kbstore.core.url_rows import IMPORTED, Change, Saved, UrlRecord, UrlRow, UrlState
from kbstore.ingest.decision import Action, Decisions, Policy, Stages, Stored, decide
from kbstore.store import crawls, pages, reuse, staging, versions
from kbstore.store.crawls import Crawl
from kbstore.store.documents import settle_documents
from kbstore.store.staging import Staging

_COPY = Policy(is_copy=True)


def write_fetched(
    connection: Connection, crawl: Crawl, records: Sequence[UrlRecord], confirmed: Mapping[str, Change]
) -> dict[str, Saved]:
    """Write a round's results. `confirmed` holds the URLs whose stored pages the round used as they were."""
    if crawl.version_id is None:
        # An import learns its version only at its end, so all of it is staged.
        return _stage_for(connection, crawl, pages.as_rows(connection, records))
    with_text = [*confirmed, *(each.url for each in records if each.state is UrlState.PAGE)]
    copy(connection, crawl.version_id, reuse.borrowed_rows(connection, crawl.cache_scope, with_text))
    saved = _confirm(connection, crawl.version_id, confirmed)
    rows = pages.as_rows(connection, records)
    stored = _look_up(connection, crawl.version_id, rows)._replace(
        has_staged=staging.find_staging(connection, crawl.uid) is not None,
        has_seen_intact_page=bool(saved) or crawls.began_with_intact_page(connection, crawl.id),
    )
    policy = Policy(Stages.ALL_CHANGES if crawl.kind.revisits_all else Stages.LOSSES, crawl.settings.force)
    decisions, written = _write(connection, crawl.version_id, rows, stored, policy)
    for url, staged in _stage_for(connection, crawl, decisions.rows(Action.STAGE)).items():
        written[url] = Saved(staged.url_id, decisions.by_url[url].change)
    return pages.as_originals(connection, saved | written)


def _stage_for(connection: Connection, crawl: Crawl, rows: Sequence[UrlRow]) -> dict[str, Saved]:
    return stage(connection, staging.open_staging(connection, crawl.uid, crawl.source_id), rows) if rows else {}


def stage(connection: Connection, staging_id: int, rows: Sequence[UrlRow]) -> dict[str, Saved]:
    """An import may list a page twice with the older one last, so the staged rows compete with the new ones."""
    earlier = pages.rows_at(connection, staging_id, [row.url for row in rows])
    return copy(connection, staging_id, [*earlier.values(), *rows])


def copy(connection: Connection, version_id: int, rows: Sequence[UrlRow]) -> dict[str, Saved]:
    return _write(connection, version_id, rows, _look_up(connection, version_id, rows), _COPY)[1] if rows else {}


def apply_staged(connection: Connection, staged: Staging, policy: Policy) -> Counter[str]:
    """Move what has passed the loss check into its version. Gives the number of pages for each kind of change."""
    changes: Counter[str] = Counter()
    is_shared = not versions.version_by_id(connection, staged.version_id).has_own_label
    for rows in staging.staged_batches(connection, staged):
        stored = _look_up(connection, staged.version_id, rows)
        decisions, saved = _write(connection, staged.version_id, rows, stored, policy)
        crawls.move_pages(connection, {row.id: saved[row.url] for row in rows if row.url in saved})
        changes.update(decisions.by_url[row.url].change.value for row in rows if row.is_page)
        if is_shared:
            losses = (each.row for each in decisions.by_url.values() if each.change in (Change.CHANGED, Change.REMOVED))
            _pass_on(connection, staged.version_id, losses)
    versions.delete_versions(connection, [staged.id])
    return changes


def _look_up(connection: Connection, version_id: int, rows: Collection[UrlRow]) -> Stored:
    at_url = pages.rows_at(connection, version_id, [row.url for row in rows])
    return Stored(at_url, pages.with_identities(connection, version_id, {row.identity for row in rows if row.identity}))


def _write(
    connection: Connection, version_id: int, rows: Collection[UrlRow], stored: Stored, policy: Policy
) -> tuple[Decisions, dict[str, Saved]]:
    """Carry out every decision except staging, which is left to the caller."""
    decisions = decide(rows, stored, policy)
    before = {**stored.at_url, **{row.url: row for row in stored.same_pages}}
    written = [*decisions.rows(Action.APPLY, Action.DUPLICATE), *decisions.displaced]
    ids = {url: row.id for url, row in before.items()} | pages.put_rows(connection, version_id, written, before)
    # A document that is about to be staged has no row yet, and settling it now would delete it.
    waiting = {row.document_id for row in decisions.rows(Action.STAGE)}
    touched = {row.document_id for row in (*rows, *before.values()) if row.document_id}
    settle_documents(connection, [each for each in touched if each not in waiting])
    saved = {url: Saved(ids[url], each.change) for url, each in decisions.by_url.items() if url in ids}
    return decisions, pages.as_originals(connection, saved)


def _confirm(connection: Connection, version_id: int, confirmed: Mapping[str, Change]) -> dict[str, Saved]:
    pages.mark_checked(connection, version_id, [url for url, change in confirmed.items() if change is Change.UNCHANGED])
    rows = pages.rows_at(connection, version_id, confirmed)
    # A duplicate becomes the page if its original has changed or gone since.
    copy(connection, version_id, [row for row in rows.values() if row.state is UrlState.DUPLICATE])
    return {url: Saved(row.id, confirmed[url]) for url, row in rows.items()}


def _pass_on(connection: Connection, version_id: int, rows: Iterable[UrlRow]) -> None:
    """Overlapping versions take a change too, so that a search does not find a page both as it was and as it is."""
    ours, by_version = {row.url: row for row in rows if not row.has_login}, defaultdict(list)
    for theirs in reuse.shared_rows(connection, ours, version_id):
        row = ours[theirs.url]
        is_read_alike = row.settings == theirs.settings or IMPORTED in (row.settings, theirs.settings)
        if is_read_alike and row.fetched_at >= theirs.fetched_at:
            by_version[theirs.version_id].append(row._replace(depth=theirs.depth))
    for other, changed in by_version.items():
        copy(connection, other, changed)
