"""The evidence strategy: reaching the answer, and telling the truth about it."""

import json

import pytest
from helpers import demo_routes, filler, page, paths, run, run_json, tree_site

QUERY = "retry backoff jitter"
ANSWER = page("Answer", "Each retry waits by exponential backoff with jitter.")


def with_noise(count=60, **routes):
    """A start page that links many unrelated pages, and then the given links."""
    noise = {f"/n{n}": page(f"Noise {n}", filler(n)) for n in range(count)}
    links = [(path, filler(path, 2)) for path in noise] + routes.pop("links", [])
    return noise | {"/": page("Home", "Welcome.", links, routes.pop("head", "")), "/x": ANSWER}


@pytest.mark.parametrize(
    "menu",
    [
        '<div class="sidebar">retry backoff jitter</div>',
        "<nav>retry backoff jitter</nav>",
        '<a href="/m">retry backoff jitter</a>',
    ],
)
async def test_words_in_a_menu_are_no_answer(serve, digest, menu):
    site = serve({"/": f'{menu}<h1>Home</h1><p>Welcome.</p><a href="/x">on</a>', "/m": page("Menu"), "/x": ANSWER})
    report = await digest(site.url(), QUERY)
    assert report["round_history"][0]["confidence"] < 0.3
    assert (report["is_sufficient"], report["passages"][0]["location"]) == (True, site.url("/x"))


async def test_the_answer_behind_a_thin_page_and_link_300(serve, digest):
    many = [(f"/n{n}", filler(n, 2)) for n in range(299)]
    hub = page("Topics", links=[*many, ("/x", "backoff")])
    site = serve({"/": page("Home", links=["/thin"]), "/thin": '<a href="/hub">next</a>', "/hub": hub, "/x": ANSWER})
    site.routes["*"] = lambda request: page("Noise", filler(request.path)) if request.path.startswith("/n") else None
    report = await digest(site.url(), QUERY)
    assert (report["stop_reason"], report["pages_crawled"]) == ("confident", 6)


SPHINX_INDEX = {"docnames": ["x", "n1"], "titles": ["X", "N"], "terms": {"retri": 0, "jitter": 0}, "titleterms": {}}
LEADS = {
    "the words around a link": lambda site: {"/": site.routes["/"] + '<p>On jitter, see <a href="/x">this</a>.</p>'},
    "an index": lambda site: {
        "/": site.routes["/"] + '<a href="/i">Index</a>',
        "/i": '<dl><dt>backoff, <a href="/x">7.2</a></dt></dl>',
    },
    "llms.txt": lambda site: {"/llms.txt": "- [Waiting](/x): backoff and jitter"},
    "a sitemap": lambda site: {"/sitemap.xml": f"<url><loc>{site.url('/backoff')}</loc></url>", "/backoff": ANSWER},
    "a Sphinx index": lambda site: {
        "/": '<script src="_static/documentation_options.js"></script>' + site.routes["/"],
        "/searchindex.js": f"Search.setIndex({json.dumps(SPHINX_INDEX)})",
        "/x.html": ANSWER,
    },
    "an MkDocs index": lambda site: {
        "/": '<script src="search/main.js"></script>' + site.routes["/"],
        "/search/search_index.json": json.dumps({"docs": [{"location": "x", "title": "X", "text": QUERY}]}),
    },
}


@pytest.mark.parametrize("lead", LEADS)
async def test_each_kind_of_lead_reaches_the_answer(serve, digest, lead):
    site = serve(with_noise())
    site.routes |= LEADS[lead](site)
    report = await digest(site.url(), QUERY)
    assert report["is_sufficient"]
    assert report["pages_crawled"] <= 7


def test_an_uncovered_question_is_given_up(serve):
    site = serve(with_noise())
    done = run("digest", site.url(), "sourdough proofing temperature")
    assert "Not sufficient" in done.stdout
    assert "7 stored" in done.stdout
    assert "irrelevant" in done.stdout
    assert "Never seen on a stored page: sourdough, proofing, temperature" in done.stdout
    assert "No pending link promises an answer" in done.stdout
    assert run_json("resume", "--min-gain-threshold", 0)["pages_crawled"] == 20


async def test_a_near_miss_is_not_sufficient(serve, digest):
    report = await digest(serve({"/": ANSWER}).url(), "retry backoff zebra")
    assert (report["is_sufficient"], report["unseen_terms"]) == (False, ["zebra"])
    assert report["passages"]


async def test_a_second_question_starts_from_what_is_stored(serve, digest):
    site = serve(with_noise(links=[("/x", "retry")]))
    await digest(site.url(), QUERY)
    site.seen.clear()
    assert (await digest(site.url(), "exponential backoff"))["is_sufficient"]
    assert site.seen == []
    await digest(site.url(), "zebra", max_pages=8)
    assert [each.path for each in site.seen].count("/llms.txt") == 0


def test_a_finished_digest_resumes_with_another_query(serve):
    site = serve(
        with_noise(links=[("/x", "retry"), ("/y", "quokka care")]) | {"/y": page("Y", "Feed the quokka leaves.")}
    )
    assert run_json("digest", site.url(), QUERY, "--max-pages", 4)["is_sufficient"]
    assert "/y" not in paths(site)
    report = run_json("resume", "--query", "feed quokka")
    assert (report["is_sufficient"], report["passages"][0]["location"]) == (True, site.url("/y"))


async def test_a_question_in_chinese(serve, digest):
    site = serve(demo_routes())
    report = await digest(site.url("/index.html"), "任务失败后如何重试？")
    assert (report["is_sufficient"], report["passages"][0]["location"]) == (True, site.url("/zh.html"))


@pytest.mark.parametrize(
    ("settings", "reason", "pages"),
    [
        ({"max_rounds": 2}, "max_rounds", 4),
        ({"max_rounds": 3, "top_k_links": 1}, "max_rounds", 3),
        ({"max_depth": 1}, "no_links", 5),
        ({"min_gain_threshold": 1}, "low_gain", 16),
        ({"min_gain_threshold": 0}, "max_pages", 20),
    ],
)
async def test_budgets_and_thresholds(serve, digest, settings, reason, pages):
    report = await digest(serve(tree_site(200)).url(), "zebra", **settings)
    assert (report["stop_reason"], report["pages_crawled"]) == (reason, pages)


async def test_the_confidence_weights_and_threshold_have_an_effect(serve, digest):
    url = serve({"/": ANSWER}).url()
    usual = await digest(url, QUERY)
    lonely = await digest(url, QUERY, coverage_weight=0, consistency_weight=0.2, saturation_weight=0.8)
    strict = await digest(url, QUERY, confidence_threshold=0.99)
    assert [each["is_sufficient"] for each in (usual, lonely, strict)] == [True, False, False]


@pytest.mark.parametrize(("weight", "chosen"), [("relevance", "/x"), ("novelty", "/i"), ("authority", "/popular")])
async def test_the_link_weights_have_an_effect(serve, digest, weight, chosen):
    links = [("/i", "Index"), ("/x", "backoff"), *(("/popular", f"see {n}") for n in range(5))]
    site = serve({"/": page("Home", links=links), "/i": page("I"), "/x": ANSWER, "/popular": page("P")})
    weights = {f"{name}_weight": int(name == weight) for name in ("relevance", "novelty", "authority")}
    await digest(site.url(), QUERY, max_pages=2, **weights)
    assert paths(site) == ["/", chosen]
