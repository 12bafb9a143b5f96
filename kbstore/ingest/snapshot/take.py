"""Store a version of a tree, reading only the files that changed."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from sqlalchemy import Connection

from kbstore.core.config import check_names
from kbstore.core.content import text_digest
from kbstore.core.specs import TreeSpec
from kbstore.core.values import timestamp
from kbstore.errors import ContentError, StoreError
from kbstore.extract.reading import READERS
from kbstore.extract.secrets.masking import in_address
from kbstore.fetch.packages import REGISTRIES, Download, Package, parse_package
from kbstore.ingest.snapshot.git import local_path
from kbstore.ingest.snapshot.intake import Intake
from kbstore.ingest.snapshot.path_filter import PathFilter
from kbstore.ingest.snapshot.targets import Tree, open_package, open_tree
from kbstore.ingest.snapshot.trees import Skipped
from kbstore.reports import SkippedFile, SnapshotReport
from kbstore.store import catalog, files, sources, staging, versions
from kbstore.store.database import Database
from kbstore.store.files import StoredFile
from kbstore.store.removal import SNAPSHOT_LOCK, drop_abandoned_snapshots
from kbstore.store.sources import Source
from kbstore.store.versions import Version
from kbstore.store.writer import Writer

# Raise it whenever other files of a package would be chosen.
_CHOICE_OF_FILES = 2
# A stored package is read again when this changes, since newer readers may extract other text.
_READERS_DIGEST = f"{text_digest(repr((READERS, _CHOICE_OF_FILES))):x}"
_RELEASED_KINDS = {*REGISTRIES, "archive"}


@dataclass(frozen=True)
class Snapshot:
    """A request to store one version of a tree."""

    target: str
    name: str | None = None
    ref: str | None = None
    label: str | None = None
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    # Run git without the user's credentials.
    anonymous: bool = False
    # Read unchanged files too.
    force: bool = False
    # The version that is being refreshed. The result becomes the default only if that version is the default.
    refreshes: Version | None = None

    async def take(self, database: Database) -> SnapshotReport:
        """Store the version. It appears whole or not at all."""
        check_names(self.name, self.label)
        path_filter, patterns = PathFilter(self.include, self.exclude), (tuple(self.include), tuple(self.exclude))
        with ExitStack() as cleanup:
            if package := parse_package(self.target, self.ref):
                spec = self._package_spec(package)
                download = Download(package, Path(cleanup.enter_context(TemporaryDirectory(prefix="kbstore-"))))
                # A release never changes, so one that is stored is not downloaded again.
                if package.is_pinned and (report := await self._reuse_release(database, spec)):
                    return report
                release = await asyncio.to_thread(download.find_release)
                spec = replace(spec, release=release)
                if report := await self._reuse_release(database, spec):
                    return report
                tree = await asyncio.to_thread(open_package, download, release, path_filter)
            else:
                tree = await asyncio.to_thread(open_tree, self.target, self.ref, path_filter, cleanup, self.anonymous)
                spec = TreeSpec(tree.kind, tree.origin, self.ref, *patterns, tree.release)
            return await self._store(database, tree, spec)

    def is_stored_as(self, version: Version) -> bool:
        """Tell whether this names one release of a package, and the version holds it as it would be read today."""
        package, stored = parse_package(self.target, self.ref), version.tree
        if not (package and package.is_pinned and version.label == (self.label or stored.release)):
            return False
        return stored == replace(self._package_spec(package), release=stored.release)

    def _package_spec(self, package: Package) -> TreeSpec:
        patterns = tuple(self.include), tuple(self.exclude)
        return TreeSpec(package.registry, package.origin, package.wanted, *patterns, readers=_READERS_DIGEST)

    async def _reuse_release(self, database: Database, spec: TreeSpec) -> SnapshotReport | None:
        """If the version that this spec would make is stored already, mark it as checked and report it."""

        def reuse(connection: Connection) -> SnapshotReport | None:
            for source, version in catalog.all_versions(connection):
                if source.is_site or self.name not in (None, source.name):
                    continue
                stored = version.tree
                is_same = stored == replace(spec, release=spec.release or stored.release)
                if is_same and version.label == (self.label or stored.release):
                    versions.update_version(connection, version.id, checked_at=timestamp())
                    _choose_default(connection, version.id, self.refreshes, is_new=version.is_imported)
                    after = files.files_of(connection, version.id)
                    return _report(connection, source.id, version.id, after, after)
            return None

        if self.force or not database.path.exists():
            return None
        async with Writer(database) as writer:
            await writer.open(create=True)
            return await writer.commit(reuse)

    async def _store(self, database: Database, tree: Tree, spec: TreeSpec) -> SnapshotReport:
        async with Writer(database) as writer, _staging_owner(writer) as owner:
            with database.read() as connection:
                source = sources.source_named(connection, self.name or _source_name(connection, tree), is_site=False)
                known = files.documents_by_fingerprint(connection, source.id) if source and not self.force else {}
            intake = Intake(writer, owner, known)
            await intake.run(tree.entries)
            return await writer.commit(lambda connection: self._publish(connection, tree, spec, intake))

    def _publish(self, connection: Connection, tree: Tree, spec: TreeSpec, intake: Intake) -> SnapshotReport:
        """Make a version of the staged files."""
        name, label = self.name or _source_name(connection, tree), self.label or tree.release or self.ref
        source_id = sources.ensure_source(connection, name, tree.kind, tree.origin)
        if not intake.known.items() <= files.documents_by_fingerprint(connection, source_id).items():
            raise StoreError("another command changed the source while its files were read; run this one again")
        known = versions.versions_of(connection, source_id)
        base = _version_to_compare(known, spec, label)
        before = files.files_of(connection, base.id) if base else {}
        intake.count_as_failed(before)
        if intake.failed:
            # The next snapshot must not take this package for up to date.
            spec = replace(spec, readers=None)
        # A file whose reader failed keeps its earlier copy.
        after = intake.files | {each.path: before[each.path] for each in intake.failed if each.path in before}
        if not after:
            why = "".join(f"; {each.path}: {each.reason}" for each in (intake.failed + intake.skipped)[:3])
            chosen = " and that the patterns choose" if spec.include or spec.exclude else ""
            raise ContentError(f"{spec.origin} holds no file that can be stored{chosen}{why}")
        if base and (after, tree.commit) == (before, base.commit_hash) and label in (None, base.label):
            version_id, is_new = base.id, base.is_imported
            versions.update_version(connection, base.id, checked_at=timestamp(), spec=spec.to_json())
        else:
            details = {"commit_hash": tree.commit, "has_own_label": label is not None}
            if self.refreshes and self.refreshes.label == label:
                details |= {"has_own_label": self.refreshes.has_own_label, "is_imported": self.refreshes.is_imported}
            label = label or (tree.commit or "")[:12] or _next_label(known)
            version_id, is_new = files.save_snapshot(connection, source_id, label, spec, after, **details), True
        _choose_default(connection, version_id, self.refreshes, is_new=is_new)
        if staging_id := staging.find_staging(connection, intake.owner):
            versions.delete_versions(connection, [staging_id])
        report = _report(connection, source_id, version_id, before, after)
        return report | {"skipped": skipped_files(intake.skipped), "failed": skipped_files(intake.failed)}


@asynccontextmanager
async def _staging_owner(writer: Writer) -> AsyncIterator[str]:
    """Open the file, and yield a name to stage files under. A lock of that name shows that they are in use."""
    owner = f"{SNAPSHOT_LOCK}{uuid4().hex}"
    drop_abandoned = partial(drop_abandoned_snapshots, writer.database)
    await writer.open(create=True)
    await writer.commit(drop_abandoned)
    try:
        with writer.database.lock(owner):
            yield owner
    except BaseException:
        # If the file is busy, the next snapshot cleans up instead.
        writer.stop_waiting()
        with suppress(StoreError):
            await writer.commit(drop_abandoned)
        raise


def _version_to_compare(known: list[Version], spec: TreeSpec, label: str | None) -> Version | None:
    """Find the version to compare with: the one with this label, the last from this origin, or else the default."""
    default = [each for each in known if each.is_default]
    if label:
        same = [each for each in known if each.label == label]
    else:
        unlabelled = (each for each in reversed(known) if not (each.has_own_label or each.is_imported))
        same = [each for each in (*default, *unlabelled) if each.tree.origin == spec.origin]
    return next(iter(same + default), None)


def _choose_default(connection: Connection, version_id: int, refreshes: Version | None, *, is_new: bool) -> None:
    """Choose the source's default version again. `is_new` says that the user had not stored this one before."""
    source_id = versions.version_by_id(connection, version_id).source_id
    default = versions.default_version(connection, source_id)
    follows_default = bool(refreshes and default and default.label == refreshes.label)
    if follows_default or (is_new and not refreshes):
        versions.update_version(connection, version_id, is_imported=False)
        versions.reconsider_default(connection, source_id, among=[version_id] if follows_default else None)
    else:
        versions.elect_default(connection, source_id)


