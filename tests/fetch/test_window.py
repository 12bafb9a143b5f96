"""The window against a simulated server, on a simulated clock."""

import heapq
import itertools
import random
from statistics import mean, quantiles
from typing import NamedTuple

import pytest

from kbstore.fetch.messages import Response
from kbstore.fetch.signals import Signals, Timing, signals_of
from kbstore.fetch.window import AT_WIDEST, FAILURES, MACHINE, PUSHBACK, SLOWER, UNCACHED, Window

CACHE, PRIVATE, PUBLIC = Signals(is_cached=True), Signals(is_private=True), Signals()
REFUSED = Signals(is_overloaded=True, pause=0)


class Exchange(NamedTuple):
    delay: float
    size: int
    # How many of the requests in flight were the server's own work.
    uncached: int


def simulate(window, signals, count=2000, *, workers=1000, cost=0.05, stall=0.0, held=False, wanted=1000):
    """`signals` and `cost` may be functions. The client has at most `wanted` requests to make at a time."""
    now, free_at, flying, history = 0.0, [0.0] * workers, [], []
    order = itertools.count()
    for _ in range(count):
        while len(flying) < min(window.size, wanted):
            end = max(now, heapq.heappop(free_at)) + (cost() if callable(cost) else cost)
            heapq.heappush(free_at, end)
            heapq.heappush(flying, (end + stall, now, next(order), signals() if callable(signals) else signals))
        uncached = sum(not each[-1].is_cached for each in flying)
        now, started, _, reply = heapq.heappop(flying)
        window.observe(reply._replace(timing=Timing(now - started, stall, held)), is_full=wanted > window.size)
        history.append(Exchange(now - started, window.size, uncached))
    return history


def widened(signals=CACHE):
    simulate(window := Window(), signals, 200)
    assert (window.size, window.limit) == (32, AT_WIDEST)
    return window


@pytest.mark.parametrize("signals", [CACHE, PRIVATE])
def test_it_widens_while_the_delay_stays_flat(signals):
    assert {each.size for each in simulate(widened(signals), signals)} == {32}


@pytest.mark.parametrize("signals", [PUBLIC, Signals(is_cached=False), Signals(is_cached=False, is_private=True)])
def test_a_server_that_does_its_own_work_gets_four(signals):
    window = Window()
    assert {each.size for each in simulate(window, signals)} == {4}
    assert window.limit == UNCACHED


@pytest.mark.parametrize("signals", [CACHE, PRIVATE, PUBLIC])
@pytest.mark.parametrize("cost", [0.02, 0.05, 1.0])
@pytest.mark.parametrize("count", [40, 2000])
def test_three_workers_are_not_swamped(signals, cost, count):
    history = simulate(Window(), signals, count, workers=3, cost=cost)
    assert quantiles([each.delay for each in history], n=10)[-1] < 3.01 * cost
    assert max(each.size for each in history) <= 6


def test_a_stall_at_the_start_does_not_hide_a_small_server():
    simulate(window := Window(), PRIVATE, 20, workers=3, stall=0.3)
    assert max(each.size for each in simulate(window, PRIVATE, workers=3)) <= 6


def test_it_settles_near_the_number_of_workers():
    history = simulate(window := Window(), PRIVATE, workers=12)
    assert 11 < mean(each.size for each in history) < 18
    assert window.limit == SLOWER


@pytest.mark.parametrize(("signals", "least"), [(CACHE, 26), (PUBLIC, 3.6)])
def test_pages_of_uneven_cost_are_no_sign_of_load(signals, least):
    chance = random.Random(1)
    history = simulate(Window(), signals, 5000, cost=lambda: 0.05 * chance.lognormvariate(0, 0.3))
    assert mean(each.size for each in history) > least


def test_it_narrows_when_the_delay_grows_and_recovers():
    window = widened()
    assert simulate(window, CACHE, 64, workers=3)[-1].size < 32
    assert simulate(window, CACHE, 200, workers=3)[-1].size <= 6
    assert simulate(window, CACHE)[-1].size == 32


def test_a_lasting_change_of_delay_becomes_normal():
    assert simulate(widened(), CACHE, cost=0.3)[-1].size == 32


