"""Begin or reopen a crawl, put its parts together, and run it."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from kbstore.core.advice import Adviser
from kbstore.core.config import (
    STRATEGIES,
    AdaptiveConfig,
    FetchConfig,
    check_names,
    check_wordings,
    contact_address,
    strategies_that_use,
    without_default_limits,
)
from kbstore.core.scope import SETTING_REASONS, Scope
from kbstore.core.specs import CrawlSettings, is_same_login
from kbstore.core.text import storable
from kbstore.core.urls import host_of, origin_of
from kbstore.core.values import Lead
from kbstore.core.workers import PAGE_READERS, WorkerPool
from kbstore.crawl.loop import CrawlLoop, Progress
from kbstore.crawl.plans import Plan, SitePlan
from kbstore.crawl.round_builder import RoundBuilder
from kbstore.crawl.strategies.base import CrawlStrategy
from kbstore.errors import CrawlError, UsageError, needs_extra
from kbstore.extract.formats.reader import Reading
from kbstore.extract.secrets.masking import masked_wordings
from kbstore.fetch.credentials import Credentials
from kbstore.fetch.loader import Loader, LocalLoader
from kbstore.fetch.messages import Fetcher
from kbstore.fetch.site import SiteClient
from kbstore.ingest import conclusion, rounds
from kbstore.ingest.copies import CopyFinder
from kbstore.search.ranking.query import Query
from kbstore.store import crawls, frontier, pages, sources
from kbstore.store.crawls import Crawl, CrawlKind
from kbstore.store.database import Database
from kbstore.store.sources import Source
from kbstore.store.versions import LATEST, Version
from kbstore.store.writer import Writer

if TYPE_CHECKING:
    from kbstore.crawl.query_plan import QueryPlan

_SCOPE_SETTINGS = ("include", "exclude", "max_depth", "max_pages", "ignore_robots")
_HOST = re.compile(r"[\w-]+(?:(?:\.[\w-]+)+(?::\d+)?|:\d+)(?=/|$)")


def checked_query(query: str) -> str:
    """The question as it is stored."""
    if not isinstance(query, str):
        raise UsageError("query must be text")
    if not Query(query).terms:
        raise UsageError("the question is empty: give at least one word, or use `crawl` to store the whole site")
    return masked_wordings(storable(query.strip()))[0]


def checked_question(query: str | None, also: str | Sequence[str] | None) -> tuple[str | None, tuple[str, ...] | None]:
    """The question and its other wordings as they are stored. Each stays None if it was not given."""
    others = [also] if isinstance(also, str) else () if also is None else also
    check_wordings(others)
    if query is not None:
        checked_query(query)
    texts = [query or "", *filter(str.strip, others)]
    first, *rest = masked_wordings(*(storable(each.strip()) for each in texts))
    return first or None, None if also is None else tuple(rest)


def crawl_to_resume(database: Database, crawl_id: int | None) -> Crawl:
    with database.read() as connection:
        return crawls.crawl_to_resume(connection) if crawl_id is None else crawls.find_crawl(connection, crawl_id)


@dataclass
class Runner:
    database: Database
    strategy: CrawlStrategy | None = None
    fetcher: Fetcher | None = None
    on_progress: Callable[[Progress], None] | None = None
    # Words the advice in errors, in place of the file's own adviser.
    adviser: Adviser | None = None
    # The crawl that was last begun or reopened.
    crawl_id: int | None = None
    _contact: str = field(default_factory=contact_address, init=False)

    @property
    def _adviser(self) -> Adviser:
        return self.adviser or self.database.adviser

    async def begin(self, url: str, query: str | None, settings: CrawlSettings) -> int:
        check_names(settings.name, settings.label)
        self._check_wordings_are_used(settings.also, settings.adaptive, query)
        url, credentials = Credentials.gather(url, settings.fetch)
        _check_settings(settings.fetch, credentials)
        kind, strategy = (
            (CrawlKind.DIGEST, self._strategy_name(settings.adaptive)) if query else (CrawlKind.CRAWL, None)
        )
        settings = replace(
            settings, login=credentials.kinds, label=None if settings.label == LATEST else settings.label
        )

        def create(connection: Connection) -> Crawl:
            crawl = crawls.create_crawl(connection, kind, url, settings, query=query, strategy=strategy)
            frontier.add_leads(connection, crawl.id, [Lead(url, 0)])
            return crawl

        return await self._run_new(create, settings, credentials, may_create_file=True)

    async def resume(
        self,
        crawl_id: int | None,
        changes: Mapping[str, Any],
        *,
        url: str | None,
        query: str | None,
        retry_failed: bool,
        also: tuple[str, ...] | None = None,
    ) -> int:
        """`url`, if given, must be on the crawl's site; it may carry credentials."""
        # Even a read may have to upgrade the file first.
        crawl = await Writer(self.database).run(lambda: crawl_to_resume(self.database, crawl_id))
        if query and not crawl.query and crawl.kind is not CrawlKind.IMPORT:
            raise UsageError(f"crawl {crawl.id} stores a whole site; put a question to it with `ask` or `digest`")
        if crawl.strategy not in (None, *STRATEGIES) and not self.strategy and "strategy" not in changes:
            raise UsageError(
                f"crawl {crawl.id} ran the custom strategy {crawl.strategy}; pass it again, or name another"
            )
        if not (query or crawl.query):
            changes = without_default_limits(changes)
        stored = crawl.settings.as_dict()
        config, fetch = AdaptiveConfig.restore(stored, changes), FetchConfig.restore(stored, changes)
        self._check_wordings_are_used(also, config, query or crawl.query)
        if also is None:
            also = crawl.settings.also if query in (None, crawl.query) else ()
        credentials = _credentials_again(self._adviser, crawl.start_url, crawl.scope, crawl.settings.login, url, fetch)

        def reopen(connection: Connection) -> Crawl:
            latest, adaptive = crawls.find_crawl(connection, crawl.id), config
            if query and query != latest.query:
                crawls.clear_notes(connection, crawl.id)
                latest = crawls.update_crawl(connection, latest, query=query, verdict=None)
                adaptive = config if "max_pages" in changes else _with_room(connection, crawl.id, config)
            if retry_failed or latest.stop_reason == "refused":
                frontier.retry_failed(connection, latest.id)
            settings = replace(latest.settings, adaptive=adaptive, fetch=fetch, login=credentials.kinds, also=also)
            return _reopen(connection, latest, settings, self._strategy_name(adaptive) if latest.query else None)

        async with Writer(self.database) as writer:
            await writer.open()
            with crawls.running(self.database, crawl.id):
                await self._run(writer, await writer.commit(reopen), credentials)
        return crawl.id

    async def refresh(
        self, source: Source, version: Version, changes: Mapping[str, Any], *, url: str | None, force: bool
    ) -> int:
        """Revalidate the pages of a site's version. New pages are added if it was crawled whole."""
        spec = version.site
        limits = {"max_pages": None, "max_rounds": None, "max_depth": spec.max_depth}
        config, fetch = AdaptiveConfig.restore(limits, changes), FetchConfig.restore(spec.fetch.stored(), changes)
        credentials = _credentials_again(self._adviser, spec.start_url, spec.scope, spec.login, url, fetch)
        if not force and not is_same_login(spec.login, credentials.kinds):
            name = f"{source.name}@{version.label}"
            forced = self._adviser.command("refresh", name, force=True, again=credentials.kinds)
            raise CrawlError(
                f"{source.name} was crawled with {', '.join(spec.login)}, and not with {', '.join(credentials.kinds)}; "
                f"give them again, or if its login has changed, run `{forced}`"
            )
        # In a teammate's file, a source's name could hide that the credentials would go to another host.
        named_host = _HOST.match(source.name)
        if credentials.kinds and not url and named_host and named_host[0] != host_of(spec.scope):
            raise CrawlError(f"the source {source.name} leads to another site, {spec.scope}; confirm it with --url")
        label = version.label if version.has_own_label else None
        settings = CrawlSettings(
            config, fetch, credentials.kinds, spec.is_whole, force, source.name, label, spec.variant
        )
        scope = Scope(spec.scope, fetch, None, spec.variant)
        left_out = ("excluded", "out_of_scope") if "include" in changes else ("excluded",)

        def create(connection: Connection) -> Crawl:
            conclusion.supersede_refreshes(self.database, connection, version.id)
            home = {"source_id": source.id, "version_id": version.id, "scope": spec.scope}
            crawl = crawls.create_crawl(connection, CrawlKind.REFRESH, spec.start_url, settings, **home)
            copies = {each.row.url for each in CopyFinder(connection, version.id, [scope]).sphinx_sources()}
            leads = (Lead(url, depth) for url, depth in pages.addresses_of(connection, version.id) if url not in copies)
            frontier.add_leads(
                connection, crawl.id, (each for each in leads if scope.refusal(each.url) not in left_out)
            )
            if credentials.kinds:
                sources.mark_needs_login(connection, source.id)
            return crawl

        return await self._run_new(create, settings, credentials, may_create_file=False)

    async def absorb(self, crawl_id: int, others: Sequence[int], config: AdaptiveConfig) -> None:
        """Add the pages of other crawls to one, and assess it again without any request."""
        self.crawl_id = crawl_id

        def adopt(connection: Connection) -> Crawl:
            crawl = crawls.find_crawl(connection, crawl_id)
            rounds.adopt_pages(connection, crawl, others)
            return crawl

        async with Writer(self.database) as writer:
            await writer.open()
            with crawls.running(self.database, crawl_id):
                crawl = await writer.commit(adopt)
                if crawl.query:
                    crawl = replace(crawl, settings=replace(crawl.settings, adaptive=config))
                    findings = await self._query_plan(
                        writer, crawl, RoundBuilder(self.database, crawl), None
                    ).reassess()
                    await writer.commit(lambda connection: rounds.save_findings(connection, crawl, findings))

    def _check_wordings_are_used(self, also: Sequence[str] | None, config: AdaptiveConfig, query: str | None) -> None:
        if also and not query:
            raise UsageError("other wordings need a question, and this crawl has none")
        if also and not self.strategy and config.strategy not in strategies_that_use("also"):
            raise UsageError(f"the {config.strategy} strategy takes no other wordings")

    def _strategy_name(self, config: AdaptiveConfig) -> str:
        return self.strategy.name if self.strategy else config.strategy

    async def _run_new(
        self,
        create: Callable[[Connection], Crawl],
        settings: CrawlSettings,
        credentials: Credentials,
        *,
        may_create_file: bool,
    ) -> int:
        async with Writer(self.database) as writer:
            await writer.open(create=may_create_file)
            crawl = await writer.commit(create)
            with crawls.running(self.database, crawl.id):
                await self._run(writer, replace(crawl, settings=settings), credentials)
        return crawl.id

    async def _run(self, writer: Writer, crawl: Crawl, credentials: Credentials) -> None:
        """The crawl's settings must be the caller's own, with the private ones that are never stored."""
        self.crawl_id = crawl.id
        fetch = crawl.settings.fetch
        async with AsyncExitStack() as cleanup:
            workers = WorkerPool()
            cleanup.push_async_callback(workers.close)
            if not fetch.cluster:
                await workers.warm_up(PAGE_READERS)
            client = SiteClient(
                fetch, self._loader(fetch, credentials, workers), workers, has_login=bool(credentials.kinds)
            )
            cleanup.push_async_callback(client.close)
            builder = RoundBuilder(self.database, crawl)
            plan: Plan = (
                self._query_plan(writer, crawl, builder, client)
                if crawl.query
                else SitePlan(self.database, crawl, builder, client)
            )
            await CrawlLoop(writer, crawl, builder, plan, client, self.on_progress).run()

    def _loader(self, fetch: FetchConfig, credentials: Credentials, workers: WorkerPool) -> Loader:
        reading = Reading(fetch.selector, obey_robots=not fetch.ignore_robots)
        if self._contact:
            fetch = replace(fetch, user_agent=f"{fetch.user_agent} ({self._contact})")
        if not fetch.cluster:
            return LocalLoader(fetch, credentials, reading, workers, self.fetcher)
        if self.fetcher:
            raise UsageError("a custom fetcher cannot be used with a cluster")
        with needs_extra("cluster"):
            from kbstore.fetch.cluster import ClusterLoader
        return ClusterLoader(fetch, credentials, reading)

    def _query_plan(
        self, writer: Writer, crawl: Crawl, builder: RoundBuilder, client: SiteClient | None
    ) -> "QueryPlan":
        # A whole-site crawl is spared NumPy and the strategies.
        from kbstore.crawl.query_plan import QueryPlan
        from kbstore.crawl.strategies.built_in import built_in_strategy

        strategy = self.strategy or built_in_strategy(crawl.settings.adaptive.strategy)
        return QueryPlan(writer, crawl, builder, client, strategy)


