"""Rank by meaning as well as by words."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kbstore.analysis.query import Query
from kbstore.chunk_ids import document_of
from kbstore.config import LLMConfig
from kbstore.content import Kind
from kbstore.errors import KbstoreError, UsageError
from kbstore.meaning.embedders import Embedder, load_embedder, passage_text
from kbstore.meaning.matrices import Matrix, from_bytes, to_bytes
from kbstore.search.ask import CANDIDATES, WIDE_CANDIDATES
from kbstore.search.candidates import Matches
from kbstore.search.rerank import Hit, rerank, without_copies
from kbstore.search.searcher import Searcher
from kbstore.store import index, vectors
from kbstore.store.bulk import batches
from kbstore.store.database import Database
from kbstore.store.documents import mark_changed
from kbstore.store.index import Ids

# The share of a hit's score that comes from meaning, by the kind of query.
_SENTENCE_WEIGHT, _KEYWORD_WEIGHT, _SYMBOL_WEIGHT = 0.65, 0.35, 0.15
# Cosines this far under the best count as nothing.
_SIMILARITY_RANGE = 0.5
_DOCUMENT_SHARE = 0.3
# Sentence models understand code less well.
_CODE_FACTOR = 0.3
NEAREST = 30
# A chunk that shares no word with the query needs this cosine to count as a match.
LEAST_SIMILARITY = 0.25
_BATCH = 64
_MOST_REMEMBERED = 20_000


class SemanticRanker:
    def __init__(self, embedder: Embedder, *, embeds_missing: bool) -> None:
        """With `embeds_missing`, candidates that have no stored vector are embedded on the spot."""
        self._embedder = embedder
        self._embeds_missing = embeds_missing

    def __call__(self, searcher: Searcher, query: Query, kinds: Sequence[Kind], count: int) -> dict[Kind, list[Hit]]:
        point = self._embedder.embed([query.text])[0]
        ids, matrix = searcher.cached(("vectors", self._embedder.name), lambda: self._load(searcher))
        similarities = matrix @ point if len(ids) else np.zeros(0, np.float32)
        matches = Matches(searcher, query)
        ranked = {}
        for kind in kinds:
            candidates = matches.best(kind, max(WIDE_CANDIDATES if query.is_sentence else CANDIDATES, 2 * count))
            close = np.flatnonzero(similarities >= LEAST_SIMILARITY)
            close = close[searcher.admits(document_of(ids[close]), kind)]
            nearest = ids[close[np.argsort(-similarities[close])[:NEAREST]]]
            candidates += matches.lookup(np.setdiff1d(nearest, [candidate.id for candidate in candidates]))
            hits = rerank(searcher, query, matches, candidates)
            ranked[kind] = _fuse(query, hits, self._similarities(searcher, hits, point, ids, similarities))
        return ranked

    def _load(self, searcher: Searcher) -> tuple[Ids, Matrix]:
        ids, data = [], bytearray()
        for chunk_id, vector in vectors.chunk_vectors(searcher.connection, self._embedder.name):
            ids.append(chunk_id)
            data += vector
        return np.array(ids, dtype=np.int64), from_bytes(data, len(ids))

    def _similarities(
        self, searcher: Searcher, hits: list[Hit], point: Matrix, ids: Ids, stored: Matrix
    ) -> list[float | None]:
        places = np.searchsorted(ids, [hit.chunk.id for hit in hits]).tolist()
        found = [
            float(stored[at]) if at < len(ids) and ids[at] == hit.chunk.id else None
            for at, hit in zip(places, hits, strict=True)
        ]
        if self._embeds_missing:
            # Reading never writes the file, so these vectors are kept in memory only.
            remembered = searcher.database.cache.setdefault(("embedded", self._embedder.name), {})
            if len(remembered) > _MOST_REMEMBERED:
                remembered = searcher.database.cache["embedded", self._embedder.name] = {}
            missing = [at for at, similarity in enumerate(found[:WIDE_CANDIDATES]) if similarity is None]
            new = [hits[at].chunk for at in missing if hits[at].chunk.digest not in remembered]
            embedded = self._embedder.embed([passage_text(chunk.heading, chunk.text) for chunk in new])
            remembered.update(zip((chunk.digest for chunk in new), embedded, strict=True))
            for at in missing:
                found[at] = float(remembered[hits[at].chunk.digest] @ point)
        return found


def _model_for(embedded_with: str | None, chosen: str | LLMConfig | None) -> str | LLMConfig | None:
    """The file may name a hub model, but never an endpoint or a folder: it may be a teammate's."""
    is_hub_name = (
        embedded_with and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", embedded_with) and not Path(embedded_with).exists()
    )
    return chosen or (embedded_with if is_hub_name else None)


def semantic_ranker(searcher: Searcher, chosen: str | LLMConfig | None, *, is_asked_for: bool) -> SemanticRanker | None:
    """Unless meaning is asked for, it is used only with the stored vectors' own model, and nothing is downloaded."""
    stored = searcher.corpus.embedded_with

    def already_here() -> Embedder | None:
        try:
            embedder = load_embedder(_model_for(stored, chosen), download=False)
        except KbstoreError:
            return None
        return embedder if embedder.name == stored else None

    embedder = searcher.cached(("embedder", chosen), already_here) if stored else None
    if is_asked_for:
        return SemanticRanker(embedder or load_embedder(_model_for(stored, chosen)), embeds_missing=True)
    return SemanticRanker(embedder, embeds_missing=False) if embedder else None


def _fuse(query: Query, hits: list[Hit], similarities: list[float | None]) -> list[Hit]:
    """Both scores are taken relative to their best, since each model has its own range of cosines."""
    highest = max((similarity for similarity in similarities if similarity is not None), default=None)
    if highest is None:
        return hits
    is_symbolic = len(query.text.split()) == 1 or any(term.is_symbol for term in query.terms) or query.compounds
    weight = _SENTENCE_WEIGHT if query.is_sentence else _SYMBOL_WEIGHT if is_symbolic else _KEYWORD_WEIGHT
    weight *= _CODE_FACTOR if hits[0].chunk.kind == "code" else 1
    best = hits[0].score or 1.0
    meanings = []
    of_documents: dict[int, float] = defaultdict(float)
    for hit, similarity in zip(hits, similarities, strict=True):
        hit.score /= best
        meaning = hit.score if similarity is None else max(0, 1 - (highest - similarity) / _SIMILARITY_RANGE)
        meanings.append(1.0 if hit.is_exact else meaning * (1 - hit.chunk.link_share / 100))
        document = document_of(hit.chunk.id)
        of_documents[document] = max(of_documents[document], meanings[-1])
    for hit, meaning in zip(hits, meanings, strict=True):
        meaning += _DOCUMENT_SHARE * (of_documents[document_of(hit.chunk.id)] - meaning)
        hit.score += weight * (meaning - hit.score)
    return without_copies(hits)


def embed_all(
    database: Database, model: str | LLMConfig | None, on_progress: Callable[[int, int], None] | None
) -> dict[str, Any]:
    """Commits a batch at a time, so an interrupted run loses little."""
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
            if on_progress:
                on_progress(done, len(missing))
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
