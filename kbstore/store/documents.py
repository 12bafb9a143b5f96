"""Documents, their chunks and the full-text index, kept in step."""

import json
from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate
from operator import attrgetter

from sqlalchemy import Connection, delete, func, select, update

from kbstore.core.chunk_ids import MOST_CHUNKS, document_of, first_chunk
from kbstore.core.content import Content, Kind
from kbstore.core.values import Chunk, Document, PassageRef
from kbstore.extract.chunker import analyse, cut_into_chunks
from kbstore.extract.terms import words
from kbstore.store.bulk import batches, each_of, insert_rows
from kbstore.store.schema import chunks, contents, corpus, documents

NO_DOCUMENT = analyse(Content("doc", ""))
_SETTLED_AT_ONCE = 2000
_in_column_order = attrgetter(*chunks.columns.keys()[3:])
# For each chunk id that is given, the chunks from there to the end of its document.
_CHUNKS_FROM = f"FROM json_each(?) d CROSS JOIN chunks c ON c.id BETWEEN d.value AND d.value | {MOST_CHUNKS}"


def mark_changed(connection: Connection, chunk_count: int = 0, total_length: int = 0) -> None:
    connection.execute(
        update(corpus).values(
            generation=func.random(),
            chunk_count=corpus.c.chunk_count + chunk_count,
            total_length=corpus.c.total_length + total_length,
        )
    )


def add_documents(connection: Connection, new: Iterable[Document]) -> dict[str, int]:
    """Store and index those that are not there yet, and give each digest's id. Settle them once they are placed."""
    by_digest = {document.digest: document for document in new}
    if not by_digest:
        return {}
    known = connection.execute(
        select(documents.c.digest, documents.c.id, documents.c.state).where(documents.c.digest.in_(each_of(by_digest)))
    ).all()
    ids = {row.digest: row.id for row in known}
    last_id = connection.scalar(select(func.max(documents.c.id))) or 0
    added = dict(enumerate((each for digest, each in by_digest.items() if digest not in ids), last_id + 1))
    to_index = {row.id: by_digest[row.digest] for row in known if row.state == "history"} | added
    insert_rows(
        connection,
        documents,
        (
            (n, d.digest, d.kind, "older", d.title, len(d.text), None, d.text_digest, d.masked, d.status)
            for n, d in to_index.items()
        ),
        "(id) DO UPDATE SET state = 'older', archived_text = NULL",
    )
    insert_rows(connection, contents, ((number, each.packed) for number, each in added.items()))
    index_chunks(connection, {first_chunk(number): (each.kind, each.chunks) for number, each in to_index.items()})
    return ids | {each.digest: number for number, each in added.items()}


def index_chunks(connection: Connection, runs: Mapping[int, tuple[Kind, Sequence[Chunk]]]) -> None:
    """Store a run of chunks for each of some documents. A key is the id that its run's first chunk gets."""
    if not runs:
        return
    insert_rows(
        connection,
        chunks,
        (
            (chunk_id, document_of(first), kind, *_in_column_order(chunk))
            for first, (kind, listed) in runs.items()
            for chunk_id, chunk in enumerate(listed, first)
        ),
    )
    connection.exec_driver_sql(
        "INSERT INTO chunks_fts (rowid, heading, text, extra_terms) "
        f"SELECT c.id, c.heading, c.text, c.extra_terms {_CHUNKS_FROM}",
        (json.dumps(sorted(runs)),),
    )
    lengths = [len(chunk.text) for _, listed in runs.values() for chunk in listed]
    mark_changed(connection, len(lengths), sum(lengths))


def load_documents(connection: Connection, ids: Collection[int]) -> dict[int, Document]:
    """One that is only history has no chunks in the file, and is cut anew."""
    columns = documents.c["id", "state", "kind", "title", "digest", "text_digest", "masked", "status"]
    query = select(*columns, contents.c.packed).join(contents).where(documents.c.id.in_(each_of(ids)))
    loaded = {}
    for row in connection.execute(query):
        cut = cut_into_chunks(Content.unpack(row.packed)) if row.state == "history" else []
        loaded[row.id] = Document(row.kind, row.title, cut, row.digest, row.text_digest, row.packed, row.masked)
        loaded[row.id].status = row.status
    for document_id, *values in connection.exec_driver_sql(
        f"SELECT c.document_id, {', '.join(f'c.{name}' for name in Chunk._fields)} {_CHUNKS_FROM}",
        (json.dumps(list(map(first_chunk, loaded))),),
    ):
        loaded[document_id].chunks.append(Chunk(*values))
    return loaded


