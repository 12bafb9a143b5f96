"""Recognise links to pages that lead to many others, or that rarely hold an answer, by their wording."""

import re
from collections.abc import Sequence

from kbstore.analysis.signals import CHANGELOG
from kbstore.urls import readable_path
from kbstore.values import Link

_OVERVIEW_PROMISE = 0.4
_INDEX_LINKS = 500
_INDEX = re.compile(
    r"^(?:the |general |full |complete |master |keyword |alphabetical |concept |subject |permuted )*"
    r"(?:index|a ?(?:-|to) ?z|site ?map|(?:table of )?contents)\b|索引|目录|目次|网站地图"
    r"|^(?:stichwort|inhalts)verzeichnis|^[íi]ndice|^sommaire|^table des matières",
    re.IGNORECASE,
)
_OVERVIEW = re.compile(
    r"(?<![\w-])(?:index|reference|documentation|docs|manual|guides?|how-?tos?|topics|tutorials?|glossary|faq"
    r"|frequently asked|list of|all \w+s)(?![\w(-])|文档|手册|指南|常见问题",
    re.IGNORECASE,
)
_LISTING_PATH = re.compile(r"/(?:_modules|_sources|src|source|blob|print|tags?|login|search)(?:/|$)|\.(?:txt|pdf)$")


def _promise(text: str) -> float:
    match = _INDEX.search(text) if len(text) < 60 else None
    if match and re.fullmatch(rf"\W*(?:on one page|{re.escape(match[0])})?\W*", text[match.end() :], re.IGNORECASE):
        return 1.0
    return _OVERVIEW_PROMISE if len(text) < 60 and _OVERVIEW.search(text) else 0.0


def is_index(links: Sequence[Link], length: int) -> bool:
    """By its shape: a page that names very many others, and says little else."""
    return len(links) > max(_INDEX_LINKS, length / 120)


def hub_promises(links: Sequence[Link], initials: str) -> dict[str, float]:
    """From 0 to 1, for the links of one page. `initials` choose among the pages of an index split by letter."""
    promises = {link.url: promise for link in links if (promise := _promise(link.text))}
    letters = {link.text.lower(): link.url for link in links if len(link.text) == 1 and link.text.isalpha()}
    has_whole = any("one page" in link.text for link in links)
    if len(set(letters.values())) > 12 and not has_whole:
        promises |= {letters[letter]: 0.9 for letter in initials if letter in letters}
    return promises


def is_sideline(url: str, text: str) -> bool:
    """Release notes and source listings name every feature, and explain none."""
    path = readable_path(url)
    return bool(CHANGELOG.search(path) or CHANGELOG.search(text[:60]) or _LISTING_PATH.search(path))
