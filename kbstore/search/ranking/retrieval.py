"""The first stage: score every chunk that holds a term by how much of the query it, and its document, hold.

FTS5's own `bm25()` costs a lookup for each matching row. Plain lists of row ids, added up in NumPy, are over ten
times cheaper, and bring each term's document frequency with them. The shares here only choose what the scorer sees.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kbstore.core.chunk_ids import document_of, first_chunk, position_of
from kbstore.core.content import Kind
from kbstore.search.ranking.candidates import meaning_of
from kbstore.search.ranking.index import Ids, Index
from kbstore.search.ranking.lexicon import look_up
from kbstore.search.ranking.name_features import lineage
from kbstore.search.ranking.query import Query, Term

_RELATED_SHARE, _HEADING_SHARE, _PHRASE_SHARE, _DOCUMENT_SHARE, _PATH_SHARE, _SPELLED_SHARE = 0.6, 0.5, 0.7, 0.6, 0.7, 3
_OWN_PAGE_SHARE = 0.3
_MOST_TERMS = 48
_HEADING_TERMS = 2
_FIRST_CHUNKS = 2
_LONGEST_PHRASE = 12

Scores = NDArray[np.float64]


class Context(NamedTuple):
    """For some chunks, what the index knows of them."""

    document: Scores
    phrases: Scores
    is_spelled: Scores


def idf(document_frequency: float, corpus_size: float) -> float:
    """Never negative, unlike the IDF that rank-bm25 would work out."""
    return math.log(1 + (max(0, corpus_size - document_frequency) + 0.5) / (document_frequency + 0.5))


def _starts_run(values: Ids) -> NDArray[np.bool_]:
    starts = np.ones(len(values), dtype=bool)
    starts[1:] = values[1:] != values[:-1]
    return starts


def _looked_up(keys: Ids, values: Scores, wanted: Ids) -> Scores:
    """0 for what the sorted keys lack."""
    if not len(keys):
        return np.zeros(len(wanted))
    at = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
    found: Scores = values[at] * (keys[at] == wanted)
    return found


def _pages_headed(chunk_ids: Ids) -> Ids:
    return document_of(chunk_ids[position_of(chunk_ids) < _FIRST_CHUNKS])


def _phrases(query: Query) -> list[tuple[str, ...]]:
    is_phrase = 1 < len(query.words) <= _LONGEST_PHRASE and not query.is_sentence
    is_phrase &= not any(term.is_symbol for term in query.terms)
    return list(dict.fromkeys([*query.compounds, *[tuple(query.words)] * is_phrase]))


class Matches:
    """`terms` are those that count, and the arrays beside it follow their order."""

    def __init__(self, index: Index, query: Query, kinds: Sequence[Kind]) -> None:
        self._index, self.query = index, query
        size = index.size.chunks
        own = self._choose_terms()
        self.lineage = lineage(index, query.steps[-2]) if query.owner and "code" in kinds else []
        self.words = look_up(term.word for term in self.terms)
        self.meaning = meaning_of(self.terms, self.words)
        phrases = [[phrase] for phrase in _phrases(query)]
        is_expanded = [at for at, term in enumerate(self.terms) if term.related and term.weight >= 1]
        lists = index.find("text", [*([[word] for word in self.terms[at].related] for at in is_expanded), *phrases])
        related = dict(zip(is_expanded, lists, strict=False))
        self._holders = {term: (own[at], related.get(at, own[at])) for at, term in enumerate(self.terms)}
        # A related word counts for less, and for less again if it is the more common. It stands in for an absent term.
        self.related_shares = np.zeros(len(own))
        for at, ids in related.items():
            self.related_shares[at] = _RELATED_SHARE * idf(len(ids) + len(own[at]), size) / idf(len(own[at]), size)
            if len(ids) and not len(own[at]):
                self.related_shares[at], self.weights[at] = 1, self.terms[at].weight * idf(len(ids), size)
        # A query that spells a file's path finds the start of that file.
        spelled = [first_chunk(ids) for ids in index.find("path", phrases)] if query.compounds else []

        # A stable sort merges lists that are sorted already.
        merged = np.sort(np.concatenate([*own, *lists, *spelled]), kind="stable")
        self._ids = merged[_starts_run(merged)]
        is_first = _starts_run(document_of(self._ids))
        self._documents, self._document_of = document_of(self._ids[is_first]), np.cumsum(is_first) - 1
        self._admitted = {kind: index.admits(self._documents, kind) for kind in kinds}
        self._scores = np.zeros(len(self._ids))
        self._add_terms(own, related)
        self._add_paths(spelled)
        headed = self._add_headings(own)
        self._add_own_pages(headed)
        self._add_phrases(lists[len(related) :])

    def _choose_terms(self) -> list[Ids]:
        """Of a long text's terms, the rarest that occur."""
        terms = self.query.terms
        lists = self._index.find("text", [[[term.word]] for term in terms])
        weights = [term.weight * idf(len(ids), self._index.size.chunks) for term, ids in zip(terms, lists, strict=True)]
        kept = sorted(sorted(range(len(terms)), key=lambda at: -weights[at] * bool(len(lists[at])))[:_MOST_TERMS])
        self.terms, self.weights = [terms[at] for at in kept], np.array([weights[at] for at in kept])
        return [lists[at] for at in kept]

    def _add_terms(self, own: list[Ids], related: dict[int, Ids]) -> None:
        """Documents get BM25, counting chunks in place of words."""
        count = len(self._documents)
        # The last matching position is a free estimate of a document's length.
        ends = self._document_of.searchsorted(np.arange(count), side="right") - 1
        damping = 0.94 + 0.04 * position_of(self._ids[ends])
        chunks, holders = np.zeros((len(own), count)), np.full(len(self._ids), -1, np.int8)
        for at, ids in enumerate(own):
            rows = self._ids.searchsorted(ids)
            self._scores[rows] += self.weights[at]
            chunks[at] = np.bincount(self._document_of[rows], minlength=count)
            if at in related:
                holders[rows] = at
                rows = self._ids.searchsorted(related[at])
                rows = rows[holders[rows] != at]
                self._scores[rows] += self.weights[at] * self.related_shares[at]
                chunks[at] += self.related_shares[at] * np.bincount(self._document_of[rows], minlength=count)
        # How many of the searched chunks hold each term.
        self.frequencies = chunks @ np.any(list(self._admitted.values()), axis=0)
        rarities = [idf(held, self._index.size.documents) for held in np.count_nonzero(chunks, axis=1).tolist()]
        chunks /= chunks + damping
        self._of_documents = np.multiply(rarities, [term.weight for term in self.terms]) @ chunks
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
        self._of_phrases = np.zeros(len(self._ids))
        for ids in lists:
            self._of_phrases[self._ids.searchsorted(ids)] += idf(len(ids), self._index.size.chunks)
        self._scores += _PHRASE_SHARE * self._of_phrases

    def _add_headings(self, own: list[Ids]) -> dict[str, Ids]:
        """Returns the chunks with each of a few words in their heading. The index has `url_for` there as two words."""
        last_name = self.query.last_name
        present = np.flatnonzero(self.frequencies).tolist()
        # In `package.module.name`, the name is what a heading holds.
        chosen = sorted(present, key=lambda at: (self.terms[at].word != last_name, -self.weights[at]))[:_HEADING_TERMS]
        named = [at for at, term in enumerate(self.terms) if term.word in (last_name, self.query.owner)]
        terms = {at: self.terms[at] for at in (*chosen, *named)}
        found = self._index.find("heading", [[[each.word], *[each.pieces] * each.is_symbol] for each in terms.values()])
        headed = {at: np.intersect1d(ids, own[at], assume_unique=True) for at, ids in zip(terms, found, strict=True)}
        for at in chosen:
            ids = headed[at]
            # Of a run of chunks under one name, such as a class and its methods, the first defines it.
            defines = _starts_run(ids - np.arange(len(ids))) * (1 if last_name is None else 4)
            self._scores[self._ids.searchsorted(ids)] += _HEADING_SHARE * self.weights[at] * (1 + defines / 2)
        return {terms[at].word: ids for at, ids in headed.items()}

    def _add_own_pages(self, headed: dict[str, Ids]) -> None:
        """A name's entry is on a page or in a section that its class or module heads, or else the name itself."""
        name, owner = self.query.last_name, self.query.owner
        if not name or not {name, owner or name} <= headed.keys():
            return
        of_page, of_entry = headed[owner or name], headed[name]
        pages = _pages_headed(of_page)
        self._scores += _OWN_PAGE_SHARE * self.weights.sum() * np.isin(self._documents, pages)[self._document_of]
        if owner:
            # A page that has the name in its first heading has it in all, so only its start is an entry.
            is_own = ~np.isin(document_of(of_entry), _pages_headed(of_entry)) | (position_of(of_entry) < _FIRST_CHUNKS)
            # A heading with both is less sure: it may be a signature that returns the class.
            beside = of_entry[np.isin(of_entry, of_page)]
            self._scores[self._ids.searchsorted(beside)] += _OWN_PAGE_SHARE * self.weights.sum()
            rows = self._ids.searchsorted(of_entry[is_own & np.isin(document_of(of_entry), pages)])
            # Pages that inherit a member only mention it. The one that declares it has most to say.
            lengths = np.bincount(self._document_of[rows])[self._document_of[rows]]
            self._scores[rows] += self.weights.sum() * np.log1p(lengths)

    def holds(self, chunk_id: int, term: Term) -> bool:
        """In its text or headings, or as a related word."""
        return any(chunk_id in ids[ids.searchsorted(chunk_id) :][:1] for ids in self._holders[term])

    def holds_both(self, term: Term, other: Term) -> bool:
        """Whether any chunk does."""
        return any(np.isin(self._holders[term][0], ids).any() for ids in self._holders[other])

    def share_of(self, terms: Sequence[Term]) -> float:
        return float(self.weights @ [term in terms for term in self.terms] / self.weights.sum())

    def best(self, count: int, count_of_each_kind: int) -> list[int]:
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

    def context(self, chunk_ids: Ids) -> Context:
        return Context(
            _looked_up(self._documents, self._of_documents, document_of(chunk_ids)),
            _looked_up(self._ids, self._of_phrases, chunk_ids),
            _looked_up(self._spelled, np.ones(len(self._spelled)), chunk_ids),
        )
