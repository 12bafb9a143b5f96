import subprocess
import threading
import tomllib
from pathlib import Path

import pytest
from helpers import Answer, bytes_in, closed_port, killed_at, page, run, searched, tree_site, write_tree
from indexes import Index, tarred
from lists import states, write_list

from kbstore import KbstoreError, KnowledgeBase, UsageError


def with_etags(routes):
    return {path: Answer(text, headers={"ETag": f'"{path}"'}) for path, text in routes.items()}


def test_a_list_builds_a_library_and_then_downloads_no_body(kb, serve, monkeypatch):
    site, index = serve(with_etags(tree_site(6))), Index(serve(), monkeypatch)
    index.add_wheel("tool", "1.0", {"tool.py": "def work():\n    pass\n"})
    index.add_file("tool", "tool-1.0.tar.gz", tarred({"tool-1.0/README.md": "# Tool\n"}))
    tables = [{"name": "tool", "version": "1.0", "crawl": site.url()}, {"name": "tool", "snapshot": "pypi:tool==1.0"}]
    write_list(*tables)
    assert run("sync").stdout == (
        f"tool@1.0 ({site.url()}): added; 6 added.\ntool@1.0 (pypi:tool==1.0): added; 3 added.\n"
    )
    site.seen.clear()
    index.site.seen.clear()
    assert states(kb.sync()) == ["refreshed", "refreshed"]
    assert ({each.status for each in site.seen}, index.site.seen) == ({304, 404}, [])
    kb.write_list("again.toml")
    assert sorted(tomllib.loads(Path("again.toml").read_text())["source"], key=str, reverse=True) == tables


@pytest.mark.parametrize("nth", [3, 7])
def test_a_kill_loses_nothing(kb, serve, nth):
    site = serve(tree_site(30, 2))
    write_tree("lib", {"a.py": "a = 1\n"})
    write_list({"name": "lib", "crawl": site.url()}, {"name": "lib", "snapshot": "lib"})
    killed_at("COMMIT", "sync", nth=nth)
    committed = {line.split()[0].removeprefix(site.url("")) for line in searched()}
    site.seen.clear()
    report = kb.sync()
    assert (report["ok"], len(searched()), kb.read("a.py")["text"]) == (True, 30, "a = 1\n")
    assert len(committed) == 30 or committed.isdisjoint(site.requested())
    assert kb.check()["ok"]


def test_hosts_are_crawled_at_once_and_a_failure_stops_no_other(kb, serve):
    both = threading.Barrier(2, timeout=60)

    def meeting(_):
        both.wait()
        return page("Home", "Here.", ["/missing"])

    one, other = serve({"/": meeting}), serve({"/": meeting, "/missing": Answer(status=403)})
    write_list(
        {"name": "down", "crawl": f"http://127.0.0.1:{closed_port()}/"},
        {"name": "gone", "snapshot": "nowhere"},
        {"name": "one", "crawl": one.url()},
        {"name": "other", "crawl": other.url()},
    )
    assert states(kb.sync()) == ["failed", "failed", "added", "incomplete"]
    write_list({"name": "gone", "snapshot": "nowhere"})
    assert "not up to date: 1 of 1 source" in run("sync", "--prune", status=1).stderr
    assert kb.read(one.url())["source"] == "one"


def test_what_is_not_listed_is_named_and_removed_only_on_request(kb, serve):
    site = serve(tree_site(2))
    write_tree("lib", {"a.py": "a = 1\n"})
    docs, code = (
        {"name": "lib", "version": "1", "crawl": site.url()},
        {"name": "lib", "version": "1", "snapshot": "lib"},
    )
    write_list(docs, code)
    kb.sync()
    kb.add_text("Mine.", "mine.md")
    write_list(docs, code | {"version": "2"})
    assert kb.sync()["unlisted"] == ["lib@1 (folder)"]
    assert kb.sync(prune=True)["removed"] == ["lib@1 (folder)"]
    left = {(each["kind"], version["label"]) for each in kb.status()["sources"] for version in each["snapshots"]}
    assert left == {("web", "1"), ("folder", "2"), ("text", "latest")}


def test_a_changed_option_is_applied(kb, serve):
    site = serve(tree_site(5))
    write_list({"name": "docs", "crawl": site.url(), "exclude": ["/p1"]})
    kb.sync()
    assert len(searched()) == 4
    write_list({"name": "docs", "crawl": site.url()})
    kb.sync()
    assert len(searched()) == 5


