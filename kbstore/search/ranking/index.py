"""What the ranker needs of a body of chunks. A file gives it through FTS5, and `memory.py` gives it for a few pages."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from kbstore.core.content import Kind
from kbstore.core.values import StoredChunk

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
