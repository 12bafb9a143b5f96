"""Make the file match a list of sources. Several hosts are read at once, and each source gets a report."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import nullcontext, suppress
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from kbstore.activity import activity
from kbstore.core.urls import host_of
from kbstore.errors import KbstoreError, NotFoundError, UsageError
from kbstore.ingest.snapshot.take import Snapshot
from kbstore.project.defaults import ListPositions
from kbstore.project.dependencies import expand
from kbstore.project.outcomes import EntryResult, new_outcome, unchanged_outcome
from kbstore.project.packages import IndexCheck, manuals
from kbstore.project.permissions import Permissions
from kbstore.project.preview import preview
from kbstore.project.pruning import reasons_not_to_prune, unlisted_versions
from kbstore.project.source_list import Entry, SiteEntry, TreeEntry, list_adviser, read_list
from kbstore.project.unchanged import Unchanged, find_unchanged
from kbstore.reports import SyncOutcome, SyncReport
from kbstore.store import sources, versions
from kbstore.store.catalog import SourceVersion
from kbstore.store.database import Database
from kbstore.store.removal import remove
from kbstore.store.writer import Writer

_SOURCES_AT_ONCE = 4


async def sync(
    database: Database, path: Path, *, allow: Sequence[str], prune: bool, only: Sequence[str], dry_run: bool
) -> SyncReport:
    tables, permissions = read_list(path, database.adviser), Permissions(path.absolute().parent, allow)
    async with Writer(database) as writer:
        # Even a read may have to upgrade the file first.
        origins = await writer.run(partial(_tree_origins, database))
        entries, notes = expand(tables, path, permissions, origins or {})
        names = _chosen_names(entries, only) if only else None
        entries = [each for each in entries if names is None or each.name in names]
        if dry_run:
            with nullcontext() if origins is None else database.read() as connection:
                results = preview(connection, entries, permissions)
            unlisted = [] if origins is None else _unlisted(database, results, names)
            return _report(results, notes, unlisted, dry_run=True)
        await writer.open(create=True)
        with database.lock("sync", wait=False) as is_alone:
            if not is_alone:
                raise KbstoreError(f"another sync of {database.path} is running")
            results = await _Syncer(writer, permissions).run(entries, names)
            report = _report(results, notes, unlisted := _unlisted(database, results, names), dry_run=False)
            if not prune:
                return report
            with database.read() as connection:
                if obstacles := list(dict.fromkeys(reasons_not_to_prune(connection, results, unlisted))):
                    return report | {"not_pruned_because": obstacles}
            for stored in unlisted:
                await writer.run(partial(remove, database, stored.full_name, only_source=stored.source.id))
            return report | {"unlisted": [], "removed": report["unlisted"]}


def _tree_origins(database: Database) -> dict[str, str] | None:
    """Return None if there is no file yet."""
    with suppress(NotFoundError), database.read() as connection:
        return {each.name: each.origin for each in sources.all_sources(connection) if not each.is_site}
    return None


def _chosen_names(entries: Sequence[Entry], only: Sequence[str]) -> set[str]:
    """A lock file's path stands for all of its dependencies."""
    names = defaultdict(set)
    for entry in entries:
        for key in (entry.name, *([entry.locked.path] if entry.locked else [])):
            names[key].add(entry.name)
    for unknown in (each for each in only if each not in names):
        near = get_close_matches(unknown, names, 1)
        raise UsageError(f"the list has no source named {unknown!r}{f'; did you mean {near[0]}?' if near else ''}")
    return {name for each in only for name in names[each]}


def _unlisted(database: Database, results: Sequence[EntryResult], names: Collection[str] | None) -> list[SourceVersion]:
    with database.read() as connection:
        return [each for each in unlisted_versions(connection, results) if names is None or each.source.name in names]


def _report(
    results: Sequence[EntryResult], notes: list[str], unlisted: Sequence[SourceVersion], *, dry_run: bool
) -> SyncReport:
    return SyncReport(
        ok=not any(each.has_trouble for each in results),
        dry_run=dry_run,
        sources=[each.outcome for each in results],
        notes=notes,
        unlisted=[f"{each.full_name} ({each.kind})" for each in unlisted],
        removed=[],
        not_pruned_because=[],
    )


