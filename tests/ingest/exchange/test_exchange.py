"""Export and import."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import (
    ROOT,
    change,
    column,
    demo_routes,
    page,
    paths,
    run,
    run_json,
    start,
    texts,
    tree_site,
    wait_until,
    write_tree,
)
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import event

from kbstore import AdaptiveCrawler, KbstoreError, KnowledgeBase
from kbstore.store import schema

SAMPLES = ROOT / "tests" / "samples"


def row_counts(path):
    return {table: column(f"SELECT count(*) FROM {table}", path=path)[0] for table in schema.metadata.tables}


@pytest.fixture
def other():
    with KnowledgeBase("other.db") as other:
        yield other


@pytest.fixture
async def site(serve, kb, digest):
    site = serve(demo_routes())
    await digest(site.url("/index.html"), "retry backoff jitter", top_k_links=1)
    site.routes["/retries.html"] += "<p>A quokka was added.</p>"
    kb.refresh()
    kb.snapshot(write_tree("lib", {"a.py": "def wombat(): pass"}), label="1")
    kb.snapshot(write_tree("lib", {"a.py": "def numbat(): pass"}), label="2")
    return site


def test_an_export_during_a_crawl_is_whole_and_resumes(serve):
    site = serve(tree_site(200))
    process = start("crawl", site.url(), "--delay", 0.02)
    wait_until(lambda: len(site.seen) > 30)
    with KnowledgeBase("kb.db") as kb:
        kb.export("team.db")
    process.terminate()
    process.communicate()
    Path("away").mkdir()
    copy = shutil.move("team.db", "away")
    assert column("PRAGMA journal_mode", path=copy) == ["delete"]
    assert 0 < len(paths(site, path=copy)) < 200
    run("check", "--db", copy)
    assert run_json("resume", "--db", copy, "--delay", 0)["pages_crawled"] == 200


@pytest.mark.parametrize("name", ["out.db", "out.jsonl", "out.md"])
def test_a_left_out_source_leaves_no_trace(site, kb, name):
    kb.export(name, source="lib@2")
    data = Path(name).read_bytes().lower()
    assert b"numbat" in data
    assert [word for word in (b"wombat", b"quillfeath", b"jitter", site.name.encode()) if word in data] == []


def test_an_export_replaces_nothing_unasked(site):
    Path("out.db").write_text("mine")
    assert "--force" in run("export", "out.db", status=1).stderr
    assert Path("out.db").read_text() == "mine"
    Path("alias.db").hardlink_to("kb.db")
    for name in ("kb.db", "alias.db"):
        assert "open database" in run("export", name, "--force", status=2).stderr
    assert "--format" in run("export", "out.txt", status=2).stderr
    run("export", "out.db", "--force")
    assert row_counts("out.db") == row_counts("kb.db")


def test_a_database_arrives_whole_and_only_once(site, kb, other):
    for _ in range(2):
        other.import_file("kb.db")
        assert row_counts("other.db") == row_counts("kb.db")
    assert other.check()["ok"]
    for query, source in (("quokka", None), ("wombat", "lib@1"), ("numbat", None)):
        assert other.ask(query, source=source) == kb.ask(query, source=source)
        assert texts(other.ask(query, source=source))
    assert other.sql("SELECT * FROM page_history") == kb.sql("SELECT * FROM page_history") != []
    report = run_json("resume", 1, "--db", "other.db", "--query", "lease_seconds")
    assert report["is_sufficient"]
    kb.import_file("other.db")
    assert kb.status(1)["pages_crawled"] == report["pages_crawled"]


@pytest.mark.parametrize(("their_time", "winner"), [("2020", "ours"), ("2999", "theirs")])
async def test_the_newer_page_wins(serve, kb, other, crawl, their_time, winner):
    site = serve({"/": page("Home", "theirs")})
    await AdaptiveCrawler(other).crawl(site.url())
    change(f"UPDATE urls SET fetched_at = '{their_time}-01-01T00:00:00.000Z'", path="other.db")
    site.routes["/"] = page("Home", "ours")
    await crawl(site.url())
    kb.import_file("other.db")
    assert texts(kb.ask("home")) == [f"# Home\n\n{winner}"]
    assert kb.check()["ok"]


def test_our_jsonl_round_trip(site, kb, other):
    kb.export("out.jsonl")
    lines = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert set(lines[1]) == {"url", "content", "metadata", "links", "query", "timestamp", "success", "crawl_metadata"}
    assert lines[1]["query"] == "retry backoff jitter"
    confidence = column("SELECT confidence FROM rounds WHERE crawl_id = 1")
    assert [line["crawl_metadata"] for line in lines[:2]] == [
        {"crawl_order": n + 1, "confidence_at_crawl": confidence[n], "total_documents": n + 1} for n in range(2)
    ]
    other.import_file("out.jsonl")
    counts = row_counts("other.db")
    other.import_file("out.jsonl")
    assert row_counts("other.db") == counts
    assert other.ask() == kb.ask()
    assert other.check()["ok"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_crawl4ai_jsonl_as_people_save_it(kb, encoding):
    text = (SAMPLES / "crawl4ai-export.jsonl").read_text().replace("\n", "\r\n\r\n")
    Path("in.jsonl").write_bytes(text.encode(encoding))
    assert kb.import_file("in.jsonl")["added"] == 5
    assert kb.ask("失败重试")["doc_results"][0]["location"].startswith("http://127.0.0.1:8250/zh.html")


async def test_a_crawl4ai_state_file_resumes(serve, kb):
    site = serve(demo_routes())
    state = json.loads((SAMPLES / "crawl4ai-state.json").read_text().replace("127.0.0.1:8250", site.name))
    site.routes["/lost.html"] = page("Lost")
    state["crawled_urls"].append(site.url("/lost.html"))
    Path("state.json").write_text(json.dumps(state))
    assert "kbstore resume 1" in run("import", "state.json").stdout
    assert paths(site, "pending_links") == ["/install.html", "/lost.html", "/zh.html"]
    crawler = AdaptiveCrawler(kb)
    resumed = await crawler.digest(site.url("/index.html"), "optional accelerator", resume_from="state.json")
    assert (resumed.crawl_id, crawler.is_sufficient) == (1, True)
    assert "/index.html" not in site.requested()


@pytest.mark.parametrize(
    "line", ['{"url": "http://a/", "conte', "[1]", '{"url": "javascript:1", "content": "x"}', "[" * 10**5]
)
def test_a_broken_line_is_named_and_nothing_is_imported(kb, line):
    kb.snapshot(write_tree("lib", {"a.py": "x"}))
    before = row_counts("kb.db")
    Path("in.jsonl").write_text((SAMPLES / "crawl4ai-export.jsonl").read_text() + line)
    assert "line 6" in run("import", "in.jsonl", status=1).stderr
    assert row_counts("kb.db") == before


VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(st.characters(), max_size=5) | st.just("http://a/b"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["href", "title", "source"]), inner),
    max_leaves=5,
)
RECORDS = st.fixed_dictionaries(
    {"url": st.sampled_from(["http://a/", "http://a/b/c", "file:x.py"]), "content": st.text(st.characters())},
    optional=dict.fromkeys(("metadata", "links", "query", "timestamp", "success"), VALUES),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.lists(RECORDS, max_size=3), st.booleans())
def test_any_records_are_imported_or_refused_cleanly(kb, records, as_state):
    lines = [{"knowledge_base": records}] if as_state else records
    Path("in.json").write_text("\n".join(map(json.dumps, lines)))
    try:
        kb.import_file("in.json")
    except KbstoreError as error:
        assert "nothing was imported" in str(error)
    assert not Path("kb.db").exists() or kb.check()["ok"]


@pytest.mark.parametrize("name", ["theirs.db", "theirs.jsonl"])
def test_a_teammates_tree_of_the_same_name_stays_apart(kb, other, name):
    kb.snapshot(write_tree("me/docs", {"a.md": "zebra"}))
    other.snapshot(write_tree("them/docs", {"a.md": "quokka"}))
    other.export(name)
    assert [kb.import_file(name)["sources"] for _ in range(2)] == [["docs-2"]] * 2
    assert sorted(texts(kb.ask("zebra quokka", score_ratio=0))) == ["quokka", "zebra"]


def test_a_moved_label_follows_the_newer_snapshot_and_the_old_text_is_not_exported(kb, other):
    for text in ("hunter2secret", "harmless"):
        other.snapshot(write_tree("lib", {"a.md": text}), label="main")
        other.export(f"{text}.db")
        kb.import_file(f"{text}.db")
    assert texts(kb.ask("harmless", source="lib@main")) == ["harmless"]
    assert b"hunter2" not in Path("harmless.db").read_bytes()


def test_the_newer_page_wins_within_one_file(kb):
    lines = [
        {"url": "http://a/", "content": text, "timestamp": day}
        for text, day in (("new", "2024-02-01"), ("old", "2024-01-01"))
    ]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, lines)))
    kb.import_file("in.jsonl")
    assert column("SELECT content FROM pages") == ["new"]


@pytest.mark.parametrize("mine_are_newer", [False, True])
def test_a_teammates_texts_join_mine(kb, other, mine_are_newer):
    writers = [(kb, "zebra"), (other, "quokka")][:: -1 if mine_are_newer else 1]
    for writer, word in writers:
        writer.add_text(f"Own {word}", f"{word}.md")
        writer.add_text(f"Shared {word}", "shared.md")
    expected = ["Own quokka", "Own zebra", f"Shared {writers[1][1]}"]
    for ours, theirs in ((kb, "other.db"), (other, "kb.db")):
        ours.import_file(theirs)
        assert sorted(texts(ours.ask("zebra quokka", score_ratio=0))) == expected
        assert ours.check()["ok"]
    counts = row_counts("kb.db")
    kb.import_file("other.db")
    assert row_counts("kb.db") == counts
    assert f"Shared {writers[0][1]}" in column("SELECT content FROM document_texts")


def test_the_statements_of_an_import_grow_with_its_sites_and_no_faster():
    def statements(sites):
        lines = (json.dumps({"url": f"http://site{n}.test/", "content": f"Page {n}"}) for n in range(sites))
        Path("in.jsonl").write_text("\n".join(lines))
        seen = []
        with KnowledgeBase(f"{sites}.db") as kb, kb.database.writing(create=True):
            with kb.database.write() as connection:
                event.listen(connection, "before_cursor_execute", lambda *_: seen.append(1))
            assert kb.import_file("in.jsonl")["added"] == sites
        return len(seen)

    assert statements(30) <= 3 * statements(10)


def test_an_export_keeps_a_private_file_private(kb):
    kb.add_text("Text.", "a.md")
    Path("out.jsonl").touch(0o600)
    kb.export("out.jsonl", force=True)
    assert Path("out.jsonl").stat().st_mode & 0o777 == 0o600


def test_a_name_may_start_with_a_tilde(kb, other):
    kb.add_text("Text.", "a.md")
    kb.export("~backup.jsonl")
    assert other.import_file("~backup.jsonl")["added"] == 1
