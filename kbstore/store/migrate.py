"""Bring a file to the newest format."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

from kbstore.errors import StoreError

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the migrations inside the package; a checkout, beside it.
MIGRATIONS = _PACKAGE / "migrations" if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parent / "migrations"


def upgrade(connection: Connection) -> None:
    """The connection must be in a transaction, with foreign keys off so that a rebuilt table keeps its children."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
    if connection.exec_driver_sql("PRAGMA foreign_key_check").first():
        raise StoreError("the file cannot be upgraded: some of its rows refer to missing ones")
