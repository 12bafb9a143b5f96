"""What a crawl stores, leaves out and reports."""

import gzip
import itertools
import secrets
import threading
import time
from datetime import date

import pytest
from helpers import (
    Answer,
    change,
    column,
    filler,
    page,
    paths,
    pdf,
    redirect,
    run,
    run_json,
    run_measured,
    texts,
    tree_site,
    wait_until,
)

from kbstore import AdaptiveConfig, AdaptiveCrawler, KbstoreError


async def test_another_port_is_another_site(serve, digest):
    other = serve({"/": page("Other", "retry delay")})
    site = serve({"/": page("Home", links=[(other.url(), "retry delay")])})
    await digest(site.url(), "retry delay")
    assert other.seen == []
    assert column("SELECT reason FROM skipped_links WHERE url = ?", other.url()) == ["out_of_scope"]


@pytest.mark.parametrize("command", [["crawl"], ["digest", "zebra"]])
def test_the_page_budget_is_exact_across_resumes(serve, command):
    site = serve(tree_site(11, fanout=10))
    report = run_json(command[0], site.url(), *command[1:], "--max-pages", 3, "--concurrency", 5)
    assert (report["pages_crawled"], report["stop_reason"], len(site.requested())) == (3, "max_pages", 3)
    assert len(paths(site, "pending_links")) == 8
    assert run_json("resume", "--max-pages", 7)["pages_crawled"] == len(site.requested()) == 7


async def test_spellings_of_one_page_are_one_page(serve, crawl, kb):
    guide = page("Guide", "one content")
    links = ["/c", "/c#top", "/c?utm_source=x", "guide/", "guide/index.html", "/old"]
    routes = {"/c": page("C"), "/guide/": guide, "/guide/index.html": guide, "/old": redirect("/guide/", 301)}
    site = serve({"/": page("Home", links=links), **routes})
    assert (await crawl(site.url()))["pages_crawled"] == 3
    assert len(paths(site)) == 3
    assert len(site.requested()) == len(set(site.requested()))
    assert kb.check()["ok"]


async def test_equal_content_at_unrelated_urls_is_stored_once(serve, crawl, kb):
    site = serve({"/": page("Home", links=["/v1/a", "/v2/a"]), "/v1/a": page("A", "same"), "/v2/a": page("A", "same")})
    await crawl(site.url())
    assert paths(site) == ["/", "/v1/a", "/v2/a"]
    assert len(column("SELECT id FROM documents")) == 2
    assert len(texts(kb.ask("same"))) == 1


async def test_a_500_is_retried_and_pages_keep_their_own_urls(serve, digest):
    answers = iter([Answer("oops", 500), page("A", "text of a")])
    routes = {"/a": lambda _: next(answers), "/b": page("B", "text of b"), "/c": page("C", "text of c")}
    site = serve({"/": page("Home", links=routes), **routes})
    await digest(site.url(), "zebra")
    for name in "abc":
        assert f"text of {name}" in column("SELECT content FROM pages WHERE url = ?", site.url(f"/{name}"))[0]
    assert column("SELECT status FROM fetches WHERE url = ?", site.url("/a")) == [500, 200]


async def test_odd_names_and_xml_prologues_are_pages_and_a_friendly_404_is_not(serve, crawl):
    routes = {f"/{name}.html": '<?xml version="1.0"?>' + page(name) for name in ("errors", "admin", "profile")}
    site = serve(
        {"/": page("Home", links=[*routes, "/lost"]), "/lost": Answer(page("Sorry", filler(1)), 404), **routes}
    )
    report = await crawl(site.url())
    assert paths(site) == sorted(["/", *routes])
    assert report["failures"] == [{"url": site.url("/lost"), "error": "HTTP 404 Not Found"}]


