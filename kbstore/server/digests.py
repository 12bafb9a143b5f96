"""Run digests for MCP clients, which give up on a call after about a minute. A slow digest outlives its call."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from kbstore.core.config import AdaptiveConfig, FetchConfig, LLMConfig
from kbstore.crawl.crawler import AdaptiveCrawler
from kbstore.crawl.loop import Progress
from kbstore.crawl.state import CrawlState
from kbstore.errors import CrawlError
from kbstore.knowledge_base import KnowledgeBase
from kbstore.reports import CrawlSummary

# This leaves time to choose the excerpts.
DEADLINE_SECONDS = 45.0
_MOST_CRAWLS = 2

# It takes the number of pages and the confidence.
Reporter = Callable[[int, float], Awaitable[None]]


class DigestRequest(NamedTuple):
    url: str
    query: str
    wordings: tuple[str, ...]
    max_pages: int


class _Running(NamedTuple):
    crawler: AdaptiveCrawler
    task: asyncio.Task[CrawlState]
    updates: asyncio.Queue[Progress]


class Digests:
    def __init__(self, kb: KnowledgeBase, fetch: FetchConfig, llm: LLMConfig | None) -> None:
        self._kb = kb
        self._fetch = fetch
        self._llm = llm
        self._slots = asyncio.Semaphore(_MOST_CRAWLS)
        self._running: dict[DigestRequest, _Running] = {}

    async def summary_in_time(self, request: DigestRequest, report: Reporter) -> CrawlSummary:
        """Wait for a digest until it ends or the deadline comes. The same request again waits for the same digest."""
        is_new = request not in self._running
        crawler, task, updates = self._start(request) if is_new else self._running[request]
        relaying = asyncio.create_task(_relay(updates, report))
        try:
            await asyncio.wait([task], timeout=DEADLINE_SECONDS)
        except asyncio.CancelledError:
            # Only the call that began a digest can end it, since another may still be waiting.
            if is_new:
                task.cancel()
            raise
        finally:
            relaying.cancel()
        if task.cancelled():
            raise CrawlError("the digest was cancelled; repeat this call to go on")
        if state := task.result() if task.done() else crawler.state:
            return state.summary()
        task.cancel()
        raise CrawlError("other work is under way, so this digest has not begun; repeat this call later")

    def _start(self, request: DigestRequest) -> _Running:
        updates: asyncio.Queue[Progress] = asyncio.Queue()
        config = AdaptiveConfig(max_pages=request.max_pages, query_llm_config=None if request.wordings else self._llm)
        crawler = AdaptiveCrawler(self._kb, config, fetch=self._fetch, on_progress=updates.put_nowait)

        async def digest() -> CrawlState:
            async with self._slots:
                return await crawler.digest(request.url, request.query, also=request.wordings)

        def forget(task: asyncio.Task[CrawlState]) -> None:
            del self._running[request]
            # The file records a failure. Retrieving it keeps asyncio from logging one that no call waited for.
            if not task.cancelled():
                task.exception()

        running = self._running[request] = _Running(crawler, asyncio.create_task(digest()), updates)
        running.task.add_done_callback(forget)
        return running


async def _relay(updates: asyncio.Queue[Progress], report: Reporter) -> None:
    reported = -1
    while True:
        progress = await updates.get()
        if progress.pages > reported:
            reported = progress.pages
            await report(reported, progress.confidence or 0)
