"""What older rules let through is masked, and what they masked wrongly comes back."""

import json
import logging
import lzma
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pytest
from helpers import ROOT, change, column, killed_at, run, texts, write_tree
from indexes import Index
from samples import make_format_0002 as released
from samples.make_secrets_0001 import ANSWER, PASSWORD, SITE, TOKENS, Vault, made_up

from kbstore import AdaptiveCrawler
from kbstore.core.content import Content
from kbstore.core.duplicates import identity_of
from kbstore.core.values import CrawlVerdict
from kbstore.extract import secrets
from kbstore.store import masker

LEAKY, RELEASED = (
    lzma.decompress((ROOT / f"tests/samples/{name}.db.xz").read_bytes()) for name in ("secrets-0001", "format-0002")
)
SECRETS = TOKENS | {"password": PASSWORD, "released": released.TOKEN}


@pytest.fixture
def leaky(kb):
    Path("kb.db").write_bytes(LEAKY)
    return kb


def leaks(path="kb.db"):
    """The secrets of which any eight characters are in the file, its side files or its compressed content."""
    data = b"".join(each.read_bytes() for each in Path().glob(f"{path}*"))
    if path.endswith(".db") and column("SELECT name FROM sqlite_master WHERE name = 'contents'", path=path):
        data += b"".join(map(zlib.decompress, column("SELECT packed FROM contents", path=path)))
    data = data.lower()
    pieces = {name: [value[at : at + 8] for at in range(len(value) - 7)] for name, value in SECRETS.items()}
    return {name for name in SECRETS if any(piece.lower().encode() in data for piece in pieces[name])}


def test_an_upgrade_leaves_no_byte_of_a_secret_and_says_so_once(leaky):
    assert leaks() == {*TOKENS, "password"}
    done = run("ask", "sign in with")
    assert "Sign in with REDACTED" in done.stdout
    assert f"kb.db held {len(TOKENS) + 1} secrets" in done.stderr
    assert leaks() == set()
    assert leaky.check()["ok"]
    assert run("status").stderr == ""


@pytest.mark.parametrize("sample", [LEAKY, RELEASED], ids=["0001", "0002"])
@pytest.mark.parametrize(
    "command", ["import kb.db --db out.db", "export out.db", "export out.db --no-history", "export out.jsonl"]
)
def test_an_import_or_export_carries_none(sample, command):
    Path("kb.db").write_bytes(sample)
    assert "that an earlier kbstore" in run(*command.split()).stderr
    [written] = (each.name for each in Path().glob("out.*"))
    assert leaks(written) == set()
    if command.startswith("import"):
        assert Path("kb.db").read_bytes() == sample
    if written == "out.db":
        run("check", "--db", written)


@pytest.mark.parametrize("target", ["out.db", "out.jsonl", "out.md"])
def test_nor_does_one_from_a_read_only_file(leaky, target, monkeypatch, caplog):
    monkeypatch.setattr("kbstore.store.sqlite.is_writable", lambda path: path.name != "kb.db")
    monkeypatch.setattr(logging.getLogger("kbstore"), "propagate", True)
    leaky.export(target)
    assert leaks(target) == set()
    [warning] = caplog.messages
    assert "the file itself is unchanged" in warning
    assert Path("kb.db").read_bytes() == LEAKY


@pytest.mark.parametrize("is_state", [False, True])
def test_nor_does_an_import_of_pages_that_were_exported_earlier(kb, is_state):
    question = {"query": f"why is {TOKENS['question']} refused"}
    pages = [
        {"url": f"{SITE}/hooks/{TOKENS[place]}", "content": f"The {place} has {TOKENS['text']}."} | question
        for place in ("path", "other_path")
    ]
    state = {"knowledge_base": pages, "pending_links": [{"href": f"{SITE}/a?token={TOKENS['link']}"}]} | question
    Path("old.json").write_text(json.dumps(state) if is_state else "\n".join(map(json.dumps, pages)))
    assert f"old.json holds {5 + is_state} secrets" in run("import", "old.json").stderr
    assert leaks() == set()
    assert len(column("SELECT url FROM pages")) == 2


@pytest.mark.parametrize("statement", ["UPDATE contents", "UPDATE urls", "DELETE FROM terms", "COMMIT", "VACUUM"])
def test_a_kill_leaves_the_rest_to_the_next_writer(leaky, statement):
    killed_at(statement, "status")
    assert leaky.check()["ok"]
    assert leaks() == set()
    assert ANSWER in texts(leaky.ask("depot overflows", semantic=False))[0]


def test_a_command_that_fails_after_its_upgrade_has_still_cleared_them(leaky):
    write_tree(".", {"bad.jsonl": "{"})
    run("import", "bad.jsonl", status=1)
    assert leaks() == set()


def test_what_became_equal_is_merged_and_the_rest_is_kept(leaky):
    vectors = column("SELECT count(*) FROM vectors")[0]
    leaky.status()
    assert len(set(column("SELECT document_id FROM files WHERE path = 'client.json'"))) == 1
    [first, second] = column("SELECT document_id FROM url_history")
    assert first == second
    assert sorted(column("SELECT state FROM urls WHERE url LIKE '%spelled%'")) == ["duplicate", "page"]
    assert column("SELECT url FROM urls WHERE url LIKE '%plain%'") == [f"{SITE}/plain"]
    # Nothing but their secrets told these addresses apart.
    assert sorted(column("SELECT title FROM pages WHERE url LIKE '%/hooks/REDACTED%'")) == ["First", "Second"]
    assert len(column("SELECT DISTINCT document_id FROM files WHERE path LIKE 'REDACTED%'")) == 2
    assert {"depot", "overflows"} <= set(column("SELECT term FROM terms"))
    assert 0 < column("SELECT count(*) FROM vectors")[0] < vectors
    for url, identity, digest in (each.values() for each in leaky.sql(IDENTITIES)):
        assert identity == identity_of(url, digest)
    for row in leaky.sql("SELECT id, digest FROM documents"):
        [packed] = column("SELECT packed FROM contents WHERE document_id = ?", row["id"])
        assert Content.unpack(packed).pack()[1] == row["digest"]