def test_scope_and_failures_are_reported(serve):
    routes = {"/docs/setup": page("Setup"), "/blog/": page("Blog"), "/docs/secret": Answer("no", 403)}
    site = serve({"/docs/intro": page("Intro", links=routes), **routes})
    done = run("crawl", site.url("/docs/intro"))
    assert f"Scope: {site.url('/docs/')}" in done.stderr
    assert "2 stored, 1 failed" in done.stdout
    assert f"{site.url('/docs/secret')} (HTTP 403" in done.stdout
    assert f"1 link out of scope (--include PATTERN adds them), such as {site.url('/blog/')}" in done.stdout
    run("resume", "--include", "/blog/")
    assert "/blog/" in paths(site)


async def test_scope_follows_the_start_redirect_and_a_slashless_folder(serve, crawl):
    routes = {"/docs/a": page("A"), "/pricing": page("Pricing")}
    site = serve({"/docs": page("Docs", links=routes), **routes})
    front = serve({"/": redirect(site.url("/docs"))})
    report = await crawl(front.url())
    assert (report["scope"], paths(site)) == (site.url("/docs/"), ["/docs", "/docs/a"])
    assert column("SELECT name FROM sources") == [f"{site.name}/docs"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"exclude": ["/a/"]}, ["/", "/b/1"]),
        ({"exclude": ["*/2"]}, ["/", "/a/1", "/b/1"]),
        ({"include": ["/a/"]}, ["/", "/a/1", "/a/2"]),
        ({"max_depth": 1}, ["/", "/a/1", "/b/1"]),
    ],
)
async def test_limits_of_scope(serve, crawl, options, expected):
    site = serve(
        {"/": page("Home", links=["/a/1", "/b/1"]), "*": lambda r: page(r.path, links=["/a/2"] * ("/a" in r.path))}
    )
    site.routes |= dict.fromkeys(["/sitemap.xml", "/llms.txt", "/robots.txt"])
    await crawl(site.url(), **options)
    assert paths(site) == expected


ROBOTS_SITE = {
    "/robots.txt": Answer("\ufeffUser-agent: kbstore\nDisallow: /*private\n", type="text/plain"),
    "/": page("Home", links=["/a/private", "/noindex", "/nofollow", "/header"]),
    "/a/private": page("Private"),
    "/noindex": page("Hidden", links=["/behind"], head='<meta name="robots" content="noindex">'),
    "/nofollow": page("Dead end", links=["/never"], head='<meta name="ROBOTS" content="nofollow">'),
    "/header": Answer(page("Header"), headers={"X-Robots-Tag": "noindex, otherbot: nofollow"}),
    "/behind": page("Behind"),
    "/never": page("Never"),
}


async def test_robots_rules(serve, crawl):
    site = serve(ROBOTS_SITE)
    await crawl(site.url())
    assert paths(site) == ["/", "/behind", "/nofollow"]
    assert "/a/private" not in site.requested()
    assert (await crawl(site.url(), ignore_robots=True))["pages_crawled"] == 7


async def test_a_failing_robots_txt_forbids_for_now(serve, crawl, kb):
    site = serve({"/robots.txt": Answer("", 500), "/": page("Home")})
    with pytest.raises(KbstoreError, match=r"robots\.txt answers HTTP 500"):
        await crawl(site.url())
    assert site.requested() == []
    del site.routes["/robots.txt"]
    assert (await AdaptiveCrawler(kb).resume()).crawl_order == [site.url()]


@pytest.mark.parametrize("by_robots", [True, False])
async def test_delays_space_requests(serve, crawl, by_robots):
    site = serve(tree_site(4) | {"/robots.txt": f"User-agent: *\nCrawl-delay: {0.2 * by_robots}"})
    await crawl(site.url(), delay=0 if by_robots else 0.2)
    assert site.seen[-1].time - site.seen[1].time > 0.17 * (len(site.seen) - 2)


async def test_concurrency_is_a_limit_for_each_host(serve, crawl):
    active, peaks, three_at_once = set(), [], threading.Barrier(3, timeout=60)

    def slow(request):
        active.add(request.path)
        peaks.append(len(active))
        three_at_once.wait()
        active.remove(request.path)
        return page(request.path)

    links = [f"/s{n}" for n in range(12)]
    await crawl(serve({"/": page("Home", links=links)} | dict.fromkeys(links, slow)).url(), concurrency=3)
    assert max(peaks) == 3


