"""Group lines into paragraphs, and find those that are headings: by bookmarks, by size, and as terms of a list."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from kbstore.extract.formats.pdf.lines import Line
from kbstore.extract.formats.pdf.navigation import title_key
from kbstore.extract.names import squeezed

# Bookmarks have the levels below these.
LARGE_TEXT_LEVEL, TERM_LEVEL = 20, 50
_LONGEST_HEADING = 150
_MOST_TERM_LINES = 10
# A term that recurs more often is a label, such as "Parameters".
_MOST_REPEATS = 4
_SENTENCE_ENDS = tuple(".:!?。")

# For a line, the level and title of each section that starts there. An empty title only closes a section.
Headings = dict[Line, list[tuple[int, str]]]


class Bookmark(NamedTuple):
    level: int
    title: str
    page: int
    y: float | None


class Usual(NamedTuple):
    """The usual size of the text, and the usual distance between its lines, in points."""

    size: float
    leading: float

    @property
    def heading_size(self) -> float:
        return 1.12 * self.size


def measure(lines: list[Line]) -> Usual:
    sizes: Counter[float] = Counter()
    for line in lines:
        sizes[line.size] += 1 if line.is_code or line.rows else len(line.text)
    size = max(sizes, key=sizes.__getitem__) or 1
    steps = Counter(
        round(2 * (one.y - other.y)) / 2 for one, other in pairwise(lines) if one.size == other.size == size
    )
    return Usual(
        size, max((step for step in steps if size < step < 2.5 * size), key=steps.__getitem__, default=size * 1.2)
    )


def bookmarked(pages: list[list[Line]], bookmarks: list[Bookmark]) -> Headings:
    """Put each bookmark at the line that has its title, or else at the first one below the place that it names."""
    headings: Headings = defaultdict(list)
    for level, title, page, y in bookmarks:
        below = [line for line in pages[page] if y is None or line.y <= y + line.size]
        # Some programs name the end of the page before.
        below = below or next(iter(pages[page + 1 : page + 2]), [])
        if line := _titled(below[:3], title) or _titled(pages[page], title) or next(iter(below), None):
            headings[line].append((level, title))
    return headings


def _titled(lines: list[Line], title: str) -> Line | None:
    """The line that is most like a title. The title may wrap, or text may follow it."""
    key, keys = title_key(title), {line: title_key(line.text) for line in lines if not line.is_navigation}
    alike = (line for line, own in keys.items() if own and (own.startswith(key) or key.startswith(own)))
    return max(alike, key=lambda line: (keys[line] == key, line.size), default=None)


def _starts_paragraph(before: Line, line: Line, usual: Usual) -> bool:
    if before.rows or line.rows or before.is_navigation != line.is_navigation:
        return True
    if line.is_navigation:
        return before.page != line.page
    if before.size != line.size and max(before.size, line.size) >= usual.heading_size:
        return True
    has_ended, step = before.text.endswith(_SENTENCE_ENDS), before.y - line.y
    if before.page != line.page or step < -usual.leading:
        # A sentence may go on in the next column or page.
        is_alike = abs(before.size - line.size) < 1 and before.is_code == line.is_code
        return has_ended or not (is_alike and line.text[0].islower()) or line.is_code
    is_moved = line.x > before.x + line.size / 2 or (bool(line.term) and line.x < before.x - 2 * line.size)
    return step > 1.15 * usual.leading * max(1, line.size / usual.size) or (
        has_ended and is_moved and not before.is_code
    )


def paragraphs_of(lines: list[Line], headings: Headings, usual: Usual) -> list[list[Line]]:
    paragraphs = [lines[:1]]
    for before, line in pairwise(lines):
        is_after_title = before in headings and title_key(headings[before][-1][1]) == title_key(before.text)
        # A paragraph is cited by the page on which it starts, so little of it may lie on the next.
        has_spilled = paragraphs[-1][0].page != before.page and (
            before.text.endswith(_SENTENCE_ENDS) or before.page != line.page
        )
        if line in headings or is_after_title or has_spilled or _starts_paragraph(before, line, usual):
            paragraphs.append([])
        paragraphs[-1].append(line)
    return paragraphs


def is_title(paragraph: list[Line], headings: Headings, usual: Usual) -> bool:
    """Whether the paragraph is nothing but a heading."""
    first, text = paragraph[0], " ".join(line.text for line in paragraph[:4])
    if first.rows or first.is_navigation or len(paragraph) > 3 or len(text) > _LONGEST_HEADING:
        return False
    if first in headings and title_key(text) == title_key(headings[first][-1][1]):
        return True
    return first.size >= usual.heading_size and len(squeezed(text)) > 2 and not text.endswith((".", ",", ";"))


def add_large_text(paragraphs: list[list[Line]], headings: Headings, usual: Usual) -> None:
    titles = [each for each in paragraphs if each[0] not in headings and is_title(each, headings, usual)]
    sizes = sorted({round(each[0].size) for each in titles}, reverse=True)
    for each in titles:
        level = min(LARGE_TEXT_LEVEL + sizes.index(round(each[0].size)), TERM_LEVEL - 1)
        headings[each[0]].append((level, " ".join(line.text for line in each)))


def _terms(paragraphs: list[list[Line]], usual: Usual) -> Iterator[tuple[Line, Line]]:
    """Each line that starts in bold or as code and has indented prose under it, with the first line of that prose."""
    for paragraph, following in zip(paragraphs, [*paragraphs[1:], []], strict=True):
        first, lines = paragraph[0], paragraph[:_MOST_TERM_LINES] + following[:2]
        if not any(map(str.isalpha, first.term)) or first.is_navigation or first.term.endswith(":"):
            continue
        for before, line, after in zip(lines, lines[1:], [*lines[2:], None], strict=False):
            if line.page != first.page or not 0 < before.y - line.y < 1.7 * usual.leading:
                break
            is_indented = 1 < (line.x - first.x) / usual.size < 12
            # An ordinary paragraph may have only its first line indented.
            goes_back = (
                after and not after.term and after.x < first.x + 1 and 0 < line.y - after.y < 1.1 * usual.leading
            )
            if is_indented and not (line.is_code or goes_back):
                yield first, line
            # A signature may wrap, and several terms may share one description.
            if not (line.is_code or (line.term and not is_indented)):
                break


def add_terms(paragraphs: list[list[Line]], headings: Headings, usual: Usual) -> None:
    """Give a section to each entry of a reference, such as a function or an option. It ends with its indentation."""
    terms = dict(_terms(paragraphs, usual))
    repeats = Counter(line.term for line in terms)
    edge = None
    for first, *_ in paragraphs:
        if first in headings:
            edge = None
        elif first in terms and repeats[first.term] <= _MOST_REPEATS:
            headings[first].append((TERM_LEVEL, first.term))
            # The first indented line may be the rest of a signature, which stands further right than the description.
            edge = first.x + min(0.6 * (terms[first].x - first.x), 2 * usual.size)
        elif edge is not None and first.x < edge and not first.is_navigation:
            headings[first].append((TERM_LEVEL, ""))
            edge = None
