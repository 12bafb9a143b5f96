"""Digests without HTTP, SQLite or worker processes, for fitting. Pages and maps are read once, and kept on disk."""

import mimetypes
import os
import pickle
import posixpath
import re
from contextlib import suppress
from functools import lru_cache
from hashlib import sha1
from pathlib import Path
from urllib.parse import unquote

from common import WORK, folder_of, start_page

from kbstore import AdaptiveConfig, FetchConfig, KbstoreError
from kbstore.core.scope import Scope
from kbstore.core.specs import SiteVariant
from kbstore.core.values import Link, SiteMap
from kbstore.crawl.strategies.evidence import EvidenceStrategy
from kbstore.extract.formats.reader import Body
from kbstore.extract.formats.table import page_format
from kbstore.extract.languages import ENGLISH
from kbstore.extract.reading import read_page
from kbstore.fetch.site_maps import read_site_map

_UNLINKED_FOLDERS = {"src", "_sources", "_modules"}


def cached_on_disk(key, make):
    """Compute a value once. Delete the folder `simulation` after a change to how pages or maps are read."""
    path = WORK / "simulation" / sha1(key.encode()).hexdigest()
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.with_suffix(".new").write_bytes(pickle.dumps(make()))
        path.with_suffix(".new").rename(path)
    return pickle.loads(path.read_bytes())


def address(site, path=""):
    return f"http://{site}.test/{path}"


def path_in(site, url):
    path = unquote(url.removeprefix(address(site)).partition("?")[0])
    return path + "index.html" * (not path or path.endswith("/"))


def body_of(site, url):
    with suppress(OSError):
        return (folder_of(site) / path_in(site, url)).read_bytes()


@lru_cache(500)
def page_at(site, url):
    def read():
        media_type = mimetypes.guess_type(path_in(site, url))[0] or ""
        data, kind = body_of(site, url), page_format(url, media_type)
        with suppress(KbstoreError):
            return read_page(Body(data, kind.name, url, media_type)) if data and kind else None

    return cached_on_disk(url, read)


@lru_cache(20)
def map_at(site, url):
    return cached_on_disk(f"map {url}", lambda: read_site_map(url, body_of(site, url) or b""))


@lru_cache(1)
def linkers(site):
    """Map each path to the paths of the pages that link it."""

    def scan():
        found, root = {}, folder_of(site)
        for folder, _, names in os.walk(root):
            inside = Path(folder).relative_to(root)
            for name in (
                each for each in names if each.endswith(".html") and _UNLINKED_FOLDERS.isdisjoint(inside.parts)
            ):
                data = body_of(site, address(site, inside / name)) or b""
                for reference in set(re.findall(rb'(?:href|HREF)="([^"#:]+)[#"]', data)):
                    target = posixpath.normpath(inside / path_in(site, reference.decode("latin1")))
                    found.setdefault(target, set()).add(str(inside / name))
        return found

    return cached_on_disk(f"links of {site}", scan)


class Simulation:
    """Runs a strategy as the crawl loop would, and serves as its `CrawlContext`."""

    language = ENGLISH

    def __init__(self, question, *, has_maps=True):
        self.site, self._has_maps = question["site"], has_maps
        self.query, self.also = question["query"], question.get("also", [])
        self.config, self.scope = AdaptiveConfig(), address(self.site)
        self._refusal = lru_cache(None)(Scope(self.scope, FetchConfig(), None, SiteVariant()).refusal)
        self._visited, self._notes = set(), {}
        self.recall, self.remember = self._notes.get, self._notes.__setitem__
        self.strategy = EvidenceStrategy()
        self.pages = {}
        # The first request is for robots.txt.
        self.requests = 1

    def is_open(self, url):
        return url not in self._visited and not self._refusal(url)

    def is_out_of_scope(self, url):
        return self._refusal(url) == "out_of_scope"

    async def written_wordings(self):
        return []

    async def declared_sitemaps(self):
        return []

    async def previews(self, urls):
        return {}

    async def site_map(self, url, page_suffix):
        site_map = map_at(self.site, url)
        self.requests += 1
        return site_map if self._has_maps or site_map.is_menu or site_map.is_contents else SiteMap()

    def _visit(self, url):
        while self.is_open(url):
            self._visited.add(url)
            self.requests += 1
            page = page_at(self.site, url)
            if page and page.redirect:
                url = page.redirect
            elif page and not page.left_out and page.content not in self.pages.values():
                self.pages[url] = page.content
                yield page

    async def rounds(self):
        """Yield each round's assessment and reason to stop, but go on to the end of the budget."""
        await self.strategy.start(self)
        chosen = [address(self.site, start_page(self.site))]
        while chosen:
            await self.strategy.take_in([page for url in chosen for page in self._visit(url)])
            ranked = await self.strategy.rank_links({self.scope: Link(self.scope)})
            assessment = await self.strategy.assess()
            yield assessment, self.strategy.stop_reason(assessment, ranked)
            room = min(self.config.top_k_links, self.config.max_pages - len(self.pages))
            chosen = [choice.url for choice in ranked[:room]]
