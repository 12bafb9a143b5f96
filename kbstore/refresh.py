"""Bring sources up to date: sites by a crawl, trees by a snapshot."""

from collections.abc import Callable
from typing import Any

from kbstore.config import FetchConfig
from kbstore.crawl.loop import Progress
from kbstore.crawl.runner import Runner
from kbstore.crawl.state import CrawlState
from kbstore.errors import KbstoreError, UsageError
from kbstore.snapshot.take import take_snapshot
from kbstore.store import sources
from kbstore.store.database import Database
from kbstore.store.sources import Source


async def refresh_sources(
    database: Database,
    name: str | None,
    *,
    url: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    **changes: Any,
) -> list[dict[str, Any]]:
    """A report for each source. Its `status` is `finished`, `failed` or `skipped`."""
    if unknown := changes.keys() - vars(FetchConfig()).keys() - {"max_depth"}:
        raise UsageError(f"there is no fetch setting named {min(unknown)}")
    if name is None and (url or changes.get("headers") or changes.get("storage_state")):
        raise UsageError("credentials go to one site only: name the source to refresh")
    with database.read() as connection:
        chosen = sources.all_sources(connection) if name is None else [sources.find_source(connection, name)]
        empty = {each.id for each in chosen if each.kind == "web" and not sources.source_url_list(connection, each.id)}
    reports = []
    for source in chosen:
        report: dict[str, Any] = {"source": source.name, "kind": source.kind, "status": "finished"}
        try:
            if reason := _reason_to_skip(source, is_named=name is not None, is_empty=source.id in empty):
                report |= {"status": "skipped", "reason": reason}
            elif source.kind == "web":
                crawl_id = await Runner(database, on_progress=on_progress).refresh(source.id, changes, url)
                report = CrawlState(database, crawl_id).summary() | {"kind": "web"}
            else:
                report |= await take_snapshot(
                    database, source.origin, name=source.name, ref=source.ref, anonymous=not name
                )
        except KbstoreError as error:
            if name is not None or isinstance(error, UsageError):
                raise
            report |= {"status": "failed", "error": str(error)}
        reports.append(report)
    return reports


def _reason_to_skip(source: Source, *, is_named: bool, is_empty: bool) -> str | None:
    """The file may be a teammate's, so nothing in it may choose a local path or use the user's keys."""
    if source.kind == "imported":
        return "it was imported, and has no origin"
    if is_empty:
        return "it has no stored page"
    if is_named:
        return None
    if source.needs_login:
        return "it needs a login; name it and give its credentials again"
    if source.kind not in ("web", "git") or not source.origin.startswith(("http://", "https://")):
        return f"{source.origin} is read only when its source is named"
    return None
