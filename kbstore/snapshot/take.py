"""Store a version of a tree, reading only the files that changed."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from uuid import uuid4

from sqlalchemy import Connection

from kbstore.config import check_names
from kbstore.errors import ContentError, NotFoundError, StoreError, UsageError
from kbstore.plain import storable
from kbstore.reports import SkippedFile, SnapshotReport
from kbstore.snapshot import git, trees
from kbstore.snapshot.intake import Intake
from kbstore.snapshot.trees import Entry, Skipped
from kbstore.specs import TreeSpec
from kbstore.store import drafts, files, sources, versions
from kbstore.store.database import Database
from kbstore.store.removal import SNAPSHOT_LOCK, drop_abandoned_snapshots
from kbstore.store.versions import Version
from kbstore.values import timestamp


class Tree(NamedTuple):
    kind: str
    origin: str
    default_name: str
    entries: Iterator[Entry | Skipped]
    commit: str | None = None


def _open_tree(target: str, ref: str | None, cleanup: ExitStack, anonymous: bool) -> Tree:
    path = Path(os.path.abspath(os.path.expanduser(target)))
    if git.is_git_url(target) or (ref and path.is_dir()) or git.is_bare_repository(path):
        url = target if git.is_git_url(target) else path.as_uri()
        folder, commit = cleanup.enter_context(git.checkout(url, ref, anonymous=anonymous))
        origin = git.public_url(url)
        name = origin.rstrip("/").removesuffix(".git").rstrip("/").replace(":", "/").rpartition("/")[2]
        return Tree("git", origin, name, trees.folder_entries(folder), commit)
    if not target or not path.exists():
        raise NotFoundError(f"there is no file or folder {target!r}, and it is not a git URL")
    if ref:
        raise UsageError("a ref applies only to a git repository")
    origin, name = storable(str(path)), storable(path.name)
    if path.is_dir():
        return Tree("folder", origin, name, trees.folder_entries(path.resolve()))
    if os.access(path, os.R_OK) and trees.is_packed_file(path):
        return Tree("packed", origin, storable(path.stem), trees.packed_entries(path))
    return Tree("file", origin, name, iter([trees.file_entry(path, name)]))


async def take_snapshot(
    database: Database,
    target: str,
    *,
    name: str | None = None,
    ref: str | None = None,
    label: str | None = None,
    anonymous: bool = False,
    force: bool = False,
    on_progress: Callable[[int], None] | None = None,
) -> SnapshotReport:
    """The version appears whole or not at all.

    `anonymous` keeps the user's git credentials out of it, and `force` reads unchanged files too.
    """
    check_names(name, label)
    with ExitStack() as cleanup:
        tree = _open_tree(target, ref, cleanup, anonymous)
        cleanup.enter_context(database.writing(create=True))
        owner = cleanup.enter_context(_own_draft(database))
        with database.read() as connection:
            source = sources.source_named(connection, name or _source_name(connection, tree), is_site=False)
            known = files.documents_by_fingerprint(connection, source.id) if source and not force else {}
        intake = Intake(database, owner, known)
        await intake.run(tree.entries, on_progress)
        with database.write() as connection:
            source_id = sources.ensure_source(
                connection, name or _source_name(connection, tree), tree.kind, tree.origin
            )
            if not known.items() <= files.documents_by_fingerprint(connection, source_id).items():
                raise StoreError("another command changed the source while its files were read; run this one again")
            report = _publish(
                connection, source_id, TreeSpec(tree.kind, tree.origin, ref), tree.commit, label or ref, intake
            )
            if draft_id := drafts.find_draft(connection, owner):
                versions.delete_versions(connection, [draft_id])
    return report


@contextmanager
def _own_draft(database: Database) -> Iterator[str]:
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
    connection: Connection, source_id: int, spec: TreeSpec, commit: str | None, label: str | None, intake: Intake
) -> SnapshotReport:
    known = versions.versions_of(connection, source_id)
    base = next((each for each in known if each.label == label), None) or versions.default_version(
        connection, source_id
    )
    before = files.files_of(connection, base.id) if base else {}
    held = intake.files | {each.path: before[each.path] for each in intake.failed if each.path in before}
    if not held:
        why = "".join(f"; {each.path}: {each.reason}" for each in (intake.failed + intake.skipped)[:3])
        raise ContentError(f"{spec.origin} holds no file that can be stored{why}")
    if base and (held, commit) == (before, base.commit_hash) and label in (None, base.label):
        version_id, label = base.id, base.label
        versions.update_version(connection, base.id, checked_at=timestamp(), spec=spec.to_json())
        versions.elect_default(connection, source_id)
    else:
        details = {"commit_hash": commit, "has_own_label": label is not None}
        label = label or (commit or "")[:12] or _next_label(known)
        version_id = files.save_snapshot(connection, source_id, label, spec, held, **details)
    unchanged = sum(path in before and before[path].document_id == file.document_id for path, file in held.items())
    added = len(held.keys() - before.keys())
    return SnapshotReport(
        source=sources.source_by_id(connection, source_id).name,
        label=label,
        commit_hash=commit,
        files=len(held),
        added=added,
        changed=len(held) - added - unchanged,
        removed=len(before.keys() - held.keys()),
        unchanged=unchanged,
        skipped=_listed(intake.skipped),
        failed=_listed(intake.failed),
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
    return own[-1] if own else sources.free_name(connection, tree.default_name or "root", lambda _: False)


def _place(origin: str) -> str:
    """A folder and a ref of its repository are one source."""
    return unquote(origin.removeprefix("file://")) if origin.startswith("file://") else origin
