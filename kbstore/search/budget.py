"""Fit hits, and then the text around them, into a number of characters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import zip_longest

from kbstore.analysis.query import Query
from kbstore.analysis.terms import find_stems
from kbstore.chunk_ids import document_of
from kbstore.content import Kind
from kbstore.search.rerank import Hit
from kbstore.search.searcher import Searcher
from kbstore.store import index
from kbstore.store.index import Place, StoredChunk
from kbstore.values import HEADING_SEPARATOR, Passage

_SHORTEST_CUT = 200
_DEFINITION_REACH = 40


@dataclass(slots=True)
class _Excerpt:
    hit: Hit
    place: Place
    chunks: list[StoredChunk]
    # The length to which the text is cut, if it must be.
    limit: int | None = None

    @property
    def header(self) -> str:
        return f"# File: {self.place.location}\n" if self.hit.chunk.kind == "code" else ""

    def passage(self, query: Query) -> Passage:
        chunk, place = self.hit.chunk, self.place
        joined = "".join(each.text for each in self.chunks).rstrip()
        start, end = len(joined) - len(joined.lstrip("\n")), len(joined)
        if is_cut := self.limit is not None and len(self.header) + end - start > self.limit:
            start, end = _window(joined, start, (self.limit or 0) - len(self.header), query)
        text = self.header + joined[start:end]
        first_line = self.chunks[0].start_line + joined.count("\n", 0, start)
        passage = Passage(
            text=text,
            score=round(self.hit.score, 4),
            source=place.source,
            location=f"{place.location}#{chunk.anchor}" if chunk.anchor and place.is_page else place.location,
            title=(chunk.heading.replace(HEADING_SEPARATOR, ".") if self.header else place.title) or place.location,
            heading=chunk.heading,
        )
        if self.header:
            passage["start_line"], passage["end_line"] = first_line, first_line + joined.count("\n", start, end)
        elif not place.is_page:
            passage["line"] = first_line
        if is_cut:
            passage["truncated"] = True
        return passage


def _window(text: str, start: int, room: int, query: Query) -> tuple[int, int]:
    """Where to cut: the text's start if a match is in it, and else around the first match. At line ends if near."""
    found = find_stems([text], query.telling_stems)[0]
    match = len(text.encode()[: found[0][0]].decode(errors="ignore")) if found else 0
    if match > start + room * 3 // 4:
        start = min(match - room // 4, len(text) - room)
        start = text.find("\n", start, match) + 1 or text.find(" ", start, match) + 1 or start
    end = start + room
    line_end = text.rfind("\n", max(match, end - room // 2), end)
    return start, line_end if line_end > 0 and end < len(text) else end


class _Budget:
    def __init__(self, searcher: Searcher, max_chars: int) -> None:
        self._searcher = searcher
        self.left = max_chars
        self.excerpts: list[_Excerpt] = []
        self._used_ids: set[int] = set()
        self._used_texts: set[str] = set()

    def _is_new(self, chunk: StoredChunk) -> bool:
        return chunk.id not in self._used_ids and chunk.text.strip() not in self._used_texts

    def _spend(self, chunk: StoredChunk, size: int) -> None:
        self.left -= size
        self._used_ids.add(chunk.id)
        self._used_texts.add(chunk.text.strip())

    def add(self, excerpt: _Excerpt, room: int) -> None:
        chunk = excerpt.hit.chunk
        if self._is_new(chunk) and room > len(excerpt.header):
            size = len(excerpt.header) + len(chunk.text)
            excerpt.limit = room if size > room else None
            self._spend(chunk, min(size, room))
            self.excerpts.append(excerpt)

    def extend(self, excerpt: _Excerpt, chunk: StoredChunk | None, reserve: int = 0) -> bool:
        if chunk is None or excerpt.limit or len(chunk.text) > self.left - reserve or not self._is_new(chunk):
            return False
        excerpt.chunks.insert(0 if chunk.id < excerpt.chunks[0].id else len(excerpt.chunks), chunk)
        self._spend(chunk, len(chunk.text))
        return True

    def complete_definition(self, excerpt: _Excerpt, reserve: int = 0) -> None:
        """A long function is several chunks, and a large class is its methods too."""
        heading = excerpt.hit.chunk.heading
        for step in (-1, 1) if heading else ():
            for chunk in self._walk(excerpt.chunks[0 if step < 0 else -1].id, step):
                is_part = chunk.heading == heading or chunk.heading.startswith(heading + HEADING_SEPARATOR)
                if not is_part or not self.extend(excerpt, chunk, reserve):
                    break

    def _walk(self, start: int, step: int) -> Iterator[StoredChunk]:
        for first, last in ((1, 3), (3, _DEFINITION_REACH)):
            ids = [start + step * distance for distance in range(first, last)]
            loaded = index.load_chunks(self._searcher.connection, ids)
            yield from (loaded[each] for each in ids if each in loaded)

    def add_surroundings(self) -> None:
        if not self.left or not self.excerpts:
            return
        beside = {each.chunks[end].id + step for each in self.excerpts for end, step in ((0, -1), (-1, 1))}
        neighbours = index.load_chunks(self._searcher.connection, beside - self._used_ids)
        for excerpt in self.excerpts:
            for end, step in ((-1, 1), (0, -1)):
                neighbour = neighbours.get(excerpt.chunks[end].id + step)
                if excerpt.hit.chunk.kind == "doc":
                    self.extend(excerpt, neighbour)
                elif neighbour and neighbour.heading.startswith(excerpt.hit.chunk.heading or "\0"):
                    self.complete_definition(excerpt)
                    break


def fit(searcher: Searcher, query: Query, hits: Mapping[Kind, list[Hit]], max_chars: int) -> dict[Kind, list[Passage]]:
    """The types take turns, so that each one's best hit has room before either's second."""
    documents = {document_of(hit.chunk.id) for listed in hits.values() for hit in listed}
    places = index.places(searcher.connection, searcher.selection, documents) if documents else {}
    turns = [
        [_Excerpt(hit, places[document_of(hit.chunk.id)], [hit.chunk]) for hit in turn if hit]
        for turn in zip_longest(*hits.values())
    ]
    budget = _Budget(searcher, max_chars)
    bests = sorted(turns[0], key=lambda excerpt: len(excerpt.hit.chunk.text)) if turns else []
    for at, excerpt in enumerate(bests):
        budget.add(excerpt, budget.left // (len(bests) - at))
    for excerpt in budget.excerpts:
        if excerpt.hit.is_exact and excerpt.header:
            budget.complete_definition(excerpt, reserve=max_chars // 3)
    for excerpt in (excerpt for turn in turns[1:] for excerpt in turn):
        if budget.left >= min(_SHORTEST_CUT, len(excerpt.header) + len(excerpt.hit.chunk.text)):
            budget.add(excerpt, budget.left)
    budget.add_surroundings()
    return {kind: [each.passage(query) for each in budget.excerpts if each.hit.chunk.kind == kind] for kind in hits}
