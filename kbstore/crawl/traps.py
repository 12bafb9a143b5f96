"""Recognise endless URL spaces, so that a crawl with no page limit ends."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import date
from functools import lru_cache
from itertools import count

from kbstore.core.urls import folder_of, path_of
from kbstore.core.values import Page

MOST_SEGMENTS = 30
MOST_REPEATS = 3
# Pages of one URL shape that differ only in numbers and dates, after which they stop leading to more of that shape.
# Reports are of days that have passed, while a calendar runs on into the future.
FUTURE_LOOKALIKES = 20
OTHER_LOOKALIKES = 1000
# A trap keeps repeating itself, so it is enough to remember the pages that were seen last.
_REMEMBERED_PAGES = 10_000

_VARIABLE = re.compile(r"(?<==)[^&]*|[^\W_]*\d[^\W_]*")
_YEAR = re.compile(r"(?<!\d)(2[01]\d\d)[-/]\d\d?(?!\d)|[?&]year=(\d{4})", re.IGNORECASE)
_WORD = re.compile(r"\b[^\W\d]+\b")
_DATE_WORDS = tuple("jan feb mar apr may jun jul aug sep oct nov dec mon tue wed thu fri sat sun".split())


def _words_but_dates(text: str) -> frozenset[str]:
    """Equal for texts that differ only in numbers and dates."""
    return frozenset(word for word in set(_WORD.findall(text.lower())) if not word.startswith(_DATE_WORDS))


def _shape(url: str) -> str:
    return _VARIABLE.sub("#", url[url.index("/", 8) :])


def _is_of_a_later_year(url: str) -> bool:
    match = _YEAR.search(url)
    return match is not None and int(match[1] or match[2]) > date.today().year + 1


def _repeats(url: str) -> bool:
    segments = path_of(url).split("/")
    if len(segments) > MOST_SEGMENTS or url.count("&") > MOST_SEGMENTS:
        return True
    return len(segments) - len(set(segments)) >= MOST_REPEATS and max(Counter(segments).values()) > MOST_REPEATS


class TrapGuard:
    def __init__(self) -> None:
        self._lookalike_counter: Callable[[int], Iterator[int]] = lru_cache(_REMEMBERED_PAGES)(lambda key: count(1))
        self._folders_with_text: Callable[[int], list[str]] = lru_cache(_REMEMBERED_PAGES)(lambda digest: [])

    def trap_test_for(self, page: Page) -> Callable[[str], bool]:
        """A test of whether a link on this page leads into a trap."""
        if self._mirrors_its_ancestors(page):
            return lambda url: True
        shape = _shape(page.url)
        if "#" not in shape or len(page.document.chunks) > 8:
            return _repeats
        is_future = _is_of_a_later_year(page.url)
        key = hash((shape, is_future, _words_but_dates(page.content)))
        if next(self._lookalike_counter(key)) <= (FUTURE_LOOKALIKES if is_future else OTHER_LOOKALIKES):
            return _repeats
        return lambda url: _shape(url) == shape or _repeats(url)

    def _mirrors_its_ancestors(self, page: Page) -> bool:
        """A server that answers every path with one page makes its relative links lead ever deeper."""
        folder = folder_of(page.url)
        earlier = self._folders_with_text(page.document.text_digest)
        if sum(folder.startswith(other) and folder != other for other in earlier) >= 2:
            return True
        if len(earlier) < 200 and folder not in earlier:
            earlier.append(folder)
        return False