async def test_retry_after_pauses_the_whole_host(serve, crawl):
    answers = iter([Answer("", 429, {"Retry-After": "2"}), page("A")])
    site = serve(tree_site(6, fanout=5) | {"/p1": lambda _: next(answers)})
    assert (await crawl(site.url(), concurrency=1))["pages_crawled"] == 6
    at = next(at for at, seen in enumerate(site.seen) if seen.status == 429)
    assert site.seen[at + 1].time - site.seen[at].time >= 2


async def test_retry_failed_requests_only_the_failed(serve, crawl):
    site = serve({"/": page("Home", links=["/a", "/b"]), "/a": page("A"), "/b": Answer("", 503)})
    assert (await crawl(site.url()))["pages_failed"] == 1
    site.routes["/b"] = page("B")
    site.seen.clear()
    assert run_json("resume", "--retry-failed")["pages_failed"] == 0
    assert site.requested() == ["/b"]


def sitemap(tag, urls):
    return "<x>" + "".join(f"<{tag}><loc>{url}</loc></{tag}>" for url in urls) + "</x>"


async def test_sitemaps_and_llms_txt_seed_a_crawl_that_resumes(serve, crawl, kb):
    site = serve({f"/u{n}": page(f"Unlinked {n}") for n in range(4)} | {"/": page("Home")})
    site.routes |= {
        "/robots.txt": f"Sitemap: {site.url('/index.xml')}",
        "/index.xml": sitemap("sitemap", [site.url("/part.xml.gz")]),
        "/part.xml.gz": gzip.compress(sitemap("url", [site.url(f"/u{n}") for n in range(3)]).encode()),
        "/llms.txt": "# Site\n\n- [Three](u3): notes\n- [Away](http://elsewhere.invalid/)",
    }
    assert (await crawl(site.url(), max_pages=2))["pages_crawled"] == 2
    await AdaptiveCrawler(kb).resume(max_pages=100)
    assert paths(site) == ["/", "/u0", "/u1", "/u2", "/u3"]


async def test_a_slow_page_holds_up_no_other(serve, crawl):
    def slow(_):
        wait_until(lambda: "/c5" in paths(site))
        return page("Slow")

    chain = {f"/c{n}": page(f"C{n}", links=[f"/c{min(n + 1, 5)}"]) for n in range(6)}
    site = serve({"/": page("Home", links=["/slow", "/c0"]), "/slow": slow, **chain})
    await crawl(site.url(), timeout=90)
    order = column("SELECT url FROM crawl_pages JOIN urls ON id = url_id ORDER BY position")
    assert (len(order), order[-1]) == (8, site.url("/slow"))


async def test_other_bodies_and_meta_refresh(serve, crawl, kb):
    sent = []

    def video(_):
        return Answer((sent.append(1) or b"x" * 2**20 for _ in range(500)), type="video/mp4")

    routes = {
        "/a.md": Answer("# Notes\n\nSee [quokka](deep.txt).", type="text/markdown"),
        "/doc.pdf": Answer(pdf("A wombat in print"), type="application/pdf"),
        "/moved": page("Moved", head='<meta http-equiv="refresh" content="0; URL=\'/new\'">'),
        "/video": video,
        "/image.png": "never asked for",
    }
    extra = {"/deep.txt": Answer("A plain numbat", type="text/plain"), "/new": page("New")}
    site = serve({"/": page("Home", links=routes), **routes, **extra})
    report = await crawl(site.url())
    assert paths(site) == ["/", "/a.md", "/deep.txt", "/doc.pdf", "/new"]
    assert report["skipped"]["file_type"]["count"] == 2
    assert len(sent) < 100
    assert "/image.png" not in site.requested()
    assert kb.ask("wombat")["doc_results"][0]["location"] == site.url("/doc.pdf#page=1")


