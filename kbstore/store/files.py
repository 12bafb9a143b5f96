"""The files in each version of a tree."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, select

from kbstore.core.specs import TreeSpec
from kbstore.core.values import timestamp
from kbstore.store import versions
from kbstore.store.bulk import each_of, insert_rows
from kbstore.store.documents import mark_changed, settle_documents
from kbstore.store.removal import ask_for_scrub
from kbstore.store.schema import files
from kbstore.store.schema import versions as version_table


class StoredFile(NamedTuple):
    document_id: int
    fingerprint: str
    # For a text from `add_text`: when it was written, or where that is unknown, the latest that it can have been.
    edited_at: str | None = None
    edited_before: str | None = None

    @property
    def edited_by(self) -> str:
        return self.edited_at or self.edited_before or ""


def files_of(connection: Connection, version_id: int) -> dict[str, StoredFile]:
    rows = connection.execute(select(files).where(files.c.snapshot_id == version_id))
    return {row.path: StoredFile(*row[2:]) for row in rows}


def count_files(connection: Connection, version_id: int) -> int:
    query = "SELECT count(*) FROM files WHERE snapshot_id = ?"
    return int(connection.exec_driver_sql(query, (version_id,)).scalar_one())


def masked_files(connection: Connection, version_id: int) -> dict[str, int]:
    """How many secrets were masked in each file that held any."""
    query = "SELECT path, masked FROM files JOIN documents d ON d.id = document_id WHERE snapshot_id = ? AND masked > 0"
    return dict(connection.exec_driver_sql(query, (version_id,)).all())


def documents_by_fingerprint(connection: Connection, source_id: int) -> dict[str, int]:
    query = select(files.c.fingerprint, func.min(files.c.document_id)).join(version_table)
    return dict(connection.execute(query.where(version_table.c.source_id == source_id).group_by("fingerprint")).all())


def add_files(connection: Connection, version_id: int, new: Mapping[str, StoredFile]) -> None:
    insert_rows(connection, files, ((version_id, path, *file) for path, file in new.items()), "DO NOTHING")


def file_at(connection: Connection, version_id: int, path: str) -> StoredFile | None:
    row = connection.execute(select(files).where(files.c.snapshot_id == version_id, files.c.path == path)).first()
    return StoredFile(*row[2:]) if row else None


def put_files(connection: Connection, version_id: int, new: Mapping[str, StoredFile]) -> None:
    """Add files to a version. Those with the same paths are replaced, and leave no trace."""
    same = (files.c.snapshot_id == version_id, files.c.path.in_(each_of(new)))
    replaced = connection.scalars(select(files.c.document_id).where(*same)).all()
    connection.execute(delete(files).where(*same))
    add_files(connection, version_id, new)
    # A merge knows a version of a tree by this time.
    now = timestamp()
    versions.update_version(connection, version_id, created_at=now, checked_at=now)
    mark_changed(connection)
    if settle_documents(connection, {*(file.document_id for file in new.values()), *replaced}):
        ask_for_scrub(connection)


def save_snapshot(
    connection: Connection, source_id: int, label: str, spec: TreeSpec, held: Mapping[str, StoredFile], **details: Any
) -> int:
    """Add a version. One with the same label leaves it its place as the default and in the list, and no trace."""
    old = next((each for each in versions.versions_of(connection, source_id) if each.label == label), None)
    if old:
        details |= {"is_default": old.is_default, "list_position": old.list_position}
    version_id = versions.add_version(connection, source_id, None, spec.to_json(), **details)
    add_files(connection, version_id, held)
    if old:
        before = files_of(connection, old.id)
        if versions.delete_versions(connection, [old.id]) or before.keys() - held.keys():
            ask_for_scrub(connection)
    checked_at = func.coalesce(version_table.c.checked_at, version_table.c.created_at)
    versions.update_version(connection, version_id, label=label, checked_at=checked_at)
    versions.elect_default(connection, source_id)
    if old or not versions.version_by_id(connection, version_id).is_default:
        settle_documents(connection, {file.document_id for file in held.values()})
    return version_id
