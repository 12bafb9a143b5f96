"""Encodes texts as arrays of word numbers, so that NumPy can compare them. Each word is analysed once in a process."""

import threading
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kbstore.extract.languages import ENGLISH
from kbstore.extract.terms import raw_words, roots_of, stems_of, stop_words, words_of
from kbstore.search.ranking.word_vectors import DIMENSIONS, word_vectors

Floats = NDArray[np.float32]
Numbers = NDArray[np.int64]
_MOST_WORDS = 60_000
# Texts are joined and encoded at once. This noncharacter starts each as word 0, so that no text is empty.
_START = "\ufdd0"


class Words(NamedTuple):
    """Arrays with a row for each word."""

    # Hashes of each word's stem, and of its stem as an English word. A stemmer may not know a word that is typed
    # without its accents, which then matches by the second.
    stems: Numbers
    plain_stems: Numbers
    # Each word's vector, as a direction and a length. A more informative word has a longer vector.
    directions: Floats
    lengths: Floats

    def at(self, rows: Numbers) -> "Words":
        return Words(self.stems[rows], self.plain_stems[rows], self.directions.take(rows, axis=0), self.lengths[rows])


class EncodedTexts(NamedTuple):
    distinct: Words
    # `words` has the words of all texts in order, as rows of `distinct`. Text n is `words[starts[n] : starts[n + 1]]`.
    words: Numbers
    starts: Numbers


def unit(rows: Floats) -> Floats:
    scaled: Floats = rows / np.maximum(np.sqrt(np.einsum("...i,...i", rows, rows)), 1e-9)[..., None]
    return scaled


def _empty_table(count: int) -> Words:
    stems, plain_stems = np.empty((2, count), np.int64)
    return Words(stems, plain_stems, np.empty((count, DIMENSIONS), np.float32), np.empty(count, np.float32))


@cache
def _direction_of(language: str) -> Floats:
    """English vectors make all words of another language look alike. Give the direction that those words share."""
    return unit(unit(word_vectors().of(sorted(stop_words(language)))).mean(axis=0))


class _Lexicon(dict[bytes, bytes]):
    """Maps a word as it is written to the numbers of its terms, packed as 64-bit integers."""

    def __init__(self, language: str) -> None:
        self._language = language
        # These hold pairs of a word and its root.
        self._numbers: dict[tuple[str, str], bytes] = {}
        self._new: list[tuple[str, str]] = []
        self._known = _empty_table(0)
        self[_START.encode()] = self._number(("", ""))

    @property
    def is_full(self) -> bool:
        return max(len(self) // 2, len(self._numbers)) > _MOST_WORDS

    def __missing__(self, raw: bytes) -> bytes:
        words = words_of(raw)
        roots = words if self._language == ENGLISH else roots_of(raw, self._language)
        packed = self[raw] = b"".join(map(self._number, zip(words, roots, strict=True)))
        return packed

    def _number(self, word: tuple[str, str]) -> bytes:
        if word not in self._numbers:
            self._numbers[word] = len(self._numbers).to_bytes(8, "little")
            self._new.append(word)
        return self._numbers[word]

    def look_up(self, words: Iterable[str]) -> Words:
        numbers = np.frombuffer(b"".join(self._number((word, word)) for word in words), "<i8")
        return self._table().at(numbers)

    def encode(self, texts: Sequence[str]) -> EncodedTexts:
        raw = raw_words("".join(f" {_START} {text.replace(_START, ' ')}" for text in texts))
        numbers = np.frombuffer(b"".join(map(self.__getitem__, raw)), "<i8")
        is_used = np.zeros(len(self._numbers), bool)
        is_used[numbers] = True
        used = np.flatnonzero(is_used)
        renumbered = np.empty(len(is_used), np.int64)
        renumbered[used] = np.arange(len(used))
        starts = np.append(np.flatnonzero(numbers == 0), len(numbers))
        return EncodedTexts(self._table().at(used), renumbered[numbers], starts)

    def _table(self) -> Words:
        """Return the stems and vectors of all numbered words, after computing those of the new ones."""
        end = len(self._numbers)
        start = end - len(self._new)
        if end > len(self._known.stems):
            larger = _empty_table(4 * end)
            larger.stems[:start] = self._known.stems[:start]
            larger.plain_stems[:start] = self._known.plain_stems[:start]
            larger.directions[:start] = self._known.directions[:start]
            larger.lengths[:start] = self._known.lengths[:start]
            self._known = larger
        if self._new:
            words, roots = zip(*self._new, strict=True)
            vectors, stems = word_vectors().of(roots), list(map(hash, stems_of(roots)))
            if self._language != ENGLISH:
                vectors -= np.outer(vectors @ _direction_of(self._language), _direction_of(self._language))
            self._known.stems[start:end] = stems
            self._known.plain_stems[start:end] = stems if words == roots else list(map(hash, stems_of(words)))
            lengths = self._known.lengths[start:end] = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
            np.divide(vectors, np.maximum(lengths, 1e-9)[:, None], out=self._known.directions[start:end])
            self._new = []
        return self._known


_lexicons: dict[str, _Lexicon] = {}
_lock = threading.Lock()


def _lexicon(language: str) -> _Lexicon:
    if language not in _lexicons or _lexicons[language].is_full:
        _lexicons[language] = _Lexicon(language)
    return _lexicons[language]


def encode(texts: Sequence[str], language: str) -> EncodedTexts:
    with _lock:
        return _lexicon(language).encode(texts)


def look_up(words: Iterable[str], language: str = ENGLISH) -> Words:
    with _lock:
        return _lexicon(language).look_up(words)
