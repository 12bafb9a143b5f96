"""What is deleted on purpose leaves no trace, and the file alone is whole, whatever was interrupted."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from helpers import (
    KBSTORE,
    bytes_in,
    change,
    column,
    file_size_limit,
    filler,
    killed_at,
    page,
    run,
    run_json,
    tree_site,
    write_tree,
)

from kbstore import KbstoreError, KnowledgeBase


@pytest.fixture
def two_trees(kb):
    kb.snapshot(write_tree("kept", {f"{n}.md": filler(n, 2000) for n in range(40)}))
    kb.snapshot(write_tree("private", {"a.md": "zzconfidential " * 50}))
    return kb


@pytest.mark.parametrize("then", [["remove", "private"], ["check"], ["snapshot", "kept"]])
def test_a_killed_remove_is_finished_by_the_next_writer(two_trees, then):
    killed_at("VACUUM", "remove", "private")
    assert b"zzconfid" in bytes_in()
    run(*then)
    assert b"zzconfid" not in bytes_in()
    assert b"private" not in bytes_in()
    assert "no source named" in run("remove", "private", status=1).stderr


def test_a_remove_that_meets_a_full_disk_says_so_and_is_finished_later(two_trees):
    limit = file_size_limit(Path("kb.db").stat().st_size * 3 // 4)
    assert "run this command again" in run("remove", "private", status=1, preexec_fn=limit).stderr
    run("remove", "private")
    assert b"zzconfid" not in bytes_in()


def test_a_replaced_label_leaves_no_bytes(kb):
    root = write_tree("lib", {"a.md": "kept", "zzpayroll.md": "zzconfidential " * 50})
    kb.snapshot(root, label="main")
    (root / "zzpayroll.md").unlink()
    kb.snapshot(root, label="main")
    assert b"zzconfid" not in bytes_in()
    assert b"zzpayrol" not in bytes_in()
    for name in ("zzmerger.md", "plans.md"):
        kb.snapshot(next(root.iterdir()).rename(root / name).parent, label="main")
    assert b"zzmerg" not in bytes_in()


async def test_an_export_says_what_history_it_holds_and_can_leave_it_out(serve, digest, kb):
    site = serve({"/": page("Home", f"retry delay zzearlier {filler(1)}", [("http://a.invalid/", "zzearlier")])})
    await digest(site.url(), "retry delay")
    site.routes["/"] = page("Home", f"retry delay {filler(1)}")
    kb.refresh()
    root = write_tree("lib", {"a.md": "kept", "b.md": "zzdeleted"})
    kb.snapshot(root)
    (root / "b.md").unlink()
    kb.snapshot(root)
    assert "1 other version and 1 earlier page" in run("export", "whole.db").stdout
    Path("out").mkdir()
    report = run_json("export", "out/now.db", "--no-history")
    assert (report["documents"], report["history"]) == (2, {"other_versions": 0, "earlier_pages": 0})
    assert [word for word in (b"zzearl", b"zzdelet", b"kept") if word in bytes_in("out")] == [b"kept"]
    with KnowledgeBase("out/now.db") as now:
        assert now.check()["ok"]
        assert now.ask() == kb.ask()


@pytest.mark.parametrize("statement", ["INSERT INTO contents|DELETE FROM sources", "UPDATE crawls"])
def test_a_killed_export_never_wrote_what_it_leaves_out(two_trees, statement):
    Path("shared.db.d").mkdir()
    command = ["export", "shared.db.d/team.db", "--source", "kept"]
    killed_at(statement, *command)
    assert b"zzconfid" not in bytes_in("shared.db.d")
    run(*command)
    assert [each.name for each in Path("shared.db.d").iterdir()] == ["team.db"]


@pytest.mark.parametrize("reader", [["ask"], ["sql", "SELECT text FROM chunks", "--csv"]])
@pytest.mark.parametrize("is_cut_off", [False, True])
async def test_the_file_is_whole_when_a_reader_is_the_last_to_leave(serve, two_trees, reader, is_cut_off):
    site = serve(tree_site(20))
    two_trees.snapshot(write_tree("more", {"long.md": "".join(f"# {n}\n\n{filler(n, 3)}\n" for n in range(6000))}))
    # As when a crawl is under way: the reader starts in WAL mode, and its pipe fills up.
    with two_trees.database.writing():
        process = subprocess.Popen([*KBSTORE, *reader], stdout=subprocess.PIPE)
        process.stdout.read(1)
    run("crawl", site.url())
    process.stdout.close() if is_cut_off else process.stdout.read()
    assert process.wait() == 0
    process.stdout.close()
    assert sorted(each.name for each in Path().glob("kb.db*")) == ["kb.db"]
    shutil.copy("kb.db", "copy.db")
    assert column("PRAGMA journal_mode", path="copy.db") == ["delete"]
    assert column("SELECT count(*) FROM pages", path="copy.db") == [20]


def test_a_server_that_read_during_a_crawl_does_not_keep_the_log_open(serve, two_trees):
    with KnowledgeBase("kb.db") as served:
        site = serve(tree_site(5))
        site.routes["/p1"] = lambda _: served.ask("page") and page("One")
        run("crawl", site.url())
        assert sorted(each.name for each in Path().glob("kb.db*")) == ["kb.db"]
        assert column("PRAGMA journal_mode") == ["delete"]


def test_a_served_file_that_is_replaced_answers_anew(kb):
    kb.snapshot(write_tree("old", {"a.md": "quokka before"}))
    with KnowledgeBase("new.db") as new:
        new.snapshot(write_tree("new", {"a.md": "quokka after"}))
        with kb.database.read(), kb.database.read():
            kb.ask("quokka")
        new.export("kb.db", force=True)
    assert [kb.ask("quokka")["doc_results"][0]["text"] for _ in range(4)] == ["quokka after"] * 4


def test_a_failed_first_write_leaves_no_file():
    write_tree(".", {"keys/.env": "A=1", "in.jsonl": json.dumps({"url": "http://a/", "content": "x"}) + "\n{"})
    run("snapshot", "keys", status=1)
    run("import", "in.jsonl", status=1)
    assert not list(Path().glob("kb.db*"))


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE crawls SET config = '{}'",
        "UPDATE crawls SET config = ''",
        "DELETE FROM corpus",
        "UPDATE urls SET links = ''",
    ],
)
async def test_a_file_with_something_missing_is_refused(serve, crawl, damage):
    await crawl(serve(tree_site(3)).url())
    change(damage)
    assert "damaged" in run("import", "kb.db", "--db", "mine.db", status=1).stderr
    assert not Path("mine.db").exists()


async def test_whichever_row_is_missing_an_import_is_refused_or_whole(serve, digest, kb):
    site = serve(tree_site(4))
    await digest(site.url(), "zebra")
    site.routes["/p1"] = page("Page 1", filler(1) + " more")
    kb.refresh()
    kb.snapshot(write_tree("lib", {"a.md": "text"}))
    for table in column("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '*_fts*' AND rootpage"):
        shutil.copy("kb.db", "theirs.db")
        with closing(sqlite3.connect("theirs.db")) as theirs, theirs:
            key = theirs.execute(f"SELECT * FROM {table}").description[0][0]
            theirs.execute(f"DELETE FROM {table} WHERE {key} = (SELECT min({key}) FROM {table})")
        with KnowledgeBase(f"{table}.db") as mine:
            try:
                mine.import_file("theirs.db")
            except KbstoreError as error:
                assert "damaged" in str(error), table
            else:
                assert mine.check()["ok"], table
