"""Tables, lists of names and counts, as the reports word them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from kbstore.core.text import printable

_SHOWN_NAMES = 8


def table_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    cells = [list(header), *([cell_text(value) for value in row] for row in rows)]
    widths = [min(80, max(len(row[at]) for row in cells)) for at in range(len(header))]
    for row in cells:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def cell_text(value: object) -> str:
    text = "" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)
    return printable(text).replace("\n", "\\n")


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _SHOWN_NAMES:,} more (--json lists them)" if len(names) > _SHOWN_NAMES else ""
    return ", ".join(names[:_SHOWN_NAMES]) + more


def tally(counts: Mapping[str, int]) -> str:
    """Word counts as "3 added, 1 removed", without those that are 0."""
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
