"""Find the stored pages that only repeat others, though their texts are not equal.

This looks at a whole version, so it does not matter whether a page or its copy came first.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from sqlalchemy import Connection

from kbstore.core.content import Content
from kbstore.core.duplicates import (
    UnmatchedText,
    is_amp_url,
    is_markdown_copy,
    lines_of,
    page_urls_for,
    page_urls_for_source,
)
from kbstore.core.scope import Scope
from kbstore.core.url_rows import UrlRow
from kbstore.store import pages
from kbstore.store.documents import load_content

# A page may be a whole manual if it has this share of its version's text. That also bounds what is compared with it.
_SHARE_OF_A_WHOLE_MANUAL = 0.2
_FEWEST_CHAPTERS = 3


class Copy(NamedTuple):
    row: UrlRow
    original: UrlRow


class CopyFinder:
    """It passes over a copy that one of the scopes asks for."""

    def __init__(self, connection: Connection, version_id: int, scopes: Sequence[Scope]) -> None:
        self._connection = connection
        self._version_id = version_id
        self._scopes = scopes
        self._load: Callable[[int], Content] = lru_cache(maxsize=4)(partial(load_content, connection))

    def markdown_copies(self) -> Iterator[Copy]:
        for row in pages.markdown_pages(self._connection, self._version_id):
            for page in self._originals_at(row, page_urls_for(row.url)):
                if is_markdown_copy(self._content(row).text, self._content(page).text):
                    yield Copy(row, page)
                    break

    def sphinx_sources(self) -> Iterator[Copy]:
        """These include the ones that are duplicates already."""
        for row in pages.sphinx_sources(self._connection, self._version_id):
            page = next(self._originals_at(row, page_urls_for_source(row.url)), None)
            if page and not self._is_asked_for(row, page):
                yield Copy(row, page)

    def canonical_copies(self) -> Iterator[Copy]:
        """Pages that say no more than their canonical page does, such as an AMP page or one post of a topic."""
        for ids in pages.with_other_canonical(self._connection, self._version_id):
            row, page = pages.rows_by_id(self._connection, ids)
            if _may_stand_for(page, row) and not self._is_asked_for(row, page):
                unmatched = UnmatchedText(self._content(row))
                unmatched.match(lines_of(self._content(page)))
                # Only an AMP page may differ in a few words. Between two versions of a page, those may be what matters.
                if unmatched.is_negligible or (
                    is_amp_url(row.url, page.url) and unmatched.has_few_words_beyond(self._content(page).text)
                ):
                    yield Copy(row, page)

    def whole_manuals(self) -> Iterator[Copy]:
        """Pages that hold the text of several others. Each is a copy of the first of those."""
        found: set[int] = set()
        # The shortest come first, so that no page is found to be a copy after it has served as an original.
        for url_id, length in pages.longest_pages(self._connection, self._version_id, _SHARE_OF_A_WHOLE_MANUAL):
            [row] = pages.rows_by_id(self._connection, [url_id])
            unmatched = UnmatchedText(self._content(row), has_own_title=True)
            shorter = pages.pages_shorter_than(self._connection, self._version_id, length)
            others = (page for page in shorter if page.id not in found and _may_stand_for(page, row))
            chapters = [page for page in others if unmatched.match(lines_of(self._content(page)))]
            is_copy = len(chapters) >= _FEWEST_CHAPTERS and unmatched.is_negligible
            if is_copy and not self._is_asked_for(row, chapters[0]):
                found.add(row.id)
                yield Copy(row, chapters[0])

    def _originals_at(self, copy: UrlRow, urls: Iterable[str]) -> Iterator[UrlRow]:
        beside = sorted(pages.rows_at(self._connection, self._version_id, list(urls)).items())
        return (row for _, row in beside if _may_stand_for(row, copy))

    def _is_asked_for(self, copy: UrlRow, original: UrlRow) -> bool:
        return any(scope.asks_for_copy(copy.url, original.url) for scope in self._scopes)

    def _content(self, row: UrlRow) -> Content:
        return self._load(row.document_id or 0)


def _may_stand_for(original: UrlRow, copy: UrlRow) -> bool:
    """A public row must not get the document of a page that was read with a login."""
    return original.is_page and (copy.has_login or not original.has_login)
