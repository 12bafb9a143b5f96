import pytest
from helpers import Answer, column, page, paths, redirect, run, run_json, texts, write_tree

from kbstore import KbstoreError


def tagged(html):
    return Answer(html, headers={"ETag": f'"{hash(html)}"'})


@pytest.fixture
async def site(serve, crawl):
    routes = {f"/{name}": tagged(page(name.upper(), f"about {name}word")) for name in "abcd"}
    # Of two copies, the one that arrives first is the page. This one is linked only by its original.
    routes["/a"] = tagged(page("A", "about aword", ["/a?copy=1"]))
    routes["/moved"] = tagged(page("Moved", head='<meta http-equiv="refresh" content="0;/a">'))
    site = serve({"/": tagged(page("Home", links=routes)), **routes})
    await crawl(site.url())
    site.seen.clear()
    return site


def test_an_unchanged_site_sends_no_body(site, kb):
    assert run_json("refresh")[0]["changes"] == {"unchanged": 5}
    assert {each.status for each in site.seen} == {304, 404}
    assert kb.check()["ok"]


def test_changed_new_and_gone_pages(site, kb):
    site.routes |= {"/b": page("B", "about quokka", ["/new"]), "/new": page("New", "about wombat")}
    site.routes |= {"/c": None, "/d": Answer("", 410)}
    assert kb.refresh()[0]["changes"] == {"new": 1, "changed": 1, "unchanged": 2, "removed": 2}
    assert paths(site) == ["/", "/a", "/b", "/new"]
    assert [bool(texts(kb.ask(word))) for word in ("quokka", "wombat", "bword", "cword", "dword")] == [1, 1, 0, 0, 0]
    assert "bword" in column("SELECT content FROM page_history WHERE url = ?", site.url("/b"))[0]
    site.routes["/b"] = page("B", "about bword")
    kb.refresh()
    assert texts(kb.ask("bword"))
    assert kb.check()["ok"]


def test_a_failed_refresh_removes_nothing(site, kb):
    before = column("SELECT content FROM pages")
    site.routes |= {"/a": Answer("", 500), "/b": Answer("", 403), "/c": redirect("/"), "/d": ""}
    kb.refresh()
    site.stop()
    assert "lost contact" in run("refresh", status=1).stderr
    site.start()
    assert column("SELECT content FROM pages") == before


async def test_refreshing_a_digest_does_not_crawl_the_whole_site(serve, digest, kb):
    site = serve({"/": page("Home", "retry delay", ["/more"]), "/more": page("More")})
    await digest(site.url(), "retry delay", max_pages=1)
    kb.refresh()
    assert site.requested() == ["/", "/"]


def test_a_folder_is_reread_only_when_named(kb):
    kb.snapshot(write_tree("lib", {"a.py": "old_name = 1"}))
    write_tree("lib", {"a.py": "quokka = 1"})
    assert kb.refresh()[0]["status"] == "skipped"
    assert not texts(kb.ask("quokka"))
    assert "1 changed" in run("refresh", "lib").stdout
    assert texts(kb.ask("quokka"))
    with pytest.raises(KbstoreError, match="no source named"):
        kb.refresh("other")
