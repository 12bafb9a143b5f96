"""Derive the chunks and the index anew from the stored content."""

from sqlalchemy import Connection, select, update

from kbstore import extract
from kbstore.activity import counting
from kbstore.core.chunk_ids import first_chunk
from kbstore.core.content import Content
from kbstore.extract.chunker import cut_into_chunks
from kbstore.extract.status import status_of
from kbstore.store.boilerplate import mark_as_crawled
from kbstore.store.bulk import sized_batches
from kbstore.store.documents import index_chunks, settle_documents
from kbstore.store.schema import chunks, contents, corpus, documents

_TOKENIZER = "tokenize = \"porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'\""
_INDEXES = {
    "chunks_fts": "heading, text, extra_terms, document_id UNINDEXED, kind UNINDEXED, "
    "content = 'chunks', content_rowid = 'id'",
    "paths_fts": "words",
}


def rebuild_index(connection: Connection) -> int:
    """Return the number of documents. The old index is never read, so any damage to it is mended."""
    for name, columns in _INDEXES.items():
        connection.exec_driver_sql(f"DROP TABLE IF EXISTS {name}")
        connection.exec_driver_sql(f"CREATE VIRTUAL TABLE {name} USING fts5({columns}, {_TOKENIZER})")
    connection.exec_driver_sql("INSERT INTO chunks_fts (chunks_fts, rank) VALUES ('hashsize', 16777216)")
    chunks.drop(connection, checkfirst=True)
    chunks.create(connection)
    connection.execute(update(corpus).values(chunk_count=0, total_length=0, analysis=extract.VERSION))
    connection.execute(update(documents).values(state="current", archived_text=None, status=None))
    sizes = connection.execute(select(documents.c.id, documents.c.length).order_by(documents.c.id)).all()
    for batch in sized_batches(counting(sizes, "documents indexed", len(sizes)), lambda row: row.length):
        query = select(contents).where(contents.c.document_id.between(batch[0].id, batch[-1].id))
        unpacked = {row.document_id: Content.unpack(row.packed) for row in connection.execute(query)}
        runs = {first_chunk(number): (each.kind, cut_into_chunks(each)) for number, each in unpacked.items()}
        index_chunks(connection, runs)
        settle_documents(connection, unpacked)
        for number, content in unpacked.items():
            if status := status_of(content):
                connection.execute(update(documents).where(documents.c.id == number).values(status=status))
    mark_as_crawled(connection)
    return len(sizes)
