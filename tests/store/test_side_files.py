"""A log or journal is applied to the file that it was written for, always, and to no other."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from helpers import change, column, filler, killed_at, page, run, searched, tree_site, write_tree

from kbstore import KnowledgeBase
from kbstore.store import side_files

KB = Path("kb.db")


def names():
    return sorted(each.name for each in Path().glob("kb.db*") if not each.name.endswith(".lock"))


def killed_client(script):
    """Another program, which dies with the file open."""
    code = "import os, sqlite3, sys; c = sqlite3.connect('kb.db'); c.executescript(sys.argv[1]); os._exit(0)"
    subprocess.run([sys.executable, "-c", code, script], check=True)


@pytest.fixture
def site(serve, kb):
    """`theirs.db` descends from the same file as mine, whose refresh was killed."""
    site = serve(tree_site(12))
    kb.crawl(site.url())
    shutil.copy(KB, "backup.db")
    shutil.copy(KB, "theirs.db")
    with KnowledgeBase("theirs.db") as theirs:
        theirs.snapshot(write_tree("lib", {"a.md": "Their quokka."}))
    site.routes["/p5"] = page("Page 5", f"{filler(5)} Mine alone.")
    killed_at("PRAGMA wal_checkpoint", "refresh", nth=2)
    assert Path("kb.db-wal").stat().st_size
    return site


def dump(path):
    with closing(sqlite3.connect(path)) as connection:
        tables = ("sources", "versions", "urls", "crawls", "frontier", "documents")
        return [connection.execute(f"SELECT * FROM {table}").fetchall() for table in tables]


@pytest.mark.parametrize("put", [shutil.copyfile, os.replace])
@pytest.mark.parametrize("whose", ["theirs.db", "backup.db", "unrelated.db", "marked.db"])
def test_a_file_put_over_a_killed_one_stays_whole(site, kb, put, whose):
    if whose == "unrelated.db":
        run("snapshot", "lib", "--db", whose)
    elif whose == "marked.db":
        # As another client leaves it, if that closes last.
        change("PRAGMA journal_mode = WAL", path=shutil.copy("theirs.db", whose))
    expected = dump(whose)
    put(whose, KB)
    assert "kb.db was replaced" in run("status").stderr
    assert dump(KB) == expected
    assert kb.check()["ok"]
    [_, aside] = names()
    assert aside.startswith("kb.db-stale-")


def test_the_log_that_is_set_aside_still_serves_its_own_file(site, kb):
    KB.rename("mine.db")
    shutil.copy("theirs.db", KB)
    kb.add_text("A writer comes first.", "a.md")
    assert kb.check()["ok"]
    next(Path().glob("kb.db-stale-*")).rename("mine.db-wal")
    with KnowledgeBase("mine.db") as mine:
        assert mine.resume()["changes"]["changed"] == 1


def test_an_import_reads_past_a_stale_log_and_moves_nothing(site):
    shutil.copyfile("theirs.db", KB)
    before = names(), KB.read_bytes()
    with KnowledgeBase("new.db") as new:
        new.import_file(KB)
        assert len(new.status()["sources"]) == 2
    assert column("SELECT kind FROM crawls", path="new.db") == ["crawl"]
    assert (names(), KB.read_bytes()) == before


def test_a_log_stays_with_its_file_when_both_are_moved(site):
    Path("away").mkdir()
    for name in ("kb.db", "kb.db-wal"):
        shutil.copy(name, "away")
    assert run("resume", "--db", "away/kb.db").stderr.count("was replaced") == 0
    assert "Mine alone" in "".join(searched("away/kb.db"))


@pytest.mark.parametrize("setting", ["", "PRAGMA user_version = 7;", "PRAGMA user_version = -1;", "VACUUM;"])
def test_what_another_client_committed_to_the_log_is_kept(kb, setting):
    kb.snapshot(write_tree("lib", {"a.md": "text"}))
    killed_client(f"PRAGMA journal_mode = WAL; {setting} UPDATE sources SET name = 'renamed'")
    assert kb.status()["sources"][0]["name"] == "renamed"
    assert names() == ["kb.db"]


def test_a_log_is_its_files_own_at_every_statement_of_a_writer(kb, monkeypatch):
    """Each is a moment at which a kill, or another process's look, could come."""
    kb.snapshot(write_tree("lib", {"a.md": "text"}))
    verdicts, connect = [], sqlite3.connect

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(lambda _: verdicts.append(side_files.stale(KB)))
        return connection

    change("UPDATE corpus SET masking = 0")
    monkeypatch.setattr(sqlite3, "connect", traced)
    kb.snapshot(write_tree("more", {"b.md": filler(1, 5000)}))
    kb.remove("lib")
    assert len(verdicts) > 100
    assert not any(verdicts)


