"""A cancel or Ctrl-C stops the work at once, and another writer never stalls the event loop."""

import asyncio
import json
import lzma
import signal
import sys
import threading
from contextlib import nullcontext
from pathlib import Path

import pytest
from helpers import ROOT, column, demo_routes, start, tree_site, write_tree

from kbstore import AdaptiveConfig, AdaptiveCrawler, KnowledgeBase
from kbstore.core.workers import WorkerPool
from kbstore.crawl.strategies.evidence import EvidenceStrategy
from kbstore.ingest.snapshot.take import Snapshot
from kbstore.project.refresh import refresh_sources
from kbstore.project.sync import sync


@pytest.mark.parametrize(
    ("config", "limit", "pages"),
    [({"top_k_links": 5}, None, 121), ({"top_k_links": 5}, 50, 50), ({"max_pages": 20}, None, 20)],
)
async def test_a_cancelled_crawl_resumes_with_only_the_limits_that_were_set(serve, kb, config, limit, pages):
    def cancel_once(progress):
        if progress.pages and not crawling.done():
            crawling.cancel()

    crawler = AdaptiveCrawler(kb, AdaptiveConfig(**config), on_progress=cancel_once)
    crawling = asyncio.create_task(crawler.crawl(serve(tree_site(121, 2)).url(), max_pages=limit))
    with pytest.raises(asyncio.CancelledError):
        await crawling
    assert len((await crawler.resume()).crawl_order) == pages


# As a notebook's cell: a loop is running, and Ctrl-C raises KeyboardInterrupt.
CELL = """
import asyncio, json, signal, sys
from kbstore import KnowledgeBase

# A test run in the background starts with this signal ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)

async def cell(kb, url):
    try:
        eval(sys.argv[1])
    except KeyboardInterrupt:
        print(json.dumps([each["status"] for each in kb.status()["crawls"]]), flush=True)

asyncio.new_event_loop().run_until_complete(cell(KnowledgeBase(), sys.argv[2]))
"""


@pytest.mark.parametrize(
    ("earlier", "call"),
    [
        (None, "kb.crawl(url)"),
        (None, "kb.digest(url, 'zebra', min_gain_threshold=0)"),
        (None, "kb.sync()"),
        (1, "kb.resume(max_pages=20)"),
        (20, "kb.refresh()"),
    ],
)
def test_ctrl_c_in_a_notebook_stops_a_crawl(serve, kb, earlier, call):
    site, asked, release = serve(tree_site(6)), threading.Event(), threading.Event()
    Path("kbstore.toml").write_text(f'[[source]]\nname = "tree"\ncrawl = "{site.url()}"\n')
    if earlier:
        kb.crawl(site.url(), max_pages=earlier)
    answer = site.routes["/p1"]
    site.routes["/p1"] = lambda _: asked.set() or (release.wait(60) and answer)
    process = start(call, site.url(), command=[sys.executable, "-c", CELL])
    try:
        assert asked.wait(30)
        process.send_signal(signal.SIGINT)
        printed, errors = process.communicate(timeout=20)
    finally:
        release.set()
        process.kill()
    assert (json.loads(printed)[-1], errors) == ("interrupted", "")
    assert [each.name for each in Path().glob("kb.db*")] == ["kb.db"]
    resumed = kb.resume()
    assert (resumed["status"], resumed["pages_crawled"]) == ("finished", 6)


async def test_ctrl_c_in_a_notebook_stops_a_snapshot(kb, monkeypatch):
    def press_ctrl_c(step):
        if not step.endswith("0 files"):
            return
        # The work goes on once the calling thread has asked its loop to cancel it.
        loop, asked = asyncio.get_running_loop(), threading.Event()
        call_soon = loop.call_soon_threadsafe
        loop.call_soon_threadsafe = lambda *given, **more: (call_soon(*given, **more), asked.set())[0]
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        asked.wait(10)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr("kbstore.activity.watcher", lambda: nullcontext(press_ctrl_c))
            kb.snapshot(write_tree("tree", {"a.md": "# Alpha\n\nText."}))
    finally:
        signal.signal(signal.SIGINT, usual)
    assert not Path("kb.db").exists() or not kb.status()["sources"]
    assert kb.snapshot("tree")["files"] == 1


class OtherWriter:
    """Holds the write lock through a descriptor of its own, as another process does."""

    def __init__(self):
        self.is_awaited = threading.Event()
        self.has_stalled_the_loop = False
        self._lock = None

    def take(self):
        self._lock = KnowledgeBase().database.lock("write")
        self._lock.__enter__()
        self.is_awaited.clear()
        # The lock is released in the end, so that a stalled loop fails the test instead of hanging it.
        self._rescue = threading.Timer(15, self._rescue_the_loop)
        self._rescue.start()

    def _rescue_the_loop(self):
        self.has_stalled_the_loop = True
        self.release()

    def release(self):
        lock, self._lock = self._lock, None
        if lock:
            self._rescue.cancel()
            lock.__exit__(None, None, None)

    def show(self, name):
        if self._lock and name.startswith("Waiting"):
            self.is_awaited.set()

    async def holds_up(self, work, *, cancel):
        task = asyncio.ensure_future(work)
        assert await asyncio.to_thread(self.is_awaited.wait, 30)
        assert not task.done()
        if cancel:
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
        assert not self.has_stalled_the_loop
        self.release()
        return None if cancel else await task