def passage_at(connection: Connection, reference: PassageRef) -> tuple[int, str, Chunk] | None:
    """The id, page title and chunk that a reference names, in the URL's page or in an earlier one."""
    found = connection.exec_driver_sql(
        "SELECT d.id FROM (SELECT document_id FROM urls WHERE url = ?1 UNION ALL "
        "SELECT h.document_id FROM urls u JOIN url_history h ON h.url_id = u.id WHERE url = ?1) "
        "CROSS JOIN documents d ON d.id = document_id WHERE text_digest = ?2",
        reference[:2],
    ).scalar()
    if found is None:
        return None
    document = load_documents(connection, [found])[found]
    position = bisect_right(list(accumulate(len(chunk.text) for chunk in document.chunks)), reference.offset)
    is_inside = position < len(document.chunks)
    return (first_chunk(int(found)) + position, document.title, document.chunks[position]) if is_inside else None


def load_content(connection: Connection, document_id: int) -> Content:
    query = "SELECT packed FROM contents WHERE document_id = ?"
    return Content.unpack(connection.exec_driver_sql(query, (document_id,)).scalar_one())


def count_masked(connection: Connection) -> int:
    return connection.scalar(select(func.sum(documents.c.masked))) or 0


def settle_documents(connection: Connection, ids: Collection[int]) -> int:
    """Give each document the state that its references call for. Gives the number that had none, and are deleted."""
    return sum(_settle(connection, batch) for batch in batches(ids, _SETTLED_AT_ONCE))


def _settle(connection: Connection, ids: list[int]) -> int:
    rows = connection.exec_driver_sql(
        """
        SELECT d.id, d.state, CASE
            WHEN f.is_default OR EXISTS (
                SELECT 1 FROM urls CROSS JOIN versions v ON v.id = version_id
                WHERE document_id = d.id AND state = 'page' AND is_default
            ) THEN 'current'
            WHEN f.path IS NOT NULL OR EXISTS (SELECT 1 FROM urls WHERE document_id = d.id AND state = 'page')
            THEN 'older'
            WHEN EXISTS (SELECT 1 FROM url_history WHERE document_id = d.id)
              OR EXISTS (SELECT 1 FROM urls WHERE document_id = d.id) THEN 'history'
        END AS due, f.path, (SELECT words FROM paths_fts WHERE rowid = d.id) AS path_words
        FROM documents d LEFT JOIN (
            SELECT document_id, path, max(is_default) AS is_default FROM files JOIN versions v ON v.id = snapshot_id
            WHERE document_id IN (SELECT value FROM json_each(?1)) GROUP BY document_id
        ) f ON f.document_id = d.id
        WHERE d.id IN (SELECT value FROM json_each(?1))
        """,
        (json.dumps(ids),),
    ).all()
    for row in rows:
        _index_path(connection, row.id, row.path, row.path_words)
    changed = [row for row in rows if row.state != row.due]
    if archived := [row.id for row in changed if row.due == "history"]:
        connection.exec_driver_sql(
            "UPDATE documents SET archived_text = (SELECT content FROM document_texts t WHERE t.id = documents.id) "
            "WHERE id IN (SELECT value FROM json_each(?))",
            (json.dumps(archived),),
        )
    if unindexed := [first_chunk(row.id) for row in changed if row.due in ("history", None)]:
        drop_chunks(connection, unindexed)
    if unwanted := [row.id for row in changed if row.due is None]:
        # Foreign keys are off during an upgrade.
        connection.execute(delete(contents).where(contents.c.document_id.in_(each_of(unwanted))))
    for due in {row.due for row in changed}:
        chosen = documents.c.id.in_(each_of(row.id for row in changed if row.due == due))
        connection.execute((update(documents).values(state=due) if due else delete(documents)).where(chosen))
    return len(unwanted)


def _index_path(connection: Connection, document_id: int, path: str | None, indexed: str | None) -> None:
    due = " ".join(words(path)) if path else None
    if due != indexed:
        connection.exec_driver_sql("DELETE FROM paths_fts WHERE rowid = ?", (document_id,))
        if due is not None:
            connection.exec_driver_sql("INSERT INTO paths_fts (rowid, words) VALUES (?, ?)", (document_id, due))


def drop_chunks(connection: Connection, first_ids: Iterable[int]) -> None:
    """Drop each of these chunks, and the rest of its document."""
    ids = (json.dumps(sorted(first_ids)),)
    count, length = connection.exec_driver_sql(f"SELECT count(*), total(length(c.text)) {_CHUNKS_FROM}", ids).one()
    connection.exec_driver_sql(
        "INSERT INTO chunks_fts (chunks_fts, rowid, heading, text, extra_terms) "
        f"SELECT 'delete', c.id, c.heading, c.text, c.extra_terms {_CHUNKS_FROM}",
        ids,
    )
    connection.exec_driver_sql(f"DELETE FROM chunks WHERE id IN (SELECT c.id {_CHUNKS_FROM})", ids)
    mark_changed(connection, -count, -int(length))