def _report(
    connection: Connection, source_id: int, version_id: int, before: dict[str, StoredFile], after: dict[str, StoredFile]
) -> SnapshotReport:
    version = versions.version_by_id(connection, version_id)
    unchanged = sum(path in before and before[path].document_id == file.document_id for path, file in after.items())
    added = len(after.keys() - before.keys())
    return SnapshotReport(
        source=sources.source_by_id(connection, source_id).name,
        label=version.label,
        default=(versions.default_version(connection, source_id) or version).label,
        commit_hash=version.commit_hash,
        files=len(after),
        added=added,
        changed=len(after) - added - unchanged,
        removed=len(before.keys() - after.keys()),
        unchanged=unchanged,
        skipped=[],
        failed=[],
        masked=files.masked_files(connection, version_id),
    )


def _next_label(known: list[Version]) -> str:
    taken = {each.label for each in known}
    return next(f"v{number}" for number in count(len(known) + 1) if f"v{number}" not in taken)


def skipped_files(skipped: list[Skipped]) -> list[SkippedFile]:
    return [SkippedFile(path=in_address(path), reason=reason) for path, reason in sorted(skipped)]


def _source_name(connection: Connection, tree: Tree) -> str:
    """Name the source of a tree that was given no name. A folder and a ref of its repository are one source."""
    known = (each for each in sources.all_sources(connection) if not each.is_site)
    own = [source.name for source in known if local_path(source.origin) == local_path(tree.origin)]

    def is_other_release(source: Source) -> bool:
        kinds = {source.kind, tree.kind}
        return bool(tree.release) and "archive" in kinds and kinds <= _RELEASED_KINDS

    return own[-1] if own else sources.free_name(connection, tree.default_name or "root", is_other_release)
