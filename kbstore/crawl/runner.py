"""Begin or reopen a crawl, put its parts together, and run it."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from kbstore.analysis.query import Query
from kbstore.config import STRATEGIES, AdaptiveConfig, FetchConfig
from kbstore.crawl.ledger import Ledger
from kbstore.crawl.loop import CrawlLoop, Progress
from kbstore.crawl.plans import Plan, SitePlan
from kbstore.crawl.scope import SETTING_REASONS, Scope
from kbstore.crawl.strategies.base import CrawlStrategy
from kbstore.errors import CrawlError, UsageError, needs_extra
from kbstore.fetch.credentials import Credentials
from kbstore.fetch.loader import Loader, LocalLoader
from kbstore.fetch.messages import Fetcher
from kbstore.fetch.site import SiteClient
from kbstore.formats.reader import Reading
from kbstore.plain import storable
from kbstore.store import crawls, frontier, sources
from kbstore.store.crawls import Crawl
from kbstore.store.database import Database
from kbstore.store.pages import WITH_LOGIN
from kbstore.urls import origin_of
from kbstore.values import Lead
from kbstore.workers import WorkerPool

if TYPE_CHECKING:
    from kbstore.crawl.query_plan import QueryPlan

_SCOPE_SETTINGS = ("include", "exclude", "max_depth", "max_pages", "ignore_robots")


def checked_query(query: str) -> str:
    if not Query(query).terms:
        raise UsageError("the question is empty: give at least one word, or use `crawl` to store the whole site")
    return storable(query.strip())


@dataclass
class Runner:
    database: Database
    strategy: CrawlStrategy | None = None
    fetcher: Fetcher | None = None
    on_progress: Callable[[Progress], None] | None = None
    # The crawl that was last begun or reopened.
    crawl_id: int | None = None

    async def begin(self, url: str, query: str | None, config: AdaptiveConfig, fetch: FetchConfig) -> int:
        url, credentials = Credentials.gather(url, fetch)
        _check_settings(fetch, credentials)
        kind, strategy = ("digest", self._strategy_name(config)) if query else ("crawl", None)
        stored = _stored_settings(config, fetch, credentials)
        with self.database.writing(create=True):
            with self.database.write() as connection:
                crawl = crawls.create_crawl(connection, kind, url, stored, query=query, strategy=strategy)
                frontier.add_leads(connection, crawl.id, [Lead(url, 0)])
            with crawls.running(self.database, crawl.id):
                await self._run(crawl, config, fetch, credentials)
        return crawl.id

    async def resume(
        self,
        crawl_id: int | None,
        changes: Mapping[str, Any],
        *,
        url: str | None,
        query: str | None,
        retry_failed: bool,
    ) -> int:
        """`url`, if given, must be on the crawl's site; it may carry credentials."""
        with self.database.read() as connection:
            crawl = crawls.crawl_to_resume(connection) if crawl_id is None else crawls.find_crawl(connection, crawl_id)
        if query and not crawl.query and crawl.kind != "import":
            raise UsageError(f"crawl {crawl.id} stores a whole site; put a question to it with `ask` or `digest`")
        if crawl.strategy not in (None, *STRATEGIES) and not self.strategy and "strategy" not in changes:
            raise UsageError(
                f"crawl {crawl.id} ran the custom strategy {crawl.strategy}; pass it again, or name another"
            )
        config, fetch = AdaptiveConfig.restore(crawl.config, changes), FetchConfig.restore(crawl.config, changes)
        credentials = _credentials_again(crawl, url, fetch)
        _check_settings(fetch, credentials)
        with self.database.writing(), crawls.running(self.database, crawl.id):
            with self.database.write() as connection:
                crawl = crawls.find_crawl(connection, crawl.id)
                if query and query != crawl.query:
                    config = _change_question(connection, crawl, query, config, "max_pages" in changes)
                strategy = self._strategy_name(config) if crawl.query else None
                stored = crawl.config | _stored_settings(config, fetch, credentials)
                _reopen(connection, crawl, stored, strategy, config, fetch)
                if retry_failed:
                    frontier.retry_failed(connection, crawl.id)
            await self._run(crawl, config, fetch, credentials)
        return crawl.id

    async def refresh(self, source_id: int, changes: Mapping[str, Any], url: str | None = None) -> int:
        """Revalidate a site's pages. New pages are added if it was crawled whole."""
        with self.database.read() as connection:
            earlier = [each for each in crawls.all_crawls(connection) if each.source_id == source_id and each.scope]
            urls = sources.source_url_list(connection, source_id)
            source = sources.source_by_id(connection, source_id)
        if not earlier:
            raise CrawlError("the source has no stored page to refresh; resume its crawl")
        whole = [
            each
            for each in earlier
            if each.kind == "crawl" and (each.stop_reason == "no_links" or not each.config["max_pages"])
        ]
        # The newest crawl with a login is the model, so that its pages are not replaced by what a stranger sees.
        model = ([each for each in earlier if each.config.get("login")] or whole or earlier)[-1]
        if source.name != sources.web_source_name(model.scope or ""):
            raise CrawlError(f"the source {source.name} leads to another site, {model.scope}")
        limits = {"max_pages": None, "max_rounds": None, "max_depth": whole[-1].config["max_depth"] if whole else None}
        config, fetch = AdaptiveConfig.restore(limits, changes), FetchConfig.restore(model.config, changes)
        credentials = _credentials_again(model, url, fetch)
        _check_settings(fetch, credentials)
        stored = _stored_settings(config, fetch, credentials) | {"follow_links": bool(whole)}
        with self.database.writing():
            with self.database.write() as connection:
                crawl = crawls.create_crawl(connection, "refresh", model.start_url, stored, scope=model.scope)
                depths = {lead.url: lead.depth for lead in frontier.all_leads(connection, (whole or earlier)[-1].id)}
                scope = Scope(model.scope or "", fetch, None)
                is_left_out = ("excluded", "out_of_scope") if "include" in changes else ("excluded",)
                leads = (Lead(each, depths.get(each, 1)) for each in urls if scope.refusal(each) not in is_left_out)
                frontier.add_leads(connection, crawl.id, leads)
            with crawls.running(self.database, crawl.id):
                await self._run(crawl, config, fetch, credentials)
        return crawl.id

    async def absorb(self, crawl_id: int, others: Sequence[int], config: AdaptiveConfig) -> None:
        """Add the pages of other crawls to one, and assess it again without any request."""
        self.crawl_id = crawl_id
        with self.database.writing(), crawls.running(self.database, crawl_id):
            with self.database.write() as connection:
                crawl = crawls.find_crawl(connection, crawl_id)
                crawls.adopt_pages(connection, crawl, others)
            if not crawl.query:
                return
            ledger = Ledger(self.database, crawl, config, FetchConfig(), "")
            findings = await self._query_plan(crawl, ledger, None, config).reassess()
            with self.database.write() as connection:
                crawls.save_findings(connection, crawl, findings)

    def _strategy_name(self, config: AdaptiveConfig) -> str:
        return self.strategy.name if self.strategy else config.strategy

    async def _run(self, crawl: Crawl, config: AdaptiveConfig, fetch: FetchConfig, credentials: Credentials) -> None:
        self.crawl_id = crawl.id
        # A stored page is reused only by a crawl that would have read it the same way.
        settings = json.dumps([fetch.render, fetch.wait_for, fetch.selector, credentials.kinds, fetch.ignore_robots])
        settings = WITH_LOGIN + settings if credentials.kinds else settings
        async with AsyncExitStack() as cleanup:
            workers = WorkerPool()
            cleanup.push_async_callback(workers.close)
            client = SiteClient(
                fetch, self._loader(crawl, fetch, credentials, workers), workers, has_login=bool(credentials.kinds)
            )
            cleanup.push_async_callback(client.close)
            ledger = Ledger(self.database, crawl, config, fetch, settings)
            plan: Plan
            if crawl.query:
                plan = self._query_plan(crawl, ledger, client, config)
            else:
                plan = SitePlan(self.database, crawl, ledger, client)
            await CrawlLoop(self.database, crawl, config, settings, ledger, plan, client, self.on_progress).run()

    def _loader(self, crawl: Crawl, fetch: FetchConfig, credentials: Credentials, workers: WorkerPool) -> Loader:
        reading = Reading(fetch.selector, link_context=bool(crawl.query), obey_robots=not fetch.ignore_robots)
        if not fetch.cluster:
            workers.warm_up(1 if crawl.query else 2, "kbstore.reading kbstore.formats.html.reader")
            return LocalLoader(fetch, credentials, reading, workers, self.fetcher)
        if self.fetcher:
            raise UsageError("a custom fetcher cannot be used with a cluster")
        with needs_extra("cluster"):
            from kbstore.fetch.cluster import ClusterLoader
        return ClusterLoader(fetch, credentials, reading)

    def _query_plan(
        self, crawl: Crawl, ledger: Ledger, client: SiteClient | None, config: AdaptiveConfig
    ) -> "QueryPlan":
        # A whole-site crawl is spared NumPy and the strategies.
        from kbstore.crawl.query_plan import QueryPlan
        from kbstore.crawl.strategies.built_in import built_in_strategy

        strategy = self.strategy or built_in_strategy(config.strategy)
        return QueryPlan(self.database, crawl, ledger, client, config, strategy)


