"""Rerank with a sentence model, and store the vectors that `embed` computes with it."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kbstore.activity import report_step
from kbstore.core.config import LLMConfig
from kbstore.core.content import Kind
from kbstore.core.values import StoredChunk
from kbstore.errors import KbstoreError, UsageError
from kbstore.models.embedders import Embedder, load_embedder, passage_text
from kbstore.models.matrices import Matrix, from_bytes, to_bytes
from kbstore.reports import EmbedReport
from kbstore.search.ranking.query import Query
from kbstore.search.ranking.scorer import Ranking, by_meaning, rank, with_sentence_model
from kbstore.search.searcher import Searcher
from kbstore.store import index, vectors
from kbstore.store.bulk import batches
from kbstore.store.database import Database
from kbstore.store.documents import mark_changed
from kbstore.store.index import Ids

# The model reads this many of the best hits, and this many of the chunks that `embed` has not seen.
SHORT_LIST, _NEW_LIST = 24, 8
# If nobody asked for the model, it reads only this many. They give nearly all of its gain, in half the time.
_DEFAULT_LIST = 12
_MOST_NEW = 2000
# The scorer reads at least this many candidates. Beside the model's time, that costs next to nothing.
_POOL = 150
NEAREST = 30
# A chunk that shares no word with the query needs this cosine to count as a match.
LEAST_SIMILARITY = 0.25
_BATCH = 64
_MOST_REMEMBERED = 20_000


class SemanticRanker:
    """Works as `rank` does, but adds the chunks nearest to the question as candidates, and reranks the best hits."""

    def __init__(self, embedder: Embedder, short_list: int = SHORT_LIST) -> None:
        self._embedder = embedder
        self._short_list = short_list

    def __call__(
        self, searcher: Searcher, query: Query, also: Sequence[Query], *, kinds: Sequence[Kind], count: int
    ) -> Ranking:
        question = self._embedder.embed([query.text])[0]
        ids, matrix = searcher.cached(("vectors", self._embedder.name), lambda: self._load(searcher))
        stored = matrix @ question if len(ids) else np.zeros(0, np.float32)
        close = np.flatnonzero(stored >= LEAST_SIMILARITY)
        nearby = searcher.admitted(ids[close[np.argsort(-stored[close])]], kinds)[:NEAREST]
        new = self._cosines(searcher, self._new_chunks(searcher, query, kinds, ids), question)
        nearby += [chunk_id for chunk_id, cosine in new.items() if cosine >= LEAST_SIMILARITY]
        ranking = rank(searcher, query, also, kinds=kinds, count=count, least_candidates=_POOL, nearby=nearby)
        _, at, _ = np.intersect1d(ids, [hit.chunk.id for hit in ranking.hits], assume_unique=True, return_indices=True)
        cosines = new | dict(zip(ids[at].tolist(), stored[at].tolist(), strict=True))
        unread = [hit.chunk for hit in ranking.hits[: self._short_list] if hit.chunk.id not in cosines]
        return with_sentence_model(ranking, cosines | self._cosines(searcher, unread, question))

    def _load(self, searcher: Searcher) -> tuple[Ids, Matrix]:
        ids, data = [], bytearray()
        for chunk_id, vector in vectors.chunk_vectors(searcher.connection, self._embedder.name):
            ids.append(chunk_id)
            data += vector
        return np.array(ids, dtype=np.int64), from_bytes(data, len(ids))

    def _new_chunks(self, searcher: Searcher, query: Query, kinds: Sequence[Kind], embedded: Ids) -> list[StoredChunk]:
        """Of what was added since `embed`, the chunks that the static vectors find closest."""
        if not len(embedded) or len(embedded) == searcher.size.chunks:
            return []
        new = searcher.cached(
            ("new", self._embedder.name), lambda: np.setdiff1d(index.all_chunk_ids(searcher.connection), embedded)
        )
        candidates = searcher.load(searcher.admitted(new, kinds)[-_MOST_NEW:])
        return [candidate.chunk for _, candidate in by_meaning(candidates, query)[:_NEW_LIST]]

    def _cosines(self, searcher: Searcher, chunks: Sequence[StoredChunk], question: Matrix) -> dict[int, float]:
        """Compare chunks with the question. Their vectors are cached in memory, as a search never writes the file."""
        remembered = searcher.database.cache.setdefault(("embedded", self._embedder.name), {})
        if len(remembered) > _MOST_REMEMBERED:
            remembered = searcher.database.cache["embedded", self._embedder.name] = {}
        new = [chunk for chunk in chunks if chunk.digest not in remembered]
        embedded = self._embedder.embed([passage_text(chunk.heading, chunk.text) for chunk in new])
        remembered.update(zip((chunk.digest for chunk in new), embedded, strict=True))
        return {chunk.id: float(remembered[chunk.digest] @ question) for chunk in chunks}


def _model_for(embedded_with: str | None, chosen: str | LLMConfig | None) -> str | LLMConfig | None:
    """The chosen model, or else the file's. A file may be a teammate's, so it cannot pick an endpoint or a folder."""
    is_hub_name = (
        embedded_with and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", embedded_with) and not Path(embedded_with).exists()
    )
    return chosen or (embedded_with if is_hub_name else None)


def semantic_ranker(searcher: Searcher, chosen: str | LLMConfig | None, *, is_asked_for: bool) -> SemanticRanker | None:
    """Unless `semantic` was asked for, download nothing, and use an endpoint only if it made the stored vectors."""
    stored = searcher.corpus.embedded_with

    def installed_model() -> Embedder | None:
        try:
            embedder = load_embedder(_model_for(stored, chosen), download=False)
        except KbstoreError:
            return None
        return embedder if stored in (None, embedder.name) else None

    embedder = (
        searcher.cached(("embedder", chosen), installed_model) if stored or not isinstance(chosen, LLMConfig) else None
    )
    if is_asked_for:
        embedder = embedder or load_embedder(_model_for(stored, chosen))
    return SemanticRanker(embedder, SHORT_LIST if is_asked_for else _DEFAULT_LIST) if embedder else None


def embed_all(database: Database, model: str | LLMConfig | None) -> EmbedReport:
    """Store the vectors that are missing. Each batch is committed, so an interrupted run loses little."""
    with database.writing():
        with database.read() as connection:
            earlier = index.corpus_of(connection).embedded_with
        if earlier and not _model_for(earlier, model):
            raise UsageError(f"the file's vectors are from {earlier}: name that folder or endpoint, or another model")
        embedder = load_embedder(_model_for(earlier, model))
        with database.read() as connection:
            missing = vectors.chunks_without_vector(connection, embedder.name)
        done = 0
        for batch in batches(missing, _BATCH):
            report_step(f"{done:,} of {len(missing):,} passages")
            with database.read() as connection:
                chunks = list(index.load_chunks(connection, batch).values())
            embedded = embedder.embed([passage_text(chunk.heading, chunk.text) for chunk in chunks])
            new = {(embedder.name, chunk.digest): to_bytes(row) for chunk, row in zip(chunks, embedded, strict=True)}
            with database.write() as connection:
                vectors.save_vectors(connection, new)
                mark_changed(connection)
            done += len(batch)
        with database.write() as connection:
            vectors.mark_embedded(connection, embedder.name)
    return {"model": embedder.name, "embedded": done}
