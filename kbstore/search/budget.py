"""Fit hits, best first, and then the rest of their sections, into a number of characters."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile

from kbstore.core.chunk_ids import document_of
from kbstore.core.values import HEADING_SEPARATOR, StoredChunk
from kbstore.search.excerpt import Excerpt, open_table
from kbstore.search.ranking.scorer import Hit
from kbstore.search.searcher import Searcher
from kbstore.store import index

_SHORTEST_CUT = 200
_STEP = 4
_REACH = 48


def _is_part(chunk: StoredChunk | None, heading: str) -> bool:
    """A long section or function is several chunks, and a class is its methods too."""
    return chunk is not None and f"{chunk.heading}{HEADING_SEPARATOR}".startswith(heading + HEADING_SEPARATOR)


class _Budget:
    def __init__(self, searcher: Searcher, hits: Sequence[Hit], max_chars: int) -> None:
        self._connection = searcher.connection
        self._places = searcher.places(hit.chunk.id for hit in hits)
        self._loaded: dict[int, StoredChunk | None] = {hit.chunk.id: hit.chunk for hit in hits}
        self._load([hit.chunk.id + step for hit in hits for step in (-1, 1)])
        self.owners: dict[int, Excerpt] = {}
        self._texts: set[str] = set()
        self.left = max_chars
        self.excerpts: list[Excerpt] = []

    def _load(self, ids: Sequence[int]) -> None:
        unknown = dict.fromkeys(each for each in ids if each not in self._loaded)
        self._loaded |= unknown | (index.load_chunks(self._connection, unknown) if unknown else {})

    def _chunk(self, chunk_id: int, step: int) -> StoredChunk | None:
        if chunk_id not in self._loaded:
            self._load(range(chunk_id, chunk_id + _STEP * step, step))
        return self._loaded[chunk_id]

    def _walk(self, start: int, step: int) -> Iterator[StoredChunk]:
        for chunk_id in range(start + step, start + _REACH * step, step):
            if (chunk := self._chunk(chunk_id, step)) is None:
                return
            yield chunk

    def _rest(self, excerpt: Excerpt, step: int) -> Iterator[StoredChunk]:
        """The chunks of its section that lie before it, or after it, nearest first."""
        heading, edge = excerpt.hit.chunk.heading, excerpt.chunks[0 if step < 0 else -1]
        if not heading and edge.kind == "code":
            return iter(())
        return takewhile(lambda chunk: _is_part(chunk, heading), self._walk(edge.id, step))

    def _opened(self, hit: Hit, chunks: list[StoredChunk]) -> Excerpt:
        excerpt = Excerpt(hit, self._places[document_of(hit.chunk.id)], chunks)
        excerpt.is_at_start = not _is_part(self._chunk(chunks[0].id - 1, -1), hit.chunk.heading)
        if chunks[0].text.startswith("|") and hit.chunk.kind == "doc":
            headers = (open_table(chunk.text) for chunk in self._walk(chunks[0].id, -1))
            excerpt.table_header = next((header for header in headers if header is not None), "")
        return excerpt

    def is_new(self, chunk: StoredChunk) -> bool:
        return chunk.id not in self.owners and chunk.text.strip() not in self._texts

    def _claim(self, excerpt: Excerpt, chunk: StoredChunk) -> None:
        self.owners[chunk.id] = excerpt
        self._texts.add(chunk.text.strip())

    def add(self, hit: Hit) -> bool:
        """Whether the hit is now shown. One that goes on from a better one of its section joins that."""
        chunk = hit.chunk
        if not self.is_new(chunk):
            return True
        for beside in filter(None, map(self.owners.get, (chunk.id - 1, chunk.id + 1))):
            if beside.hit.chunk.heading == chunk.heading and self.extend(beside, chunk):
                return True
        # Every chunk of a name's entry scores high, and the entry is shown once.
        if hit.is_exact and any(each.hit.section == hit.section for each in self.excerpts):
            return False
        excerpt = self._opened(hit, [chunk])
        if excerpt.size > self.left:
            if self.left < _SHORTEST_CUT and self.excerpts:
                return False
            excerpt.limit = self.left
        self.left -= excerpt.size
        self._claim(excerpt, chunk)
        self.excerpts.append(excerpt)
        return True

    def extend(self, excerpt: Excerpt, chunk: StoredChunk, reserve: int = 0) -> bool:
        if excerpt.limit or len(chunk.text) > self.left - reserve + _SHORTEST_CUT or not self.is_new(chunk):
            return False
        longer = self._opened(excerpt.hit, sorted([*excerpt.chunks, chunk]))
        if (cost := longer.size - excerpt.size) > self.left - reserve:
            return False
        self.left -= cost
        excerpt.chunks, excerpt.is_at_start, excerpt.table_header = (
            longer.chunks,
            longer.is_at_start,
            longer.table_header,
        )
        self._claim(excerpt, chunk)
        return True

    def _take(self, excerpt: Excerpt, chunks: Iterable[StoredChunk], reserve: int = 0) -> None:
        for chunk in chunks:
            if not self.extend(excerpt, chunk, reserve):
                return

    def _own_rest(self, excerpt: Excerpt, step: int) -> Iterator[StoredChunk]:
        """Without subsections and members."""
        return takewhile(lambda chunk: chunk.heading == excerpt.hit.chunk.heading, self._rest(excerpt, step))

    def open_at_start(self, excerpt: Excerpt, most_chars: int) -> None:
        """Code is quoted line for line, so it opens at its definition only by taking in all that lies between."""
        missing = list(islice(self._own_rest(excerpt, -1), _STEP))
        if sum(len(chunk.text) for chunk in missing) <= min(most_chars, self.left):
            self._take(excerpt, missing)

    def complete_entry(self, excerpt: Excerpt) -> None:
        for step in (-1, 1):
            self._take(excerpt, self._own_rest(excerpt, step))

    def complete(self, excerpt: Excerpt, step: int, reserve: int = 0) -> None:
        self._take(excerpt, self._rest(excerpt, step), reserve)


def fit(searcher: Searcher, hits: Sequence[Hit], max_chars: int) -> tuple[list[Excerpt], list[Hit]]:
    """What is shown, and the hits that found no room."""
    budget = _Budget(searcher, hits, max_chars)
    left_out = []
    for at, hit in enumerate(hits):
        if not budget.add(hit):
            left_out.append(hit)
        elif (excerpt := budget.owners.get(hit.chunk.id)) and hit.is_exact and at < 2:
            budget.complete_entry(excerpt)
            budget.complete(excerpt, 1, reserve=max_chars // 2)
        elif excerpt and hit.chunk.kind == "code":
            budget.open_at_start(excerpt, max_chars // 3)
    for step in (-1, 1):
        for excerpt in budget.excerpts if budget.left else ():
            budget.complete(excerpt, step)
    return budget.excerpts, [hit for hit in left_out if budget.is_new(hit.chunk)]
