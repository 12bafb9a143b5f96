"""A crawl keeps to its start page's language and version."""

import pytest
from helpers import Answer, age_pages, column, filler, page, paths, redirect, run, run_json


def doc(name, links=(), lang="en", version=None, **alternates):
    head = f'<meta name="docusaurus_version" content="{version}">' if version else ""
    head += "".join(f'<link rel=alternate hreflang="{tag}" href="{href}">' for tag, href in alternates.items())
    return f'<html lang="{lang}">{page(name, filler(name), links, head)}'


def listing(routes, **declared):
    return {"/": doc("Home", routes, **declared), **routes}


def translated(pattern, lang, count=6):
    routes = {f"/p{n}.html": doc(f"en {n}") for n in range(count)}
    return routes | {pattern.format(n): doc(f"{lang} {n}", lang=lang) for n in range(count)}


ENGLISH = ["/", *(f"/p{n}.html" for n in range(6))]


@pytest.mark.parametrize(
    ("pattern", "lang"),
    [
        ("/de/p{}.html", "de"),
        ("/docs/zh_CN/p{}", "zh-Hans"),
        ("/jp/p{}", "ja"),
        ("/p{}.pt-br.html", "pt-BR"),
        ("/p{}.html.fr", "fr"),
        ("/p{}.html?hl=ko", "ko"),
    ],
)
async def test_a_translation_costs_one_request_and_is_reported(serve, crawl, pattern, lang):
    site = serve(listing(translated(pattern, lang)))
    report = await crawl(site.url())
    assert paths(site) == ENGLISH
    assert report["skipped"]["other_language"]["count"] == 6
    assert len(site.requested()) == 8


async def test_hreflang_needs_no_request_and_no_mark_in_the_address(serve, crawl):
    routes = {"/de/": doc("Start", lang="de"), "/de/a": doc("de a", lang="de")}
    routes["/limits"] = doc("Limits", ["/limites"], en="/limits", fr="/limites")
    routes["/grenzen"] = doc("Grenzen", lang="de", en="/limits", de="/grenzen")
    site = serve(listing(routes, en="/", de="/de/"))
    await crawl(site.url())
    assert paths(site) == ["/", "/limits"]
    assert sorted(site.requested()) == ["/", "/grenzen", "/limits"]


@pytest.mark.parametrize(
    ("home", "routes"),
    [
        ("en", {"/guide": doc("a", lang="de"), "/api/b": doc("b", lang="zh")}),
        ("en", {"/it/printers": doc("a"), "/it/vpn": doc("b"), "/go/c": doc("c", lang="fr")}),
        ("en", {"/en-us/a": doc("a", lang="en-US")}),
        ("", {"/de/a": doc("a", lang="de"), "/en/a": doc("b")}),
        ("en", {"/a": doc("a", lang="de", en="/", de="/de/")}),
        ("en", {"/docs/2.0/a": doc("a", version="2.0"), "/docs/2.0/b": doc("b", version="2.0")}),
        (
            "en",
            {"/releases/": doc("r"), "/releases/1.1": doc("a", version="1.1"), "/v1/a": doc("b"), "/v2/a": doc("c")},
        ),
    ],
)
async def test_careless_declarations_lose_nothing(serve, crawl, home, routes):
    site = serve(listing(routes, lang=home))
    await crawl(site.url())
    assert paths(site) == sorted(["/", *routes])


@pytest.mark.parametrize(
    ("folders", "declared", "kept"),
    [
        ({"1.0/": "1.0", "": "2.0", "next/": "current"}, None, ""),
        ({"v1/": "1.4", "v10/": "10.0", "v9/": "9.1"}, None, "v10/"),
        ({"1.0/": "1.0", "2.0/": "2.0"}, "1.0", "1.0/"),
        ({"1.0/": "1.0", "stable/": "2.0", "dev/": "3.0"}, "7", "stable/"),
    ],
)
async def test_one_version_is_kept(serve, crawl, folders, declared, kept):
    routes = {f"/docs/{at}{name}": doc(at + name, version=v) for at, v in folders.items() for name in "abc"}
    site = serve(listing(routes, version=declared))
    report = await crawl(site.url())
    assert paths(site) == ["/", *(f"/docs/{kept}{name}" for name in "abc")]
    assert report["skipped"]["other_version"]["count"] == len(routes) - 3
    assert len(site.requested()) == 3 + len(folders)


@pytest.mark.parametrize(
    ("typed", "target", "scope"),
    [
        ("/docs", "/docs/start/intro", "/docs/"),
        ("/docs/", "/docs/start/intro", "/docs/"),
        ("/docs/index.html", "/docs/start/intro", "/docs/"),
        ("/docs", "/manual/start/intro", "/manual/start/"),
        ("/docs/latest", "/docs/3.2/intro", "/docs/3.2/"),
    ],
)
async def test_a_redirect_does_not_narrow_what_was_typed(serve, crawl, typed, target, scope):
    site = serve({typed: redirect(target), target: doc("Intro")})
    assert (await crawl(site.url(typed)))["scope"] == site.url(scope)


