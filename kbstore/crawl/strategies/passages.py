"""The passages read so far, ranked by the scorer of `ask`."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from kbstore.analysis.query import Query
from kbstore.chunk_ids import document_of, position_of
from kbstore.ranking.memory import MemoryIndex
from kbstore.ranking.scorer import Hit, Ranking, rank
from kbstore.values import LINK_LIST_SHARE, Chunk, Page


class Place(NamedTuple):
    url: str
    # Among the page's chunks, and in its text.
    position: int
    start: int
    end: int


class PassageLog:
    def __init__(self) -> None:
        self._index = MemoryIndex()
        self._places: list[list[Place]] = []

    def add(self, page: Page) -> None:
        """Menus and link lists are leads, never evidence."""
        chunks = page.document.chunks
        starts = list(accumulate((len(chunk.text) for chunk in chunks), initial=0))
        kept = [at for at, chunk in enumerate(chunks) if is_prose(chunk)]
        self._index.add(page.url, "doc", [chunks[at] for at in kept])
        self._places.append([Place(page.url, at, starts[at], starts[at + 1]) for at in kept])

    def rank(self, wordings: Sequence[Query]) -> Ranking:
        return rank(self._index, wordings[0], wordings[1:], kinds=["doc"])

    def place(self, hit: Hit) -> Place:
        return self._places[document_of(hit.chunk.id)][position_of(hit.chunk.id)]


def is_prose(chunk: Chunk) -> bool:
    is_lone_heading = chunk.text.startswith("#") and "\n" not in chunk.text.strip()
    return chunk.link_share < LINK_LIST_SHARE and not is_lone_heading