@pytest.fixture
def other(monkeypatch):
    other = OtherWriter()
    monkeypatch.setattr("kbstore.activity.watcher", lambda: nullcontext(other.show))
    yield other
    other.release()


@pytest.mark.parametrize("cancel", [False, True])
@pytest.mark.parametrize("call", ["digest", "crawl", "resume", "upgrade", "import"])
async def test_the_loop_is_free_while_a_call_waits_to_begin(serve, kb, other, call, cancel):
    url, crawler = serve(demo_routes()).url("/index.html"), AdaptiveCrawler(kb)
    if call == "resume":
        await crawler.crawl(url, max_pages=1)
    if call == "upgrade":
        Path("kb.db").write_bytes(lzma.decompress((ROOT / "tests/samples/format-0001.db.xz").read_bytes()))
    calls = {
        "crawl": lambda: crawler.crawl(url),
        "resume": lambda: crawler.resume(max_pages=3),
        "import": lambda: crawler.import_knowledge_base(ROOT / "tests/samples/crawl4ai-export.jsonl"),
    }
    work = calls.get(call, lambda: crawler.digest(url, "retry backoff"))
    other.take()
    await other.holds_up(work(), cancel=cancel)
    if cancel:
        await work()
    assert crawler.state.crawl_order
    assert [each.name for each in Path().glob("kb.db*")] == ["kb.db"]


@pytest.mark.parametrize("cancel", [False, True])
async def test_the_loop_is_free_while_a_strategys_note_waits(serve, kb, other, cancel):
    class Noting(EvidenceStrategy):
        async def start(self, context):
            other.take()
            context.keep_note("mine", 7)
            await super().start(context)

    url = serve(demo_routes()).url("/index.html")
    await other.holds_up(AdaptiveCrawler(kb, strategy=Noting()).digest(url, "retry backoff"), cancel=cancel)
    assert column("SELECT value FROM crawl_notes WHERE name = 'mine'") == ([] if cancel else ["7"])
    assert kb.resume()["is_sufficient"]


@pytest.mark.parametrize("cancel", [False, True])
async def test_the_loop_is_free_while_the_clearing_of_deleted_text_waits(serve, kb, other, monkeypatch, cancel):
    close = WorkerPool.close

    async def close_and_lock(workers):
        """A crawl closes its workers just before it closes the file."""
        await close(workers)
        with kb.database.write() as connection:
            connection.exec_driver_sql("UPDATE corpus SET unscrubbed = 1")
        other.take()

    monkeypatch.setattr(WorkerPool, "close", close_and_lock)
    await other.holds_up(AdaptiveCrawler(kb).crawl(serve(tree_site(2)).url()), cancel=cancel)
    assert column("SELECT unscrubbed IS NOT NULL FROM corpus") == [cancel]
    assert column("SELECT status FROM crawls") == ["finished"]


async def test_one_of_two_waiting_digests_can_be_cancelled(serve, kb, other):
    url = serve(demo_routes()).url("/index.html")
    with kb.database.writing(create=True):
        other.take()
        first = asyncio.create_task(AdaptiveCrawler(kb).digest(url, "retry backoff"))
        assert await asyncio.to_thread(other.is_awaited.wait, 30)
        other.is_awaited.clear()
        await other.holds_up(AdaptiveCrawler(kb).digest(url, "install"), cancel=True)
        assert (await first).stop_reason == "confident"


@pytest.mark.parametrize("cancel", [False, True])
@pytest.mark.parametrize("is_midway", [False, True])
@pytest.mark.parametrize("call", ["snapshot", "refresh", "sync"])
async def test_the_loop_is_free_while_a_tree_waits(kb, other, monkeypatch, call, is_midway, cancel):
    kb.snapshot(write_tree("lib", {"a.md": "old"}))
    write_tree("lib", {"a.md": "new"})
    Path("kbstore.toml").write_text('[[source]]\nname = "lib"\nsnapshot = "lib"\n')
    calls = {
        "snapshot": lambda: Snapshot("lib").take(kb.database),
        "refresh": lambda: refresh_sources(kb.database, "lib", {}, url=None, force=False, on_progress=None),
        "sync": lambda: sync(kb.database, Path("kbstore.toml"), allow=(), prune=False, only=(), dry_run=False),
    }
    if is_midway:
        monkeypatch.setattr("kbstore.ingest.snapshot.intake.report_step", lambda _: other.take())
    else:
        other.take()
    await other.holds_up(calls[call](), cancel=cancel)
    assert kb.read("a.md")["text"].strip() == ("old" if cancel else "new")
    assert kb.check()["ok"]
