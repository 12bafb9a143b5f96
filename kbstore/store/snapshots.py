"""The labelled versions of a tree of files."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from kbstore.errors import NotFoundError
from kbstore.store.bulk import insert_rows
from kbstore.store.documents import mark_changed, settle_documents
from kbstore.store.schema import files, snapshots
from kbstore.store.sources import Source, all_sources, find_source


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


def find_version(connection: Connection, name: str) -> tuple[Source, Snapshot | None]:
    """The source and snapshot that `NAME` or `NAME@LABEL` means. Names and labels may both hold an @."""
    sources = all_sources(connection)
    source = next((each for each in sources if name.startswith(f"{each.name}@")), None)
    if source is None or any(each.name == name for each in sources):
        return find_source(connection, name), None
    known = {snapshot.label: snapshot for snapshot in snapshots_of(connection, source.id)}
    if (label := name[len(source.name) + 1 :]) not in known:
        labels = ", ".join(known) or "none"
        raise NotFoundError(f"{source.name} has no snapshot labelled {label!r}; its labels are: {labels}")
    return source, known[label]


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


def merge_snapshot(connection: Connection, new: Snapshot, contents: Mapping[str, StoredFile]) -> None:
    """Of two snapshots with one label both are kept: the newer under it, and the older with its time added."""
    label = new.label
    for rival in (each for each in snapshots_of(connection, new.source_id) if each.label == new.label):
        if rival.created_at > new.created_at:
            label = f"{label}+{new.created_at}"
        else:
            renamed = f"{label}+{rival.created_at}"
            connection.execute(update(snapshots).where(snapshots.c.id == rival.id).values(label=renamed))
    save_snapshot(connection, new.source_id, label, new.commit_hash, new.created_at, contents)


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
