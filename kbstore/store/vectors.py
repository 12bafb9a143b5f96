"""Vectors, keyed by model and by the digest of their text."""

from collections.abc import Collection, Iterator, Mapping

from sqlalchemy import Connection, exists, func, select, update

from kbstore.store.bulk import each_of, insert_rows
from kbstore.store.documents import mark_changed
from kbstore.store.schema import chunks, corpus, vectors


def save_vectors(connection: Connection, new: Mapping[tuple[str, int], bytes], crawl_id: int | None = None) -> None:
    insert_rows(connection, vectors, ((*key, crawl_id, vector) for key, vector in new.items()), "DO NOTHING")


def load_vectors(connection: Connection, model: str, digests: Collection[int]) -> dict[int, bytes]:
    query = select(vectors.c.digest, vectors.c.vector).where(vectors.c.model == model)
    return {row.digest: row.vector for row in connection.execute(query.where(vectors.c.digest.in_(each_of(digests))))}


def chunks_without_vector(connection: Connection, model: str) -> list[int]:
    """One chunk id for each text that has no vector yet."""
    has_vector = exists().where(vectors.c.model == model, vectors.c.digest == chunks.c.digest)
    return sorted(connection.scalars(select(func.min(chunks.c.id)).where(~has_vector).group_by(chunks.c.digest)))


def chunk_vectors(connection: Connection, model: str) -> Iterator[tuple[int, bytes]]:
    """Yield each chunk's id and vector, in order of id."""
    yield from connection.exec_driver_sql(
        "SELECT c.id, v.vector FROM chunks c CROSS JOIN vectors v ON v.model = ? AND v.digest = c.digest ORDER BY c.id",
        (model,),
    )


def mark_embedded(connection: Connection, model: str) -> None:
    connection.execute(update(corpus).values(embedded_with=model))
    mark_changed(connection)
