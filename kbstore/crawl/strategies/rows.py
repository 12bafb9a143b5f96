"""A matrix that grows by rows, in amortised constant time."""

import numpy as np

from kbstore.search.ranking.lexicon import Floats


class Rows:
    def __init__(self, width: int) -> None:
        self._data = np.zeros((64, width), np.float32)
        self._count = 0

    @property
    def values(self) -> Floats:
        return self._data[: self._count]

    def grow_to(self, count: int) -> None:
        if count > len(self._data):
            self._data = np.concatenate([self._data, np.zeros((count, self._data.shape[1]), np.float32)])
        self._count = count

    def extend(self, rows: Floats) -> None:
        start = self._count
        self.grow_to(start + len(rows))
        self._data[start : self._count] = rows
