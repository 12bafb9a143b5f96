"""The statistical strategy, against values worked out on paper."""

import math
from threading import Event
from types import SimpleNamespace

import pytest
from helpers import column, filler, page, tree_site

from kbstore import AdaptiveConfig
from kbstore.core.content import Content
from kbstore.core.values import Link, Page
from kbstore.crawl.strategies.statistical import StatisticalStrategy
from kbstore.extract.chunker import analyse

TEXTS = ("red red green blue cyan", "red green pink", "gold red")
LINKS = [Link("http://s/a", "red gold"), Link("http://s/b", "teal navy"), Link("http://s/docs/api/c", "blue teal")]


async def strategy_after(texts, query="red gold", **settings):
    async def previews(urls):
        return {}

    strategy = StatisticalStrategy()
    await strategy.start(
        SimpleNamespace(
            query=query, language="english", config=AdaptiveConfig(**settings), previews=previews, recall={}.get
        )
    )
    await strategy.take_in([Page(f"http://s/{n}", analyse(Content("doc", text))) for n, text in enumerate(texts)])
    return strategy


async def test_the_three_layers():
    found = await (await strategy_after(TEXTS)).assess()
    # red: on 3 of 3 pages, and the most frequent term (4). gold: on 1 page, once.
    red, gold = 1.5, (1 + 0.5 * math.log(2) / math.log(5)) / 3
    coverage = math.sqrt((red + gold) / 2)
    consistency = (2 / 5 + 1 / 5 + 1 / 4) / 3
    saturation = 1 - 1 / 4
    assert (found.coverage, found.consistency, found.saturation) == pytest.approx((coverage, consistency, saturation))
    assert found.confidence == pytest.approx(0.4 * coverage + 0.3 * consistency + 0.3 * saturation)
    weights = {"coverage_weight": 0.1, "consistency_weight": 0.2, "saturation_weight": 0.7}
    reweighted = await (await strategy_after(TEXTS, **weights)).assess()
    assert reweighted.confidence == pytest.approx(0.1 * coverage + 0.2 * consistency + 0.7 * saturation)


async def test_a_single_page():
    found = await (await strategy_after(TEXTS[:1], "red")).assess()
    assert (found.coverage, found.consistency, found.saturation, found.confidence) == pytest.approx((1, 1, 0, 0.7))


async def test_consistency_is_sampled_on_many_pages():
    found = await (await strategy_after([f"shared word{n}x" for n in range(400)])).assess()
    assert found.consistency == pytest.approx(1 / 3)


@pytest.mark.parametrize("weights", [(0.5, 0.3, 0.2), (0, 1, 0), (0, 0, 1)])
async def test_link_scores(weights):
    names = ("relevance_weight", "novelty_weight", "authority_weight")
    strategy = await strategy_after(TEXTS, **dict(zip(names, weights, strict=True)))
    scores = {choice.url: choice.score for choice in await strategy.rank_links({link.url: link for link in LINKS})}
    parts = [(1, 0, 0.5), (0, 1, 0.5), (0, 0.5, 0.9)]
    expected = [sum(weight * part for weight, part in zip(weights, each, strict=True)) for each in parts]
    assert [scores[link.url] for link in LINKS] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"confidence_threshold": 0.2}, "confident"),
        ({"saturation_threshold": 0}, "saturated"),
        ({"min_gain_threshold": 0.9}, "low_gain"),
        ({"max_pages": 9}, "max_pages"),
        ({"max_pages": 50}, "no_links"),
    ],
)
async def test_each_reason_to_stop(serve, digest, settings, reason):
    assert (await digest(serve(tree_site(30)).url(), "zebra", strategy="statistical", **settings))[
        "stop_reason"
    ] == reason


@pytest.mark.parametrize(("link_preview", "chosen"), [(False, "/p0"), (True, "/p7")])
async def test_link_previews(serve, digest, link_preview, chosen, request):
    ended = Event()
    request.addfinalizer(ended.set)

    def hang(_):
        ended.wait()

    routes = {f"/p{n}": page("Page", filler(n)) for n in range(60)}
    routes["/p7"] = page("Page", head='<meta name="description" content="All about the quokka">')
    routes["/p8"] = hang
    site = serve({"/": page("Home", links=routes), **routes})
    settings = {"link_preview": link_preview, "link_preview_timeout": 1, "max_pages": 2, "confidence_threshold": 0.5}
    report = await digest(site.url(), "quokka", strategy="statistical", **settings)
    assert report["pages"][1]["url"] == site.url(chosen)
    assert len(set(site.requested())) == (51 if link_preview else 2)
    assert column("SELECT url FROM fetches WHERE error LIKE '%timed out'") == [site.url("/p8")] * link_preview
