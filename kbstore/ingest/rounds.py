"""Commit what one round of a crawl has found."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from kbstore.core.specs import Edition
from kbstore.core.values import Attempt, CrawlVerdict, Lead, SiteMap, timestamp
from kbstore.ingest.placement import place_crawl
from kbstore.store import crawls, frontier, reuse, staging
from kbstore.store.bulk import insert_rows
from kbstore.store.crawls import METRICS, Crawl
from kbstore.store.documents import settle_documents
from kbstore.store.pages import Saved, UrlRecord, UrlRow, as_originals, as_rows, change_of, is_news, put_rows, rows_at
from kbstore.store.schema import crawl_pages, fetches, rounds, site_maps, terms

# A crawl whose first pages, this many, show no stored page unchanged may be reading a wall.
_PAGES_TO_PROVE_HEALTH = 200


class CrawledPage(NamedTuple):
    url: str
    new_terms: int | None = None
    chosen_because: str | None = None


@dataclass
class Round:
    """All that one round adds to the file."""

    number: int
    # Set by the round that stores the start page.
    scope: str | None = None
    # Set by a round that has learnt more of it.
    edition: Edition | None = None
    records: list[UrlRecord] = field(default_factory=list)
    confirmed: dict[str, bool] = field(default_factory=dict)
    pages: list[CrawledPage] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    new_leads: list[Lead] = field(default_factory=list)
    changed_leads: list[Lead] = field(default_factory=list)
    term_counts: list[tuple[str, int, int]] = field(default_factory=list)
    verdict: CrawlVerdict | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    maps: dict[str, SiteMap] = field(default_factory=dict)


def save_round(connection: Connection, crawl: Crawl, new: Round) -> None:
    if new.edition:
        crawls.update_crawl(connection, crawl, settings=replace(crawl.settings, edition=new.edition))
    if new.scope:
        place_crawl(connection, crawl, new.scope)
    _save_pages(connection, crawl, new, _save_urls(connection, crawl, new))
    save_findings(connection, crawl, new)


def _save_pages(connection: Connection, crawl: Crawl, new: Round, saved: dict[str, Saved]) -> None:
    insert_rows(
        connection,
        crawl_pages,
        (
            (crawl.id, position, new.number, *saved[page.url], page.new_terms, page.chosen_because)
            for position, page in enumerate(new.pages, crawls.last_position(connection, crawl.id) + 1)
        ),
    )
    metrics = (getattr(new.verdict, name, None) for name in METRICS)
    insert_rows(connection, rounds, [(crawl.id, new.number, len(new.pages), *metrics, timestamp())])


def _save_urls(connection: Connection, crawl: Crawl, new: Round) -> dict[str, Saved]:
    """What would take a stored page out of search goes to the crawl's draft. So does all of an import."""
    rows = as_rows(connection, new.records)
    if crawl.version_id is None:
        return _hold(connection, crawl, rows)
    reuse.borrow(connection, crawl.shelf, [*new.confirmed, *(row.url for row in rows if row.document_id)])
    old = rows_at(connection, crawl.version_id, [row.url for row in rows])
    saved = reuse.confirm_pages(connection, crawl.version_id, new.confirmed)
    has_intact = bool(saved)
    saved |= {url: Saved(row.id, "unchanged") for url, row in old.items()}
    by_change: dict[str, list[UrlRow]] = {change: [] for change in ("unchanged", "new", "changed", "removed", "stale")}
    for row in rows:
        before = old.get(row.url)
        # A 404 at first sight is only a failed fetch.
        is_wanted = is_news(row, before, force=crawl.settings.force) and (before is not None or row.state != "gone")
        is_doubted = before is not None and before.last_modified == "" and before.document_id == row.document_id
        by_change[change_of(row, before) if is_wanted else "stale"].append(
            row._replace(last_modified="") if is_doubted else row
        )
    held, direct = by_change["changed"] + by_change["removed"], by_change["unchanged"]
    has_intact |= any(row.document_id for row in direct)
    holds_new = crawl.kind == "refresh" or (not has_intact and _is_in_doubt(connection, crawl, bool(held)))
    (held if holds_new else direct).extend(by_change["new"])
    saved |= {
        url: Saved(each.url_id, "changed" if url in old else "new")
        for url, each in _hold(connection, crawl, held).items()
    }
    saved |= put_rows(connection, crawl.version_id, (row.as_applied() for row in direct))
    settle_documents(connection, {row.document_id for row in by_change["stale"] if row.document_id})
    return as_originals(connection, saved)


def _hold(connection: Connection, crawl: Crawl, rows: list[UrlRow]) -> dict[str, Saved]:
    return put_rows(connection, staging.open_staging(connection, crawl.uid, crawl.source_id), rows) if rows else {}


def _is_in_doubt(connection: Connection, crawl: Crawl, holds_changes: bool) -> bool:
    if not holds_changes and staging.find_staging(connection, crawl.uid) is None:
        return False
    early = (crawl_pages.c.crawl_id == crawl.id, crawl_pages.c.position <= _PAGES_TO_PROVE_HEALTH)
    intact = select(crawl_pages).where(*early, crawl_pages.c.outcome.in_(("unchanged", "reused")))
    return connection.execute(intact.limit(1)).first() is None


def save_findings(connection: Connection, crawl: Crawl, new: Round) -> None:
    """The part of a round that is not pages. A resumed crawl may have findings before it has a new round."""
    now = timestamp()
    insert_rows(connection, fetches, ((crawl.id, new.number, *attempt) for attempt in new.attempts))
    frontier.add_leads(connection, crawl.id, new.new_leads)
    frontier.update_leads(connection, crawl.id, new.changed_leads)
    counts = ((crawl.id, *row) for row in new.term_counts)
    insert_rows(connection, terms, counts, "DO UPDATE SET tf = excluded.tf, df = excluded.df")
    crawls.save_notes(connection, crawl.id, new.notes)
    maps = (
        (crawl.version_id, url, now, json.dumps(vars(each), separators=(",", ":"))) for url, each in new.maps.items()
    )
    insert_rows(
        connection, site_maps, maps, "DO UPDATE SET fetched_at = excluded.fetched_at, content = excluded.content"
    )
    if new.verdict:
        crawls.update_crawl(connection, crawl, verdict=new.verdict)


def adopt_pages(connection: Connection, crawl: Crawl, other_crawls: Sequence[int]) -> None:
    """Add the pages of other crawls to this one, as one more round, and to its version where that lacks them."""
    own = {row.url for row in crawls.pages_of(connection, crawl.id)}
    ids = {
        row.url: row.url_id
        for other in other_crawls
        for row in crawls.pages_of(connection, other)
        if row.url not in own
    }
    if not ids or crawl.version_id is None:
        return
    reuse.copy_rows(connection, ids.values(), crawl.version_id)
    new = Round(crawls.progress_of(connection, crawl.id)[0] + 1, confirmed=dict.fromkeys(ids, False))
    new.pages = [CrawledPage(url, chosen_because="imported") for url in ids]
    new.changed_leads = [Lead(url, 1, state="done") for url in ids]
    save_round(connection, crawl, new)
