"""Make the file match a list of sources. Several hosts are read at once, and each source gets a report."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from kbstore.activity import activity
from kbstore.core.advice import NEEDS_LOGIN
from kbstore.core.urls import host_of
from kbstore.crawl.state import CrawlState
from kbstore.errors import KbstoreError
from kbstore.ingest.conclusion import BROKEN_LINKS
from kbstore.ingest.snapshot.take import Snapshot
from kbstore.project.defaults import ListPositions
from kbstore.project.permissions import Permissions
from kbstore.project.pruning import EntryResult, reasons_not_to_prune, unlisted_versions
from kbstore.project.sites import list_adviser, sync_site
from kbstore.project.source_list import Entry, SiteEntry, TreeEntry, read_list
from kbstore.reports import SyncOutcome, SyncReport
from kbstore.store import crawls, reports, sources, versions
from kbstore.store.database import Database
from kbstore.store.removal import remove
from kbstore.store.writer import Writer

_SOURCES_AT_ONCE = 4


async def sync(database: Database, path: Path, *, allow: Sequence[str], prune: bool) -> SyncReport:
    entries = read_list(path, database.adviser)
    permissions = Permissions(path.absolute().parent, allow)
    async with Writer(database) as writer:
        await writer.open(create=True)
        with database.lock("sync", wait=False) as is_alone:
            if not is_alone:
                raise KbstoreError(f"another sync of {database.path} is running")
            positions = ListPositions(list_adviser(database), entries)
            await writer.commit(positions.begin)
            results = await _Syncer(writer, permissions, positions).sync_all(entries)
            with database.read() as connection:
                unlisted = unlisted_versions(connection, results)
                obstacles = list(dict.fromkeys(reasons_not_to_prune(connection, results, unlisted))) if prune else []
            is_pruned = prune and not obstacles
            for stored in unlisted if is_pruned else ():
                await writer.run(partial(remove, database, stored.full_name, only_source=stored.source.id))
    names = [f"{each.full_name} ({each.kind})" for each in unlisted]
    return SyncReport(
        ok=all(each.outcome["status"] == "finished" for each in results),
        sources=[each.outcome for each in results],
        unlisted=[] if is_pruned else names,
        removed=names if is_pruned else [],
        not_pruned_because=obstacles,
    )


class _Syncer:
    def __init__(self, writer: Writer, permissions: Permissions, positions: ListPositions) -> None:
        self._writer = writer
        self._database = writer.database
        self._permissions = permissions
        self._positions = positions
        self._slots = asyncio.Semaphore(_SOURCES_AT_ONCE)
        # A host gets one crawl at a time, to respect its rate limit, and a source gets one snapshot at a time.
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def sync_all(self, entries: Sequence[Entry]) -> list[EntryResult]:
        tasks = [asyncio.create_task(self._sync_entry(entry)) for entry in entries]
        try:
            return [await task for task in tasks]
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _sync_entry(self, entry: Entry) -> EntryResult:
        address = entry.url if isinstance(entry, SiteEntry) else entry.target
        outcome = SyncOutcome(
            source=entry.name,
            version=entry.label,
            address=address,
            status="finished",
            action=None,
            changes={},
            problems=[],
            masked={},
            skipped=[],
            skipped_links={},
        )
        broken_links: list[str] = []
        async with self._locks[host_of(address) if entry.is_site else f"tree {entry.name}"], self._slots:
            try:
                with activity(f"Syncing {entry.name}"):
                    if isinstance(entry, SiteEntry):
                        await self._sync_site(entry, outcome, broken_links)
                    else:
                        await self._sync_tree(entry, outcome)
            except (KbstoreError, OSError) as error:
                outcome["status"], outcome["problems"] = "failed", [str(error)]
            stored, outcome = await self._writer.commit(partial(self._positions.record, entry, outcome))
        if outcome["problems"] and outcome["status"] == "finished":
            outcome["status"] = "incomplete"
        return EntryResult(entry, outcome, stored, broken_links)

    async def _sync_site(self, entry: SiteEntry, outcome: SyncOutcome, broken_links: list[str]) -> None:
        changes: Counter[str] = Counter()
        adviser = list_adviser(self._database)
        for step in await sync_site(self._database, entry, self._permissions.fetch_config(entry)):
            summary = CrawlState(self._database, step.crawl_id).summary()
            with self._database.read() as connection:
                crawl = crawls.find_crawl(connection, step.crawl_id)
                if summary["status"] != "finished":
                    error = reports.crawl_error(connection, adviser, crawl)
                    raise KbstoreError(error or f"crawl {crawl.id} is {summary['status']}")
                # A crawl with no label may have joined a labelled version.
                version = versions.version_by_id(connection, crawl.version_id) if crawl.version_id else None
            outcome["version"] = version.label if version else None
            changes.update({"added" if name == "new" else name: count for name, count in summary["changes"].items()})
            for failure in summary["failures"]:
                if (failure["error"] or "").startswith(BROKEN_LINKS):
                    changes["not found"] += 1
                    broken_links.append(failure["url"])
                else:
                    outcome["problems"].append(f"{failure['url']}: {failure['error']}")
            if any(NEEDS_LOGIN in problem for problem in outcome["problems"]):
                outcome["problems"].insert(0, f"Give the login {adviser.how_to_log_in()}")
            outcome["action"], outcome["changes"] = step.action, dict(+changes)
            outcome["masked"] |= summary["masked"]
            outcome["skipped_links"] |= summary["skipped"]

    async def _sync_tree(self, entry: TreeEntry, outcome: SyncOutcome) -> None:
        target, anonymous = self._permissions.target(entry)
        with self._database.read() as connection:
            is_known = sources.source_named(connection, entry.name, is_site=False) is not None
        snapshot = Snapshot(target, entry.name, entry.ref, entry.label, entry.include, entry.exclude, anonymous)
        report = await snapshot.take(self._database)
        counts = {name: report[name] for name in ("added", "changed", "removed", "unchanged")}
        outcome["version"], outcome["action"] = report["label"], "refreshed" if is_known else "added"
        outcome["changes"] = {name: count for name, count in counts.items() if count}
        outcome["problems"] = [f"{each['path']}: {each['reason']}" for each in report["failed"]]
        outcome["masked"], outcome["skipped"] = report["masked"], report["skipped"]
