"""The first stage: score every chunk that FTS5 finds for a term by how much of the query it, and its document, hold.

FTS5's own `bm25()` costs a lookup for each matching row. Plain lists of row ids, added up in NumPy, are over ten
times cheaper, and bring each term's document frequency with them.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kbstore.analysis.query import Query, Term
from kbstore.analysis.terms import is_unspaced
from kbstore.chunk_ids import document_of, first_chunk, position_of
from kbstore.content import Kind
from kbstore.search.searcher import Searcher
from kbstore.store import index
from kbstore.store.index import Ids

RELATED_WEIGHT = 0.6
HEADING_WEIGHT = 0.5
PHRASE_WEIGHT = 0.7
DOCUMENT_WEIGHT = 0.6
PATH_WEIGHT = 0.7
SPELLED_PATH_WEIGHT = 3.0
# In a sentence, a very rare word is more often the asker's own example than the point.
SENTENCE_IDF_CAP = 4.5
_HEADING_TERMS = 2

Scores = NDArray[np.float64]


class Candidate(NamedTuple):
    id: int
    # What the chunk's document, its path and whole phrases add: things that its own words cannot show.
    context_score: float


def idf(document_frequency: float, corpus_size: float) -> float:
    """Never negative, unlike the IDF that rank-bm25 would work out."""
    return math.log(1 + (corpus_size - document_frequency + 0.5) / (document_frequency + 0.5))


def _quoted(words: Sequence[str]) -> str:
    """Terms hold only letters and digits, and inside quotes none of them is FTS5 syntax."""
    return f'"{" ".join(words)}"'


def _expression(term: Term) -> str:
    return _quoted([term.word]) + ("*" if len(term.word) == 1 and is_unspaced(term.word) else "")


def _starts_run(values: Ids) -> NDArray[np.bool_]:
    starts = np.ones(len(values), dtype=bool)
    starts[1:] = values[1:] != values[:-1]
    return starts


class Matches:
    def __init__(self, searcher: Searcher, query: Query) -> None:
        self._searcher = searcher
        terms, size = query.terms, searcher.corpus.chunk_count
        own = list(map(_expression, terms))
        with_related = [at for at, term in enumerate(terms) if term.related]
        related = [" OR ".join(_quoted([word]) for word in terms[at].related) for at in with_related]
        phrases = list(map(_quoted, query.compounds))
        if 1 < len(query.words) <= 12 and not any(term.is_symbol for term in terms):
            phrases.append(_quoted(query.words))
        phrases = list(dict.fromkeys(phrases))
        lists = index.postings(searcher.connection, [*own, *related, *phrases])
        cap = SENTENCE_IDF_CAP if query.is_sentence else math.inf
        # A query that spells a file's path finds the start of that file.
        by_path = (
            index.postings(searcher.connection, phrases, "paths_fts") if searcher.has_files and query.compounds else []
        )
        lists += [first_chunk(documents) for documents in by_path]
        self.idf = [min(cap, idf(len(ids), size)) for ids in lists[: len(terms)]]
        self.related_idf = [0.0] * len(terms)
        for at, ids in zip(with_related, lists[len(terms) :], strict=False):
            self.related_idf[at] = RELATED_WEIGHT * min(self.idf[at], idf(len(ids) + len(lists[at]), size))
        self.weights = [term.weight * rarity for term, rarity in zip(terms, self.idf, strict=True)]

        # A stable sort merges lists that are sorted already.
        merged = np.sort(np.concatenate(lists), kind="stable")
        self.ids = merged[_starts_run(merged)]
        rows = [self.ids.searchsorted(ids) for ids in lists]
        documents = document_of(self.ids)
        is_first = _starts_run(documents)
        self._documents, self._document_of = documents[is_first], np.cumsum(is_first) - 1

        # A row for each term, holding what it adds to each chunk.
        presence = np.zeros((len(terms), len(self.ids)), dtype=np.float32)
        for at, found in zip(with_related, rows[len(terms) :], strict=False):
            presence[at, found] = self.related_idf[at]
        for at, found in enumerate(rows[: len(terms)]):
            presence[at, found] = self.weights[at]
        self._own_score = presence.sum(axis=0, dtype=np.float64)
        self._of_documents = self._document_scores(presence, own)
        self._context_score = self._of_documents[self._document_of]
        shares = [PHRASE_WEIGHT] * len(phrases) + [SPELLED_PATH_WEIGHT] * len(by_path)
        for share, found in zip(shares, rows[len(terms) + len(related) :], strict=True):
            self._context_score[found] += share * idf(len(found), size)
        self._add_headings(query, own, lists[: len(terms)])

    def _document_scores(self, presence: NDArray[np.float32], expressions: list[str]) -> Scores:
        """BM25 over documents, counting chunks in place of words, and the terms in a file's path."""
        count = len(self._documents)
        scores = np.zeros(count)
        if not count:
            return scores
        # The last matching position is a free estimate of a document's length.
        ends = self._document_of.searchsorted(np.arange(count), side="right") - 1
        lengths = position_of(self.ids[ends]) + 1
        damping = 0.9 + 0.04 * lengths
        for weight, row in zip(self.weights, presence, strict=True):
            chunks = np.bincount(self._document_of, row, count) / weight
            scores += DOCUMENT_WEIGHT * weight * chunks / (chunks + damping)
        if self._searcher.has_files:
            in_paths = index.postings(self._searcher.connection, expressions, "paths_fts")
            for weight, found in zip(self.weights, in_paths, strict=True):
                if len(found):
                    scores += PATH_WEIGHT * weight * np.isin(self._documents, found)
        return scores

    def _add_headings(self, query: Query, expressions: list[str], lists: list[Ids]) -> None:
        present = [at for at, ids in enumerate(lists) if len(ids)]
        # In `package.module.name`, the name is what a heading holds.
        rarest = sorted(present, key=lambda at: (query.terms[at].word != query.last_name, -self.weights[at]))
        chosen = rarest[:_HEADING_TERMS]
        found = index.postings(self._searcher.connection, [f"heading: {expressions[at]}" for at in chosen])
        for at, ids in zip(chosen, found, strict=True):
            # Of a run of chunks under one name, such as a class and its methods, the first defines it.
            defines = _starts_run(ids - np.arange(len(ids))) * (1 if query.last_name is None else 4)
            self._own_score[self.ids.searchsorted(ids)] += HEADING_WEIGHT * self.weights[at] * (1 + defines / 2)

    def best(self, kind: Kind, count: int) -> list[Candidate]:
        if kind == "code" and not self._searcher.has_code:
            return []
        admitted = np.flatnonzero(self._searcher.admits(self._documents, kind)[self._document_of])
        scores = (self._own_score + self._context_score)[admitted]
        if len(admitted) > count:
            admitted = admitted[np.argpartition(-scores, count)[:count]]
        return list(map(Candidate, self.ids[admitted].tolist(), self._context_score[admitted].tolist()))

    def lookup(self, ids: Ids) -> list[Candidate]:
        """Chunks found by other means, with the score of their documents."""
        at = np.searchsorted(self._documents, document_of(ids)).tolist()
        return [
            Candidate(chunk_id, float(self._of_documents[place]) if self._holds(place, chunk_id) else 0.0)
            for chunk_id, place in zip(ids.tolist(), at, strict=True)
        ]

    def _holds(self, place: int, chunk_id: int) -> bool:
        return place < len(self._documents) and bool(self._documents[place] == document_of(chunk_id))
