"""Whether a request that failed is made again, and after what pause."""

import logging
from typing import Literal

from kbstore.fetch.loader import Reply
from kbstore.fetch.messages import Request
from kbstore.fetch.signals import is_rate_limit

_log = logging.getLogger(__name__)
FIRST_BACKOFF = 0.25

Failure = Literal["error", "timeout", "rate limit", "outage"]
# The pause before each further try, in units of FIRST_BACKOFF. A timeout is slow to repeat, while a rate limit or an
# outage is not the page's fault.
_PAUSES: dict[Failure, tuple[int, ...]] = {
    "error": (1, 4),
    "timeout": (2,),
    "rate limit": (1, 1, 2, 4, 8),
    "outage": (1, 1, 2, 4, 8),
}
# A crawl can do without maps and previews.
_PAUSES_IF_OPTIONAL: dict[Failure, tuple[int, ...]] = {"rate limit": (1,), "outage": (1,)}


def transient_failure(reply: Reply) -> Failure | None:
    """The kind of failure, if it is one that another try might not meet."""
    status = reply.response.status if reply.response else 0
    if reply.response and is_rate_limit(reply.response):
        return "rate limit"
    if reply.error and reply.error_kind != "final":
        return "timeout" if reply.error_kind == "timeout" else "error"
    return "error" if status >= 500 or status == 408 else None


class Retries:
    """The tries of one request. Each kind of failure has an allowance of its own."""

    def __init__(self, request: Request) -> None:
        self._url = request.url
        self._pauses = _PAUSES_IF_OPTIONAL if request.purpose in ("map", "preview") else _PAUSES
        self.failures: list[Failure] = []

    def pause_after(self, failure: Failure) -> float | None:
        """The seconds until the next try, or None to give up."""
        left = self._pauses.get(failure, ())[self.failures.count(failure) :]
        self.failures.append(failure)
        if not left:
            _log.info("%s: giving up after try %d (%s)", self._url, len(self.failures), failure)
            return None
        _log.info("%s: trying again in %g s (%s)", self._url, left[0] * FIRST_BACKOFF, failure)
        return left[0] * FIRST_BACKOFF
