"""What kbstore needs of SQLite itself: opening, recognising a file, journal modes, and errors in plain words."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from typing import Literal
from urllib.parse import quote

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from kbstore import extract
from kbstore.errors import NotFoundError, StoreError
from kbstore.extract import secrets

APPLICATION_ID = 0x4B425354  # "KBST"
REVISION = "0003"
BUSY_TIMEOUT = 5.0
# It is written by scripts/blank-schema, and a test checks it against the migrations.
BLANK_SCHEMA = Path(__file__).with_name("blank.sql")
_OLDEST_SQLITE = (3, 34)
# Held while a file is opened, so that `side_files` can tell which files this process has open.
opening = threading.Lock()

_CAUSES = {
    "SQLITE_NOTADB": "{path} is not a kbstore file (not a SQLite database)",
    "SQLITE_CORRUPT": "{path} is damaged ({error}); restore a copy, or try the sqlite3 shell's .recover",
    "SQLITE_FULL": "the disk is full, so {path} cannot grow; what was committed is safe: free some space and go on",
    "SQLITE_IOERR": "{path} cannot be read or written ({error}); the disk may be full. What was committed is safe",
    "SQLITE_BUSY": "{path} is locked by another program that has a transaction open; close it and try again",
    "SQLITE_READONLY": "{path} or its folder is read-only",
    "SQLITE_CANTOPEN": "{path} cannot be opened; check that its folder exists and that you may use it",
}
_DAMAGE = ("no such table", "no such column", "Could not decode", "vtable cons", "malformed JSON")

Condition = Literal["blank", "outdated", "current"]


def error_name(error: BaseException | None) -> str:
    """The name of the primary result code, such as SQLITE_IOERR for SQLITE_IOERR_WRITE."""
    return "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])


@contextmanager
def plain_errors(path: Path) -> Iterator[None]:
    """Turn the SQLite errors that a user can act on into messages."""
    try:
        yield
    except (DBAPIError, sqlite3.Error) as wrapped:
        error = wrapped.orig if isinstance(wrapped, DBAPIError) else wrapped
        cause = _CAUSES.get("SQLITE_CORRUPT" if str(error).startswith(_DAMAGE) else error_name(error))
        if str(error).startswith(("no such module: fts5", "no such table: json_each", "no such function: json")):
            cause = "this Python's SQLite was built without FTS5 or JSON, which kbstore needs ({error})"
        if cause is None:
            raise
        raise StoreError(cause.format(path=path, error=error)) from wrapped


def is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def has_log(path: Path) -> bool:
    return os.path.exists(f"{path}-wal")


def _uri(path: PurePath) -> str:
    """`Path.as_uri` would put the server of a Windows share in the URI's host part, which SQLite refuses."""
    slashed = path.as_posix()
    return f"file://{'' if slashed.startswith('/') else '/'}{quote(os.fsencode(slashed), safe='/:')}"


def connect(path: Path, mode: str) -> sqlite3.Connection:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise StoreError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and kbstore needs {'.'.join(map(str, _OLDEST_SQLITE))} "
            "or later; use a Python that brings its own, such as one from uv or conda"
        )
    with opening:
        connection = sqlite3.connect(
            f"{_uri(path)}?mode={mode}", timeout=BUSY_TIMEOUT, uri=True, isolation_level=None, check_same_thread=False
        )
    connection.execute("PRAGMA trusted_schema = OFF")
    return connection


def driver_of(connection: Connection) -> sqlite3.Connection:
    driver = connection.connection.driver_connection
    assert isinstance(driver, sqlite3.Connection)
    return driver


def inspect(path: Path, *, ignore_side_files: bool = False) -> tuple[sqlite3.Connection, Condition]:
    """Open a read-only connection, and find the file's condition."""
    if path.is_dir():
        raise StoreError(f"{path} is a folder, not a kbstore file")
    if not path.exists():
        raise NotFoundError(f"there is no database at {path}; digest, crawl, snapshot or import makes one")
    try:
        return _inspect(path, "ro&immutable=1" if ignore_side_files else "ro")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname == "SQLITE_READONLY_ROLLBACK" and is_writable(path):
            # A kill during an upgrade or a change of journal mode leaves a journal that only a writer may roll back.
            with closing(connect(path, "rw")) as recovering:
                recovering.execute("PRAGMA application_id")
            return _inspect(path, "ro")
        needs_folder = error.sqlite_errorname in ("SQLITE_READONLY_DIRECTORY", "SQLITE_CANTOPEN")
        if needs_folder and not has_log(path) and not is_writable(path):
            # Another client that closes last checkpoints the log, but leaves the file marked as in WAL mode.
            return _inspect(path, "ro&immutable=1")
        raise


def _inspect(path: Path, mode: str) -> tuple[sqlite3.Connection, Condition]:
    connection = connect(path, mode)
    try:
        return connection, condition(connection, path)
    except BaseException:
        connection.close()
        raise


def condition(connection: sqlite3.Connection, path: Path) -> Condition:
    """Raise an error for a file that is another program's, damaged, or written by a newer kbstore."""
    application_id, objects, triggers = connection.execute(
        "SELECT (SELECT application_id FROM pragma_application_id), count(*), total(type = 'trigger') "
        "FROM sqlite_master"
    ).fetchone()
    if not application_id and not objects:
        return "blank"
    if application_id != APPLICATION_ID:
        raise StoreError(f"{path} is not a kbstore file (it is another program's SQLite database)")
    if triggers:
        raise StoreError(f"{path} holds triggers, which kbstore never makes and will not run; drop them first")
    revision = str(connection.execute("SELECT coalesce(max(version_num), '') FROM alembic_version").fetchone()[0])
    if not revision:
        raise StoreError(f"{path} is damaged (it does not say its format); restore a copy")
    if not revision.isdigit() or revision > REVISION or not int(revision):
        raise StoreError(f"{path} was written by a newer kbstore (format {revision}); upgrade kbstore to use it")
    if revision < REVISION:
        return "outdated"
    made_by = connection.execute("SELECT analysis, masking FROM corpus").fetchone()
    if made_by is None:
        raise StoreError(f"{path} is damaged (its totals are missing); restore a copy")
    return "current" if made_by == (extract.VERSION, secrets.VERSION) else "outdated"


def create_schema(connection: Connection) -> None:
    """Give a new file the schema that the migrations lead to, without Alembic, which is slow to import."""
    for statement in BLANK_SCHEMA.read_text(encoding="utf-8").split(";\n"):
        connection.exec_driver_sql(statement)
    connection.exec_driver_sql("UPDATE corpus SET analysis = ?, masking = ?", (extract.VERSION, secrets.VERSION))


def start_log(connection: sqlite3.Connection) -> None:
    """Switch to WAL mode, and take the shared lock that keeps other processes from switching back."""
    deadline = time.monotonic() + BUSY_TIMEOUT
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
            if connection.execute("PRAGMA journal_mode").fetchone()[0] == "wal" or time.monotonic() > deadline:
                return
        except sqlite3.OperationalError as error:
            # SQLite does not always wait for a change of journal mode.
            if error_name(error) != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
        time.sleep(0.01)


def end_log(path: Path) -> None:
    """Checkpoint the log and go back to rollback mode. It fails at once if anyone else has the file open."""
    with closing(connect(path, "rw")) as connection:
        connection.execute("PRAGMA busy_timeout = 0")
        connection.execute("PRAGMA journal_mode = DELETE")
