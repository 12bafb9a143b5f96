"""Read a page as lines, in PDFium's order. A ruled table is one line."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pypdfium2
from pypdfium2 import raw

from kbstore.extract.formats.pdf.glyphs import Glyphs
from kbstore.extract.formats.pdf.tables import MOST_RULES, Extent, Rule, Table, rules_of, tables_in

_WORD = re.compile("[^ ]+")
_WIDEST_UNDERSCORE = 9
# The indexes at which a line starts and ends, and the origin of its first character.
_Span = tuple[int, int, complex]


@dataclass(slots=True, eq=False)
class Line:
    text: str
    # Counted from 0.
    page: int
    x: float
    y: float
    size: float
    # The words in a bold or monospaced font that it starts with.
    term: str = ""
    is_code: bool = False
    rows: list[list[str]] | None = None
    # Whether it belongs to the contents or an index, or is a running header or footer.
    is_navigation: bool = False


class Page(NamedTuple):
    lines: list[Line]
    has_picture: bool
    bottom: float
    top: float


def read_page(page: pypdfium2.PdfPage, number: int, *, lacks_spaces: bool) -> Page:
    glyphs = Glyphs(page)
    rules, has_picture = _drawings(page, glyphs)
    bars = defaultdict(list)
    for rule in sorted(rules, key=lambda each: each.start):
        if not rule.is_vertical and rule.end - rule.start < _WIDEST_UNDERSCORE:
            bars[round(rule.at)].append((rule.start, rule.end))
    spans = [(start, end, glyphs.origin(start)) for start, end in glyphs.lines]
    for start, end, origin in spans if bars or lacks_spaces else ():
        on_baseline = [bar for step in (-1, 0, 1) for bar in bars.get(round(origin.imag) + step, ())]
        if on_baseline or lacks_spaces:
            glyphs.fill_gaps(start, end, on_baseline)

    lines: list[Line] = []
    taken = _fill_tables(glyphs, spans, tables_in(rules, partial(_words_between, glyphs, spans)))
    placed = set()
    for start, end, origin in spans:
        table, text = taken.get(start) or (None, glyphs.text(start, end))
        size = min(glyphs.size(start), glyphs.size(end - 1))
        if table and table not in placed:
            placed.add(table)
            rows = table.rows()
            lines.append(Line(" ".join(map(" ".join, rows)), number, table.left, table.top, size, rows=rows))
        if text := text.strip():
            _add(lines, Line(text, number, origin.real, origin.imag, size, *_style(glyphs, start, end)))
    left, bottom, right, top = page.get_bbox()
    return Page(
        lines, has_picture, *sorted((each * glyphs.turn).imag for each in (left + bottom * 1j, right + top * 1j))
    )


def _add(lines: list[Line], line: Line) -> None:
    """PDFium breaks a line at a superscript or subscript. Join its pieces, at the height of the longest."""
    last = lines[-1] if lines else None
    if not last or last.rows or line.x <= last.x or abs(line.y - last.y) > 0.6 * max(last.size, line.size):
        return lines.append(line)
    if len(line.text) > len(last.text):
        last.y, last.size = line.y, line.size
    last.text += f" {line.text}"
    last.is_code &= line.is_code
    return None


def _drawings(page: pypdfium2.PdfPage, glyphs: Glyphs) -> tuple[list[Rule], bool]:
    """The page's rules, and whether it shows something that may be text and cannot be read."""
    handle, rules, has_picture = page.raw, list[Rule](), False
    for at in range(raw.FPDFPage_CountObjects(handle)):
        kind = raw.FPDFPageObj_GetType(drawn := raw.FPDFPage_GetObject(handle, at))
        if kind == raw.FPDF_PAGEOBJ_PATH and glyphs.lines:
            rules += rules_of(drawn, glyphs.turn) if len(rules) <= MOST_RULES else ()
        elif kind != raw.FPDF_PAGEOBJ_TEXT:
            has_picture = True
    return rules if len(rules) <= MOST_RULES else [], has_picture


def _words_between(glyphs: Glyphs, spans: list[_Span], bottom: float, top: float) -> Iterator[Extent]:
    for start, end, origin in spans:
        for word in _WORD.finditer(glyphs.found, start, end) if bottom < origin.imag < top else ():
            # A word takes some room after it, so that the spaces of a large font part no columns.
            yield glyphs.extent(word.start())[0], glyphs.extent(word.end() - 1)[1] + glyphs.size(start) / 3


def _fill_tables(glyphs: Glyphs, spans: list[_Span], tables: list[Table]) -> dict[int, tuple[Table, str]]:
    """Give the tables their words. Returns, by its start, each line's table and the words that lie outside it."""
    taken: dict[int, tuple[Table, str]] = {}
    # The smaller of two nested grids is the table, and the larger may be a page's border.
    for table in sorted(tables, key=lambda each: each.top):
        own = {}
        for start, end, origin in spans:
            if start not in taken and table.is_beside(origin.imag):
                words = [(word.start(), glyphs.text(*word.span())) for word in _WORD.finditer(glyphs.found, start, end)]
                outside = [word for at, word in words if not table.add(glyphs.origin(at), word)]
                if len(outside) < len(words):
                    own[start] = table, " ".join(outside)
        if table.rows():
            taken |= own
    return taken


def _style(glyphs: Glyphs, start: int, end: int) -> tuple[str, bool]:
    """The line's term, and whether all of it is monospaced."""
    term_end, is_term, is_code = start, True, True
    for word in _WORD.finditer(glyphs.found, start, end):
        font = glyphs.font(word.start())
        is_code &= font.is_monospaced
        is_term &= (font.is_monospaced or font.is_bold) and (word.start() == start or not font.is_italic)
        if is_term:
            term_end = word.end()
        elif not is_code:
            break
    return glyphs.text(start, term_end).strip() if term_end > start else "", is_code