def test_an_edited_list_neither_mixes_nor_loses_versions(kb, serve):
    site = serve({"/1/": page("One", "First."), "/2/": page("Two", "Second.")})
    write_list({"name": "docs", "version": "1", "crawl": site.url("/1/")})
    kb.sync()
    write_list({"name": "docs", "version": "1", "crawl": site.url("/2/")})
    assert "list another `version`" in kb.sync()["sources"][0]["problems"][0]
    write_list({"name": "docs", "crawl": site.url("/1/")})
    report = kb.sync(prune=True)
    assert (states(report), report["removed"], len(searched())) == (["refreshed"], [], 1)


def test_a_variable_is_sent_only_where_the_user_allows(kb, serve, monkeypatch):
    monkeypatch.setenv("WIKI_TOKEN", "Bearer zq81xk20vm3")
    site = serve({"/": page("Wiki", "Private.")})
    write_list({"name": "wiki", "crawl": site.url(), "header_env": {"Authorization": "WIKI_TOKEN"}})
    for allowed in ([], ["WIKI_TOKEN"], [f"OTHER={site.url()}"], ["WIKI_TOKEN=http://127.0.0.1"]):
        assert f"--allow WIKI_TOKEN={site.url('')}" in kb.sync(allow=allowed)["sources"][0]["problems"][0]
    assert site.seen == []
    assert [states(kb.sync(allow=f"WIKI_TOKEN={site.url()}")) for _ in range(2)] == [["added"], ["refreshed"]]
    assert {each.headers["Authorization"] for each in site.seen if each.path == "/"} == {"Bearer zq81xk20vm3"}
    kb.write_list("again.toml")
    assert 'header_env = { "Authorization" = "WIKI_AUTHORIZATION" }' in Path("again.toml").read_text()
    assert b"zq81xk20vm3" not in bytes_in()


def test_advice_names_only_what_sync_has(kb, serve):
    private, shrinking = serve({"/": page("Wiki", "Private.")}), serve(tree_site(12))
    kb.crawl(private.url(), name="wiki", headers={"X-Key": "k-123456"})
    kb.crawl(shrinking.url(), name="docs", label="1")
    shrinking.routes = {"/": page("Home", "Little is left.")}
    write_list(
        {"name": "wiki", "crawl": private.url()},
        {"name": "docs", "version": "2", "crawl": shrinking.url()},
    )
    login, loss = (each["problems"][0] for each in kb.sync()["sources"])
    assert login.endswith("give them again with `header_env` or `storage_state_env` in the list")
    assert loss.endswith("run `kbstore refresh docs@2 --force`")
    kb.refresh("docs@2", force=True)
    assert kb.sync()["sources"][1]["status"] == "finished"


def test_a_folder_outside_the_lists_own_needs_permission(kb):
    private = write_tree("private", {"plan.md": "The plan.\n"}).absolute()
    write_tree("repo", {"docs/a.md": "Ours.\n"})
    Path("repo/link").symlink_to(private)
    targets = ["docs", "../private", str(private), "link", private.as_uri()]
    write_list(*({"name": f"n{at}", "snapshot": each} for at, each in enumerate(targets)), path="repo/kbstore.toml")
    report = kb.sync("repo/kbstore.toml")
    assert states(report) == ["added", *["failed"] * 4]
    assert all(each["problems"][0].endswith(f"--allow {private}") for each in report["sources"][1:])
    assert states(kb.sync("repo/kbstore.toml", allow="private"))[:4] == ["refreshed", "added", "added", "added"]


