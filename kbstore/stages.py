"""Run several calls in step: each does its first stage, then each its second, and so on.

Reading a page runs more code than a processor's caches hold. When a dozen pages pass through one stage in a row, its
code stays there, and they take a fifth less time.
"""

from collections.abc import Callable, Iterable
from typing import TypeVar

from greenlet import getcurrent, greenlet

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class _Call(greenlet):
    """Tells these apart from the greenlets of other libraries."""


def next_stage() -> None:
    """Let the other calls catch up. Outside `map_in_step`, it does nothing."""
    if isinstance(call := getcurrent(), _Call) and call.parent:
        call.parent.switch()


def map_in_step(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    results: dict[int, _Result] = {}

    def run(position: int, item: _Item) -> None:
        results[position] = function(item)

    calls = []
    for numbered in enumerate(items):
        calls.append(_Call(run))
        calls[-1].switch(*numbered)
    while calls := [call for call in calls if not call.dead]:
        for call in calls:
            call.switch()
    return [results[position] for position in range(len(results))]
