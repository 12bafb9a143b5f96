"""Markdown that a site offers beside each page, for language models. The page stands for both."""

import re
from itertools import pairwise

from sqlalchemy import Connection

from kbstore.core.urls import family_of
from kbstore.store import copies, pages
from kbstore.store.crawls import Crawl
from kbstore.store.documents import load_content
from kbstore.store.pages import UrlRow

_MARKDOWN = re.compile(r"(?:/index)?(?:\.html?)?\.mdx?$")
# A twin's front matter, addresses and components are not on the page.
_MARKUP = re.compile(r"\A---\n.*?\n---\n|\]\([^()\s]*\)|</?[A-Za-z][^<>]{0,500}>", re.DOTALL)
_WORD = re.compile(r"[^\W_]+")
_SHARED = 0.7


def pages_behind(url: str) -> list[str]:
    """Where the page may be, if this is its twin."""
    suffix = _MARKDOWN.search(url)
    if suffix is None or url[: suffix.start()].count("/") < 2:
        return []
    return [url[: suffix.start()] + ending for ending in ("", "/", ".html", "/index.html")]


def twins_of(url: str) -> list[str]:
    stem = family_of(url).removesuffix(".html")
    return [stem + ending for ending in (".md", ".html.md", "/index.md", "/index.html.md", ".mdx")]


def find_twins(connection: Connection, version_id: int) -> list[tuple[UrlRow, UrlRow]]:
    """Each stored twin with its page. A file that only has a twin's address, and says something else, is none."""
    found = []
    for twin in copies.markdown_pages(connection, version_id):
        beside = pages.rows_at(connection, version_id, pages_behind(twin.url))
        for page in sorted((row for row in beside.values() if row.state == "page"), key=lambda row: row.url):
            own, theirs = (_word_pairs(connection, row) for row in (twin, page))
            if len(own & theirs) >= _SHARED * len(own):
                found.append((twin, page))
                break
    return found


def _word_pairs(connection: Connection, row: UrlRow) -> set[tuple[str, str]]:
    assert row.document_id
    words = _WORD.findall(_MARKUP.sub(" ", load_content(connection, row.document_id).text).lower())
    return set(pairwise(words))


def fold_twins(connection: Connection, crawl: Crawl) -> None:
    """At a crawl's end, so that it does not matter which of the two came first."""
    assert crawl.version_id
    # A digest's verdict may cite the twin's own text.
    copies.fold(connection, crawl.id, find_twins(connection, crawl.version_id), keeps_text=bool(crawl.query))
