"""`read`: the cited range of a document, with its links."""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from sqlalchemy import Connection

from kbstore.core.content import Content
from kbstore.core.text import one_line
from kbstore.core.urls import resolve, with_route
from kbstore.errors import NotFoundError, UsageError
from kbstore.extract.status import status_of
from kbstore.reports import LinkReport, ReadReport
from kbstore.search.citations import Citation
from kbstore.search.locations import find_document
from kbstore.search.sections import OutlinedText, Section

_LINES_AROUND = 30
_LEAST_ROOM_FOR_LINKS = 1000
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
    document = found.load(connection)
    text, warning = document.content.text, None
    if any(lines):
        start, end = _line_range(document, lines[0] or 1, lines[1])
    else:
        start, end, warning = cited_range(document, citation, max_chars)
    if offset is not None:
        start, end = min(offset, len(text)), end if offset < end else len(text)
    is_cut = end - start > max_chars
    end = min(end, start + max_chars)
    links = list(_links(document.content, found.location, start, end))
    kept = _within(links, max(max_chars // 2, _LEAST_ROOM_FOR_LINKS))
    start_line, end_line = document.line_span(start, end)
    report = ReadReport(
        location=found.location,
        source=found.version.name,
        version=found.version.label,
        title=document.content.title,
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
    if status := status_of(document.content):
        report["status"] = status
    if warning:
        report["warning"] = warning
    return report


def _line_range(document: OutlinedText, first: int, last: int | None) -> tuple[int, int]:
    count = len(document.line_starts)
    if first < 1 or (last is not None and last < first):
        raise UsageError("lines count from 1, and a range must not end before it starts")
    if first > count:
        raise NotFoundError(f"{document.location} ends at line {count:,}; is line {first:,} from another version?")
    return document.line_starts[first - 1], document.line_end(last or count)


def cited_range(document: OutlinedText, citation: Citation, room: int) -> Cited:
    if citation.anchor:
        section = document.find_section(citation.anchor)
        return Cited(section.start, section.end)
    line, name, warning = citation.first_line, citation.function, None
    if line is None:
        return Cited(0, len(document.content.text))
    if name and document.content.kind == "code":
        # In another release, a traceback's function is at other lines. Of several with its name, the nearest is taken.
        functions, at = _functions(document, name), document.line_end(line - 1)
        if not functions:
            warning = f"this file defines no {name}, so this is what stands at line {line}; {_OTHER_VERSION}"
        elif not any(each.start <= at < each.end for each in functions):
            nearest = min(functions, key=lambda each: min(abs(each.start - at), abs(each.end - at)))
            warning = f"line {line} is not in {name} here, so this is that function; {_OTHER_VERSION}"
            return Cited(nearest.start, nearest.end, warning)
    span = _line_range(document, line, citation.last_line)
    return Cited(*(span if citation.last_line else _around(document, line, room)), warning)


def _functions(document: OutlinedText, name: str) -> list[Section]:
    """The functions with a name. An inner function has no section, so the one around it is taken."""
    named = [each for each in document.sections if each.title.rpartition(".")[2] == name]
    inner = re.finditer(rf"^[ \t]+(?:async )?def {name}\b", document.content.text, re.MULTILINE)
    return named + [section for each in inner if (section := document.section_at(each.start()))]


def _around(document: OutlinedText, line: int, room: int) -> tuple[int, int]:
    """The definition or section that holds a line, if it fits in `room`, or else the lines on each side."""
    starts, text = document.line_starts, document.content.text
    section = document.section_at(starts[line - 1])
    # A heading with nothing under it is quoted with the section that follows.
    is_bare = section and document.content.kind == "doc" and "\n" not in text[section.start : section.end].strip()
    if section and not is_bare and section.end - section.start <= room:
        return section.start, section.end
    first = max(line - 1 - _LINES_AROUND, bisect_left(starts, starts[line - 1] - room // 2))
    return starts[first], document.line_end(line + _LINES_AROUND)


def _links(content: Content, location: str, start: int, end: int) -> Iterator[LinkReport]:
    seen = set()
    for link in content.links:
        is_shown = link.address and link.start < end and link.end > start
        if is_shown and (target := link_target(location, link.address)) not in seen:
            seen.add(target)
            yield LinkReport(text=one_line(content.text[link.start : link.end], 100), location=target)


def link_target(location: str, address: str) -> str:
    """Turn the address of a link in the document at `location` into a location that `read` takes."""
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
