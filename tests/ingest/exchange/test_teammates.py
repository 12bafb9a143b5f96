"""An import moves no default version, and reverts no edit."""

import json
import random
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from helpers import change, column, page, run, texts, write_tree
from sqlalchemy import create_engine

from kbstore import KnowledgeBase
from kbstore.store.migrate import MIGRATIONS

both_formats = pytest.mark.parametrize("name", ["theirs.db", "theirs.jsonl"])


@pytest.fixture
def other():
    with KnowledgeBase("other.db") as other:
        yield other


@pytest.fixture
def ticking(monkeypatch):
    """No two edits share a millisecond."""
    seconds = count()

    class Clock(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime(2024, 1, 1, tzinfo=UTC) + timedelta(seconds=next(seconds))

    monkeypatch.setattr("kbstore.core.values.datetime", Clock)


def store(kb, label, text, folder="lib"):
    kb.snapshot(write_tree(folder, {"a.md": f"quokka {text}"}), name="lib", label=label)


def answers(kb):
    return sorted(each.split()[-1] for each in texts(kb.ask("quokka", score_ratio=0)))


def counts(report):
    return report["added"], report["updated"], report["unchanged"]


def as_format_0002(path):
    """Rewrite a file without what later formats record."""
    engine = create_engine("sqlite:///older.db")
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, "0002")
    engine.dispose()
    with closing(sqlite3.connect("older.db")) as older, older:
        older.execute("ATTACH ? AS newer", (path,))
        older.execute("UPDATE corpus SET analysis = 0")
        for table in ("sources", "versions", "documents", "contents", "files"):
            names = ", ".join(row[1] for row in older.execute(f"PRAGMA main.table_info({table})"))
            renamed = names.replace("draft_for", "staging_for")
            older.execute(f"INSERT INTO main.{table} ({names}) SELECT {renamed} FROM newer.{table}")
    Path("older.db").replace(path)


@both_formats
@pytest.mark.parametrize(("mine", "theirs"), [("2.0", "3.0"), ("main", "main"), ("main", "stale"), (None, None)])
def test_my_default_stays_and_the_report_names_theirs(kb, other, name, mine, theirs):
    store(kb, "1.0" if mine == "2.0" else "spare", "spare")
    store(kb, mine, "mine")
    store(other, theirs, "theirs")
    other.export(name)
    assert f"stays lib@{mine or 'v2'}; theirs is stored as lib@{theirs or 'v1'}" in run("import", name).stdout
    (kept,) = kb.import_file(name)["kept_defaults"]
    assert (answers(kb), texts(kb.ask("quokka", source=f"lib@{kept['theirs']}"))) == (["mine"], ["quokka theirs"])
    write_tree("lib", {"a.md": "quokka changed"})
    kb.refresh(f"lib@{kept['theirs']}")
    kb.remove("lib@1.0" if mine == "2.0" else "lib@spare")
    assert answers(kb) == ["mine"]
    kb.refresh("lib")
    assert (answers(kb), kb.check()["ok"]) == (["changed"], True)


@both_formats
def test_my_default_version_of_a_site_stays_until_i_crawl_theirs(kb, other, serve, name):
    site = serve({f"/{each}/": page("Home", f"quokka {each}") for each in "123"})
    kb.crawl(site.url("/2/"), name="docs", label="2")
    other.crawl(site.url("/3/"), name="docs", label="3")
    other.export(name)
    assert kb.import_file(name)["kept_defaults"] == [{"source": "docs", "default": "2", "theirs": "3"}]
    kb.refresh()
    kb.refresh("docs@3")
    kb.crawl(site.url("/1/"), name="docs", label="1")
    assert answers(kb) == ["2"]
    kb.remove("docs@2")
    assert answers(kb) == ["1"]
    kb.crawl(site.url("/3/"), name="docs", label="3")
    assert (answers(kb), kb.check()["ok"]) == (["3"], True)


@both_formats
def test_a_new_source_keeps_the_teammates_default(kb, other, name):
    store(other, "3.0", "higher")
    write_tree("lib", {"a.md": "quokka listed"})
    Path("kbstore.toml").write_text('[[source]]\nname = "lib"\nversion = "2.0"\nsnapshot = "lib"\n')
    other.sync()
    other.export(name, source=["lib@3.0", "lib@2.0"])
    assert (kb.import_file(name)["kept_defaults"], answers(kb)) == ([], ["listed"])
    kb.refresh("lib")
    store(kb, "1.0", "lower", folder="old")
    kb.remove("lib@1.0")
    assert (answers(kb), kb.check()["ok"]) == (["listed"], True)


@both_formats
def test_a_label_that_i_only_import_follows_the_teammate(kb, other, name):
    for text in ("first", "second"):
        store(other, "main", text)
        other.export(name, force=True)
        report = kb.import_file(name)
    assert (answers(kb), counts(report), report["kept_defaults"]) == (["second"], (0, 1, 0), [])


