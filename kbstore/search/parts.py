"""Open a whole document for the web page's reader. A very long one comes in parts."""

from bisect import bisect_right
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection

from kbstore.core.urls import absolute, origin_of
from kbstore.core.values import GAP
from kbstore.errors import NotFoundError
from kbstore.extract.terms import matching_words
from kbstore.search.citations import Citation, parse_citation
from kbstore.search.locations import Found, find_document
from kbstore.search.ranking.query import Query
from kbstore.search.read import Cited, cited_range
from kbstore.search.sections import OutlinedText
from kbstore.store import catalog, pages
from kbstore.store.catalog import SourceVersion

PART_CHARS = 400_000
_LONGEST_QUOTE = 80
# Text this near to the start of its section is on a phone's screen with the heading.
_NEAR = 400


class Wanted(NamedTuple):
    """What an address says beyond a citation."""

    # With none, the part that holds the cited place.
    part: int = 0
    # The place within the cited range: a line, or else some quoted text, or else what matches a question best.
    line: int = 0
    quote: str = ""
    query: str = ""
    # Asks for a page as it was just before this time.
    before: str = ""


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
    # Whether the page has changed or gone since the time that was asked for.
    is_earlier: bool


def open_part(connection: Connection, location: str, source: str | None, wanted: Wanted) -> Part:
    found, citation = _earlier_page(connection, location, source, wanted.before) or _find(connection, location, source)
    document = found.load(connection)
    cited = _place(document, citation, wanted)
    edges = _edges(document)
    total = len(edges) - 1
    number = min(wanted.part or bisect_right(edges, cited.start if cited else 0), total)
    start, end = edges[number - 1], edges[number]
    cited = cited if cited and start <= cited.start < end else None
    row = pages.rows_at(connection, found.version.id, [found.location]).get(found.location)
    format_name = row.reader.partition(" ")[0] if row and row.reader else ""
    is_earlier = bool(wanted.before and row and row.document_id != found.document_id)
    return Part(found.version, document, format_name, start, end, cited, number, total, is_earlier)


def _earlier_page(connection: Connection, url: str, source: str | None, moment: str) -> tuple[Found, Citation] | None:
    for version in catalog.selected_versions(connection, source) if moment else ():
        if document_id := catalog.page_before(connection, version, url, moment):
            return Found(version, url, document_id), Citation(url)
    return None


def _find(connection: Connection, location: str, source: str | None) -> tuple[Found, Citation]:
    """A link names the source that it stands in, though its page may be stored under another."""
    try:
        return find_document(connection, location, source)
    except NotFoundError:
        url = absolute(parse_citation(location).address)
        if not url or not (other := catalog.sources_of_pages(connection, [url]).get(url)):
            raise
    return find_document(connection, location, other)


def linked_sources(connection: Connection, part: Part) -> dict[str, str]:
    """The source of each stored page of another host that a document links to."""
    location = part.document.location
    own = f"{origin_of(location)}/" if "://" in location else "/"
    urls = {link.address.partition("#")[0] for link in part.document.content.links if "://" in link.address}
    return catalog.sources_of_pages(connection, [url for url in urls if not url.startswith(own)])


def _place(document: OutlinedText, citation: Citation, wanted: Wanted) -> Cited | None:
    text, cited = document.content.text, None
    if citation.anchor or citation.first_line:
        with suppress(NotFoundError):
            cited = cited_range(document, citation, PART_CHARS)
    start, end, warning = cited or Cited(0, len(text))
    if 0 < wanted.line <= len(document.line_starts):
        return Cited(document.line_starts[wanted.line - 1], document.line_end(wanted.line))
    at = text.find(wanted.quote, start) if wanted.quote else -1
    if at < 0 and wanted.query and document.content.kind == "doc":
        at = text.find(telling_line(text[start:end], wanted.query), start)
    if at < 0:
        return cited
    if cited and at - start < _NEAR:
        # A cited page of a PDF may start before the section that is quoted.
        section = document.section_at(at)
        return Cited(max(start, section.start), end, warning) if section and at < end else cited
    # The quoted text goes on to the end of its paragraph.
    return Cited(at, at + len(text[at : at + _NEAR].partition("\n\n")[0]), warning)


def telling_line(text: str, query: str, heading: str = "") -> str:
    """The start of the first line that has the most of a question's words. With none, a short line is passed over.

    The whole section is about the words of its heading, so they single out no line.
    """
    stems = {each for each in Query(query).telling_stems if not matching_words(heading, [each])}
    words = matching_words(text, stems)
    lines = [line.strip() for line in text.replace(GAP, "\n").split("\n") if line.strip()]
    best = max(lines, key=lambda line: sum(word in line for word in words) or (len(line) > 20) / 2, default="")
    return best[:_LONGEST_QUOTE]


def _edges(document: OutlinedText) -> list[int]:
    """Each part ends before the last section that starts in its second half, or else at the end of a line there."""
    breaks = ([each.start for each in document.sections], document.line_starts)
    edges, length = [0], len(document.content.text)
    while (limit := edges[-1] + PART_CHARS) < length:
        latest = (each[at - 1] for each in breaks if (at := bisect_right(each, limit)))
        edges.append(next((each for each in latest if each > limit - PART_CHARS // 2), limit))
    return [*edges, length]
