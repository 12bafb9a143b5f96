"""Nothing grows faster than its job. The cost is the count of SQLite's own instructions."""

import lzma
import sqlite3
from itertools import count
from pathlib import Path

from helpers import ROOT, change, filler, page, tree_site, write_tree

from kbstore import KnowledgeBase


def instructions(request, monkeypatch, path="kb.db", unit=1):
    counter, connect = count(), sqlite3.connect

    def counted(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: next(counter) < 0, unit)
        return connection

    with monkeypatch.context() as patch, KnowledgeBase(path) as kb:
        patch.setattr(sqlite3, "connect", counted)
        request(kb)
    return next(counter)


def test_one_page_costs_the_same_among_many(kb, serve, monkeypatch):
    site = serve({"/guide/a": page("A", filler(1))})
    requests = [
        lambda kb: kb.read(site.url("/guide/a")),
        lambda kb: kb.read(site.url("/guide/a/")),
        lambda kb: kb.read("0.md"),
        lambda kb: kb.outline(site.url("/guide/a")),
        lambda kb: kb.outline(site.url("/guide/*")),
        lambda kb: kb.diff(site.url("/guide/a"), site.name),
    ]
    costs = []
    for size in (3, 150):
        site.routes |= tree_site(size) | {"/": page("Home", links=["/guide/a", "/p1", "/p2", "/p3", "/p4"])}
        kb.crawl(site.url(), force=True)
        kb.snapshot(write_tree("lib", {f"{n}.md": filler(n) for n in range(size)}), label="1")
        costs.append([instructions(each, monkeypatch) for each in requests])
    assert kb.status()["sources"][0]["documents"] > 140
    assert all(large < small + 140 for small, large in zip(*costs, strict=True)), costs


def test_work_on_a_whole_site_grows_as_the_site_does(serve, monkeypatch):
    def costs_at(size):
        site = serve(tree_site(size))

        def rewrite(kb):
            site.routes |= {f"/p{n}": f"{site.routes[f'/p{n}']}<p>Revised.</p>" for n in range(1, size, 2)}
            site.routes |= dict.fromkeys(f"/p{n}" for n in range(size - size // 10, size))
            assert kb.refresh()[0]["changes"]["removed"] == size // 10

        jobs = {
            "crawl": lambda kb: kb.crawl(site.url()),
            "refresh": rewrite,
            "changes": lambda kb: kb.changes(),
            "status": lambda kb: kb.status(detailed=True),
            "reindex": lambda kb: kb.reindex(),
            "check": lambda kb: kb.check(),
            "export": lambda kb: [kb.export(f"{size}-out.{each}", source=site.name) for each in ("db", "jsonl")],
            "remove": lambda kb: kb.remove(site.name),
            "import": lambda kb: [kb.import_file(f"{size}-out.{each}") for each in ("db", "db", "jsonl")],
        }
        return {name: instructions(job, monkeypatch, f"{size}.db", unit=20) for name, job in jobs.items()}

    small, large = costs_at(80), costs_at(320)
    assert {name: large[name] / cost for name, cost in small.items() if large[name] > 5 * cost} == {}


def test_an_upgrade_grows_as_the_file_does(monkeypatch):
    def cost_at(size):
        path = f"{size}.db"
        Path(path).write_bytes(lzma.decompress((ROOT / "tests/samples/format-0001.db.xz").read_bytes()))
        added = f"WITH RECURSIVE n (id) AS (SELECT 1000 UNION SELECT id + 1 FROM n WHERE id < {1000 + size})"
        url = "'http://a.test/' || id"
        for rows in (
            f"urls SELECT id, {url}, 'gone', NULL, NULL, '', NULL, NULL, '2020', '', '[]', '[]' FROM n",
            "source_urls SELECT source_id, n.id FROM n, crawls c WHERE c.id = 1",
            f"frontier SELECT 1, {url}, id, '', 'done', NULL, 0, 0 FROM n",
            "crawl_pages SELECT 1, id, 1, id, 'new', NULL, NULL FROM n",
        ):
            change(f"{added} INSERT INTO {rows}", path)
        return instructions(lambda kb: kb.status(), monkeypatch, path, unit=100)

    assert cost_at(2000) < 4 * cost_at(500)
