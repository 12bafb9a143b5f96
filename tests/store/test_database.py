"""The promises about the file."""

import asyncio
import json
import sqlite3
import threading
from contextlib import closing, nullcontext
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from blank_schema import blank_schema
from helpers import (
    Answer,
    as_another_user,
    bytes_in,
    change,
    column,
    filler,
    page,
    paths,
    read_only_copy,
    run,
    start,
    texts,
    tree_site,
    wait_until,
    write_tree,
)

from kbstore import AdaptiveCrawler, FetchConfig, KbstoreError, KnowledgeBase
from kbstore.store import schema, sqlite
from kbstore.store.writer import Writer


@pytest.fixture
def filled(kb):
    kb.snapshot(write_tree("docs", {"a.md": "# Retries\n\nSet the retry delay."}))
    return kb


def test_the_schema_matches_its_migration(filled):
    def is_ours(name, kind, _):
        return kind != "table" or name in schema.metadata.tables

    with filled.database.read() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": is_ours})
        assert compare_metadata(context, schema.metadata) == []
    assert column("SELECT version_num FROM alembic_version") == [sqlite.REVISION]
    assert column("SELECT name FROM sqlite_master WHERE type = 'trigger'") == []


def test_a_new_file_gets_what_the_migrations_make():
    assert sqlite.BLANK_SCHEMA.read_text() == blank_schema(), "run scripts/blank-schema"


def test_the_documented_names_work_in_a_plain_client(filled):
    assert column("SELECT heading FROM chunks_fts WHERE chunks_fts MATCH 'delays retrying'") == ["Retries"]
    assert filled.sql("SELECT tf, df FROM corpus_terms WHERE term = 'delai'") == [{"tf": 1, "df": 1}]


COMMANDS = [["ask", "x"], ["status"], ["sql", "SELECT 1"], ["check"], ["resume"], ["remove", "x"], ["export", "o.db"]]


@pytest.mark.parametrize("command", [*COMMANDS, ["refresh"], ["embed"], ["mcp"]])
def test_a_missing_file_is_not_created(command):
    assert "there is no database" in run(*command, status=1).stderr
    assert list(Path().iterdir()) == []


def damage(path):
    data = bytearray(path.read_bytes())
    data[8192:] = b"\xff" * (len(data) - 8192)
    path.write_bytes(data)


SPOILERS = {
    "not a SQLite database": lambda path: path.write_text("my notes " * 50),
    "another program's": lambda path: (path.unlink(), change("CREATE TABLE mine (a)")),
    "newer kbstore": lambda _: change("UPDATE alembic_version SET version_num = '0999'"),
    "triggers": lambda _: change("CREATE TRIGGER t AFTER INSERT ON sources BEGIN DELETE FROM chunks; END"),
    "damaged": damage,
}


@pytest.mark.parametrize("message", SPOILERS)
def test_a_bad_file_is_refused_untouched(filled, message):
    filled.close()
    SPOILERS[message](path := Path("kb.db"))
    before = path.read_bytes()
    with KnowledgeBase("other.db") as other:
        actions = (filled.check, filled.status, lambda: filled.ask("x"), lambda: filled.snapshot("docs"))
        for action in (*actions, lambda: other.import_file(path)):
            with pytest.raises(KbstoreError, match=message):
                action()
    assert path.read_bytes() == before
    assert sorted(each.name for each in Path().iterdir()) == ["docs", "kb.db"]


def test_check_finds_an_index_out_of_step(filled):
    change("UPDATE chunks SET text = replace(text, 'delay', 'pause')")
    assert "index does not match" in run("check", status=1).stderr


USE_READ_ONLY = """
from kbstore import KnowledgeBase
def use(path):
    with KnowledgeBase(path) as kb:
        return len(kb.ask("delay")["doc_results"]), kb.check()["ok"], len(kb.status()["sources"])
use("kb.db")
give_up_root()
print(*use(sys.argv[1]))"""


@pytest.mark.parametrize("journal_mode", ["DELETE", "WAL"])
def test_the_file_alone_opens_from_a_read_only_folder(filled, journal_mode):
    assert column("PRAGMA journal_mode") == ["delete"]
    # Another client that closes last leaves the file marked as in WAL mode.
    change(f"PRAGMA journal_mode = {journal_mode}")
    with read_only_copy("kb.db", "odd ?#%20 name.db") as copy:
        assert as_another_user(USE_READ_ONLY, copy) == "1 True 1\n"


