"""Limit the rate of requests to one host."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

LONGEST_CRAWL_DELAY = 60.0
LONGEST_RETRY_AFTER = 600
_LONGEST_SLOWDOWN = 2.0


class HostClosedError(Exception):
    """The host has asked for a longer pause than a run waits."""


def retry_after_seconds(header: str | None) -> float | None:
    if not header:
        return None
    if header.strip().isdecimal():
        return float(header.strip()[:12])
    try:
        moment = parsedate_to_datetime(header)
        return max(0.0, (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
    except (ValueError, OverflowError):
        return None


class HostSlot:
    """A context manager that a request holds while it runs. Entering waits for a free place and for any delay."""

    def __init__(self, concurrency: int, delay: float) -> None:
        self._places = asyncio.Semaphore(concurrency)
        self._delay = delay
        self._slowdown = 0.0
        # Why no more requests may be made in this run.
        self.closed_because: str | None = None
        self._last_start = self._paused_until = float("-inf")

    async def __aenter__(self) -> None:
        await self._places.acquire()
        try:
            await self._wait_for_start()
        except BaseException:
            self._places.release()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._places.release()

    @asynccontextmanager
    async def ahead_of_queue(self) -> AsyncIterator[None]:
        """Wait for pauses and delays, but not for a free place."""
        await self._wait_for_start()
        yield

    async def _wait_for_start(self) -> None:
        # A pause may begin or grow during the wait.
        while (wait := self._next_start() - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        if self.closed_because:
            raise HostClosedError(self.closed_because)
        self._last_start = time.monotonic()

    def _next_start(self) -> float:
        return max(self._paused_until, self._last_start + max(self._delay, self._slowdown))

    def respect_crawl_delay(self, seconds: float) -> None:
        self._delay = max(self._delay, min(seconds, LONGEST_CRAWL_DELAY))

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def observe(self, status: int, retry_after: str | None) -> None:
        """Slow down when the host says that it is overloaded, and speed up again as it recovers."""
        if status in (429, 503):
            self._slowdown = min(_LONGEST_SLOWDOWN, max(0.05, self._slowdown * 2))
            if (wait := retry_after_seconds(retry_after) or 0) > LONGEST_RETRY_AFTER:
                self.closed_because = f"the site asks for a pause of {wait:,.0f} s"
            else:
                self.pause(wait)
        else:
            self._slowdown = self._slowdown * 0.7 if self._slowdown > 0.005 else 0.0
