"""Fetch the maps that a site publishes, with as few requests as will do."""

import asyncio
from collections.abc import Sequence

from kbstore.crawl.context import CrawlContext
from kbstore.crawl.plans import usual_maps
from kbstore.urls import origin_of
from kbstore.values import Page, SiteMap

_SEARCH_INDEXES = ("searchindex.js", "search/search_index.json")
_MOST_SITEMAPS = 4
_PAGES_BEFORE_GUESSING = 7


class SiteGuides:
    def __init__(self, context: CrawlContext) -> None:
        self._context = context
        self._hints: list[str] = []
        self._page_suffix = ".html"
        self._page_count = 0
        self._read: dict[str, SiteMap] = {}

    def take_in(self, page: Page) -> list[SiteMap]:
        """On a resume, gives the maps that were read after this page."""
        self._page_count += 1
        if page.map_hints and not self._hints:
            self._hints = page.map_hints
            own = [link.url for link in page.links if link.url.startswith(self._context.scope)]
            self._page_suffix = "/" if 2 * sum(url.endswith("/") for url in own) > len(own) else ".html"
        urls = self._context.recall(self._note, [])
        self._read |= {url: self._context.stored_map(url, of_any_age=True) or SiteMap() for url in urls}
        return [self._read[url] for url in urls]

    @property
    def _note(self) -> str:
        return f"maps after page {self._page_count}"

    async def new_maps(self, *, has_links: bool) -> list[SiteMap]:
        context, known = self._context, len(self._read)
        await self._load(self._hints)
        if not self._has_search_index():
            await self._load(usual_maps(context.scope, "llms.txt"))
            sitemaps = await context.declared_sitemaps()
            if origin_of(context.scope) not in map(origin_of, sitemaps):
                sitemaps = [*sitemaps, *usual_maps(context.scope, "sitemap.xml")]
            for _ in range(2):
                sitemaps = sorted(sitemaps, key=lambda url: not url.startswith(context.scope))[:_MOST_SITEMAPS]
                await self._load(sitemaps)
                sitemaps = [child for url in sitemaps for child in self._read[url].child_maps]
            if not self._hints and (not has_links or self._page_count >= _PAGES_BEFORE_GUESSING):
                await self._load([context.scope + name for name in _SEARCH_INDEXES])
        if new := list(self._read)[known:]:
            context.remember(self._note, [*context.recall(self._note, []), *new])
        return [self._read[url] for url in new]

    def _has_search_index(self) -> bool:
        return any(site_map.pages_by_term for site_map in self._read.values())

    async def _load(self, urls: Sequence[str]) -> None:
        unread = [url for url in dict.fromkeys(urls) if url not in self._read]
        maps = await asyncio.gather(*(self._context.site_map(url, self._page_suffix) for url in unread))
        self._read.update(zip(unread, maps, strict=True))