class _Syncer:
    def __init__(self, writer: Writer, permissions: Permissions) -> None:
        self._writer = writer
        self._database = writer.database
        self._permissions = permissions
        self._indexes = IndexCheck()
        self._stamps: dict[Entry, str] = {}
        self._slots = asyncio.Semaphore(_SOURCES_AT_ONCE)
        # A host gets one crawl at a time, to respect its rate limit, and a source gets one snapshot at a time.
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def run(self, entries: Sequence[Entry], names: Collection[str] | None) -> list[EntryResult]:
        """`names` limits the sync to some sources. Manuals come second, since each package says where its own is."""
        with self._database.read() as connection:
            current, self._stamps = find_unchanged(connection, entries, self._permissions)
            known = {(each.name, each.is_site) for each in sources.all_sources(connection)}
        later = {(each.name, True) for each in entries if each.locked and each.locked.docs}
        covered = {key for key in known - later if names is None or key[0] in names}
        results = await self._sync_all([(each, current.get(each)) for each in entries], covered)
        with self._database.read() as connection:
            sites = manuals(connection, results)
        return results + (await self._sync_all(sites, set()) if sites else [])

    async def _sync_all(
        self, listed: Sequence[tuple[Entry, Unchanged | None]], covered: set[tuple[str, bool]]
    ) -> list[EntryResult]:
        """Each entry comes with its version, if that is known to be current. All of those share one transaction."""
        positions = ListPositions(list_adviser(self._database), [entry for entry, _ in listed if not entry.elsewhere])

        def begin(connection: Connection) -> dict[Entry, EntryResult]:
            positions.begin(connection, covered)
            current = {entry: held for entry, held in listed if held}
            versions.mark_checked(connection, [held.stored.id for entry, held in current.items() if not entry.is_site])
            found = {}
            for entry, held in current.items():
                outcome = unchanged_outcome(connection, entry, held)
                found[entry] = EntryResult(entry, *positions.record_unchanged(connection, entry, outcome, held.stored))
            return found

        done = await self._writer.commit(begin)
        tasks = {entry: asyncio.create_task(self._sync_entry(entry, positions)) for entry, held in listed if not held}
        try:
            return [done.get(entry) or await tasks[entry] for entry, _ in listed]
        finally:
            for task in tasks.values():
                task.cancel()
            await asyncio.gather(*tasks.values(), return_exceptions=True)

    async def _sync_entry(self, entry: Entry, positions: ListPositions) -> EntryResult:
        outcome = new_outcome(entry)
        broken_links: list[str] = []

        def record(connection: Connection) -> tuple[SyncOutcome, SourceVersion | None]:
            recorded, stored = positions.record(entry, outcome, connection)
            if stored and entry in self._stamps and not recorded["problems"]:
                versions.update_version(connection, stored.id, stamp=self._stamps[entry])
            return recorded, stored

        async with self._locks[host_of(outcome["address"]) if entry.is_site else f"tree {entry.name}"], self._slots:
            try:
                with activity(f"Syncing {entry.name}"):
                    if isinstance(entry, SiteEntry):
                        # The crawler is slow to import, and many lists have no site.
                        from kbstore.project.sites import sync_site

                        fetch = self._permissions.fetch_config(entry)
                        await sync_site(self._database, entry, fetch, outcome, broken_links)
                    elif reason := self._indexes.reason_to_skip(entry):
                        return EntryResult(entry, outcome | {"status": "skipped", "problems": [reason]})
                    else:
                        await self._sync_tree(entry, outcome)
            except (KbstoreError, OSError) as error:
                outcome["status"], outcome["problems"] = "failed", [str(error)]
            outcome, stored = await self._writer.commit(record)
        if outcome["problems"] and outcome["status"] == "finished":
            outcome["status"] = "incomplete"
        return EntryResult(entry, outcome, stored, broken_links)

    async def _sync_tree(self, entry: TreeEntry, outcome: SyncOutcome) -> None:
        target, anonymous = self._permissions.target(entry)
        with self._database.read() as connection:
            source = sources.source_named(connection, entry.name, is_site=False)
            labels = {each.label for each in versions.versions_of(connection, source.id)} if source else set()
        snapshot = Snapshot(target, entry.name, entry.ref, entry.label, entry.include, entry.exclude, anonymous)
        report = await snapshot.take(self._database)
        counts = {name: report[name] for name in ("added", "changed", "removed", "unchanged")}
        is_known = report["label"] in labels if entry.locked else source is not None
        outcome["version"], outcome["action"] = report["label"], "refreshed" if is_known else "added"
        outcome["changes"] = {name: count for name, count in counts.items() if count}
        outcome["problems"] = [f"{each['path']}: {each['reason']}" for each in report["failed"]]
        outcome["masked"], outcome["skipped"] = report["masked"], report["skipped"]
