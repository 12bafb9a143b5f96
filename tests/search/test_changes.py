import pytest
from helpers import filler, page, run, tree_site, write_tree

from kbstore import AdaptiveCrawler, NotFoundError


def listed(report):
    return [(each["added"], each["changed"], each["removed"]) for each in report["sources"]]


async def test_a_refresh_of_a_site(kb, serve, crawl):
    site = serve(tree_site(12))
    await crawl(site.url())
    site.routes |= {"/p5": page("Page 5", f"{filler(5)} Now faster.", ["/new"]), "/new": page("New", filler("new"))}
    del site.routes["/p6"]
    kb.refresh()
    assert listed(kb.changes()) == [([site.url("/new")], [site.url("/p5")], [site.url("/p6")])]
    assert f"\n+{filler(5)} Now faster.\n" in kb.diff(site.url("/p5"))["diff"]
    assert "\n-# Page 6\n" in kb.diff(site.url("/p6"))["diff"]
    kb.refresh()
    assert listed(kb.changes()) == [([], [], [])]


def test_a_refresh_of_a_tree(kb):
    kb.snapshot(write_tree("lib", {"a.py": "a = 1\n"}))
    write_tree("lib", {"a.py": "a = 2\n", "b.py": "b = 1\n"})
    kb.refresh("lib")
    assert listed(kb.changes("lib")) == [(["b.py"], ["a.py"], [])]
    assert listed(kb.changes("lib", offset=1, max_entries=1)) == [([], ["a.py"], [])]
    assert run("changes").stdout == "lib@v2 (folder), against lib@v1: 1 added, 1 changed.\n  + b.py\n  ~ a.py\n"
    assert run("changes", "--diff", "a.py").stdout.endswith("@@ -1 +1 @@\n-a = 1\n+a = 2\n")
    kb.refresh("lib")
    assert listed(kb.changes("lib")) == [([], [], [])]


async def test_two_versions_of_docs_and_code(kb, serve):
    site = serve()
    for label, limit in (("1.0", "ten"), ("2.0", "twenty")):
        site.routes |= {f"/{label}/": page("Home", links=["limits"]), f"/{label}/limits": page("Limits", limit)}
        await AdaptiveCrawler(kb).crawl(site.url(f"/{label}/"), name="lib", label=label)
        kb.snapshot(write_tree(label, {"same.py": "a = 1\n", f"{limit}.py": limit}), name="lib", label=label)
    assert listed(kb.changes("lib@1.0", "lib@2.0")) == [
        ([], [site.url("/2.0/limits")], []),
        (["twenty.py"], [], ["ten.py"]),
    ]
    assert "-ten\n+twenty\n" in kb.diff(site.url("/1.0/limits"), "lib@1.0", "lib@2.0")["diff"]
    cited = [kb.ask("limits", source=name)["doc_results"][0] for name in ("lib", "lib@1.0")]
    assert [(each["source"], each["version"]) for each in cited] == [("lib", "2.0"), ("lib@1.0", "1.0")]
    assert f"{site.url('/2.0/limits')}  (lib@2.0)" in run("ask", "limits").stdout
    assert kb.read(site.url("/1.0/limits"))["version"] == "1.0"
    with pytest.raises(NotFoundError, match=r"did you mean same\.py"):
        kb.diff("sames.py", "lib@1.0", "lib@2.0")


def test_the_diff_of_one_definition(kb):
    kb.snapshot(write_tree("lib", {"a.py": "def old():\n    pass\n\ndef run():\n    return 1\n"}))
    kb.snapshot(write_tree("lib", {"a.py": "def run():\n    return 2\n"}))
    assert kb.diff("a.py#run")["diff"].endswith("@@\n def run():\n-    return 1\n+    return 2\n")
    assert kb.diff("a.py#old")["diff"].endswith("@@\n-def old():\n-    pass\n")
    with pytest.raises(NotFoundError, match="did you mean #run"):
        kb.diff("a.py#runs")
