"""Read the cited range of a document, with its links. The web page reads whole documents, in parts."""

import posixpath
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote

from sqlalchemy import Connection

from kbstore.core.content import Content
from kbstore.core.text import one_line
from kbstore.core.urls import resolve, with_route
from kbstore.errors import NotFoundError, UsageError
from kbstore.reports import LinkReport, ReadReport
from kbstore.search.citations import Citation
from kbstore.search.locations import Found, find_document
from kbstore.search.sections import Section, find_section, line_span, line_starts, sections_of
from kbstore.store import pages
from kbstore.store.documents import load_content

_LINES_AROUND = 30
_LEAST_ROOM_FOR_LINKS = 1000
PART_CHARS = 400_000
_OTHER_VERSION = "the traceback is probably from another version"


class Cited(NamedTuple):
    """The range of characters that a citation names."""

    start: int
    end: int
    # Says that a traceback's line does not fit this version.
    warning: str | None = None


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
        start, end, warning = _cited_range(content, starts, citation, found.location, max_chars)
    if offset is not None:
        start, end = min(offset, len(text)), end if offset < end else len(text)
    is_cut = end - start > max_chars
    end = min(end, start + max_chars)
    links = list(_links(content, found.location, start, end))
    kept = _within(links, max(max_chars // 2, _LEAST_ROOM_FOR_LINKS))
    start_line, end_line = line_span(starts, start, end)
    report = ReadReport(
        location=found.location,
        source=found.home.name,
        version=found.home.version.label,
        title=content.title,
        text=text[start:end],
        start_line=start_line,
        end_line=end_line,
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


def _cited_range(content: Content, starts: list[int], citation: Citation, location: str, room: int) -> Cited:
    if citation.anchor:
        section = find_section(content, citation.anchor, location)
        return Cited(section.start, section.end)
    line, name, warning = citation.first_line, citation.function, None
    if line is None:
        return Cited(0, len(content.text))
    if name and content.kind == "code":
        # In another release, a traceback's function is at other lines. Of several with its name, the nearest is taken.
        functions, at = _functions(content, name), starts[min(line, len(starts)) - 1]
        if not functions:
            warning = f"this file defines no {name}, so this is what stands at line {line}; {_OTHER_VERSION}"
        elif line > len(starts) or not any(start <= at < end for start, end in functions):
            nearest = min(functions, key=lambda span: min(abs(edge - at) for edge in span))
            return Cited(*nearest, f"line {line} is not in {name} here, so this is that function; {_OTHER_VERSION}")
    span = _line_range(content.text, starts, line, citation.last_line, location)
    return Cited(*(span if citation.last_line else _around(content, starts, line, room)), warning)


def _functions(content: Content, name: str) -> list[tuple[int, int]]:
    """The ranges of the functions with a name. An inner function has no section, so the one around it is taken."""
    sections = sections_of(content)
    named = [each for each in sections if each.title.rpartition(".")[2] == name]
    for found in re.finditer(rf"^[ \t]+(?:async )?def {name}\b", content.text, re.MULTILINE):
        named += [each for each in sections if each.start <= found.start() < each.end][-1:]
    return [(each.start, each.end) for each in named]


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


@dataclass(frozen=True)
class Part:
    """What the web page shows of a document at a time: all of it, unless it is very long."""

    found: Found
    # The name of the format that a page was read as, or "" if that is not known.
    stored_format: str
    content: Content
    sections: list[Section]
    line_starts: list[int]
    start: int
    end: int
    # None if no place was cited, or if the document has no such place.
    cited: Cited | None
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
        cited = _cited_range(content, starts, citation, found.location, PART_CHARS) if is_cited else None
    except NotFoundError:
        cited = None
    edges = _edges(len(content.text), [each.start for each in sections], starts)
    at = min(number - 1 if number else bisect_right(edges, cited.start if cited else 0) - 1, len(edges) - 2)
    row = pages.rows_at(connection, found.home.version.id, [found.location]).get(found.location)
    stored_format = row.reader.partition(" ")[0] if row and row.reader else ""
    return Part(
        found, stored_format, content, sections, starts, edges[at], edges[at + 1], cited, at + 1, len(edges) - 1
    )


def _edges(length: int, *breaks: list[int]) -> list[int]:
    """Each part ends at the best kind of break that its second half has."""
    edges = [0]
    while (limit := edges[-1] + PART_CHARS) < length:
        latest = (each[at - 1] for each in breaks if (at := bisect_right(each, limit)))
        edges.append(next((each for each in latest if each > limit - PART_CHARS // 2), limit))
    return [*edges, length]
