"""One model for sites and trees: names, labelled versions, and what each holds."""

from pathlib import Path

import pytest
from helpers import age_pages, bytes_in, column, filler, page, paths, run, run_json, write_tree

from kbstore import AdaptiveCrawler, KbstoreError


def found(kb, query, **options):
    reply = kb.ask(query, **options)
    return sorted((each["source"], each["text"].split()[-1]) for each in reply["code_results"] + reply["doc_results"])


def test_a_name_holds_a_site_and_a_tree_in_labelled_versions(serve, kb):
    site = serve()
    for label in ("3.10", "3.9"):
        site.routes["/"] = page("Home", f"quokka site{label}")
        run("crawl", site.url(), "--name", "wren", "--label", label)
        kb.snapshot(write_tree("src", {"a.py": f"quokka = tree{label}"}), name="wren", label=label)
    assert found(kb, "quokka") == found(kb, "quokka", source="wren") == [("wren", "site3.10"), ("wren", "tree3.10")]
    assert found(kb, "quokka", source="wren@3.9") == [("wren@3.9", "site3.9"), ("wren@3.9", "tree3.9")]

    site.routes["/"] = page("Home", "quokka mended")
    assert [each["kind"] for each in kb.refresh("wren@3.9")] == ["web", "folder"]
    assert found(kb, "quokka") == [("wren", "site3.10"), ("wren", "tree3.10")]

    kb.remove("wren@3.10")
    assert found(kb, "quokka") == [("wren", "mended"), ("wren", "tree3.9")]
    assert b"site3.10" not in bytes_in()
    with pytest.raises(KbstoreError, match="did you mean wren"):
        kb.remove("wern")
    assert kb.check()["ok"]
    kb.remove("wren")
    assert column("SELECT count(*) FROM documents") == column("SELECT count(*) FROM sources") == [0]


@pytest.mark.parametrize(
    ("labels", "default"),
    [
        ("v2.0 v1.9", "v2.0"),
        ("2.0 main", "2.0"),
        ("stable dev", "dev"),
        ("9.0 -", "v2"),
        ("2.0.0 1.0.0-next.3", "2.0.0"),
        ("2.0.0 3.0.0rc1", "2.0.0"),
        ("2024-10-01 2024-09-01", "2024-10-01"),
    ],
)
def test_the_default_is_the_highest_version_or_else_the_newest(kb, labels, default):
    for label in labels.split():
        kb.snapshot(write_tree("lib", {"a.md": f"text {label}"}), label=label.strip("-") or None)
    assert column("SELECT label FROM snapshots WHERE is_newest") == [default]


def test_a_refresh_of_another_version_does_not_move_the_default(kb):
    for label in ("stable", "dev"):
        kb.snapshot(write_tree(label, {"a.md": label}), name="lib", label=label)
    write_tree("stable", {"a.md": "changed"})
    assert kb.refresh("lib@stable")[0]["changed"] == 1
    assert column("SELECT label FROM snapshots WHERE is_newest") == ["dev"]


async def test_a_digest_joins_the_named_version_that_holds_its_site(serve, kb):
    site = serve({"/": page("Home", "retry delay", ["/a"]), "/a": page("A", "quokka")})
    await AdaptiveCrawler(kb).crawl(site.url(), name="wren", label="3.0")
    await AdaptiveCrawler(kb).digest(site.url(), "retry delay")
    assert column("SELECT name || '@' || label FROM sources s JOIN versions ON source_id = s.id") == ["wren@3.0"]
    with pytest.raises(KbstoreError, match="give another --label"):
        await AdaptiveCrawler(kb).crawl(serve({"/": page("Other")}).url(), name="wren", label="3.0")
    assert kb.check()["ok"]


async def test_a_version_is_not_the_default_until_its_crawl_has_ended(serve, kb):
    site = serve({"/": page("Home", "quokka old")})
    await AdaptiveCrawler(kb).crawl(site.url(), label="1")
    during = []
    site.routes = {"/": page("Home", "quokka new", ["/a"]), "/a": lambda _: during.extend(found(kb, "quokka"))}
    await AdaptiveCrawler(kb).crawl(site.url(), label="2")
    assert during == [(site.name, "old")]
    assert "new" in kb.ask("quokka")["doc_results"][0]["text"]


async def test_refresh_follows_the_stored_spec_and_not_the_last_crawl(serve, crawl, digest, kb):
    site = serve({"/": page("Home", "retry delay", ["/a", "/private"]), "/a": page("A"), "/private": page("P")})
    await crawl(site.url(), exclude=["/private"], user_agent="mybot/1")
    await crawl(site.url(), max_depth=0, include=["/a"], exclude=["/private"], user_agent="mybot/1")
    await digest(site.url(), "retry delay", max_pages=1)
    site.routes |= {"/a": page("A", links=["/b"]), "/b": page("B")}
    site.seen.clear()
    kb.refresh()
    assert paths(site) == ["/", "/a", "/b"]
    assert {each.headers["User-Agent"] for each in site.seen} == {"mybot/1"}


@pytest.mark.parametrize("name", ["docs.db", "docs.db.jsonl"])
async def test_text_read_with_a_login_stays_with_its_own_source(serve, crawl, kb, name):
    site = serve({"/": page("Home", links=["/docs/"])})
    site.routes["/docs/"] = lambda request: page("Docs", "zzstaffonly" if request.headers["X-Key"] else "for everyone")
    await crawl(site.url("/docs/"))
    await crawl(site.url(), headers={"X-Key": "k3y-0f-m1ne"})
    Path("out").mkdir()
    kb.export(f"out/{name}", source=f"{site.name}/docs")
    assert [word for word in (b"zzstaff", b"for everyone") if word in bytes_in("out")] == [b"for everyone"]
    assert found(kb, "zzstaffonly") == [(site.name, "zzstaffonly")]


async def test_overlapping_sources_share_requests_and_stay_in_step(serve, crawl, kb):
    site = serve({"/": page("Home", links=["/docs/"]), "/docs/": page("Docs", f"{filler(1)} before")})
    await crawl(site.url("/docs/"))
    await crawl(site.url())
    assert (site.requested(), paths(site)) == (["/docs/", "/"], ["/", "/docs/"])
    site.routes["/docs/"] = page("Docs", f"{filler(1)} after")
    age_pages()
    assert run_json("refresh", f"{site.name}/docs")[0]["changes"] == {"changed": 1}
    assert (paths(site), paths(site, "page_history")) == (["/", "/docs/"], ["/docs/"])
    assert found(kb, "after", source=site.name) == [(site.name, "after")]
    assert kb.check()["ok"]
