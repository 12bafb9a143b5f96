"""Store a version of a tree, reading only the files that changed."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import count
from urllib.parse import unquote
from uuid import uuid4

from sqlalchemy import Connection

from kbstore.core.config import check_names
from kbstore.core.content import text_digest
from kbstore.core.specs import TreeSpec
from kbstore.core.values import timestamp
from kbstore.errors import ContentError, StoreError
from kbstore.extract.reading import READERS
from kbstore.fetch.packages import REGISTRIES, find_release, parse_package
from kbstore.ingest.snapshot.intake import Intake
from kbstore.ingest.snapshot.targets import PathFilter, Tree, open_package, open_tree, scratch_folder
from kbstore.ingest.snapshot.trees import Skipped
from kbstore.reports import SkippedFile, SnapshotReport
from kbstore.store import catalog, files, sources, staging, versions
from kbstore.store.catalog import SourceVersion
from kbstore.store.database import Database
from kbstore.store.files import StoredFile
from kbstore.store.removal import SNAPSHOT_LOCK, drop_abandoned_snapshots
from kbstore.store.sources import Source
from kbstore.store.versions import Version

_READERS = f"{text_digest(repr(READERS)):x}"
_RELEASED_KINDS = {*REGISTRIES, "archive"}


async def take_snapshot(
    database: Database,
    target: str,
    *,
    name: str | None = None,
    ref: str | None = None,
    label: str | None = None,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    anonymous: bool = False,
    force: bool = False,
    refreshes: Version | None = None,
    on_progress: Callable[[int], None] | None = None,
) -> SnapshotReport:
    """The version appears whole or not at all.

    `anonymous` keeps the user's git credentials out of it, and `force` reads unchanged files too. `refreshes` is the
    version that is being brought up to date: the result is the default only if that one is.
    """
    check_names(name, label)
    chosen = PathFilter(include, exclude)
    with ExitStack() as cleanup:
        if package := parse_package(target, ref):
            spec = TreeSpec(
                package.registry, package.origin, package.wanted, (*include,), (*exclude,), readers=_READERS
            )
            folder = scratch_folder(cleanup)
            # A release never changes, so one that is stored is not downloaded again.
            if package.is_pinned and not force and (report := _confirm(database, spec, name, label, refreshes)):
                return report
            release = await asyncio.to_thread(find_release, package, folder)
            spec = replace(spec, release=release)
            if not force and (report := _confirm(database, spec, name, label, refreshes)):
                return report
            tree = await asyncio.to_thread(open_package, package, release, chosen, folder)
        else:
            tree = await asyncio.to_thread(open_tree, target, ref, chosen, cleanup, anonymous)
            spec = TreeSpec(tree.kind, tree.origin, ref, (*include,), (*exclude,), tree.release)
        return await _store(database, tree, spec, name, label or tree.release or ref, force, refreshes, on_progress)


def _confirm(
    database: Database, spec: TreeSpec, name: str | None, label: str | None, refreshes: Version | None
) -> SnapshotReport | None:
    """Mark as checked the version that this spec would make again, if there is one."""

    def is_same(home: SourceVersion) -> bool:
        stored = home.version.tree
        is_ours = name in (None, home.source.name) and home.version.label == (label or stored.release)
        return is_ours and stored == replace(spec, release=spec.release or stored.release)

    if not database.path.exists():
        return None
    with database.write(create=True) as connection:
        trees = (each for each in catalog.all_versions(connection) if not each.source.is_site)
        for source, version in filter(is_same, trees):
            versions.update_version(connection, version.id, checked_at=timestamp())
            _settle_default(connection, version.id, refreshes, is_news=version.is_imported)
            held = files.files_of(connection, version.id)
            return _report(connection, source.id, version.id, held, held)
    return None


async def _store(
    database: Database,
    tree: Tree,
    spec: TreeSpec,
    name: str | None,
    label: str | None,
    force: bool,
    refreshes: Version | None,
    on_progress: Callable[[int], None] | None,
) -> SnapshotReport:
    with database.writing(create=True), _own_staging(database) as owner:
        with database.read() as connection:
            source = sources.source_named(connection, name or _source_name(connection, tree), is_site=False)
            known = files.documents_by_fingerprint(connection, source.id) if source and not force else {}
        intake = Intake(database, owner, known)
        await intake.run(tree.entries, on_progress)
        with database.write() as connection:
            name = name or _source_name(connection, tree)
            source_id = sources.ensure_source(connection, name, tree.kind, tree.origin)
            if not known.items() <= files.documents_by_fingerprint(connection, source_id).items():
                raise StoreError("another command changed the source while its files were read; run this one again")
            spec = replace(spec, readers=None) if intake.failed else spec
            report = _publish(connection, source_id, spec, tree.commit, label, intake, refreshes)
            if staging_id := staging.find_staging(connection, owner):
                versions.delete_versions(connection, [staging_id])
    return report


@contextmanager
def _own_staging(database: Database) -> Iterator[str]:
    """Yield a name for a draft. Its lock tells other processes that it has not been abandoned."""
    owner = f"{SNAPSHOT_LOCK}{uuid4().hex}"
    with database.write() as connection:
        drop_abandoned_snapshots(database, connection)
    try:
        with database.lock(owner, bool):
            yield owner
    except BaseException:
        with suppress(StoreError), database.write(give_up=lambda: True) as connection:
            drop_abandoned_snapshots(database, connection)
        raise


def _publish(
    connection: Connection,
    source_id: int,
    spec: TreeSpec,
    commit: str | None,
    label: str | None,
    intake: Intake,
    refreshes: Version | None,
) -> SnapshotReport:
    known = versions.versions_of(connection, source_id)
    base = _base(known, spec, label)
    before = files.files_of(connection, base.id) if base else {}
    held = intake.files | {each.path: before[each.path] for each in intake.failed if each.path in before}
    if not held:
        why = "".join(f"; {each.path}: {each.reason}" for each in (intake.failed + intake.skipped)[:3])
        chosen = " and that the patterns choose" if spec.include or spec.exclude else ""
        raise ContentError(f"{spec.origin} holds no file that can be stored{chosen}{why}")
    if base and (held, commit) == (before, base.commit_hash) and label in (None, base.label):
        version_id = base.id
        versions.update_version(connection, base.id, checked_at=timestamp(), spec=spec.to_json())
        is_news = base.is_imported
    else:
        details = {"commit_hash": commit, "has_own_label": label is not None}
        if refreshes and refreshes.label == label:
            details |= {"has_own_label": refreshes.has_own_label, "is_imported": refreshes.is_imported}
        label = label or (commit or "")[:12] or _next_label(known)
        version_id = files.save_snapshot(connection, source_id, label, spec, held, **details)
        is_news = True
    _settle_default(connection, version_id, refreshes, is_news=is_news)
    report = _report(connection, source_id, version_id, before, held)
    return report | {"skipped": _listed(intake.skipped), "failed": _listed(intake.failed)}


def _base(known: list[Version], spec: TreeSpec, label: str | None) -> Version | None:
    """The version to compare with: that of its label, or the last one read from its place, or else the default."""
    default = [each for each in known if each.is_default]
    if label:
        same = [each for each in known if each.label == label]
    else:
        unlabelled = (each for each in reversed(known) if not (each.has_own_label or each.is_imported))
        same = [each for each in (*default, *unlabelled) if each.tree.origin == spec.origin]
    return next(iter(same + default), None)


def _settle_default(connection: Connection, version_id: int, refreshes: Version | None, *, is_news: bool) -> None:
    """`is_news` says that the user had not stored this version before."""
    source_id = versions.version_by_id(connection, version_id).source_id
    default = versions.default_version(connection, source_id)
    follows_default = bool(refreshes and default and default.label == refreshes.label)
    if follows_default or (is_news and not refreshes):
        versions.update_version(connection, version_id, is_imported=False)
        versions.reconsider_default(connection, source_id, among=[version_id] if follows_default else None)
    else:
        versions.elect_default(connection, source_id)


def _report(
    connection: Connection, source_id: int, version_id: int, before: dict[str, StoredFile], held: dict[str, StoredFile]
) -> SnapshotReport:
    version = versions.version_by_id(connection, version_id)
    unchanged = sum(path in before and before[path].document_id == file.document_id for path, file in held.items())
    added = len(held.keys() - before.keys())
    return SnapshotReport(
        source=sources.source_by_id(connection, source_id).name,
        label=version.label,
        default=(versions.default_version(connection, source_id) or version).label,
        commit_hash=version.commit_hash,
        files=len(held),
        added=added,
        changed=len(held) - added - unchanged,
        removed=len(before.keys() - held.keys()),
        unchanged=unchanged,
        skipped=[],
        failed=[],
        masked=files.masked_files(connection, version_id),
    )


def _next_label(known: list[Version]) -> str:
    taken = {each.label for each in known}
    return next(f"v{number}" for number in count(len(known) + 1) if f"v{number}" not in taken)


def _listed(skipped: list[Skipped]) -> list[SkippedFile]:
    return [SkippedFile(path=path, reason=reason) for path, reason in sorted(skipped)]


def _source_name(connection: Connection, tree: Tree) -> str:
    known = (each for each in sources.all_sources(connection) if not each.is_site)
    own = [source.name for source in known if _place(source.origin) == _place(tree.origin)]

    def is_other_release(source: Source) -> bool:
        kinds = {source.kind, tree.kind}
        return bool(tree.release) and "archive" in kinds and kinds <= _RELEASED_KINDS

    return own[-1] if own else sources.free_name(connection, tree.default_name or "root", is_other_release)


def _place(origin: str) -> str:
    """A folder and a ref of its repository are one source."""
    return unquote(origin.removeprefix("file://")) if origin.startswith("file://") else origin
