"""CSV and TSV, with whichever separator the file uses."""

import csv
import re
from collections import Counter
from io import StringIO

from kbstore.extract.formats import sheets
from kbstore.extract.formats.reader import Body, Parsed

# The first one wins a tie, since a file with semicolons often has commas in its numbers.
_SEPARATORS = "\t;,|"
_DECLARED_SEPARATOR = re.compile(r'"?sep=([^\w\n" ])"?\n')
_SAMPLE = 20_000


def read(body: Body) -> Parsed:
    text = body.text()
    if declared := _DECLARED_SEPARATOR.match(text):
        rows = _rows(text[declared.end() :], declared[1])
    else:
        rows = _rows(text, _separator(text))
    sheets.check_size(rows)
    return sheets.parse([sheets.Sheet("", rows)])


def _separator(text: str) -> str:
    """The one that gives the most rows of equal length. `csv.Sniffer` is misled by titles and by decimal commas."""
    sample = text[:_SAMPLE]
    # A comma before a space is punctuation, unless little else separates the cells.
    counts = {each: _equal_rows(sample.replace(", ", " "), each) for each in _SEPARATORS}
    best = max(counts, key=counts.__getitem__)
    return best if 2 * counts[best] > _equal_rows(sample, ",") else ","


def _equal_rows(text: str, separator: str) -> int:
    lengths = Counter(len(row) for row in csv.reader(StringIO(text), delimiter=separator) if len(row) > 1)
    return max(lengths.values(), default=0)


def _rows(text: str, separator: str) -> list[list[str]]:
    try:
        records = csv.reader(StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
        return [[cell.strip() for cell in record] for record in records]
    except csv.Error:
        # A quotation mark that is part of a value must not swallow the lines after it.
        lines = text.split("\n")
        if len(lines) == 1:
            return [[cell.strip() for cell in text.split(separator)]]
        return [row for line in lines for row in _rows(line, separator) or [[]]]
