"""How a page speaks of the pages that it links to. It is worked out from stored content, whichever crawl stored it."""

import re
from bisect import bisect_left

from kbstore.content import Content
from kbstore.plain import one_line
from kbstore.urls import resolve
from kbstore.values import Link, Page

_BEFORE, _AFTER, _RELATED = 100, 120, 150
_INDENT = re.compile(r" *(?:[-*+] |\d+\. )?")


def mentions(page: Page) -> list[Link]:
    """Each distinct mention of a link, with the words around it. Links outside the content have their text alone."""
    listed = page.links
    followed = {link.url for link in listed}
    content = Content.unpack(page.document.packed)
    surroundings = _Surroundings(content)
    found: dict[Link, None] = {}
    for at, (start, end, address) in enumerate(content.links):
        if address and (url := resolve(page.url, address)) in followed:
            text = content.text[start:end].removeprefix("[").partition("](")[0].replace("`", "")
            found[Link(url or "", one_line(text, _RELATED), surroundings.of(at))] = None
    described = {(link.url, link.text) for link in found}
    return [*found, *(link for link in listed if (link.url, link.text) not in described)]


class _Surroundings:
    """A link's own line and, in a list, the entry above it. Ask for the links in order."""

    def __init__(self, content: Content) -> None:
        self._text, self._links = content.text, content.links
        self._starts = [link.start for link in content.links]
        self._line = (0, -1)
        # The indent and text of each list entry that the current line lies under.
        self._parents: list[tuple[int, str]] = []

    def of(self, at: int) -> str:
        start, end, _ = self._links[at]
        self._advance_to(start)
        line_start, line_end = self._line
        low, high = max(line_start, start - _BEFORE), min(line_end, end + _AFTER)
        first, last = bisect_left(self._starts, line_start), bisect_left(self._starts, line_end) - 1
        linked = self._links[last].end - self._links[first].start
        if last - first > 2 or (last > first and linked > (line_end - line_start) / 2):
            # In a run of links, as after a term in a book's index, the links say nothing about each other.
            lead_in = self._text[line_start : min(self._starts[first], line_start + _BEFORE)]
            low = max(low, self._links[at - 1].end) if at > first else start
            high = min(high, self._starts[at + 1]) if at < last else high
        else:
            lead_in = ""
        parent = self._parents[-2][1] if len(self._parents) > 1 else ""
        return one_line(f"{lead_in} {self._text[low:start]} {self._text[end:high]} {parent}", 400).strip("-*+|, ")

    def _advance_to(self, offset: int) -> None:
        while self._line[1] < offset:
            start = self._line[1] + 1
            end = self._text.find("\n", start)
            self._line = (start, len(self._text) if end < 0 else end)
            if line := self._text[start : min(self._line[1], start + _RELATED)].rstrip():
                indent = len(_INDENT.match(line)[0])  # type: ignore[index]
                self._parents = [each for each in self._parents if each[0] < indent]
                # A paragraph says nothing about the entries of a list that follows it.
                if indent:
                    self._parents.append((indent, line[indent:]))