def test_refusals_halve_it_once_for_each_flight():
    window = widened()
    assert {each.size for each in simulate(window, REFUSED, 32)} == {16}
    assert (simulate(window, REFUSED, 40)[-1].size, window.limit) == (1, PUSHBACK)
    assert max(each.size for each in simulate(window, CACHE, 300)) == 4
    assert simulate(window, CACHE)[-1].size == 32


@pytest.mark.parametrize("share", [0.2, 0.5, 0.8])
def test_about_four_requests_get_past_a_partial_cache(share):
    chance = random.Random(1)
    history = simulate(Window(), lambda: Signals(is_cached=chance.random() < share))
    assert 2.5 < mean(each.uncached for each in history) < 4.5


@pytest.mark.parametrize("share", [0.02, 0.05])
def test_rare_misses_that_are_slow_do_not_fill_it(share):
    chance, upcoming = random.Random(1), []

    def cost():
        upcoming.append(Signals(is_cached=chance.random() > share))
        return 0.02 if upcoming[-1].is_cached else 2.0

    history = simulate(Window(), upcoming.pop, 6000, cost=cost)
    assert mean(each.uncached for each in history[1000:]) < 5


@pytest.mark.parametrize("status", [200, 301, 404, 500])
def test_it_narrows_within_one_flight_when_the_cache_runs_out_and_recovers(status):
    window, miss = widened(), signals_of(Response(status, {"CF-Cache-Status": "DYNAMIC"}), Timing(0.05))
    assert miss.timing
    assert simulate(window, miss, 32)[-1].size == 4
    assert simulate(window, CACHE, 600)[-1].size == 32


def test_quick_redirects_do_not_make_pages_seem_slow():
    simulate(window := widened(), CACHE._replace(is_page=False), 500, cost=0.001)
    assert {each.size for each in simulate(window, CACHE)} == {32}


@pytest.mark.parametrize(("status", "limit"), [(429, PUSHBACK), (503, PUSHBACK), (502, FAILURES), (522, FAILURES)])
def test_an_overloaded_server_halves_it(status, limit):
    (window := widened()).observe(signals_of(Response(status), None), is_full=True)
    assert (window.size, window.limit) == (16, limit)


def test_our_own_stalls_neither_narrow_nor_widen_it():
    window = widened()
    assert {each.size for each in simulate(window, CACHE, stall=0.2)} == {32}
    assert window.limit == MACHINE
    simulate(window := Window(), CACHE, 20)
    assert simulate(window, CACHE, stall=0.2)[-1].size < 10


@pytest.mark.parametrize(("client", "limit"), [({"wanted": 3}, None), ({"held": True}, MACHINE)])
def test_a_window_that_is_not_used_does_not_widen(client, limit):
    simulate(window := Window(), CACHE, **client)
    assert (window.size, window.limit) == (4, limit)


@pytest.mark.parametrize(
    ("name", "hits", "misses"),
    [
        ("CF-Cache-Status", ["HIT"], ["MISS", "DYNAMIC", "EXPIRED", "REVALIDATED", "UPDATING"]),
        ("X-Cache", ["HIT", "MISS, HIT"], ["MISS, MISS"]),
        ("X-Cache", ["Hit from cloudfront"], ["Miss from cloudfront", "RefreshHit from cloudfront"]),
        ("X-Cache", ["TCP_HIT from a23", "TCP_MEM_HIT"], ["TCP_MISS", "TCP_REFRESH_HIT", "TCP_REFRESH_FAIL_HIT"]),
        ("Akamai-Cache-Status", ["Miss from child, Hit from parent"], ["RefreshHit from child", "NotCacheable"]),
        ("X-Vercel-Cache", ["HIT", "PRERENDER"], ["MISS", "STALE"]),
        ("Cache-Status", ['"Netlify Edge"; hit', "a; hit; ttl=3, b; fwd=miss"], ["a; fwd=stale", "a; hit=?0"]),
    ],
)
def test_the_marks_of_caches(name, hits, misses):
    for value in (*hits, *misses):
        assert signals_of(Response(200, {name: value, "Age": "70"}), None).is_cached is (value in hits)


@pytest.mark.parametrize(("age", "is_cached"), [("120", True), ("0", None), ("2", None), ("soon", None)])
def test_an_age_marks_a_cache_that_has_no_other_mark(age, is_cached):
    assert signals_of(Response(200, {"Age": age}), None).is_cached is is_cached
