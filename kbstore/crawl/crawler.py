"""`AdaptiveCrawler`, the asynchronous Python interface to crawling."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, Protocol, Unpack

from kbstore.core.config import (
    STRATEGIES,
    AdaptiveConfig,
    FetchConfig,
    check_number,
    check_settings,
    without_default_limits,
)
from kbstore.core.keywords import DigestOptions, Names
from kbstore.core.specs import CrawlSettings
from kbstore.crawl.loop import Progress
from kbstore.crawl.runner import Runner, checked_question
from kbstore.crawl.state import CrawlState
from kbstore.crawl.strategies.base import CrawlStrategy
from kbstore.errors import CrawlError, RefusedError, UsageError
from kbstore.fetch.messages import Fetcher
from kbstore.store import crawls
from kbstore.store.database import Database, temporary_database
from kbstore.store.writer import Writer

_STATS = (*crawls.METRICS, "pages_crawled", "unique_terms", "total_terms", "total_content_length", "pending_links")


class _HasDatabase(Protocol):
    """A `KnowledgeBase`, which this layer may not import."""

    @property
    def database(self) -> Database: ...


class AdaptiveCrawler:
    """Crawls into a `KnowledgeBase`, or else a temporary file. Its properties describe the crawl that it ran last."""

    def __init__(
        self,
        kb: _HasDatabase | None = None,
        config: AdaptiveConfig | None = None,
        strategy: CrawlStrategy | None = None,
        fetcher: Fetcher | None = None,
        *,
        fetch: FetchConfig | None = None,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> None:
        # An instance of a built-in strategy carries settings, which override the config's.
        self._strategy_settings: dict[str, Any] = {}
        if strategy and strategy.name in STRATEGIES:
            self._strategy_settings = {"strategy": strategy.name, **getattr(strategy, "settings", {})}
        self.config = replace(config or AdaptiveConfig(), **self._strategy_settings)
        self.fetch = fetch or FetchConfig()
        self._has_own_config = config is not None
        self._database = kb.database if kb else temporary_database()
        self._runner = Runner(self._database, strategy, fetcher, on_progress)

    async def digest(
        self,
        start_url: str,
        query: str,
        resume_from: int | str | os.PathLike[str] | None = None,
        *,
        also: Names = None,
        name: str | None = None,
        label: str | None = None,
    ) -> CrawlState:
        """Crawl only as far as `query` needs. `resume_from` is a crawl id or a Crawl4AI state file.

        `also` has other wordings of the query: likely keywords, or the answer as a manual might put it.
        """
        question, wordings = checked_question(query or "", also)
        if resume_from is None:
            settings = CrawlSettings(self.config, self.fetch, name=name, label=label, also=wordings or ())
            return await self._run(self._runner.begin(start_url, question, settings))
        if name or label:
            raise UsageError("a resumed crawl keeps its name and label")
        if not isinstance(resume_from, int) and not str(resume_from).isdecimal():
            resume_from = (await self._import(resume_from))[-1]
        return await self.resume(int(str(resume_from)), url=start_url, query=query, also=also)

    async def crawl(
        self,
        start_url: str,
        *,
        max_pages: int | None = None,
        max_depth: int | None = None,
        name: str | None = None,
        label: str | None = None,
        force: bool = False,
    ) -> CrawlState:
        """Store the whole site. The config's `max_pages` and `max_depth` apply only if the user set them."""
        configured = without_default_limits(vars(self.config))
        max_pages = configured.get("max_pages") if max_pages is None else max_pages
        max_depth = configured.get("max_depth") if max_depth is None else max_depth
        config = replace(self.config, max_pages=max_pages, max_depth=max_depth)
        settings = CrawlSettings(config, self.fetch, force=force, name=name, label=label)
        return await self._run(self._runner.begin(start_url, None, settings))

    async def resume(
        self,
        crawl_id: int | None = None,
        *,
        url: str | None = None,
        query: str | None = None,
        also: Names = None,
        retry_failed: bool = False,
        strategy: str | None = None,
        **changes: Unpack[DigestOptions],
    ) -> CrawlState:
        """Continue a crawl, by default the newest unfinished one.

        It keeps its stored settings, except where this crawler was given its own. `strategy` and `changes` are
        single fields of `AdaptiveConfig` or `FetchConfig`.
        """
        check_settings(changes)
        own = vars(self.config) if self._has_own_config else self._strategy_settings
        settings = {**own, **self.fetch.non_default_fields(), **changes}
        if strategy is not None:
            settings["strategy"] = strategy
        query, also = checked_question(query, also)
        return await self._run(
            self._runner.resume(crawl_id, settings, url=url, query=query, also=also, retry_failed=retry_failed)
        )

    async def _run(self, crawling: Awaitable[int]) -> CrawlState:
        """Run a crawl, write the state file if one is wanted, and raise an error if the crawl failed."""
        try:
            state = CrawlState(self._database, await crawling)
        finally:
            if self.config.save_state and self.config.state_path and self.state and self.state.crawl_order:
                self.state.save(self.config.state_path)
        if failure := {"unreachable": CrawlError, "refused": RefusedError}.get(state.stop_reason or ""):
            raise failure(state.summary()["error"])
        return state

    @property
    def state(self) -> CrawlState | None:
        crawl_id = self._runner.crawl_id
        return None if crawl_id is None else CrawlState(self._database, crawl_id)

    @property
    def confidence(self) -> float:
        return float(self.state.metrics["confidence"]) if self.state else 0.0

    @property
    def is_sufficient(self) -> bool:
        return bool(self.state and self.state.metrics["is_sufficient"])

    @property
    def coverage_stats(self) -> dict[str, Any]:
        return self.state.coverage_stats if self.state else dict.fromkeys(_STATS, 0)

    def get_relevant_content(self, top_k: int = 5) -> list[dict[str, Any]]:
        """The pages that match the query best. `index` is a page's place in `state.crawl_order`."""
        from kbstore.crawl.findings import best_pages

        check_number("top_k", top_k, 0, whole=True)
        if self.state is None:
            return []
        scores = best_pages(self._database, self.state.crawl_id, self.state.query)
        pages = sorted(enumerate(self.state.knowledge_base), key=lambda entry: -scores.get(entry[1].url, -1.0))
        return [
            {"url": page.url, "score": scores.get(page.url, 0.0), "content": page.content, "index": index}
            for index, page in pages[:top_k]
        ]

    def print_stats(self, detailed: bool = False) -> None:
        from kbstore.render.crawls import crawl_report_lines

        lines = crawl_report_lines(self.state.report(detailed=detailed)) if self.state else ["Nothing crawled yet."]
        print("\n".join(lines))

    def export_knowledge_base(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write this crawl's pages as JSONL."""
        from kbstore.ingest.exchange.exports import export_crawl

        if self.state is None:
            raise UsageError("this crawler has not crawled or imported anything yet")
        export_crawl(self._database, self.state.crawl_id, path, force=force)

    async def import_knowledge_base(self, path: str | os.PathLike[str]) -> None:
        """Import a file and add its pages to this crawl, so that the metrics cover them too."""
        imported = await self._import(path)
        await self._runner.absorb(self._runner.crawl_id or imported[-1], imported, self.config)

    async def _import(self, path: str | os.PathLike[str]) -> list[int]:
        from kbstore.ingest.exchange.imports import import_crawls

        return await Writer(self._database).run(lambda: import_crawls(self._database, path))
