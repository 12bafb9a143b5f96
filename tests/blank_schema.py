"""What the migrations make of an empty file, as SQL."""

from pathlib import Path

from sqlalchemy import create_engine

from kbstore.store import migrate


def blank_schema():
    engine = create_engine("sqlite://")
    with engine.begin() as connection:
        migrate.upgrade(connection, Path(":memory:"))
        ask = connection.exec_driver_sql
        made = ask(
            "SELECT sql FROM sqlite_master WHERE sql NOT NULL AND name NOT GLOB '*_fts_*' "
            "AND name NOT GLOB 'sqlite_*' ORDER BY type = 'view', type = 'index', name"
        ).scalars()
        statements = [
            f"PRAGMA application_id = {ask('PRAGMA application_id').scalar()}",
            *("\n".join(map(str.rstrip, each.expandtabs(4).split("\n"))) for each in made),
            *(
                f"INSERT INTO chunks_fts (chunks_fts, rank) VALUES {tuple(row)}"
                for row in ask("SELECT * FROM chunks_fts_config WHERE k != 'version'")
            ),
            f"INSERT INTO alembic_version VALUES ('{ask('SELECT * FROM alembic_version').scalar()}')",
            "INSERT INTO corpus (id, generation, chunk_count, total_length) VALUES (1, 0, 0, 0)",
        ]
    engine.dispose()
    return "-- Written by scripts/blank-schema from the migrations. Do not edit.\n" + ";\n\n".join(statements) + "\n"
