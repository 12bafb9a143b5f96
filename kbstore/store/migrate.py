"""Bring a file to the newest format, its text to the newest masking rules, and its index to the newest analysis."""

import logging
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, func, select, update

from kbstore.activity import report_step
from kbstore.errors import ContentError, StoreError
from kbstore.extract import secrets
from kbstore.store.rebuild import rebuild_index
from kbstore.store.remasking import mask_and_reindex
from kbstore.store.schema import corpus

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the migrations inside the package; a checkout, beside it.
MIGRATIONS = _PACKAGE / "migrations" if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parent / "migrations"
_log = logging.getLogger(__name__)


def upgrade(connection: Connection, path: Path) -> int:
    """Upgrade the file, and return the number of secrets that were masked.

    The connection must be in a transaction, with foreign keys off so that a rebuilt table keeps its children.
    """
    _log.info("bringing %s up to date", path)
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    report_step("checking it")
    try:
        if (finding := connection.exec_driver_sql("PRAGMA quick_check(1)").scalar()) != "ok":
            raise ContentError(finding)
        command.upgrade(config, "head")
        if connection.exec_driver_sql("PRAGMA foreign_key_check").first():
            raise ContentError("some of its rows refer to missing ones")
        count = 0
        if (connection.scalar(select(corpus.c.masking)) or 0) < secrets.VERSION:
            count = mask_and_reindex(connection)
            # Free pages may hold secrets even if no row does.
            connection.execute(update(corpus).values(unscrubbed=func.coalesce(corpus.c.unscrubbed, "")))
        else:
            rebuild_index(connection)
        # This may lower the version, so that a newer release masks again what this one goes on to store.
        connection.execute(update(corpus).values(masking=secrets.VERSION))
        return count
    except (ContentError, ValueError) as error:
        raise StoreError(f"{path} is damaged ({error}), so it was not upgraded; restore a copy") from error