def _check_settings(fetch: FetchConfig, credentials: Credentials) -> None:
    has_secrets = credentials.kinds or "@" in (fetch.proxy or "")
    if fetch.cluster and has_secrets and not fetch.cluster.startswith("tls://"):
        raise UsageError("credentials go to a cluster over TLS only; give a tls:// address")
    for selector in filter(None, (fetch.selector, fetch.wait_for)):
        from kbstore.extract.formats.html.content import check_selector

        check_selector(selector)


def _credentials_again(
    adviser: Adviser, start_url: str, scope: str | None, needed: Sequence[str], url: str | None, fetch: FetchConfig
) -> Credentials:
    credentials = Credentials.gather(url or start_url, fetch)[1]
    if credentials.origin not in (origin_of(start_url), origin_of(scope or start_url)):
        raise UsageError(f"the crawl is of {origin_of(start_url)}, not of {credentials.origin}")
    if needed and not credentials.kinds:
        raise CrawlError(
            f"{start_url} was crawled with credentials ({', '.join(needed)}), which are never stored; "
            f"give them again {adviser.how_to_log_in()}"
        )
    _check_settings(fetch, credentials)
    return credentials


def _with_room(connection: Connection, crawl_id: int, config: AdaptiveConfig) -> AdaptiveConfig:
    """Add to a spent budget, since a new question could otherwise follow no link."""
    _, page_count = crawls.progress_of(connection, crawl_id)
    if config.max_pages is None or page_count < config.max_pages:
        return config
    return replace(config, max_pages=page_count + (AdaptiveConfig.max_pages or 0))


def _reopen(connection: Connection, crawl: Crawl, settings: CrawlSettings, strategy: str | None) -> Crawl:
    config, fetch = settings.adaptive, settings.fetch
    before, now = crawl.settings.as_dict(), settings.as_dict()
    if crawl.scope and any(before[name] != now[name] for name in _SCOPE_SETTINGS):
        scope = Scope(crawl.scope, fetch, config.max_depth, settings.variant)

        def refusal_of(lead: Lead) -> str | None:
            stays = {"robots": not fetch.ignore_robots, "trap": config.max_pages is None}
            return scope.refusal(lead.url, lead.depth) or (lead.reason if stays.get(lead.reason or "") else None)

        frontier.reconsider(connection, crawl.id, SETTING_REASONS, refusal_of)
    if crawl.scope and settings.login:
        sources.mark_needs_login(connection, crawl.source_id)
    running = {"status": "running", "stop_reason": None, "error": None, "advice": (), "finished_at": None}
    return crawls.update_crawl(connection, crawl, settings=settings, strategy=strategy, **running)
