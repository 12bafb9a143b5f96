"""A crawl as it stands in the file."""

from typing import Any

from kbstore.store import crawls, frontier, pages, reports
from kbstore.store.crawls import Crawl
from kbstore.store.database import Database
from kbstore.values import Lead, Page, Passage


class CrawlState:
    """Holds nothing itself: each property reads the database."""

    def __init__(self, database: Database, crawl_id: int) -> None:
        self._database = database
        self.crawl_id = crawl_id

    def __repr__(self) -> str:
        return f"CrawlState(crawl_id={self.crawl_id})"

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
        order = self.crawl_order
        with self._database.read() as connection:
            stored = pages.load_pages(connection, order)
        return [stored[url] for url in order]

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
        verdict = crawl.verdict or {}
        with self._database.read() as connection:
            round_count, page_count = crawls.progress_of(connection, crawl.id)
        return {name: verdict.get(name, 0.0) for name in crawls.METRICS} | {
            "is_sufficient": verdict.get("is_sufficient", False),
            "pages_crawled": page_count,
            "rounds": round_count,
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

    def passages(self, count: int = 5) -> list[Passage]:
        """The passage behind the verdict, then the next best from this crawl's pages."""
        from kbstore.crawl.findings import crawl_passages

        crawl = self._crawl
        verdict = crawl.verdict or {}
        support = verdict.get("support") if verdict.get("is_sufficient") else None
        return crawl_passages(self._database, crawl.id, crawl.query or "", support, count)

    def summary(self) -> dict[str, Any]:
        """What `digest`, `crawl` and `resume` print as JSON."""
        crawl = self._crawl
        with self._database.read() as connection:
            summary = reports.crawl_summary(self._database, connection, crawl) | reports.crawl_outcomes(
                connection, crawl
            )
        if crawl.query:
            summary["passages"] = self.passages()
        return summary | {"continue_with": continue_command(crawl, summary)}

    def report(self, *, detailed: bool = False) -> dict[str, Any]:
        """What `status CRAWL_ID` prints as JSON."""
        crawl = self._crawl
        with self._database.read() as connection:
            history = {"round_history": reports.round_history(connection, crawl.id)}
            details = reports.crawl_details(connection, crawl) if detailed else {}
        return self.summary() | history | details


def continue_command(crawl: Crawl, summary: dict[str, Any]) -> str | None:
    """The command that takes a crawl past whatever stopped it."""
    if summary["status"] == "running" or summary.get("is_sufficient"):
        return None
    command = f"kbstore resume {crawl.id}"
    if crawl.stop_reason == "no_links" or (crawl.stop_reason and not summary["pending_links"]):
        return f"{command} --retry-failed" if summary["pages_failed"] else None
    give_up_option = "--embedding-min-confidence-threshold" if crawl.strategy == "embedding" else "--min-gain-threshold"
    lifted = {
        "max_rounds": f" --max-rounds {2 * summary['rounds']}",
        "low_gain": " --min-gain-threshold 0",
        "irrelevant": f" {give_up_option} 0",
        "saturated": " --saturation-threshold 1",
    }
    pages_crawled, budget = summary["pages_crawled"], crawl.config.get("max_pages")
    more = f" --max-pages {max(2 * pages_crawled, 10)}" if budget and pages_crawled >= budget else ""
    return command + more + lifted.get(crawl.stop_reason or "", "")