def test_a_repository_that_points_outside_the_lists_folder_needs_permission(kb):
    for folder in ("private", "repo", "repo/borrower"):
        write_tree(folder, {"plan.md": f"In {folder}.\n"})
        for command in ("init -q", "add plan.md", "-c user.name=a -c user.email=a@b commit -qm one"):
            subprocess.run(["git", "-C", folder, *command.split()], check=True)
    alternates = {"borrower/.git/objects/info/alternates": "../../../../private/.git/objects\n"}
    write_tree("repo", {"file/.git": "gitdir: ../../private/.git\n", "link/a": "", **alternates})
    Path("repo/link/.git").symlink_to("../../private/.git")
    tables = ({"name": each, "snapshot": each, "ref": "HEAD"} for each in (".", "file", "link", "borrower"))
    write_list(*tables, {"name": "settings", "snapshot": ".git/config"}, path="repo/kbstore.toml")
    report = kb.sync("repo/kbstore.toml")
    assert states(report) == ["added", *["failed"] * 4]
    assert all("--allow" in each["problems"][0] for each in report["sources"][1:])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"name": "lib"}, "key `version`: an earlier source has the same name"),
        ({"include": ["[z-a]"]}, "key `include`: a pattern"),
        ({"snapshot": "file:///a%00"}, "key `snapshot`: a path cannot"),
        ({"snapshot": "git+https://me:hunter2@127.0.0.1/a"}, "key `snapshot`: the URL holds a password"),
        ({"snapshot": "pypi:a @ https://me:hunter2@127.0.0.1/a"}, "key `snapshot`: .* is not a package"),
    ],
)
def test_a_mistake_in_a_tree_names_its_key(kb, mistake, message):
    releases = ({"name": "lib", "snapshot": each} for each in ("src", "lib-1.0.zip", "lib-2.0.zip"))
    write_list(*releases, {"name": "other", "snapshot": "docs"} | mistake)
    with pytest.raises(UsageError, match=rf"source 4 \(\w+\): {message}") as raised:
        kb.sync()
    assert "hunter2" not in str(raised.value)


def test_git_uses_the_users_login_only_with_permission(kb, serve):
    url = serve().url("/team.git")
    write_list({"name": "team", "snapshot": url, "login": True})
    assert kb.sync()["sources"][0]["problems"][0].endswith(f"--allow git={url}")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"exlude": ["/a"]}, "key `exlude`: it is unknown; did you mean `exclude`"),
        ({"version": 3.0}, "key `version`: it must be text in quotes"),
        ({"max_pages": 0}, "key `max_pages`: max_pages must be"),
        ({"max_pages": True}, "key `max_pages`: it must be a whole number"),
        ({"render": "often"}, "key `render`: render must be one of"),
        ({"selector": "a[["}, "key `selector`"),
        ({"ref": "main"}, "key `ref`: it goes only with `snapshot`"),
        ({"crawl": "ftp://a/"}, "key `crawl`: .* not a valid web address"),
        ({"crawl": "http://me:hunter2@127.0.0.1/"}, "key `crawl`: the URL holds a password"),
        ({"headers": {"Cookie": "hunter2"}}, "key `headers`: only Accept"),
        ({"header_env": {"Cookie": "id=hunter2"}}, "key `header_env`: give the name of an environment variable"),
        ({"header_env": {"accept": "TOKEN"}}, "key `header_env`: Accept is stored"),
        ({"name": "good"}, "key `version`: an earlier source has the same name"),
    ],
)
def test_a_mistake_names_its_key_before_anything_is_fetched(kb, serve, mistake, message):
    site = serve()
    write_list({"name": "good", "crawl": site.url()}, {"name": "bad", "crawl": site.url()} | mistake)
    with pytest.raises(UsageError, match=rf"kbstore.toml: source 2 \(\w+\): {message}") as raised:
        kb.sync()
    assert (site.seen, Path("kb.db").exists(), "hunter2" in str(raised.value)) == ([], False, False)


def test_a_written_list_builds_the_same_file(kb, serve):
    whole, part = serve(tree_site(9)), serve(tree_site(40))
    kb.crawl(whole.url(), exclude=["/p2"], max_depth=1, name='a "b" \\ é', headers={"Accept-Language": "de"})
    kb.digest(part.url(), "zebra stripes", max_pages=3)
    kb.snapshot(write_tree("lib", {"a.py": "a = 1\n", "b.md": "B\n"}), exclude="*.md")
    kb.add_text("Mine.", "mine.md")
    assert kb.write_list()["left_out"] == ["notes@latest"]
    with pytest.raises(KbstoreError, match="exists"):
        kb.write_list()
    with KnowledgeBase("again.db") as again:
        assert again.sync()["ok"]
        assert again.outline("lib") == kb.outline("lib")
    assert searched("again.db") == searched()
    report = kb.sync()
    assert (states(report), report["unlisted"]) == (["refreshed"] * 3, [])