def test_looking_does_not_drop_the_locks_of_a_writer_in_this_process(kb):
    kb.snapshot(write_tree("lib", {"a.md": "text"}))
    with kb.database.writing():
        kb.add_text("First.", "a.md")
        assert side_files.stale(KB) == []
        run("status")
        assert "kb.db-wal" in names()


# With so small a cache, the transaction has already changed the file.
SPILL = "PRAGMA cache_size = 1; BEGIN; PRAGMA user_version = {}; CREATE TABLE t AS SELECT zeroblob(900000);"


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_journal_is_rolled_back_into_its_own_file_alone(kb, is_replaced):
    kb.snapshot(write_tree("lib", {"a.md": "text"}))
    shutil.copy(KB, "theirs.db")
    run("snapshot", write_tree("more", {"b.md": filler(1, 5000)}), "--db", "theirs.db")
    expected = (Path("theirs.db") if is_replaced else KB).read_bytes()
    killed_client(SPILL.format(column("PRAGMA user_version")[0]))
    if is_replaced:
        shutil.copyfile("theirs.db", KB)
    assert len(kb.status()["sources"]) == 1 + is_replaced
    assert KB.read_bytes() == expected
    assert len(names()) == 1 + is_replaced


def test_an_upgrade_killed_just_before_its_journal_is_removed_is_rolled_back(kb, monkeypatch):
    kb.snapshot(write_tree("lib", {"a.md": "text"}))
    change("UPDATE corpus SET masking = 0")
    # A second name keeps the journal as the commit leaves it.
    monkeypatch.setattr("kbstore.store.migrate.report_step", lambda _: os.link("kb.db-journal", "kept-journal"))
    monkeypatch.setattr("kbstore.store.sqlite.start_log", lambda _: shutil.copy(KB, "kept"))
    kb.status()
    assert Path("kept").read_bytes()[:100] not in Path("kept-journal").read_bytes()
    assert side_files.stale(Path("kept")) == []
    change("PRAGMA application_id", path="kept")
    assert column("SELECT masking FROM corpus", path="kept") == [0]


@pytest.fixture
def backup(kb):
    kb.snapshot(write_tree("lib", {"a.md": "text"}))
    with KnowledgeBase("backup.db") as other:
        other.snapshot(write_tree("more", {"b.md": filler(1, 5000)}))
    return "backup.db"


@pytest.mark.parametrize("earlier", ["", "CREATE TABLE mine (a); PRAGMA wal_checkpoint(TRUNCATE)"])
def test_the_log_of_another_clients_restore_is_kept(backup, earlier):
    """After an earlier commit on the same connection, the restore leaves the change counter as it is."""
    with closing(sqlite3.connect(KB)) as client, closing(sqlite3.connect(backup)) as source:
        client.executescript(f"PRAGMA journal_mode = WAL; {earlier}")
        source.backup(client)
        assert Path("kb.db-wal").stat().st_size
        assert side_files.stale(KB) == []


def test_the_journal_of_another_clients_restore_is_kept(backup):
    """The second name keeps the journal as a kill at the end of the commit would leave it."""
    with closing(sqlite3.connect(KB)) as client, closing(sqlite3.connect(backup)) as source:
        source.backup(client, pages=1, progress=lambda *_: Path("kept").exists() or os.link("kb.db-journal", "kept"))
    os.rename("kept", "kb.db-journal")
    assert side_files.stale(KB) == []
    change("PRAGMA application_id")
    assert column("SELECT name FROM sources") == ["lib"]


def test_only_files_in_use_keep_a_descriptor(kb):
    kb.snapshot(write_tree("lib", {"a.md": "text"}))
    copies = [Path(shutil.copy(KB, f"{n}.db")) for n in range(30)]
    with kb.database.writing():
        kb.add_text("First.", "a.md")
        side_files.stale(KB)
        before = len(os.listdir("/dev/fd"))
        for copy in copies:
            Path(f"{copy}-wal").touch()
            side_files.stale(copy)
        assert len(os.listdir("/dev/fd")) <= before + 1
        # Had this process lost its lock, the other would end WAL mode.
        run("status")
        assert "kb.db-wal" in names()
