"""Which URLs belong to a crawl."""

import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import translate

from kbstore.core.config import FetchConfig
from kbstore.core.duplicates import SPHINX_SOURCES, page_urls_for_source
from kbstore.core.specs import SiteSpec, SiteVariant
from kbstore.core.url_marks import UrlMark, marks_of
from kbstore.core.urls import folder_of, host_of, origin_of, path_of, without_route
from kbstore.core.values import Link

VARIANT_REASONS = ("other_language", "other_version")
# Skip reasons that other options could lift.
SETTING_REASONS = ("out_of_scope", "excluded", "too_deep", "robots", "trap", "whole_site", "copy", *VARIANT_REASONS)
_WHOLE_SITE = ("/llms-full.txt", "/llms-small.txt", ".epub")
# Confluence gives each page a folder of its own, so the folder of its space is the one that holds the manual.
_CONFLUENCE_SPACE = re.compile(r".*/spaces/[^/]+/(?=pages/\d+/|overview/)")
_FILE_NAME = re.compile(r"\.[a-z]{2,5}$")
_NOT_A_PAGE = re.compile(
    r"\.(?:png|jpe?g|gif|webp|avif|svgz?|ico|bmp|tiff?|mp[34]|m4[av]|mov|avi|mkv|webm|ogg|wav|flac|woff2?|[ot]tf|eot"
    r"|css|zip|gz|tgz|bz2|xz|zst|7z|rar|tar|whl|jar|deb|rpm|dmg|iso|exe|msi|apk|wasm)$",
    re.IGNORECASE,
)


def scope_folder(typed: str, start_page: str, links: Sequence[Link]) -> str:
    """The start page's folder, or the wider one that was typed. `/docs` is a folder when its links lead beneath it."""
    beneath = without_route(start_page).partition("?")[0] + "/"
    folder = beneath if any(link.url.startswith(beneath) for link in links) else folder_of(start_page)
    if space := _CONFLUENCE_SPACE.match(beneath):
        folder = space[0]
    if host_of(typed).removeprefix("www.") != host_of(start_page).removeprefix("www."):
        return folder
    meant = origin_of(start_page) + path_of(typed).removesuffix("/") + "/"
    if not folder.startswith(meant) and _FILE_NAME.search(path_of(typed)):
        meant = folder_of(meant[:-1])
    return meant if folder.startswith(meant) else folder


def _matcher(patterns: Sequence[str]) -> re.Pattern[str]:
    # Only `*` is special, since `?` and brackets are common in URLs.
    globs = (re.sub(r"([?\[])", r"[\1]", pattern) + "*" for pattern in patterns)
    return re.compile("|".join(map(translate, globs)) or "(?!)")


class Scope:
    def __init__(self, folder: str, config: FetchConfig, max_depth: int | None, variant: SiteVariant) -> None:
        self.folder = folder
        self.origin = origin_of(folder)
        self.variant = replace(variant, left_out=dict(variant.left_out))
        self._max_depth = max_depth
        self._patterns = [self._absolute(pattern) for pattern in config.include]
        self._included = _matcher(self._patterns)
        self._excluded = _matcher([p if p.startswith("*") else self._absolute(p) for p in config.exclude])
        own = marks_of(variant.url, folder)
        self._own_marks = {mark.key for mark in own}
        # A folder named by a bare number is as often a chapter or a year.
        versions = (mark for mark in own if not mark.is_language and not mark.word.isdecimal())
        self._version_parents = {mark.parent: mark for mark in versions if mark.parent}

    def _absolute(self, pattern: str) -> str:
        if "://" in pattern:
            # The host must end where the pattern's does: `http://a.com` is not `http://a.com.example`.
            return pattern if pattern.count("/") > 2 else f"{pattern}/"
        return f"{self.origin}{pattern}" if pattern.startswith("/") else f"{self.origin}/*{pattern.lstrip('*/')}"

    def refusal(self, url: str, depth: int = 0) -> str | None:
        in_folder = url.startswith(self.folder) or url == self.folder[:-1]
        is_included = self._included.match(url)
        if not is_included and (not in_folder or any(map(self.narrows, self._patterns))):
            return "out_of_scope"
        if self._excluded.match(url):
            return "excluded"
        if _NOT_A_PAGE.search(url.partition("?")[0][-6:]):
            return "file_type"
        if not is_included and (reason := self._repeat_refusal(url)):
            return reason
        return "too_deep" if self._max_depth is not None and depth > self._max_depth else None

    def narrows(self, pattern: str) -> bool:
        """A pattern inside the folder that could add nothing must be meant to narrow."""
        start = self._absolute(pattern)
        adds = self._repeat_refusal(start) or SPHINX_SOURCES.strip("/") in start
        return start.startswith(self.folder) and start.rstrip("*") != self.folder and not adds

    def _repeat_refusal(self, url: str) -> str | None:
        return "whole_site" if url.endswith(_WHOLE_SITE) and url != self.variant.url else self.variant_refusal(url)

    def is_asked_for(self, url: str) -> bool:
        return url == self.variant.url or bool(self._included.match(url))

    def asks_for_copy(self, url: str, original: str) -> bool:
        """A pattern that takes in the original too is not meant for the copy, unless it is the scope's own folder."""
        matching = (pattern for pattern in self._patterns if _matcher([pattern]).match(url))
        is_meant = (each.rstrip("*") == self.folder or not _matcher([each]).match(original) for each in matching)
        return url == self.variant.url or any(is_meant)

    def source_refusal(self, url: str, stored_page: str) -> str | None:
        """Why a link on a page is not followed, if it leads to that page's own source."""
        return "copy" if stored_page in page_urls_for_source(url) and not self.asks_for_copy(url, stored_page) else None

    def foreign_marks(self, url: str) -> list[UrlMark]:
        """Those that the start page's address does not have."""
        return [mark for mark in marks_of(url, self.folder) if mark.key not in self._own_marks]

    def variant_refusal(self, url: str) -> str | None:
        for mark in self.foreign_marks(url) if self.variant.left_out or self._version_parents else ():
            if reason := self.variant.left_out.get(mark.key):
                return reason
            if (own := self._version_parents.get(mark.parent)) and mark.is_version_beside(own):
                return "other_version"
        return None


def joined(earlier: SiteSpec, later: SiteSpec) -> SiteSpec:
    """The spec of a version that holds the pages of both. Either may know what an included pattern adds."""
    scopes = [Scope(earlier.scope, earlier.fetch, None, each.variant) for each in (earlier, later)]
    return earlier.after(later, lambda pattern: all(scope.narrows(pattern) for scope in scopes))
