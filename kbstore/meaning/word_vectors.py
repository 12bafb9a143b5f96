"""WordLlama's static vectors, read straight from its package's files. Importing it would take longer than a search."""

import json
import mmap
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kbstore.errors import ModelError

# The vectors were trained so that their first dimensions work alone.
DIMENSIONS = 256
_WORD_START = "▁"
_LONGEST_PIECE = 16


class WordVectors:
    def __init__(self, folder: Path) -> None:
        tokenizer = (folder / "tokenizers/l2_supercat_tokenizer_config.json").read_bytes()
        # Two thirds of the file are the merges, which are not needed.
        vocabulary = tokenizer[tokenizer.index(b'"vocab":') : tokenizer.rindex(b'"merges": [')]
        self._pieces: dict[str, int] = json.loads(b"{%b}" % vocabulary.rstrip(b", \r\n"))["vocab"]
        with open(folder / "weights/l2_supercat_256.safetensors", "rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        start = 8 + int.from_bytes(data[:8], "little")
        self._table = np.frombuffer(data, "<f2", offset=start).reshape(len(self._pieces), -1)

    def of(self, words: Sequence[str]) -> NDArray[np.float32]:
        """A row for each word: the sum of its pieces. A word that says more has a longer one."""
        pieces = list(map(self._cut, words))
        vectors = np.zeros((len(words), DIMENSIONS), np.float32)
        rows = list(range(len(words)))
        place = 0
        while rows := [row for row in rows if len(pieces[row]) > place]:
            vectors[rows] += self._table[[pieces[row][place] for row in rows], :DIMENSIONS]
            place += 1
        return vectors

    def _cut(self, word: str) -> list[int]:
        """Into the longest known pieces, from the left."""
        rest, found = _WORD_START + word, []
        while rest:
            length = min(len(rest), _LONGEST_PIECE)
            while length and rest[:length] not in self._pieces:
                length -= 1
            if length and rest[:length] != _WORD_START:
                found.append(self._pieces[rest[:length]])
            rest = rest[length or 1 :]
        return found


@cache
def word_vectors() -> WordVectors:
    package = find_spec("wordllama")
    try:
        return WordVectors(Path(package.origin).parent if package and package.origin else Path("wordllama"))
    except (OSError, ValueError) as error:
        raise ModelError(f"the word vectors of the package wordllama cannot be read ({error}); reinstall it") from None
