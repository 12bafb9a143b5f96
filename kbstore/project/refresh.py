"""Bring sources up to date, each as its stored spec says: sites by a crawl, trees by a snapshot."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from kbstore.activity import activity, report_step
from kbstore.core.config import FetchConfig
from kbstore.core.text import counted
from kbstore.crawl.loop import Progress
from kbstore.crawl.runner import Runner
from kbstore.crawl.state import CrawlState
from kbstore.errors import KbstoreError, UsageError
from kbstore.fetch.packages import REGISTRIES
from kbstore.ingest.snapshot.take import take_snapshot
from kbstore.reports import RefreshOutcome, RefreshReport, TreeRefresh
from kbstore.store import sources, versions
from kbstore.store.catalog import SourceVersion
from kbstore.store.database import Database
from kbstore.store.sources import Source
from kbstore.store.versions import Version


async def refresh_sources(
    database: Database,
    name: str | None,
    *,
    url: str | None = None,
    force: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
    **changes: Any,
) -> list[RefreshReport]:
    """A report for each source. Its `status` is `finished`, `failed` or `skipped`."""
    if unknown := changes.keys() - vars(FetchConfig()).keys() - {"max_depth"}:
        raise UsageError(f"there is no fetch setting named {min(unknown)}")
    if name is None and (url or changes.get("headers") or changes.get("storage_state")):
        raise UsageError("credentials go to one site only: name the source to refresh")
    with database.read() as connection:
        if name is None:
            chosen = [(each, versions.default_version(connection, each.id)) for each in sources.all_sources(connection)]
        else:
            chosen = versions.chosen_versions(connection, name)
    reports: list[RefreshReport] = []
    with ExitStack() as writing:
        for source, version in chosen:
            outcome = RefreshOutcome(source=source.name, kind=source.kind, status="finished")
            reason = version and _reason_to_skip(source, version, is_named=name is not None)
            if version is None or reason:
                reports.append(
                    RefreshOutcome({**outcome, "status": "skipped", "reason": reason or "it has no stored page"})
                )
                continue
            try:
                # Held across all sources, so that the file is scrubbed once at most.
                writing.enter_context(database.writing())
                if source.is_site:
                    runner = Runner(database, on_progress=on_progress)
                    crawl_id = await runner.refresh(source, version, changes, url=url, force=force)
                    reports.append(CrawlState(database, crawl_id).summary() | {"kind": "web"})
                else:
                    with activity(f"Refreshing {source.name}"):
                        reports.append(await _refresh_tree(database, version, outcome, name, force=force))
            except KbstoreError as error:
                if name is not None or isinstance(error, UsageError):
                    raise
                reports.append(RefreshOutcome({**outcome, "status": "failed", "error": str(error)}))
    return reports


async def _refresh_tree(
    database: Database, version: Version, outcome: RefreshOutcome, asked: str | None, *, force: bool
) -> TreeRefresh:
    spec = version.tree
    # A folder that has changed becomes a new version, unless the user or the list names its label. A git ref stays.
    is_listed = version.has_own_label and version.list_position is not None
    keeps_label = spec.ref or is_listed or asked == f"{outcome['source']}@{version.label}"
    ref, label = spec.ref, version.label if keeps_label else None
    if spec.kind in REGISTRIES and version.label == spec.release:
        # A newer release becomes a new version, and never takes the label of this one.
        ref, label = ref if version.is_default else spec.release, None
    elif spec.release and version.label != spec.release:
        label = version.label
    report = await take_snapshot(
        database,
        spec.origin,
        name=outcome["source"],
        ref=ref,
        label=label,
        include=spec.include,
        exclude=spec.exclude,
        anonymous=not asked,
        force=force,
        refreshes=version,
        on_progress=lambda count: report_step(counted(count, "file")),
    )
    if report["failed"]:
        outcome |= {"status": "failed", "error": f"{len(report['failed']):,} of its files could not be read"}
    return {**outcome, **report}


def _reason_to_skip(source: Source, version: Version, *, is_named: bool) -> str | None:
    """The file may be a teammate's, so nothing in it may choose a local path or use the user's keys."""
    if SourceVersion(source, version).kind == "imported":
        return "it was imported, and has no origin"
    if source.kind == "text":
        return "it holds texts that were added by hand"
    if is_named:
        return None
    if source.needs_login:
        return "it needs a login; name it and give its credentials again"
    if not source.is_site and not (
        version.tree.kind == "git" and version.tree.origin.startswith(("http://", "https://"))
    ):
        return f"{version.tree.origin} is read only when its source is named"
    return None
