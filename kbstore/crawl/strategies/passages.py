"""The passages read so far, ranked by the scorer of `ask`."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from kbstore.core.chunk_ids import document_of, position_of
from kbstore.core.values import HEADING_SEPARATOR, LINK_LIST_SHARE, Chunk, Page, navigation_share
from kbstore.crawl.strategies.question_parts import is_name_of
from kbstore.search.ranking.index import MemoryIndex
from kbstore.search.ranking.query import Query
from kbstore.search.ranking.scorer import Hit, Ranking, rank

_MOST_DEFINITIONS = 10


class Place(NamedTuple):
    url: str
    # The chunk's position among the page's chunks, and its bounds in the page's text.
    position: int
    start: int
    end: int


class PassageIndex:
    def __init__(self) -> None:
        self._index = MemoryIndex()
        self._places: list[list[Place]] = []

    def add(self, page: Page) -> None:
        """Add a page's prose. Menus and lists of links are left out, since they are never the answer."""
        chunks = page.document.chunks
        starts = list(accumulate((len(chunk.text) for chunk in chunks), initial=0))
        kept = [at for at, chunk in enumerate(chunks) if is_prose(chunk)]
        self._index.add(page.url, "doc", [chunks[at] for at in kept])
        self._places.append([Place(page.url, at, starts[at], starts[at + 1]) for at in kept])

    def rank(self, wordings: Sequence[Query], always: Sequence[int] = ()) -> Ranking:
        return rank(self._index, wordings[0], wordings[1:], kinds=["doc"], nearby=always)

    def definitions(self, subject: Query) -> list[int]:
        """Find the chunks whose sections are named after a subject, or that start a page which is.

        `Lists > class list` defines a list and `dict > list(d)` does not, so only the headings that name it most count.
        """
        counts: dict[tuple[str, str], tuple[int, int]] = {}
        for each in self._index.load(self._index.find("heading", [(tuple(subject.words),)])[0].tolist()):
            named = [is_name_of(step, subject.text) for step in each.chunk.heading.split(HEADING_SEPARATOR)]
            if named[-1] or (named[0] and position_of(each.chunk.id) == 0):
                counts.setdefault((each.location, each.chunk.heading), (sum(named), each.chunk.id))
        most = max(counts.values(), default=(0, 0))[0]
        return [chunk_id for count, chunk_id in counts.values() if count == most][:_MOST_DEFINITIONS]

    def place(self, hit: Hit) -> Place:
        return self._places[document_of(hit.chunk.id)][position_of(hit.chunk.id)]


def is_prose(chunk: Chunk) -> bool:
    is_lone_heading = chunk.text.startswith("#") and "\n" not in chunk.text.strip()
    return navigation_share(chunk) < LINK_LIST_SHARE and not is_lone_heading
