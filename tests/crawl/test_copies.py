"""Several addresses for one page, and text that a site repeats."""

import asyncio
import json
from itertools import permutations

import pytest
from helpers import Answer, change, column, filler, page, paths, run, run_json, searched, texts, wait_until
from hypothesis import given
from hypothesis import strategies as st

from kbstore import KnowledgeBase
from kbstore.core.content import Content
from kbstore.extract.boilerplate import boilerplate_in, set_apart
from kbstore.extract.chunker import cut_into_chunks


def markdown(text):
    return Answer(text, type="text/markdown")


def in_turn(order, html):
    """Each address is found only on a page that comes after the one before it."""
    routes = dict.fromkeys(order, html)
    for n, path in enumerate(order):
        routes["/" if n == 0 else f"/step{n}"] = page(f"Step {n}", links=[path, f"/step{n + 1}"][: len(order) - n])
    return routes


@pytest.mark.parametrize("order", list(permutations(["/a/", "/a/index.html", "/a?x=1"])))
async def test_the_plainest_address_stands_for_a_page(serve, crawl, kb, order):
    site = serve(in_turn(order, page("A", "one text")))
    assert (await crawl(site.url()))["pages_crawled"] == 4
    assert paths(site) == ["/", "/a/", "/step1", "/step2"]
    assert paths(site, "skipped_links") == ["/a/index.html", "/a?x=1"]
    assert site.url("/a/") in column("SELECT url FROM crawl_pages JOIN urls ON id = url_id")
    assert kb.check()["ok"]


@pytest.mark.parametrize("order", list(permutations(["/b", "/guide/limits"])))
def test_the_canonical_address_stands_for_its_copies(serve, order):
    site = serve(in_turn(order, page("A", "one text", head='<link rel=canonical href="/guide/limits">')))
    run("crawl", site.url())
    assert paths(site) == ["/", "/guide/limits", "/step1"]
    [report] = run_json("refresh")
    assert {name for name, count in report["changes"].items() if count} == {"unchanged"}
    site.routes["/guide/limits"] = None
    run("refresh")
    run("refresh")
    assert paths(site) == ["/", "/b", "/step1"]


async def test_a_canonical_address_need_not_name_itself(serve, crawl):
    copy = page("A", "one text", head='<link rel=canonical href="/guide">')
    site = serve({"/": page("Home", links=["/a", "/guide"]), "/a": copy, "/guide": page("A", "one text")})
    await crawl(site.url())
    assert paths(site) == ["/", "/guide"]


async def test_a_canonical_link_hides_no_other_text(serve, crawl):
    head = '<link rel=canonical href="/">'
    site = serve(
        {"/": page("Home", links=["/a", "/b"], head=head), "/a": page("A", head=head), "/b": page("B", head=head)}
    )
    await crawl(site.url())
    assert column("SELECT title FROM pages ORDER BY url") == ["Home", "A", "B"]


@pytest.mark.parametrize("copy_is_first", [False, True])
@pytest.mark.parametrize(("html", "copy"), [("/a", "/a.md"), ("/a/", "/a/index.md"), ("/a.html", "/a.html.md")])
async def test_a_markdown_copy_gives_way_to_its_page(serve, crawl, kb, html, copy, copy_is_first):
    routes = in_turn([copy, html] if copy_is_first else [html, copy], page("Limits", f"kestrel {filler(1)}"))
    site = serve(routes | {copy: markdown(f"---\nslug: a\n---\n# Limits\n\n[kestrel](/birds/small) {filler(1)}\n")})
    if copy_is_first:
        site.routes[copy].headers["ETag"] = '"1"'
    for _ in ("fetched", "reused"):
        assert (await crawl(site.url()))["pages_crawled"] == 3
    assert paths(site) == ["/", html, "/step1"]
    assert len(texts(kb.ask("kestrel"))) == 1
    [report] = run_json("refresh")
    assert {name for name, count in report["changes"].items() if count} == {"unchanged"}
    assert paths(site) == ["/", html, "/step1"]
    assert kb.check()["ok"]


async def test_markdown_that_says_something_else_is_no_copy(serve, crawl):
    site = serve({"/": page("Home", links=["/a", "/a.md"]), "/a": page("A", filler(1)), "/a.md": markdown(filler(2))})
    await crawl(site.url())
    assert paths(site) == ["/", "/a", "/a.md"]


