"""Whether a request that failed is made again, and after what pause."""

import logging
from typing import Literal

from kbstore.fetch.loader import Reply
from kbstore.fetch.messages import Request

_log = logging.getLogger(__name__)
FIRST_BACKOFF = 0.25

Setback = Literal["error", "timeout", "rate limit", "outage"]
# The pause before each further try, in units of FIRST_BACKOFF. A timeout is slow to repeat, and the last two setbacks
# say nothing against the page.
_PAUSES: dict[Setback, tuple[int, ...]] = {
    "error": (1, 4),
    "timeout": (2,),
    "rate limit": (1, 1, 2, 4, 8),
    "outage": (1, 1, 2, 4, 8),
}
# A crawl can do without maps and previews.
_PAUSES_IF_OPTIONAL: dict[Setback, tuple[int, ...]] = {"rate limit": (1,), "outage": (1,)}


def setback_of(reply: Reply) -> Setback | None:
    """None if another try would end the same way."""
    status = reply.response.status if reply.response else 0
    if status == 429:
        return "rate limit"
    if reply.error and reply.error_kind != "final":
        return "timeout" if reply.error_kind == "timeout" else "error"
    return "error" if status >= 500 or status == 408 else None


class Retries:
    """The tries of one request. Each kind of setback has an allowance of its own."""

    def __init__(self, request: Request) -> None:
        self._url = request.url
        self._pauses = _PAUSES_IF_OPTIONAL if request.purpose in ("map", "preview") else _PAUSES
        self.setbacks: list[Setback] = []

    def pause_after(self, setback: Setback) -> float | None:
        """The seconds until the next try, or None to give up."""
        left = self._pauses.get(setback, ())[self.setbacks.count(setback) :]
        self.setbacks.append(setback)
        if not left:
            _log.info("%s: giving up after try %d (%s)", self._url, len(self.setbacks), setback)
            return None
        _log.info("%s: trying again in %g s (%s)", self._url, left[0] * FIRST_BACKOFF, setback)
        return left[0] * FIRST_BACKOFF
