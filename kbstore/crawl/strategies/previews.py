"""Link previews, for the strategies that rank by them when `link_preview` is on."""

from collections.abc import Mapping

from kbstore.core.values import Link, Page
from kbstore.crawl.context import CrawlContext

PREVIEWS_A_PAGE = 50


class LinkPreviews:
    def __init__(self, context: CrawlContext) -> None:
        self._context = context
        self._due: list[list[str]] = []
        self._page_count = 0
        self.texts: dict[str, str] = {}

    def take_in(self, page: Page) -> dict[str, str]:
        """On a resume, gives the previews that were read after this page."""
        self._page_count += 1
        if self._context.config.link_preview:
            self._due.append(list(dict.fromkeys(link.url for link in page.links)))
        earlier: dict[str, str] = self._context.recall(self._note, {})
        self.texts |= earlier
        return earlier

    @property
    def _note(self) -> str:
        return f"previews after page {self._page_count}"

    async def read(self, pending: Mapping[str, Link]) -> dict[str, str]:
        """Preview the first links in scope of each page taken in since the last call."""
        wanted: list[str] = []
        for urls in self._due:
            first = [url for url in urls if url.startswith(self._context.scope) or url in pending][:PREVIEWS_A_PAGE]
            wanted += [url for url in first if url in pending and url not in self.texts]
        self._due = []
        if new := await self._context.previews(dict.fromkeys(wanted)):
            self._context.remember(self._note, self._context.recall(self._note, {}) | new)
        self.texts |= new
        return new
