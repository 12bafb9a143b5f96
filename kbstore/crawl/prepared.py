"""Work on a page that may be done ahead of its round, while the round's other pages are still being read."""

from collections.abc import Callable
from typing import Generic, TypeVar

from kbstore.values import Page

_Result = TypeVar("_Result")


class Prepared(Generic[_Result]):
    """The work must depend on the page alone, so that it does not matter whether it was done ahead."""

    def __init__(self, work: Callable[[Page], _Result]) -> None:
        self._work = work
        self._done: dict[str, tuple[Page, _Result]] = {}

    def prepare(self, page: Page) -> None:
        if page.content:
            self._done[page.url] = page, self._work(page)

    def take(self, page: Page) -> _Result:
        done = self._done.pop(page.url, None)
        return done[1] if done and done[0] is page else self._work(page)

    def forget(self) -> None:
        """Not every page that was read is stored."""
        self._done.clear()
