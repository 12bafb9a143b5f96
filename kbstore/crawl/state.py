"""A crawl as it stands in the file."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, Self, cast

from kbstore.core.values import SHOWN_PASSAGES, CrawlVerdict, Lead, Link, Page
from kbstore.reports import CrawlDetails, CrawlOverview, CrawlReport, CrawlSummary, Passage
from kbstore.store import crawls, frontier, reports, reuse
from kbstore.store.crawls import Crawl
from kbstore.store.database import Database, temporary_database


def _as_hrefs(links: Iterable[Link]) -> list[dict[str, str]]:
    return [{"href": link.url, "text": link.text} for link in links]


def _options_to_go_on(crawl: Crawl, overview: CrawlOverview) -> dict[str, Any] | None:
    """Those with which `resume` gets past whatever stopped a crawl. None if going on is of no use."""
    reason, pages, budget = crawl.stop_reason, overview["pages_crawled"], crawl.settings.adaptive.max_pages
    if overview["status"] == "running" or overview.get("is_sufficient") or reason in ("refused", "superseded"):
        return None
    if reason == "no_links" or (reason and not overview["pending_links"]):
        return {"retry_failed": True} if overview["pages_failed"] else None
    if crawl.verdict and not crawl.verdict.has_promise and crawl.status == "finished":
        return None
    relevance = "embedding_min_confidence_threshold" if crawl.strategy == "embedding" else "min_gain_threshold"
    lifted = {
        "max_rounds": {"max_rounds": 2 * overview["rounds"]},
        "low_gain": {"min_gain_threshold": 0},
        "irrelevant": {relevance: 0},
        "saturated": {"saturation_threshold": 1},
    }
    return {"max_pages": max(2 * pages, 10) if budget and pages >= budget else None, **lifted.get(reason or "", {})}


class CrawlState:
    """Holds nothing itself: each property reads the database."""

    def __init__(self, database: Database, crawl_id: int) -> None:
        self._database = database
        self.crawl_id = crawl_id

    def __repr__(self) -> str:
        return f"CrawlState(crawl_id={self.crawl_id})"

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a Crawl4AI state file into a temporary knowledge base."""
        from kbstore.ingest.exchange.imports import import_crawls

        database = temporary_database()
        return cls(database, import_crawls(database, path)[-1])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a Crawl4AI state file, in place of any that is there."""
        from kbstore.ingest.exchange.exports import export_state

        pages = [
            {"url": page.url, "content": page.content, "links": {"internal": _as_hrefs(page.links), "external": []}}
            | {"metadata": {"title": page.document.title, "description": page.description}}
            for page in self.knowledge_base
        ]
        names = ("query", "metrics", "crawl_order", "term_frequencies", "document_frequencies", "new_terms_history")
        state = {name: getattr(self, name) for name in names} | {
            "knowledge_base": pages,
            "crawled_urls": self.crawl_order,
            "pending_links": _as_hrefs(Link(lead.url, lead.anchor_text) for lead in self.pending_links),
            "documents_with_terms": {},
            "total_documents": len(pages),
        }
        export_state(self._database, state, path)

    @property
    def _crawl(self) -> Crawl:
        with self._database.read() as connection:
            return crawls.find_crawl(connection, self.crawl_id)

    def _page_rows(self) -> list[Any]:
        with self._database.read() as connection:
            return list(crawls.pages_of(connection, self.crawl_id))

    def _terms(self) -> dict[str, tuple[int, int]]:
        with self._database.read() as connection:
            return crawls.terms_of(connection, self.crawl_id)

    @property
    def query(self) -> str:
        return self._crawl.query or ""

    @property
    def stop_reason(self) -> str | None:
        return self._crawl.stop_reason

    @property
    def crawl_order(self) -> list[str]:
        return [row.url for row in self._page_rows()]

    @property
    def crawled_urls(self) -> set[str]:
        return set(self.crawl_order)

    @property
    def knowledge_base(self) -> list[Page]:
        """The pages in order, each with `url`, `content` and `links`."""
        with self._database.read() as connection:
            return reuse.load_pages(connection, [row.url_id for row in crawls.pages_of(connection, self.crawl_id)])

    @property
    def pending_links(self) -> list[Lead]:
        with self._database.read() as connection:
            return frontier.all_leads(connection, self.crawl_id, "pending")

    @property
    def term_frequencies(self) -> dict[str, int]:
        return {term: total for term, (total, _) in self._terms().items()}

    @property
    def document_frequencies(self) -> dict[str, int]:
        return {term: page_count for term, (_, page_count) in self._terms().items()}

    @property
    def new_terms_history(self) -> list[int]:
        return [row.new_terms for row in self._page_rows() if row.new_terms is not None]

    @property
    def metrics(self) -> dict[str, Any]:
        crawl = self._crawl
        verdict = crawl.verdict or CrawlVerdict()
        with self._database.read() as connection:
            round_count, page_count = crawls.progress_of(connection, crawl.id)
            depth = crawls.depth_reached(connection, crawl.id)
        return {name: getattr(verdict, name) for name in crawls.METRICS} | {
            "is_sufficient": verdict.is_sufficient,
            "pages_crawled": page_count,
            "rounds": round_count,
            "depth_reached": depth,
            "stop_reason": crawl.stop_reason,
        }

    @property
    def coverage_stats(self) -> dict[str, Any]:
        metrics, totals = self.metrics, self.term_frequencies
        with self._database.read() as connection:
            pending = frontier.count_leads(connection, self.crawl_id, "pending")
        return {name: metrics[name] for name in (*crawls.METRICS, "pages_crawled")} | {
            "unique_terms": len(totals),
            "total_terms": sum(totals.values()),
            "total_content_length": sum(row.length or 0 for row in self._page_rows()),
            "pending_links": pending,
        }

    def passages(self, count: int = SHOWN_PASSAGES) -> list[Passage]:
        """The passages behind the verdict, then the next best from this crawl's pages."""
        from kbstore.crawl.findings import crawl_passages

        crawl = self._crawl
        return crawl_passages(self._database, crawl.id, crawl.query or "", crawl.verdict or CrawlVerdict(), count)

    def summary(self, *, again: Sequence[str] = ()) -> CrawlSummary:
        """What `digest`, `crawl` and `resume` print as JSON. `again` names options for its commands to repeat."""
        crawl = self._crawl
        with self._database.read() as connection:
            overview = reports.crawl_overview(self._database, connection, crawl)
            outcomes = reports.crawl_outcomes(connection, crawl)
        adviser, settings, options = self._database.adviser, crawl.settings, _options_to_go_on(crawl, overview)
        command = (
            None if options is None else adviser.command("resume", crawl.id, again=[*settings.login, *again], **options)
        )
        summary = cast(CrawlSummary, {**overview, **outcomes, "continue_with": command})
        if crawl.query:
            summary["passages"] = self.passages()
            if crawl.verdict and (lead := crawl.verdict.outside_lead):
                command = adviser.command("digest", lead.url, crawl.query, also=settings.also, again=again)
                summary["outside_lead"] = {"url": lead.url, "text": lead.text, "follow_with": command}
        return summary

    def report(self, *, detailed: bool = False, pages: range | None = None) -> CrawlReport:
        """What `status CRAWL_ID` prints as JSON."""
        crawl = self._crawl
        with self._database.read() as connection:
            history = reports.round_history(connection, crawl.id)
            details = reports.crawl_details(connection, crawl, pages) if detailed else CrawlDetails()
        return {**self.summary(), "round_history": history, **details}
