"""Extra requests that describe pages before they are read: the maps that a site publishes, and link previews."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kbstore.core.urls import folder_of, origin_of
from kbstore.core.values import NO_MAPS, Link, Page, SiteMap
from kbstore.crawl.context import CrawlContext
from kbstore.crawl.plans import usual_maps
from kbstore.search.ranking.query import Query

_SEARCH_INDEXES = ("searchindex.js", "search/search_index.json")
# Doxygen's search data, which has a file for each first letter of a name.
_INDEX_OF_NAMES = "search/searchdata.js"
_MOST_SITEMAPS, _MOST_HINTS, _MOST_NAMES = 4, 8, 2
# After this many pages without an answer, the file for the first letter of one more word is fetched.
_PAGES_FOR_A_GUESS = (4, 10)
PREVIEWS_PER_PAGE = 50


def _initials(wordings: Sequence[Query]) -> tuple[list[str], list[str]]:
    """Return the first letters of the names in the question, and those of its other words, which may start a name."""
    names = [query.last_name for query in wordings if query.last_name]
    names = names or [term.word for query in wordings for term in query.terms if term.is_symbol]
    sure = list(dict.fromkeys(name[0] for name in names))[:_MOST_NAMES]
    keywords_first = sorted(wordings, key=lambda query: query.form != "keywords")
    words = [term.word for query in keywords_first for term in query.terms if term.weight >= 1]
    return sure, [letter for letter in dict.fromkeys(word[0] for word in words) if letter not in sure]


class SiteMaps:
    def __init__(self, context: CrawlContext, wordings: Sequence[Query]) -> None:
        self._context = context
        self._sure_initials, self._guessed_initials = _initials(wordings)
        # A site may be several manuals, each with maps of its own. Each hint has the suffix of its manual's pages.
        self._hints: dict[str, str] = {}
        self._generated_folders: set[str] = set()
        self._page_count = 0
        self._read: dict[str, SiteMap] = {}

    def take_in(self, page: Page) -> list[SiteMap]:
        """Note the maps that a page points to. On a resume, return the maps that were fetched after this page."""
        self._page_count += 1
        if page.map_hints:
            self._generated_folders.add(folder_of(page.url))
        if new := [hint for hint in page.map_hints if hint != NO_MAPS and hint not in self._hints]:
            own = [link.url for link in page.links if link.url.startswith(self._context.scope)]
            self._hints |= dict.fromkeys(new, "/" if 2 * sum(url.endswith("/") for url in own) > len(own) else ".html")
        urls = self._context.recall(self._note_key, [])
        self._read |= {url: self._context.stored_map(url, of_any_age=True) or SiteMap() for url in urls}
        return list(map(self._with_moved_folders, urls))

    @property
    def contents_pages(self) -> list[str]:
        return [url for url, site_map in self._read.items() if site_map.is_contents]

    @property
    def _note_key(self) -> str:
        return f"maps after page {self._page_count}"

    async def new_maps(self, manuals: Sequence[str], *, has_links: bool) -> list[SiteMap]:
        context, known = self._context, len(self._read)
        await self._load_generator_maps(_MOST_HINTS + 2 * len(manuals))
        await self._load([f"{folder}sitemap.xml" for folder in manuals if folder not in self._generated_folders])
        if not any(site_map.pages_by_term for site_map in self._read.values()):
            await self._load_general_maps()
            if not self._generated_folders and not has_links:
                await self._load([context.scope + name for name in _SEARCH_INDEXES])
        if new := list(self._read)[known:]:
            context.remember(self._note_key, [*context.recall(self._note_key, []), *new])
        return list(map(self._with_moved_folders, new))

    async def _load_generator_maps(self, most: int) -> None:
        guesses = sum(self._page_count >= pages for pages in _PAGES_FOR_A_GUESS)
        initials = self._sure_initials + self._guessed_initials[:guesses]
        hints = [hint for hint in self._hints if initials or not hint.endswith(_INDEX_OF_NAMES)][:most]
        await self._load(hints)
        maps = [self._read[hint] for hint in hints]
        lists = [url for each in maps for url in each.child_maps]
        letters = (each.maps_by_initial.get(letter) for each in maps for letter in initials)
        await self._load([*lists, *filter(None, letters)])

    async def _load_general_maps(self) -> None:
        """Load llms.txt and sitemaps. If the site's generator is known, load only those that robots.txt names."""
        scope, sitemaps = self._context.scope, await self._context.declared_sitemaps()
        if not self._generated_folders:
            await self._load(usual_maps(scope, "llms.txt"))
            if origin_of(scope) not in map(origin_of, sitemaps):
                sitemaps = [*sitemaps, *usual_maps(scope, "sitemap.xml")]
        for _ in range(2):
            sitemaps = sorted(sitemaps, key=lambda url: not url.startswith(scope))[:_MOST_SITEMAPS]
            await self._load(sitemaps)
            sitemaps = [child for url in sitemaps for child in self._read[url].child_maps]

    async def _load(self, urls: Sequence[str]) -> None:
        unread = [url for url in dict.fromkeys(urls) if url not in self._read]
        maps = await asyncio.gather(*(self._context.site_map(url, self._hints.get(url, ".html")) for url in unread))
        self._read.update(zip(unread, maps, strict=True))

    def _with_moved_folders(self, url: str) -> SiteMap:
        """Return a map with its URLs corrected, since another map may say where its folders really are."""
        site_map = self._read[url]
        moves = {old: new for each in self._read.values() for old, new in each.moved_folders.items()}
        if not moves:
            return site_map
        folders = map(folder_of, site_map.urls)
        urls = [moves.get(old, old) + page[len(old) :] for old, page in zip(folders, site_map.urls, strict=True)]
        return replace(site_map, urls=urls)


class LinkPreviews:
    def __init__(self, context: CrawlContext) -> None:
        self._context = context
        self._due: list[list[str]] = []
        self._page_count = 0
        self.texts: dict[str, str] = {}

    def take_in(self, page: Page) -> dict[str, str]:
        """Queue a page's links. On a resume, return the previews that were fetched after this page."""
        self._page_count += 1
        if self._context.config.link_preview:
            self._due.append(list(dict.fromkeys(link.url for link in page.links)))
        earlier: dict[str, str] = self._context.recall(self._note_key, {})
        self.texts |= earlier
        return earlier

    @property
    def _note_key(self) -> str:
        return f"previews after page {self._page_count}"

    async def read(self, pending: Mapping[str, Link]) -> dict[str, str]:
        """Preview the first links in scope of each page taken in since the last call."""
        wanted: list[str] = []
        for urls in self._due:
            first = [url for url in urls if url.startswith(self._context.scope) or url in pending][:PREVIEWS_PER_PAGE]
            wanted += [url for url in first if url in pending and url not in self.texts]
        self._due = []
        if new := await self._context.previews(dict.fromkeys(wanted)):
            self._context.remember(self._note_key, self._context.recall(self._note_key, {}) | new)
        self.texts |= new
        return new