def test_neither_an_upgrade_nor_what_follows_it_moves_a_default(kb):
    for label in ("1.0", "2.0", "3.0rc1"):
        store(kb, label, label, folder=label)
    kb.close()
    change("UPDATE versions SET is_default = label = '3.0rc1'")
    as_format_0002("kb.db")
    assert answers(kb) == ["3.0rc1"]
    kb.export("out.db", source="lib")
    assert column("SELECT label FROM versions WHERE is_default", path="out.db") == ["3.0rc1"]
    kb.refresh("lib@2.0")
    kb.remove("lib@1.0")
    write_tree("3.0rc1", {"a.md": "quokka changed"})
    kb.refresh("lib")
    assert answers(kb) == ["changed"]


def copy_for_teammate(kb):
    kb.add_text("quokka untouched", "z.md")
    kb.add_text("quokka draft", "a.md")
    kb.close()
    shutil.copy("kb.db", "other.db")


@both_formats
def test_each_text_keeps_its_later_edit(kb, other, ticking, name):
    copy_for_teammate(kb)
    kb.add_text("quokka edited", "a.md")
    other.add_text("quokka draft", "a.md")
    other.add_text("quokka added", "b.md")
    other.export(name)
    report = kb.import_file(name)
    assert (counts(report), report["kept_texts"]) == ((1, 0, 2), [{"source": "notes", "location": "a.md"}])
    assert counts(kb.import_file(name)) == (0, 0, 3)
    kb.export(name, force=True)
    assert counts(other.import_file(name)) == (0, 1, 2)
    assert answers(kb) == answers(other) == ["added", "edited", "untouched"]
    assert kb.check()["ok"] and other.check()["ok"]


@pytest.mark.parametrize("goes_on_writing", [False, True])
@pytest.mark.parametrize("mine_is_old", [False, True])
def test_texts_of_an_older_format_keep_their_later_edit(kb, other, ticking, goes_on_writing, mine_is_old):
    copy_for_teammate(kb)
    kb.add_text("quokka edited", "a.md")
    if goes_on_writing:
        kb.add_text("Another.", "c.md")
    other.add_text("quokka added", "b.md")
    for each in (kb, other):
        each.close()
    for path in ["other.db", "kb.db"][: 1 + mine_is_old]:
        as_format_0002(path)
    shutil.copy("kb.db", "mine.db")
    kb.import_file("other.db")
    assert other.import_file("mine.db")["updated"] == 1
    assert answers(kb) == answers(other) == ["added", "edited", "untouched"]


def test_a_jsonl_without_edit_times_reverts_nothing(kb, other, ticking):
    copy_for_teammate(kb)
    kb.add_text("quokka edited", "a.md")
    other.add_text("quokka added", "b.md")
    other.export("theirs.jsonl")
    lines = [json.loads(each) for each in Path("theirs.jsonl").read_text().splitlines()]
    for line in lines:
        line["metadata"].pop("edited_at", None)
        line["timestamp"] = max(each["timestamp"] for each in lines)
    Path("theirs.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert "Your text stays, and theirs is in an earlier version: a.md" in run("import", "theirs.jsonl").stdout
    assert answers(kb) == ["added", "edited", "untouched"]


@both_formats
def test_my_edit_outdoes_the_text_it_replaces_whatever_the_clocks_say(kb, other, name):
    other.add_text("quokka draft", "a.md")
    other.close()
    change("UPDATE files SET edited_at = '2999-01-01T00:00:00.000Z'", path="other.db")
    other.export(name)
    kb.import_file(name)
    kb.add_text("quokka edited", "a.md")
    kb.import_file(name)
    assert answers(kb) == ["edited"]


@pytest.mark.parametrize("seed", range(3))
def test_teammates_who_swap_files_end_with_the_last_edits(kb, other, ticking, seed):
    chance, last = random.Random(seed), {}

    def send(sender, receiver):
        name = chance.choice(["sent.db", "sent.jsonl"])
        sender.export(name, force=True)
        receiver.import_file(name)

    for number in range(12):
        writer, reader = chance.sample([kb, other], 2)
        location = chance.choice(["a.md", "b.md", "c.md"])
        last[location] = f"edit{number}"
        writer.add_text(f"quokka edit{number}", location)
        if chance.random() < 0.4:
            send(writer, reader)
    send(kb, other)
    send(other, kb)
    assert answers(kb) == answers(other) == sorted(last.values())
    assert kb.check()["ok"] and other.check()["ok"]


@both_formats
def test_another_folder_of_a_site_does_not_join_the_default(kb, other, serve, name):
    site = serve({f"/{each}/": page("Guide", f"quokka {each}") for each in ("v1", "v2")})
    kb.crawl(site.url("/v2/"), name="lib")
    other.crawl(site.url("/v1/"), name="lib")
    other.export(name)
    for _ in range(2):
        assert kb.import_file(name)["kept_defaults"] == [{"source": "lib", "default": "latest", "theirs": "latest+v1"}]
        assert (answers(kb), column("SELECT count(*) FROM versions")) == (["v2"], [2])