async def test_a_redirect_chooses_the_variant(serve, crawl):
    links = ["/en/latest/a", "/en/1.0/a", "/en/stable/a", "/fr/latest/a", "/fr/latest/b", "/faq"]
    site = serve({path: doc(path, lang="fr" if "/fr/" in path else "en") for path in links})
    site.routes |= {"/": redirect("/en/latest/"), "/en/latest/": doc("Home", links)}
    await crawl(site.url())
    assert paths(site) == ["/en/latest/", "/en/latest/a", "/faq"]
    assert len(site.requested()) == 5


async def test_a_main_part_is_no_version_of_its_siblings(serve, crawl):
    links = ["/2024/news", "/dev/style", "/1.0/a", "/stable/a"]
    site = serve({"/": redirect("/main/"), "/main/": doc("Home", links)} | {path: doc(path) for path in links})
    await crawl(site.url())
    assert paths(site) == ["/2024/news", "/dev/style", "/main/"]


@pytest.mark.parametrize("is_resumed", [False, True])
def test_include_adds_a_language_and_a_refresh_keeps_it(serve, is_resumed):
    site = serve(listing(translated("/de/p{}", "de") | translated("/fr/p{}", "fr")))
    if is_resumed:
        done = run("crawl", site.url())
        assert "12 links in another language (--include" in done.stdout + done.stderr
    run(*(["resume"] if is_resumed else ["crawl", site.url()]), "--include", "/de/")
    expected = sorted([*ENGLISH, *(f"/de/p{n}" for n in range(6))])
    assert paths(site) == expected
    site.seen.clear()
    site.routes["/"] = doc("Home", [*site.routes, "/fr/new", "/de/new"])
    site.routes |= {"/fr/new": doc("nouveau", lang="fr"), "/de/new": doc("neu", lang="de")}
    run("refresh")
    assert paths(site) == sorted([*expected, "/de/new"])
    assert not any("/fr/" in path for path in site.requested())


def test_what_was_learnt_survives_a_resume(serve):
    routes = translated("/de/p{}", "de")
    site = serve(listing(dict(reversed(routes.items()))))
    run("crawl", site.url(), "--max-pages", 3)
    run("resume", "--max-pages", 50)
    assert paths(site) == ENGLISH
    assert sum("/de/" in path for path in site.requested()) == 1


@pytest.mark.parametrize("is_aged", [False, True])
async def test_stored_pages_remember_their_language(serve, crawl, digest, is_aged):
    routes = listing(translated("/de/p{}.html", "de"))
    site = serve({path: Answer(html, headers={"ETag": '"1"'}) for path, html in routes.items()})
    await crawl(site.url(), include=["/"])
    assert len(paths(site)) == 13
    if is_aged:
        age_pages()
    assert (await crawl(site.url()))["pages_crawled"] == 7
    assert not any("/de/" in each["url"] for each in (await digest(site.url(), "zebra"))["pages"])
    assert len(paths(site)) == 13


def test_a_digest_answers_in_the_start_pages_language(serve):
    links = [("/de/trim", "trimQueue"), ("/de/queue", "trimQueue limits"), ("/trim", "Configuration")]
    texts = {"/de/trim": "de", "/de/queue": "de", "/trim": "en"}
    routes = {
        path: f"<html lang={lang}>" + page("trimQueue", f"trimQueue {filler(path)}") for path, lang in texts.items()
    }
    site = serve({"/": doc("Home", links), **routes})
    run_json("digest", site.url(), "trimQueue")
    assert paths(site) == ["/", "/trim"]
    assert column("SELECT count(*) FROM skipped_links WHERE reason = 'other_language'") == [2]


def test_an_import_keeps_a_language_that_was_included(serve):
    site = serve(listing(translated("/de/p{}", "de", 2)))
    run("crawl", site.url(), "--include", "/de/", "--db", "theirs.db")
    run("crawl", site.url())
    run("import", "theirs.db")
    site.routes |= {"/": doc("Home", [*site.routes, "/de/new"]), "/de/new": doc("neu", lang="de")}
    run("refresh")
    assert "/de/new" in paths(site)


@pytest.mark.parametrize("folder", ["dev", "next", "main"])
async def test_a_chapter_that_is_named_like_an_unreleased_version_stays(serve, crawl, folder):
    routes = {path: doc(path, version="3.0") for path in ("/testing", f"/{folder}/testing", f"/{folder}/style")}
    site = serve(listing(routes, version="3.0"))
    await crawl(site.url())
    assert paths(site) == sorted(["/", *routes])
