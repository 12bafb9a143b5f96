"""Kills, interrupts and a full disk lose nothing that was committed."""

import random
import signal
import threading
import time
from pathlib import Path

import psutil
import pytest
from helpers import (
    column,
    file_size_limit,
    filler,
    kill,
    killed_at,
    page,
    paths,
    run,
    run_json,
    start,
    tree_site,
    wait_until,
    write_tree,
)

from kbstore import AdaptiveConfig, AdaptiveCrawler, KnowledgeBase

WRITES = "INSERT INTO fetches|INSERT INTO urls (|INSERT INTO chunks (|COMMIT"
QUERY = "zebra quokka"


def order(path):
    return column("SELECT url FROM crawl_pages JOIN urls ON id = url_id ORDER BY position", path=path)


def kill_at_request(site, number, delay, *arguments):
    process = start(*arguments)
    wait_until(lambda: len(site.seen) >= number or process.poll() is not None)
    time.sleep(delay)
    kill(process)


@pytest.mark.parametrize(("command", "seed"), [*(("digest", n) for n in range(22)), *(("crawl", n) for n in range(8))])
async def test_a_kill_at_any_moment_resumes_to_the_same_pages(serve, kb, command, seed):
    chance = random.Random(seed)
    routes = tree_site(60)
    routes["/p2"] = page("Hints", filler(2), [("/p9", "zebra"), ("/p40", "quokka facts"), "/p10", "/p11", "/p12"])
    routes["/llms.txt"] = "".join(f"- [{'zebra ' * (n % 7 == 0)}notes](/p{n})\n" for n in range(59, 30, -2))
    site = serve(routes)
    with KnowledgeBase("whole.db") as whole:
        crawler = AdaptiveCrawler(whole, AdaptiveConfig(min_gain_threshold=0))
        await (crawler.digest(site.url(), QUERY) if command == "digest" else crawler.crawl(site.url()))
    arguments = [command, site.url(), *([QUERY, "--min-gain-threshold", 0] if command == "digest" else [])]
    site.seen.clear()
    if seed % 2:
        killed_at(WRITES, *arguments, nth=chance.randint(3, 28 if command == "digest" else 12))
    else:
        kill_at_request(site, chance.randint(1, 20), chance.random() / 50, *arguments)

    assert kb.check() == {"ok": True, "problems": []}
    assert sorted(each.name for each in Path().iterdir()) == ["kb.db", "whole.db"]
    committed = paths(site)
    site.seen.clear()
    await AdaptiveCrawler(kb).resume()
    arrange = list if command == "digest" else sorted
    assert arrange(order("kb.db")) == arrange(order("whole.db"))
    assert not set(committed) & set(site.requested())
    terms = "SELECT term || tf || ' ' || df FROM terms"
    assert column(terms) == column(terms, path="whole.db")


@pytest.fixture
def stuck_chain(serve):
    """A chain of five pages whose third does not answer until it is released."""
    release = threading.Event()
    chain = {f"/{n}": page(f"Page {n}", filler(n), [f"/{min(n + 1, 5)}"]) for n in range(1, 6)}
    site = serve(chain | {"/3": lambda _: release.wait(60) and chain["/3"]})
    yield site, release
    release.set()


@pytest.mark.parametrize("command", [["digest", QUERY], ["crawl"]])
def test_a_kill_during_page_three(stuck_chain, command):
    site, release = stuck_chain
    process = start(command[0], site.url("/1"), *command[1:])
    wait_until(lambda: "/3" in site.requested())
    workers = psutil.Process(process.pid).children(recursive=True)
    assert "already running" in run("resume", status=1).stderr
    assert run_json("status", 1)["status"] == "running"
    kill(process)
    assert workers
    wait_until(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in workers))
    assert run_json("status", 1)["status"] == "interrupted"
    release.set()
    assert run_json("resume")["pages_crawled"] == 5
    assert site.requested() == ["/1", "/2", "/3", "/3", "/4", "/5"]


@pytest.mark.parametrize(
    ("stop", "on_sigint"),
    [(signal.SIGINT, signal.SIG_DFL), (signal.SIGTERM, signal.SIG_DFL), (signal.SIGTERM, signal.SIG_IGN)],
)
def test_ctrl_c_leaves_one_whole_file_and_the_command_to_resume(stuck_chain, stop, on_sigint):
    site, _ = stuck_chain
    process = start(
        "crawl", site.url("/1"), "--db", "my kb.db", preexec_fn=lambda: signal.signal(signal.SIGINT, on_sigint)
    )
    wait_until(lambda: "/3" in site.requested())
    process.send_signal(stop)
    errors = process.communicate(timeout=10)[1]
    assert process.returncode == 130
    assert errors.endswith("Continue with: kbstore resume 1 --db 'my kb.db'\n")
    assert [each.name for each in Path().iterdir()] == ["my kb.db"]
    assert column("SELECT status FROM crawls", path="my kb.db") == ["interrupted"]


def test_a_full_disk_is_named_and_the_crawl_resumes(serve):
    site = serve({path: html.replace("<p>", f"<p>{filler(path, 3000)}") for path, html in tree_site(90).items()})

    errors = run("crawl", site.url(), status=1, preexec_fn=file_size_limit(900_000)).stderr
    assert "disk" in errors
    assert "kbstore resume 1" in errors
    run("check")
    assert 0 < len(paths(site)) < 90
    assert run_json("resume")["pages_crawled"] == 90


def test_a_killed_snapshot_leaves_the_last_one(kb):
    kb.snapshot(write_tree("lib", {"a.py": "first = 1"}))
    write_tree("lib", {f"m{n}.py": f"value_{n} = 1" for n in range(500)})
    killed_at("INSERT INTO files", "snapshot", "lib", nth=2)
    assert kb.ask() == {"code_context": "## File: a.py\n```python\nfirst = 1\n```\n\n", "doc_context": ""}
    assert kb.check()["ok"]
    assert column("SELECT text FROM chunks") == ["first = 1"]
