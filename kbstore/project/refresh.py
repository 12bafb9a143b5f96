"""Bring sources up to date, each as its stored spec says: sites by a crawl, trees by a snapshot."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from kbstore.activity import activity
from kbstore.core.keywords import RefreshOptions
from kbstore.crawl.loop import Progress
from kbstore.crawl.runner import Runner
from kbstore.crawl.state import CrawlState
from kbstore.errors import KbstoreError, UsageError
from kbstore.fetch.packages import REGISTRIES
from kbstore.ingest.snapshot.take import Snapshot
from kbstore.reports import RefreshOutcome, RefreshReport, TreeRefresh
from kbstore.store import sources, versions
from kbstore.store.catalog import SourceVersion
from kbstore.store.database import Database
from kbstore.store.sources import Source
from kbstore.store.versions import Version
from kbstore.store.writer import Writer


async def refresh_sources(
    database: Database,
    name: str | None,
    changes: Mapping[str, Any],
    *,
    url: str | None,
    force: bool,
    on_progress: Callable[[Progress], None] | None,
) -> list[RefreshReport]:
    """Return a report for each source, whose `status` is `finished`, `failed` or `skipped`."""
    if unknown := changes.keys() - RefreshOptions.__optional_keys__:
        raise UsageError(f"there is no fetch setting named {min(unknown)}")
    if name is None and (url or changes.get("headers") or changes.get("storage_state")):
        raise UsageError("credentials go to one site only: name the source to refresh")
    reports: list[RefreshReport] = []
    async with Writer(database) as writer:
        # Even a read may have to upgrade the file first.
        for source, version in await writer.run(lambda: _chosen_versions(database, name)):
            outcome = RefreshOutcome(source=source.name, kind=source.kind, status="finished")
            reason = _reason_to_skip(source, version, is_named=name is not None) if version else "it has no stored page"
            if reason:
                reports.append(outcome | {"status": "skipped", "reason": reason})
                continue
            assert version
            try:
                # The file stays open until the last source is done, so deleted text is cleared only once.
                await writer.open()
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
                reports.append(outcome | {"status": "failed", "error": str(error)})
    return reports


def _chosen_versions(database: Database, name: str | None) -> list[tuple[Source, Version | None]]:
    with database.read() as connection:
        if name is not None:
            return versions.chosen_versions(connection, name)
        return [(each, versions.default_version(connection, each.id)) for each in sources.all_sources(connection)]


async def _refresh_tree(
    database: Database, version: Version, outcome: RefreshOutcome, named: str | None, *, force: bool
) -> TreeRefresh:
    """`named` is the `NAME` or `NAME@LABEL` that the user gave, if any."""
    spec = version.tree
    # A changed tree becomes a new version, unless it is a git ref, or the user or the list names its label.
    is_listed = version.has_own_label and version.list_position is not None
    keeps_label = spec.ref or is_listed or named == f"{outcome['source']}@{version.label}"
    ref, label = spec.ref, version.label if keeps_label else None
    if spec.kind in REGISTRIES and version.label == spec.release:
        # A newer release becomes a new version, and never takes the label of this one.
        ref, label = ref if version.is_default else spec.release, None
    elif spec.release and version.label != spec.release:
        label = version.label
    snapshot = Snapshot(spec.origin, outcome["source"], ref, label, spec.include, spec.exclude)
    report = await replace(snapshot, anonymous=not named, force=force, refreshes=version).take(database)
    if report["failed"]:
        outcome |= {"status": "failed", "error": f"{len(report['failed']):,} of its files could not be read"}
    return {**outcome, **report}


def _reason_to_skip(source: Source, version: Version, *, is_named: bool) -> str | None:
    """The file may come from someone else, so only a source that the user names may read local paths or log in."""
    if SourceVersion(source, version).kind == "imported":
        return "it was imported, and has no origin"
    if source.kind == "text":
        return "it holds texts that were added by hand"
    if is_named:
        return None
    if source.needs_login:
        return "it needs a login; name it and give its credentials again"
    if source.is_site or (version.tree.kind == "git" and version.tree.origin.startswith(("http://", "https://"))):
        return None
    return f"{version.tree.origin} is read only when its source is named"
