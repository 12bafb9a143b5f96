"""Measures how similar short texts, such as those of links, are to the wordings of a question."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kbstore.search.ranking.candidates import same_words
from kbstore.search.ranking.lexicon import Floats, encode, look_up, unit
from kbstore.search.ranking.query import Query, Term
from kbstore.search.ranking.relevance import Column

_TERMS_PER_WORDING = 24
# Two words whose vectors have a lower cosine than this count as unrelated.
_UNRELATED = 0.3


class Similarity(NamedTuple):
    """Arrays with a row for each text."""

    # For each term: 1 if the text holds it, and less for a word of like meaning.
    terms: Floats
    # The share of the text that the query holds.
    asked: Floats
    # The dot product of the text's vector with each wording's unit vector, and the squared length of the former.
    dot_products: Floats
    squared_norms: Floats


def cosines(dot_products: Column, squared_norms: Column) -> Floats:
    """Approximate cosines by taking a text's word vectors as orthogonal, which spares adding them up."""
    found: Floats = np.minimum(1, dot_products / np.sqrt(squared_norms + 1e-6)[:, None])
    return found


class QueryMatcher:
    def __init__(self, wordings: Sequence[Query]) -> None:
        self._language = wordings[0].language
        chosen = [query.terms[:_TERMS_PER_WORDING] for query in wordings]
        self.terms: list[Term] = list({term.stem: term for terms in reversed(chosen) for term in terms}.values())
        self.columns = {term.stem: at for at, term in enumerate(self.terms)}
        # What each term weighs in each wording, before its rarity is known.
        self.term_weights = np.zeros((len(self.terms), len(wordings)), np.float32)
        for at, terms in enumerate(chosen):
            self.term_weights[[self.columns[term.stem] for term in terms], at] = [term.weight for term in terms]
        self._words = look_up((term.root for term in self.terms), self._language)
        self._meanings = unit((self.term_weights.T * self._words.lengths) @ self._words.directions)

    def measure(self, texts: Sequence[str]) -> Similarity:
        distinct, words, starts = encode(texts, self._language)
        alike = (distinct.directions @ self._words.directions.T - _UNRELATED) / (1 - _UNRELATED)
        alike = np.maximum(0.9 * alike, same_words(distinct, self.terms))
        closest = alike.max(axis=1)

        def total(values: Floats) -> Floats:
            summed: Floats = np.add.reduceat(values[words], starts[:-1])
            return summed

        terms = np.zeros((len(texts), len(self.terms)), np.float32)
        if len(places := np.flatnonzero(closest[words] > 0.05)):
            holders, firsts = np.unique(starts.searchsorted(places, side="right") - 1, return_index=True)
            terms[holders] = np.maximum.reduceat(alike[words[places]], firsts)
        # Numbers and words that are too long for a vector count too.
        sizes = np.maximum(distinct.lengths, 1) * (np.arange(len(closest)) > 0)
        dot_products = (self._meanings @ distinct.directions.T) * distinct.lengths
        return Similarity(
            terms,
            (total(sizes * closest) / np.maximum(total(sizes), 1e-6)).astype(np.float32),
            np.column_stack(list(map(total, dot_products))),
            total(distinct.lengths**2),
        )
