"""From a project's home page, a digest opens the manuals and their indexes before anything else."""

import json

import pytest
from helpers import filler, page

from kbstore import AdaptiveConfig, AdaptiveCrawler, KnowledgeBase

QUERY = "retry backoff jitter"
ANSWER = page("Backoff", "Each retry waits by exponential backoff with jitter.")
SPHINX = '<script src="_static/doctools.js"></script>'


def project(titles=("Alpha", "Beta", "Gamma", "Delta", "Omega"), head=""):
    """Its news is about the query, while no title in its manuals is. The last manual has the answer."""
    posts = [(f"/news/{n}.html", f"Retry backoff jitter, part {n}") for n in range(30)]
    menu = [("/download.html", "Download"), ("/community.html", "Community"), ("/learn.html", "Documentation")]
    routes = {
        "/": page("Home", "Welcome.", [*posts, *menu]),
        "/learn.html": page("Documentation", links=[(f"/v2/m{n}/", title) for n, title in enumerate(titles)]),
        "/download.html": page("Download", "Download the installer for Windows from the nearest mirror."),
        f"/v2/m{len(titles) - 1}/waits.html": ANSWER,
        "*": lambda request: page("Other", filler(request.path)) if request.path.endswith(".html") else None,
    }
    for n, title in enumerate(titles):
        routes[f"/v2/m{n}/"] = page(title, links=[(f"c{k}.html", filler(f"{n}{k}", 2)) for k in range(30)], head=head)
    return routes


def with_search_indexes():
    routes = project(head=SPHINX)
    for n in range(5):
        terms = dict.fromkeys(["retri", "backoff", "jitter"] if n == 4 else ["other"], 0)
        index = {"docnames": ["waits"], "titles": ["Waits"], "terms": terms, "titleterms": {}}
        routes[f"/v2/m{n}/searchindex.js"] = f"Search.setIndex({json.dumps(index)})"
    return routes


def with_index_pages():
    routes = project()
    for n in range(5):
        routes[f"/v2/m{n}/"] += '<a href="terms.html">Appendix B Command index</a>'
    return routes | {"/v2/m4/terms.html": page("Index", links=[("waits.html", "retry backoff, jitter")])}


def with_sitemaps():
    routes = project() | {"/v2/m4/retry-backoff-jitter.html": ANSWER}
    return routes | {"/v2/m4/sitemap.xml": "<urlset><url><loc>/v2/m4/retry-backoff-jitter.html</loc></url></urlset>"}


@pytest.mark.parametrize("routes", [with_search_indexes, with_index_pages, with_sitemaps])
async def test_each_manuals_own_index_is_used(serve, digest, routes):
    site = serve(routes())
    report = await digest(site.url(), QUERY)
    assert report["passages"][0]["location"].startswith(site.url("/v2/m4/"))
    assert report["pages"][1]["url"] == site.url("/learn.html")


async def test_a_passage_is_not_sufficient_before_the_manuals_are_open(serve, digest):
    site = serve(project() | {"/": project()["/"] + "<h2>Retry backoff</h2><p>A retry has backoff with jitter.</p>"})
    read = {each["url"] for each in (await digest(site.url(), QUERY, confidence_threshold=0.1))["pages"]}
    assert read >= {site.url(f"/v2/m{n}/") for n in range(5)}


async def test_a_question_about_downloads_still_reads_that_page(serve, digest):
    site = serve(project())
    report = await digest(site.url(), "download the installer for Windows")
    assert report["passages"][0]["location"].startswith(site.url("/download.html"))


async def test_older_versions_of_a_manual_do_not_keep_the_others_waiting(serve, digest):
    routes = with_search_indexes()
    routes["/learn.html"] += "".join(f'<p><a href="/v1.{n}/m0/">Alpha manual</a></p>' for n in range(12))
    site = serve(routes)
    assert (await digest(site.url(), QUERY))["passages"][0]["location"].startswith(site.url("/v2/m4/"))


