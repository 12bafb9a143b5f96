"""Find your way in a document's text: its lines, its nested sections, and the section that an anchor names."""

import re
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from urllib.parse import unquote

from kbstore.core.content import CONSTANT_LEVEL, PAGE_ANCHOR, Content, distinct_anchor
from kbstore.core.text import one_line
from kbstore.errors import NotFoundError
from kbstore.extract.names import listed_names

# `FIRST..LAST` names a row of definitions.
RANGE_SEPARATOR = ".."
_LONGEST_TITLE = 120
# A constant that is set again within this many characters, as in two branches, is one definition.
_NEARBY = 500
_MOST_SUGGESTED = 8


@dataclass(slots=True)
class Section:
    start: int
    end: int
    # A section that lies in no other has depth 1.
    depth: int
    title: str
    # What follows `#` to name it. For a definition that is its dotted name.
    anchor: str
    # Whether it is a short constant, or a member that has no chunk of its own.
    is_minor: bool = False

    def is_named(self, dotted: str) -> bool:
        """Whether its dotted name ends in this one. JavaScript's `A.prototype.b` is also `A.b`."""
        spellings = self.anchor, self.anchor.replace(".prototype.", ".").replace("::", ".")
        return any(f".{each}".endswith(f".{dotted}") for each in spellings)


@dataclass
class OutlinedText:
    """A stored document, with its sections and lines. Offsets count characters from 0, and lines count from 1."""

    content: Content
    location: str

    @cached_property
    def sections(self) -> list[Section]:
        content = self.content
        sections: list[Section] = []
        unclosed: list[tuple[int, Section]] = []
        used: Counter[str] = Counter()
        for mark in content.outline:
            while unclosed and unclosed[-1][0] >= mark.level:
                unclosed.pop()[1].end = mark.offset
            if not mark.title:
                continue
            is_code, parent = content.kind == "code", unclosed[-1][1] if unclosed else None
            outer, depth = f"{parent.anchor}." if parent and is_code else "", parent.depth + 1 if parent else 1
            is_minor = is_code and mark.level >= CONSTANT_LEVEL
            opened = []
            for name in listed_names(mark.title) if is_code else [mark.title]:
                title = one_line(name, _LONGEST_TITLE)
                anchor = mark.anchor or (outer + title)[-2 * _LONGEST_TITLE :]
                anchor = anchor if is_code else distinct_anchor(anchor, used)
                opened.append(Section(mark.offset, len(content.text), depth, title, anchor, is_minor))
            sections += opened
            # Of several names for one definition, the first is the parent of what lies inside.
            unclosed += [(mark.level, each) for each in reversed(opened)]
        return sections

    @cached_property
    def line_starts(self) -> list[int]:
        text, starts = self.content.text, [0]
        while 0 < (start := text.find("\n", starts[-1]) + 1) < len(text):
            starts.append(start)
        return starts

    def line_at(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def line_span(self, start: int, end: int) -> tuple[int, int]:
        """The numbers of the first and the last line of a range of characters."""
        return self.line_at(start), self.line_at(max(start, end - 1))

    def line_end(self, line: int) -> int:
        """The offset just past a line, or the text's end if it has fewer lines."""
        return self.line_starts[line] if line < len(self.line_starts) else len(self.content.text)

    def section_at(self, offset: int) -> Section | None:
        """The innermost section or definition that holds an offset. A minor one would say too little."""
        holders = (each for each in reversed(self.sections) if each.start <= offset < each.end)
        return next((each for each in holders if not each.is_minor), None)

    def find_section(self, anchor: str) -> Section:
        """Find a section by its anchor, or else by the end of its dotted name or by its title."""
        sections, wanted = self.sections, unquote(anchor)
        # The heading of a chunk lists its constants, and so names a row too.
        first, *others = wanted.split(RANGE_SEPARATOR) if RANGE_SEPARATOR in wanted else listed_names(wanted)
        if others and self.content.kind == "code" and (row := self._row(first, others[-1])):
            return row
        if page := self._page(wanted):
            return page
        aliases = [mark.offset for mark in self.content.outline if not mark.title and mark.anchor == wanted]
        dotted, letters = wanted.replace("::", "."), _letters(wanted)
        found = (
            [each for each in sections if each.anchor in (anchor, wanted, dotted)]
            or [each for each in sections if each.start in aliases]
            or [self._rest_of_section(offset, wanted) for offset in aliases]
            or [each for each in sections if each.is_named(dotted)]
            or [each for each in sections if letters and letters in (_letters(each.anchor), _letters(each.title))]
            or self._undivided_owner(dotted)
        )
        found = [each for each in found if not each.is_minor] or found
        names = list(dict.fromkeys(each.anchor for each in found))
        if len(names) == 1:
            found = [each for each in found if not each.is_minor or each.start - found[0].end < _NEARBY]
            # Overloads are several definitions with one name, in a row.
            return replace(found[0], end=found[-1].end) if self.content.kind == "code" else found[0]
        names = names or get_close_matches(wanted[:200], {each.anchor for each in sections}, _MOST_SUGGESTED, 0.5)
        choices = " or ".join(f"#{name}" for name in names[:_MOST_SUGGESTED])
        advice = f"did you mean {choices}?" if names else "`outline` lists them"
        problem = "several sections that match" if found else "no section"
        raise NotFoundError(f"{self.location} has {problem} #{wanted[:200]}; {advice}")

    def _rest_of_section(self, start: int, anchor: str) -> Section:
        """The text from an anchor within a section, such as a table's, up to the next heading."""
        ends = (edge for each in self.sections for edge in (each.start, each.end) if edge > start)
        holder = self.section_at(start)
        end = min(ends, default=len(self.content.text))
        return Section(start, end, holder.depth + 1 if holder else 1, anchor, anchor)

    def _page(self, anchor: str) -> Section | None:
        """A page of a PDF goes on past the headings on it, whose anchors are numbered copies of its own."""
        pages = [each for each in self.sections if re.fullmatch(rf"{PAGE_ANCHOR}\d+", each.anchor)]
        ends = [*(each.start for each in pages[1:]), len(self.content.text)]
        return next(
            (replace(each, end=end) for each, end in zip(pages, ends, strict=False) if each.anchor == anchor), None
        )

    def _row(self, first: str, last: str) -> Section | None:
        starts = [each for each in self.sections if each.anchor == first]
        ends = [each for each in self.sections if starts and each.is_named(last) and each.start >= starts[0].start]
        return replace(starts[0], end=ends[0].end) if ends else None

    def _undivided_owner(self, dotted: str) -> list[Section]:
        """Find what holds a member that has no section: a small class's field, or an API entry's parameter."""
        owners = [each for each in self.sections if dotted.startswith(f"{each.anchor}.")]
        if not owners:
            return []
        owner = owners[-1]
        inner = (each for each in self.sections if each.anchor.startswith(f"{owner.anchor}.") and not each.is_minor)
        if self.content.kind == "code" and any(inner):
            return []
        member = re.compile(rf"(?<!\w){re.escape(dotted.rpartition('.')[2])}(?!\w)")
        return [owner] if member.search(self.content.text, owner.start, owner.end) else []


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))
