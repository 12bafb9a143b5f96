"""An index of a few documents in memory, whose ranking depends on nothing else in the file.

What the ranker needs of a body of chunks. A file gives it through FTS5, and `memory.py` gives it for a few pages.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from kbstore.core.chunk_ids import document_of, first_chunk
from kbstore.core.content import Kind
from kbstore.core.values import Chunk, StoredChunk
from kbstore.extract.terms import stem, stems

Ids = NDArray[np.int64]
# A chunk's `text` includes its heading.
Field = Literal["text", "heading", "path"]
# Phrases, each as its words, of which one must occur. Words match by their stems.
Lookup = Sequence[Sequence[str]]


class Size(NamedTuple):
    documents: int
    chunks: int
    characters: int


class Candidate(NamedTuple):
    chunk: StoredChunk
    # Its document's URL or path.
    location: str
    title: str = ""


class Index(Protocol):
    @property
    def size(self) -> Size: ...

    def find(self, field: Field, lookups: Sequence[Lookup]) -> list[Ids]:
        """For each lookup, the ids of the chunks that match, in order; for `path`, those of the documents."""

    def admits(self, document_ids: Ids, kind: Kind) -> NDArray[np.bool_]:
        """Which of these documents are to be searched, and of this kind."""

    def chunk_ids(self, kinds: Sequence[Kind]) -> list[int]:
        """All that are to be searched. Only a small index is asked."""

    def load(self, chunk_ids: Sequence[int]) -> list[Candidate]:
        """Those that exist, in the order given."""


class _Postings:
    """A digest asks for the same few phrases again and again, so each text is searched once for each."""

    def __init__(self) -> None:
        self._texts: list[tuple[int, str]] = []
        self._found: dict[str, tuple[int, list[int]]] = {}

    def add(self, row: int, text: str) -> None:
        self._texts.append((row, f" {' '.join(stems(text))} "))

    def find(self, lookup: Lookup) -> Ids:
        rows: set[int] = set()
        for run in (f" {' '.join(map(stem, words))} " for words in lookup):
            searched, holders = self._found.get(run, (0, []))
            holders += [row for row, text in self._texts[searched:] if run in text]
            self._found[run] = len(self._texts), holders
            rows.update(holders)
        return np.array(sorted(rows), np.int64)


class MemoryIndex:
    """Documents are numbered from 0 as they are added, and a chunk's id holds that number and its position."""

    def __init__(self) -> None:
        self.size = Size(0, 0, 0)
        self._kinds: list[Kind] = []
        self._candidates: dict[int, Candidate] = {}
        self._fields: dict[Field, _Postings] = defaultdict(_Postings)

    def add(self, location: str, kind: Kind, chunks: Sequence[Chunk | StoredChunk]) -> None:
        number, count, characters = self.size
        self.size = Size(number + 1, count + len(chunks), characters + sum(len(chunk.text) for chunk in chunks))
        self._kinds.append(kind)
        if "://" not in location:
            self._fields["path"].add(number, location)
        for at, c in enumerate(chunks, first_chunk(number)):
            stored = StoredChunk(
                at, kind, c.start_line, c.link_share, c.digest, c.anchor, c.heading, c.text, c.is_boilerplate
            )
            self._candidates[at] = Candidate(stored, location)
            self._fields["text"].add(at, f"{c.heading}\n{c.text}")
            self._fields["heading"].add(at, c.heading)

    def find(self, field: Field, lookups: Sequence[Lookup]) -> list[Ids]:
        return list(map(self._fields[field].find, lookups))

    def admits(self, document_ids: Ids, kind: Kind) -> NDArray[np.bool_]:
        return np.array([self._kinds[number] == kind for number in document_ids.tolist()], bool)

    def chunk_ids(self, kinds: Sequence[Kind]) -> list[int]:
        return [each for each in self._candidates if self._kinds[document_of(each)] in kinds]

    def load(self, chunk_ids: Sequence[int]) -> list[Candidate]:
        return [self._candidates[each] for each in chunk_ids if each in self._candidates]
