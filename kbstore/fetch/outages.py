"""Tell a single page that fails from a whole site that is down."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Literal

from kbstore.fetch.loader import Reply
from kbstore.fetch.pacing import HostSlot
from kbstore.fetch.signals import is_overloaded

_log = logging.getLogger(__name__)
# How long a site that is down is waited for before the crawl ends as resumable.
OUTAGE_PATIENCE = 15.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 3.0
_MOST_FAILURES_IN_A_ROW = 10

# A site is "back" if it was down and has recovered.
Condition = Literal["up", "back", "down"]
Probe = Callable[[], Awaitable[Reply]]


class OfflineError(Exception):
    """The whole site is out of reach, for now."""


def _is_overloaded(reply: Reply) -> bool:
    return reply.response is not None and is_overloaded(reply.response)


class OutageWatch:
    """Watches one origin. Only a site that has answered before can have an outage."""

    def __init__(self, origin: str, slot: HostSlot, *, any_answer_will_do: bool) -> None:
        self._origin = origin
        self._slot = slot
        self._any_answer_will_do = any_answer_will_do
        self._has_answered = False
        self._failures_in_a_row = 0
        self.probing: asyncio.Task[Condition] | None = None

    def note_answer(self) -> None:
        self._has_answered, self._failures_in_a_row = True, 0

    def is_down_after(self, reply: Reply) -> bool:
        """Count a page that was given up. Many in a row mean an outage, even if a static robots.txt still answers."""
        if not self._has_answered or (reply.response and not _is_overloaded(reply)):
            return False
        self._failures_in_a_row += 1
        _log.info("%s: %d pages in a row have failed", self._origin, self._failures_in_a_row)
        return self._failures_in_a_row > _MOST_FAILURES_IN_A_ROW

    async def condition(self, failed: Reply, probe: Probe, *, is_first_try: bool) -> Condition:
        """Find out whether the site is up. All requests that fail together wait for the same probe."""
        is_suspect = failed.response is None or (_is_overloaded(failed) and not is_first_try)
        if not (self._has_answered and is_suspect):
            return "up"
        if self.probing is None or (self.probing.done() and self.probing.result() != "down"):
            self.probing = asyncio.create_task(self._wait_for_site(probe))
        return await asyncio.shield(self.probing)

    async def _wait_for_site(self, probe: Probe) -> Condition:
        deadline = time.monotonic() + OUTAGE_PATIENCE
        pause = 0.0
        while True:
            try:
                reply = await probe()
            except OfflineError:
                break
            if reply.response and (self._any_answer_will_do or not _is_overloaded(reply)):
                _log.info("%s: the site %s", self._origin, "is back" if pause else "answers, so the page is at fault")
                return "back" if pause else "up"
            if time.monotonic() > deadline:
                break
            pause = min(_LONGEST_PAUSE, pause * 2 or _FIRST_PAUSE)
            _log.info("%s: the site is out of reach; pausing for %g s", self._origin, pause)
            self._slot.pause(pause, "an outage")
        _log.info("%s: the site is lost", self._origin)
        return "down"
