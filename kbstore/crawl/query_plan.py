"""Run the loop toward the answer to a query, as a strategy steers it."""

from array import array
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import fields
from itertools import accumulate
from typing import Any

from kbstore.core.values import CrawlVerdict, Lead, Link, Page, PassageRef
from kbstore.crawl.context import WORDINGS, CrawlContext
from kbstore.crawl.findings import promising_pages
from kbstore.crawl.round_builder import RoundBuilder
from kbstore.crawl.strategies.base import Assessment, Choice, CrawlStrategy
from kbstore.extract.terms import stems, words
from kbstore.fetch.site import SiteClient
from kbstore.ingest.rounds import Round
from kbstore.search.ranking.query import Query
from kbstore.search.ranking.query_language import language_on_site
from kbstore.store import crawls, frontier, reuse
from kbstore.store.bulk import batches
from kbstore.store.crawls import Crawl
from kbstore.store.writer import Writer

_STORED_PAGES = "stored pages"
_GIVING_UP = ("irrelevant", "low_gain", "saturated")


class QueryPlan:
    """Each round waits for all of its pages, so the same site always gives the same order."""

    overlaps = False

    def __init__(
        self,
        writer: Writer,
        crawl: Crawl,
        builder: RoundBuilder,
        client: SiteClient | None,
        strategy: CrawlStrategy,
    ) -> None:
        self._database = writer.database
        self._crawl = crawl
        self._builder = builder
        self._config = crawl.settings.adaptive
        self._strategy = strategy
        self._context = CrawlContext(writer, crawl, client, self._is_open, self._is_out_of_scope)
        self._query = Query(crawl.query or "")
        self._leads: dict[str, Lead] = {}
        self._pending: dict[str, Link] = {}
        self._refusals: dict[str, str | None] = {}
        self._term_totals: Counter[str] = Counter()
        self._term_pages: Counter[str] = Counter()
        self._stem_pages: Counter[str] = Counter()
        self._chunk_starts: dict[str, tuple[int, Sequence[int]]] = {}
        self._next = [Choice(crawl.start_url, 1.0, "the start page")]
        self._stop_reason: str | None = None

    async def restore(self) -> Round | None:
        findings = await self._replay()
        if self._builder.scope is None:
            return None
        await self._decide(findings)
        return findings

    async def reassess(self) -> Round:
        findings = await self._replay()
        findings.verdict = self._verdict(await self._strategy.assess())
        return findings

    async def _replay(self) -> Round:
        self._context.round = findings = Round(self._builder.round_count)
        with self._database.read() as connection:
            for lead in frontier.all_leads(connection, self._crawl.id):
                self._note(lead)
            url_ids = [row.url_id for row in crawls.pages_of(connection, self._crawl.id)]
        await self._strategy.start(self._context)
        for batch in batches(url_ids, 50):
            with self._database.read() as connection:
                stored = reuse.load_pages(connection, batch)
            for page in stored:
                self._learn(page)
            await self._strategy.take_in(stored)
        findings.term_counts = [(term, total, self._term_pages[term]) for term, total in self._term_totals.items()]
        return findings

    def choose(self, room: int, underway: Collection[Lead]) -> list[tuple[Lead, str | None]]:
        return [(self._leads[choice.url], choice.reason) for choice in self._next[:room]]

    def prepare(self, page: Page) -> None:
        self._strategy.prepare(page)

    async def review(self, new: Round, pages: Sequence[Page]) -> None:
        if self._builder.scope is None:
            return
        self._context.round, self._context.scope = new, self._builder.scope.folder
        if new.variant:
            self._refusals.clear()
        for lead in new.new_leads:
            known = self._leads.get(lead.url)
            if known is None or (lead.depth < known.depth and (known.state == "pending" or known.reason == "too_deep")):
                self._note(lead)
        for lead in new.changed_leads:
            self._note(lead)
        touched: set[str] = set()
        for index, page in enumerate(pages):
            before = len(self._term_pages)
            touched |= self._learn(page)
            new.pages[index] = new.pages[index]._replace(new_terms=len(self._term_pages) - before)
        new.term_counts = [(term, self._term_totals[term], self._term_pages[term]) for term in sorted(touched)]
        await self._strategy.take_in(pages)
        await self._decide(new)

    def stop_reason(self) -> str | None:
        return self._stop_reason

    def _note(self, lead: Lead) -> None:
        self._leads[lead.url] = lead
        if lead.state == "pending":
            self._pending.setdefault(lead.url, Link(lead.url, lead.anchor_text))
        else:
            self._pending.pop(lead.url, None)

    def _is_open(self, url: str) -> bool:
        if url in self._leads:
            return url in self._pending
        return self._builder.scope is not None and self._refusal(url) is None

    def _is_out_of_scope(self, url: str) -> bool:
        return self._refusal(url) == "out_of_scope"

    def _refusal(self, url: str) -> str | None:
        if url not in self._refusals and self._builder.scope:
            self._refusals[url] = self._builder.scope.refusal(url, 1)
        return self._refusals.get(url)

    def _learn(self, page: Page) -> set[str]:
        """Gives the page's terms."""
        if not self._chunk_starts:
            self._context.language = language_on_site(" ".join([self._query.text, *self._context.also]), page.content)
            self._query = Query(self._query.text, self._context.language)
        starts = array("L", accumulate((len(chunk.text) for chunk in page.document.chunks), initial=0))
        self._chunk_starts[page.url] = (page.document.text_digest, starts)
        counts = Counter(words(page.content))
        self._term_totals.update(counts)
        self._term_pages.update(counts.keys())
        held = stems(page.content, self._query.language)
        self._stem_pages.update({term.stem for term in self._query.terms}.intersection(held))
        return set(counts)

    async def _decide(self, new: Round) -> None:
        """Rank, assess, and put both in the round."""
        stored = self._stored_leads() if self._is_follow_up() else []
        ranked = stored or [
            choice for choice in await self._strategy.rank_links(self._pending) if self._is_open(choice.url)
        ]
        ranked = list({choice.url: choice for choice in ranked}.values())
        assessment = await self._strategy.assess()
        reason = self._strategy.stop_reason(assessment, ranked)
        if not stored and not assessment.is_sufficient and (reason in _GIVING_UP or self._is_last_round()):
            stored = self._stored_leads()
        self._next = stored or ranked[: self._config.top_k_links]
        for choice in stored or ranked:
            # A page known from a site map or from the file counts as one link from the start.
            known = self._leads.get(choice.url)
            lead = (known or Lead(choice.url, 1))._replace(score=round(choice.score, 4))
            if lead != known:
                self._note(lead)
                new.changed_leads.append(lead)
        self._stop_reason = None if stored and not assessment.is_sufficient else reason
        new.verdict = self._verdict(assessment)

    def _verdict(self, assessment: Assessment) -> CrawlVerdict:
        support = assessment.support and self._reference(*assessment.support)
        shown = [(place, score) for url, at, score in assessment.shown if (place := self._reference(url, at))]
        shared: dict[str, Any] = {field.name: getattr(assessment, field.name) for field in fields(Assessment)}
        shared |= {"support": support, "shown": shown}
        return CrawlVerdict(
            **shared,
            query_terms={term.word: self._stem_pages[term.stem] for term in self._query.terms},
            wordings=[*self._context.also, *self._context.recall(WORDINGS, [])],
            warning=self._context.warning,
        )

    def _reference(self, url: str, position: int) -> PassageRef | None:
        if url not in self._chunk_starts:
            return None
        digest, starts = self._chunk_starts[url]
        return PassageRef(url, digest, starts[min(position, len(starts) - 1)])

    def _is_follow_up(self) -> bool:
        with self._database.read() as connection:
            return crawls.follows_a_digest(connection, self._crawl.id, self._context.scope)

    def _is_last_round(self) -> bool:
        budget = self._config.max_pages
        return budget is not None and 0 < budget - self._builder.page_count <= self._config.top_k_links

    def _stored_leads(self) -> list[Choice]:
        """Pages that earlier crawls stored, and that match the query.

        A second question starts from them. A first one takes the way that it would on a new file, and ends with them.
        """
        if self._context.recall(_STORED_PAGES) is None:
            self._context.remember(_STORED_PAGES, promising_pages(self._database, self._query, self._context.scope))
        urls = self._context.recall(_STORED_PAGES)
        return [Choice(url, 1.0, "stored already, and matches the query") for url in urls if self._is_open(url)]
