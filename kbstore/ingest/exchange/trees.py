"""Let another file's snapshots and texts into a source, without replacing what was stored here."""

from collections import Counter
from collections.abc import Collection, Mapping
from itertools import chain, count
from typing import Any

from sqlalchemy import Connection

from kbstore.core.specs import TEXTS, TreeSpec
from kbstore.store import files, versions
from kbstore.store.files import StoredFile
from kbstore.store.versions import Version

Files = Mapping[str, StoredFile]


def add_snapshot(
    connection: Connection, source_id: int, label: str, spec: TreeSpec, held: Files, created_at: str, **details: Any
) -> tuple[int, Counter[str]]:
    """Gives its id, and the number of files for each kind of change.

    Of two snapshots with one label both are kept: one under it, and the other with its time added.
    """
    here = versions.versions_of(connection, source_id)
    rival = next((each for each in here if each.label == label), None)
    if rival and (rival.created_at > created_at or _keeps_its_label(rival)):
        label, rival = _dated(label, created_at, here), None
    elif rival:
        versions.update_version(connection, rival.id, label=_dated(label, rival.created_at, here))
    details |= {"created_at": created_at, "is_imported": True}
    version_id = files.save_snapshot(connection, source_id, label, spec, held, **details)
    if not (rival and rival.is_default):
        return version_id, Counter(new=len(held))
    # The default is still the version with this label.
    versions.reconsider_default(connection, source_id, among=[version_id])
    return version_id, _changes(files.files_of(connection, rival.id), held)


def _keeps_its_label(ours: Version) -> bool:
    """One that is in use does, unless it is only an earlier import of that label, such as a teammate's `main`."""
    is_in_use = ours.is_default or ours.list_position is not None
    return is_in_use and not (ours.is_imported and ours.has_own_label)


def join_texts(
    connection: Connection, ours: Version, theirs: Files, stored_later: Collection[str] = ()
) -> tuple[Counter[str], list[str]]:
    """Each location keeps its later edit, and the other one goes to an earlier version.

    Gives the number of texts for each kind of change, and the locations where ours stays though theirs differs.
    `stored_later` holds the locations at which theirs is the later, if the times cannot tell.
    """
    before = files.files_of(connection, ours.id)
    taken = {
        path: file
        for path, file in theirs.items()
        if path not in before or _is_later(file, before[path], if_unknown=path in stored_later)
    }
    contested = [path for path, file in theirs.items() if before.get(path, file).document_id != file.document_id]
    _keep_earlier(connection, ours, {path: (before if path in taken else theirs)[path] for path in contested})
    if taken:
        files.put_files(connection, ours.id, taken)
    changes = _changes(before, {path: taken.get(path) or before[path] for path in theirs})
    return changes, sorted(path for path in contested if path not in taken)


def _is_later(theirs: StoredFile, ours: StoredFile, *, if_unknown: bool) -> bool:
    if theirs.edited_at and theirs.edited_at > ours.edited_by:
        return True
    if ours.edited_at and ours.edited_at >= theirs.edited_by:
        return False
    return if_unknown


def _keep_earlier(connection: Connection, default: Version, outdone: Files) -> None:
    here = versions.versions_of(connection, default.source_id)
    earlier = (files.files_of(connection, each.id) for each in here if each.id != default.id)
    kept = {(path, file.document_id) for held in earlier for path, file in held.items()}
    if new := {path: file for path, file in outdone.items() if (path, file.document_id) not in kept}:
        time = max(file.edited_by for file in new.values())
        label = _dated(versions.LATEST, time, here)
        files.save_snapshot(connection, default.source_id, label, TEXTS, new, created_at=time, is_imported=True)


def _changes(before: Files, after: Files) -> Counter[str]:
    return Counter(
        "new" if path not in before else "unchanged" if before[path].document_id == file.document_id else "changed"
        for path, file in after.items()
    )


def _dated(label: str, time: str, here: list[Version]) -> str:
    taken = {each.label for each in here}
    choices = chain([f"{label}+{time}"], (f"{label}+{time}-{number}" for number in count(2)))
    return next(each for each in choices if each not in taken)