IDENTITIES = "SELECT url, identity, text_digest FROM urls JOIN documents d ON d.id = document_id"


async def test_a_verdict_keeps_its_passage_and_the_site_can_be_crawled_on(leaky):
    assert ANSWER in leaky.status(4)["passages"][0]["text"]
    verdict = CrawlVerdict.from_json(column("SELECT verdict FROM crawls WHERE id = 5")[0])
    assert list(verdict.query_terms) == ["key", "refused"]
    state = await AdaptiveCrawler(leaky, fetcher=Vault(TOKENS["text"])).crawl(f"{SITE}/")
    assert state.summary()["status"] == "finished"
    assert leaky.check()["ok"]


def test_free_pages_are_cleared_even_if_no_row_holds_a_secret(kb):
    kb.snapshot(write_tree("lib", {"a.md": "kept"}))
    filling = f"SELECT replace(hex(zeroblob(20000)), '00', '{TOKENS['text']}')"
    change(f"PRAGMA secure_delete = OFF; CREATE TABLE t AS {filling}; DROP TABLE t; UPDATE corpus SET masking = 0")
    assert leaks() == {"text"}
    assert run("status").stderr == ""
    assert leaks() == set()


@pytest.mark.parametrize("step", [-1, 1])
def test_a_change_of_rules_needs_no_migration_and_older_rules_change_nothing(kb, step):
    kb.snapshot(write_tree("lib", {"a.md": "kept"}))
    assert column("SELECT masking FROM corpus") == [secrets.VERSION]
    change(f"UPDATE corpus SET masking = masking + {step}; UPDATE files SET path = '{TOKENS['text']}.md'")
    kb.status()
    assert column("SELECT path FROM files") == ["REDACTED.md" if step < 0 else f"{TOKENS['text']}.md"]
    assert column("SELECT masking FROM corpus") == [secrets.VERSION]


def test_a_copy_is_masked_only_if_it_is_too_random_to_be_a_word():
    rules = masker.Masker()
    for password in ("keycloak", PASSWORD):
        assert rules.text(f"Use postgres://app:{password}@db.invalid/app").count("REDACTED") <= 1
    assert rules.prose(f"keycloak, {PASSWORD.lower()}, {PASSWORD[:14]}…") == "keycloak, REDACTED, REDACTED…"


def test_the_work_for_a_text_does_not_grow_with_the_secrets_found(monkeypatch):
    rules = masker.Masker()
    for n in range(2000):
        rules.text(f"key ghp_{made_up(n)}")
    tried = []
    monkeypatch.setattr(masker.re, "escape", lambda value: tried.append(value) or value)
    assert rules.prose(f"see {made_up(7)}") == "see REDACTED"
    assert len(tried) < 5


@pytest.fixture
def moved(kb, serve, monkeypatch):
    """The released file, with its sources made anew here, just as they were."""
    site = serve(released.routes())
    released.write_sources(Index(site, monkeypatch), site)
    Path("kb.db").write_bytes(RELEASED)
    addresses = {
        "sources": "origin",
        "versions": "spec",
        "urls": "url links map_hints",
        "crawls": "start_url scope config",
    }
    with closing(sqlite3.connect("kb.db")) as connection, connection:
        for table, name in ((table, name) for table, names in addresses.items() for name in names.split()):
            for old, new in ((released.SITE, site.url("")), (released.FOLDER, str(Path.cwd()))):
                connection.execute(f"UPDATE {table} SET {name} = replace({name}, ?, ?)", (old, new))
        connection.create_function("identity_of", 2, identity_of)
        connection.execute(
            "UPDATE urls SET identity = identity_of(url, text_digest) FROM documents d WHERE d.id = document_id"
        )
    return site


def searched_text(name):
    query = """SELECT content FROM locations l JOIN versions v ON v.id = version_id JOIN sources s ON s.id = source_id
        JOIN document_texts t ON t.id = document_id WHERE is_default AND name = ?"""
    return "\n".join(column(query, name))


def is_restored(name):
    text = searched_text(name)
    return "REDACTED" not in text and all(line in text for line in released.ORDINARY)


@pytest.mark.parametrize("is_imported", [False, True])
@pytest.mark.parametrize("name", ["docs", "lib", "repo", "tool"])
def test_a_refresh_restores_what_was_masked_wrongly(kb, moved, name, is_imported):
    assert "password: REDACTED" in searched_text(name)
    if is_imported:
        kb.import_file(Path("kb.db").rename("theirs.db"))
    assert [each["status"] for each in kb.refresh(name)] == ["finished"]
    assert is_restored(name)
    assert kb.check()["ok"]


def test_so_does_a_sync(kb, moved):
    names = ("listed-site", "listed-folder", "listed-package")
    assert all("password: REDACTED" in searched_text(name) for name in names)
    assert kb.sync()["ok"]
    assert all(map(is_restored, names))
    moved.seen.clear()
    assert kb.sync()["ok"]
    assert {each.status for each in moved.seen if "/listed/type" in each.path} == {304}
