"""Statements over many rows."""

import json
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, TypeVar

from sqlalchemy import Connection, Select, Table, column, func, select

_Item = TypeVar("_Item")
_ROWS_PER_STATEMENT = 250
_BATCH_LENGTH = 4 * 2**20
_ITEM_OVERHEAD = 4000


def batches(items: Iterable[_Item], size: int) -> Iterator[list[_Item]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def sized_batches(items: Iterable[_Item], length_of: Callable[[_Item], int]) -> Iterator[list[_Item]]:
    """Group items into batches that each hold a few megabytes of text."""
    batch: list[_Item] = []
    length = 0
    for item in items:
        batch.append(item)
        length += length_of(item) + _ITEM_OVERHEAD
        if length > _BATCH_LENGTH:
            yield batch
            batch, length = [], 0
    if batch:
        yield batch


def id_list(found: Iterable[int]) -> Sequence[int]:
    """For the ids of a whole site. An array takes eight bytes for each, and a list five times that."""
    return array("q", found)


def each_of(values: Iterable[object]) -> Select[Any]:
    """A subquery for `IN` that passes any number of values as one parameter."""
    return select(column("value")).select_from(func.json_each(json.dumps(list(values))))


def insert_rows(connection: Connection, table: Table, rows: Iterable[Sequence[object]], on_conflict: str = "") -> None:
    """Insert rows given in the order of the table's columns.

    Many rows go in one statement, since `executemany` gives up the GIL for each row, and then waits for it behind
    the crawler's busy event loop.
    """
    names = table.columns.keys()
    head = f"INSERT INTO {table.name} ({', '.join(names)}) VALUES "
    one_row = f"({','.join('?' * len(names))})"
    # Before SQLite 3.35, DO UPDATE must name the columns that conflict.
    key = f"({', '.join(table.primary_key.columns.keys())})" if on_conflict.startswith("DO UPDATE") else ""
    tail = f" ON CONFLICT {key} {on_conflict}" if on_conflict else ""
    for batch in batches(rows, _ROWS_PER_STATEMENT):
        connection.exec_driver_sql(head + ",".join([one_row] * len(batch)) + tail, tuple(chain.from_iterable(batch)))
