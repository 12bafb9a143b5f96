"""The names of a file's sources, for shell completion, which must neither wait nor change anything."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from kbstore.errors import StoreError
from kbstore.store import sqlite

_NAMES = "SELECT name FROM sources"
_VERSIONS = (
    "SELECT name || '@' || label FROM sources s JOIN versions ON source_id = s.id WHERE staging_for IS NULL "
    "AND s.id IN (SELECT source_id FROM versions WHERE NOT is_default AND staging_for IS NULL)"
)


def source_names(path: Path) -> list[str]:
    """Each NAME, and NAME@LABEL where there is a choice. A file that cannot be read gives what was found so far."""
    names: set[str] = set()
    # An immutable file is read with no lock and no side files, even while a crawl writes it.
    with suppress(sqlite3.Error, StoreError), closing(sqlite.connect(path, "ro&immutable=1")) as connection:
        if connection.execute("PRAGMA application_id").fetchone()[0] == sqlite.APPLICATION_ID:
            for statement in (_NAMES, _VERSIONS):
                names.update(str(name) for (name,) in connection.execute(statement))
    return sorted(names)
