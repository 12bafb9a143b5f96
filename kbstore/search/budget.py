"""Fit hits, best first, and then the rest of their sections, into a number of characters."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile

from kbstore.core.chunk_ids import document_of
from kbstore.core.text import fence_edges
from kbstore.core.values import HEADING_SEPARATOR, StoredChunk
from kbstore.search.quotes import Quote
from kbstore.search.ranking.scorer import Hit
from kbstore.search.searcher import Searcher
from kbstore.store import index

# A passage is not cut to fewer characters than this, unless it is the only one.
_SHORTEST_CUT = 200
# Neighbouring chunks are loaded this many at a time, and no further than `_REACH` from a quote.
_BATCH, _REACH = 4, 48


def _is_under(chunk: StoredChunk | None, heading: str) -> bool:
    """Whether a chunk belongs to the section or definition with this heading, or to one of its members."""
    return chunk is not None and f"{chunk.heading}{HEADING_SEPARATOR}".startswith(heading + HEADING_SEPARATOR)


class _Budget:
    """The quotes so far, and the characters that are left. A `step` is 1 to go forward and -1 to go back."""

    def __init__(self, searcher: Searcher, hits: Sequence[Hit], max_chars: int) -> None:
        self._connection = searcher.connection
        self._places = searcher.places(hit.chunk.id for hit in hits)
        self._loaded: dict[int, StoredChunk | None] = {hit.chunk.id: hit.chunk for hit in hits}
        self._load([hit.chunk.id + step for hit in hits for step in (-1, 1)])
        # The quote that shows each chunk, by the chunk's id.
        self.owners: dict[int, Quote] = {}
        self._texts: set[str] = set()
        self.left = max_chars
        self.quotes: list[Quote] = []

    def _load(self, ids: Sequence[int]) -> None:
        unknown = dict.fromkeys(each for each in ids if each not in self._loaded)
        self._loaded |= unknown | (index.load_chunks(self._connection, unknown) if unknown else {})

    def _chunk(self, chunk_id: int, step: int) -> StoredChunk | None:
        if chunk_id not in self._loaded:
            self._load(range(chunk_id, chunk_id + _BATCH * step, step))
        return self._loaded[chunk_id]

    def _walk(self, start: int, step: int) -> Iterator[StoredChunk]:
        for chunk_id in range(start + step, start + _REACH * step, step):
            if (chunk := self._chunk(chunk_id, step)) is None:
                return
            yield chunk

    def _rest(self, quote: Quote, step: int) -> Iterator[StoredChunk]:
        """The chunks of a quote's section that lie before or after the quote, nearest first."""
        heading, edge = quote.hit.chunk.heading, quote.chunks[0 if step < 0 else -1]
        if not heading and edge.kind == "code":
            return iter(())
        return takewhile(lambda chunk: _is_under(chunk, heading), self._walk(edge.id, step))

    def _quote(self, hit: Hit, chunks: list[StoredChunk]) -> Quote:
        quote = Quote(hit, self._places[document_of(hit.chunk.id)], chunks)
        quote.is_at_start = not _is_under(self._chunk(chunks[0].id - 1, -1), hit.chunk.heading)
        if chunks[0].text.startswith("|"):
            quote.table_header = chunks[0].table_header
        return quote

    def is_new(self, chunk: StoredChunk) -> bool:
        return chunk.id not in self.owners and chunk.text.strip() not in self._texts

    def _claim(self, quote: Quote, chunk: StoredChunk) -> None:
        self.owners[chunk.id] = quote
        self._texts.add(chunk.text.strip())

    def add(self, hit: Hit) -> bool:
        """Show a hit if there is room, and say whether it is shown. A hit next to a quote of its section joins it."""
        chunk = hit.chunk
        if not self.is_new(chunk):
            return True
        for beside in filter(None, map(self.owners.get, (chunk.id - 1, chunk.id + 1))):
            if beside.hit.chunk.heading == chunk.heading and self.extend(beside, chunk):
                return True
        # Every chunk of a name's entry scores high, and the entry is shown once.
        if hit.is_exact and any(each.hit.section == hit.section for each in self.quotes):
            return False
        quote = self._quote(hit, [chunk])
        if quote.size > self.left:
            if self.left < _SHORTEST_CUT and self.quotes:
                return False
            quote.limit = self.left
        self.left -= quote.size
        self._claim(quote, chunk)
        self.quotes.append(quote)
        return True

    def extend(self, quote: Quote, chunk: StoredChunk, reserve: int = 0) -> bool:
        """Add a neighbouring chunk to a quote, if that leaves `reserve` characters."""
        if quote.limit or len(chunk.text) > self.left - reserve + _SHORTEST_CUT or not self.is_new(chunk):
            return False
        longer = self._quote(quote.hit, sorted([*quote.chunks, chunk]))
        if (cost := longer.size - quote.size) > self.left - reserve:
            return False
        self.left -= cost
        quote.chunks = longer.chunks
        quote.is_at_start, quote.table_header = longer.is_at_start, longer.table_header
        self._claim(quote, chunk)
        return True

    def _take(self, quote: Quote, chunks: Iterable[StoredChunk], reserve: int = 0) -> None:
        for chunk in chunks:
            if not self.extend(quote, chunk, reserve):
                return

    def _own_rest(self, quote: Quote, step: int) -> Iterator[StoredChunk]:
        """The same as `_rest`, but without subsections and members."""
        return takewhile(lambda chunk: chunk.heading == quote.hit.chunk.heading, self._rest(quote, step))

    def open_at_start(self, quote: Quote, most_chars: int) -> None:
        """Extend a quote of code back to its definition's first line, if all that lies between fits in `most_chars`."""
        missing = list(islice(self._own_rest(quote, -1), _BATCH))
        if sum(len(chunk.text) for chunk in missing) <= min(most_chars, self.left):
            self._take(quote, missing)

    def complete_entry(self, quote: Quote) -> None:
        for step in (-1, 1):
            self._take(quote, self._own_rest(quote, step))

    def complete(self, quote: Quote, step: int, reserve: int = 0) -> None:
        self._take(quote, self._rest(quote, step), reserve)

    def note_surroundings(self, quote: Quote) -> None:
        """Record what an excerpt must know of the text around a finished quote."""
        chunk = quote.hit.chunk
        quote.is_at_end = next(self._own_rest(quote, 1), None) is None
        if chunk.kind == "code" and (earlier := list(self._own_rest(quote, -1))):
            name = re.escape(chunk.heading.rpartition(HEADING_SEPARATOR)[2])
            found = re.search(rf"(?m)^[ \t]*+(?![#/*@]).*\b{name}\b.*\n", earlier[-1].text)
            quote.definition_line = found[0] if found else ""
        elif chunk.kind == "doc" and not quote.is_at_start:
            quote.open_fence = self._open_fence(quote)

    def _open_fence(self, quote: Quote) -> str | None:
        earlier = list(islice(self._rest(quote, -1), 2 * _BATCH))
        if len(earlier) == 2 * _BATCH:
            return None
        text = "".join(chunk.text for chunk in reversed(earlier))
        edges = fence_edges(text)
        return text[edges[-1] :].partition("\n")[0] + "\n" if len(edges) % 2 else ""


def fit(searcher: Searcher, hits: Sequence[Hit], max_chars: int) -> tuple[list[Quote], list[Hit]]:
    """Return the quotes to show, and the hits that found no room."""
    budget = _Budget(searcher, hits, max_chars)
    left_out = []
    for at, hit in enumerate(hits):
        if not budget.add(hit):
            left_out.append(hit)
        elif (quote := budget.owners.get(hit.chunk.id)) and hit.is_exact and at < 2:
            budget.complete_entry(quote)
            budget.complete(quote, 1, reserve=max_chars // 2)
        elif quote and hit.chunk.kind == "code":
            budget.open_at_start(quote, max_chars // 3)
    for step in (-1, 1):
        for quote in budget.quotes if budget.left else ():
            budget.complete(quote, step)
    for quote in budget.quotes:
        budget.note_surroundings(quote)
    return budget.quotes, [hit for hit in left_out if budget.is_new(hit.chunk)]
