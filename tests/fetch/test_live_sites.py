"""What real servers do: robots.txt, cookies, encodings, maps and failures."""

import logging
import sys

import brotli
import pytest
from helpers import Answer, column, filler, page, paths, redirect, wait_until

from kbstore import KbstoreError
from kbstore.fetch.loader import Reply
from kbstore.fetch.messages import Request, Response
from kbstore.fetch.retries import Retries, transient_failure
from kbstore.fetch.robots import RobotsRules
from kbstore.fetch.site_maps import read_site_map

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MYBOT = "Mozilla/5.0 (compatible; MyBot/1.0; +https://site.test/spider; spider@site.test)"


@pytest.mark.parametrize(
    ("agent", "groups", "obeyed"),
    [
        (MYBOT, ["mybot"], ["mybot"]),
        (MYBOT, ["kbstore", "MyBot/2.0", "other"], ["kbstore", "MyBot/2.0"]),
        (MYBOT, ["bot", "my", "spider", "Mozilla", "Mozilla/4.0 (compatible; BullsEye)", "store", ""], ["*"]),
        ("mybot-news/1", ["mybot", "news"], ["mybot"]),
        ("My Crawler/1", ["My Crawler", "My Other"], ["My Crawler"]),
        ("kbstore/1", ["kbstore # that one", "k"], ["kbstore # that one"]),
    ],
)
def test_the_robots_groups_that_name_us_are_obeyed(agent, groups, obeyed):
    groups = [*groups, "*"]
    rules = RobotsRules("\r".join(f"User-agent: {name}\rDisallow: /{n}\r" for n, name in enumerate(groups)), agent)
    assert [name for n, name in enumerate(groups) if not rules.allows(f"http://site.test/{n}")] == obeyed


async def test_a_full_user_agent_keeps_to_its_rules(serve, crawl):
    robots = "User-agent: mybot\nDisallow: /a\n\nUser-agent: kbstore\nDisallow: /b\n\nUser-agent: *\nDisallow: /"
    site = serve({"/robots.txt": robots, "/": page("Home", links=["/a", "/b", "/c"]), "/c": page("C")})
    await crawl(site.url(), user_agent=MYBOT)
    assert site.requested() == ["/", "/c"]


@pytest.mark.parametrize("value", ['"a b"', '"plain"', r'"a\054b\"c"', "a/b+c==", '""', '{"a":1}'])
async def test_a_cookie_goes_back_as_it_came(serve, crawl, value):
    gate = Answer(status=302, headers={"Set-Cookie": f"pass={value}; Path=/", "Location": "/"})
    site = serve({"/": lambda request: page("Home") if request.headers["Cookie"] == f"pass={value}" else gate})
    assert (await crawl(site.url()))["pages_crawled"] == 1


@pytest.mark.parametrize(
    ("name", "compress"), [("br", lambda data: brotli.compress(data, quality=2)), ("zstd", zstd.compress)]
)
async def test_newer_encodings_are_read_within_the_limit(serve, crawl, name, compress):
    bodies = {"/": page("Packed", links=["/bomb"]).encode(), "/bomb": b" " * 60 * 2**20}
    site = serve({path: Answer(compress(body), headers={"Content-Encoding": name}) for path, body in bodies.items()})
    (failure,) = (await crawl(site.url()))["failures"]
    assert column("SELECT title FROM pages") == ["Packed"]
    assert "limit of 20 MB" in failure["error"]


@pytest.mark.parametrize(
    "feed",
    [
        "<rss version='2.0'><channel><link>/home</link><item><title><![CDATA[A & B]]></title>"
        "<link>\n<![CDATA[http://site.test/a?x=1&copy=2]]></link></item>"
        "<item><title>No link</title></item></channel></rss>",
        "<rdf:RDF><items></items><item rdf:about='x'><link>/a?x=1&amp;copy=2</link><title>A &amp; B</title></item>",
        '<feed xmlns="x"><link href="/home"/><entry><link rel="edit" href="/edit"/>'
        '<link href="/a?x=1&amp;copy=2"/><title type="text">A &amp; B</title></entry></feed>',
    ],
)
def test_a_feed_is_a_site_map(feed):
    site_map = read_site_map("http://site.test/feed", f"<?xml version='1.0'?>{feed}".encode())
    assert (site_map.urls, site_map.labels) == (["http://site.test/a?x=1&copy=2"], [(0, "A & B")])


