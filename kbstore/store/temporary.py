"""A file that lasts only as long as something refers to it."""

import shutil
import weakref
from pathlib import Path
from tempfile import mkdtemp

from kbstore.store.database import Database


def temporary_database() -> Database:
    folder = mkdtemp(prefix="kbstore-")
    database = Database(Path(folder) / "kb.db")
    weakref.finalize(database, shutil.rmtree, folder, ignore_errors=True)
    return database
