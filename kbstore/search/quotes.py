"""Turn a hit and the chunks around it into a passage that can be read alone, cut to fit if need be."""

import re
from dataclasses import dataclass

from kbstore.core.values import GAP, HEADING_SEPARATOR, StoredChunk
from kbstore.extract.formats.table import file_format
from kbstore.extract.terms import find_stems
from kbstore.reports import Passage
from kbstore.search.ranking.query import Query
from kbstore.search.ranking.scorer import Hit
from kbstore.store.index import Place

_MOST_MATCHES = 60
_TABLE_HEADER = re.compile(r"^\|.*\n\|[-:| ]+\|\n", re.MULTILINE)


def open_table(text: str) -> str | None:
    """The header of the table in which a text ends, or "". None means that it is all rows: the header is earlier."""
    lines = text.removesuffix("\n").split("\n")
    start = next((at + 1 for at in reversed(range(len(lines))) if not lines[at].startswith("|")), 0)
    header = _TABLE_HEADER.match("".join(f"{line}\n" for line in lines[start : start + 2]))
    return header[0] if header else "" if start else None


@dataclass(slots=True)
class Quote:
    """The chunks that one passage will show. The budget extends it while there is room."""

    hit: Hit
    place: Place
    chunks: list[StoredChunk]
    # Whether the first chunk opens the section, and the header of the table in which it starts.
    is_at_start: bool = True
    table_header: str = ""
    # Whether the last chunk closes the section. For code from the middle of a definition, its first line.
    is_at_end: bool = True
    definition_line: str = ""
    # The opening fence of the block of code in which it starts, or "". None if the section starts too far up to tell.
    open_fence: str | None = ""
    # The length to which the passage is cut, if it must be.
    limit: int | None = None

    @property
    def size(self) -> int:
        whole = len(self._prefix(self.is_at_start, self.table_header)) + sum(len(each.text) for each in self.chunks)
        return min(whole, self.limit or whole)

    def _prefix(self, is_at_start: bool, table_header: str) -> str:
        """What stands before the quoted text: the file's name, or a heading and table header that were left out."""
        chunk = self.hit.chunk
        if chunk.kind == "code":
            return f"# File: {self.place.location}\n"
        title = "" if is_at_start else chunk.heading.rpartition(HEADING_SEPARATOR)[2]
        return (title and f"{title}\n{GAP}\n") + table_header

    def _cut(self, joined: str, query: Query) -> tuple[str, int, int]:
        """Return the prefix, and the range of `joined` that fits in the limit with it."""
        prefix, start = self._prefix(self.is_at_start, self.table_header), len(joined) - len(joined.lstrip("\n"))
        if self.limit is None or len(prefix) + len(joined) - start <= self.limit:
            return prefix, start, len(joined)
        found = find_stems([joined], query.telling_stems, query.language)[0]
        offset = _densest(found[: 1 if self.hit.is_exact else _MOST_MATCHES], self.limit - len(prefix))
        match = max(start, len(joined.encode()[:offset].decode(errors="ignore")))
        if match > start + (self.limit - len(prefix)) * 3 // 4:
            header = open_table(joined[: joined.rfind("\n", 0, match) + 1] or "\n")
            prefix = self._prefix(False, self.table_header if header is None else header)
        if self.hit.chunk.kind == "doc" and len(prefix) > self.limit // 2:
            prefix = ""
        prefix = prefix[: self.limit]
        return prefix, *_window(joined, start, self.limit - len(prefix), match)

    def passage(self, query: Query) -> Passage:
        joined = "".join(each.text for each in self.chunks).rstrip()
        prefix, start, end = self._cut(joined, query)
        first_line = self.chunks[0].start_line + joined.count("\n", 0, start)
        passage = self.cite(prefix + joined[start:end], first_line, first_line + joined.count("\n", start, end))
        if end < len(joined) or joined[:start].strip():
            passage["truncated"] = True
        return passage

    def cite(self, text: str, first_line: int, last_line: int) -> Passage:
        chunk, place = self.hit.chunk, self.place
        is_code = chunk.kind == "code"
        passage = Passage(
            kind=chunk.kind,
            text=text,
            excerpt=text,
            score=round(max(0.0, self.hit.score), 4),
            source=place.source,
            version=place.version,
            location=cited(place, chunk),
            title=(chunk.heading.replace(HEADING_SEPARATOR, ".") if is_code else place.title) or place.location,
            heading=chunk.heading,
        )
        if place.status:
            passage["status"] = place.status
        if is_code:
            passage["start_line"], passage["end_line"] = first_line, last_line
        elif not place.is_page:
            passage["line"] = first_line
            first = next((each for each in reversed(self.chunks) if each.start_line <= first_line), chunk)
            if first.anchor and file_format(place.location).has_named_parts:
                passage["anchor"] = first.anchor
        return passage


def cited(place: Place, chunk: StoredChunk) -> str:
    return f"{place.location}#{chunk.anchor}" if chunk.anchor and place.is_page else place.location


def _densest(found: list[tuple[int, str]], room: int) -> int:
    """The offset of the match around which a cut shows the most terms. The start of the text wins a tie."""

    def worth(offset: int) -> float:
        start = offset - room // 4 if offset > room * 3 // 4 else 0
        shown = [stem for at, stem in found if start <= at < start + room]
        return len(set(shown)) + len(shown) / 10 + (start == 0) / 2

    return max((offset for offset, _ in found), key=worth, default=0)


def _window(text: str, start: int, room: int, match: int) -> tuple[int, int]:
    """The range to keep: the text's start if the match is there, or else the text around it. It prefers line ends."""
    if match > start + room * 3 // 4:
        start = max(start, min(match - room // 4, len(text) - room))
        start = text.find("\n", start, match) + 1 or text.find(" ", start, match) + 1 or start
    end = min(start + room, len(text))
    line_end = text.rfind("\n", max(match, end - room // 2), end)
    return start, line_end if line_end > 0 and end < len(text) else end
