"""First-stage retrieval: scores each chunk that holds a query term, to choose the candidates that the scorer reads.

FTS5's own `bm25()` costs a lookup for each matching row. Adding up plain lists of row ids in NumPy is over ten times
cheaper, and gives each term's document frequency too.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kbstore.core.chunk_ids import document_of, first_chunk, position_of
from kbstore.core.content import Kind
from kbstore.search.ranking.candidates import query_vector
from kbstore.search.ranking.compound_words import terms_with_compounds
from kbstore.search.ranking.index import Ids, Index
from kbstore.search.ranking.lexicon import look_up
from kbstore.search.ranking.name_features import class_hierarchy
from kbstore.search.ranking.query import Query, Term

# What each kind of match adds to a score, relative to a term in the chunk's text.
_HEADING_SHARE, _PHRASE_SHARE, _DOCUMENT_SHARE, _PATH_SHARE, _SPELLED_SHARE = 0.5, 0.7, 0.6, 0.7, 3
_ENTRY_PAGE_SHARE = 0.3
_MOST_TERMS = 48
_HEADING_TERMS = 2
_FIRST_CHUNKS = 2
_LONGEST_PHRASE = 12

Scores = NDArray[np.float64]


class RetrievalScores(NamedTuple):
    """For each chunk: its document's score, its score for phrases, and whether the query spells its file's path."""

    document: Scores
    phrases: Scores
    is_spelled: Scores


def idf(document_frequency: float, corpus_size: float) -> float:
    """Compute an inverse document frequency that is never negative, unlike rank-bm25's."""
    return math.log(1 + (max(0, corpus_size - document_frequency) + 0.5) / (document_frequency + 0.5))


def _starts_run(values: Ids) -> NDArray[np.bool_]:
    starts = np.ones(len(values), dtype=bool)
    starts[1:] = values[1:] != values[:-1]
    return starts


def _values_at(keys: Ids, values: Scores, wanted: Ids) -> Scores:
    """Look up `wanted` in the sorted `keys`. A missing key gives 0."""
    if not len(keys):
        return np.zeros(len(wanted))
    at = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
    found: Scores = values[at] * (keys[at] == wanted)
    return found


def _documents_starting_with(chunk_ids: Ids) -> Ids:
    return document_of(chunk_ids[position_of(chunk_ids) < _FIRST_CHUNKS])


def _phrases(query: Query) -> list[tuple[str, ...]]:
    is_phrase = 1 < len(query.words) <= _LONGEST_PHRASE and not query.is_sentence
    is_phrase &= not any(term.is_symbol for term in query.terms)
    return list(dict.fromkeys([*query.compounds, *[tuple(query.words)] * is_phrase]))


