"""Limit the requests to one host: how many are in flight, and how soon each may start."""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from urllib.parse import urlsplit

from kbstore.core.config import FetchConfig
from kbstore.fetch.signals import Signals
from kbstore.fetch.window import PUSHBACK, Window

LONGEST_CRAWL_DELAY = 60.0
LONGEST_RETRY_AFTER = 600
_LONGEST_SLOWDOWN = 2.0
READ_THE_DOCS = "Read the Docs' rate limit"
_READ_THE_DOCS_DOMAINS = (".readthedocs.io", ".readthedocs.org", ".readthedocs-hosted.com", ".readthedocs.build")
# Read the Docs asks for under four requests a second, and does not count those that its cache answers.
_UNCACHED_A_SECOND = 3

# A request holds this while it runs, and reports its reply's signals to the function that it is given.
Slot = AbstractAsyncContextManager[Callable[[Signals], None]]


class HostClosedError(Exception):
    """The host has asked for a longer pause than a run waits."""


class HostSlot:
    """A context manager that a request holds while it runs. Entering waits for a free place and for any delay."""

    def __init__(self, origin: str, config: FetchConfig) -> None:
        self._config = config
        self._window = Window()
        self._crawl_delay = self._slowdown = 0.0
        self._is_read_the_docs = (urlsplit(origin).hostname or "").endswith(_READ_THE_DOCS_DOMAINS)
        self._uncached_at = deque([-math.inf] * _UNCACHED_A_SECOND, maxlen=_UNCACHED_A_SECOND)
        # Why no more requests may be made in this run.
        self.closed_because: str | None = None
        self._last_start = self._paused_until = -math.inf
        self._in_flight = self._waiting = 0
        # Requests queue for the lock, so only the first of them watches for a free place.
        self._queue = asyncio.Lock()
        self._place_freed = asyncio.Event()

    async def __aenter__(self) -> Callable[[Signals], None]:
        self._waiting += 1
        try:
            async with self._queue:
                await self._wait_until(lambda: max(self._next_place(), self._next_start()))
        finally:
            self._waiting -= 1
        self._in_flight += 1
        return self._observe

    async def __aexit__(self, *_: object) -> None:
        self._in_flight -= 1
        self._place_freed.set()

    @asynccontextmanager
    async def ahead_of_queue(self) -> AsyncIterator[Callable[[Signals], None]]:
        """Wait for pauses and delays, but not for a free place."""
        await self._wait_until(self._next_start)
        yield self._observe

    async def _wait_until(self, moment: Callable[[], float]) -> None:
        # The moment may move during the wait.
        while (wait := moment() - time.monotonic()) > 0:
            self._place_freed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(None if wait == math.inf else wait):
                    await self._place_freed.wait()
        if self.closed_because:
            raise HostClosedError(self.closed_because)
        self._last_start = time.monotonic()

    def _next_start(self) -> float:
        return max(self._paused_until, self._last_start + max(self._config.delay, self._crawl_delay, self._slowdown))

    def _next_place(self) -> float:
        if self._in_flight >= (self._config.concurrency or self._window.size):
            return math.inf
        if not self._counts_uncached:
            return -math.inf
        # Any request in flight may turn out to be uncached, and one that was keeps its place for a second more.
        return self._uncached_at[self._in_flight] + 1 if self._in_flight < _UNCACHED_A_SECOND else math.inf

    @property
    def _counts_uncached(self) -> bool:
        """A delay is the user's own choice of rate."""
        return self._is_read_the_docs and not self._config.delay

    @property
    def limit(self) -> str | None:
        """What holds the requests back, in words that follow "limited by"."""
        if self._slowdown or self._paused_until > time.monotonic():
            return PUSHBACK
        if self._crawl_delay > self._config.delay:
            return f"the site's Crawl-delay of {self._crawl_delay:g} s"
        if self._config.delay:
            return f"the delay of {self._config.delay:g} s"
        if self._counts_uncached:
            return READ_THE_DOCS
        if self._config.concurrency:
            return f"the concurrency of {self._config.concurrency}" if self._waiting else None
        return self._window.limit and f"{self._window.limit} ({self._window.size} at once)"

    def respect_crawl_delay(self, seconds: float) -> None:
        self._crawl_delay = min(seconds, LONGEST_CRAWL_DELAY)

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def _observe(self, signals: Signals) -> None:
        """Slow down when the host says that it is overloaded, and speed up again as it recovers."""
        self._window.observe(signals, is_full=self._waiting > 0 and self._in_flight > self._window.size // 2)
        self._is_read_the_docs |= signals.is_read_the_docs
        if not signals.is_cached:
            self._uncached_at.append(time.monotonic())
        if signals.pause is None:
            self._slowdown = self._slowdown * 0.7 if self._slowdown > 0.005 else 0.0
            return
        self._slowdown = min(_LONGEST_SLOWDOWN, max(0.05, self._slowdown * 2))
        if signals.pause > LONGEST_RETRY_AFTER:
            self.closed_because = f"the site asks for a pause of {signals.pause:,.0f} s"
        else:
            self.pause(signals.pause)
