"""The rows of a spreadsheet or a CSV file as Markdown tables, each under its header."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise, zip_longest
from statistics import median_high
from typing import NamedTuple

from kbstore.core.content import Content, Mark, distinct_anchor
from kbstore.core.text import visible
from kbstore.errors import ContentError
from kbstore.extract.formats.converted import BLOCK_SIGN, CELL_BREAK, EMPHASIS
from kbstore.extract.formats.fences import inline_code
from kbstore.extract.formats.markdown import slug
from kbstore.extract.formats.reader import Parsed
from kbstore.extract.formats.table import MB
from kbstore.extract.secrets.credential_files import PASSWORD_COLUMNS

MOST_CELLS = 2_000_000
LARGEST_TEXT = 20 * MB
_SAMPLED_ROWS = 100
_NUMBER = re.compile(r"\W{0,3}\d")
# Under "Password", these say only whether one is needed.
_YES_OR_NO = re.compile(r"(?i).{0,3}|true|false|none|nein|required|optional")
_MAY_BE_MARKUP = re.compile(r"[\n|*`]|~~|<br>")
_BLOCK_START = re.compile(rf"{BLOCK_SIGN}|\|")

Row = list[str]


class Merged(str):
    """The text of a cell that is merged with the one on its left."""


class Sheet(NamedTuple):
    name: str
    rows: list[Row]


class _ListOfLoginsError(Exception):
    pass


def parse(sheets: Iterable[Sheet]) -> Parsed:
    """A sheet that lists logins is left out whole, since its passwords may be plain words that no rule would mask."""
    text, marks, used, unread = "", [], Counter[str](), {}
    for name, rows in sheets:
        try:
            body = "".join(block for table in _tables(rows) for block in _blocks(table))
        except _ListOfLoginsError:
            unread[slug(name)] = "secret"
            continue
        if name and body:
            marks.append(Mark(len(text), 1, name, distinct_anchor(slug(name), used)))
            text += f"# {_as_written(name)}\n\n"
        text += visible(body)
    if unread and not text:
        raise ContentError("secret")
    return Parsed(Content("doc", text.removesuffix("\n"), "", marks), unread=unread)


def check_size(rows: list[Row]) -> None:
    """Merged cells and short rows are filled in, so a small file can make a huge table."""
    if len(rows) * max(map(len, rows), default=0) > MOST_CELLS:
        raise ContentError(f"a table has over {MOST_CELLS:,} cells")
    if sum(sum(map(len, row)) for row in rows) > LARGEST_TEXT:
        raise ContentError(f"a table has over {LARGEST_TEXT // MB} MB of text")


def filled(row: Row) -> list[int]:
    """The positions of the cells that have a text of their own."""
    return [at for at, cell in enumerate(row) if cell and not isinstance(cell, Merged)]


def _numbers(row: Row) -> set[int]:
    return {at for at, cell in enumerate(row) if _NUMBER.match(cell)}


def _tables(rows: list[Row]) -> Iterator[list[Row]]:
    """Empty rows are dropped. A further table starts after one only if it has a header of its own."""
    table: list[Row] = []
    # Where a further table would start: after the last empty row, with any titles that follow that row.
    gap = None
    for row, following in pairwise([*rows, []]):
        if not any(row):
            gap = len(table) if gap is None else gap
            continue
        if gap is not None and len(filled(row)) > 1:
            if gap and _is_new_header(table[gap - 1], row, following):
                yield table[:gap]
                table = table[gap:]
            gap = None
        table.append(row)
    if table:
        yield table


def _is_new_header(before: Row, row: Row, following: Row) -> bool:
    """Whether the row has distinct words, with numbers under them. One word amid numbers is a value such as "n/a"."""
    words, numbers = [row[at] for at in filled(row)], _numbers(following)
    is_labels = len(set(words)) == len(words) and not _numbers(row) and numbers <= set(filled(row))
    return is_labels and bool(numbers) and (len(numbers) > 1 or numbers != _numbers(before))


def _header_position(rows: list[Row]) -> int:
    """The first row that is about as full as the usual one. Its corner may be empty. One column has no header."""
    counts = [len(filled(row)) for row in rows[:_SAMPLED_ROWS]]
    usual = median_high([count for count in counts if count > 1] or [0])
    is_full = (count > 1 and 1 + sum(map(bool, rows[at][1:])) >= 0.75 * usual for at, count in enumerate(counts))
    first = next((at for at, each in enumerate(is_full) if each), len(rows))
    if first + 1 < len(rows) and len({0, *filled(rows[first])}) < usual and not _has_groups(*rows[first : first + 2]):
        # A row with gaps is only a note above the table, if a full row of labels with numbers under it soon follows.
        for at in range(first + 1, min(first + 4, len(counts) - 1)):
            if counts[at] >= usual and not _numbers(rows[at]) and _numbers(rows[at + 1]):
                return at
    return first


def _has_groups(row: Row, below: Row) -> bool:
    """Whether a row's merged cells stand for groups of columns, which the row below names one by one."""
    merged = {at - 1 for at, cell in enumerate(row) if cell and isinstance(cell, Merged)}
    return bool(merged) and all(at in merged or below[at] in ("", row[at]) for at in filled(row))


def _blocks(rows: list[Row]) -> Iterator[str]:
    """Each row above the header is a paragraph."""
    rows = _without_empty_columns(rows)
    start = _header_position(rows)
    for row in rows[:start]:
        for line in filter(None, map(str.strip, " ".join(row[at] for at in filled(row)).split("\n"))):
            yield f"{inline_code(line) if _BLOCK_START.match(line) else _as_written(line)}\n\n"
    if start == len(rows):
        return
    header, *rows = _without_empty_columns(rows[start:])
    if rows and _has_groups(header, rows[0]):
        header = [" ".join(dict.fromkeys(filter(None, pair))) for pair in zip(header, rows.pop(0), strict=True)]
    passwords = (row[at] for at, name in enumerate(header) if name.lower() in PASSWORD_COLUMNS for row in rows)
    if not all(map(_YES_OR_NO.fullmatch, passwords)):
        raise _ListOfLoginsError
    yield from map(_line, [header, ["---"] * len(header), *rows])
    yield "\n"


def _without_empty_columns(rows: list[Row]) -> list[Row]:
    """All rows come out with the same length."""
    columns = [each for each in zip_longest(*rows, fillvalue="") if any(c and not isinstance(c, Merged) for c in each)]
    return list(map(list, zip(*columns, strict=True)))


def _line(row: Row) -> str:
    if _MAY_BE_MARKUP.search(" ".join(row)):
        lines = (filter(None, map(str.strip, cell.split("\n"))) for cell in row)
        row = [CELL_BREAK.join(map(_as_written, each)).replace("|", "\\|") for each in lines]
    return f"| {' | '.join(row)} |\n"


def _as_written(text: str) -> str:
    """Make code of a text whose own signs would be read as markup, since escapes would change it."""
    has_signs = CELL_BREAK in text or text.count("~~") > 1 or text.count("`") > 1 or EMPHASIS.search(text)
    return inline_code(text) if has_signs else text
