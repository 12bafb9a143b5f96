"""Find the rules that a page draws, and the tables that they make."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from ctypes import c_float
from typing import Any, NamedTuple

from pypdfium2 import raw

# Rules that are this many points apart touch.
_NEAR = 3
# A page with more rules, or a path with more segments, is a drawing.
MOST_RULES = 3000
_NARROWEST_GUTTER, _TALLEST_HEADER = 7, 60

# The x at which something starts and ends.
Extent = tuple[float, float]
# Gives the extents of the words between a lower and an upper y.
WordsBetween = Callable[[float, float], Iterable[Extent]]


class Rule(NamedTuple):
    """`at` is the y of a horizontal rule, or the x of a vertical one."""

    at: float
    start: float
    end: float
    is_vertical: bool

    def reaches(self, place: float) -> bool:
        return self.start - _NEAR <= place <= self.end + _NEAR


def rules_of(path: Any, turn: complex) -> Iterator[Rule]:
    """The straight, level or upright strokes of a path."""
    x, y, right, top, matrix = c_float(), c_float(), c_float(), c_float(), raw.FS_MATRIX()
    raw.FPDFPageObj_GetBounds(path, x, y, right, top)
    if min(right.value - x.value, top.value - y.value) < _NEAR - 1:
        yield from _rule(complex(x.value, y.value) * turn, complex(right.value, top.value) * turn)
    elif (count := raw.FPDFPath_CountSegments(path)) <= MOST_RULES:
        raw.FPDFPageObj_GetMatrix(path, matrix)
        across, up, shift = complex(matrix.a, matrix.b), complex(matrix.c, matrix.d), complex(matrix.e, matrix.f)
        last = 0j
        for segment in (raw.FPDFPath_GetPathSegment(path, at) for at in range(count)):
            raw.FPDFPathSegment_GetPoint(segment, x, y)
            point = (x.value * across + y.value * up + shift) * turn
            if raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_LINETO:
                yield from _rule(last, point)
            last = point


def _rule(one: complex, other: complex) -> Iterator[Rule]:
    middle, width, height = (one + other) / 2, abs(one.real - other.real), abs(one.imag - other.imag)
    if height < _NEAR - 1 <= width:
        yield Rule(middle.imag, middle.real - width / 2, middle.real + width / 2, False)
    elif width < _NEAR - 1 <= height:
        yield Rule(middle.real, middle.imag - height / 2, middle.imag + height / 2, True)


def _joined(rules: Iterable[Rule]) -> list[Rule]:
    """Make one rule of the pieces that continue each other, as the borders of cells do."""
    level, by_level = -float("inf"), defaultdict(list)
    for rule in sorted(rules):
        level = level if rule.at - level <= _NEAR else rule.at
        by_level[level].append(rule)
    joined: list[Rule] = []
    for level, pieces in by_level.items():
        for piece in sorted(pieces, key=lambda each: each.start):
            if joined and joined[-1].at == level and joined[-1].reaches(piece.start):
                joined[-1] = joined[-1]._replace(end=max(joined[-1].end, piece.end))
            else:
                joined.append(piece._replace(at=level))
    return joined


class Table:
    """A grid of rules, and the words that were put in its cells."""

    def __init__(self, across: list[Rule], upright: list[Rule]) -> None:
        self._heights, self._upright = sorted(rule.at for rule in across), sorted(upright, reverse=True)
        self.left, self._right = min(rule.start for rule in across), max(rule.end for rule in across)
        self._bottom, self.top = min(rule.start for rule in upright), max(rule.end for rule in upright)
        # For each space between two horizontal rules: each word's y, the x of the rule to its left, and its text.
        self._bands: dict[int, list[tuple[float, float, str]]] = defaultdict(list)

    def is_beside(self, y: float) -> bool:
        return self._bottom < y < self.top

    def add(self, origin: complex, word: str) -> bool:
        """Put a word in its cell, if it lies in the table. A cell of several columns counts as the first of them."""
        x, y = origin.real + 1, origin.imag + _NEAR
        if not (self.left < x < self._right and self.is_beside(y)):
            return False
        left = next((rule.at for rule in self._upright if rule.at < x and rule.start < y < rule.end), self.left)
        self._bands[bisect_left(self._heights, y)].append((y, left, word))
        return True

    def rows(self) -> list[list[str]]:
        """A cell's lines are parted by line breaks. Empty if the words make no table, as in a framed note."""
        bands = [words for _, words in sorted(self._bands.items(), reverse=True)]
        columns = sorted({left for words in bands for _, left, _ in words})
        first_lines = [sorted({round(y) for y, left, _ in words if left == columns[0]}) for words in bands]
        # Where most lines have no rule between them, each line of the first column starts a row.
        lines, words = max(zip(first_lines, bands, strict=True), key=lambda each: len(each[0]), default=([], []))
        beside = {round(y) for y, left, _ in words if left != columns[0]}
        is_ruled = 2 * len(lines) <= sum(map(len, first_lines)) or len(beside.intersection(lines)) <= len(lines) / 2
        rows = []
        for words, heights in zip(bands, first_lines, strict=True):
            starts = [] if is_ruled else heights[:-1]
            cells = [[""] * len(columns) for _ in range(len(starts) + 1)]
            last_y: dict[float, float] = {}
            for y, left, word in words:
                gap = "\n" if abs(last_y.get(left, y) - y) > 2 * _NEAR else " "
                cells[bisect_left(starts, y - _NEAR)][columns.index(left)] += gap + word
                last_y[left] = y
            rows += [[cell.strip() for cell in row] for row in reversed(cells) if any(row)]
        return rows if len(rows) > 1 and any(sum(map(bool, row)) > 1 for row in rows) else []


