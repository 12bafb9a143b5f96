"""Commit what one round of a crawl has found."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import Connection

from kbstore.core.specs import SiteVariant
from kbstore.core.url_rows import Change, UrlRecord
from kbstore.core.values import Attempt, CrawlVerdict, Lead, SiteMap
from kbstore.ingest import writing
from kbstore.ingest.placement import place_crawl
from kbstore.store import crawls, frontier, pages, sources
from kbstore.store.bulk import batches
from kbstore.store.crawls import Crawl, CrawledPage


@dataclass
class Round:
    """All that one round adds to the file."""

    number: int
    # Set by the round that stores the start page.
    scope: str | None = None
    # Set by a round that has learnt more about the site's other languages and versions.
    variant: SiteVariant | None = None
    records: list[UrlRecord] = field(default_factory=list)
    # The URLs whose stored pages were used as they were.
    confirmed: dict[str, Change] = field(default_factory=dict)
    pages: list[CrawledPage] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    new_leads: list[Lead] = field(default_factory=list)
    changed_leads: list[Lead] = field(default_factory=list)
    term_counts: list[tuple[str, int, int]] = field(default_factory=list)
    verdict: CrawlVerdict | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    maps: dict[str, SiteMap] = field(default_factory=dict)

    def add_imported(self, urls: Iterable[str]) -> None:
        for url in urls:
            self.pages.append(CrawledPage(url, chosen_because="imported"))
            self.changed_leads.append(Lead(url, 1, state="done"))


def save_round(connection: Connection, crawl: Crawl, new: Round) -> Crawl:
    if new.variant:
        crawl = crawls.update_crawl(connection, crawl, settings=replace(crawl.settings, variant=new.variant))
    if new.scope:
        crawl = place_crawl(connection, crawl, new.scope)
    saved = writing.write_fetched(connection, crawl, new.records, new.confirmed)
    crawls.add_round(connection, crawl.id, new.number, new.pages, saved, new.verdict)
    return save_findings(connection, crawl, new)


def save_findings(connection: Connection, crawl: Crawl, new: Round) -> Crawl:
    """Save the part of a round that is not pages. A resumed crawl may have findings before it has a new round."""
    crawls.add_attempts(connection, crawl.id, new.number, new.attempts)
    frontier.add_leads(connection, crawl.id, new.new_leads)
    frontier.update_leads(connection, crawl.id, new.changed_leads)
    crawls.save_terms(connection, crawl.id, new.term_counts)
    crawls.save_notes(connection, crawl.id, new.notes)
    crawls.save_maps(connection, crawl.version_id, new.maps)
    return crawls.update_crawl(connection, crawl, verdict=new.verdict) if new.verdict else crawl


def adopt_pages(connection: Connection, crawl: Crawl, other_crawls: Sequence[int]) -> None:
    """Add the pages of other crawls to this one, as one more round, and to its version where that lacks them."""
    own = {row.url for row in crawls.pages_of(connection, crawl.id)}
    theirs = (row for other in other_crawls for row in crawls.pages_of(connection, other))
    ids = {row.url: row.url_id for row in theirs if row.url not in own}
    if not ids or crawl.version_id is None:
        return
    for batch in batches(ids.values(), 500):
        rows = pages.rows_by_id(connection, batch)
        stored = pages.rows_at(connection, crawl.version_id, [row.url for row in rows])
        missing = [row for row in rows if not (row.url in stored and stored[row.url].is_page)]
        writing.copy(connection, crawl.version_id, missing)
        if any(row.has_login for row in missing):
            sources.mark_needs_login(connection, crawl.source_id)
    new = Round(crawls.progress_of(connection, crawl.id)[0] + 1, confirmed=dict.fromkeys(ids, Change.REUSED))
    new.add_imported(ids)
    save_round(connection, crawl, new)