class Matches:
    """The chunks that match one query. The arrays `weights` and `frequencies` have an item for each of `terms`."""

    def __init__(self, index: Index, query: Query, kinds: Sequence[Kind]) -> None:
        self._index, self.query = index, query
        self._choose_terms()
        self.class_hierarchy = class_hierarchy(index, query.steps[-2]) if query.owner and "code" in kinds else []
        self.words = look_up((term.root for term in self.terms), query.language)
        self.vector = query_vector(self.terms, self.words)
        phrases = [[phrase] for phrase in _phrases(query)]
        with_phrases = index.find("text", phrases)
        # A query that spells a file's path finds the start of that file.
        spelled = [first_chunk(ids) for ids in index.find("path", phrases)] if query.compounds else []

        # A stable sort merges lists that are sorted already.
        merged = np.sort(np.concatenate([*self._postings.values(), *with_phrases, *spelled]), kind="stable")
        self._ids = merged[_starts_run(merged)]
        is_first = _starts_run(document_of(self._ids))
        self._documents, self._document_of = document_of(self._ids[is_first]), np.cumsum(is_first) - 1
        self._admitted = {kind: index.admits(self._documents, kind) for kind in kinds}
        self._scores = np.zeros(len(self._ids))
        self._add_terms()
        self._add_paths(spelled)
        self._add_reference_entries(self._add_headings())
        self._add_phrases(with_phrases)

    def _choose_terms(self) -> None:
        """Find each term's chunks, and weigh it by its rarity. A long query keeps only its rarest terms."""
        terms = terms_with_compounds(self._index, self.query)
        lists = self._index.find("text", [term.lookup for term in terms])
        weights = [term.weight * idf(len(ids), self._index.size.chunks) for term, ids in zip(terms, lists, strict=True)]
        kept = sorted(sorted(range(len(terms)), key=lambda at: -weights[at] * bool(len(lists[at])))[:_MOST_TERMS])
        self.terms, self.weights = [terms[at] for at in kept], np.array([weights[at] for at in kept])
        self._postings = {terms[at]: lists[at] for at in kept}

    def _add_terms(self) -> None:
        """Score chunks by the terms that they hold, and documents by BM25, counting chunks in place of words."""
        count = len(self._documents)
        # The last matching position is a free estimate of a document's length.
        ends = self._document_of.searchsorted(np.arange(count), side="right") - 1
        damping = 0.94 + 0.04 * position_of(self._ids[ends])
        chunks = np.zeros((len(self.terms), count))
        for at, ids in enumerate(self._postings.values()):
            rows = self._ids.searchsorted(ids)
            self._scores[rows] += self.weights[at]
            chunks[at] = np.bincount(self._document_of[rows], minlength=count)
        # How many of the searched chunks hold each term.
        self.frequencies = chunks @ np.any(list(self._admitted.values()), axis=0)
        rarities = [idf(held, self._index.size.documents) for held in np.count_nonzero(chunks, axis=1).tolist()]
        chunks /= chunks + damping
        self._document_scores = np.multiply(rarities, [term.weight for term in self.terms]) @ chunks
        self._scores += _DOCUMENT_SHARE * (self.weights @ chunks)[self._document_of]

    def _add_paths(self, spelled: list[Ids]) -> None:
        found = self._index.find("path", [[[term.word]] for term in self.terms])
        for weight, documents in zip(self.weights, found, strict=True):
            if len(documents):
                self._scores += _PATH_SHARE * weight * np.isin(self._documents, documents)[self._document_of]
        self._spelled = np.sort(np.concatenate([self._ids[:0], *spelled]))
        for ids in spelled:
            self._scores[self._ids.searchsorted(ids)] += _SPELLED_SHARE * idf(len(ids), self._index.size.chunks)

    def _add_phrases(self, lists: list[Ids]) -> None:
        self._phrase_scores = np.zeros(len(self._ids))
        for ids in lists:
            self._phrase_scores[self._ids.searchsorted(ids)] += idf(len(ids), self._index.size.chunks)
        self._scores += _PHRASE_SHARE * self._phrase_scores

    def _add_headings(self) -> dict[str, Ids]:
        """Reward chunks whose heading holds one of the main terms, and return those chunks for each term."""
        last_name = self.query.last_name
        present = np.flatnonzero(self.frequencies).tolist()
        # In `package.module.name`, the name is what a heading holds.
        chosen = sorted(present, key=lambda at: (self.terms[at].word != last_name, -self.weights[at]))[:_HEADING_TERMS]
        named = [at for at, term in enumerate(self.terms) if term.word in (last_name, self.query.owner)]
        terms = {at: self.terms[at] for at in (*chosen, *named)}
        # The index of headings has an identifier such as `url_for` as two words.
        found = self._index.find("heading", [[[each.word], *[each.pieces] * each.is_symbol] for each in terms.values()])
        headed = {
            at: np.intersect1d(ids, self._postings[terms[at]], assume_unique=True)
            for at, ids in zip(terms, found, strict=True)
        }
        for at in chosen:
            ids = headed[at]
            # Of a run of chunks under one name, such as a class and its methods, the first defines it.
            defines = _starts_run(ids - np.arange(len(ids))) * (1 if last_name is None else 4)
            self._scores[self._ids.searchsorted(ids)] += _HEADING_SHARE * self.weights[at] * (1 + defines / 2)
        return {terms[at].word: ids for at, ids in headed.items()}

    def _add_reference_entries(self, headed: dict[str, Ids]) -> None:
        """Reward the pages and sections that are headed by the name's class or module, or else by the name itself."""
        name, owner = self.query.last_name, self.query.owner
        if not name or not {name, owner or name} <= headed.keys():
            return
        of_page, of_entry = headed[owner or name], headed[name]
        pages = _documents_starting_with(of_page)
        self._scores += _ENTRY_PAGE_SHARE * self.weights.sum() * np.isin(self._documents, pages)[self._document_of]
        if owner:
            # A page's first heading is part of all its chunks' headings, so only the start of such a page is an entry.
            is_own = ~np.isin(document_of(of_entry), _documents_starting_with(of_entry)) | (
                position_of(of_entry) < _FIRST_CHUNKS
            )
            # A heading with both is less sure: it may be a signature that returns the class.
            beside = of_entry[np.isin(of_entry, of_page)]
            self._scores[self._ids.searchsorted(beside)] += _ENTRY_PAGE_SHARE * self.weights.sum()
            rows = self._ids.searchsorted(of_entry[is_own & np.isin(document_of(of_entry), pages)])
            # Pages that inherit a member only mention it, so the page with the most chunks about it declares it.
            lengths = np.bincount(self._document_of[rows])[self._document_of[rows]]
            self._scores[rows] += self.weights.sum() * np.log1p(lengths)

    def holds(self, chunk_id: int, term: Term) -> bool:
        """Whether the chunk's text or headings hold the term."""
        ids = self._postings[term]
        return chunk_id in ids[ids.searchsorted(chunk_id) :][:1]

    def holds_both(self, term: Term, other: Term) -> bool:
        """Whether any chunk holds both terms."""
        return bool(np.isin(self._postings[term], self._postings[other]).any())

    def share_of(self, terms: Sequence[Term]) -> float:
        return float(self.weights @ [term in terms for term in self.terms] / self.weights.sum())

    def best(self, count: int, count_of_each_kind: int) -> list[int]:
        """Return the ids of the best `count` chunks, and then those of the best chunks of each kind."""
        ranked = [self._best_of(admitted, max(count, count_of_each_kind)) for admitted in self._admitted.values()]
        rows = np.concatenate(ranked)
        rows = rows[np.argsort(-self._scores[rows], kind="stable")[:count]]
        ids: list[int] = self._ids[np.concatenate([rows, *(each[:count_of_each_kind] for each in ranked)])].tolist()
        return ids

    def _best_of(self, documents: NDArray[np.bool_], count: int) -> Ids:
        rows = np.flatnonzero(documents[self._document_of]) if documents.any() else self._ids[:0]
        if len(rows) > count:
            scores = self._scores[rows]
            rows = rows[scores >= np.partition(scores, -count)[-count]]
        best: Ids = rows[np.argsort(-self._scores[rows], kind="stable")[:count]]
        return best

    def scores_of(self, chunk_ids: Ids) -> RetrievalScores:
        return RetrievalScores(
            _values_at(self._documents, self._document_scores, document_of(chunk_ids)),
            _values_at(self._ids, self._phrase_scores, chunk_ids),
            _values_at(self._spelled, np.ones(len(self._spelled)), chunk_ids),
        )
