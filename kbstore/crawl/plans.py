"""The two ways to run the loop: through a whole site in order, or toward the answer to a query."""

from collections.abc import Collection, Sequence
from typing import Protocol

from kbstore.core.urls import origin_of
from kbstore.core.values import Lead, Page
from kbstore.crawl.round_builder import RoundBuilder
from kbstore.fetch.site import SiteClient
from kbstore.ingest.rounds import Round
from kbstore.store import frontier
from kbstore.store.crawls import Crawl
from kbstore.store.database import Database


class Plan(Protocol):
    # Whether a round may close while slow requests carry over to the next.
    overlaps: bool

    async def restore(self) -> Round | None:
        """Pick up from the file. May give findings to commit."""

    def choose(self, room: int, underway: Collection[Lead]) -> list[tuple[Lead, str | None]]:
        """Up to `room` leads to follow now, each with the reason for it."""

    def prepare(self, page: Page) -> None:
        """A page has been read. Work done now overlaps with the reading of the rest of its round."""

    async def review(self, new: Round, pages: Sequence[Page]) -> None:
        """Add to a round before it is committed."""

    def stop_reason(self) -> str | None: ...


def usual_maps(scope: str, name: str) -> list[str]:
    return list(dict.fromkeys([f"{scope}{name}", f"{origin_of(scope)}/{name}"]))


class SitePlan:
    """Breadth first. The frontier stays in the file, so its size costs no memory."""

    overlaps = True

    def __init__(self, database: Database, crawl: Crawl, builder: RoundBuilder, client: SiteClient) -> None:
        self._database = database
        self._crawl = crawl
        self._builder = builder
        self._client = client
        self._has_resorted = False
        self._needs_maps = crawl.kind.revisits_all and crawl.settings.follows_links and not builder.round_count

    async def restore(self) -> None:
        pass

    def choose(self, room: int, underway: Collection[Lead]) -> list[tuple[Lead, str | None]]:
        taken = {lead.url for lead in underway}
        with self._database.read() as connection:
            maps = frontier.next_pending(connection, self._crawl.id, 4, maps=True)
            leads = frontier.next_pending(connection, self._crawl.id, room + len(taken))
        leads = [lead for lead in leads if lead.url not in taken][:room]
        if room and not (leads or maps or underway):
            leads = self._last_resort()
        if self._builder.variants:
            leads = list(self._builder.variants.without_doubtful(leads, underway))
        if self._crawl.settings.adaptive.max_depth is not None and leads:
            # A slow, shallow page may yet show a shorter way to a deep one.
            shallowest = min(lead.depth for lead in (*underway, leads[0]))
            leads = [lead for lead in leads if lead.depth <= shallowest + 1]
        return [(lead, None) for lead in maps + leads if lead.url not in taken]

    def _last_resort(self) -> list[Lead]:
        """Read `llms-full.txt` or an EPUB, which holds the whole site, if the site's own pages have given little."""
        with self._database.read() as connection:
            failed = frontier.count_leads(connection, self._crawl.id, "failed")
            if self._builder.page_count > max(1, failed):
                return []
            found = list(frontier.open_leads(connection, self._crawl.id, ["whole_site"], pending=False))
        # In the order of their names, the full one comes before the small one.
        is_first_try, self._has_resorted = not self._has_resorted, True
        return found[:1] if is_first_try else []

    async def review(self, new: Round, pages: Sequence[Page]) -> None:
        if self._builder.scope and (new.scope or self._needs_maps):
            self._needs_maps = False
            folder = self._builder.scope.folder
            declared, attempts = await self._client.declared_sitemaps(origin_of(folder))
            new.attempts += attempts
            urls = [*declared, *usual_maps(folder, "sitemap.xml"), *usual_maps(folder, "llms.txt")]
            new.new_leads += [Lead(url, 1, is_map=True) for url in urls]

    def prepare(self, page: Page) -> None:
        pass

    def stop_reason(self) -> None:
        pass
