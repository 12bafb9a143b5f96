"""Verify a file."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection
from sqlalchemy.exc import DatabaseError

from kbstore.chunk_ids import belongs_to
from kbstore.store.crawls import all_crawls
from kbstore.store.database import Database

_INVARIANTS = {
    "documents whose chunks do not add up to their text": """
        SELECT count(*) FROM documents d
        WHERE length != (SELECT length(content) FROM document_texts WHERE id = d.id)""",
    "chunks that belong to no indexed document": f"""
        SELECT count(*) FROM chunks c WHERE NOT {belongs_to("id", "document_id")}
        OR NOT EXISTS (SELECT 1 FROM documents WHERE id = c.document_id AND state != 'history')""",
    "pages that are not in the index": """
        SELECT count(*) FROM urls u LEFT JOIN documents d ON d.id = u.document_id
        WHERE u.state = 'page' AND d.state IS NOT 'current'""",
    "wrong corpus totals": """
        SELECT count(*) FROM corpus
        WHERE (chunk_count, total_length) != (SELECT count(*), total(length(text)) FROM chunks)""",
    "crawls whose rounds do not add up to their pages": """
        SELECT count(*) FROM crawls c WHERE (SELECT total(pages) FROM rounds WHERE crawl_id = c.id)
        != (SELECT count(*) FROM crawl_pages WHERE crawl_id = c.id)""",
    "rows that refer to missing rows": "SELECT count(*) FROM pragma_foreign_key_check",
}


def check(database: Database) -> list[str]:
    """A damaged file is only read. The index is checked on a copy if the file is read-only."""
    if not database.is_blank():
        with database.read() as connection:
            if problems := file_problems(connection):
                return problems
    if os.access(database.path, os.W_OK) and os.access(database.path.parent, os.W_OK):
        with database.write() as connection:
            problems = index_problems(connection)
            stale = [crawl.id for crawl in all_crawls(connection) if crawl.status == "running"]
        for crawl_id in stale:
            # Taking a lock that a killed crawl left removes its file.
            with database.lock(f"crawl-{crawl_id}", lambda: True):
                pass
        return problems
    with TemporaryDirectory() as folder:
        copy = Database(Path(folder) / "copy.db")
        database.copy_to(copy.path)
        with copy.write() as connection:
            return index_problems(connection)


def file_problems(connection: Connection) -> list[str]:
    found = [row[0] for row in connection.exec_driver_sql("PRAGMA integrity_check(10)") if row[0] != "ok"]
    if found:
        return found
    counts = {name: connection.exec_driver_sql(query).scalar() for name, query in _INVARIANTS.items()}
    return [f"{name}: {count}" for name, count in counts.items() if count]


def index_problems(connection: Connection) -> list[str]:
    """Changes nothing, but FTS5 takes the command only from a writer."""
    try:
        # Without rank = 1, the index is not compared with the chunks.
        connection.exec_driver_sql("INSERT INTO chunks_fts (chunks_fts, rank) VALUES ('integrity-check', 1)")
        connection.exec_driver_sql("INSERT INTO paths_fts (paths_fts) VALUES ('integrity-check')")
    except DatabaseError as error:
        if "malformed" not in str(error) and "checksum" not in str(error):
            raise
        return ["the search index does not match the stored text"]
    return []
