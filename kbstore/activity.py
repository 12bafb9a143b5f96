"""Progress reports for long work. The library names an activity and its steps, and the command line shows them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

Show = Callable[[str], None]
_Item = TypeVar("_Item")
_REPORTED_EVERY = 100


def _ignore(_: str) -> None:
    pass


def no_status_line() -> AbstractContextManager[Show]:
    return nullcontext(_ignore)


# Opens a status line for one activity, and may be called from any thread. The command line replaces it.
watcher: Callable[[], AbstractContextManager[Show]] = no_status_line
_current: ContextVar[Show] = ContextVar("activity", default=_ignore)


@contextmanager
def activity(name: str) -> Iterator[None]:
    with watcher() as show:
        show(name)
        outer = _current.set(lambda step: show(f"{name}: {step}"))
        try:
            yield
        finally:
            _current.reset(outer)


def report_step(step: str) -> None:
    """Say how far the innermost activity has come."""
    _current.get()(step)


def counting(items: Iterable[_Item], noun: str, total: int | None = None) -> Iterator[_Item]:
    """Yield the items, and report their count as the step of the current activity."""
    for done, item in enumerate(items):
        if not done % _REPORTED_EVERY:
            report_step(f"{done:,} {noun}" if total is None else f"{done:,} of {total:,} {noun}")
        yield item