def test_two_crawls_write_while_a_reader_holds_a_transaction(serve, filled):
    sites = [serve(tree_site(150)) for _ in range(2)]
    crawls = [start("crawl", site.url(), "--delay", 0.005) for site in sites]
    wait_until(lambda: all(site.seen for site in sites))
    with closing(sqlite3.connect("kb.db", timeout=0, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        before = reader.execute("SELECT count(*) FROM pages").fetchall()
        for process in crawls:
            assert "150 stored" in process.communicate()[0]
        assert reader.execute("SELECT count(*) FROM pages").fetchall() == before
    assert filled.check()["ok"]
    assert len(column("SELECT url FROM pages")) == 300
    assert sorted(each.name for each in Path().iterdir()) == ["docs", "kb.db"]


async def test_a_client_that_blocks_the_start_is_named(serve, filled, crawl, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_TIMEOUT", 0.2)
    with closing(sqlite3.connect("kb.db", isolation_level=None)) as other:
        other.executescript("BEGIN; SELECT * FROM chunks")
        with pytest.raises(KbstoreError, match="locked by another program"):
            await crawl(serve({"/": page("Home")}).url())


async def test_remove_leaves_no_trace_and_spares_what_is_shared(serve, crawl, digest, filled):
    site = serve({"/": page("Home", "kept", ["/zzhidden/", "/docs/"]), "/docs/": page("Docs", "shared page")})
    site.routes["/zzhidden/"] = Answer(page("Qqtitle", "xxfirstversion"))
    await crawl(site.url("/docs/"))
    await digest(site.url(), "wwquestion")
    site.routes["/zzhidden/"] = page("Qqtitle", "yysecondversion")
    filled.refresh(site.name)
    filled.snapshot(write_tree("tree", {"vvpath.py": "uucode = 1"}))
    run("remove", site.name)
    run("remove", "tree")
    data = Path("kb.db").read_bytes().lower()
    assert [
        w for w in (b"zzhid", b"qqtit", b"xxfirst", b"yysecond", b"wwquest", b"vvpath", b"uucod") if w in data
    ] == []
    assert paths(site) == ["/docs/"]
    assert texts(filled.ask("shared"))
    assert filled.check()["ok"]


@pytest.mark.parametrize(
    "statement", ["DELETE FROM chunks", "VACUUM INTO 'x.db'", "ATTACH 'x.db' AS x", "PRAGMA user_version = 1"]
)
def test_sql_cannot_write(filled, statement):
    with pytest.raises(KbstoreError, match="read-only"):
        filled.sql(statement)
    assert not Path("x.db").exists()


async def test_a_writer_can_be_cancelled_behind_another_that_waits_to_open_the_file(filled, monkeypatch):
    is_waiting = threading.Event()
    monkeypatch.setattr("kbstore.activity.watcher", lambda: nullcontext(lambda _: is_waiting.set()))
    async with Writer(filled.database) as first, Writer(filled.database) as second:
        with filled.database.lock("write"):
            opening = asyncio.create_task(first.open())
            assert await asyncio.to_thread(is_waiting.wait, 30)
            second.stop_waiting()
            with pytest.raises(KbstoreError, match="stopped while waiting"):
                await second.open()
        await opening


def test_a_commit_is_synced_to_disk(filled, monkeypatch):
    connect = sqlite.connect

    def with_a_weaker_default(*arguments):
        # Some builds of SQLite start so.
        connection = connect(*arguments)
        connection.execute("PRAGMA synchronous = NORMAL")
        return connection

    monkeypatch.setattr(sqlite, "connect", with_a_weaker_default)
    with filled.database.write() as connection:
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2


@pytest.mark.parametrize("writer", ["this process", "another"])
def test_a_search_forgets_what_it_kept_once_the_file_changes(kb, writer):
    # The ids of a word's chunks are kept only if they are many.
    kb.snapshot(write_tree("docs", {f"{n}.md": f"A parcel and {filler(n, 20)}" for n in range(120)}))
    assert not kb.ask("parcel", semantic=False).get("code_results")
    write_tree("lib", {"depot.py": "def parcel():\n    pass\n"})
    kb.snapshot("lib") if writer == "this process" else run("snapshot", "lib")
    assert [each["location"] for each in kb.ask("parcel", semantic=False)["code_results"]] == ["depot.py"]


async def test_a_change_read_with_a_login_is_not_passed_on_to_an_imported_source(serve, kb):
    site = serve({"/": page("Home", filler(1))})
    Path("pages.jsonl").write_text(json.dumps({"url": site.url(), "content": f"Public. {filler(1)}"}))
    kb.import_file("pages.jsonl")
    login = {"headers": {"Authorization": "Bearer 1"}}
    await AdaptiveCrawler(kb, fetch=FetchConfig(**login)).crawl(site.url(), name="staff")
    site.routes["/"] = page("Home", f"zzpayroll {filler(1)}")
    assert kb.refresh("staff", **login)[0]["changes"]["changed"] == 1
    assert "zzpayroll" in texts(kb.ask("zzpayroll", source="staff"))[0]
    Path("out").mkdir()
    kb.export("out/public.db", source=site.name)
    assert b"zzpayroll" not in bytes_in("out")
