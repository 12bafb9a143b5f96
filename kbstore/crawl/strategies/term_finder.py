"""Which of a query's terms a text holds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kbstore.analysis.query import STOP_WORDS, Query
from kbstore.analysis.terms import find_stems, stem

Floats = NDArray[np.float64]
_RELATED_SHARE = 0.6
_PREFIX_SHARE = 0.4


class TermFinder:
    def __init__(self, query: Query, *, with_prefixes: bool = False) -> None:
        """`with_prefixes` lets `ssl` stand for `sslmode`: good enough for a lead, though not for evidence."""
        self.query = query
        terms = list(enumerate(query.terms))
        prefixes = (
            (term.word[:end], at) for at, term in terms if with_prefixes for end in range(3, len(term.word) - 2)
        )
        self.meanings = {prefix: (at, _PREFIX_SHARE) for prefix, at in prefixes if prefix not in STOP_WORDS}
        self.meanings |= {stem(word): (at, _RELATED_SHARE) for at, term in terms for word in term.related}
        self.meanings |= {term.stem: (at, 1.0) for at, term in terms}

    def presence(self, texts: Sequence[str]) -> Floats:
        """A row for each text and a column for each term: 1 if it is there, less if only a related word is."""
        rows = np.zeros((len(texts), len(self.query.terms)))
        for row, found in enumerate(find_stems(texts, self.meanings)):
            for column, share in sorted({self.meanings[word] for _, word in found}):
                rows[row, column] = share
        return rows

    def presence_in_paths(self, paths: Sequence[str]) -> Floats:
        """Addresses run their words together, as in `rotatelogs`."""
        starts = [term.stem.removesuffix("i") if len(term.stem) > 3 else "\0" for term in self.query.terms]
        inside = [[start in path for start in starts] for path in map(str.lower, paths)]
        found: Floats = np.maximum(self.presence(paths), _RELATED_SHARE * np.array(inside))
        return found


class Rows:
    """A matrix that grows by rows, in amortised constant time."""

    def __init__(self, width: int) -> None:
        self._data = np.zeros((64, width))
        self._count = 0

    @property
    def values(self) -> Floats:
        return self._data[: self._count]

    def grow_to(self, count: int) -> None:
        if count > len(self._data):
            self._data = np.concatenate([self._data, np.zeros((count, self._data.shape[1]))])
        self._count = count

    def extend(self, rows: Floats) -> None:
        start = self._count
        self.grow_to(start + len(rows))
        self._data[start : self._count] = rows
