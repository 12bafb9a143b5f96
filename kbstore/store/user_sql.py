"""Run a user's statement, which may only read."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from kbstore.activity import activity
from kbstore.core.text import storable
from kbstore.errors import UsageError
from kbstore.store.database import Database


@contextmanager
def run_query(database: Database, statement: str, parameters: Any = ()) -> Iterator[tuple[list[str], Iterator[Any]]]:
    """Yield the column names and the rows."""
    if not statement.strip():
        raise UsageError("the SQL statement is empty")
    with database.read_directly() as connection:
        # Views over the full-text index need this. kbstore defines no function that a hostile schema could call.
        connection.execute("PRAGMA trusted_schema = ON")
        # A read-only connection could still write other files, by ATTACH or VACUUM INTO.
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        connection.execute("PRAGMA query_only = ON")
        # Python code must run now and then for Ctrl-C to be noticed.
        connection.set_progress_handler(lambda: 0, 100_000)
        try:
            with activity("Running the statement"):
                cursor = connection.execute(storable(statement), parameters)
            # An open cursor would keep the file open past the connection's end.
            with closing(cursor):
                yield _distinct([column[0] for column in cursor.description or ()]), cursor
        except sqlite3.Error as error:
            name = getattr(error, "sqlite_errorname", "SQLITE_ERROR")
            if name == "SQLITE_INTERRUPT":
                raise KeyboardInterrupt from None
            if name == "SQLITE_READONLY" or "attached databases" in str(error):
                raise UsageError("sql is read-only: that statement would write") from None
            if name in ("SQLITE_ERROR", "SQLITE_TOOBIG", "SQLITE_MISMATCH"):
                raise UsageError(f"SQL error: {error}") from None
            raise


def _distinct(names: list[str]) -> list[str]:
    """Number the repeated column names, since in a row's dictionary one would hide the other."""
    return [f"{name}:{names[:at].count(name)}" if name in names[:at] else name for at, name in enumerate(names)]
