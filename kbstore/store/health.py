"""Check that a file is sound: its structure, its invariants, and its index against its stored text."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection
from sqlalchemy.exc import DatabaseError

from kbstore.activity import counting, report_step
from kbstore.core.chunk_ids import belongs_to
from kbstore.core.content import Content, text_digest
from kbstore.errors import ContentError, StoreError
from kbstore.store import crawls, sources, versions
from kbstore.store.database import Database
from kbstore.store.removal import drop_abandoned_snapshots

_INVARIANTS = {
    "rows that refer to missing rows": "SELECT count(*) FROM pragma_foreign_key_check",
    "documents without their content": """
        SELECT count(*) FROM documents WHERE id NOT IN (SELECT document_id FROM contents)""",
    "crawls whose rounds do not add up to their pages": """
        SELECT count(*) FROM crawls c WHERE (SELECT total(pages) FROM rounds WHERE crawl_id = c.id)
        != (SELECT count(*) FROM crawl_pages WHERE crawl_id = c.id)""",
    "pages of a crawl that are not in its version": """
        SELECT count(*) FROM crawl_pages JOIN crawls c ON c.id = crawl_id JOIN urls u ON u.id = url_id
        JOIN versions v ON v.id = u.version_id WHERE v.id IS NOT c.version_id AND v.staging_for IS NOT c.uid""",
    "sources without one default version": """
        SELECT count(*) FROM (SELECT 1 FROM versions
        WHERE staging_for IS NULL GROUP BY source_id HAVING total(is_default) != 1)""",
    "URLs whose stored details cannot be read": """
        SELECT count(*) FROM urls WHERE NOT (json_valid(links) AND json_valid(map_hints) AND json_valid(declared)
        AND url GLOB 'http*://*/*')
        OR (state = 'page' AND document_id IS NULL)""",
}
# These concern the index, which can be rebuilt.
_INDEX_INVARIANTS = {
    "chunks that belong to no indexed document": f"""
        SELECT count(*) FROM chunks c WHERE NOT {belongs_to("id", "document_id")}
        OR NOT EXISTS (SELECT 1 FROM documents WHERE id = c.document_id AND state != 'history')""",
    "pages and files that are not in the index": """
        SELECT count(*) FROM locations l JOIN versions v ON v.id = l.version_id JOIN documents d ON d.id = l.document_id
        WHERE d.state = 'history' OR (v.is_default AND d.state != 'current')""",
    "wrong corpus totals": """
        SELECT count(*) FROM corpus
        WHERE (chunk_count, total_length) != (SELECT count(*), total(length(text)) FROM chunks)""",
}


def check(database: Database) -> list[str]:
    """List the file's problems. A damaged file is only read. A read-only file's index is checked on a copy."""
    if not database.is_blank():
        with database.read() as connection:
            if problems := file_problems(database, connection):
                return problems
    if database.is_writable:
        return _check_and_tidy(database)
    with TemporaryDirectory() as folder, closing(Database(Path(folder) / "copy.db")) as copy:
        database.copy_to(copy.path)
        with copy.write() as connection:
            return index_problems(database, connection)


def _check_and_tidy(database: Database) -> list[str]:
    """Check the index, and then finish the cleaning up that a killed process left undone."""
    with database.writing():
        with database.write() as connection:
            if problems := index_problems(database, connection):
                return problems
            drop_abandoned_snapshots(database, connection)
        try:
            database.scrub()
        except StoreError as error:
            return [f"deleted text could not be cleared from it ({error})"]
    return []


def _repairable(database: Database, problem: str) -> str:
    return f"{problem} (`{database.adviser.command('reindex')}` repairs this)"


def file_problems(database: Database, connection: Connection) -> list[str]:
    report_step("the file's structure")
    found = [row[0] for row in connection.exec_driver_sql("PRAGMA integrity_check(10)") if row[0] != "ok"]
    found = [_repairable(database, problem) if "FTS5" in problem.upper() else problem for problem in found]
    found = (
        found
        or _broken(connection, _INVARIANTS)
        or _unreadable_settings(connection)
        or _text_problems(database, connection)
    )
    return found or [_repairable(database, problem) for problem in _broken(connection, _INDEX_INVARIANTS)]


def _broken(connection: Connection, invariants: dict[str, str]) -> list[str]:
    counts = {name: connection.exec_driver_sql(query).scalar() for name, query in invariants.items()}
    return [f"{name}: {count}" for name, count in counts.items() if count]


def _unreadable_settings(connection: Connection) -> list[str]:
    try:
        crawls.all_crawls(connection)
        for source in sources.all_sources(connection):
            for version in versions.versions_of(connection, source.id):
                _ = version.site if source.is_site else version.tree
    except StoreError as error:
        return [str(error)]
    return []


def _text_problems(database: Database, connection: Connection) -> list[str]:
    rows = connection.exec_driver_sql(
        "SELECT text_digest, packed, content FROM documents d JOIN contents ON document_id = d.id "
        "JOIN document_texts t ON t.id = d.id"
    )
    out_of_step = 0
    for digest, packed, derived in counting(rows, "documents compared with the index"):
        try:
            text = Content.unpack(packed).text
        except ContentError as error:
            return [str(error)]
        if text_digest(text) != digest:
            return ["a document's stored content does not match its digest"]
        out_of_step += text != derived
    problem = f"the search index does not match the stored text of {out_of_step} documents"
    return [_repairable(database, problem)] if out_of_step else []


def index_problems(database: Database, connection: Connection) -> list[str]:
    """This changes nothing, but FTS5 accepts its check command only on a connection that may write."""
    report_step("the search index")
    try:
        # Without rank = 1, the index is not compared with the chunks.
        connection.exec_driver_sql("INSERT INTO chunks_fts (chunks_fts, rank) VALUES ('integrity-check', 1)")
        connection.exec_driver_sql("INSERT INTO paths_fts (paths_fts) VALUES ('integrity-check')")
    except DatabaseError as error:
        if not any(word in str(error) for word in ("malformed", "checksum", "corruption")):
            raise
        return [_repairable(database, "the search index does not match the stored text")]
    return []
