"""A reader's whole output is stored, and what was read, judged or exported stays true to it."""

import json
from pathlib import Path
from typing import NamedTuple

import pytest
from helpers import column, filler, page, run, run_json, write_tree

from kbstore import AdaptiveCrawler, FetchConfig, KnowledgeBase, Response

ANSWER = '<h2 id="delay">Retry delay</h2><p>The retry delay doubles after each attempt.</p>'


@pytest.mark.parametrize("later", [ANSWER, ANSWER.replace("doubles", "halves"), ""])
async def test_status_shows_the_passage_that_was_judged(serve, digest, kb, later):
    site = serve({"/": page("Jobs", filler(1)) + ANSWER})
    assert (await digest(site.url(), "retry delay doubles"))["is_sufficient"]
    site.routes["/"] = page("Jobs", filler(1)) + "<h2>Cookies</h2><p>We count visits.</p>" + later
    kb.refresh()
    first = kb.status(1)["passages"][0]
    assert (first["location"], "doubles" in first["text"]) == (site.url("/#delay"), True)


async def test_a_new_anchor_or_address_is_a_change(serve, crawl, kb):
    site = serve({"/": ANSWER + '<a href="/a">See also</a>'})
    await crawl(site.url())
    for old, new in (('id="delay"', 'id="wait"'), ('"/a"', '"/b"')):
        site.routes["/"] = site.routes["/"].replace(old, new)
        assert kb.refresh()[0]["changes"] == {"changed": 1}
    assert kb.ask("retry delay")["doc_results"][0]["location"] == site.url("/#wait")


async def test_jsonl_gives_the_same_answers(serve, crawl, kb):
    menu = [(f"/{n}", f"retry delay topic {n}") for n in range(9)]
    entry = '<dl><dt id="wren.hold">wren.hold(parcel)</dt><dd><p>Keeps a parcel back.</p></dd></dl>'
    site = serve({"/docs/": page("Home", "Welcome.", [*menu, "a/b"]), "/docs/a/b": page("Jobs") + ANSWER + entry})
    await crawl(site.url("/docs/"))
    kb.snapshot(
        write_tree("lib", {"a.html": ANSWER.replace("doubles", "grows"), "a.py": "def hold(): pass"}), label="1.0"
    )
    kb.export("out.jsonl")
    with KnowledgeBase("other.db") as other:
        other.import_file("out.jsonl")
        for query, source in (("retry delay", None), ("wren.hold", f"{site.name}/docs"), ("hold", "lib@1.0")):
            assert other.ask(query, source=source) == kb.ask(query, source=source)


def test_a_line_that_was_edited_is_read_anew(kb):
    kb.snapshot(write_tree("lib", {"a.md": "# One\n\nFirst.\n\n# Two\n\nquokka"}))
    kb.export("out.jsonl")
    line = json.loads(Path("out.jsonl").read_text())
    Path("out.jsonl").write_text(
        json.dumps(line | {"content": f"A long new preface. {filler(1)}\n\n{line['content']}"})
    )
    run("import", "out.jsonl", "--db", "other.db")
    assert column("SELECT heading FROM chunks WHERE text LIKE '%quokka'", path="other.db") == ["Two"]


def test_jsonl_of_two_folders_of_one_name_gives_two_sources(kb):
    for owner, text in (("ann", "quokka"), ("bob", "wombat"), ("ann", "numbat")):
        with KnowledgeBase(f"{owner}.db") as theirs:
            theirs.snapshot(write_tree(f"{owner}/docs", {"a.md": text}))
            theirs.export("docs.jsonl", force=True)
        kb.import_file("docs.jsonl")
    assert [(each["name"], len(each["snapshots"])) for each in kb.status()["sources"]] == [("docs", 2), ("docs-2", 1)]
    assert "ann" not in Path("docs.jsonl").read_text()


async def test_a_digest_after_a_crawl_reads_what_it_would_on_a_new_file(serve, crawl, digest):
    entries = "".join(
        f'<li><a href="/{n}">Chapter {n}</a>: {"moulting of feathers" if n == 50 else filler(n, 3)}</li>'
        for n in range(60)
    )
    site = serve(
        {"/": f"<h1>Contents</h1><ul>{entries}</ul>", "*": lambda request: page("Chapter", filler(request.path))}
    )
    site.routes["/50"] = page("Moulting", "The moulting of feathers takes a week.")
    with KnowledgeBase("new.db") as new:
        order = (await AdaptiveCrawler(new).digest(site.url(), "moulting feathers week")).crawl_order
    await crawl(site.url(), max_pages=1)
    assert [each["url"] for each in (await digest(site.url(), "moulting feathers week"))["pages"]] == order
    assert order[1] == site.url("/50")


async def test_the_work_for_urls_that_all_give_one_page_grows_in_proportion():
    async def steps(count):
        """Of SQLite's machine, which unlike time are the same on every run."""

        class OnePage(NamedTuple):
            text: str

            async def fetch(self, request):
                links = "".join(f"[a](/p{n})" for n in range(count)) if request.url == "http://a.invalid/" else ""
                return Response(200, {"Content-Type": "text/markdown"}, f"{self.text} {links}".encode())

        taken = []
        with KnowledgeBase(f"{count}.db") as kb, kb.database.writing(create=True):
            with kb.database.write() as connection:
                connection.connection.driver_connection.set_progress_handler(lambda: taken.append(1), 1000)
            for text in ("Back soon.", "Back soon now."):
                # Under other settings, the second crawl reuses nothing.
                fetch = FetchConfig(ignore_robots="now" in text)
                await AdaptiveCrawler(kb, fetcher=OnePage(text), fetch=fetch).crawl("http://a.invalid/")
        return len(taken)

    assert await steps(2000) < 4.8 * await steps(500)


def test_verbose_logs_each_request_and_no_credential(serve):
    site = serve({"/": page("Home")})
    log = run("crawl", site.url("/?token=s3cr3t-T0KEN-value"), "-v").stderr
    assert f"{site.url()}: 200" in log
    assert "s3cr3t" not in log
    assert run_json("status", "-v")["crawls"]
