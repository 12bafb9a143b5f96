"""A file of an earlier format opens whole, and an index is rebuilt from the stored content."""

import lzma
import sqlite3
from contextlib import closing, nullcontext
from pathlib import Path

import pytest
from helpers import (
    ROOT,
    as_another_user,
    bytes_in,
    change,
    column,
    demo_routes,
    file_size_limit,
    killed_at,
    read_only_copy,
    run,
    run_json,
    write_tree,
)
from samples.make_format_0001 import SITE, Wren

from kbstore import AdaptiveCrawler, KnowledgeBase

OLD = lzma.decompress((ROOT / "tests/samples/format-0001.db.xz").read_bytes())
# What the manual of 0.1.0 names.
DOCUMENTED = {
    "sources": "name, kind, origin",
    "snapshots": "id, source_id, label, commit_hash, created_at",
    "files": "snapshot_id, path, document_id",
    "pages WHERE content NOT LIKE '%Nothing secret%'": "url, title, content, fetched_at, document_id",
    "page_history": "url, title, content, fetched_at, replaced_at",
    "urls WHERE settings != ''": "url, state, document_id, redirect, links",
    "document_texts": "id, kind, title, content",
    "chunks WHERE text NOT LIKE '%Nothing secret%'": "document_id, kind, heading, anchor, text",
    "chunks_fts WHERE chunks_fts MATCH 'parcels'": "document_id, kind, heading, text",
    "corpus_terms WHERE term LIKE 'p%'": "term, tf, df",
    "crawls": "id, start_url, query, strategy, json_extract(config, '$.max_pages'), "
    "status, stop_reason, started_at, finished_at",
    "rounds": "*",
    "crawl_pages JOIN urls ON id = url_id": "crawl_id, position, round, url, outcome, new_terms, chosen_because",
    **dict.fromkeys(("fetches", "pending_links", "skipped_links", "failed_links", "terms", "vectors"), "*"),
}


def documented_rows():
    with closing(sqlite3.connect("kb.db")) as connection:
        return {table: set(connection.execute(f"SELECT {names} FROM {table}")) for table, names in DOCUMENTED.items()}


@pytest.fixture
def old(kb):
    Path("kb.db").write_bytes(OLD)
    return kb


def location(kb, query, **options):
    return kb.ask(query, semantic=False, **options)["doc_results"][0]["location"]


def test_everything_in_an_old_file_is_kept(old):
    before = documented_rows()
    assert all(before.values())
    assert location(old, "depot overflows") == f"{SITE}/docs/limits#top"
    assert column("SELECT version_num FROM alembic_version") == ["0003"]
    assert documented_rows() == before
    assert old.check()["ok"]
    assert old.ask("hold_parcel", source="lib@1.0")["code_results"][0]["title"] == "hold_parcel"
    assert "overflows at forty" in old.status(3)["passages"][0]["text"]
    assert [each.name for each in Path().iterdir()] == ["kb.db"]


def every_row(tables):
    """Less the crawl whose question holds a token."""
    with closing(sqlite3.connect("kb.db")) as connection:
        return {
            table: set(connection.execute(f"SELECT {', '.join(names)} FROM {table} {without_crawl(table, names)}"))
            for table, names in tables.items()
        }


def without_crawl(table, names):
    return "WHERE id != 4" if table == "crawls" else "WHERE crawl_id IS NOT 4" if "crawl_id" in names else ""


def test_a_file_of_format_0002_is_kept_byte_for_byte(kb):
    Path("kb.db").write_bytes(lzma.decompress((ROOT / "tests/samples/format-0002.db.xz").read_bytes()))
    derived = ("alembic_version", "corpus", "chunks")
    kept = column("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage AND name NOT GLOB '*_fts*'")
    tables = {each: column("SELECT name FROM pragma_table_info(?)", each) for each in kept if each not in derived}
    before = every_row(tables)
    assert "overflows at forty" in kb.status(3)["passages"][0]["text"]
    tables["versions"] = [name.replace("draft_for", "staging_for") for name in tables["versions"]]
    assert every_row(tables) == before
    assert kb.check()["ok"]
    assert "overflows at nine" in column("SELECT content FROM page_history")[0]
    assert location(kb, "parcels leave at noon") == "hours.md"
    assert kb.ask("hold_parcel", source="lib")["code_results"][0]["title"] == "hold_parcel"
    assert "first post" in kb.ask("post", source="news")["doc_results"][0]["text"]
    staged = "SELECT content FROM urls JOIN versions v ON v.id = version_id JOIN document_texts t ON t.id = document_id"
    assert "staged post" in column(f"{staged} WHERE staging_for NOT NULL")[0]


async def test_its_unfinished_crawls_resume(old):
    site = Wren()
    crawler = AdaptiveCrawler(old, fetcher=site)
    assert len((await crawler.resume(5, max_pages=9)).crawl_order) == 4
    assert "/blog/" not in site.requested
    assert f"{SITE}/blog/third" in (await crawler.resume(6, max_pages=9)).crawl_order
    assert old.check()["ok"]


async def test_what_the_old_reader_made_is_read_again_whatever_its_etag(old):
    await AdaptiveCrawler(old, fetcher=Wren()).crawl(f"{SITE}/docs/")
    assert column("SELECT count(*) FROM fetches WHERE crawl_id = 7 AND status = 304") == [0]
    assert column("SELECT count(*) FROM page_history WHERE url LIKE '%routes'") == [0]