@pytest.mark.parametrize("pages", [2, 5])
async def test_a_resume_opens_the_same_manuals(serve, kb, pages):
    site = serve(with_index_pages())
    with KnowledgeBase("whole.db") as whole:
        order = (await AdaptiveCrawler(whole).digest(site.url(), QUERY)).crawl_order
    await AdaptiveCrawler(kb, AdaptiveConfig(max_pages=pages)).digest(site.url(), QUERY)
    assert (await AdaptiveCrawler(kb).resume(max_pages=20)).crawl_order == order


def shelf(front="index.html", head=""):
    """A start page lists 24 manuals. Only one's description is near the query, and only its index links the answer."""
    titles = sorted(f"{filler(n, 1)} reference guide" for n in range(24))
    routes = {"*": lambda request: page("Other", filler(request.path)) if request.path.endswith(".html") else None}
    entries = []
    for n, title in enumerate(titles):
        text = "Omega</a>: for cats and dogs" if n == 20 else f"{title}</a>"
        entries.append(f'<li><a href="/m{n}/{front}">{text}</li>')
        chapters = [(f"c{k}.html", filler(f"{n}{k}", 2)) for k in range(30)]
        routes[f"/m{n}/{front}"] = page(title, links=[*chapters, ("terms.html", "Appendix B Index of terms")])
    routes["/m20/terms.html"] = page("Index", links=[("food.html", "puppy, feeding")])
    routes["/m20/food.html"] = page("Feeding a puppy", "A puppy needs feeding four times a day.")
    return routes | {"/": page("Manuals", head=head) + f"<ul>{''.join(entries)}</ul>"}


async def test_of_a_long_list_of_manuals_the_closest_is_opened_first_and_its_index_is_used(serve, digest):
    site = serve(shelf())
    report = await digest(site.url(), "feeding a puppy", top_k_links=2)
    assert site.url("/m20/index.html") in [each["url"] for each in report["pages"][1:3]]
    assert report["passages"][0]["location"].startswith(site.url("/m20/food.html"))


@pytest.mark.parametrize(("front", "head"), [("", ""), ("index.html", SPHINX)])
async def test_the_many_parts_of_one_manual_need_not_all_be_opened(serve, digest, front, head):
    routes = shelf(front, head)
    routes["/"] += "<h2>Retry backoff</h2><p>A retry has backoff with jitter.</p>"
    assert (await digest(serve(routes).url(), QUERY, confidence_threshold=0.1))["pages_crawled"] == 1


async def test_a_manuals_index_page_is_not_needed_beside_its_search_index(serve, digest):
    routes = with_search_indexes()
    names = [f"c{k}" for k in range(30)]
    index = {"docnames": names, "titles": names, "terms": {"other": list(range(30))}, "titleterms": {}}
    routes["/v2/m0/searchindex.js"] = f"Search.setIndex({json.dumps(index)})"
    routes["/v2/m0/"] += '<a href="genindex.html">Index</a>'
    site = serve(routes)
    await digest(site.url(), QUERY, confidence_threshold=1, max_pages=10)
    assert "/v2/m0/genindex.html" not in site.requested()


async def test_the_weak_matches_of_one_manuals_search_index_do_not_take_every_round(serve, digest):
    names, routes = [f"c{k}" for k in range(10)], project()
    terms = {"retri": [0, 1, 2, 3], "jitter": [0], "backoff": [0], "other": list(range(10))}
    index = {"docnames": names, "titles": names, "terms": terms, "titleterms": {}}
    routes["/v2/m0/"] = page("Alpha", links=[(f"{name}.html", filler(name, 2)) for name in names], head=SPHINX)
    routes["/v2/m0/searchindex.js"] = f"Search.setIndex({json.dumps(index)})"
    routes["/v2/m4/"] += '<a href="waits.html">Waiting</a>'
    site = serve(routes)
    await digest(site.url(), QUERY, top_k_links=1, max_pages=11)
    read = [path for path in site.requested() if path.startswith("/v2/m0/c")]
    assert read == ["/v2/m0/c0.html"]