def _stored_settings(config: AdaptiveConfig, fetch: FetchConfig, credentials: Credentials) -> dict[str, Any]:
    stored: dict[str, Any] = json.loads(json.dumps(config.stored() | fetch.stored()))
    # Only the model's name is kept, never its endpoint.
    remote = config.embedding_llm_config
    return stored | {"login": credentials.kinds} | ({"remote_embedding_model": remote.provider} if remote else {})


def _check_settings(fetch: FetchConfig, credentials: Credentials) -> None:
    has_secrets = credentials.kinds or "@" in (fetch.proxy or "")
    if fetch.cluster and has_secrets and not fetch.cluster.startswith("tls://"):
        raise UsageError("credentials go to a cluster over TLS only; give a tls:// address")
    for selector in filter(None, (fetch.selector, fetch.wait_for)):
        from kbstore.formats.html.content import check_selector

        check_selector(selector)


def _credentials_again(crawl: Crawl, url: str | None, fetch: FetchConfig) -> Credentials:
    credentials = Credentials.gather(url or crawl.start_url, fetch)[1]
    if credentials.origin not in (origin_of(crawl.start_url), origin_of(crawl.scope or crawl.start_url)):
        raise UsageError(f"crawl {crawl.id} is of {origin_of(crawl.start_url)}, not of {credentials.origin}")
    if (needed := crawl.config.get("login")) and not credentials.kinds:
        raise CrawlError(
            f"{crawl.start_url} was crawled with credentials ({', '.join(needed)}), which are never stored; "
            "give them again with --header or --storage-state, or with --url for a password or token in the URL"
        )
    return credentials


