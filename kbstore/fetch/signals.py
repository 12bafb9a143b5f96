"""What one reply shows about the load on its server."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from kbstore.fetch.messages import Response

# Fastly, CloudFront and GitHub Pages use the first. Netlify uses the second, which is the standard one (RFC 9211).
_CACHE_MARKS = ("x-cache", "cache-status", "cf-cache-status", "x-vercel-cache", "akamai-cache-status", "x-cache-status")
# A hit such as `RefreshHit` or `TCP_REFRESH_HIT` has asked the origin server first, so it does not count.
_HIT = re.compile(r"\b(?:(?:tcp_(?:mem_|ims_)?)?hit(?!=\?0)|prerender)\b", re.IGNORECASE)
# Some caches count the wait for the origin server as age, so a few seconds of it prove nothing.
_AGE_OF_A_HIT = re.compile(r"[1-9]\d+")
# Cloudflare answers with 520 to 524 where another gateway would answer with 502 or 504.
_OVERLOADED = (502, 503, 504, *range(520, 525))


class Timing(NamedTuple):
    # Seconds until the reply's headers were read.
    delay: float
    # For up to this many of those seconds, the reply may have been waiting for this process.
    stalled: float = 0.0
    # The request was held back until earlier pages had been read.
    was_held: bool = False


class Signals(NamedTuple):
    # The server refused for now, or gave no answer.
    is_overloaded: bool = False
    # If the server asks for fewer requests, the seconds to wait first, which may be 0.
    pause: float | None = None
    # None if the reply does not say.
    is_cached: bool | None = None
    is_private: bool = False
    is_read_the_docs: bool = False
    # Only requests for pages are timed.
    timing: Timing | None = None
    # False for a redirect or an error. Its delay is not compared with a page's, since it may cost the server far less.
    is_page: bool = True


def signals_of(response: Response, timing: Timing | None) -> Signals:
    asks_to_slow_down = is_rate_limit(response) or response.status == 503
    return Signals(
        is_overloaded=is_overloaded(response),
        pause=(retry_after_seconds(response.headers.get("retry-after")) or 0.0) if asks_to_slow_down else None,
        is_cached=_is_cached(response.headers),
        is_private=response.is_private,
        # It sends these on its customers' own domains too.
        is_read_the_docs="x-rtd-domain" in response.headers or "x-rtd-project" in response.headers,
        timing=timing,
        is_page=response.status in (200, 304),
    )


def is_rate_limit(response: Response) -> bool:
    if response.status == 403:
        return retry_after_seconds(response.headers.get("retry-after")) is not None
    return response.status == 429


def is_overloaded(response: Response) -> bool:
    return is_rate_limit(response) or response.status in _OVERLOADED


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


def _is_cached(headers: Mapping[str, str]) -> bool | None:
    """A reply may pass several caches, and a hit in any of them spares the origin server."""
    if marks := [headers[name] for name in _CACHE_MARKS if name in headers]:
        return any(map(_HIT.search, marks))
    return True if _AGE_OF_A_HIT.fullmatch(headers.get("age", "")) else None
