"""The labelled versions of a tree of files."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from kbstore.errors import NotFoundError
from kbstore.store.bulk import insert_rows
from kbstore.store.documents import mark_changed, settle_documents
from kbstore.store.schema import files, snapshots


class Snapshot(NamedTuple):
    id: int
    source_id: int
    label: str
    commit_hash: str | None
    created_at: str
    is_newest: bool


class StoredFile(NamedTuple):
    document_id: int
    fingerprint: str


def snapshots_of(connection: Connection, source_id: int) -> list[Snapshot]:
    """Oldest first."""
    query = select(snapshots).where(snapshots.c.source_id == source_id).order_by(snapshots.c.created_at, snapshots.c.id)
    return [Snapshot(*row) for row in connection.execute(query)]


def find_snapshot(connection: Connection, source_id: int, label: str) -> Snapshot:
    known = snapshots_of(connection, source_id)
    for snapshot in known:
        if snapshot.label == label:
            return snapshot
    labels = ", ".join(snapshot.label for snapshot in known) or "none"
    raise NotFoundError(f"that source has no snapshot labelled {label!r}; its labels are: {labels}")


def files_of(connection: Connection, snapshot_id: int) -> dict[str, StoredFile]:
    rows = connection.execute(select(files).where(files.c.snapshot_id == snapshot_id))
    return {row.path: StoredFile(row.document_id, row.fingerprint) for row in rows}


def documents_by_fingerprint(connection: Connection, source_id: int) -> dict[str, int]:
    query = select(files.c.fingerprint, files.c.document_id).join(snapshots).where(snapshots.c.source_id == source_id)
    return {row.fingerprint: row.document_id for row in connection.execute(query.distinct())}


def save_snapshot(
    connection: Connection,
    source_id: int,
    label: str,
    commit_hash: str | None,
    created_at: str,
    contents: Mapping[str, StoredFile],
) -> None:
    """Add a snapshot, in place of any with the same label."""
    ours = snapshots.c.source_id == source_id
    affected = (
        select(files.c.document_id).join(snapshots).where(ours, snapshots.c.is_newest | (snapshots.c.label == label))
    )
    touched = {*connection.scalars(affected), *(file.document_id for file in contents.values())}
    connection.execute(delete(snapshots).where(ours, snapshots.c.label == label))
    snapshot_id = connection.scalar(
        insert(snapshots)
        .values(source_id=source_id, label=label, commit_hash=commit_hash, created_at=created_at, is_newest=False)
        .returning(snapshots.c.id)
    )
    insert_rows(connection, files, ((snapshot_id, path, *file) for path, file in contents.items()))
    _settle(connection, source_id, touched)


def delete_snapshots(connection: Connection, source_id: int, ids: Collection[int]) -> None:
    """At least one of the source's snapshots must remain."""
    touched = set(documents_by_fingerprint(connection, source_id).values())
    connection.execute(delete(snapshots).where(snapshots.c.id.in_(ids)))
    _settle(connection, source_id, touched)


def _settle(connection: Connection, source_id: int, touched: Collection[int]) -> None:
    is_newest = snapshots.c.id == snapshots_of(connection, source_id)[-1].id
    connection.execute(update(snapshots).where(snapshots.c.source_id == source_id).values(is_newest=is_newest))
    settle_documents(connection, touched)
    mark_changed(connection)
