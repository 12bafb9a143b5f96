"""How many requests one host gets at once. The window follows the host's replies, and reads no clock."""

from collections import deque
from collections.abc import Iterable, Sequence

from kbstore.fetch.signals import Signals, Timing

# A public server that does its own work gets this many at most. Every host starts with it.
USUAL = 4
WIDEST = 32
# The window is judged after each batch: as many replies as it is wide, and at least this many.
_SMALLEST_BATCH = 8
# After narrowing, it rests for some batches before it passes USUAL again. Each rest is twice as long as the last.
_REST_AFTER_OVERLOAD, _LONGEST_REST = 8, 64
# A cache's misses are counted over this many replies, since even rare ones fill the window if they are slow.
_REMEMBERED_REPLIES = 512

MACHINE = "this machine"
PUSHBACK = "the server's request to slow down"
FAILURES = "failed requests"
SLOWER = "the server's speed"
UNCACHED = "courtesy to an uncached server"
AT_WIDEST = "the most that a host gets"


def _median(values: Iterable[float]) -> float:
    ordered = sorted(values)
    return ordered[len(ordered) // 2]


def _is_flat(delay: float, normal: float) -> bool:
    """The fixed allowance, here and below, is for the jitter of very quick replies."""
    return delay <= 1.2 * normal + 0.005


def _has_grown(delay: float, normal: float) -> bool:
    return delay > 1.3 * normal + 0.01


def _size_for(replies: Sequence[tuple[float, bool]]) -> int:
    """The size at which USUAL requests, on average, are with the server behind the cache."""
    own_work = sum(delay for delay, is_own_work in replies if is_own_work)
    share = own_work / sum(delay for delay, _ in replies) if own_work else 0
    return WIDEST if share * WIDEST <= USUAL else round(USUAL / share)


class Window:
    def __init__(self) -> None:
        self.size = USUAL
        # What keeps it from being wider, if anything does.
        self.limit: str | None = None
        # The latest delays, each with whether the reply was a public server's own work.
        self._recent: deque[tuple[float, bool]] = deque(maxlen=_REMEMBERED_REPLIES)
        self._batch: list[tuple[Timing, bool]] = []
        self._was_full = False
        # A cache and the server behind it each have a normal delay of their own.
        self._normal_delays: dict[bool, float] = {}
        # Requests that were sent before the last change say nothing about the new size.
        self._replies_to_skip = 0
        self._was_overloaded = False
        self._rest = self._last_rest = 0

    def observe(self, signals: Signals, *, is_full: bool) -> None:
        """Take in one reply. The window is full if other requests are waiting for a place."""
        is_stale = self._replies_to_skip > 0
        self._replies_to_skip -= is_stale
        if signals.is_overloaded:
            # Requests that were in flight together are often refused together, which counts once.
            if not (is_stale and self._was_overloaded):
                limit = FAILURES if signals.pause is None else PUSHBACK
                self._narrow(max(1, self.size // 2), limit, _REST_AFTER_OVERLOAD)
                self._was_overloaded = True
        elif signals.timing:
            # A private address that reports a cache miss may be a gateway to someone else's server.
            is_own_work = not (signals.is_private if signals.is_cached is None else signals.is_cached)
            self._recent.append((signals.timing.delay, is_own_work))
            if is_own_work and self.size > USUAL and self.size > (ceiling := self._ceiling()):
                self.size, self.limit = ceiling, UNCACHED
            if signals.is_page and not is_stale:
                self._batch.append((signals.timing, bool(signals.is_cached)))
                self._was_full |= is_full
            if len(self._batch) >= max(_SMALLEST_BATCH, self.size):
                self._judge_batch()

    def _ceiling(self) -> int:
        """The last flight alone shows soonest that the cache has run out."""
        return min(_size_for(self._recent), _size_for(list(self._recent)[-WIDEST:]))

    def _judge_batch(self) -> None:
        is_cached = 2 * sum(is_cached for _, is_cached in self._batch) > len(self._batch)
        timings = [timing for timing, kind in self._batch if kind == is_cached]
        was_full, self._batch, self._was_full = self._was_full, [], False
        # The server's delay lies between these two. Where they disagree, the window stays as it is.
        at_most = _median(timing.delay for timing in timings)
        at_least = _median(timing.delay - timing.stalled for timing in timings)
        if is_cached not in self._normal_delays and not _is_flat(at_most, at_least):
            self.limit = MACHINE
            return
        normal = self._normal_delays.setdefault(is_cached, at_most)
        # The normal delay rises only while the window is too narrow to be the cause.
        target = min(at_most, max(normal, at_least) if self.size <= USUAL else normal)
        self._normal_delays[is_cached] += (target - normal) / 4
        self._rest = max(0, self._rest - 1)
        if _has_grown(at_least, normal):
            self._narrow(min(self.size, max(2, round(self.size * 2 / 3))), SLOWER, 1)
        elif any(timing.was_held for timing in timings):
            self.limit = MACHINE
        elif not was_full:
            self.limit = None
        elif not _is_flat(at_most, normal):
            self.limit = MACHINE if _is_flat(at_least, normal) else SLOWER
        else:
            self._widen()

    def _narrow(self, size: int, limit: str, shortest_rest: int) -> None:
        self._rest = self._last_rest = min(_LONGEST_REST, max(shortest_rest, 2 * self._last_rest))
        self._resize(size)
        self.limit = limit

    def _widen(self) -> None:
        ceiling = self._ceiling()
        if (size := min(USUAL if self._rest else ceiling, self.size + max(1, self.size // 2))) > self.size:
            self._resize(size)
        if self.size == WIDEST:
            self.limit, self._last_rest = AT_WIDEST, 0
        elif self.size >= ceiling:
            self.limit = UNCACHED
        elif not self._rest:
            self.limit = None

    def _resize(self, size: int) -> None:
        self._replies_to_skip, self.size = self.size - 1, size
        self._batch, self._was_overloaded = [], False
