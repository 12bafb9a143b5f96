"""Work through a list, several hosts at once, and report on each source."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from kbstore.core.advice import NEEDS_LOGIN
from kbstore.core.urls import host_of
from kbstore.crawl.loop import Progress
from kbstore.crawl.state import CrawlState
from kbstore.errors import KbstoreError
from kbstore.ingest.conclusion import BROKEN_LINKS
from kbstore.ingest.snapshot.take import take_snapshot
from kbstore.project.defaults import Listing
from kbstore.project.permissions import Permissions
from kbstore.project.pruning import Result, reasons_not_to_prune, unlisted_versions
from kbstore.project.sites import list_adviser, sync_site
from kbstore.project.source_list import Entry, SiteEntry, TreeEntry, read_list
from kbstore.reports import SyncOutcome, SyncReport
from kbstore.store import crawls, reports, sources, versions
from kbstore.store.database import Database
from kbstore.store.removal import remove

_AT_ONCE = 4


async def sync(
    database: Database,
    path: Path,
    *,
    allow: Sequence[str],
    prune: bool,
    on_progress: Callable[[str, int], None] | None,
) -> SyncReport:
    entries = read_list(path, database.adviser)
    permissions = Permissions(path.absolute().parent, allow)
    with database.writing(create=True), database.lock("sync", lambda: True) as is_alone:
        if not is_alone:
            raise KbstoreError(f"another sync of {database.path} is running")
        worker = _Worker(database, permissions, Listing(database, entries), on_progress or (lambda *_: None))
        tasks = [asyncio.create_task(worker.result_of(entry)) for entry in entries]
        try:
            results = [await task for task in tasks]
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        with database.read() as connection:
            unlisted = unlisted_versions(connection, results)
            obstacles = list(dict.fromkeys(reasons_not_to_prune(connection, results, unlisted))) if prune else []
        is_pruned = prune and not obstacles
        for home in unlisted if is_pruned else ():
            remove(database, home.full_name, only_source=home.source.id)
    names = [f"{each.full_name} ({each.kind})" for each in unlisted]
    return SyncReport(
        ok=all(each.outcome["status"] == "finished" for each in results),
        sources=[each.outcome for each in results],
        unlisted=[] if is_pruned else names,
        removed=names if is_pruned else [],
        not_pruned_because=obstacles,
    )


class _Worker:
    def __init__(
        self, database: Database, permissions: Permissions, listing: Listing, on_progress: Callable[[str, int], None]
    ) -> None:
        self._database = database
        self._permissions = permissions
        self._listing = listing
        self._on_progress = on_progress
        self._slots = asyncio.Semaphore(_AT_ONCE)
        # One crawl at a time keeps to a host's pace, and a source takes one snapshot at a time.
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def result_of(self, entry: Entry) -> Result:
        is_site = isinstance(entry, SiteEntry)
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
        async with self._turns[host_of(address) if is_site else f"tree {entry.name}"], self._slots:
            try:
                await (
                    self._site(entry, outcome, broken_links)
                    if isinstance(entry, SiteEntry)
                    else self._tree(entry, outcome)
                )
            except (KbstoreError, OSError) as error:
                outcome["status"], outcome["problems"] = "failed", [str(error)]
            home = self._listing.record(entry, outcome)
        if outcome["problems"] and outcome["status"] == "finished":
            outcome["status"] = "incomplete"
        return Result(entry, outcome, home, broken_links)

    async def _site(self, entry: SiteEntry, outcome: SyncOutcome, broken_links: list[str]) -> None:
        def on_progress(progress: Progress) -> None:
            self._on_progress(entry.url, progress.pages)

        changes: Counter[str] = Counter()
        for step in await sync_site(self._database, entry, self._permissions.fetch_config(entry), on_progress):
            summary = CrawlState(self._database, step.crawl_id).summary()
            if summary["status"] != "finished":
                raise KbstoreError(self._error_of(step.crawl_id) or f"crawl {step.crawl_id} is {summary['status']}")
            outcome["version"] = self._label_of(step.crawl_id)
            changes.update({"added" if name == "new" else name: count for name, count in summary["changes"].items()})
            for failure in summary["failures"]:
                if (failure["error"] or "").startswith(BROKEN_LINKS):
                    changes["not found"] += 1
                    broken_links.append(failure["url"])
                else:
                    outcome["problems"].append(f"{failure['url']}: {failure['error']}")
            if any(NEEDS_LOGIN in problem for problem in outcome["problems"]):
                outcome["problems"].insert(0, f"Give the login {list_adviser(self._database).how_to_log_in()}")
            outcome["action"], outcome["changes"] = step.action, dict(+changes)
            outcome["masked"] |= summary["masked"]
            outcome["skipped_links"] |= summary["skipped"]

    def _error_of(self, crawl_id: int) -> str | None:
        with self._database.read() as connection:
            return reports.crawl_error(
                connection, list_adviser(self._database), crawls.find_crawl(connection, crawl_id)
            )

    def _label_of(self, crawl_id: int) -> str | None:
        """A crawl with no label may have joined a labelled version."""
        with self._database.read() as connection:
            version_id = crawls.find_crawl(connection, crawl_id).version_id
            return versions.version_by_id(connection, version_id).label if version_id else None

    async def _tree(self, entry: TreeEntry, outcome: SyncOutcome) -> None:
        target, anonymous = self._permissions.target(entry)
        with self._database.read() as connection:
            is_known = sources.source_named(connection, entry.name, is_site=False) is not None
        report = await take_snapshot(
            self._database,
            target,
            name=entry.name,
            ref=entry.ref,
            label=entry.label,
            include=entry.include,
            exclude=entry.exclude,
            anonymous=anonymous,
            on_progress=lambda count: self._on_progress(entry.target, count),
        )
        counts = {name: report[name] for name in ("added", "changed", "removed", "unchanged")}
        outcome["version"], outcome["action"] = report["label"], "refreshed" if is_known else "added"
        outcome["changes"] = {name: count for name, count in counts.items() if count}
        outcome["problems"] = [f"{each['path']}: {each['reason']}" for each in report["failed"]]
        outcome["masked"], outcome["skipped"] = report["masked"], report["skipped"]