async def test_hostile_responses_are_cut_off_and_recorded(serve, crawl):
    def drip():
        """Endlessly slow, but never silent for long."""
        for _ in range(100):
            time.sleep(0.1)
            yield b"x"

    routes = {
        "/huge": Answer(b"x" * 21 * 2**20),
        "/endless": lambda _: Answer(itertools.repeat(b"x" * 2**16, 2000)),
        "/bomb": Answer(gzip.compress(b" " * 100 * 2**20, 1), headers={"Content-Encoding": "gzip"}),
        "/drip": lambda _: Answer(drip()),
        "/deep": "<div>" * 100_000,
        "/loop": redirect("/loop"),
        "/nowhere": redirect("mailto:a@b"),
        "/fine": Answer(page("Fine"), headers={"X-Long": "x" * 20_000}),
    }
    site = serve({"/": page("Home", links=routes), **routes})
    errors = {
        each["url"].rpartition("/")[2]: each["error"] for each in (await crawl(site.url(), timeout=2))["failures"]
    }
    assert paths(site) == ["/", "/fine"]
    assert all("limit of 20 MB" in errors[name] for name in ("huge", "endless", "bomb"))
    assert "within 2 s" in errors["drip"]
    assert "nested" in errors["deep"]
    assert "redirects" in errors["loop"]


def calendar(request):
    year, month = map(int, request.path.partition("=")[2].split("-"))
    links = [f"/t?month={n // 12}-{n % 12 + 1:02}" for n in (year * 12 + month, year * 12 + month - 2)]
    return page(f"Events in {time.strftime('%B', (2000, month, 1, 0, 0, 0, 0, 1, 0))} {year}", "No events.", links)


@pytest.mark.parametrize(
    ("entry", "trap"),
    [
        ("/t?s=1", lambda _: page("Shop", links=[f"/t?s={secrets.token_hex(8)}", f"/t?s={secrets.token_hex(8)}"])),
        ("/t/", lambda request: page(request.path, links=["again/"])),
        ("/t/", lambda _: page("Catch-all", links=["a/", "b/", "c/", "d/"])),
    ],
)
async def test_endless_url_spaces_end(serve, crawl, entry, trap):
    site = serve({"/": page("Home", links=[entry, "/real"]), "/real": page("Real")})
    site.routes["*"] = lambda request: trap(request) if request.path.startswith("/t") else None
    assert (await crawl(site.url()))["stop_reason"] == "no_links"
    assert "/real" in paths(site)
    assert len(site.requested()) < 100


async def test_a_calendar_ends_and_is_reported(serve, crawl, monkeypatch):
    monkeypatch.setattr("kbstore.crawl.traps.OTHER_LOOKALIKES", 60)
    site = serve({"/": page("Home", links=[f"/t?month={date.today():%Y-%m}"]), "/t": calendar})
    assert (await crawl(site.url()))["skipped"]["trap"]["count"] == 2
    assert len(site.requested()) < 100


async def test_long_pagination_is_no_trap(serve, crawl):
    site = serve({"/": lambda r: page("List", filler(n := int(r.path[7:] or 0)), [f"/?page={min(n + 1, 79)}"])})
    assert (await crawl(site.url()))["pages_crawled"] == 80


@pytest.mark.parametrize("comes_back", [True, False])
async def test_a_lost_network_burns_no_link(serve, crawl, kb, monkeypatch, comes_back):
    monkeypatch.setattr("kbstore.fetch.outages.OUTAGE_PATIENCE", 20 if comes_back else 0.3)
    site = serve(tree_site(40))
    answer = site.routes["/p7"]

    def go_down(_):
        site.routes["/p7"] = answer
        site.stop()
        if comes_back:
            time.sleep(1)
            site.start()

    site.routes["/p7"] = go_down
    if comes_back:
        await crawl(site.url())
    else:
        with pytest.raises(KbstoreError, match="lost contact"):
            await crawl(site.url())
        assert column("SELECT stop_reason FROM crawls") == ["unreachable"]
        site.start()
        await AdaptiveCrawler(kb).resume()
    assert (len(paths(site)), paths(site, "failed_links")) == (40, [])