async def test_markdown_copies_in_llms_txt_are_asked_for_only_where_the_page_fails(serve, crawl):
    def late_failure(_):
        wait_until(lambda: column("SELECT 1 FROM frontier WHERE url LIKE '%/b.md'"))
        return Answer("", 403)

    routes = {f"/{name}.md": markdown(f"# {name}\n\n{filler(name)}") for name in "abc"}
    routes["/llms.txt"] = markdown("".join(f"- [Page]({path})\n" for path in [*routes, "/llms-full.txt"]))
    site = serve({"/": page("Home", links=["/a", "/b"]), "/a": page("a", filler("a")), "/b": late_failure, **routes})
    report = await crawl(site.url())
    assert paths(site) == ["/", "/a", "/b.md", "/c.md"]
    assert not {"/a.md", "/llms-full.txt"} & set(site.requested())
    assert report["skipped"]["whole_site"]["count"] == 1


@pytest.mark.parametrize(
    ("start", "links", "include"), [("/", [], []), ("/llms-full.txt", [], []), ("/", ["/a"], ["/llms-full.txt"])]
)
async def test_the_whole_site_in_one_file_is_read_if_asked_for_or_alone(serve, crawl, start, links, include):
    routes = {"/a": page("A"), "/llms-full.txt": markdown("# All\n\nof it")}
    site = serve({"/": page("Home", links=[*links, "/llms-full.txt"]), **routes})
    await crawl(site.url(start), include=include)
    assert paths(site) == sorted({start, *links, "/llms-full.txt"})


def sphinx_site(suffix=".html", source=".rst.txt"):
    routes = {}
    for name in "abcdef":
        routes[f"/{name}{suffix}"] = page(name, filler(name), [f"/_sources/{name}{source}"])
        routes[f"/_sources/{name}{source}"] = Answer(f"{name}\n=\n\n{filler(name)}", type="text/plain")
    return routes | {"/": page("Home", links=[path for path in routes if "_sources" not in path])}


def sources_in(found):
    return [path for path in found if "_sources" in path]


@pytest.mark.parametrize(("suffix", "source"), [(".html", ".rst.txt"), ("/", ".md"), ("", ".txt")])
async def test_a_sphinx_source_is_fetched_only_if_its_page_is_not_stored(serve, crawl, suffix, source):
    site = serve(sphinx_site(suffix, source))
    site.routes[f"/a{suffix}"] = page("a", links=[f"/_sources/a{source}", f"/_sources/b{source}"])
    site.routes[f"/b{suffix}"] = None
    report = await crawl(site.url())
    assert sources_in(site.requested()) == sources_in(paths(site)) == [f"/_sources/b{source}"]
    assert report["skipped"]["copy"]["count"] == 5


@pytest.mark.parametrize("pattern", ["*/_sources/", "/_sources/", "/"])
async def test_included_sources_are_kept_beside_their_pages(serve, crawl, kb, pattern):
    site = serve(sphinx_site())
    await crawl(site.url(), include=[pattern])
    await asyncio.to_thread(kb.refresh)
    assert paths(site) == sorted(site.routes)


async def test_a_refresh_drops_stored_sources_and_counts_no_loss(serve, crawl, kb):
    site = serve(sphinx_site())
    await crawl(site.url(), include=["/"])
    change("UPDATE versions SET spec = json_set(spec, '$.include', json('[]'))")
    site.routes = {path: answer for path, answer in site.routes.items() if "_sources" not in path}
    site.seen.clear()
    for _ in range(2):
        [report] = await asyncio.to_thread(kb.refresh)
        assert {name for name, count in report["changes"].items() if count} == {"unchanged"}
    assert (paths(site), sources_in(site.requested())) == (sorted(site.routes), [])
    assert kb.check()["ok"]


def tagged(html):
    return Answer(html, headers={"ETag": '"1"'})


def site_with_copy(kind, own=""):
    """Gives the routes and the path of the copy. `own` is text that only the copy has."""
    parts = [f"<h2>Part {n}</h2><p>topic{n} {filler(n)}</p>" for n in range(4)]
    head = '<link rel=canonical href="/topic">'
    topic = {"/topic": head + "<h1>Topic</h1>" + "".join(parts)}
    contents = "".join(f'<li><a href="#part{n}">{n + 1}. Part {n}</a>' for n in range(4))
    path, copy, originals = {
        "post": ("/topic/2", f'{head}<h1>Topic</h1>{parts[2]}<p><a href="/topic">Show all</a></p>', topic),
        "amp": ("/amp/topic", topic["/topic"].replace("topic2", "Quick view: topic2"), topic),
        "manual": (
            "/all.html",
            f"<h1>The whole manual</h1><ul>{contents}</ul>{''.join(parts)}",
            {f"/part{n}": part.replace("h2", "h1") for n, part in enumerate(parts)},
        ),
    }[kind]
    routes = {path: tagged(f"{copy}<p>{own}</p>"), **originals}
    return routes | {"/": page("Home", links=routes)}, path


