"""`grep`: count every line that matches, and list as many as fit, spread over the documents."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from kbstore.core.chunk_ids import document_of
from kbstore.core.values import HEADING_SEPARATOR
from kbstore.extract.terms import words
from kbstore.reports import GrepDocument, GrepMatch, GrepReport
from kbstore.search.patterns import LinePattern
from kbstore.search.ranking.priors import classify_location
from kbstore.search.searcher import Searcher
from kbstore.store import index
from kbstore.store.index import Place

# This many bytes of text stay in memory between searches. The rest is read from the file each time.
_MOST_KEPT = 256 * 2**20
# The documents' names may take the first share of the budget if all of them then fit, and otherwise the second.
_FOR_ALL_NAMES, _FOR_SOME_NAMES = 0.8, 0.4
# About what a line's number, or a document's count, takes when it is printed.
_NUMBER_CHARS = 6
_NARROWEST_LINE, _LONGEST_WORD, _LONGEST_HEADING = 120, 30, 60
_MOST_NAMES = 8
_GENERATED = re.compile(r"(?:^|/)(?:dist|build|_?generated)/|[._](?:min|bundle|generated|pb2?)\.")


class _Found(NamedTuple):
    document_id: int
    place: Place
    lines: int


@dataclass
class _KeptTexts:
    by_id: dict[int, bytes] = field(default_factory=dict)
    size: int = 0


def grep(
    searcher: Searcher,
    pattern: LinePattern,
    *,
    files_only: bool,
    context: int,
    offset: int,
    max_chars: int,
    max_files: int | None = None,
) -> GrepReport:
    texts = _texts(searcher, set(searcher.selected_documents().tolist()))
    counts = {document_id: len(lines) for document_id, text in texts if (lines := pattern.lines(text))}
    places = index.all_places(searcher.connection, searcher.selection, among=counts)
    found = [_Found(document_id, place, counts[document_id]) for document_id, place in places]
    total = sum(each.lines for each in found)
    named, room = _named(_best_first(searcher, pattern, found)[offset:][:max_files], max_chars, files_only)
    # A few matches can each show more of a long line.
    width = max(_NARROWEST_LINE, max_chars // max(6, total * (1 + context)))
    offers = [] if files_only else [_offers(searcher, pattern, each, context, width) for each in named]
    end = offset + len(named)
    return GrepReport(
        matches=_taken_in_turns(offers, room),
        documents=[
            GrepDocument(source=place.source, version=place.version, location=place.location, count=lines)
            for _, place, lines in named
        ],
        total=total,
        files=len(found),
        next_offset=end if end < len(found) else None,
    )


def _texts(searcher: Searcher, document_ids: set[int]) -> Iterator[tuple[int, bytes]]:
    kept = searcher.cached("texts", _KeptTexts)
    missing = []
    for document_id in document_ids:
        if (text := kept.by_id.get(document_id)) is None:
            missing.append(document_id)
        else:
            yield document_id, text
    for document_id, text in index.encoded_texts(searcher.connection, missing) if missing else ():
        if kept.size + len(text) <= _MOST_KEPT and kept.by_id.setdefault(document_id, text) is text:
            kept.size += len(text)
        yield document_id, text


@lru_cache(maxsize=100_000)
def _remoteness(location: str) -> int:
    """0 for hand-written source and manuals, 1 for tests and changelogs, and 2 for what is made from those."""
    is_changelog, is_test, is_repeat = classify_location(location)
    return 2 if is_repeat or ("://" not in location and _GENERATED.search(location)) else int(is_changelog or is_test)


def _best_first(searcher: Searcher, pattern: LinePattern, found: list[_Found]) -> list[_Found]:
    """A document probably defines a name if its title or one of its headings holds it. Second copies come last."""
    names = pattern.names[:_MOST_NAMES]
    phrases = [phrase for name in names if (phrase := words(name))]
    lists = searcher.find("heading", [phrases]) if phrases and len(found) > 1 else []
    headed = {each for ids in lists for each in document_of(ids).tolist()}

    def order(each: _Found) -> tuple[int, int, int, str]:
        is_headed, place = each.document_id in headed, each.place
        signs = is_headed + (is_headed and any(name in place.title for name in names))
        return _remoteness(place.location), -signs, -each.lines, place.location

    ordered = sorted(found, key=order)
    firsts = {each.document_id: each for each in reversed(ordered)}
    return sorted(ordered, key=lambda each: firsts[each.document_id] is not each)


def _named(found: list[_Found], room: int, files_only: bool) -> tuple[list[_Found], int]:
    """The documents to name, which is always at least one, and the room that they leave for lines."""
    has_many_sources = len({each.place.source for each in found}) > 1
    costs = (
        len(place.location) + _NUMBER_CHARS + has_many_sources * (len(place.source + place.version) + _NUMBER_CHARS)
        for _, place, _ in found
    )
    used = list(accumulate(costs, initial=0))
    share = 1 if files_only else _FOR_ALL_NAMES if used[-1] <= room * _FOR_ALL_NAMES else _FOR_SOME_NAMES
    named = found[: max(1, bisect_right(used, room * share) - 1)]
    return named, room - used[len(named)]


def _taken_in_turns(offers: Sequence[Iterator[tuple[GrepMatch, int]]], room: int) -> list[GrepMatch]:
    """Take a line from each document in turn until one does not fit. The very first is always taken."""
    taken: list[list[GrepMatch]] = [[] for _ in offers]
    turns = list(zip(offers, taken, strict=True))
    # A document that gave a line joins the end of this list again.
    for offer, matches in turns:
        if offered := next(offer, None):
            if (room := room - offered[1]) < 0 and taken[0]:
                break
            matches.append(offered[0])
            turns.append((offer, matches))
    return [match for matches in taken for match in sorted(matches, key=lambda match: match["line"])]


def _offers(
    searcher: Searcher, pattern: LinePattern, found: _Found, context: int, width: int
) -> Iterator[tuple[GrepMatch, int]]:
    """Yield a document's matches, definitions first, each with the characters that it adds to the printed list."""
    [(_, text)] = _texts(searcher, {found.document_id})
    lines, place = text.removesuffix(b"\n").split(b"\n"), found.place
    sections = index.chunk_headings(searcher.connection, found.document_id)
    listed, headings = [], set()
    number, counted = 1, 0
    for end, start in pattern.lines(text).items():
        number, counted = number + text.count(b"\n", counted, end), end
        _, kind, heading, anchor = sections[bisect_right(sections, number, key=lambda each: each[0]) - 1]
        own = heading.rpartition(HEADING_SEPARATOR)[2]
        # The first match in a section that has the name is taken for its definition.
        is_definition = own in pattern.names and heading not in headings
        headings.add(heading)
        listed.append((not is_definition, number, start, end, heading, anchor, own))
    paid_lines: set[int] = set()
    paid_headings = {""}
    for _, number, start, end, heading, anchor, own in sorted(listed):
        around = range(max(1, number - context), min(len(lines), number + context) + 1)
        shown = {each: _cut(lines[each - 1].decode(), 0, 0, width) for each in around if each != number}
        line = lines[number - 1]
        column = start - (end - len(line))
        span = (len(line[:at].decode(errors="ignore")) for at in (column, column + pattern.width_at(text, start, end)))
        shown[number] = _cut(line.decode(), next(span), next(span), width)
        match = GrepMatch(
            source=place.source,
            version=place.version,
            location=place.location,
            kind=kind,
            line=number,
            text=shown[number],
            heading=heading,
            anchor=anchor,
        )
        if context:
            match["before"] = [shown[each] for each in around if each < number]
            match["after"] = [shown[each] for each in around if each > number]
        cost = sum(len(shown[each].strip()) + _NUMBER_CHARS for each in shown.keys() - paid_lines)
        if heading not in paid_headings:
            cost += len(anchor) + min(len(own if anchor else heading), _LONGEST_HEADING)
        paid_lines.update(shown)
        paid_headings.add(heading)
        yield match, cost


def _cut(line: str, start: int, end: int, width: int) -> str:
    """Keep about `width` characters around the match from `start` to `end`, cutting between words where it can."""
    if len(line.strip()) <= width:
        return line
    end = min(end, start + width)
    left = max(0, min(start - (width - (end - start)) // 3, len(line) - width))
    right = left + width
    if left and (space := line.find(" ", left - 1, min(start, left + _LONGEST_WORD))) >= 0:
        left = space + 1
    if right < len(line) and (space := line.rfind(" ", max(end, right - _LONGEST_WORD), right + 1)) >= 0:
        right = space
    return "…" * bool(line[:left].strip()) + line[left:right] + "…" * bool(line[right:].strip())
