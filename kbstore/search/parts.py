"""Open a whole document for the web page's reader. A very long one comes in parts."""

from bisect import bisect_right
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection

from kbstore.errors import NotFoundError
from kbstore.search.locations import find_document
from kbstore.search.read import Cited, cited_range
from kbstore.search.sections import OutlinedText
from kbstore.store import pages
from kbstore.store.catalog import SourceVersion

PART_CHARS = 400_000


class Part(NamedTuple):
    version: SourceVersion
    document: OutlinedText
    # The name of the format that a page was read as, or "" if that is not known.
    format_name: str
    start: int
    end: int
    # None if no place was cited, or if this part has no such place.
    cited: Cited | None
    number: int
    total: int


def open_part(connection: Connection, location: str, source: str | None, number: int | None) -> Part:
    """With no `number`, open the part that holds the cited place."""
    found, citation = find_document(connection, location, source)
    document, cited = found.load(connection), None
    if citation.anchor or citation.first_line:
        with suppress(NotFoundError):
            cited = cited_range(document, citation, PART_CHARS)
    edges = _edges(document)
    total = len(edges) - 1
    number = min(number or bisect_right(edges, cited.start if cited else 0), total)
    start, end = edges[number - 1], edges[number]
    cited = cited if cited and start <= cited.start < end else None
    row = pages.rows_at(connection, found.version.id, [found.location]).get(found.location)
    format_name = row.reader.partition(" ")[0] if row and row.reader else ""
    return Part(found.version, document, format_name, start, end, cited, number, total)


def _edges(document: OutlinedText) -> list[int]:
    """Each part ends before the last section that starts in its second half, or else at the end of a line there."""
    breaks = ([each.start for each in document.sections], document.line_starts)
    edges, length = [0], len(document.content.text)
    while (limit := edges[-1] + PART_CHARS) < length:
        latest = (each[at - 1] for each in breaks if (at := bisect_right(each, limit)))
        edges.append(next((each for each in latest if each > limit - PART_CHARS // 2), limit))
    return [*edges, length]
