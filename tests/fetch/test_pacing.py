"""Pacing in whole crawls: what reaches the window, Read the Docs, rate limits, and the contact address."""

import asyncio
import time
from contextlib import closing, nullcontext
from pathlib import Path

import pytest
from helpers import Answer, page, paths, run, tree_site, wait_until

from kbstore import FetchConfig, Request, UsageError
from kbstore.core.workers import WorkerPool
from kbstore.extract.formats.reader import Reading
from kbstore.fetch.credentials import Credentials
from kbstore.fetch.loader import LocalLoader
from kbstore.fetch.pacing import READ_THE_DOCS, HostSlots
from kbstore.fetch.signals import Signals, Timing
from kbstore.fetch.stalls import StallMeter
from kbstore.fetch.window import PUSHBACK


async def signals_from(url, **settings):
    config, seen = FetchConfig(**settings), []
    loader = LocalLoader(config, Credentials.gather(url, config)[1], Reading(None), workers := WorkerPool(1))
    await loader.load(Request(url), nullcontext(seen.append))
    await loader.close()
    await workers.close()
    return seen[0]


async def test_only_a_direct_connection_shows_that_an_address_is_private(serve):
    site = serve({"*": Answer(type="image/png")})
    direct = await signals_from(site.url())
    assert direct.is_private
    assert direct.timing.delay > 0
    assert not (await signals_from(site.url(), proxy=site.url(""))).is_private
    assert not (await signals_from(site.url(), is_public=lambda *_: True)).is_private


async def test_a_hit_counts_on_whichever_line_it_is(serve):
    marks = {"cache-status": '"Netlify Durable"; hit', "Cache-Status": '"Netlify Edge"; fwd=miss'}
    assert (await signals_from(serve({"/": Answer(headers=marks, type="image/png")}).url())).is_cached


async def test_a_challenge_narrows_the_window(serve):
    assert (await signals_from(serve({"/": Answer("", 403, {"cf-mitigated": "challenge"})}).url())).is_overloaded


async def test_a_blocked_event_loop_is_measured():
    with StallMeter().measure() as stalled:
        time.sleep(0.1)
        assert stalled() > 0.09
        await asyncio.sleep(0.01)
        assert stalled() > 0.09


async def most_in_flight(slots, signals):
    inside, peak = set(), 0

    async def request(number):
        nonlocal peak
        async with slots[number % len(slots)] as observe:
            inside.add(number)
            peak = max(peak, len(inside))
            for _ in range(200):
                await asyncio.sleep(0)
            observe(signals._replace(timing=Timing(0.05)))
            inside.remove(number)

    await asyncio.gather(*map(request, range(300)))
    return peak


@pytest.mark.parametrize(("concurrency", "most"), [(None, 32), (4, 4), (40, 40)])
async def test_a_slot_follows_the_window_unless_it_is_given_a_number(concurrency, most):
    with closing(HostSlots(FetchConfig(concurrency=concurrency))) as slots:
        assert await most_in_flight([slots.of("https://site.test")], Signals(is_cached=True)) == most


@pytest.mark.parametrize(
    ("origin", "concurrency", "most"),
    [
        ("https://site.test", None, 4),
        ("http://site.test", None, 4),
        ("https://other.test", None, 8),
        ("https://site.test", 6, 10),
    ],
)
async def test_crawls_that_run_together_share_a_host_unless_their_numbers_differ(origin, concurrency, most):
    with closing(HostSlots(FetchConfig())) as one, closing(HostSlots(FetchConfig(concurrency=concurrency))) as other:
        assert await most_in_flight([one.of("https://site.test"), other.of(origin)], Signals()) == most


async def test_a_host_that_was_closed_to_an_earlier_crawl_is_asked_again():
    with closing(HostSlots(FetchConfig())) as earlier:
        earlier.of("https://site.test").closed_because = "it asks for a pause"
    with closing(HostSlots(FetchConfig())) as later:
        assert later.of("https://site.test").closed_because is None


