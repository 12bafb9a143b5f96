"""Connections and transactions. No business logic.

An idle file is in rollback mode, so that it is whole by itself and opens from a read-only folder. It is in WAL mode
only while someone writes, so that readers and the writer never wait for each other. Whoever closes it last, reader
or writer, ends WAL mode.
"""

import glob
import logging
import os
import shutil
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

from sqlalchemy import Connection, NullPool, QueuePool, create_engine

from kbstore.activity import activity
from kbstore.core.advice import Adviser
from kbstore.errors import NotFoundError, StoreError
from kbstore.store import side_files, sqlite

_log = logging.getLogger(__name__)
_MASKED = "%s held %d secret%s that an earlier kbstore had stored, now masked here but not in earlier copies"
_MASKED_IN_COPY = "%s holds %d secret%s that an earlier kbstore stored, masked on reading; the file itself is unchanged"
# A thread that can be cancelled puts its check here. Each wait for another writer ends once the check is true.
is_cancelled: ContextVar[Callable[[], bool]] = ContextVar("is_cancelled", default=lambda: False)


class _UpgradedCopy(NamedTuple):
    """A temporary copy, which is read in place of an outdated file that may not be changed."""

    original_identity: object
    path: Path
    remove: Callable[[], object]


class Database:
    def __init__(self, path: str | os.PathLike[str], *, is_foreign: bool = False) -> None:
        """`is_foreign` is for someone else's file, which is never changed, not even to upgrade it."""
        # Links are resolved so that every process finds the same lock files.
        self.path = Path(os.path.realpath(os.path.expanduser(path)))
        self.adviser = Adviser(self.path)
        # Values derived from the file, each kept with the generation that it was derived from.
        self.cache: dict[Any, Any] = {}
        self._is_foreign = is_foreign
        # The pool holds no reference back, so a file that is dropped without `close` still closes its connections.
        own = weakref.proxy(self)
        self._readers = create_engine(
            "sqlite://", creator=lambda: own._open_reader(), poolclass=QueuePool, max_overflow=-1, pool_use_lifo=True
        )
        weakref.finalize(self, self._readers.pool.dispose)
        self._writer: Connection | None = None
        self._writer_users = 0
        self._made_file = False
        self._upgrade_masked_secrets = False
        # Guards the writer's connection. While the file is open for writing, it is taken after the write lock.
        self._mutex = threading.RLock()
        self._copy: _UpgradedCopy | None = None

    def close(self) -> None:
        self._readers.pool.dispose()
        if self._copy:
            self._copy.remove()
            self._copy = None

    @property
    def is_writable(self) -> bool:
        return not self._is_foreign and sqlite.is_writable(self.path)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A read transaction, which sees one consistent state of the file."""
        with sqlite.plain_errors(self.path):
            connection = self._reader()
            try:
                connection.exec_driver_sql("BEGIN")
                yield connection
            finally:
                # Even an idle connection would keep another process's log open.
                if is_anothers_log := self._writer is None and sqlite.has_log(self.path):
                    connection.invalidate()
                connection.close()
                if is_anothers_log:
                    self._end_log()

    @contextmanager
    def read_directly(self) -> Iterator[sqlite3.Connection]:
        """A new read-only connection, outside the pool and outside any transaction."""
        with sqlite.plain_errors(self.path):
            connection = self._open_reader()
            try:
                yield connection
            finally:
                connection.close()
                self._end_log()

    def is_blank(self) -> bool:
        """True for a file with no tables yet, as a kill during its creation leaves it."""
        with sqlite.plain_errors(self.path):
            connection, condition = self._inspect()
        connection.close()
        return condition == "blank"

    def copy_to(self, target: Path) -> None:
        with self.read_directly() as connection:
            connection.execute("VACUUM INTO ?", (str(target),))

    @contextmanager
    def writing(self, *, create: bool = False) -> Iterator[None]:
        """Keep the file in WAL mode across many transactions."""
        # The thread that has the mutex may be opening or closing the file, and waiting for another process.
        while not self._mutex.acquire(timeout=0.1):
            if is_cancelled.get()():
                raise self._stopped_waiting()
        try:
            with sqlite.plain_errors(self.path):
                self._writer = self._writer or self._open_writer(create)
            self._writer_users += 1
        finally:
            self._mutex.release()
        has_failed = True
        try:
            if self._upgrade_masked_secrets:
                # Scrub now, since the command that caused the upgrade may run for long, or fail.
                self._upgrade_masked_secrets = False
                self._try_to_scrub()
            yield
            has_failed = False
        finally:
            with self._mutex:
                self._writer_users -= 1
                if self._writer_users == 0:
                    self._close_writer(has_failed)

    @contextmanager
    def write(self, *, create: bool = False) -> Iterator[Connection]:
        """One durable transaction. It waits for other kbstore writers."""
        with self.writing(create=create), self._write_lock(), self._mutex, sqlite.plain_errors(self.path):
            assert self._writer
            with _transaction(self._writer):
                yield self._writer
            # The commit is safe in the log, so a checkpoint that fails loses nothing.
            with suppress(sqlite3.Error):
                sqlite.driver_of(self._writer).execute("PRAGMA wal_checkpoint(PASSIVE)")

    def scrub(self) -> None:
        """If a deletion has asked for it, rebuild the file without its free pages. The request outlives a kill."""
        assert self._writer
        driver = sqlite.driver_of(self._writer)
        with self._mutex, sqlite.plain_errors(self.path):
            if not driver.execute("SELECT 1 FROM corpus WHERE unscrubbed IS NOT NULL").fetchall():
                return
        with self._write_lock(), self._mutex, sqlite.plain_errors(self.path), activity("Clearing deleted text"):
            _log.info("clearing deleted text from %s", self.path)
            driver.execute("VACUUM")
            if driver.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise StoreError(f"another program is reading {self.path}")
            with _transaction(self._writer):
                driver.execute("UPDATE corpus SET unscrubbed = NULL")

    def lock(self, name: str, *, wait: bool = True) -> AbstractContextManager[bool]:
        """A named lock that all processes using this file share. It yields whether it was acquired."""
        return self._lock(name, lambda: not wait)

    def is_locked(self, name: str) -> bool:
        """This also removes a lock file that a killed process left."""
        if not self._lock_path(name).exists():
            return False
        with self.lock(name, wait=False) as acquired:
            return not acquired

    def held_locks(self, prefix: str) -> list[str]:
        found = self.path.parent.glob(f"{glob.escape(self.path.name)}-{prefix}*.lock")
        return list(filter(self.is_locked, (each.stem.removeprefix(f"{self.path.name}-") for each in found)))

    def _lock(self, name: str, give_up: Callable[[], bool]) -> AbstractContextManager[bool]:
        # filelock is slow to import, and most readers never need it.
        from kbstore.store.locks import file_lock

        return file_lock(self._lock_path(name), give_up)

    def _lock_path(self, name: str) -> Path:
        return self.path.with_name(f"{self.path.name}-{name}.lock")

    @contextmanager
    def _write_lock(self) -> Iterator[None]:
        # Before 3.51.3, SQLite can corrupt a file when one process commits as another checkpoints.
        with ExitStack() as held:
            with activity("Waiting for another process that writes the file"):
                acquired = held.enter_context(self._lock("write", is_cancelled.get()))
            if not acquired:
                raise self._stopped_waiting()
            yield

    def _stopped_waiting(self) -> StoreError:
        return StoreError(f"stopped while waiting for another process that writes {self.path}")

    def _identity(self) -> object:
        """A value that changes when the file is replaced, or written by another process."""
        try:
            status = os.stat(self.path)
        except OSError:
            return None
        return status.st_ino, None if self._writer else status.st_mtime_ns

    def _reader(self) -> Connection:
        """A pooled connection. Those that were opened before the file last changed are dropped."""
        while True:
            identity = self._identity()
            connection = self._readers.connect()
            if connection.info.setdefault("file", identity) == identity:
                return connection
            connection.invalidate()
            connection.close()

    def _inspect(self) -> tuple[sqlite3.Connection, sqlite.Condition]:
        """Open the file for reading, without applying a log or journal that another file left."""
        if self._writer is None and side_files.stale(self.path):
            if not self.is_writable:
                return sqlite.inspect(self.path, ignore_side_files=True)
            with self._write_lock():
                side_files.set_aside(self.path)
        try:
            return sqlite.inspect(self.path)
        except sqlite3.OperationalError as error:
            if sqlite.error_name(error) != "SQLITE_BUSY" or not self._lock_path("write").exists():
                raise
        # Another process is upgrading the file.
        with self._write_lock():
            return sqlite.inspect(self.path)

    def _open_reader(self) -> sqlite3.Connection:
        connection, condition = self._inspect()
        if condition == "current":
            return connection
        with closing(connection):
            if condition == "blank":
                raise NotFoundError(f"{self.path} is empty; digest, crawl, snapshot or import fills it")
            if not self.is_writable:
                return sqlite.connect(self._upgraded_copy(connection), "ro")
        # Opening the file for writing upgrades it.
        with self.writing():
            pass
        return sqlite.connect(self.path, "ro")

    def _upgraded_copy(self, original: sqlite3.Connection) -> Path:
        with self._mutex:
            if self._copy and self._copy.original_identity == self._identity():
                return self._copy.path
            copy = Path(mkdtemp(prefix="kbstore-")) / "copy.db"
            remove = weakref.finalize(self, shutil.rmtree, copy.parent, ignore_errors=True)
            original.execute("VACUUM INTO ?", (str(copy),))
            with closing(self._connect_writer(copy)):
                self._copy = _UpgradedCopy(self._identity(), copy, remove)
            return copy

    def _open_writer(self, create: bool) -> Connection:
        if create and not self.path.parent.is_dir():
            raise NotFoundError(f"the folder {self.path.parent} does not exist")
        if self.path.exists() or not create:
            self._inspect()[0].close()
        with self._write_lock():
            self._made_file = not self.path.exists()
            writer = self._connect_writer(self.path)
            try:
                sqlite.start_log(sqlite.driver_of(writer))
            except BaseException:
                writer.close()
                raise
        return writer

    def _connect_writer(self, path: Path) -> Connection:
        """Connect, and create or upgrade the schema. WAL mode starts later, so a failed upgrade changes no byte."""
        writer = create_engine("sqlite://", creator=lambda: sqlite.connect(path, "rwc"), poolclass=NullPool).connect()
        driver = sqlite.driver_of(writer)
        try:
            for setting in ("page_size = 8192", "synchronous = FULL", "wal_autocheckpoint = 0", "cache_size = -32000"):
                driver.execute(f"PRAGMA {setting}")
            driver.execute("PRAGMA secure_delete = OFF")
            condition = sqlite.condition(driver, self.path)
            if condition == "blank":
                with _transaction(writer):
                    sqlite.create_schema(writer)
            elif condition == "outdated":
                if path == self.path and self.held_locks("crawl-"):
                    raise StoreError(f"{path} cannot be upgraded while another version of kbstore is crawling into it")
                from kbstore.store import migrate

                with activity(f"Upgrading {self.path.name}"), _transaction(writer):
                    count = migrate.upgrade(writer, self.path)
                if count:
                    self._upgrade_masked_secrets = path == self.path
                    _log.warning(_MASKED if path == self.path else _MASKED_IN_COPY, self.path, count, "s" * (count > 1))
            driver.execute("PRAGMA foreign_keys = ON")
        except BaseException:
            # After a failed write, SQLite leaves the journal for the next read to roll back.
            with suppress(sqlite3.Error):
                driver.execute("PRAGMA application_id")
            writer.close()
            raise
        return writer

    def _try_to_scrub(self) -> None:
        try:
            self.scrub()
        except StoreError as error:
            _log.warning(
                "deleted text is still in the file until `%s` can clear it: %s", self.adviser.command("check"), error
            )

    def _close_writer(self, has_failed: bool) -> None:
        writer = self._writer
        assert writer
        # A file that was made for a command that failed is removed, unless it holds a source.
        is_unused = False
        try:
            if not has_failed:
                # This removes the lock files of crawls that were killed.
                with suppress(StoreError):
                    self.held_locks("crawl-")
                self._try_to_scrub()
            elif self._made_file:
                with suppress(sqlite3.Error):
                    is_unused = not sqlite.driver_of(writer).execute("SELECT 1 FROM sources").fetchall()
        finally:
            self._writer = None
            # The engine's own `dispose` would start a new pool, and never close a reader that is in use now.
            self._readers.pool.dispose()
            # Closing may checkpoint, but only if no one else has the file open.
            writer.close()
            self._end_log(is_writer=True)
        if is_unused:
            with suppress(StoreError, OSError), self.lock("write", wait=False) as acquired:
                if acquired and not sqlite.has_log(self.path):
                    self.path.unlink()

    def _end_log(self, *, is_writer: bool = False) -> None:
        """End WAL mode if no one else has the file open. Without the lock, two tries at once could both fail."""
        if is_writer or (self._writer is None and sqlite.has_log(self.path) and self.is_writable):
            with suppress(StoreError, sqlite3.Error), self.lock("leave"):
                sqlite.end_log(self.path)


@contextmanager
def _transaction(connection: Connection) -> Iterator[None]:
    with connection.begin():
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        side_files.stamp(sqlite.driver_of(connection))
        yield


def temporary_database() -> Database:
    """A file that lasts only as long as something refers to it."""
    folder = mkdtemp(prefix="kbstore-")
    database = Database(Path(folder) / "kb.db")
    weakref.finalize(database, shutil.rmtree, folder, ignore_errors=True)
    return database
