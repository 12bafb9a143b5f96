"""Turn finished visits into the rows of a round: pages, outcomes and new links."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

from kbstore.core.scope import EDITION_REASONS, Scope, scope_folder
from kbstore.core.specs import Edition
from kbstore.core.urls import origin_of, standing
from kbstore.core.values import Lead, Page, Visit, timestamp
from kbstore.crawl.languages_and_versions import EditionFinder
from kbstore.crawl.traps import TrapGuard
from kbstore.ingest import markdown_copies
from kbstore.ingest.rounds import CrawledPage, Round
from kbstore.store import crawls, frontier, reuse
from kbstore.store.crawls import Crawl
from kbstore.store.database import Database
from kbstore.store.pages import UrlRecord, page_identity, rows_at, standing_of

_REMEMBERED_URLS = 200_000


class Followed(NamedTuple):
    lead: Lead
    why: str | None
    visit: Visit


class Ledger:
    def __init__(self, database: Database, crawl: Crawl) -> None:
        self._database = database
        self._crawl = crawl
        self._config = config = crawl.settings.adaptive
        self._fetch = crawl.settings.fetch
        self._way_of_reading = crawl.settings.way_of_reading
        self._traps = TrapGuard() if config.max_pages is None else None
        # The depth at which each URL was met. Only a cache: the frontier table has the last word.
        self._met: dict[str, int] = {}
        self.scope: Scope | None = None
        self.editions: EditionFinder | None = None
        if crawl.scope:
            self._set_scope(crawl.scope, crawl.settings.edition)
        with database.read() as connection:
            self.round_count, self.page_count = crawls.progress_of(connection, crawl.id)
            # For each of the crawl's pages, the standing of the URL that stands for it.
            self._identities = {
                row.identity: standing_of(row.url, row.declared) for row in crawls.pages_of(connection, crawl.id)
            }

    def _set_scope(self, folder: str, edition: Edition) -> None:
        self.scope = Scope(folder, self._fetch, self._config.max_depth, edition)
        self.editions = EditionFinder(self.scope, self._urls_beneath)

    def _urls_beneath(self, folder: str) -> list[str]:
        with self._database.read() as connection:
            return frontier.urls_beneath(connection, self._crawl.id, folder)

    def enter(self, batch: Sequence[Followed]) -> tuple[Round, list[Page]]:
        """The round, and the pages that it adds to the crawl."""
        self.round_count += 1
        new = Round(self.round_count, attempts=[attempt for each in batch for attempt in each.visit.attempts])
        self._load_stored([each.visit for each in batch if each.visit.outcome in ("reused", "unchanged")])
        if self.scope is None:
            self._begin(new, batch[0].visit)
        if self.scope is None:
            return new, []
        origin = f"{self.scope.origin}/"
        batch = [each for each in batch if each.visit.outcome != "offline" or not each.visit.url.startswith(origin)]
        self._learn_editions(new, [each.visit for each in batch if not each.lead.is_map])
        added = []
        # A map is weighed against the links that came with it.
        for lead, why, visit in sorted(batch, key=lambda each: (each.lead.is_map, each.lead.url.endswith("llms.txt"))):
            if lead.is_map:
                self._enter_map(new, lead, visit)
            elif page := self._enter_page(new, lead, visit):
                new.pages.append(CrawledPage(page.url, chosen_because=why))
                added.append(page)
        self.page_count += len(added)
        return new, added

    def _begin(self, new: Round, visit: Visit) -> None:
        if (page := visit.page) and visit.outcome != "failed":
            new.scope = scope_folder(visit.requested, visit.url, page.links)
            new.edition = Edition(visit.url, page.language, page.version)
            self._set_scope(new.scope, new.edition)

    def _learn_editions(self, new: Round, visits: list[Visit]) -> None:
        assert self.scope and self.editions
        if not sum(self.editions.learn(visit) for visit in visits):
            return
        new.edition = deepcopy(self.scope.edition)
        # An included pattern that turns out to add an edition narrows the scope no more.
        reasons = ["out_of_scope"] if self._fetch.include else []
        with self._database.read() as connection:
            for lead in frontier.open_leads(connection, self._crawl.id, reasons, pending=True):
                refusal = self.scope.refusal(lead.url, lead.depth)
                is_changed = refusal != lead.reason if lead.reason else refusal in EDITION_REASONS
                if is_changed and not self._is_kept_up(lead.url):
                    new.changed_leads.append(lead.judged(refusal))

    def _is_kept_up(self, url: str) -> bool:
        """A refresh covers every stored page, of whichever edition."""
        if self._crawl.kind != "refresh":
            return False
        with self._database.read() as connection:
            return bool(rows_at(connection, self._crawl.version_id, [url]))

    def _load_stored(self, visits: list[Visit]) -> None:
        if visits:
            with self._database.read() as connection:
                stored = reuse.load_known(connection, self._crawl.shelf, [visit.url for visit in visits])
            for visit in visits:
                visit.page = stored.get(visit.url)

    def _enter_map(self, new: Round, lead: Lead, visit: Visit) -> None:
        assert self.scope and visit.site_map
        new.changed_leads.append(lead._replace(state="done"))
        folder = self.scope.folder
        listed = [u for u in visit.site_map.urls if u.startswith(folder) or self.scope.refusal(u) != "out_of_scope"]
        if lead.url.endswith("/llms.txt"):
            self._pass_over_twins(new, listed)
        self._meet(new, ((url, "") for url in listed), 1, None)
        # An index lists sitemaps, and no more indexes; one further level is allowed for sites that do.
        if lead.depth < 3:
            origins = (self.scope.origin, origin_of(lead.url), origin_of(visit.url))
            children = (url for url in visit.site_map.child_maps if origin_of(url) in origins)
            new.new_leads += [Lead(url, lead.depth + 1, is_map=True) for url in children]

    def _pass_over_twins(self, new: Round, listed: list[str]) -> None:
        """By its convention, `llms.txt` lists the twins of pages. Those of known pages are not worth a request."""
        behind = {url: markdown_copies.pages_behind(url) for url in listed}
        with self._database.read() as connection:
            stored = frontier.find_leads(connection, self._crawl.id, [url for each in behind.values() for url in each])
        states = {lead.url: lead.state for lead in (*new.new_leads, *stored, *new.changed_leads)}
        for url, pages in behind.items():
            if any(states.get(page) in ("pending", "done") for page in pages):
                new.new_leads.append(Lead(url, 1, state="skipped", reason="twin"))

    def _fall_back_on_twin(self, new: Round, url: str) -> None:
        with self._database.read() as connection:
            found = frontier.find_leads(connection, self._crawl.id, markdown_copies.twins_of(url))
        new.changed_leads += [lead.judged(None) for lead in found if lead.reason == "twin"]

    def _enter_page(self, new: Round, lead: Lead, visit: Visit) -> Page | None:
        page = visit.page

        def record(url: str, state: str, *details: Any) -> None:
            new.records.append(
                UrlRecord(url, state, self._way_of_reading, timestamp(), *details)._replace(depth=lead.depth)
            )

        known_pages = len(self._identities)
        state, reason = self._outcome(new, visit)
        if state == "failed" or reason in ("noindex", "robots"):
            self._fall_back_on_twin(new, lead.url)
        for hop in visit.redirects:
            new.changed_leads.append(lead._replace(url=hop.url, state="skipped", reason="redirect"))
            if any(attempt.url == hop.url for attempt in visit.attempts) and hop.url != visit.url:
                # A page gives way only to a lasting move within the site, and so never to a login form.
                has_moved = hop.is_permanent and (state == "done" or reason in ("redirect", "duplicate"))
                record(hop.url, "redirect" if has_moved else "detour", None, hop.target, hop.validators)
        if reason != "redirect":
            new.changed_leads.append(lead._replace(url=visit.url, state=state, reason=reason))
        if reason in EDITION_REASONS:
            return None
        if visit.outcome == "gone":
            record(visit.url, "gone")
        elif visit.outcome == "fetched" and page:
            record(visit.url, page.left_out or "page", page, None, visit.validators)
        elif page and state != "failed":
            new.confirmed[visit.url] = visit.outcome == "unchanged"
        # A copy under another query string, such as a session id, leads only to more copies.
        if page and self._crawl.settings.follows_links and not (reason == "duplicate" and "?" in visit.url):
            self._meet(new, ((link.url, link.text) for link in page.links), lead.depth + 1, page)
        return page if len(self._identities) > known_pages else None

    def _outcome(self, new: Round, visit: Visit) -> tuple[str, str | None]:
        if visit.outcome == "skipped":
            return "skipped", visit.reason
        if visit.page is None or visit.outcome in ("failed", "gone", "offline"):
            return "failed", visit.reason or "its stored copy was removed during the crawl"
        assert self.editions
        if (refusal := self.editions.refusal(visit.page)) and not self._is_kept_up(visit.url):
            return "skipped", refusal
        if visit.page.left_out:
            return "skipped", visit.page.left_out
        identity, own = page_identity(visit.page), standing(visit.url, visit.page.canonical)
        if rival := self._identities.get(identity):
            if rival <= own:
                return "skipped", "duplicate"
            new.changed_leads.append(Lead(rival[-1], 1, state="skipped", reason="duplicate"))
        self._identities[identity] = own
        return "done", None

    def _meet(self, new: Round, links: Iterable[tuple[str, str]], depth: int, page: Page | None) -> None:
        assert self.scope and self.editions
        if len(self._met) > _REMEMBERED_URLS:
            self._met.clear()
        unmet = [(url, text) for url, text in links if self._met.get(url, depth + 1) > depth]
        is_trap = self._traps.judge_links_of(page) if self._traps and page and unmet else None
        translations = self.editions.translations_of(page).values() if page else ()
        for url, text in unmet:
            refusal = self.scope.refusal(url, depth) or ("trap" if is_trap and is_trap(url) else None)
            if not refusal and url in translations and not self.scope.is_asked_for(url):
                refusal = "other_language"
            new.new_leads.append(Lead(url, depth, text, "skipped" if refusal else "pending", refusal))
            if refusal != "trap":
                self._met[url] = depth
