"""When several URLs are one page, and which of them stands for it."""

import re
from itertools import pairwise
from typing import NamedTuple

from kbstore.core.content import text_digest
from kbstore.core.urls import family_of
from kbstore.core.values import Page

_MARKDOWN_SUFFIX = re.compile(r"(?:/index)?(?:\.html?)?\.mdx?$")
# Front matter, link addresses and components are in a Markdown copy, but not in its page's text.
_MARKUP = re.compile(r"\A---\n.*?\n---\n|\]\([^()\s]*\)|</?[A-Za-z][^<>]{0,500}>", re.DOTALL)
_WORD = re.compile(r"[^\W_]+")
_LEAST_SHARED_BY_A_COPY = 0.7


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


def is_markdown_copy(markdown: str, page_text: str) -> bool:
    """The address alone does not tell, since a file beside a page may say something else."""
    own, theirs = (set(pairwise(_WORD.findall(_MARKUP.sub(" ", each).lower()))) for each in (markdown, page_text))
    return len(own & theirs) >= _LEAST_SHARED_BY_A_COPY * len(own)
