"""Delete what the user means to be gone, so that none of its bytes stay."""

from sqlalchemy import Connection, delete, select, update

from kbstore.core.content import text_digest
from kbstore.errors import KbstoreError, NotFoundError, StoreError
from kbstore.store import sources, versions
from kbstore.store.database import Database
from kbstore.store.documents import mark_changed
from kbstore.store.schema import chunks, corpus, crawls, vectors
from kbstore.store.schema import versions as version_table

SNAPSHOT_LOCK = "snapshot-"


def ask_for_scrub(connection: Connection, mark: str = "") -> None:
    """Clear what was derived from deleted text. The free pages go when the file is next closed, or checked."""
    connection.execute(
        delete(vectors).where(vectors.c.crawl_id.is_(None), vectors.c.digest.not_in(select(chunks.c.digest)))
    )
    # Until an index is merged, its old segments still hold the deleted words.
    for index in ("chunks_fts", "paths_fts"):
        connection.exec_driver_sql(f"INSERT INTO {index} ({index}) VALUES ('optimize')")
    earlier = connection.scalar(select(corpus.c.unscrubbed)) or ""
    connection.execute(update(corpus).values(unscrubbed=f"{earlier} {mark}".strip()))
    mark_changed(connection)


def remove(database: Database, name: str, *, only_source: int | None = None) -> str:
    """Gives the name of what was removed. Run again after an interruption, it finishes the job."""
    # The name itself would be a trace.
    mark = str(text_digest(name))
    with database.writing():
        try:
            with database.write() as connection:
                removed = _delete(database, connection, name, only_source)
                ask_for_scrub(connection, mark)
        except NotFoundError:
            with database.read() as connection:
                was_begun = mark in (connection.scalar(select(corpus.c.unscrubbed)) or "").split()
            if not was_begun:
                database.scrub()
                raise
            removed = name
        try:
            database.scrub()
        except StoreError as error:
            advice = f"run this command again, or `{database.adviser.command('check')}`, to clear them"
            raise StoreError(f"{removed} is removed, but its bytes are still in the file ({error}); {advice}") from None
    return removed


def _delete(database: Database, connection: Connection, name: str, only_source: int | None) -> str:
    found = [each for each in versions.find_versions(connection, name) if only_source in (None, each[0].id)]
    for source, version in found:
        doomed = [each.id for each in ([version] if version else versions.versions_of(connection, source.id))]
        theirs = crawls.c.version_id == version.id if version else crawls.c.source_id == source.id
        for crawl_id in connection.scalars(select(crawls.c.id).where(theirs)).all():
            if database.is_locked(f"crawl-{crawl_id}"):
                raise KbstoreError(f"crawl {crawl_id} of {source.name} is running; stop it first")
        versions.delete_versions(connection, doomed)
        connection.execute(delete(crawls).where(theirs))
        versions.elect_default(connection, source.id)
        sources.drop_if_unused(connection, source.id)
    drop_abandoned_snapshots(database, connection)
    return name if found[0][1] else found[0][0].name


def drop_abandoned_snapshots(database: Database, connection: Connection) -> None:
    """Those whose process was stopped before it could finish."""
    owner = version_table.c.staging_for
    is_abandoned = owner.startswith(SNAPSHOT_LOCK) & owner.not_in(database.held_locks(SNAPSHOT_LOCK))
    abandoned = connection.scalars(select(version_table.c.id).where(is_abandoned)).all()
    if abandoned and versions.delete_versions(connection, abandoned):
        ask_for_scrub(connection)
