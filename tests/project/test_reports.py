"""What `sync` says of the things that it did not store, and did not prune."""

import pytest
from helpers import Answer, column, page, run, run_json, tree_site, write_tree
from lists import write_list

TOKEN = "ghp_" + "k3Jq9ZxP2mLw7RtY5vBn8CdF4hGs6AeU1oXi"


def renamed(kb, serve, broken):
    old, new = serve(tree_site(11, 10)), serve(tree_site(11, 10) | broken)
    kb.crawl(old.url(), name="old")
    write_list({"name": "new", "crawl": new.url()})
    return new


@pytest.mark.parametrize(
    ("status", "count", "cause"),
    [
        (403, 9, "new is incomplete"),
        (404, 9, "9 of the pages of new were not found"),
        (410, 3, "3 of the pages of new were not found"),
    ],
)
def test_nothing_is_pruned_while_a_new_address_lacks_pages(kb, serve, status, count, cause):
    new = renamed(kb, serve, {f"/p{n + 1}": Answer(status=status) for n in range(count)})
    assert f"Nothing was pruned, since {cause}." in run("sync", "--prune", status=int(status == 403)).stdout
    assert kb.sync(prune=True)["not_pruned_because"] == [cause]
    assert column("SELECT name FROM sources ORDER BY id") == ["old", "new"]
    new.routes = tree_site(11, 10)
    assert kb.sync(prune=True)["removed"] == ["old@latest (web)"]


def test_nothing_is_pruned_while_most_links_of_a_new_layout_are_broken(kb, serve):
    renamed(kb, serve, {"/": page("Home", "Moved.", [f"/guide/{n}" for n in range(9)])})
    assert kb.sync(prune=True)["removed"] == []


@pytest.mark.parametrize("head", ["", '<meta name="robots" content="noindex">'])
def test_nothing_is_pruned_while_a_new_address_shows_a_maintenance_page(kb, serve, head):
    new = renamed(kb, serve, {"/": page("Maintenance", "We will be back soon.", head=head)})
    for _ in range(2):
        report = kb.sync(prune=True)
        assert (report["removed"], report["unlisted"]) == ([], ["old@latest (web)"])
        assert head or "only 1 page and may be meant to replace old@latest" in report["not_pruned_because"][0]
    new.routes = tree_site(11, 10)
    assert kb.sync(prune=True)["removed"] == ["old@latest (web)"]


@pytest.mark.parametrize("title", ["Sign in", "Page {}"])
def test_nothing_is_pruned_while_a_new_address_asks_to_sign_in(kb, serve, title):
    renamed(kb, serve, {f"/p{n}": page(title.format(n), "Sign in to read this page.") for n in range(1, 10)})
    report = kb.sync(prune=True)
    assert report["removed"] == []
    assert report["not_pruned_because"] == ["9 pages of old@latest are one and the same page in new"]


def test_a_small_site_that_was_there_before_does_not_stop_pruning(kb, serve):
    small = serve(tree_site(1))
    kb.crawl(small.url(), name="small")
    kb.crawl(serve(tree_site(11, 10)).url(), name="old")
    write_list({"name": "small", "crawl": small.url()})
    assert kb.sync(prune=True)["removed"] == ["old@latest (web)"]


def test_a_small_new_site_does_not_stop_pruning_if_another_has_the_old_pages(kb, serve):
    new = renamed(kb, serve, {})
    write_list({"name": "new", "crawl": new.url()}, {"name": "small", "crawl": serve(tree_site(1)).url()})
    assert kb.sync(prune=True)["removed"] == ["old@latest (web)"]


def test_a_few_broken_links_do_not_stop_pruning(kb, serve):
    renamed(kb, serve, {"/p1": Answer(status=404), "/p2": page("Two", "Links.", ["/typo", "/other-typo"])})
    assert kb.sync(prune=True)["removed"] == ["old@latest (web)"]


def test_sync_and_refresh_report_a_folder_as_snapshot_does(kb):
    write_tree("lib", {"a.md": f"Use {TOKEN} here.\n", ".env": "A=b\n"})
    write_list({"name": "lib", "snapshot": "lib"})
    lines = run("snapshot", "lib", "--db", "other.db").stdout.splitlines()[1:]
    assert [each.split()[0] for each in lines] == ["Masked", "Skipped"]
    for command in (["sync"], ["sync"], ["refresh", "lib"]):
        assert [each.strip() for each in run(*command).stdout.splitlines()[1:]] == lines
    for report in (run_json("sync")["sources"][0], run_json("refresh", "lib")[0]):
        assert (report["masked"], [each["path"] for each in report["skipped"]]) == ({"a.md": 1}, [".env"])


def test_sync_and_refresh_report_a_site_as_crawl_does(kb, serve):
    robots = Answer("User-agent: *\nDisallow: /private", type="text/plain")
    site = serve({"/": page("Home", f"Use {TOKEN} here.", ["/private"]), "/robots.txt": robots})
    write_list({"name": "docs", "crawl": site.url()})
    crawled = run("crawl", site.url(), "--db", "other.db").stdout.splitlines()
    lines = {each for each in crawled if each.startswith(("Masked", "Left out"))}
    assert len(lines) == 2
    for command in ("sync", "sync", "refresh"):
        assert lines <= {each.strip() for each in run(command).stdout.splitlines()}
    report = run_json("sync")["sources"][0]
    assert (report["masked"], list(report["skipped_links"])) == ({site.url(): 1}, ["robots"])
