"""Turn finished visits into the rows of a round: pages, outcomes and new links."""

import json
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

from kbstore.core.duplicates import Preference, markdown_urls_for, page_identity, page_urls_for, preference_of
from kbstore.core.scope import VARIANT_REASONS, Scope, scope_folder
from kbstore.core.specs import SiteVariant
from kbstore.core.url_rows import Change, UrlRecord, UrlState
from kbstore.core.urls import origin_of
from kbstore.core.values import Lead, Link, Page, Visit, timestamp
from kbstore.crawl.languages_and_versions import VariantFinder
from kbstore.crawl.traps import TrapGuard
from kbstore.ingest.rounds import Round
from kbstore.store import crawls, frontier, reuse
from kbstore.store.crawls import Crawl, CrawledPage
from kbstore.store.database import Database
from kbstore.store.pages import rows_at

_REMEMBERED_URLS = 50_000


class Followed(NamedTuple):
    lead: Lead
    why: str | None
    visit: Visit


class RoundBuilder:
    """Also keeps what a crawl knows between rounds: its scope and its counts."""

    def __init__(self, database: Database, crawl: Crawl) -> None:
        self._database = database
        self._crawl = crawl
        self._config = config = crawl.settings.adaptive
        self._fetch = crawl.settings.fetch
        self._way_of_reading = crawl.settings.way_of_reading
        self._traps = TrapGuard() if config.max_pages is None else None
        # The depth at which each URL was met. Only a cache: the frontier table has the last word.
        self._met: dict[str, int] = {}
        # For each identity in the round that the crawl has a page of, its preferred URL so far.
        self._identities: dict[int, Preference] = {}
        self.scope: Scope | None = None
        self.variants: VariantFinder | None = None
        if crawl.scope:
            self._set_scope(crawl.scope, crawl.settings.variant)
        with database.read() as connection:
            self.round_count, self.page_count = crawls.progress_of(connection, crawl.id)

    def _set_scope(self, folder: str, variant: SiteVariant) -> None:
        self.scope = Scope(folder, self._fetch, self._config.max_depth, variant)
        self.variants = VariantFinder(self.scope, self._urls_beneath)

    def _urls_beneath(self, folder: str) -> Iterator[str]:
        with self._database.read() as connection:
            yield from frontier.urls_beneath(connection, self._crawl.id, folder)

    def build(self, crawl: Crawl, batch: Sequence[Followed]) -> tuple[Round, list[Page]]:
        """Gives the round, and the pages that it adds. `crawl` is as the last round left it."""
        self._crawl = crawl
        self.round_count += 1
        new = Round(self.round_count, attempts=[attempt for each in batch for attempt in each.visit.attempts])
        self._load_stored([each.visit for each in batch if each.visit.outcome in ("reused", "unchanged")])
        if self.scope is None:
            self._begin(new, batch[0].visit)
        if self.scope is None:
            return new, []
        origin = f"{self.scope.origin}/"
        batch = [each for each in batch if each.visit.outcome != "offline" or not each.visit.url.startswith(origin)]
        self._learn_variants(new, [each.visit for each in batch if not each.lead.is_map])
        identities = [page_identity(each.visit.page) for each in batch if each.visit.page]
        with self._database.read() as connection:
            self._identities = crawls.preferred_urls(connection, crawl, identities)
        added = []
        # Maps come last, so that what they list can be compared with the links that the pages have brought.
        for lead, why, visit in sorted(batch, key=lambda each: (each.lead.is_map, each.lead.url.endswith("llms.txt"))):
            if lead.is_map:
                self._add_map(new, lead, visit)
            elif page := self._add_page(new, lead, visit):
                new.pages.append(CrawledPage(page.url, chosen_because=why))
                added.append(page)
        self.page_count += len(added)
        return new, added

    def _begin(self, new: Round, visit: Visit) -> None:
        if (page := visit.page) and visit.outcome != "failed":
            new.scope = scope_folder(visit.requested, visit.url, page.links)
            new.variant = SiteVariant(visit.url, page.language, page.version)
            self._set_scope(new.scope, new.variant)

    def _learn_variants(self, new: Round, visits: list[Visit]) -> None:
        assert self.scope and self.variants
        if not sum(self.variants.learn(visit) for visit in visits):
            return
        new.variant = deepcopy(self.scope.variant)
        # An included pattern that turns out to add a language or version no longer narrows the scope.
        reasons = ["out_of_scope"] if self._fetch.include else []
        with self._database.read() as connection:
            for lead in frontier.open_leads(connection, self._crawl.id, reasons, pending=True):
                refusal = self.scope.refusal(lead.url, lead.depth)
                is_changed = refusal != lead.reason if lead.reason else refusal in VARIANT_REASONS
                if is_changed and not self._must_revisit(lead.url):
                    new.changed_leads.append(lead.with_refusal(refusal))

    def _must_revisit(self, url: str) -> bool:
        """A refresh covers every stored page, in whichever language or version."""
        if not self._crawl.kind.revisits_all:
            return False
        with self._database.read() as connection:
            return bool(rows_at(connection, self._crawl.version_id, [url]))

    def _load_stored(self, visits: list[Visit]) -> None:
        if visits:
            with self._database.read() as connection:
                stored = reuse.load_known(connection, self._crawl.cache_scope, [visit.url for visit in visits])
            for visit in visits:
                visit.page = stored.get(visit.url)

    def _add_map(self, new: Round, lead: Lead, visit: Visit) -> None:
        assert self.scope and visit.site_map
        new.changed_leads.append(lead._replace(state="done"))
        folder = self.scope.folder
        listed = [u for u in visit.site_map.urls if u.startswith(folder) or self.scope.refusal(u) != "out_of_scope"]
        if lead.url.endswith("/llms.txt"):
            self._skip_markdown_copies(new, listed)
        self._add_links(new, (Link(url) for url in listed), 1, None)
        # An index lists sitemaps, and no more indexes; one further level is allowed for sites that do.
        if lead.depth < 3:
            origins = (self.scope.origin, origin_of(lead.url), origin_of(visit.url))
            children = (url for url in visit.site_map.child_maps if origin_of(url) in origins)
            new.new_leads += [Lead(url, lead.depth + 1, is_map=True) for url in children]

    def _skip_markdown_copies(self, new: Round, listed: list[str]) -> None:
        """`llms.txt` usually lists Markdown copies of pages. Those of known pages are not worth a request."""
        behind = {url: page_urls_for(url) for url in listed}
        with self._database.read() as connection:
            stored = frontier.find_leads(connection, self._crawl.id, [url for each in behind.values() for url in each])
        states = {lead.url: lead.state for lead in (*new.new_leads, *stored, *new.changed_leads)}
        for url, pages in behind.items():
            if any(states.get(page) in ("pending", "done") for page in pages):
                new.new_leads.append(Lead(url, 1, state="skipped", reason="twin"))

    def _fall_back_on_markdown_copy(self, new: Round, url: str) -> None:
        with self._database.read() as connection:
            found = frontier.find_leads(connection, self._crawl.id, markdown_urls_for(url))
        new.changed_leads += [lead.with_refusal(None) for lead in found if lead.reason == "twin"]

    def _add_page(self, new: Round, lead: Lead, visit: Visit) -> Page | None:
        page = visit.page

        def record(url: str, state: UrlState, *details: Any) -> None:
            new.records.append(
                UrlRecord(url, state, self._way_of_reading, timestamp(), *details)._replace(depth=lead.depth)
            )

        known_pages = len(self._identities)
        state, reason = self._outcome(new, visit)
        if state == "failed" or reason in ("noindex", "robots"):
            self._fall_back_on_markdown_copy(new, lead.url)
        for hop in visit.redirects:
            new.changed_leads.append(lead._replace(url=hop.url, state="skipped", reason="redirect"))
            if any(attempt.url == hop.url for attempt in visit.attempts) and hop.url != visit.url:
                # Only a permanent move within the site replaces a page, so a redirect to a login form never does.
                has_moved = hop.is_permanent and (state == "done" or reason in ("redirect", "duplicate"))
                record(hop.url, UrlState.REDIRECT if has_moved else UrlState.DETOUR, None, hop.target, hop.validators)
        if reason != "redirect":
            new.changed_leads.append(lead._replace(url=visit.url, state=state, reason=reason))
        if reason in VARIANT_REASONS:
            return None
        if visit.outcome == "gone":
            record(visit.url, UrlState.GONE)
        elif visit.outcome == "fetched" and page:
            record(visit.url, UrlState(page.left_out or UrlState.PAGE), page, None, visit.validators)
            for anchor, reason in page.document.unread.items():
                new.new_leads.append(Lead(f"{visit.url}#{anchor}", lead.depth, state="skipped", reason=reason))
        elif page and state != "failed":
            new.confirmed[visit.url] = Change(visit.outcome)
        # A copy under another query string, such as a session id, leads only to more copies.
        if page and self._crawl.settings.follows_links and not (reason == "duplicate" and "?" in visit.url):
            # Nearly all have been met before, so they are not worth making into `Link`s.
            self._add_links(new, json.loads(page.packed_links), lead.depth + 1, page)
        return page if len(self._identities) > known_pages else None

    def _outcome(self, new: Round, visit: Visit) -> tuple[str, str | None]:
        """The state and reason of the visit's lead. A page counts once, however many URLs it has."""
        if visit.outcome == "skipped":
            return "skipped", visit.reason
        if visit.page is None or visit.outcome in ("failed", "gone", "offline"):
            return "failed", visit.reason or "its stored copy was removed during the crawl"
        assert self.variants
        if (refusal := self.variants.refusal(visit.page)) and not self._must_revisit(visit.url):
            return "skipped", refusal
        if visit.page.left_out:
            return "skipped", visit.page.left_out
        identity, own = page_identity(visit.page), preference_of(visit.url, visit.page.canonical)
        if rival := self._identities.get(identity):
            if rival <= own:
                return "skipped", "duplicate"
            new.changed_leads.append(Lead(rival.url, 1, state="skipped", reason="duplicate"))
        self._identities[identity] = own
        return "done", None

    def _add_links(self, new: Round, links: Iterable[Sequence[str]], depth: int, page: Page | None) -> None:
        assert self.scope and self.variants
        if len(self._met) > _REMEMBERED_URLS:
            self._met.clear()
        unmet = [(url, text) for url, text, _ in links if self._met.get(url, depth + 1) > depth]
        is_trap = self._traps.trap_test_for(page) if self._traps and page and unmet else None
        translations = self.variants.translations_of(page).values() if page else ()
        for url, text in unmet:
            refusal = self.scope.refusal(url, depth) or ("trap" if is_trap and is_trap(url) else None)
            if not refusal and url in translations and not self.scope.is_asked_for(url):
                refusal = "other_language"
            if not refusal and page and not page.left_out:
                refusal = self.scope.source_refusal(url, page.url)
            new.new_leads.append(Lead(url, depth, text, "skipped" if refusal else "pending", refusal))
            if refusal != "trap":
                self._met[url] = depth