async def test_a_million_pending_links_stay_in_the_file(serve, crawl):
    site = serve({"/": page("Home"), "*": lambda request: page(request.path) if "/n" in request.path else None})
    await crawl(site.url(), max_pages=1)
    change(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000) "
        f"INSERT INTO frontier SELECT 1, '{site.url('/n')}' || i, 1, '', 'pending', NULL, 0, 0 FROM n"
    )
    report, megabytes = run_measured("resume", "--max-pages", 20)
    assert (report["pages_crawled"], report["pending_links"]) == (20, 1_000_000 - 19)
    assert megabytes < 150


async def test_a_recent_page_is_reused_only_under_the_same_settings(serve, crawl):
    site = serve({"/": Answer(page("Home", "body text"), headers={"ETag": '"1"'})})
    await crawl(site.url())
    assert (await crawl(site.url()))["changes"] == {"reused": 1}
    change("UPDATE urls SET fetched_at = '2020-01-01T00:00:00.000Z'")
    assert (await crawl(site.url()))["changes"] == {"unchanged": 1}
    await crawl(site.url(), selector="p")
    assert column("SELECT content FROM pages") == ["body text\n"]
    assert [each.status for each in site.seen if each.path == "/"] == [200, 304, 200]


async def test_a_very_long_retry_after_ends_the_run_but_not_the_next(serve, crawl, kb):
    site = serve(tree_site(9) | {"/p1": Answer("", 503, {"Retry-After": "3600"})})
    with pytest.raises(KbstoreError, match="pause of 3,600 s"):
        await crawl(site.url(), concurrency=1)
    assert site.seen[-1].path == "/p1"
    await AdaptiveCrawler(kb).resume()
    assert (paths(site), paths(site, "failed_links")) == (["/", "/p2", "/p3", "/p4"], ["/p1"])


async def test_a_dead_application_behind_a_live_robots_txt_keeps_the_frontier(serve, crawl):
    site = serve({"/": page("Home", links=[f"/p{n}" for n in range(60)]), "/robots.txt": "", "*": Answer("", 502)})
    with pytest.raises(KbstoreError, match="page after page"):
        await crawl(site.url())
    assert len(paths(site, "pending_links")) >= 50


def test_a_selector_that_matches_nothing_is_reported(serve):
    site = serve({"/": page("Home", links=["/a"]), "/a": '<p class="body">Text</p>'})
    assert "1 link where --selector matches nothing" in run("crawl", site.url(), "--selector", ".body").stdout
    assert paths(site) == ["/a"]


async def test_a_numbered_session_is_a_page_and_a_visitors_session_is_not(serve, crawl):
    links = [f"/talk?session_id={n}" for n in (*range(1, 13), "2026-opening-keynote", secrets.token_hex(16))]
    site = serve({"/": page("Agenda", links=links), "/talk": lambda request: page("Talk", filler(request.path))})
    await crawl(site.url())
    assert paths(site) == sorted(["/", "/talk", *links[:-1]])


async def test_daily_reports_that_differ_in_numbers_are_no_trap(serve, crawl):
    days = [f"/reports/{date.fromordinal(date(2024, 1, 1).toordinal() + n)}" for n in range(121)]
    site = serve(
        {day: page(f"Report {day[9:]}", f"{n % 9} errors.", days[n + 1 : n + 2]) for n, day in enumerate(days)}
    )
    assert (await crawl(site.url(days[0])))["pages_crawled"] == 121


@pytest.mark.parametrize(
    ("config", "pages"), [({"max_pages": 20}, 20), ({"max_depth": 5}, 6), ({"top_k_links": 2}, 30)]
)
async def test_a_limit_counts_even_if_it_is_the_digests_default(serve, kb, config, pages):
    site = serve(tree_site(30, fanout=1))
    assert len((await AdaptiveCrawler(kb, AdaptiveConfig(**config)).crawl(site.url())).crawl_order) == pages


async def test_frames_and_empty_links_lead_to_pages(serve, crawl):
    frames = '<head><script>var a</script></head><frameset><frame src="list"><frame src="overview"></frameset>'
    site = serve({"/": frames, "/list": '<a href="a#m"/><a href="b#m"/>' * 20, "/overview": page("Overview")})
    site.routes |= {"/a": page("A"), "/b": page("B")}
    await crawl(site.url())
    assert {"/a", "/b", "/overview"} <= set(paths(site))
