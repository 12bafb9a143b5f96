"""Reads WordLlama's static vectors from its package's files, because importing it takes longer than a search."""

import json
import mmap
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kbstore.errors import ModelError

DIMENSIONS = 256
_WORD_START = "▁"
_LONGEST_WORD, _LONGEST_PIECE, _MOST_PIECES = 18, 15, 4


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


class WordVectors:
    def __init__(self, folder: Path) -> None:
        tokenizer = _mapped(folder / "tokenizers/l2_supercat_tokenizer_config.json")
        # Two thirds of the file are the merges, which are not needed.
        vocabulary = tokenizer[tokenizer.find(b'"vocab":') : tokenizer.find(b'"merges": [')]
        self._pieces: dict[str, int] = json.loads(b"{%b}" % vocabulary.rstrip(b", \r\n"))["vocab"]
        data = _mapped(folder / "weights/l2_supercat_256.safetensors")
        start = 8 + int.from_bytes(data[:8], "little")
        self._table = np.frombuffer(data, "<f2", offset=start).reshape(len(self._pieces), -1)

    def of(self, words: Sequence[str]) -> NDArray[np.float32]:
        """Return a row for each word, which is the sum of the vectors of its pieces."""
        pieces = list(map(self._tokenize, words))
        counts = np.array(list(map(len, pieces)))
        rows = self._table.take(np.fromiter(chain.from_iterable(pieces), np.intp), axis=0).astype(np.float32)
        owners, firsts = np.arange(len(words)), np.cumsum(counts) - counts
        vectors = np.zeros((len(words), DIMENSIONS), np.float32)
        for place in range(counts.max(initial=0)):
            owners = owners[counts[owners] > place]
            vectors[owners] += rows[firsts[owners] + place]
        return vectors

    def _tokenize(self, word: str) -> list[int]:
        """Split a word into the longest known pieces, from the left. A very long word gets none."""
        rest, found = _WORD_START + word if len(word) <= _LONGEST_WORD else "", list[int]()
        pieces = self._pieces
        while rest and len(found) < _MOST_PIECES:
            piece = rest[:_LONGEST_PIECE]
            while piece and piece not in pieces:
                piece = piece[:-1]
            if piece and piece != _WORD_START:
                found.append(pieces[piece])
            rest = rest[len(piece) or 1 :]
        return found


@cache
def word_vectors() -> WordVectors:
    package = find_spec("wordllama")
    try:
        return WordVectors(Path(package.origin).parent if package and package.origin else Path("wordllama"))
    except (OSError, ValueError, KeyError) as error:
        raise ModelError(f"the word vectors of the package wordllama cannot be read ({error}); reinstall it") from None
