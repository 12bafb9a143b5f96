"""Find what only helps a reader to turn the pages: running headers and footers, the contents and indexes."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from kbstore.extract.formats.pdf.lines import Line, Page
from kbstore.extract.names import squeezed

_ROMAN = [tens + ones for tens in ("", "x", "xx", "xxx") for ones in ",i,ii,iii,iv,v,vi,vii,viii,ix".split(",")]
_NUMBER = r"(?:\d{1,5}|[ivx]{1,7})"
_NUMERAL = re.compile(rf"(?<![\w.]){_NUMBER}(?![\w.:])")
_NUMBERING = re.compile(r"(?:[^\W\d]+ (?=\w{1,3}[.:] |\d+ ))?(?:\d+|[A-Z]|[IVX]+)(?:\.\d+)*[.:]? ")
_LEADER = re.compile(r" ?[.·…](?: ?[.·…]){3,}+ ?")
_REFERENCE = re.compile(rf"(…|\. \.|,)? ({_NUMBER})(?:(?:, ?|[-–]){_NUMBER})*+,?$")
# Headers and footers lie within this share of a page's height from its edge.
_MARGIN = 0.2
_FEWEST_PAGES, _FEWEST_ENTRIES = 3, 5
# An entry may wrap, and a letter or a chapter's title may stand between two entries.
_LONGEST_GAP = 4
_LONGEST_LINE = 200


def title_key(title: str) -> str:
    """What titles are compared by: "Chapter 4: Limits" equals "4 LIMITS"."""
    numbering = _NUMBERING.match(title)
    return squeezed(title[numbering.end() :] if numbering else title)


def _value(number: str) -> int:
    return int(number) if number.isdecimal() else _ROMAN.index(number) if number in _ROMAN else 0


def _edge_lines(page: Page) -> Iterator[Line]:
    """The one or two rows at the top of a page, and those at its bottom, if a gap parts them from the rest."""
    reach = _MARGIN * (page.top - page.bottom)
    for edge in (page.top, page.bottom):
        inward = sorted(page.lines, key=lambda line: abs(line.y - edge))
        for at, line in enumerate(inward[:4], 1):
            if abs(line.y - edge) > reach or abs(line.y - inward[0].y) > 2 * line.size:
                break
            if at == len(inward) or abs(line.y - inward[at].y) > 1.7 * line.size:
                yield from inward[:at]
                break


def _without_page_numbers(lines: list[Line]) -> dict[Line, str]:
    """Each line that holds a page number, without it. Such a number trails the page's position by a fixed offset."""
    numbers = [(line, each, line.page + 1 - _value(each[0])) for line in lines for each in _NUMERAL.finditer(line.text)]
    counts = Counter(offset for *_, offset in numbers)
    rests: dict[Line, str] = {}
    for line, number, offset in sorted(numbers, key=lambda each: -counts[each[2]]):
        if offset >= 0 and counts[offset] >= _FEWEST_PAGES:
            rests.setdefault(line, line.text[: number.start()] + line.text[number.end() :])
    return rests


def _unchanging(lines: list[Line]) -> set[str]:
    """The texts that are the same on all odd or on all even pages. One that changes from page to page is content."""
    lines_a_page = len(lines) / len({line.page for line in lines})
    sides = ({line.text for line in lines if line.page % 2 == side} for side in (0, 1))
    counts = Counter(line.text for line in lines)
    return {text for texts in sides if len(texts) <= lines_a_page for text in texts if counts[text] > 1}


def drop_running_lines(pages: list[Page], titles: Collection[str], largest: float) -> None:
    """Drop page numbers, and headers and footers that repeat a title. Any other stays once, as navigation."""
    at_height = Counter(round(line.y) for page in pages for line in page.lines)
    margins = defaultdict(list)
    for line in (line for page in pages for line in _edge_lines(page) if line.size < largest):
        if len(line.text) <= _LONGEST_LINE and len(line.rows or ()) < _FEWEST_ENTRIES:
            margins[round(line.y)].append(line)
    dropped, seen = set(), {""}
    for height, lines in margins.items():
        rests, unchanging = _without_page_numbers(lines), _unchanging(lines)
        running = [line for line in lines if line in rests or line.text in unchanging or title_key(line.text) in titles]
        # A header is most of what stands at its height. If these lines are not, ordinary text starts there.
        if len({line.page for line in running}) < _FEWEST_PAGES or len(running) < 0.6 * at_height[height]:
            continue
        for line in running:
            rest = rests.get(line, line.text).strip()
            line.is_navigation = True
            if squeezed(rest) in seen or title_key(rest) in titles:
                dropped.add(line)
            seen.add(squeezed(rest))
    for page in pages:
        page.lines[:] = [line for line in page.lines if line not in dropped]


def _is_entry(line: Line, titles: Collection[str], page_count: int) -> bool:
    """Whether a line ends in a page's number, after a leader, a comma or a title."""
    if line.rows or line.text[-1] not in "0123456789ivx,":
        return False
    text = _LEADER.sub(" … ", line.text)[-_LONGEST_LINE:]
    found = _REFERENCE.search(text)
    if not (found and 0 < _value(found[2]) <= page_count):
        return False
    if found[1] == ",":
        return not line.is_code and any(map(str.isalpha, text))
    return bool(found[1]) or title_key(text[: found.start()]) in titles


def mark_listings(lines: list[Line], titles: Collection[str], page_count: int) -> None:
    """Mark the lines of the contents and of indexes, and shorten their leaders."""
    runs: list[list[int]] = []
    for at in (at for at, line in enumerate(lines) if _is_entry(line, titles, page_count)):
        if not runs or at - runs[-1][-1] > _LONGEST_GAP + 1:
            runs.append([])
        runs[-1].append(at)
    for run in runs:
        if len(run) >= max(_FEWEST_ENTRIES, (run[-1] - run[0]) / 2.5):
            for line in lines[run[0] : run[-1] + 1]:
                line.text, line.is_navigation = _LEADER.sub(" … ", line.text).strip(), True
