"""Connections, transactions and journal modes. No business logic.

A file rests in rollback mode, so that it is whole by itself and opens from a read-only folder. It is in WAL mode
only while someone writes, so that readers and the writer never wait for each other.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, NullPool, QueuePool, create_engine
from sqlalchemy.exc import DBAPIError

from kbstore.errors import NotFoundError, StoreError

APPLICATION_ID = 0x4B425354  # "KBST"
REVISION = "0001"
PATIENCE = 5.0

_CAUSES = {
    "SQLITE_NOTADB": "{path} is not a kbstore file (not a SQLite database)",
    "SQLITE_CORRUPT": "{path} is damaged ({error}); restore a copy, or try the sqlite3 shell's .recover",
    "SQLITE_FULL": "the disk is full, so {path} cannot grow; what was committed is safe: free some space and go on",
    "SQLITE_IOERR": "{path} cannot be read or written ({error}); the disk may be full. What was committed is safe",
    "SQLITE_BUSY": "{path} is locked by another program that has a transaction open; close it and try again",
    "SQLITE_READONLY": "{path} or its folder is read-only",
    "SQLITE_CANTOPEN": "{path} cannot be opened; check that its folder exists and that you may use it",
}


def _error_name(error: BaseException | None) -> str:
    return "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])


class Database:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        # Links are resolved so that every process finds the same lock files.
        self.path = Path(os.path.realpath(Path(path).expanduser()))
        # Values derived from the file, each kept with the generation that it was derived from.
        self.cache: dict[Any, Any] = {}
        self._readers = create_engine(
            "sqlite://", creator=self._open_reader, poolclass=QueuePool, max_overflow=-1, pool_use_lifo=True
        )
        self._writer: Connection | None = None
        self._writer_users = 0
        self._writer_mutex = threading.RLock()

    def close(self) -> None:
        self._readers.dispose()

    @contextmanager
    def translating(self) -> Iterator[None]:
        """Turn the SQLite errors that a user can act on into messages."""
        try:
            yield
        except (DBAPIError, sqlite3.Error) as wrapped:
            error = wrapped.orig if isinstance(wrapped, DBAPIError) else wrapped
            is_damage = str(error).startswith(("no such table", "no such column", "Could not decode", "vtable cons"))
            cause = _CAUSES.get("SQLITE_CORRUPT" if is_damage else _error_name(error))
            if cause is None:
                raise
            raise StoreError(cause.format(path=self.path, error=error)) from wrapped

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view of the file."""
        with self.translating(), self._readers.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    def is_blank(self) -> bool:
        """True for a file with no tables yet, as a kill during its creation leaves it."""
        with self.translating():
            connection, revision = self._inspect()
        connection.close()
        return revision is None

    def open_for_user_sql(self) -> sqlite3.Connection:
        connection = self._open_reader()
        # Views over the full-text index need this. kbstore defines no function that a hostile schema could call.
        connection.execute("PRAGMA trusted_schema = ON")
        return connection

    @contextmanager
    def writing(self, *, create: bool = False) -> Iterator[None]:
        """Keep the file in WAL mode across many transactions."""
        with self._writer_mutex, self.translating():
            if self._writer is None:
                self._writer = self._open_writer(create)
            self._writer_users += 1
        try:
            yield
        finally:
            with self._writer_mutex:
                self._writer_users -= 1
                if self._writer_users == 0:
                    self._close_writer()

    @contextmanager
    def write(self, *, create: bool = False, give_up: Callable[[], bool] = bool) -> Iterator[Connection]:
        """One durable transaction. It waits for other kbstore writers until `give_up` says otherwise."""
        with self.writing(create=create), self._writer_mutex, self._turn(give_up), self.translating():
            assert self._writer
            with _transaction(self._writer):
                yield self._writer
            # The commit is safe in the log, so a checkpoint that fails loses nothing.
            with suppress(sqlite3.Error):
                _driver(self._writer).execute("PRAGMA wal_checkpoint(PASSIVE)")

    def vacuum(self) -> bool:
        """Rebuild the file without its free pages. False if a reader kept old pages alive in the log."""
        with self.writing(), self._writer_mutex, self._turn(), self.translating():
            assert self._writer
            driver = _driver(self._writer)
            driver.execute("VACUUM")
            return not driver.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def copy_to(self, target: Path) -> None:
        with self.translating(), closing(self._open_reader()) as connection:
            connection.execute("VACUUM INTO ?", (str(target),))

    def lock(self, name: str, give_up: Callable[[], bool]) -> AbstractContextManager[bool]:
        from kbstore.store.locks import file_lock

        return file_lock(self.lock_path(name), give_up)

    def lock_path(self, name: str) -> Path:
        return self.path.with_name(f"{self.path.name}-{name}.lock")

    @contextmanager
    def _turn(self, give_up: Callable[[], bool] = bool) -> Iterator[None]:
        # Before 3.51.3, SQLite can corrupt a file when one process commits as another checkpoints.
        with self.lock("write", give_up) as acquired:
            if not acquired:
                raise StoreError(f"stopped while waiting for another process that writes {self.path}")
            yield

    def _connect(self, mode: str) -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?mode={mode}", PATIENCE, uri=True, isolation_level=None, check_same_thread=False
        )
        connection.execute("PRAGMA trusted_schema = OFF")
        return connection

    def _inspect(self) -> tuple[sqlite3.Connection, str | None]:
        """A read-only connection and the file's revision, which is None for an empty file."""
        if self.path.is_dir():
            raise StoreError(f"{self.path} is a folder, not a kbstore file")
        if not self.path.exists():
            raise NotFoundError(f"there is no database at {self.path}; digest, crawl, snapshot or import makes one")
        connection = self._connect("ro")
        try:
            return connection, self._revision(connection)
        except BaseException as error:
            connection.close()
            if getattr(error, "sqlite_errorname", "") != "SQLITE_READONLY_ROLLBACK" or not os.access(
                self.path, os.W_OK
            ):
                raise
        # A kill during a change of journal mode leaves a journal that only a writer may roll back.
        with closing(self._connect("rw")) as recovering:
            recovering.execute("PRAGMA application_id")
        connection = self._connect("ro")
        return connection, self._revision(connection)

    def _revision(self, connection: sqlite3.Connection) -> str | None:
        application_id, objects, triggers = connection.execute(
            "SELECT (SELECT application_id FROM pragma_application_id), count(*), total(type = 'trigger') "
            "FROM sqlite_master"
        ).fetchone()
        if not application_id and not objects:
            return None
        if application_id != APPLICATION_ID:
            raise StoreError(f"{self.path} is not a kbstore file (it is another program's SQLite database)")
        if triggers:
            raise StoreError(f"{self.path} holds triggers, which kbstore never makes and will not run; drop them first")
        revision = str(connection.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0])
        if not revision.isdigit() or revision > REVISION or not int(revision):
            raise StoreError(
                f"{self.path} was written by a newer kbstore (format {revision}); upgrade kbstore to use it"
            )
        return revision

    def _open_reader(self) -> sqlite3.Connection:
        connection, revision = self._inspect()
        if revision == REVISION:
            return connection
        connection.close()
        if revision is None:
            raise NotFoundError(f"{self.path} is empty; digest, crawl, snapshot or import fills it")
        with self.writing():
            return self._connect("ro")

    def _open_writer(self, create: bool) -> Connection:
        revision = None
        if create and not self.path.parent.is_dir():
            raise NotFoundError(f"the folder {self.path.parent} does not exist")
        if self.path.exists() or not create:
            reader, revision = self._inspect()
            reader.close()
        engine: Engine = create_engine("sqlite://", creator=lambda: self._connect("rwc"), poolclass=NullPool)
        with self._turn():
            writer = engine.connect()
            try:
                _prepare(writer, upgrade=revision != REVISION)
            except BaseException:
                writer.close()
                raise
        return writer

    def _close_writer(self) -> None:
        writer, self._writer = self._writer, None
        assert writer
        self._readers.dispose()
        # If another process holds the turn, it will close after this one, and fold the log in itself.
        with suppress(StoreError, sqlite3.Error), self._turn(lambda: True):
            _driver(writer).execute("PRAGMA busy_timeout = 0")
            try:
                _driver(writer).execute("PRAGMA journal_mode = DELETE")
            finally:
                writer.close()
        writer.close()


def _driver(connection: Connection) -> sqlite3.Connection:
    driver = connection.connection.driver_connection
    assert isinstance(driver, sqlite3.Connection)
    return driver


@contextmanager
def _transaction(connection: Connection) -> Iterator[None]:
    with connection.begin():
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        yield


def _prepare(writer: Connection, *, upgrade: bool) -> None:
    driver = _driver(writer)
    driver.execute("PRAGMA page_size = 8192")
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            driver.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # SQLite does not always wait for a change of journal mode.
            if _error_name(error) != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    for setting in ("synchronous = FULL", "wal_autocheckpoint = 0", "cache_size = -32000", "secure_delete = OFF"):
        driver.execute(f"PRAGMA {setting}")
    if upgrade:
        from kbstore.store import migrate

        with _transaction(writer):
            migrate.upgrade(writer)
    driver.execute("PRAGMA foreign_keys = ON")
    # A read takes the shared lock that stops another process from ending WAL mode under this one.
    driver.execute("SELECT count(*) FROM corpus").fetchall()