async def test_projects_on_read_the_docs_share_its_rate(serve, crawl):
    marks = {"X-RTD-Domain": "docs.test", "CF-Cache-Status": "MISS"}
    routes = {path: Answer(text, headers=marks) for path, text in tree_site(3).items()}
    sites = [serve(routes | {"*": Answer("", 404, marks)}) for _ in range(2)]
    await asyncio.gather(*(crawl(site.url()) for site in sites))
    # The first reply is what shows that a domain is on Read the Docs.
    times = sorted(each.time for site in sites for each in site.seen[1:])
    assert min(fourth - first for first, fourth in zip(times, times[3:], strict=False)) >= 1


# Earlier releases stored a concurrency of 4 with every crawl.
@pytest.mark.parametrize("options", [[], ["--concurrency", 4]])
def test_read_the_docs_gets_under_four_uncached_requests_a_second(serve, options):
    def served(number, text):
        return Answer(text, headers={"X-RTD-Domain": "docs.test", "CF-Cache-Status": "HIT" if number % 9 else "MISS"})

    site = serve({path: served(number, text) for number, (path, text) in enumerate(tree_site(40).items())})
    assert run("crawl", site.url(), *options).stderr.count("set KBSTORE_CONTACT") == 1
    cached = {path for path, answer in site.routes.items() if answer.headers["CF-Cache-Status"] == "HIT"}
    times = [each.time for each in site.seen if each.path not in cached]
    assert len(paths(site)) == 40
    assert min(fourth - first for first, fourth in zip(times, times[3:], strict=False)) >= 1


@pytest.mark.parametrize(
    ("origin", "delay", "limit"),
    [
        ("https://pip.readthedocs.io", 0, READ_THE_DOCS),
        ("https://pip.readthedocs.io", 0.1, "the delay of 0.1 s"),
        ("https://notreadthedocs.io", 0, None),
    ],
)
async def test_read_the_docs_is_known_by_name_and_a_given_delay_replaces_its_rate(origin, delay, limit):
    with closing(HostSlots(FetchConfig(delay=delay))) as slots:
        assert slots.of(origin).limit == limit


def test_progress_names_the_limit(serve, kb):
    site, updates = serve(tree_site(2) | {"/robots.txt": "User-agent: *\nCrawl-delay: 0.01"}), []
    kb.crawl(site.url(), on_progress=updates.append)
    assert updates[-1].limit == "the site's Crawl-delay of 0.01 s"


def test_progress_names_a_pause_while_no_round_ends(serve, kb, monkeypatch):
    def once_it_is_reported():
        wait_until(lambda: updates[-1].limit == PUSHBACK)
        return page("Home")

    monkeypatch.setattr("kbstore.crawl.loop.ROUND_SECONDS", 0.05)
    answers, updates = iter([lambda: Answer("", 429, {"Retry-After": "1"}), once_it_is_reported]), []
    kb.crawl(serve({"/": lambda _: next(answers)()}).url(), on_progress=updates.append)
    assert (0, PUSHBACK) in [(each.pages, each.limit) for each in updates]


async def test_a_403_is_a_rate_limit_only_with_retry_after(serve, crawl):
    answers = iter([Answer("", 403, {"Retry-After": "1"}), page("A")])
    site = serve({"/": page("Home", links=["/a", "/b"]), "/a": lambda _: next(answers), "/b": Answer("", 403)})
    await crawl(site.url())
    assert sorted(site.requested()) == ["/", "/a", "/a", "/b"]
    assert paths(site) == ["/", "/a"]
    first, second = (each.time for each in site.seen if each.path == "/a")
    assert second - first >= 1


def test_the_contact_is_sent_and_never_stored(serve, kb, monkeypatch):
    site = serve(tree_site(2))
    monkeypatch.setenv("KBSTORE_CONTACT", "ops@example.org")
    kb.crawl(site.url(), user_agent="mybot/1")
    kb.refresh()
    kb.close()
    assert {each.headers["User-Agent"] for each in site.seen} == {"mybot/1 (ops@example.org)"}
    assert b"ops@example.org" not in Path("kb.db").read_bytes()


@pytest.mark.parametrize("contact", ["a@b.test\r\nX-Key: 1", "zoë@b.test", "a) (b", "a" * 201])
def test_a_bad_contact_is_refused_before_anything_is_written(serve, kb, monkeypatch, contact):
    monkeypatch.setenv("KBSTORE_CONTACT", contact)
    with pytest.raises(UsageError, match="KBSTORE_CONTACT must be"):
        kb.crawl(serve().url())
    assert not Path("kb.db").exists()