@pytest.mark.parametrize("command", ["crawl", "digest"])
async def test_a_sitemap_on_another_origin_gives_pages_in_scope(serve, crawl, digest, command):
    site, store, gone = serve(), serve(), serve()
    gone.stop()
    listed = (site.url("/docs/quokka-feeding"), site.url("/blog/quokka"), store.url("/quokka"))
    store.routes |= {
        "/old.xml": redirect("/index.xml"),
        "/index.xml": f"<sitemapindex><sitemap><loc>{store.url('/feed')}</loc></sitemap></sitemapindex>",
        "/feed": f"<rss>{''.join(f'<item><link>{url}</link></item>' for url in listed)}</rss>",
    }
    site.routes |= {
        "/robots.txt": f"Sitemap: {gone.url('/sitemap.xml')}\nSitemap: {store.url('/old.xml')}",
        "/docs/": page("Home", filler(1)),
        "/docs/quokka-feeding": page("Quokka feeding", "Feed a quokka leaves."),
    }
    login = {"headers": {"X-Key": "s3cr3t-value"}}
    url = site.url("/docs/")
    report = await (crawl(url, **login) if command == "crawl" else digest(url, "quokka feeding", **login))
    assert (paths(site), report["pages_failed"]) == (["/docs/", "/docs/quokka-feeding"], 0)
    assert store.requested() == ["/old.xml", "/index.xml", "/feed"]
    assert not any(each.headers["X-Key"] for each in store.seen)


@pytest.mark.parametrize(
    ("reply", "tries_of_page", "tries_of_map"),
    [
        (Reply(Response(500)), 3, 1),
        (Reply(error="reset", error_kind="connection"), 3, 1),
        (Reply(error="slow", error_kind="timeout"), 2, 1),
        (Reply(Response(429)), 6, 2),
    ],
)
def test_each_kind_of_failure_has_its_own_allowance(reply, tries_of_page, tries_of_map):
    for purpose, tries in (("page", tries_of_page), ("map", tries_of_map)):
        retries = Retries(Request("http://site.test/", purpose=purpose))
        assert retries.pause_after("outage")
        assert [retries.pause_after(transient_failure(reply)) is None for _ in range(tries)] == [False] * (
            tries - 1
        ) + [True]


async def test_retries_and_probes_are_logged(serve, crawl, caplog):
    site = serve({"/": page("Home", links=["/a", "/b"]), "/a": Answer("", 502)})
    with caplog.at_level(logging.INFO, "kbstore"):
        await crawl(site.url())
    assert sorted(site.requested()) == ["/", "/a", "/a", "/a", "/b"]
    assert all(part in caplog.text for part in ("trying again in", "the page is at fault", "giving up after try 3"))


@pytest.mark.parametrize("end", ["/a", "/login"])
async def test_redirects_that_fail_leave_no_link_pending(serve, crawl, end):
    def once_it_has_failed(_):
        wait_until(lambda: column("SELECT url FROM failed_links"))
        return page("Later", links=["/b"])

    site = serve({"/": page("Home", links=["/a", "/later"]), "/a": redirect("/b"), "/b": redirect(end)})
    site.routes["/later"] = once_it_has_failed
    await crawl(site.url())
    assert "/a" in paths(site, "failed_links")
    assert column("SELECT url FROM frontier WHERE state = 'pending'") == []


CHALLENGES = [
    Answer("<script>solve()</script>", status, {header: "challenge"})
    for status, header in [(403, "cf-mitigated"), (429, "x-vercel-mitigated"), (202, "x-amzn-waf-action")]
]


@pytest.mark.parametrize("challenge", CHALLENGES)
async def test_a_challenge_gets_one_try_and_is_named(serve, crawl, challenge):
    site = serve({"/": page("Home", links=["/a", "/b"]), "/a": challenge, "/b": page("B")})
    [failure] = (await crawl(site.url()))["failures"]
    assert "challenge for browsers" in failure["error"]
    assert (paths(site), site.requested().count("/a")) == (["/", "/b"], 1)


@pytest.mark.parametrize("challenge", CHALLENGES)
async def test_a_site_behind_a_challenge_ends_the_crawl_with_advice(serve, crawl, challenge):
    site = serve({"*": challenge})
    with pytest.raises(KbstoreError, match=r"challenge for browsers.*ask its owner"):
        await crawl(site.url())
    assert [each.path for each in site.seen] in (["/robots.txt"], ["/robots.txt", "/"])


@pytest.mark.parametrize("start", ["pages/101/Runbooks", "pages/101", "overview"])
async def test_the_scope_of_a_confluence_page_is_its_space(serve, crawl, start):
    home, child, other = (f"/wiki/spaces/{each}" for each in (f"OPS/{start}", "OPS/pages/102/Yard", "HR/pages/7/Pay"))
    site = serve({home: page("Runbooks", links=[child, other]), child: page("Yard"), other: page("Pay")})
    await crawl(site.url(home))
    assert paths(site) == sorted([home, child])
