"""Each printed command is run as a shell would split it, and must do what its sentence says."""

import json
import re
import shlex
from pathlib import Path

import pytest
from helpers import page, redirect, run, run_json, tree_site

from kbstore import KnowledgeBase


def commands_in(text):
    return [shlex.split(each)[1:] for each in re.findall(r"`(kbstore [^`]+)`", text)]


def versions_in(file):
    with KnowledgeBase(file) as kb:
        return {
            f"{source['name']}@{version['label']}": version["files"]
            for source in kb.status()["sources"]
            for version in source["snapshots"]
        }


@pytest.mark.parametrize("names", [(), ("--name", "docs"), ("--name=-our docs", "--label", "3.0"), ("--label", "3.0")])
def test_following_a_moved_site_changes_only_that_version_of_that_file(serve, names):
    old, new, other = (serve(tree_site(size)) for size in (8, 8, 6))
    run("crawl", old.url())
    run("crawl", old.url(), *names, "--db", "our team.db")
    [before] = versions_in("our team.db")
    name, label = before.split("@")
    run("crawl", other.url(), f"--name={name}", "--label", "1.0", "--db", "our team.db")
    untouched = Path("kb.db").read_bytes()
    old.routes = {path: redirect(new.url(path), 301) for path in old.routes}

    printed = run("refresh", "--db", "our team.db", "--", before, status=1).stderr
    assert commands_in(run("status", "3", "--db", "our team.db").stdout) == commands_in(printed)
    crawl, remove = commands_in(printed)
    run(*crawl)
    assert versions_in("our team.db")[before] == 8
    run(*remove)

    moved = f"{before}+moved" if any(each.startswith("--name") for each in names) else f"{new.name}@{label}"
    assert versions_in("our team.db") == {moved: 8, f"{name}@1.0": 6}
    assert Path("kb.db").read_bytes() == untouched


@pytest.mark.parametrize("command", ["crawl", "refresh"])
def test_the_advice_to_force_accepts_the_change(serve, command):
    site = serve(tree_site(8))
    crawl = ["crawl", site.url(), "--name", "docs", "--label", "2", "--exclude", "/old/*", "--db", "team.db"]
    run(*crawl)
    site.routes = dict.fromkeys(site.routes, page("Sorry", "We are closed for a while."))
    again = (
        [*crawl, "--user-agent", "mybot", "--selector", "body"]
        if command == "crawl"
        else ["refresh", "--db", "team.db"]
    )
    [forced] = commands_in(run(*again, status=1).stderr)
    run(*forced)
    assert "closed for a while" in run("read", site.url(), "--db", "team.db").stdout
    assert list(versions_in("team.db")) == ["docs@2"]
    assert not Path("kb.db").exists()


def test_every_way_to_go_on_names_the_file_and_the_login(serve):
    site = serve(tree_site(8))
    first = run_json("crawl", site.url(), "--max-pages", "2", "--header", "X-Key: 1", "--db", "team.db")
    expected = "kbstore resume 1 --max-pages 10 --db team.db --header '...'"
    assert first["continue_with"] == run_json("status", "1", "--db", "team.db")["continue_with"] == expected
    with KnowledgeBase("team.db") as kb:
        assert kb.status(1)["continue_with"] == expected


def test_an_imported_error_advises_on_the_source_as_it_is_named_here(serve):
    mine, theirs = serve(tree_site(4)), serve(tree_site(8))
    run("crawl", mine.url(), "--name", "docs")
    run("crawl", theirs.url(), "--name", "docs", "--db", "theirs.db")
    theirs.routes = {}
    run("refresh", "--db", "theirs.db", status=1)
    run("import", "theirs.db")
    assert commands_in(run_json("status", "3")["error"]) == [["refresh", "docs-2@latest", "--force"]]


def test_other_commands_in_messages_name_the_file(serve):
    state = {"knowledge_base": [{"url": "http://127.0.0.1:9/", "content": "Some text."}], "query": "text"}
    Path("state.json").write_text(json.dumps(state))
    assert "kbstore resume 1 --db team.db" in run("import", "state.json", "--db", "team.db").stdout
    _, write = commands_in(run("sync", "libs.toml", "--db", "team.db", status=1).stderr)
    run(*write)
    assert "127.0.0.1:9" in Path("libs.toml").read_text()