def test_its_login_text_no_longer_travels_under_an_anonymous_source(old):
    Path("out").mkdir()
    old.export("out/docs.db", source="wren.invalid/docs")
    assert b"calendar" not in bytes_in("out")
    assert old.status()["sources"][0]["documents"] == 4
    assert location(old, "nothing secret", source="wren.invalid/docs") == f"{SITE}/docs/notes"
    assert location(old, "safe code calendar") == f"{SITE}/docs/notes#top"
    assert [each["name"] for each in old.status()["sources"] if each["needs_login"]] == ["wren.invalid"]


@pytest.mark.parametrize(
    "statement",
    ["ALTER TABLE urls", "INSERT INTO contents", "DROP TABLE old_urls", "INSERT INTO chunks (", "COMMIT", "VACUUM"],
)
def test_a_kill_during_the_upgrade_loses_nothing(old, statement):
    before = documented_rows()
    killed_at(statement, "status")
    assert old.check()["ok"]
    assert documented_rows() == before


def test_it_answers_from_a_read_only_folder(old):
    script = """
from kbstore import KnowledgeBase
def use(path):
    with KnowledgeBase(path) as kb:
        return kb.ask("depot overflows", semantic=False)["doc_results"][0]["title"], kb.check()["ok"]
use("kb.db")
# The checkout may be closed to other users, and Alembic reads the migrations anew each time.
import shutil, tempfile
from kbstore.store import migrate
with tempfile.TemporaryDirectory() as folder:
    migrate.MIGRATIONS = shutil.copytree(migrate.MIGRATIONS, folder + "/100%")
    for path, _, _ in os.walk(folder):
        os.chmod(path, 0o777)
    give_up_root()
    print(*use(sys.argv[1]), flush=True)
    shutil.rmtree(migrate.MIGRATIONS, ignore_errors=True)
    os._exit(0)"""
    with read_only_copy("kb.db") as copy:
        assert as_another_user(script, copy) == "Limits True\n"
        assert copy.read_bytes() == OLD


def test_an_import_leaves_it_untouched(old):
    with KnowledgeBase("mine.db") as mine:
        assert len(mine.import_file("kb.db")["sources"]) == 4
        assert mine.check()["ok"]
        assert location(mine, "depot overflows") == f"{SITE}/docs/limits#top"
    assert Path("kb.db").read_bytes() == OLD


@pytest.mark.parametrize(
    "damage", ["DELETE FROM source_urls", "UPDATE crawls SET config = '{}'", "DELETE FROM chunks", "DROP TABLE files"]
)
def test_a_damaged_one_is_refused_untouched(old, damage):
    change(damage)
    before = Path("kb.db").read_bytes()
    assert "damaged" in run("ask", "depot", status=1).stderr
    assert Path("kb.db").read_bytes() == before


def test_a_disk_too_full_to_upgrade_leaves_it_as_it_was(old):
    assert "disk" in run("ask", "depot", status=1, preexec_fn=file_size_limit(len(OLD))).stderr
    assert [each.name for each in Path().iterdir()] == ["kb.db"]
    assert Path("kb.db").read_bytes() == OLD


@pytest.fixture
async def filled(serve, crawl, kb):
    site = serve(demo_routes())
    await crawl(site.url("/index.html"))
    site.routes["/retries.html"] += "<p>A quokka was added.</p>"
    kb.refresh()
    site.routes = {}
    for name in ("wombat", "numbat"):
        kb.snapshot(write_tree("lib", {f"{name}/jobs.py": f"def retry_{name}(): pass"}))
    return kb


def answers(kb):
    asked = [kb.ask(query) for query in ("retry backoff", "quokka", "numbat/jobs.py", "wombat", "失败重试")]
    return asked, kb.ask("retry_wombat", source="lib@v1"), documented_rows()


@pytest.mark.parametrize(
    "damage",
    [
        "",
        "DELETE FROM chunks WHERE id % 2",
        "UPDATE chunks SET text = replace(text, 'backoff', 'pausing')",
        "DELETE FROM chunks_fts_data WHERE id > 10",
        "UPDATE corpus SET chunk_count = 0; UPDATE documents SET state = 'older'",
        "UPDATE documents SET archived_text = NULL",
    ],
)
def test_reindex_gives_the_same_answers_and_repairs(filled, damage):
    before = answers(filled)
    change(damage)
    assert damage == "" or "reindex" in filled.check()["problems"][0]
    assert run_json("reindex")["documents"] == 8
    assert filled.check()["ok"]
    assert answers(filled) == before


def test_an_index_from_an_older_analysis_is_rebuilt_unasked(filled):
    before = answers(filled)
    change("UPDATE corpus SET analysis = 1; DELETE FROM chunks")
    assert answers(filled) == before


def test_an_upgrade_that_a_question_sets_off_tells_how_far_it_is(kb, monkeypatch):
    Path("kb.db").write_bytes(OLD)
    shown = []
    monkeypatch.setattr("kbstore.activity.watcher", lambda: nullcontext(shown.append))
    kb.ask("parcels")
    count = column("SELECT count(*) FROM documents")[0]
    steps = [f"Upgrading kb.db: 0 of {count} documents {done}" for done in ("converted", "indexed")]
    assert {*steps, "Clearing deleted text"} <= set(shown)