def _change_question(
    connection: Connection, crawl: Crawl, query: str, config: AdaptiveConfig, has_own_budget: bool
) -> AdaptiveConfig:
    crawls.clear_notes(connection, crawl.id)
    crawls.update_crawl(connection, crawl, query=query, verdict=None)
    _, page_count = crawls.progress_of(connection, crawl.id)
    if has_own_budget or config.max_pages is None or page_count < config.max_pages:
        return config
    # A new question could follow no link on a spent budget.
    return replace(config, max_pages=page_count + (AdaptiveConfig.max_pages or 0))


def _reopen(
    connection: Connection,
    crawl: Crawl,
    stored: dict[str, Any],
    strategy: str | None,
    config: AdaptiveConfig,
    fetch: FetchConfig,
) -> None:
    if crawl.scope and any(stored[name] != crawl.config.get(name) for name in _SCOPE_SETTINGS):
        scope = Scope(crawl.scope, fetch, config.max_depth)

        def judge(lead: Lead) -> str | None:
            stays = {"robots": not fetch.ignore_robots, "trap": config.max_pages is None}
            return scope.refusal(lead.url, lead.depth) or (lead.reason if stays.get(lead.reason or "") else None)

        frontier.judge_again(connection, crawl.id, SETTING_REASONS, judge)
    if crawl.scope and stored["login"]:
        sources.ensure_web_source(connection, crawl.scope, needs_login=True)
    fresh = dict.fromkeys(("stop_reason", "error", "finished_at"))
    crawls.update_crawl(connection, crawl, config=stored, strategy=strategy, status="running", **fresh)
