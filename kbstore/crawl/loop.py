"""The loop: choose links, fetch with no transaction open, commit the round, and stop or go on."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection

from kbstore.core.advice import NEEDS_LOGIN, Advice, Remedy
from kbstore.core.values import UNUSABLE, KnownPage, Lead, Visit, timestamp
from kbstore.crawl.plans import Plan
from kbstore.crawl.round_builder import Followed, RoundBuilder
from kbstore.errors import StoreError
from kbstore.fetch.site import SiteClient
from kbstore.fetch.window import MACHINE
from kbstore.ingest import conclusion, rounds
from kbstore.store import crawls, frontier, reuse
from kbstore.store.crawls import Crawl
from kbstore.store.writer import Writer

_log = logging.getLogger(__name__)
ROUND_PAGES = 128
ROUND_SECONDS = 2.0
_ROUND_BYTES = 8 * 2**20
# Links claimed at once: enough to keep the network and the workers busy while a round commits.
_WINDOW = 3 * ROUND_PAGES
# The workers get through this many pages in the time that a round takes to commit.
_FEW_LEFT = 48
_START_REFUSALS = {
    "robots": "the site's robots.txt forbids it (see --ignore-robots)",
    "file_type": "it is not HTML, Markdown, text or PDF",
}


class Progress(NamedTuple):
    crawl_id: int
    scope: str | None
    pages: int
    pending: int
    confidence: float | None
    # What keeps the crawl from going faster, in words that follow "limited by".
    limit: str | None = None


class CrawlLoop:
    def __init__(
        self,
        writer: Writer,
        crawl: Crawl,
        builder: RoundBuilder,
        plan: Plan,
        client: SiteClient,
        on_progress: Callable[[Progress], None] | None,
    ) -> None:
        self._writer = writer
        self._database = writer.database
        self._crawl = crawl
        self._config = crawl.settings.adaptive
        self._builder = builder
        self._plan = plan
        self._client = client
        self._on_progress = on_progress
        # From the moment a lead is chosen until its round is committed.
        self._underway: dict[asyncio.Task[Visit], tuple[Lead, str | None]] = {}
        # Each URL that those visits have reached, with the URL of the lead that took them there.
        self._claimed: dict[str, str] = {}
        self._finished: set[asyncio.Task[Visit]] = set()
        self._finished_bytes = 0
        self._timeout: float | None = None
        self._has_new_timeout = asyncio.Event()
        self._outage: str | None = None
        self._next_count = 0.0
        self._pending = 0

    async def run(self) -> None:
        ending: dict[str, object] = {"status": "interrupted"}
        try:
            self._report()
            if findings := await self._plan.restore():
                await self._save(rounds.save_findings, findings)
            while not (reason := self._stop_reason() or self._launch()):
                await self._close_round(await self._collect())
            if reason == "unreachable":
                ending = {"status": "failed", "stop_reason": reason, "error": self._outage, "finished_at": timestamp()}
                ending["advice"] = (Advice(Remedy.LOG_IN),) if NEEDS_LOGIN in (self._outage or "") else ()
            else:
                await self._conclude(reason)
                ending = {}
        except Exception as error:
            ending = {"status": "failed", "error": str(error)}
            raise
        finally:
            if ending.get("status") == "interrupted":
                self._writer.stop_waiting()
            for task in self._underway:
                task.cancel()
            if ending:
                await self._record_ending(ending)
            await asyncio.gather(*self._underway, return_exceptions=True)

    async def _conclude(self, reason: str) -> None:
        losses = await self._writer.run(lambda: conclusion.check_losses(self._database, self._crawl))
        await self._writer.commit(lambda connection: conclusion.conclude(connection, self._crawl, reason, losses))

    async def _save(self, save: Callable[[Connection, Crawl, rounds.Round], Crawl], new: rounds.Round) -> None:
        self._crawl = await self._writer.commit(lambda connection: save(connection, self._crawl, new))

    async def _record_ending(self, ending: dict[str, object]) -> None:
        # On a full disk this fails too. The first error is the one to report, and a crawl left `running` can resume.
        ignored = () if "stop_reason" in ending else (StoreError,)
        with suppress(*ignored):
            await self._writer.commit(lambda connection: crawls.update_crawl(connection, self._crawl, **ending))

    def _stop_reason(self) -> str | None:
        config, builder = self._config, self._builder
        if self._outage:
            return "unreachable"
        if reason := self._plan.stop_reason():
            return reason
        if config.max_pages is not None and builder.page_count >= config.max_pages:
            return "max_pages"
        is_spent = config.max_rounds is not None and builder.scope and builder.round_count >= config.max_rounds
        return "max_rounds" if is_spent else None

    def _launch(self) -> str | None:
        """Start visits, and give a reason to stop if none is under way."""
        underway = [lead for lead, _ in self._underway.values()]
        room = _WINDOW - len(underway)
        if self._config.max_pages is not None:
            promised = self._builder.page_count + sum(not lead.is_map for lead in underway)
            room = min(room, self._config.max_pages - promised)
        chosen = self._plan.choose(max(0, room), underway)
        chosen = [(lead, why) for lead, why in chosen if lead.url not in self._claimed]
        known = self._known([lead.url for lead, _ in chosen])
        for lead, why in chosen:
            self._claimed[lead.url] = lead.url
            task = asyncio.create_task(self._visit(lead, known.get(lead.url)))
            task.add_done_callback(self._on_finished)
            self._underway[task] = (lead, why)
        return None if self._underway else "no_links"

    def _known(self, urls: list[str]) -> dict[str, KnownPage]:
        with self._database.read() as connection:
            known = reuse.known_pages(connection, self._crawl.cache_scope, urls)
        if self._crawl.settings.force:
            return dict.fromkeys(known, UNUSABLE)
        if self._crawl.kind.revisits_all:
            return {url: page._replace(is_fresh=False) for url, page in known.items()}
        return known

    async def _visit(self, lead: Lead, known: KnownPage | None) -> Visit:
        if lead.is_map:
            return await self._client.read_map(lead.url)
        visit = await self._client.visit(
            lead.url,
            lambda url: known if url == lead.url else self._known([url]).get(url),
            lambda url: self._redirect_refusal(url, lead),
        )
        if visit.page:
            self._plan.prepare(visit.page)
        return visit

    def _redirect_refusal(self, url: str, followed: Lead) -> str | None:
        """Claims the URL if it may be followed."""
        if self._builder.scope:
            if refusal := self._builder.scope.refusal(url):
                return refusal
            with self._database.read() as connection:
                known = frontier.find_leads(connection, self._crawl.id, [url])
            if url in self._claimed or any(lead.state != "pending" and lead.reason != "too_deep" for lead in known):
                return "redirect"
        self._claimed[url] = followed.url
        return None

    def _on_finished(self, task: asyncio.Task[Visit]) -> None:
        self._finished.add(task)
        if not task.cancelled() and not task.exception() and (page := task.result().page):
            self._finished_bytes += len(page.packed_links) + 700 * len(page.document.chunks)
        if self._round_timeout() != self._timeout:
            self._has_new_timeout.set()

    async def _collect(self) -> list[asyncio.Task[Visit]]:
        """Wait until a round is due, and give its visits in the order in which they were chosen."""
        started = time.monotonic()
        while (timeout := self._round_timeout()) is None or (left := started + timeout - time.monotonic()) > 0:
            self._timeout = timeout
            self._has_new_timeout.clear()
            try:
                async with asyncio.timeout(ROUND_SECONDS if timeout is None else left):
                    await self._has_new_timeout.wait()
            except TimeoutError:
                # No round ends during a long pause, and the user should still learn its cause.
                if timeout is None and self._host_limit():
                    self._report()
        finished, self._finished, self._finished_bytes = self._finished, set(), 0
        return [task for task in self._underway if task in finished]

    def _round_timeout(self) -> float | None:
        """For how many seconds the round may stay open. None means at least until the next visit ends."""
        waiting = len(self._underway) - len(self._finished)
        if not waiting:
            return 0
        if not self._plan.overlaps or not self._finished:
            return None
        if len(self._finished) >= ROUND_PAGES or self._finished_bytes >= _ROUND_BYTES:
            return 0
        # New links become available only through a commit, so one is due early when work runs short.
        return 0.02 if waiting < _FEW_LEFT and len(self._finished) >= waiting else ROUND_SECONDS

    async def _close_round(self, tasks: list[asyncio.Task[Visit]]) -> None:
        batch = [Followed(*self._underway[task], task.result()) for task in tasks]
        new, added = self._builder.build(self._crawl, batch)
        self._outage = self._find_outage([each.visit for each in batch])
        await self._plan.review(new, added)
        await self._save(rounds.save_round, new)
        _log.info("crawl %d committed round %d, with %d pages", self._crawl.id, new.number, len(added))
        closed = {self._underway.pop(task)[0].url for task in tasks}
        self._claimed = {url: lead_url for url, lead_url in self._claimed.items() if lead_url not in closed}
        self._report()

    def _find_outage(self, visits: list[Visit]) -> str | None:
        scope = self._builder.scope
        if scope is None:
            return f"cannot read {visits[0].url}: {_START_REFUSALS.get(visits[0].reason, visits[0].reason)}"
        lost = (visit for visit in visits if visit.outcome == "offline" and visit.url.startswith(f"{scope.origin}/"))
        return next((f"lost contact with {scope.origin}: {visit.reason}" for visit in lost), None)

    def _host_limit(self) -> str | None:
        return self._client.limit(self._crawl.scope or self._crawl.start_url)

    def _report(self) -> None:
        if self._on_progress is None:
            return
        if (started := time.monotonic()) >= self._next_count:
            with self._database.read() as connection:
                self._pending = frontier.count_leads(connection, self._crawl.id, "pending")
            # Counting a huge frontier may take a fiftieth of the time at most.
            self._next_count = started + 50 * (time.monotonic() - started)
        confidence = self._crawl.verdict.confidence if self._crawl.verdict else None
        limit = self._host_limit()
        # With links to spare and nothing holding the requests back, reading and storing set the pace.
        if not limit and self._plan.overlaps and self._pending > _WINDOW:
            limit = MACHINE
        self._on_progress(
            Progress(self._crawl.id, self._crawl.scope, self._builder.page_count, self._pending, confidence, limit)
        )
