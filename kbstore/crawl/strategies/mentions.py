"""Extracts a page's mentions of other pages from its stored content. A mention is a link's text with its context."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from typing import NamedTuple

from kbstore.core.content import ALIAS_LEVEL, Content
from kbstore.core.text import one_line
from kbstore.core.urls import readable_name, resolve
from kbstore.core.values import Link, Page

_BEFORE, _AFTER, _RELATED = 100, 200, 150
# A reference page links the same type in every signature.
_MOST_REPEATS, _MOST_TITLES = 2, 20
_LONGEST_TERM, _MOST_ALIKE = 80, 5
_TERM = re.compile(r"[-*+| ]*+(?![Ss]ee\b)(\S.*?)\s?[,:]\s*")
_INDEX_TITLE = re.compile(r"\bindex\b|索引", re.IGNORECASE)
# An entry's depth shows in its indent, or in a number such as 14.2.
_LEAD_IN = re.compile(r"(?P<number>\d+(?:\.\d+)*)\\?\.?\s| *(?:[-*+] |\d+\. )?")
_NEXT_LINE = re.compile(r"\s{0,40}(?![\s#|`]|[-*+] |\d+\. )(.{1,200})")


class Mention(NamedTuple):
    url: str
    text: str = ""
    # The words around it, and the entry or heading that it stands under.
    context: str = ""
    # The link's offset in the page's text, or None for a link in a menu.
    offset: int | None = None


def mentions(page: Page) -> list[Mention]:
    listed = page.links
    followed = {link.url for link in listed}
    content = Content.unpack(page.document.packed)
    contexts = _LinkContexts(content)
    found = []
    repeats: Counter[tuple[str, str]] = Counter()
    targets = {each: resolve(page.url, each) for each in {link.address.partition("#")[0] for link in content.links}}
    for at, (start, end, address) in enumerate(content.links):
        if address and (url := targets[address.partition("#")[0]] or "") in followed:
            text = content.text[start:end].removeprefix("[").partition("](")[0].replace("`", "")[:_RELATED]
            term = contexts.term_of(at)
            repeats[url, text] += not term
            if term:
                found.append(Mention(url, term, text, start))
            elif repeats[url, text] <= (_MOST_REPEATS if text.isidentifier() else _MOST_TITLES):
                found.append(Mention(url, text, contexts.context_of(at), start))
    return found + _of_menus([link for link in listed if (link.url, link.text) not in repeats])


def _of_menus(links: list[Link]) -> list[Mention]:
    """Describe menu links. A text that many share, such as "Overview", is replaced by the name of the linked page."""
    uses = Counter(link.text for link in links)
    return [
        Mention(url, text if uses[text] <= _MOST_ALIKE else readable_name(url), context) for url, text, context in links
    ]


class _LinkContexts:
    """Reads a page line by line. Callers must go through the links in order, and call `term_of` first for each."""

    def __init__(self, content: Content) -> None:
        self._text, self._links = content.text, content.links
        self._starts = [link.start for link in content.links]
        self._marks = [mark for mark in content.outline if mark.level != ALIAS_LEVEL]
        self._mark_starts = [mark.offset for mark in self._marks]
        # The current line's bounds, its first and last link, and the term that they are filed under.
        self._line, self._line_links, self._term = (0, -1), (0, 0), ""
        # The indent and text of the current line, after those of the list entries that it lies under.
        self._entries: list[tuple[int, str]] = []
        # In an index: the last one or two lines without a link, and whether a link has followed them.
        self._is_index = bool(_INDEX_TITLE.search(content.title))
        self._terms: list[str] = []
        self._are_terms_used = False

    def term_of(self, at: int) -> str:
        """Return the term that an index files the link under, which says more than the link's own text."""
        if self._starts[at] > self._line[1]:
            self._advance_to(self._starts[at])
            self._line_links = bisect_left(self._starts, self._line[0]), bisect_left(self._starts, self._line[1]) - 1
            self._term = self._find_term()
        return self._term

    def _find_term(self) -> str:
        (line_start, line_end), (first, last) = self._line, self._line_links
        if line_end - self._links[last].end > 3 or self._starts[first] - line_start > _LONGEST_TERM:
            return ""
        lead_in = self._text[line_start : self._starts[first]]
        if term := _TERM.fullmatch(lead_in):
            return term[1]
        return "" if lead_in else " ".join(self._terms)

    def _note_term(self, line: str) -> None:
        start, end = self._line
        if bisect_left(self._starts, start) < bisect_left(self._starts, end):
            self._are_terms_used = True
        else:
            earlier = [] if self._are_terms_used else self._terms[-1:]
            self._terms = [*earlier, line] if len(line) < _LONGEST_TERM and not line.startswith("#") else []
            self._are_terms_used = False

    def context_of(self, at: int) -> str:
        start, end, _ = self._links[at]
        (line_start, line_end), (first, last) = self._line, self._line_links
        low, high = max(line_start, start - _BEFORE), min(line_end, end + _AFTER)
        linked = self._links[last].end - self._links[first].start
        lead_in = definition = ""
        if last - first > 2 and linked > (line_end - line_start) / 2:
            # In a run of links, as after a term in a book's index, the links say nothing about each other.
            lead_in = self._text[line_start : min(self._starts[first], line_start + _BEFORE)]
            low = max(low, self._links[at - 1].end) if at > first else start
            high = min(high, self._starts[at + 1]) if at < last else high
        elif at == last and line_end - end < 4 and start - line_start < 20:
            definition = self._definition(at)
        around = f"{lead_in} {self._text[low:start]} {self._text[end:high]} {definition} {self._above(start)}"
        return one_line(around, 500).strip("-*+|, ")

    def _definition(self, at: int) -> str:
        """Return the line after a link that stands alone, unless that line is the next entry."""
        line = _NEXT_LINE.match(self._text, self._line[1])
        is_entry = line and at + 1 < len(self._starts) and self._starts[at + 1] < line.start(1) + 12
        return line[1] if line and not is_entry else ""

    def _above(self, offset: int) -> str:
        if len(self._entries) > 1:
            return self._entries[-2][1]
        section = bisect_right(self._mark_starts, offset) - 1
        return self._marks[section].title[:_BEFORE] if section >= 0 else ""

    def _advance_to(self, offset: int) -> None:
        while self._line[1] < offset:
            start = self._line[1] + 1
            end = self._text.find("\n", start)
            self._line = (start, len(self._text) if end < 0 else end)
            if line := self._text[start : min(self._line[1], start + _RELATED)].rstrip():
                if self._is_index:
                    self._note_term(line)
                lead_in = _LEAD_IN.match(line)
                assert lead_in
                indent = len(lead_in[0]) if lead_in["number"] is None else 2 + lead_in["number"].count(".")
                self._entries = [each for each in self._entries if each[0] < indent]
                # A paragraph says nothing about the entries of a list that follows it.
                if indent:
                    self._entries.append((indent, line[lead_in.end() :]))
