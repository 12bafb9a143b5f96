"""When several URLs are one page, and which of them stands for it."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from kbstore.core.content import Content, text_digest
from kbstore.core.urls import family_of
from kbstore.core.values import Page

_MARKDOWN_SUFFIX = re.compile(r"(?:/index)?(?:\.html?)?\.mdx?$")
# Front matter, link addresses and components are in a Markdown copy, but not in its page's text.
_MARKUP = re.compile(r"\A---\n.*?\n---\n|\]\([^()\s]*\)|</?[A-Za-z][^<>]{0,500}>", re.DOTALL)
_WORD = re.compile(r"[^\W_]+")
_LEAST_SHARED_BY_A_COPY = 0.7
SPHINX_SOURCES = "/_sources/"
_SOURCE_SUFFIX = re.compile(r"(?:\.(?:rst|md|ipynb))?(?:\.txt)?$")
_AMP = re.compile(r"(?<=[/.?&=])amp(?![\w-])")
_FEW_WORDS = 12


def identity_of(url: str, digest_of_text: int) -> int:
    """Equal for spellings of one address that give one text. So a canonical link cannot join pages that differ."""
    return text_digest(f"{family_of(url)} {digest_of_text}")


def page_identity(page: Page) -> int:
    return identity_of(page.canonical or page.url, page.document.text_digest)


class Preference(NamedTuple):
    """Sorts the URLs of one page. The first stands for it: the canonical one, or else the plainest."""

    is_markdown: bool
    # 0 if it is the canonical URL, 1 if the page names none, and 2 if it names another.
    canonical_rank: int
    has_route: bool
    has_query: bool
    length: int
    url: str


def preference_of(url: str, canonical: str | None) -> Preference:
    rank = 1 if canonical is None else 0 if url == canonical else 2
    return Preference(url.endswith((".md", ".mdx")), rank, "#" in url, "?" in url, len(url), url)


def page_urls_for(markdown_url: str) -> list[str]:
    """Some sites offer a Markdown copy of each page, for language models. These are where its page may be."""
    suffix = _MARKDOWN_SUFFIX.search(markdown_url)
    if suffix is None or markdown_url[: suffix.start()].count("/") < 2:
        return []
    return [markdown_url[: suffix.start()] + ending for ending in ("", "/", ".html", "/index.html")]


def markdown_urls_for(page_url: str) -> list[str]:
    stem = family_of(page_url).removesuffix(".html")
    return [stem + ending for ending in (".md", ".html.md", "/index.md", "/index.html.md", ".mdx")]


def page_urls_for_source(url: str) -> list[str]:
    """Sphinx publishes the source of each page. If the URL is such a source, these are where its page may be."""
    root, is_source, name = url.rpartition(SPHINX_SOURCES)
    if not is_source:
        return []
    stem = f"{root}/{_SOURCE_SUFFIX.sub('', name)}"
    return [f"{stem}.html", stem, stem.removesuffix("/index") + "/"]


def is_markdown_copy(markdown: str, page_text: str) -> bool:
    """The address alone does not tell, since a file beside a page may say something else."""
    own, theirs = (set(pairwise(_WORD.findall(_MARKUP.sub(" ", each).lower()))) for each in (markdown, page_text))
    return len(own & theirs) >= _LEAST_SHARED_BY_A_COPY * len(own)


def _plain(line: str) -> str:
    # A heading has another level in a copy that holds several pages.
    return " ".join(line.lstrip("#").split())


def lines_of(content: Content) -> Iterable[str]:
    return map(_plain, content.text.split("\n"))


class UnmatchedText:
    """The lines of a possible copy that have not been found in another page so far."""

    def __init__(self, content: Content, *, has_own_title: bool = False) -> None:
        text = content.text
        # Blanking the links keeps each line in its place.
        ends = [0, *(offset for link in content.links for offset in (link.start, link.end)), len(text)]
        pieces = (text[start:end] for start, end in pairwise(ends))
        unlinked = "".join("\n" * piece.count("\n") if at % 2 else piece for at, piece in enumerate(pieces))
        pairs = zip(lines_of(content), unlinked.split("\n"), strict=True)
        self._prose = {line for line, rest in pairs if _WORD.search(re.sub(r"^\W*[\d.]+\. ", "", rest))}
        self._all = {line for line in lines_of(content) if _WORD.search(line)}
        self._left = set(self._all)
        if has_own_title and text.startswith("#"):
            self._prose.discard(_plain(text.partition("\n")[0]))

    def match(self, lines: Iterable[str]) -> bool:
        """Strike out another page's lines, and say whether any of them was still unmatched."""
        found = self._left.intersection(lines)
        self._left -= found
        return bool(found)

    @property
    def is_negligible(self) -> bool:
        """Whether only links are left, which say little that the rest does not. A table of contents is so."""
        return self._prose.isdisjoint(self._left) and self.has_few_words_beyond(" ".join(self._all - self._left))

    def has_few_words_beyond(self, text: str) -> bool:
        known = set(_WORD.findall(text.lower()))
        own = set(_WORD.findall(" ".join(self._left).lower())) - known
        return len(own) <= min(_FEW_WORDS, len(known) / 5)


def is_amp_url(url: str, canonical: str) -> bool:
    return len(_AMP.findall(url)) > len(_AMP.findall(canonical))
