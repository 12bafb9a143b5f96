"""A whole site's crawl guesses its furniture early and cuts pages as it stores them, so that most are indexed once.

Its end puts right what the guess missed or mistook, so the result does not depend on the order of the pages.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, func, select, text

from kbstore.analysis import repeats
from kbstore.chunk_ids import belongs_to
from kbstore.store import crawls, furniture
from kbstore.store.crawls import Crawl
from kbstore.store.pages import page_identity
from kbstore.store.schema import chunks, documents, urls
from kbstore.values import Page

_NOTE = "furniture"
# A site's first pages are its hubs, which have more in common than the rest.
_FEWEST_PAGES, _LEAST_SHARE = 64, 0.95


class _Guess(NamedTuple):
    """The documents that the crawl adds after `last_document` are cut by these blocks."""

    blocks: list[str]
    last_document: int


def _guess_of(connection: Connection, crawl: Crawl) -> _Guess | None:
    note = crawls.notes_of(connection, crawl.id).get(_NOTE)
    return _Guess(*note) if note else None


def cut_ahead(connection: Connection, crawl: Crawl, pages: Sequence[Page]) -> None:
    """Changes the chunks of a round's pages, before they are stored."""
    guess = _guess_of(connection, crawl)
    if guess is None and len(pages) >= _FEWEST_PAGES:
        sample = [page.content for page in sorted(pages, key=page_identity)[: furniture.SAMPLE]]
        last_document = connection.scalar(select(func.max(documents.c.id))) or 0
        guess = _Guess(sorted(repeats.repeated_blocks(sample, _LEAST_SHARE)), last_document)
        crawls.save_notes(connection, crawl.id, {_NOTE: guess})
    if guess and guess.blocks:
        for document in (page.document for page in pages):
            document.chunks = repeats.set_apart(document.chunks, repeats.furniture_in(document.text, guess.blocks))


def cut_at_end(connection: Connection, crawl: Crawl) -> None:
    guess = _guess_of(connection, crawl) or _Guess([], 0)
    crawls.clear_notes(connection, crawl.id)
    if not crawls.has_news(connection, crawl.id):
        return
    pages = furniture.pages_of(crawl.version_id)
    repeated = furniture.repeated_in(connection, pages)
    if repeated != set(guess.blocks):
        furniture.cut(connection, pages, repeated, undone=guess.blocks)
    else:
        # A reindex or an import in mid-crawl has cut its pages anew.
        its_chunks = text(belongs_to("chunks.id", "urls.document_id"))
        is_cut = select(chunks).where(its_chunks, chunks.c.heading == "", chunks.c.link_share == 100).exists()
        furniture.cut(connection, pages.where((urls.c.document_id <= guess.last_document) | ~is_cut), repeated)
