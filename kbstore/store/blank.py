"""Make a new file. It gets the schema that the migrations lead to at once, since loading Alembic is slow."""

from pathlib import Path

from sqlalchemy import Connection

from kbstore import extract
from kbstore.extract import secrets

# Written by scripts/blank-schema, and checked against the migrations by a test.
SCRIPT = Path(__file__).with_name("blank.sql")


def create(connection: Connection) -> None:
    for statement in SCRIPT.read_text(encoding="utf-8").split(";\n"):
        connection.exec_driver_sql(statement)
    connection.exec_driver_sql("UPDATE corpus SET analysis = ?, masking = ?", (extract.VERSION, secrets.VERSION))