@pytest.mark.parametrize("kind", ["post", "amp", "manual"])
async def test_a_copy_gives_way_to_its_originals_until_it_is_included(serve, crawl, kb, kind):
    routes, copy = site_with_copy(kind)
    site = serve(routes)
    assert (await crawl(site.url()))["skipped"]["copy"]["example"] == site.url(copy)
    [report] = await asyncio.to_thread(kb.refresh)
    assert {name for name, count in report["changes"].items() if count} == {"unchanged"}
    assert paths(site) == sorted(set(routes) - {copy})
    assert sum(text.count("topic2") for text in texts(kb.ask("topic2"))) == 1
    assert kb.check()["ok"]
    await crawl(site.url(), include=["/"])
    await asyncio.to_thread(kb.refresh)
    assert paths(site) == sorted(routes)


@pytest.mark.parametrize(
    ("kind", "own"), [("post", "It is 90."), ("manual", "It is 90."), ("amp", filler(9, 20)), ("post", "links")]
)
async def test_a_copy_with_text_of_its_own_is_kept(serve, crawl, kind, own):
    routes, _ = site_with_copy(kind, f'<a href="/">{filler(9, 20)}</a>' if own == "links" else own)
    site = serve(routes)
    await crawl(site.url())
    assert paths(site) == sorted(routes)


@pytest.mark.parametrize(("kind", "original"), [("post", "/topic"), ("manual", "/part2")])
async def test_a_copy_returns_when_its_original_goes(serve, crawl, kb, kind, original):
    routes, copy = site_with_copy(kind)
    site = serve(routes | {f"/other{n}": page("Other", filler(n + 9, 5)) for n in range(2)})
    site.routes["/"] = page("Home", links=site.routes)
    await crawl(site.url())
    site.routes[original] = None
    await asyncio.to_thread(kb.refresh)
    assert column("SELECT url FROM pages WHERE instr(content, 'topic2')") == [site.url(copy)]
    assert kb.check()["ok"]


async def test_other_json_is_not_downloaded_whole(serve, crawl):
    def endless(_):
        return Answer(iter(lambda: b"[1, 2, 3]," * 1000, None), type="application/json")

    api = {"info": {"title": "Wren", "description": filler(1, 20_000)}, "paths": {"/parcels": {"get": {}}}}
    routes = {"/data.json": endless, "/api.json": Answer(json.dumps({"openapi": "3.0.0", **api}), type="text/plain")}
    site = serve({"/": page("Home", links=routes), **routes})
    report = await crawl(site.url())
    assert (paths(site), report["pages_failed"]) == (["/", "/api.json"], 0)


def with_boilerplate(n):
    return (
        f"<title>Page {n}</title><p>Join us at WrenConf!</p><h1>Page {n}</h1><p>You read the manual of Wren.</p>"
        f"<h2>Usage</h2><p>topic{n} {filler(n)}</p><h2>Need help?</h2><p>Write to the depot team.</p>"
        f"<p>Checked on 2024-05-{n + 10}.</p>"
    )


def test_what_a_site_repeats_stays_out_of_passages(serve, kb):
    routes = {f"/p{n}": with_boilerplate(n) for n in range(8)}
    site = serve({"/": page("Home", links=routes), **routes})
    run("crawl", site.url())
    before = searched(), column("SELECT id || heading || text FROM chunks")
    assert column("SELECT text FROM chunks WHERE text LIKE '%topic3%'") == [f"## Usage\n\ntopic3 {filler(3)}\n\n"]
    for words in ("WrenConf", "depot team", "Checked on"):
        assert set(column("SELECT heading || is_boilerplate FROM chunks WHERE instr(text, ?)", words)) == {"1"}
    assert len([text for text in texts(kb.ask("depot team")) if "depot team" in text]) == 1
    for command in ("refresh", "reindex"):
        run(command)
        assert (searched(), column("SELECT id || heading || text FROM chunks")) == before
    assert kb.check()["ok"]


