"""What a strategy may know and do. All that it gathers is committed with the round."""

import asyncio
from collections.abc import Callable, Collection, Iterable
from typing import Any

from kbstore.core.urls import origin_of
from kbstore.core.values import SiteMap
from kbstore.errors import CrawlError, KbstoreError
from kbstore.extract.languages import ENGLISH
from kbstore.fetch.site import SiteClient
from kbstore.ingest import placement
from kbstore.ingest.rounds import Round
from kbstore.models.wordings import write_wordings
from kbstore.store import crawls, vectors
from kbstore.store.crawls import Crawl
from kbstore.store.writer import Writer

WORDINGS = "wordings"
_PREVIEWS_AT_ONCE = 5


class CrawlContext:
    def __init__(
        self,
        writer: Writer,
        crawl: Crawl,
        client: SiteClient | None,
        is_open: Callable[[str], bool],
        is_out_of_scope: Callable[[str], bool],
    ) -> None:
        self.query = crawl.query or ""
        # The caller's other wordings of the query.
        self.also = crawl.settings.also
        # The language in which the query is read. It is settled before the first page is taken in.
        self.language = ENGLISH
        self.config = crawl.settings.adaptive
        # Whether a URL is in scope and has not been visited.
        self.is_open = is_open
        self.is_out_of_scope = is_out_of_scope
        self.warning: str | None = None
        self.scope = crawl.scope or ""
        self.round = Round(0)
        self._writer = writer
        self._database = writer.database
        self._crawl = crawl
        self._site = client
        self._sitemap_origins: set[str] = set()
        with self._database.read() as connection:
            self._notes = crawls.notes_of(connection, crawl.id)

    @property
    def _client(self) -> SiteClient:
        if self._site is None:
            raise CrawlError("a strategy may use the network only in rank_links")
        return self._site

    def recall(self, name: str, default: Any = None) -> Any:
        return self._notes.get(name, default)

    def remember(self, name: str, value: Any) -> None:
        """Keep any JSON value across a resume."""
        self._notes[name] = self.round.notes[name] = value

    async def written_wordings(self) -> list[str]:
        """A language model's other wordings of the query. It is asked once, and the digest goes on if it fails."""
        if self.recall(WORDINGS) is None and self.config.query_llm_config and self._site:
            try:
                written = await asyncio.to_thread(write_wordings, self.config.query_llm_config, self.query)
            except KbstoreError as error:
                self.warning = f"went on without the language model's wordings: {error}"
            else:
                self.keep_note(WORDINGS, written)
        return list(self.recall(WORDINGS, []))

    async def site_map(self, url: str, page_suffix: str = ".html") -> SiteMap:
        """A map from the file if it was read within a day, and otherwise from the site."""
        if origin_of(url) not in (origin_of(self.scope), *self._sitemap_origins):
            return SiteMap()
        if (stored := self.stored_map(url)) is not None:
            return stored
        visit = await self._client.read_map(url, page_suffix)
        self.round.attempts += visit.attempts
        if visit.site_map and visit.outcome != "offline":
            self.round.maps[url] = visit.site_map
        return visit.site_map or SiteMap()

    async def declared_sitemaps(self) -> list[str]:
        robots = f"{origin_of(self.scope)}/robots.txt"
        if (stored := self.stored_map(robots)) is None:
            urls, attempts = await self._client.declared_sitemaps(origin_of(self.scope))
            self.round.attempts += attempts
            stored = self.round.maps[robots] = SiteMap(child_maps=urls)
        self._sitemap_origins = set(map(origin_of, stored.child_maps))
        return stored.child_maps

    def stored_map(self, url: str, *, of_any_age: bool = False) -> SiteMap | None:
        with self._database.read() as connection:
            version_id = self._crawl.version_id or placement.version_for(connection, self._crawl, self.scope)
            return self.round.maps.get(url) or crawls.stored_map(connection, version_id, url, of_any_age=of_any_age)

    async def previews(self, urls: Iterable[str]) -> dict[str, str]:
        """The title, description and keywords of each page."""
        places = asyncio.Semaphore(_PREVIEWS_AT_ONCE)

        async def preview(url: str) -> str:
            async with places:
                text, attempts = await self._client.preview(url, self.config.link_preview_timeout)
            self.round.attempts += attempts
            return text

        wanted = list(urls)
        return dict(zip(wanted, await asyncio.gather(*map(preview, wanted)), strict=True))

    def stored_vectors(self, model: str, digests: Collection[int]) -> dict[int, bytes]:
        with self._database.read() as connection:
            return vectors.load_vectors(connection, model, digests)

    def keep_vectors(self, model: str, new: dict[int, bytes]) -> None:
        """Commits at once, ahead of the round, so that not even a kill repeats a model call."""
        rows = {(model, digest): data for digest, data in new.items()}
        self._writer.commit_soon(lambda connection: vectors.save_vectors(connection, rows, self._crawl.id))

    def keep_note(self, name: str, value: Any) -> None:
        """As `remember`, but commits at once."""
        self._notes[name] = value
        self._writer.commit_soon(lambda connection: crawls.save_notes(connection, self._crawl.id, {name: value}))
