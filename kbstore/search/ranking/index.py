"""The interface through which the ranker reads chunks, and an implementation in memory. `Searcher` is the FTS5 one."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from kbstore.core.chunk_ids import document_of, first_chunk
from kbstore.core.content import Kind, Status
from kbstore.core.values import Chunk, StoredChunk
from kbstore.extract.terms import stem, stems

Ids = NDArray[np.int64]
# A chunk's `text` includes its heading.
Field = Literal["text", "heading", "path"]
# A lookup matches if one of its phrases occurs. A phrase is a list of words, which match by their stems.
Lookup = Sequence[Sequence[str]]


class Size(NamedTuple):
    documents: int
    chunks: int
    characters: int


class Candidate(NamedTuple):
    chunk: StoredChunk
    # The URL or path of the chunk's document.
    location: str
    title: str = ""
    status: Status | None = None


class Index(Protocol):
    @property
    def size(self) -> Size: ...

    def find(self, field: Field, lookups: Sequence[Lookup]) -> list[Ids]:
        """For each lookup, return the sorted ids of the chunks that match. For `path`, they are ids of documents."""

    def containing(self, letters: str, chunk_ids: Ids, most: int) -> list[int]:
        """List the first of these chunks that have these letters, even in the middle of a word."""

    def admits(self, document_ids: Ids, kind: Kind) -> NDArray[np.bool_]:
        """Say for each document whether it is of this kind and is selected for the search."""

    def chunk_ids(self, kinds: Sequence[Kind]) -> list[int]:
        """List all chunks that are selected for the search. This is slow on a large index."""

    def load(self, chunk_ids: Sequence[int]) -> list[Candidate]:
        """Load the chunks in the order given, and skip ids that do not exist."""


class _Postings:
    """The texts of one field. Results are cached, because a digest looks up the same phrases in every round."""

    def __init__(self) -> None:
        self._texts: list[tuple[int, str]] = []
        self._found: dict[str, tuple[int, list[int]]] = {}

    def add(self, row: int, text: str, extra_terms: str = "") -> None:
        # Two spaces keep an extra term out of any phrase.
        self._texts.append((row, f" {' '.join(stems(text))}  {'  '.join(map(stem, extra_terms.split()))} "))

    def containing(self, letters: str) -> list[int]:
        return [row for row, text in self._texts if letters in text]

    def find(self, lookup: Lookup) -> Ids:
        rows: set[int] = set()
        for run in (f" {' '.join(map(stem, words))} " for words in lookup):
            searched, holders = self._found.get(run, (0, []))
            holders += [row for row, text in self._texts[searched:] if run in text]
            self._found[run] = len(self._texts), holders
            rows.update(holders)
        return np.array(sorted(rows), np.int64)


class MemoryIndex:
    """An index of a few documents, which are numbered from 0 as they are added."""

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
            stored = StoredChunk(at, kind, *(getattr(c, name) for name in StoredChunk._fields[2:]))
            self._candidates[at] = Candidate(stored, location)
            extra_terms = c.extra_terms.removeprefix(c.table_header) if isinstance(c, Chunk) else ""
            self._fields["text"].add(at, f"{c.heading}\n{c.table_header}{c.text}", extra_terms)
            self._fields["heading"].add(at, c.heading)

    def find(self, field: Field, lookups: Sequence[Lookup]) -> list[Ids]:
        return list(map(self._fields[field].find, lookups))

    def containing(self, letters: str, chunk_ids: Ids, most: int) -> list[int]:
        return sorted(set(self._fields["text"].containing(stem(letters))).intersection(chunk_ids.tolist()))[:most]

    def admits(self, document_ids: Ids, kind: Kind) -> NDArray[np.bool_]:
        return np.array([self._kinds[number] == kind for number in document_ids.tolist()], bool)

    def chunk_ids(self, kinds: Sequence[Kind]) -> list[int]:
        return [each for each in self._candidates if self._kinds[document_of(each)] in kinds]

    def load(self, chunk_ids: Sequence[int]) -> list[Candidate]:
        return [self._candidates[each] for each in chunk_ids if each in self._candidates]
