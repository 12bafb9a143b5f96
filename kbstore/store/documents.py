"""Documents, their chunks and the full-text index, kept in step."""

import json
from collections.abc import Collection, Iterable

from sqlalchemy import Connection, delete, func, select, update

from kbstore.analysis.terms import words
from kbstore.chunk_ids import belongs_to, first_chunk
from kbstore.store.bulk import each_of, insert_rows
from kbstore.store.schema import chunks, corpus, documents
from kbstore.values import Chunk, Document

_CHUNKS_OF_DOCUMENTS = f"FROM json_each(?) d CROSS JOIN chunks c ON {belongs_to('c.id', 'd.value')}"


def mark_changed(connection: Connection, chunk_count: int = 0, total_length: int = 0) -> None:
    connection.execute(
        update(corpus).values(
            generation=func.random(),
            chunk_count=corpus.c.chunk_count + chunk_count,
            total_length=corpus.c.total_length + total_length,
        )
    )


def add_documents(connection: Connection, new: Iterable[Document]) -> dict[str, int]:
    """Store and index those that are not there yet, and give the id for each digest."""
    by_digest = {document.digest: document for document in new}
    if not by_digest:
        return {}
    known = connection.execute(
        select(documents.c.digest, documents.c.id, documents.c.state).where(documents.c.digest.in_(each_of(by_digest)))
    ).all()
    ids = {row.digest: row.id for row in known}
    to_index = {row.id: by_digest[row.digest] for row in known if row.state == "history"}
    last_id = connection.scalar(select(func.max(documents.c.id))) or 0
    for number, digest in enumerate((digest for digest in by_digest if digest not in ids), last_id + 1):
        to_index[number] = by_digest[digest]
    if not to_index:
        return ids
    lengths = {number: sum(len(chunk.text) for chunk in each.chunks) for number, each in to_index.items()}
    insert_rows(
        connection,
        documents,
        ((n, each.digest, each.kind, "current", each.title, lengths[n], None) for n, each in to_index.items()),
        "(id) DO UPDATE SET state = 'current', archived_text = NULL",
    )
    insert_rows(
        connection,
        chunks,
        (
            (chunk_id, n, each.kind, c.start_line, c.link_share, c.digest, c.anchor, c.heading, c.extra_terms, c.text)
            for n, each in to_index.items()
            for chunk_id, c in enumerate(each.chunks, first_chunk(n))
        ),
    )
    connection.exec_driver_sql(
        "INSERT INTO chunks_fts (rowid, heading, text, extra_terms) "
        f"SELECT c.id, c.heading, c.text, c.extra_terms {_CHUNKS_OF_DOCUMENTS}",
        (json.dumps(sorted(to_index)),),
    )
    mark_changed(connection, sum(len(each.chunks) for each in to_index.values()), sum(lengths.values()))
    return ids | {each.digest: number for number, each in to_index.items()}


def load_documents(connection: Connection, ids: Collection[int]) -> dict[int, Document]:
    rows = connection.execute(select(documents).where(documents.c.id.in_(each_of(ids))))
    loaded = {row.id: Document(row.kind, row.title, [], row.digest, 0, b"") for row in rows}
    for document_id, *values in connection.exec_driver_sql(
        f"SELECT c.document_id, {', '.join(f'c.{name}' for name in Chunk._fields)} {_CHUNKS_OF_DOCUMENTS}",
        (json.dumps(list(loaded)),),
    ):
        loaded[document_id].chunks.append(Chunk(*values))
    return loaded


def settle_documents(connection: Connection, ids: Collection[int]) -> None:
    """After references to these documents changed, give each the state that its remaining references call for."""
    if not ids:
        return
    rows = connection.exec_driver_sql(
        """
        SELECT d.id, d.state, CASE
            WHEN EXISTS (SELECT 1 FROM urls WHERE document_id = d.id AND state = 'page') OR f.is_newest THEN 'current'
            WHEN f.path IS NOT NULL THEN 'older'
            WHEN EXISTS (SELECT 1 FROM url_history WHERE document_id = d.id)
              OR EXISTS (SELECT 1 FROM urls WHERE document_id = d.id) THEN 'history'
        END AS due, f.path, (SELECT words FROM paths_fts WHERE rowid = d.id) AS path_words
        FROM documents d LEFT JOIN (
            SELECT document_id, path, max(is_newest) AS is_newest FROM files JOIN snapshots s ON s.id = snapshot_id
            WHERE document_id IN (SELECT value FROM json_each(?1)) GROUP BY document_id
        ) f ON f.document_id = d.id
        WHERE d.id IN (SELECT value FROM json_each(?1))
        """,
        (json.dumps(list(ids)),),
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
    _drop_chunks(connection, [row.id for row in changed if row.due in ("history", None)])
    for due in {row.due for row in changed}:
        chosen = documents.c.id.in_(each_of(row.id for row in changed if row.due == due))
        connection.execute((update(documents).values(state=due) if due else delete(documents)).where(chosen))


def _index_path(connection: Connection, document_id: int, path: str | None, indexed: str | None) -> None:
    due = " ".join(words(path)) if path else None
    if due != indexed:
        connection.exec_driver_sql("DELETE FROM paths_fts WHERE rowid = ?", (document_id,))
        if due is not None:
            connection.exec_driver_sql("INSERT INTO paths_fts (rowid, words) VALUES (?, ?)", (document_id, due))


def _drop_chunks(connection: Connection, document_ids: list[int]) -> None:
    ids = (json.dumps(sorted(document_ids)),)
    count, length = connection.exec_driver_sql(
        f"SELECT count(*), total(length(c.text)) {_CHUNKS_OF_DOCUMENTS}", ids
    ).one()
    connection.exec_driver_sql(
        "INSERT INTO chunks_fts (chunks_fts, rowid, heading, text, extra_terms) "
        f"SELECT 'delete', c.id, c.heading, c.text, c.extra_terms {_CHUNKS_OF_DOCUMENTS}",
        ids,
    )
    connection.exec_driver_sql(f"DELETE FROM chunks WHERE id IN (SELECT c.id {_CHUNKS_OF_DOCUMENTS})", ids)
    mark_changed(connection, -count, -int(length))
