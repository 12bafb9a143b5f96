"""Recognises indexes, overviews, source listings and other types of page, from a link's text or address."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

_INDEX = re.compile(
    r"\W*(?:the |general |full |complete |master |keyword |alphabetical |concept |subject |permuted )*"
    r"(index|a ?(?:-|to) ?z|site ?map|(?:table of )?contents|索引|目录|目次|网站地图"
    r"|(?:stichwort|inhalts)verzeichnis|[íi]ndice|sommaire|table des matières)\W*(?:on one page|\1)?\W*"
    r"|class list|function (?:list|index)|all (?:classes|items|functions)|(?:[\w+]+ ){1,3}classes|related pages",
    re.IGNORECASE,
)
# On a manual's front page, such names as "Command index" and "Appendix B Index of functions" are indexes too.
_NAMED_INDEX = re.compile(r"(?:\S+ ){1,4}index|(?:\S+ ){0,2}index of .{1,40}", re.IGNORECASE)
_OVERVIEW = re.compile(
    r"(?<![\w-])(?:index|reference|documentation|docs|manual|guides?|how-?tos?|topics|tutorials?|glossary|faq|api"
    r"|librar(?:y|ies)|modules|overviews?|book|frequently asked|list of|all \w+s)(?![\w(-])|文档|手册|指南|常见问题",
    re.IGNORECASE,
)
# Source listings, lists of members and uses, and whole manuals in one file.
_LISTING = re.compile(
    r"/(?:_modules|_sources|src|source|blob|tags?|login|search|class-use)(?:/|$)|\.(?:txt|pdf|[ch]pp|[ch])$"
    r"|(?:/print|/search|_source|\.rs|-members|-obsolete|/package-(?:use|tree)|/dir_[\da-f]+)\.html$"
    r"|/(?:help-doc|overview-tree|serialized-form|deprecated-list|allclasses-noframe)\.html$"
)
# A library's internals, and Doxygen's pages for files and for template specialisations.
_MINOR = re.compile(
    r"(?<![a-z])(?:internals?|details?|impl|private|deprecated|legacy|unstable|unsupported)(?![a-z])|_8[a-z]+\.html|_3_01"
)
_FRONT_PAGE = re.compile(r"/(?:(?:index|contents|toc|\w+-summary)(?:\.[a-z-]{2,5})?\.\w+)?$")
_DOCUMENTATION = re.compile(
    r"\b(?:do[ck]umenta\w+|docs?|manuals?|handbook|(?:user'?s? )?guides?|reference|learn|knowledge ?base)\b"
    r"|文档|手册",
    re.IGNORECASE,
)
# What a project's site has beside its manuals. A year marks a dated post.
_PROJECT_PAGE = re.compile(
    r"(?:^|/)(?:old\w*[-_]?)?(?:news|blogs?|posts?|press|announce\w*|events?|downloads?|release(?:s|log)|mirrors?"
    r"|community|forums?|(?:mailing[-_]?)lists?|contact|about|team|people|authors|credits|sponsor\w*|donat\w+"
    r"|contribut\w+|get[-_]?involved|jobs|careers|pricing|shop|licen[sc]e|legal|privacy|copyright|publications"
    r"|testimonials|showcase|gallery|screenshots|(?:19|20)\d\d)(?:[-_]us)?(?:[./]|$)",
    re.IGNORECASE,
)


def index_and_overview(text: str) -> tuple[bool, bool]:
    return (bool(_INDEX.fullmatch(text)), bool(_OVERVIEW.search(text))) if len(text) < 60 else (False, False)


def is_named_index(text: str) -> bool:
    return bool(_NAMED_INDEX.fullmatch(text))


def letter_pages(links: Iterable[tuple[str, str]], initials: str) -> list[str]:
    """Find the pages for `initials` in an index that is split by letter. `links` are URLs with their texts."""
    letters = {text.lower(): url for url, text in links if len(text) == 1 and text.isalpha()}
    return [letters[letter] for letter in initials if letter in letters] if len(set(letters.values())) > 12 else []


def is_alphabetical(names: Sequence[str]) -> bool:
    return len(names) > 10 and sum(a.lower() <= b.lower() for a, b in pairwise(names)) > 0.85 * len(names)


def is_listing(path: str) -> bool:
    return bool(_LISTING.search(path))


def is_minor(path: str) -> bool:
    return bool(_MINOR.search(path))


def is_documentation(text: str) -> bool:
    return len(text) < 60 and bool(_DOCUMENTATION.search(text))


def is_project_page(path: str) -> bool:
    return bool(_PROJECT_PAGE.search(path))


def is_front_page(path: str) -> bool:
    return bool(_FRONT_PAGE.search(path))
