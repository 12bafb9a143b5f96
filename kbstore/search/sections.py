"""A document's outline as nested stretches of its text, and the one that an anchor names."""

import re
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from difflib import get_close_matches
from urllib.parse import unquote

from kbstore.core.content import Content, distinct_anchor
from kbstore.core.text import one_line
from kbstore.errors import NotFoundError

_LONGEST_TITLE = 120
_MOST_SUGGESTED = 8


@dataclass(slots=True)
class Section:
    start: int
    end: int
    # 1 for those that lie in no other.
    depth: int
    title: str
    # What follows `#` to name it. For a definition that is its dotted name.
    anchor: str


def sections_of(content: Content) -> list[Section]:
    sections: list[Section] = []
    unclosed: list[tuple[int, Section]] = []
    used: Counter[str] = Counter()
    for mark in content.outline:
        while unclosed and unclosed[-1][0] >= mark.level:
            unclosed.pop()[1].end = mark.offset
        if mark.title:
            title = one_line(mark.title, _LONGEST_TITLE)
            outer = f"{unclosed[-1][1].anchor}." if unclosed and content.kind == "code" else ""
            anchor = mark.anchor or (outer + title)[-2 * _LONGEST_TITLE :]
            anchor = anchor if content.kind == "code" else distinct_anchor(anchor, used)
            sections.append(Section(mark.offset, len(content.text), len(unclosed) + 1, title, anchor))
            unclosed.append((mark.level, sections[-1]))
    return sections


def find_section(content: Content, anchor: str, location: str) -> Section:
    """By its anchor, or else by its title or the end of its dotted name."""
    sections, wanted = sections_of(content), unquote(anchor)
    aliases = [mark.offset for mark in content.outline if not mark.title and mark.anchor == wanted]
    dotted, letters = wanted.replace("::", "."), _letters(wanted)
    found = (
        [each for each in sections if each.anchor in (anchor, wanted, dotted)]
        or [each for each in sections if each.start in aliases]
        or [each for each in sections if each.anchor.endswith(f".{dotted}")]
        or [each for each in sections if letters and letters in (_letters(each.anchor), _letters(each.title))]
    )
    found = found or _undivided_owner(content, sections, dotted)
    names = list(dict.fromkeys(each.anchor for each in found))
    if len(names) == 1:
        # Overloads are several definitions with one name, in a row.
        first, last = found[0], found[-1] if content.kind == "code" else found[0]
        return Section(first.start, last.end, first.depth, first.title, first.anchor)
    names = names or get_close_matches(wanted[:200], {each.anchor for each in sections}, _MOST_SUGGESTED, 0.5)
    advice = f"did you mean {' or '.join(f'#{name}' for name in names[:_MOST_SUGGESTED])}?"
    problem = "several sections that match" if found else "no section"
    raise NotFoundError(f"{location} has {problem} #{wanted[:200]}; {advice if names else '`outline` lists them'}")


def _undivided_owner(content: Content, sections: list[Section], dotted: str) -> list[Section]:
    """A small class is one section with its methods, and so is an API entry with its parameters."""
    owners = [each for each in sections if dotted.startswith(f"{each.anchor}.")]
    member = re.compile(rf"(?<!\w){re.escape(dotted.rpartition('.')[2])}(?!\w)")
    is_divided = (
        content.kind == "code" and owners and any(each.anchor.startswith(f"{owners[-1].anchor}.") for each in sections)
    )
    return [] if is_divided else [each for each in owners[-1:] if member.search(content.text, each.start, each.end)]


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def line_starts(text: str) -> list[int]:
    starts = [0]
    while 0 < (start := text.find("\n", starts[-1]) + 1) < len(text):
        starts.append(start)
    return starts


def line_span(starts: list[int], start: int, end: int) -> tuple[int, int]:
    """The numbers of the first and the last line of a range of characters."""
    return bisect_right(starts, start), bisect_right(starts, max(start, end - 1))
