"""A document as a person reads it: whole, or if it is very long, the part that holds the cited place."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from kbstore.browse.excerpts import cited_range
from kbstore.browse.finding import Found, find_document
from kbstore.browse.sections import Section, line_starts, sections_of
from kbstore.content import Content
from kbstore.errors import NotFoundError
from kbstore.store.documents import load_content

PART_CHARS = 400_000


@dataclass(frozen=True)
class Part:
    found: Found
    content: Content
    sections: list[Section]
    line_starts: list[int]
    start: int
    end: int
    # None if no place was cited, or if the document has no such place.
    cited: tuple[int, int] | None
    number: int
    count: int

    def line_at(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)


def open_part(connection: Connection, location: str, names: str | Sequence[str] | None, number: int | None) -> Part:
    found, citation = find_document(connection, location, names)
    content = load_content(connection, found.document_id)
    sections, starts = sections_of(content), line_starts(content.text)
    try:
        is_cited = citation.anchor or citation.first_line
        cited = cited_range(content, starts, citation, found.location, PART_CHARS) if is_cited else None
    except NotFoundError:
        cited = None
    edges = _edges(len(content.text), [each.start for each in sections], starts)
    at = min(number - 1 if number else bisect_right(edges, cited[0] if cited else 0) - 1, len(edges) - 2)
    return Part(found, content, sections, starts, edges[at], edges[at + 1], cited, at + 1, len(edges) - 1)


def _edges(length: int, *breaks: list[int]) -> list[int]:
    """Each part ends at the best kind of break that its second half has."""
    edges = [0]
    while (limit := edges[-1] + PART_CHARS) < length:
        latest = (each[at - 1] for each in breaks if (at := bisect_right(each, limit)))
        edges.append(next((each for each in latest if each > limit - PART_CHARS // 2), limit))
    return [*edges, length]