def tables_in(rules: list[Rule], words_between: WordsBetween) -> list[Table]:
    """Each set of rules that cross each other, unless it is a mere frame; and each stack of rules over columns."""
    upright = _joined(rule for rule in rules if rule.is_vertical)
    grids: list[tuple[list[Rule], set[Rule]]] = []
    stacks = defaultdict(list)
    for rule in _joined(rule for rule in rules if not rule.is_vertical):
        if crossed := {each for each in upright if rule.reaches(each.at) and each.reaches(rule.at)}:
            met = [grid for grid in grids if grid[1] & crossed]
            grids = [grid for grid in grids if not grid[1] & crossed]
            grids.append(
                ([rule, *(each for grid in met for each in grid[0])], crossed.union(*(each for _, each in met)))
            )
        else:
            stacks[round(rule.start), round(rule.end)].append(rule)
    tables = [Table(across, list(crossed)) for across, crossed in grids if _has_columns(across, crossed)]
    return tables + [table for stack in stacks.values() for table in _open_tables(stack[::-1], words_between)]


def _has_columns(across: list[Rule], upright: set[Rule]) -> bool:
    return any(rule.start + 3 * _NEAR < each.at < rule.end - 3 * _NEAR for rule in across for each in upright)


def _open_tables(stack: list[Rule], words_between: WordsBetween) -> Iterator[Table]:
    """Tables with only horizontal rules, given from the top. The header's gaps that stay empty part the columns."""
    first = 0
    if len(stack) > 1 and (height := stack[0].at - stack[1].at) < _TALLEST_HEADER / 2:
        # The header may have no rule above it.
        stack = [stack[0]._replace(at=stack[0].at + height), *stack]
    while first < len(stack) - 2:
        top, last = stack[first], first + 1
        width = [(top.start, top.end)] if top.at - stack[last].at < _TALLEST_HEADER else []
        gutters = width and _gaps_left(width, words_between(stack[last].at, top.at))
        gutters = [gap for gap in gutters if top.start < gap[0] and gap[1] < top.end]
        while gutters and last + 1 < len(stack):
            narrowed = [_gaps_left([gap], words_between(stack[last + 1].at, stack[last].at)) for gap in gutters]
            if not all(narrowed):
                break
            gutters, last = [max(gaps, key=lambda gap: gap[1] - gap[0]) for gaps in narrowed], last + 1
        if last > first + 1:
            upright = [Rule(sum(gap) / 2, stack[last].at, top.at, True) for gap in gutters]
            yield Table(stack[first : last + 1], upright)
        first = last


def _gaps_left(gaps: list[Extent], words: Iterable[Extent]) -> list[Extent]:
    for left, right in words:
        parts = (part for start, end in gaps for part in ((start, min(end, left)), (max(start, right), end)))
        if not (gaps := [(start, end) for start, end in parts if end - start >= _NARROWEST_GUTTER]):
            break
    return gaps
