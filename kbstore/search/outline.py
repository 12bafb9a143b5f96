"""List a source's documents, or a document's headings and definitions. A long list is folded to fit."""

import os
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, islice

from sqlalchemy import Connection

from kbstore.core.content import PAGE_ANCHOR
from kbstore.errors import NotFoundError
from kbstore.reports import OutlineEntry, OutlineReport
from kbstore.search.citations import checked_location
from kbstore.search.locations import Found, find_document
from kbstore.search.sections import RANGE_SEPARATOR, Section
from kbstore.store import catalog
from kbstore.store.catalog import SourceVersion

_Listing = dict[SourceVersion, list[str]]
_DEEPEST_FOLD = 20
# In a file with more constants and small members than the first number, a row longer than the second is one entry.
_MOST_MINOR, _LONGEST_ROW = 30, 3


def outline(
    connection: Connection, location: str | None, names: str | Sequence[str] | None, *, offset: int, limit: int
) -> OutlineReport:
    report = OutlineReport(location=location, entries=[], total=0, next_offset=None)
    listing = _named_listing(connection, location, names)
    if location is None or listing:
        entries = _documents(listing, limit)
        _add_titles(connection, list(listing), entries[offset : offset + limit])
    else:
        found, citation = find_document(connection, location, names)
        entries = _headings(connection, found, citation.anchor, limit)
        report |= {"location": found.location, "source": found.version.name, "version": found.version.label}
    end = offset + limit
    return report | {
        "entries": entries[offset:end],
        "total": len(entries),
        "next_offset": end if end < len(entries) else None,
    }


def _named_listing(connection: Connection, location: str | None, names: str | Sequence[str] | None) -> _Listing:
    """The documents of a source or folder. A folder's URL may be a page too; `*` after it asks for the folder."""
    if location is None:
        return _listing(connection, names, "")
    location = checked_location(location)
    if not names and "://" not in location:
        with suppress(NotFoundError):
            return _listing(connection, location, "")
    if location.endswith("*"):
        return _listing(connection, names, location[:-1])
    listing = _listing(connection, names, f"{location.rstrip('/')}/")
    return {} if any(location in listed for listed in listing.values()) else listing


def _listing(connection: Connection, names: str | Sequence[str] | None, prefix: str) -> _Listing:
    return catalog.locations(connection, catalog.selected_versions(connection, names), prefix=prefix)


def _documents(listing: _Listing, limit: int) -> list[OutlineEntry]:
    """List the documents, with folders opened as deep as the list still fits in `limit`."""
    entries: list[OutlineEntry] = []
    for depth in range(len(listing) == 1, _DEEPEST_FOLD):
        folded = (entry for version, locations in listing.items() for entry in _folded(version, locations, depth))
        deeper = list(islice(folded, limit + 1 if entries else None))
        if entries and len(deeper) > limit:
            break
        entries = deeper
        if not any("folded" in entry for entry in entries):
            break
    return entries


def _folded(version: SourceVersion, locations: list[str], depth: int) -> Iterator[OutlineEntry]:
    """Give one entry for each folder at `depth`. The locations are sorted, so those of a folder stand together."""
    shared = os.path.commonprefix([locations[0], locations[-1]])  # noqa: RUF071
    root, at = shared[: shared.rfind("/") + 1], 0
    while at < len(locations):
        *folders, _ = locations[at][len(root) :].split("/", depth)
        folder = root + "".join(f"{name}/" for name in folders)
        count = bisect_left(locations, catalog.past_prefix(folder), at + 1) - at if len(folders) == depth else 1
        entry = OutlineEntry(location=locations[at], title="", source=version.name, version=version.label)
        yield entry if count == 1 else entry | {"location": f"{folder}*", "folded": count}
        at += count


def _add_titles(connection: Connection, versions: list[SourceVersion], entries: list[OutlineEntry]) -> None:
    for version in versions:
        own = {each["location"]: each for each in entries if each["source"] == version.name and "folded" not in each}
        for location, document in catalog.documents_at(connection, version, own).items() if own else ():
            own[location]["title"] = document.title


def _headings(connection: Connection, found: Found, anchor: str, limit: int) -> list[OutlineEntry]:
    document = found.load(connection)
    sections = [each for each in document.sections if not _is_needless_page(each)]
    if anchor:
        outer = document.find_section(anchor)
        sections = [each for each in sections if outer.start <= each.start < outer.end and each.depth >= outer.depth]
    is_crowded = not anchor and sum(each.is_minor for each in sections) > _MOST_MINOR
    rows = list(_with_rows_folded(sections)) if is_crowded else [(each, 0) for each in sections]
    deepest = _deepest_shown([each for each, _ in rows], limit)
    entries: list[OutlineEntry] = []
    for each, count in rows:
        if each.depth > deepest:
            entries[-1]["folded"] = entries[-1].get("folded", 0) + (count or 1)
            continue
        entries.append(OutlineEntry(location=f"{found.location}#{each.anchor}", title=each.title, depth=each.depth))
        if count:
            entries[-1]["folded"] = count
        if not found.version.source.is_site:
            entries[-1]["start_line"], entries[-1]["end_line"] = document.line_span(each.start, each.end)
    return entries


def _is_needless_page(section: Section) -> bool:
    """Whether it marks a page of a PDF that starts with a heading, or that is listed already."""
    page = section.title.replace("page ", PAGE_ANCHOR)
    is_page = page.startswith(PAGE_ANCHOR) and section.anchor.startswith(page)
    return is_page and (section.start == section.end or section.anchor != page)


def _with_rows_folded(sections: list[Section]) -> Iterator[tuple[Section, int]]:
    """Make one section of each long row of minor ones. Each comes with the number that it stands for, or 0."""
    for (is_minor, _), group in groupby(sections, lambda each: (each.is_minor, each.depth)):
        row = list(group)
        first, last = row[0], row[-1]
        if is_minor and len(row) > _LONGEST_ROW:
            anchor, title = first.anchor + RANGE_SEPARATOR + last.anchor, f"{first.title} … {last.title}"
            yield replace(first, end=last.end, title=title, anchor=anchor), len(row)
        else:
            yield from ((each, 0) for each in row)


def _deepest_shown(sections: list[Section], limit: int) -> int:
    """The greatest depth whose sections all fit. A lone heading says little, so its subsections are always shown."""
    shown = deepest = 0
    for depth, count in sorted(Counter(each.depth for each in sections).items()):
        if shown > 1 and shown + count > limit:
            break
        shown, deepest = shown + count, depth
    return deepest
