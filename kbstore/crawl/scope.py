"""Which URLs belong to a crawl."""

import re
from collections.abc import Sequence
from fnmatch import translate

from kbstore.config import FetchConfig
from kbstore.urls import folder_of, origin_of
from kbstore.values import Link

# Skip reasons that other options could lift.
SETTING_REASONS = ("out_of_scope", "excluded", "too_deep", "robots", "trap")
_NOT_A_PAGE = re.compile(
    r"\.(?:png|jpe?g|gif|webp|avif|svgz?|ico|bmp|tiff?|mp[34]|m4[av]|mov|avi|mkv|webm|ogg|wav|flac|woff2?|[ot]tf|eot"
    r"|css|zip|gz|tgz|bz2|xz|zst|7z|rar|tar|whl|jar|deb|rpm|dmg|iso|exe|msi|apk|wasm|epub|doc|xlsx?|pptx?)$",
    re.IGNORECASE,
)


def scope_folder(start_page: str, links: Sequence[Link]) -> str:
    """The start page's folder. `/docs` is itself the folder when its links lead beneath it."""
    beneath = start_page.partition("?")[0] + "/"
    return beneath if any(link.url.startswith(beneath) for link in links) else folder_of(start_page)


def _matcher(patterns: Sequence[str]) -> re.Pattern[str]:
    # Only `*` is special, since `?` and brackets are common in URLs.
    globs = (re.sub(r"([?\[])", r"[\1]", pattern) + "*" for pattern in patterns)
    return re.compile("|".join(map(translate, globs)) or "(?!)")


class Scope:
    def __init__(self, folder: str, config: FetchConfig, max_depth: int | None) -> None:
        self.folder = folder
        self.origin = origin_of(folder)
        self._max_depth = max_depth
        included = [self._absolute(pattern) for pattern in config.include]
        self._included = _matcher(included)
        self._excluded = _matcher([p if p.startswith("*") else self._absolute(p) for p in config.exclude])
        # A pattern inside the folder could add nothing, so it must be meant to narrow.
        self._is_narrowed = any(pattern.startswith(folder) for pattern in included)

    def _absolute(self, pattern: str) -> str:
        if "://" in pattern:
            # The host must end where the pattern's does: `http://a.com` is not `http://a.com.example`.
            return pattern if pattern.count("/") > 2 else f"{pattern}/"
        return f"{self.origin}{pattern}" if pattern.startswith("/") else f"{self.origin}/*{pattern.lstrip('*/')}"

    def refusal(self, url: str, depth: int = 0) -> str | None:
        in_folder = url.startswith(self.folder) or url == self.folder[:-1]
        if (self._is_narrowed or not in_folder) and not self._included.match(url):
            return "out_of_scope"
        if self._excluded.match(url):
            return "excluded"
        if _NOT_A_PAGE.search(url.partition("?")[0][-6:]):
            return "file_type"
        return "too_deep" if self._max_depth is not None and depth > self._max_depth else None
