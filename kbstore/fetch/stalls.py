"""Measure how long the event loop is kept from its sockets, so that the time is not blamed on a server."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_TICK = 0.005


class StallMeter:
    """Adds up how late a timer fires. The timer runs only while something is being measured."""

    def __init__(self) -> None:
        self._total = 0.0
        self._due: float | None = None
        self._users = 0

    @contextmanager
    def measure(self) -> Iterator[Callable[[], float]]:
        """Yield a function that gives the seconds for which the loop has stalled since."""
        self._users += 1
        if self._due is None:
            self._tick()
        before = self._read()
        try:
            yield lambda: self._read() - before
        finally:
            self._users -= 1

    def _read(self) -> float:
        return self._total + (0.0 if self._due is None else max(0.0, time.monotonic() - self._due))

    def _tick(self) -> None:
        self._total, self._due = self._read(), None
        if self._users:
            # Even an idle loop's timers are a little late, which is not a stall.
            self._due = time.monotonic() + 1.5 * _TICK
            asyncio.get_running_loop().call_later(_TICK, self._tick)