@pytest.mark.parametrize("export", [["out.db"], ["out.db", "--no-history"], ["out.jsonl"]])
async def test_a_teammate_gets_the_same_passages(serve, crawl, kb, export):
    routes = {f"/p{n}": with_boilerplate(n) for n in range(8)}
    await crawl(serve({"/": page("Home", links=routes), **routes}).url())
    query = "SELECT heading, text, is_boilerplate FROM chunks ORDER BY 1, 2, 3"
    ours = kb.sql(query)
    run("export", *export)
    with KnowledgeBase("theirs.db") as theirs:
        theirs.import_file(export[0])
        assert theirs.sql(query) == ours
        theirs.reindex()
        assert theirs.sql(query) == ours


async def test_a_reindex_after_a_digest_changes_no_passage(serve, digest, kb):
    routes = {f"/p{n}": with_boilerplate(n) for n in range(8)}
    await digest(serve({"/": page("Home", links=routes), **routes}).url(), "zebra", top_k_links=8)
    before = column("SELECT id || heading || text FROM chunks")
    kb.reindex()
    assert (len(searched()), column("SELECT id || heading || text FROM chunks")) == (9, before)


def chunk_rows():
    return column("SELECT id || heading || link_share || is_boilerplate || extra_terms || text FROM chunks")


async def test_a_reindex_leaves_what_a_digest_added_to_a_crawl(serve, crawl, digest, kb):
    routes = {f"/p{n}": with_boilerplate(n) for n in range(8)}
    site = serve({"/": page("Home", links=routes), "/unlinked": with_boilerplate(9), **routes})
    await crawl(site.url())
    await digest(site.url("/unlinked"), "topic9")
    before = chunk_rows()
    kb.reindex()
    assert (len(searched()), chunk_rows()) == (10, before)


@pytest.mark.parametrize("later", ["alike", "plain", "with another footer"])
def test_boilerplate_does_not_depend_on_which_pages_come_first(serve, kb, later):
    def later_page(n):
        other = with_boilerplate(n).replace("the depot team", "the wardens")
        return {"alike": with_boilerplate(n), "plain": page(f"Page {n}", filler(n))}.get(later, other)

    first = {f"/p{n}": with_boilerplate(n) for n in range(200)}
    rest = {f"/q{n}": later_page(n) for n in range(200, 700)}
    site = serve({"/": page("Home", links=[*first, "/more"]), "/more": page("More", links=rest), **first, **rest})
    run("crawl", site.url())
    before = chunk_rows()
    assert kb.check()["ok"]
    assert bool(column("SELECT id FROM chunks WHERE is_boilerplate")) == (later != "plain")
    kb.reindex()
    assert chunk_rows() == before


@pytest.mark.parametrize("is_resumed", [False, True])
def test_what_only_the_first_part_of_a_site_repeats_is_content_once_the_rest_is_read(serve, is_resumed):
    first = {f"/p{n}": with_boilerplate(n) for n in range(20)}
    rest = {f"/q{n}": page(f"Page {n}", filler(n)) for n in range(20, 100)}
    site = serve({"/": page("Home", links=[*first, "/more"]), "/more": page("More", links=rest), **first, **rest})
    run("crawl", site.url(), "--max-pages", "21")
    assert column("SELECT id FROM chunks WHERE is_boilerplate")
    run(*(["resume", "1", "--max-pages", "1000"] if is_resumed else ["crawl", site.url()]))
    assert column("SELECT id FROM chunks WHERE is_boilerplate") == []


async def test_what_a_few_pages_share_is_content(serve, crawl):
    routes = {f"/p{n}": with_boilerplate(n) if n < 5 else page(f"Page {n}", filler(n)) for n in range(12)}
    await crawl(serve({"/": page("Home", links=routes), **routes}).url())
    assert column("SELECT count(*) FROM chunks WHERE is_boilerplate") == [0]


@given(st.lists(st.sampled_from(["# T", "banner", "footer", "own", "```", "| a |", "\n", "x" * 900])))
def test_setting_apart_keeps_the_text_and_settles(blocks):
    text = "\n\n".join(blocks)
    spans = boilerplate_in(text, {"banner", "footer"})
    chunks = set_apart(cut_into_chunks(Content("doc", text, "Title")), spans)
    assert "".join(chunk.text for chunk in chunks) == text
    assert all("own" not in chunk.text for chunk in chunks if not chunk.heading)
    assert set_apart(chunks, spans) == chunks
