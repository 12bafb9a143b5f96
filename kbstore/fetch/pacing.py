"""Limit the requests to one host: how many are in flight, and how soon each may start."""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import ClassVar
from urllib.parse import urlsplit

from kbstore.core.config import FetchConfig
from kbstore.core.urls import host_of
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


class _AllHosts:
    """What the slots in one event loop share. Read the Docs' rate is for a visitor, whichever projects it reads."""

    def __init__(self) -> None:
        self.place_freed = asyncio.Event()
        self.on_read_the_docs: set[HostSlot] = set()


class HostSlot:
    """A context manager that a request holds while it runs. Entering waits for a free place and for any delay."""

    def __init__(self, origin: str, config: FetchConfig, all_hosts: _AllHosts) -> None:
        self._config = config
        self._all_hosts = all_hosts
        self._window = Window()
        self._crawl_delay = self._slowdown = 0.0
        if (urlsplit(origin).hostname or "").endswith(_READ_THE_DOCS_DOMAINS):
            self._join_read_the_docs()
        self._uncached_at = deque([-math.inf] * _UNCACHED_A_SECOND, maxlen=_UNCACHED_A_SECOND)
        # Why no more requests may be made in this run.
        self.closed_because: str | None = None
        self._last_start = self._paused_until = -math.inf
        self._pause_cause = PUSHBACK
        self._in_flight = self._waiting = 0
        # Requests queue for the lock, so only the first of them watches for a free place.
        self._queue = asyncio.Lock()
        self._place_freed = all_hosts.place_freed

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
        projects = self._all_hosts.on_read_the_docs
        free = _UNCACHED_A_SECOND - sum(each._in_flight for each in projects)
        return sorted(at for each in projects for at in each._uncached_at)[-free] + 1 if free > 0 else math.inf

    def _join_read_the_docs(self) -> None:
        # A delay is the user's own choice of rate.
        if not self._config.delay:
            self._all_hosts.on_read_the_docs.add(self)

    @property
    def _counts_uncached(self) -> bool:
        return self in self._all_hosts.on_read_the_docs

    @property
    def limit(self) -> str | None:
        """What holds the requests back, in words that follow "limited by"."""
        if self._slowdown:
            return PUSHBACK
        if self._paused_until > time.monotonic():
            return self._pause_cause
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

    def pause(self, seconds: float, cause: str) -> None:
        self._pause_cause = cause
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def _observe(self, signals: Signals) -> None:
        """Slow down when the host says that it is overloaded, and speed up again as it recovers."""
        self._window.observe(signals, is_full=self._waiting > 0 and self._in_flight > self._window.size // 2)
        if signals.is_read_the_docs:
            self._join_read_the_docs()
        if not signals.is_cached:
            self._uncached_at.append(time.monotonic())
        if signals.pause is None:
            self._slowdown = self._slowdown * 0.7 if self._slowdown > 0.005 else 0.0
            return
        self._slowdown = min(_LONGEST_SLOWDOWN, max(0.05, self._slowdown * 2))
        if signals.pause > LONGEST_RETRY_AFTER:
            self.closed_because = f"the site asks for a pause of {signals.pause:,.0f} s"
        else:
            self.pause(signals.pause, PUSHBACK)


class HostSlots:
    """The slots of one crawl. Crawls that run together in an event loop, with the same settings, share a host's."""

    _running: ClassVar[list["HostSlots"]] = []

    def __init__(self, config: FetchConfig) -> None:
        self._config = config
        # With other settings, one crawl's number would not be obeyed, or would starve the other crawl.
        self._pace = (config.concurrency, config.delay, config.ignore_robots, config.user_agent)
        self._loop = asyncio.get_running_loop()
        self._slots: dict[str, HostSlot] = {}
        self._all_hosts: _AllHosts = next((each._all_hosts for each in self._neighbours()), _AllHosts())
        self._running.append(self)

    def close(self) -> None:
        self._running.remove(self)

    def of(self, origin: str) -> HostSlot:
        host = host_of(f"{origin}/")
        if host not in self._slots:
            shared = (each._slots.get(host) for each in self._neighbours() if each._pace == self._pace)
            self._slots[host] = next(filter(None, shared), None) or HostSlot(origin, self._config, self._all_hosts)
        return self._slots[host]

    def _neighbours(self) -> list["HostSlots"]:
        # Another thread may be changing the list.
        return [each for each in self._running.copy() if each._loop is self._loop]
