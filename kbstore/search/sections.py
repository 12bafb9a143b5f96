"""Find your way in a document's text: its lines, its nested sections, and the section that an anchor names."""

import re
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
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
    # A section that lies in no other has depth 1.
    depth: int
    title: str
    # What follows `#` to name it. For a definition that is its dotted name.
    anchor: str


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
            if mark.title:
                title = one_line(mark.title, _LONGEST_TITLE)
                outer = f"{unclosed[-1][1].anchor}." if unclosed and content.kind == "code" else ""
                anchor = mark.anchor or (outer + title)[-2 * _LONGEST_TITLE :]
                anchor = anchor if content.kind == "code" else distinct_anchor(anchor, used)
                sections.append(Section(mark.offset, len(content.text), len(unclosed) + 1, title, anchor))
                unclosed.append((mark.level, sections[-1]))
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
        """The innermost section or definition that holds an offset."""
        return next((each for each in reversed(self.sections) if each.start <= offset < each.end), None)

    def find_section(self, anchor: str) -> Section:
        """Find a section by its anchor, or else by the end of its dotted name or by its title."""
        sections, wanted = self.sections, unquote(anchor)
        aliases = [mark.offset for mark in self.content.outline if not mark.title and mark.anchor == wanted]
        dotted, letters = wanted.replace("::", "."), _letters(wanted)
        found = (
            [each for each in sections if each.anchor in (anchor, wanted, dotted)]
            or [each for each in sections if each.start in aliases]
            or [each for each in sections if each.anchor.endswith(f".{dotted}")]
            or [each for each in sections if letters and letters in (_letters(each.anchor), _letters(each.title))]
            or self._undivided_owner(dotted)
        )
        names = list(dict.fromkeys(each.anchor for each in found))
        if len(names) == 1:
            # Overloads are several definitions with one name, in a row.
            return replace(found[0], end=found[-1].end) if self.content.kind == "code" else found[0]
        names = names or get_close_matches(wanted[:200], {each.anchor for each in sections}, _MOST_SUGGESTED, 0.5)
        choices = " or ".join(f"#{name}" for name in names[:_MOST_SUGGESTED])
        advice = f"did you mean {choices}?" if names else "`outline` lists them"
        problem = "several sections that match" if found else "no section"
        raise NotFoundError(f"{self.location} has {problem} #{wanted[:200]}; {advice}")

    def _undivided_owner(self, dotted: str) -> list[Section]:
        """Find what holds a member that has no section: a small class's method, or an API entry's parameter."""
        owners = [each for each in self.sections if dotted.startswith(f"{each.anchor}.")]
        if not owners:
            return []
        owner = owners[-1]
        if self.content.kind == "code" and any(each.anchor.startswith(f"{owner.anchor}.") for each in self.sections):
            return []
        member = re.compile(rf"(?<!\w){re.escape(dotted.rpartition('.')[2])}(?!\w)")
        return [owner] if member.search(self.content.text, owner.start, owner.end) else []


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))
