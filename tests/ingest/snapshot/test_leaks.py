"""Secrets stay out of the file, and a failing reader takes nothing out of it."""

import json
import os
from contextlib import nullcontext
from pathlib import Path

import pytest
from helpers import bytes_in, column, filler, page, paths, run, run_json, tree_site, write_tree

from kbstore import ContentError

TOKEN = "ghp" + "_Zq8xLw3Rt5Yb7Nc1Vd9Hf2Jk4Mp6Sg0Ae8Uo"
PASSWORD = "Tr0ub4dor-Xk92"
KEY = (
    "-----BEGIN RSA " + "PRIVATE KEY-----\n" + "MIIEowIBAAKCAQEA7x9Qm3LkP0aZ8vYw2Nn5Rr1Tt6Uu4Ii7Oo9Pp0Aa3Ss5Dd8F\n" * 4
)
STATE = {"cookies": [{"name": "sid", "value": PASSWORD, "domain": "a.example", "path": "/"}], "origins": []}
NAMES = """secrets.yaml secrets.toml credentials.csv client_secret_1.json token.json prod.tfstate.backup kubeconfig
.vault-token .s3cfg .my.cnf .dev.vars""".split()


def test_credential_files_are_skipped_and_secrets_in_others_are_masked(kb):
    kept = {
        "deploy.py": f'def deploy_quokka():\n    login("{TOKEN}")\n',
        "notes.md": f"# Database\n\nUse postgres://app:{PASSWORD}@db.internal/app for wombats.\n",
        "tls.md": f"# Keys\n\nSo:\n\n```\n{KEY}-----END RSA PRIVATE KEY-----\n```\n\n## Renewal\n\nAsk a numbat.\n",
        "auth.py": "def check(password, token):\n    return password == token\n",
    }
    root = write_tree("lib", dict.fromkeys(NAMES, PASSWORD) | {"browser.json": json.dumps(STATE)} | kept)
    for _ in range(2):
        report = kb.snapshot(root)
        assert {each["path"] for each in report["skipped"] if each["reason"] == "secret"} == {*NAMES, "browser.json"}
        assert report["masked"] == {"deploy.py": 1, "notes.md": 1, "tls.md": 1}
    assert "Masked 3 secrets in: deploy.py" in run("snapshot", root).stdout
    kb.export("out.db.jsonl")
    assert not [each for each in (TOKEN[4:], PASSWORD, "MIIEowIBAA") if each.lower().encode() in bytes_in()]
    assert column("SELECT text FROM chunks WHERE heading = 'check'") == [kept["auth.py"]]
    assert column("SELECT start_line || text FROM chunks WHERE heading = 'Keys > Renewal'") == [
        "14## Renewal\n\nAsk a numbat.\n"
    ]


async def test_a_secret_on_a_page_is_masked_wherever_it_stands(serve, crawl, kb):
    hook = f"https://ci.example/run?private_token={TOKEN}"
    site = serve(
        {
            "/": page(
                f"Key {TOKEN}",
                f'Call <a href="{hook}">{hook}</a> to deploy.',
                head=f'<meta name="description" content="{TOKEN}">',
            )
        }
    )
    assert (await crawl(site.url()))["masked"] == {site.url(): 2}
    kb.export("out.db.jsonl")
    assert TOKEN[4:].lower().encode() not in bytes_in()


@pytest.mark.parametrize("value", ["/docs/a.html", "http://127.0.0.1/docs/a.html", "getting-started-guide"])
async def test_what_a_browser_remembers_is_not_taken_for_a_secret(serve, crawl, value):
    links = ["/docs/a.html", "/docs/getting-started-guide"]
    site = serve({"/docs/": page("Home", f"{PASSWORD} {value}", links), **dict.fromkeys(links, page("A"))})
    cookies = [
        {"name": name, "value": each, "domain": "127.0.0.1"} for name, each in (("last", value), ("sid", PASSWORD))
    ]
    Path("state.json").write_text(json.dumps({"cookies": cookies}))
    await crawl(site.url("/docs/"), storage_state="state.json")
    assert paths(site) == ["/docs/", *links]
    assert f"REDACTED {value}" in column("SELECT content FROM pages WHERE title = 'Home'")[0]


@pytest.mark.parametrize("command", [["snapshot", "lib"], ["refresh", "lib"]])
def test_a_bug_in_a_reader_keeps_the_earlier_copy(kb, command):
    kb.snapshot(write_tree("lib", {"a.md": "# Quokka\n\nfirst", "b.py": "b = 1"}))
    write_tree(".", {"lib/a.md": "# Quokka\n\nsecond", "lib/b.py": "b = 2", "broken/pyromark.py": "Options = 1 / 0"})
    # Only the worker processes read Markdown.
    broken = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, ["broken", os.environ.get("PYTHONPATH")]))}
    assert "Failed: a.md" in run(*command, env=broken, status=1).stdout
    assert kb.ask()["doc_context"].count("first") == kb.ask()["code_context"].count("b = 2") == 1
    assert run_json("snapshot", "lib")["changed"] == 1


def test_a_crawl_goes_on_while_a_snapshot_reads_its_files(serve, kb, monkeypatch):
    site, crawled = serve(tree_site(5)), []
    root = write_tree("lib", {f"{n}.md": filler(n, 9) for n in range(30)})

    def crawl_meanwhile(step):
        if step.endswith(" files"):
            crawled.append(run_json("crawl", site.url(), timeout=30)["pages_crawled"])

    monkeypatch.setattr("kbstore.activity.watcher", lambda: nullcontext(crawl_meanwhile))
    assert kb.snapshot(root)["files"] == 30
    assert crawled == [5]
    assert kb.check()["ok"]


async def test_a_known_secret_is_masked_where_it_stands_bare_but_breaks_no_link(serve, crawl):
    text = f"Use postgres://app:{PASSWORD}@db/app, or type {PASSWORD}."
    site = serve({"/": page("Home", text) + f'<nav><a href="/a?access_token={TOKEN}">A</a></nav>', "/a": page("A")})
    await crawl(site.url())
    assert paths(site) == ["/", "/a"]
    assert not [each for each in (TOKEN[4:], PASSWORD) if each.lower().encode() in bytes_in()]


def test_a_secret_in_a_name_is_neither_stored_nor_reported(kb):
    report = kb.snapshot(write_tree("lib", {"a.md": "Kept.", f"dumps/{TOKEN}.md": "A quokka."}))
    assert report["skipped"] == [{"path": "dumps/REDACTED.md", "reason": "its name holds a secret"}]
    with pytest.raises(ContentError, match=r"token=REDACTED is not stored"):
        kb.add_text("A note.", f"https://wiki.example/a?token={TOKEN}")
    kb.close()
    assert TOKEN.encode() not in Path("kb.db").read_bytes()
