"""Turn finished visits into the rows of a round: pages, outcomes and new links."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from kbstore.crawl.scope import Scope, scope_folder
from kbstore.crawl.traps import TrapGuard
from kbstore.store import crawls, reuse
from kbstore.store.crawls import Crawl
from kbstore.store.database import Database
from kbstore.store.pages import UrlRecord, identity_of
from kbstore.store.rounds import CrawledPage, Round
from kbstore.urls import origin_of
from kbstore.values import Lead, Page, Visit, timestamp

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
        self._fetch = fetch = crawl.settings.fetch
        self._way_of_reading = crawl.settings.way_of_reading
        self._traps = TrapGuard() if config.max_pages is None else None
        # The depth at which each URL was met. Only a cache: the frontier table has the last word.
        self._met: dict[str, int] = {}
        self.scope = Scope(crawl.scope, fetch, config.max_depth) if crawl.scope else None
        with database.read() as connection:
            self.round_count, self.page_count = crawls.progress_of(connection, crawl.id)
            self._identities = {row.identity for row in crawls.pages_of(connection, crawl.id)}

    def enter(self, batch: Sequence[Followed]) -> tuple[Round, list[Page]]:
        """The round, and the pages that it adds to the crawl."""
        self.round_count += 1
        new = Round(self.round_count)
        self._load_stored([each.visit for each in batch if each.visit.outcome in ("reused", "unchanged")])
        added = []
        for lead, why, visit in batch:
            new.attempts += visit.attempts
            if self.scope is None:
                if visit.page is None or visit.outcome == "failed":
                    continue
                new.scope = scope_folder(visit.url, visit.page.links)
                self.scope = Scope(new.scope, self._fetch, self._config.max_depth)
            if visit.outcome == "offline" and visit.url.startswith(f"{self.scope.origin}/"):
                continue
            if lead.is_map:
                self._enter_map(new, lead, visit)
            elif page := self._enter_page(new, lead, visit):
                new.pages.append(CrawledPage(page.url, chosen_because=why))
                added.append(page)
        self.page_count += len(added)
        return new, added

    def _load_stored(self, visits: list[Visit]) -> None:
        if visits:
            with self._database.read() as connection:
                stored = reuse.load_known(connection, self._crawl.shelf, [visit.url for visit in visits])
            for visit in visits:
                visit.page = stored.get(visit.url)

    def _enter_map(self, new: Round, lead: Lead, visit: Visit) -> None:
        assert self.scope and visit.site_map
        new.changed_leads.append(lead._replace(state="done"))
        listed = (url for url in visit.site_map.urls if self.scope.refusal(url) != "out_of_scope")
        self._meet(new, ((url, "") for url in listed), 1, None)
        # An index lists sitemaps, and no more indexes; one further level is allowed for sites that do.
        if lead.depth < 3:
            origins = (self.scope.origin, origin_of(lead.url), origin_of(visit.url))
            children = (url for url in visit.site_map.child_maps if origin_of(url) in origins)
            new.new_leads += [Lead(url, lead.depth + 1, is_map=True) for url in children]

    def _enter_page(self, new: Round, lead: Lead, visit: Visit) -> Page | None:
        page = visit.page

        def record(url: str, state: str, *details: Any) -> None:
            new.records.append(
                UrlRecord(url, state, self._way_of_reading, timestamp(), *details)._replace(depth=lead.depth)
            )

        state, reason = self._outcome(visit)
        for hop in visit.redirects:
            new.changed_leads.append(lead._replace(url=hop.url, state="skipped", reason="redirect"))
            if any(attempt.url == hop.url for attempt in visit.attempts) and hop.url != visit.url:
                # A page gives way only to a lasting move within the site, and so never to a login form.
                has_moved = hop.is_permanent and (state == "done" or reason in ("redirect", "duplicate"))
                record(hop.url, "redirect" if has_moved else "detour", None, hop.target, hop.validators)
        if reason != "redirect":
            new.changed_leads.append(lead._replace(url=visit.url, state=state, reason=reason))
        if visit.outcome == "gone":
            record(visit.url, "gone")
        elif visit.outcome == "fetched" and page:
            record(visit.url, page.left_out or "page", page, None, visit.validators)
        elif page and state != "failed":
            new.confirmed[visit.url] = visit.outcome == "unchanged"
        # A copy under another query string, such as a session id, leads only to more copies.
        if page and self._crawl.settings.follows_links and not (reason == "duplicate" and "?" in visit.url):
            self._meet(new, ((link.url, link.text) for link in page.links), lead.depth + 1, page)
        return page if state == "done" else None

    def _outcome(self, visit: Visit) -> tuple[str, str | None]:
        if visit.outcome == "skipped":
            return "skipped", visit.reason
        if visit.page is None or visit.outcome in ("failed", "gone", "offline"):
            return "failed", visit.reason or "its stored copy was removed during the crawl"
        if visit.page.left_out:
            return "skipped", visit.page.left_out
        identity = identity_of(visit.url, visit.page.document.text_digest)
        if identity in self._identities:
            return "skipped", "duplicate"
        self._identities.add(identity)
        return "done", None

    def _meet(self, new: Round, links: Iterable[tuple[str, str]], depth: int, page: Page | None) -> None:
        assert self.scope
        if len(self._met) > _REMEMBERED_URLS:
            self._met.clear()
        unmet = [(url, text) for url, text in links if self._met.get(url, depth + 1) > depth]
        is_trap = self._traps.judge_links_of(page) if self._traps and page and unmet else None
        for url, text in unmet:
            refusal = self.scope.refusal(url, depth) or ("trap" if is_trap and is_trap(url) else None)
            new.new_leads.append(Lead(url, depth, text, "skipped" if refusal else "pending", refusal))
            if refusal != "trap":
                self._met[url] = depth
