"""Finds the manuals of a site that starts at a project's home page, or at a list of manuals."""

import re
from collections import Counter
from collections.abc import Sequence

from kbstore.core.urls import folder_of
from kbstore.crawl.strategies import page_types
from kbstore.crawl.strategies.mentions import Mention

# The search for manuals ends after this many pages, or when this many manuals are open.
_MOST_ENTRANCES, _MOST_MANUALS = 10, 6
# A manual's front page links at least this many pages of its folder, and this many for each link to another manual.
_LEAST_PAGES, _PAGES_PER_ENTRANCE = 5, 4
# The start page's folder has the site's other pages too, so a manual there must show more.
_LEAST_PAGES_BESIDE_START = 50
# A page that lists more subfolders than this is one manual with a folder for each part.
_LONGEST_LIST = 20
# A home page has a link to news, downloads or the like for at most this many other links.
_LINKS_PER_PROJECT_PAGE = 15
_VERSION = re.compile(r"(?:v?\d+(?:\.[\dx]+)+|(?<=/)(?:v?\d+|latest|stable|current|dev|devel|nightly))(?=/)")


class Manuals:
    """An entrance is a link that seems to lead to a manual, or to a page that lists manuals."""

    def __init__(self) -> None:
        # Whether the start page is a home page or a list of manuals. If not, the site is taken as one manual.
        self.starts_outside = False
        # Whether the documentation turned out to lie in the start page's own folder.
        self.is_flat = False
        self.folders: list[str] = []
        self._entrances: dict[str, Mention] = {}
        self._read: set[str] = set()
        self._start_folder = ""

    @property
    def unread_entrances(self) -> list[Mention]:
        has_enough = len(self.folders) >= _MOST_MANUALS or len(self._read & self._entrances.keys()) >= _MOST_ENTRANCES
        return [] if has_enough else [each for url, each in self._entrances.items() if url not in self._read]

    def take_in(self, url: str, found: Sequence[Mention], root: str, *, is_indexed: bool, has_maps: bool) -> bool:
        """Note a page's entrances, and return whether it is the front page of a manual that was not known."""
        is_start, folder = not self._read, folder_of(url)
        self._read.add(url)
        if not is_start and (not self.starts_outside or url.startswith(tuple(self.folders)) or _is_aside(url, root)):
            return False
        firsts: dict[str, Mention] = {}
        for each in found:
            if each.url.startswith(root) and each.url not in self._read:
                firsts.setdefault(each.url, each)
        links = [each for each in firsts.values() if not _is_aside(each.url, root)]
        if is_start:
            self._start_folder = folder
            self._start_from(links, sum(_is_about_project(each, root) for each in firsts.values()), has_maps)
            return False
        entrances = _into_other_folders(links, folder)
        if len(entrances) > _LONGEST_LIST and all(each.url.startswith(folder) for each in entrances):
            entrances = []
        pages = sum(each.url.startswith(folder) for each in links if each not in entrances)
        least = _LEAST_PAGES_BESIDE_START if folder == self._start_folder else _LEAST_PAGES
        if pages < max(least, _PAGES_PER_ENTRANCE * len(entrances)):
            if url in self._entrances or len(entrances) > 1:
                self._add(entrances or [each for each in links if page_types.is_documentation(each.text)])
        elif folder == self._start_folder:
            self.is_flat = True
        elif not is_indexed:
            self.folders.append(folder)
        return folder in self.folders

    def _start_from(self, links: Sequence[Mention], project_pages: int, has_maps: bool) -> None:
        fronts = [each for each in links if page_types.is_front_page(each.url)]
        named = [each for each in links if page_types.is_documentation(each.text)]
        is_home = project_pages >= max(1 if named else 2, len(links) / _LINKS_PER_PROJECT_PAGE)
        if len(fronts) > _MOST_ENTRANCES and not is_home:
            # These may be the parts of one manual: its maps cover them, or every page's address is a folder.
            fronts = [each for each in fronts if not (has_maps or each.url.endswith("/"))]
        is_list = len(fronts) > 1 and 2 * len(fronts) > len(links)
        if is_home or is_list:
            self.starts_outside = True
            self._add(named if is_home and named else [*named, *fronts])

    def _add(self, entrances: Sequence[Mention]) -> None:
        """Of the versions of one manual, only the first is kept."""
        known = {_VERSION.sub("", url) for url in self._entrances}
        for each in entrances:
            if (unversioned := _VERSION.sub("", each.url)) not in known:
                known.add(unversioned)
                self._entrances[each.url] = each


def _is_about_project(link: Mention, root: str) -> bool:
    return any(map(page_types.is_project_page, (link.url.removeprefix(root), link.text.replace(" ", "-"))))


def _is_aside(url: str, root: str) -> bool:
    path = url.removeprefix(root)
    return page_types.is_project_page(path) or page_types.is_listing(f"/{path}")


def _into_other_folders(links: Sequence[Mention], folder: str) -> list[Mention]:
    """Choose the links in a page's text that lead to another folder's front page, or are the only way into it."""
    others = [each for each in links if each.offset is not None and not folder.startswith(folder_of(each.url))]
    counts = Counter(folder_of(each.url) for each in others)
    return [each for each in others if page_types.is_front_page(each.url) or counts[folder_of(each.url)] == 1]
