"""Pacing in whole crawls: what reaches the window, Read the Docs, rate limits, and the contact address."""

import asyncio
import time
from contextlib import nullcontext
from pathlib import Path

import pytest
from helpers import Answer, page, paths, run, tree_site

from kbstore import FetchConfig, Request, UsageError
from kbstore.core.workers import WorkerPool
from kbstore.extract.formats.reader import Reading
from kbstore.fetch.credentials import Credentials
from kbstore.fetch.loader import LocalLoader
from kbstore.fetch.pacing import READ_THE_DOCS, HostSlot
from kbstore.fetch.signals import Signals, Timing
from kbstore.fetch.stalls import StallMeter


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


async def test_a_blocked_event_loop_is_measured():
    with StallMeter().measure() as stalled:
        time.sleep(0.1)
        assert stalled() > 0.09
        await asyncio.sleep(0.01)
        assert stalled() > 0.09


@pytest.mark.parametrize(("concurrency", "most"), [(None, 32), (4, 4), (40, 40)])
async def test_a_slot_follows_the_window_unless_it_is_given_a_number(concurrency, most):
    slot, inside, peak = HostSlot("https://site.test", FetchConfig(concurrency=concurrency)), set(), 0

    async def request(number):
        nonlocal peak
        async with slot as observe:
            inside.add(number)
            peak = max(peak, len(inside))
            for _ in range(200):
                await asyncio.sleep(0)
            observe(Signals(is_cached=True, timing=Timing(0.05)))
            inside.remove(number)

    await asyncio.gather(*map(request, range(300)))
    assert peak == most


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
def test_read_the_docs_is_known_by_name_and_a_given_delay_replaces_its_rate(origin, delay, limit):
    assert HostSlot(origin, FetchConfig(delay=delay)).limit == limit


def test_progress_names_the_limit(serve, kb):
    site, updates = serve(tree_site(2) | {"/robots.txt": "User-agent: *\nCrawl-delay: 0.01"}), []
    kb.crawl(site.url(), on_progress=updates.append)
    assert updates[-1].limit == "the site's Crawl-delay of 0.01 s"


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
