"""A whole site's crawl guesses its furniture early and cuts pages as it stores them, so that most are indexed once.

Its end puts right what the guess missed or mistook, so the result does not depend on the order of the pages.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, func, select, text

from kbstore.analysis import repeats
from kbstore.chunk_ids import belongs_to
from kbstore.store import crawls, furniture, schema
from kbstore.store.crawls import Crawl
from kbstore.store.pages import page_identity
from kbstore.store.schema import chunks, crawl_notes, documents, urls
from kbstore.values import Page

_NOTE = "furniture"
# A site's first pages are its hubs, which have more in common than the rest.
_FEWEST_PAGES, _LEAST_SHARE = 64, 0.95


class _Guess(NamedTuple):
    """The documents that the crawl adds after `last_document` are cut by these blocks. Its end leaves the true ones."""

    blocks: list[str]
    last_document: int


def _guess_of(connection: Connection, crawl: Crawl) -> _Guess | None:
    note = crawls.notes_of(connection, crawl.id).get(_NOTE)
    return _Guess(*note) if note else None


def _note(connection: Connection, crawl: Crawl, blocks: set[str]) -> _Guess:
    guess = _Guess(sorted(blocks), connection.scalar(select(func.max(documents.c.id))) or 0)
    crawls.save_notes(connection, crawl.id, {_NOTE: guess})
    return guess


def _ever_cut(connection: Connection, crawl: Crawl) -> set[str]:
    """Another crawl of the version may have been abandoned, or have seen only a part of the site."""
    notes = select(crawl_notes.c.value).join(schema.crawls).where(crawl_notes.c.name == _NOTE)
    found = connection.scalars(notes.where(schema.crawls.c.version_id == crawl.version_id))
    return {block for note in found for block in _Guess(*json.loads(note)).blocks}


def cut_ahead(connection: Connection, crawl: Crawl, pages: Sequence[Page]) -> None:
    """Changes the chunks of a round's pages, before they are stored."""
    guess = _guess_of(connection, crawl)
    if guess is None and len(pages) >= _FEWEST_PAGES:
        sample = [page.content for page in sorted(pages, key=page_identity)[: furniture.SAMPLE]]
        guess = _note(connection, crawl, repeats.repeated_blocks(sample, _LEAST_SHARE))
    if guess and guess.blocks:
        for document in (page.document for page in pages):
            document.chunks = repeats.set_apart(document.chunks, repeats.furniture_in(document.text, guess.blocks))


def cut_at_end(connection: Connection, crawl: Crawl) -> None:
    if not crawls.has_news(connection, crawl.id):
        return
    pages = furniture.pages_of(crawl.version_id)
    repeated, earlier = furniture.repeated_in(connection, pages), _ever_cut(connection, crawl)
    guess = _guess_of(connection, crawl) or _Guess([], 0)
    if repeated == earlier == set(guess.blocks):
        # A reindex or an import in mid-crawl has cut its pages anew.
        its_chunks = text(belongs_to("chunks.id", "urls.document_id"))
        is_cut = select(chunks).where(its_chunks, chunks.c.heading == "", chunks.c.link_share == 100).exists()
        furniture.cut(connection, pages.where((urls.c.document_id <= guess.last_document) | ~is_cut), repeated)
    else:
        furniture.cut(connection, pages, repeated, undone=earlier)
    crawls.clear_notes(connection, crawl.id)
    if repeated:
        _note(connection, crawl, repeated)
