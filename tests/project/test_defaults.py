"""The list says which version is searched, and a bad sync takes none out of search."""

import pytest
from helpers import Answer, column, filler, page, run, write_tree
from indexes import Index
from lists import states, write_list

from kbstore import KnowledgeBase


def default(path="kb.db"):
    return " ".join(column("SELECT label FROM versions WHERE is_default", path=path))


def manual(release, count=11):
    names = [f"/{release}/p{n}" for n in range(1, count)]
    return {f"/{release}/": page("Home", filler(release), names)} | {each: page(each, filler(each)) for each in names}


def listed_site(site, release):
    return {"name": "docs", "version": release, "crawl": site.url(f"/{release}/")}


@pytest.fixture
def index(serve, monkeypatch):
    index = Index(serve(), monkeypatch)
    for release in ("2.3.3", "3.0.3"):
        index.add_wheel("tool", release, {"tool.py": f"quokka = '{release}'\n"})
    return index


def test_the_listed_release_answers(kb, index):
    for release in ("3.0.3", "2.3.3", "3.0.3", "2.3.3"):
        write_list({"name": "tool", "snapshot": f"pypi:tool=={release}"})
        kb.sync()
        assert kb.ask("quokka")["code_results"][0]["version"] == release
    assert kb.check()["ok"]


def test_a_release_that_is_stored_to_compare_is_not_searched(kb, index):
    write_list({"name": "tool", "snapshot": "pypi:tool==2.3.3"})
    kb.sync()
    assert "The default version is 2.3.3." in run("snapshot", "pypi:tool==3.0.3").stdout
    write_list({"name": "tool", "snapshot": "pypi:tool==9"})
    assert (states(kb.sync(prune=True)), default()) == (["failed"], "2.3.3")
    for name, options in {"whole.db": {}, "part.db": {"source": "tool"}, "now.db": {"history": False}}.items():
        kb.export(name, **options)
        assert default(name) == "2.3.3"


def test_the_first_listed_label_is_the_default_on_every_sync(kb):
    write_list(*({"name": "lib", "version": each, "snapshot": each} for each in ("stable", "dev")))
    for number, changed in enumerate([("stable", "dev"), ("dev",), ("stable",), ("dev",), ()]):
        for label in changed:
            write_tree(label, {"a.md": f"{label} {number}"})
        assert (kb.sync()["ok"], default()) == (True, "stable")
    write_tree("stable", {"a.md": "quokka"})
    kb.refresh("lib")
    assert (default(), kb.read("a.md")["text"].strip()) == ("stable", "quokka")
    write_list(*({"name": "lib", "version": each, "snapshot": each} for each in ("dev", "stable")))
    kb.sync()
    assert (default(), kb.check()["ok"]) == ("dev", True)


def test_a_listed_folder_is_searched_as_it_is_now(kb):
    write_list({"name": "lib", "snapshot": "lib"})
    for text, update in {"one": kb.sync, "two": lambda: kb.refresh("lib"), "three": lambda: kb.snapshot("lib")}.items():
        write_tree("lib", {"a.md": text})
        update()
        assert kb.read("a.md")["text"].strip() == text
    kb.snapshot(write_tree("old", {"a.md": "old"}), name="lib", label="9.0")
    assert default() == "v3"
    assert (kb.sync(prune=True)["removed"], default()) == (["lib@9.0 (folder)"], "v3")


def test_a_source_that_leaves_the_list_keeps_its_default_until_the_user_adds_to_it(kb):
    lib = write_tree("lib", {"a.md": "text"})
    write_list({"name": "lib", "version": "1", "snapshot": "lib"})
    kb.sync()
    kb.snapshot(lib, label="2")
    write_list({"name": "other", "version": "x", "snapshot": "lib"})
    kb.sync()
    assert default() == "1 x"
    kb.snapshot(lib, name="lib", label="3")
    assert default() == "x 3"


def test_a_written_list_keeps_the_default(kb):
    for label in ("1", "3", "2"):
        kb.snapshot(write_tree(label, {"a.md": label}), name="lib", label=label)
    kb.write_list()
    with KnowledgeBase("again.db") as again:
        again.sync()
    assert default("again.db") == "3"


def test_a_site_follows_the_list_to_a_lower_version_and_back(kb, serve):
    site = serve(manual("1") | manual("2"))
    for releases in ("2", "1", "21", "12"):
        write_list(*(listed_site(site, each) for each in releases))
        assert (kb.sync()["ok"], default()) == (True, releases[0])


@pytest.mark.parametrize("release", ["1", "3"])
@pytest.mark.parametrize(("status", "count"), [(403, 9), (403, 3), (404, 9), (403, 11)])
def test_a_half_read_version_does_not_displace_a_whole_one(kb, serve, release, status, count):
    site = serve(manual("2") | manual(release))
    kb.crawl(site.url("/2/"), name="docs", label="2")
    site.routes |= dict.fromkeys(list(manual(release))[-count:], Answer(status=status))
    write_list(listed_site(site, release))
    for _ in range(2):
        assert (kb.sync(prune=True)["ok"], default()) == (False, "2")
    site.routes |= manual(release)
    assert (kb.sync()["ok"], default(), kb.check()["ok"]) == (True, release, True)


def test_a_listed_version_that_is_really_smaller_is_accepted_by_force(kb, serve):
    site = serve(manual("2") | manual("1", 2))
    write_list(listed_site(site, "2"))
    kb.sync()
    write_list(listed_site(site, "1"))
    assert kb.sync()["sources"][0]["problems"][0].endswith("`kbstore refresh docs@1 --force`")
    kb.refresh("docs@1", force=True)
    assert (default(), kb.sync()["ok"], default()) == ("1", True, "1")


def test_a_listed_digest_that_would_displace_a_whole_site_is_reported(kb, serve):
    site = serve(manual("2") | manual("3"))
    kb.crawl(site.url("/2/"), name="docs", label="2")
    write_list(listed_site(site, "3") | {"questions": ["quokka"], "max_pages": 1})
    for _ in range(2):
        assert "2 stays the default" in kb.sync(prune=True)["sources"][0]["problems"][0]
    kb.refresh("docs@3", force=True)
    assert (kb.sync()["ok"], default()) == (True, "3")
