"""A document as a person reads it: whole, or if it is very long, the part that holds the cited place.

Read a stretch of a document, with the addresses of its links.
"""

import posixpath
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from sqlalchemy import Connection

from kbstore.core.content import Content
from kbstore.core.text import one_line
from kbstore.core.urls import resolve, with_route
from kbstore.errors import NotFoundError, UsageError
from kbstore.reports import LinkReport, ReadReport
from kbstore.search.citations import Citation
from kbstore.search.locations import Found, find_document
from kbstore.search.sections import Section, find_section, line_starts, sections_of
from kbstore.store.documents import load_content

_LINES_AROUND = 30
_LEAST_ROOM_FOR_LINKS = 1000


def read_document(
    connection: Connection,
    location: str,
    names: str | Sequence[str] | None,
    *,
    offset: int | None,
    lines: tuple[int | None, int | None],
    max_chars: int,
) -> ReadReport:
    found, citation = find_document(connection, location, names)
    content = load_content(connection, found.document_id)
    text, starts = content.text, line_starts(content.text)
    warning = None
    if any(lines):
        start, end = _line_range(text, starts, lines[0] or 1, lines[1], found.location)
    else:
        start, end = cited_range(content, starts, citation, found.location, max_chars)
        warning = _frame_warning(content, starts, citation)
    if offset is not None:
        start, end = min(offset, len(text)), end if offset < end else len(text)
    is_cut = end - start > max_chars
    end = min(end, start + max_chars)
    links = list(_links(content, found.location, start, end))
    kept = _within(links, max(max_chars // 2, _LEAST_ROOM_FOR_LINKS))
    report = ReadReport(
        location=found.location,
        source=found.home.name,
        version=found.home.version.label,
        title=content.title,
        text=text[start:end],
        start_line=bisect_right(starts, start),
        end_line=bisect_right(starts, max(start, end - 1)),
        offset=start,
        next_offset=end if end < len(text) else None,
        total_chars=len(text),
        truncated=is_cut,
        links=kept,
        links_left_out=len(links) - len(kept),
    )
    if warning:
        report["warning"] = warning
    return report


def _line_range(text: str, starts: list[int], first: int, last: int | None, location: str) -> tuple[int, int]:
    if first < 1 or (last is not None and last < first):
        raise UsageError("lines count from 1, and a range must not end before it starts")
    if first > len(starts):
        raise NotFoundError(f"{location} ends at line {len(starts):,}; is line {first:,} from another version?")
    return starts[first - 1], starts[last] if last is not None and last < len(starts) else len(text)


def cited_range(content: Content, starts: list[int], citation: Citation, location: str, room: int) -> tuple[int, int]:
    if citation.anchor:
        section = find_section(content, citation.anchor, location)
        return section.start, section.end
    if citation.first_line is None:
        return 0, len(content.text)
    if moved := _moved_function(content, starts, citation):
        return moved
    start, end = _line_range(content.text, starts, citation.first_line, citation.last_line, location)
    return (start, end) if citation.last_line else _around(content, starts, citation.first_line, room)


def _is_in_function(content: Content, starts: list[int], citation: Citation) -> bool:
    """Whether a traceback's line lies in the function that it names."""
    line = citation.first_line or 1
    return line <= len(starts) and any(start <= starts[line - 1] < end for start, end in _functions(content, citation))


def _functions(content: Content, citation: Citation) -> list[tuple[int, int]]:
    """Those with the name that a traceback gives. An inner function has no section, so its holder stands for it."""
    sections = sections_of(content)
    named = [each for each in sections if each.title.rpartition(".")[2] == citation.function]
    for found in re.finditer(rf"^[ \t]+(?:async )?def {citation.function}\b", content.text, re.MULTILINE):
        named += [each for each in sections if each.start <= found.start() < each.end][-1:]
    return [(each.start, each.end) for each in named]


def _moved_function(content: Content, starts: list[int], citation: Citation) -> tuple[int, int] | None:
    """In another release, a traceback's function is at other lines. Of several with its name, the nearest is taken."""
    if not citation.function or _is_in_function(content, starts, citation):
        return None
    at = starts[min(citation.first_line or 1, len(starts)) - 1]
    return min(_functions(content, citation), key=lambda span: min(abs(edge - at) for edge in span), default=None)


def _frame_warning(content: Content, starts: list[int], citation: Citation) -> str | None:
    if not citation.function or content.kind != "code" or _is_in_function(content, starts, citation):
        return None
    if _functions(content, citation):
        problem = f"line {citation.first_line} is not in {citation.function} here, so this is that function"
    else:
        problem = f"this file defines no {citation.function}, so this is what stands at line {citation.first_line}"
    return f"{problem}; the traceback is probably from another version"


def _around(content: Content, starts: list[int], line: int, room: int) -> tuple[int, int]:
    """The definition or section that holds a line, or else the lines on each side."""
    at = starts[line - 1]
    holders = [each for each in sections_of(content) if each.start <= at < each.end]
    if holders and holders[-1].end - holders[-1].start <= room:
        return holders[-1].start, holders[-1].end
    first = max(line - 1 - _LINES_AROUND, bisect_left(starts, at - room // 2))
    return starts[first], starts[line + _LINES_AROUND] if line + _LINES_AROUND < len(starts) else len(content.text)


def _links(content: Content, location: str, start: int, end: int) -> Iterator[LinkReport]:
    seen = set()
    for link in content.links:
        is_shown = link.address and link.start < end and link.end > start
        if is_shown and (target := link_target(location, link.address)) not in seen:
            seen.add(target)
            yield LinkReport(text=one_line(content.text[link.start : link.end], 100), location=target)


def link_target(location: str, address: str) -> str:
    """A link's address as a location that `read` takes."""
    path, hash_sign, anchor = address.partition("#")
    if "://" in location and anchor.startswith(("/", "!/")):
        return with_route(resolve(location, path) or path, address)
    if not path:
        path = location
    elif "://" in location:
        path = resolve(location, path) or path
    elif ":" not in path and not path.startswith("//"):
        path = posixpath.normpath(posixpath.join(posixpath.dirname(location), unquote(path))).lstrip("/")
    return path + hash_sign + anchor


def _within(links: list[LinkReport], room: int) -> list[LinkReport]:
    return [link for link in links if (room := room - len(link["text"]) - len(link["location"])) >= 0]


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
