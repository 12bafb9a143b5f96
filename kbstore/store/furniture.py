"""Keep what a site repeats on its pages out of their passages. Only chunks change, and never the stored content."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, Select, select

from kbstore.analysis import repeats
from kbstore.analysis.chunker import cut_into_chunks
from kbstore.content import Content
from kbstore.store.bulk import batches
from kbstore.store.documents import drop_chunks, index_chunks, load_content, load_documents
from kbstore.store.schema import crawl_pages, crawls, rounds, urls
from kbstore.values import Chunk, Document

SAMPLE = 40
_AT_ONCE = 100


def pages_of(version_id: int | None) -> Select[Any]:
    """Their documents' ids."""
    return select(urls.c.document_id).where(urls.c.version_id == version_id, urls.c.state == "page")


def repeated_in(connection: Connection, pages: Select[Any]) -> set[str]:
    # Identities are hashes, so these are a fair sample, in whichever order the pages came.
    sample = set(connection.scalars(pages.order_by(urls.c.identity).limit(SAMPLE)))
    return repeats.repeated_blocks([load_content(connection, each).text for each in sample])


def cut(connection: Connection, pages: Select[Any], repeated: Collection[str], undone: Collection[str] = ()) -> None:
    """`undone` are blocks by which some of the pages were cut before."""
    if not (repeated or undone):
        return
    for ids in batches(sorted(set(connection.scalars(pages))), _AT_ONCE):
        changed = {
            number: (document.kind, chunks)
            for number, document in load_documents(connection, ids).items()
            if (chunks := _due_chunks(document, repeated, undone)) != document.chunks
        }
        if changed:
            drop_chunks(connection, list(changed))
            index_chunks(connection, changed)


def _due_chunks(document: Document, repeated: Collection[str], undone: Collection[str]) -> list[Chunk]:
    text = document.text
    spans = repeats.furniture_in(text, repeated)
    was_miscut = undone and not set(repeats.furniture_in(text, undone)).issubset(spans)
    return repeats.set_apart(cut_into_chunks(Content.unpack(document.packed)) if was_miscut else document.chunks, spans)


def cut_as_crawled(connection: Connection) -> None:
    """After a rebuild. What a digest or an import has stored since a version's last whole crawl was never cut."""
    has_news = select(crawl_pages).where(crawl_pages.c.crawl_id == crawls.c.id, crawl_pages.c.outcome != "unchanged")
    whole = (crawls.c.kind.in_(("crawl", "refresh")), crawls.c.status == "finished", has_news.exists())
    ends = select(crawls.c.version_id, crawls.c.finished_at).where(*whole).order_by(crawls.c.finished_at)
    its_round = (rounds.c.crawl_id == crawl_pages.c.crawl_id, rounds.c.number == crawl_pages.c.round)
    is_news = crawl_pages.c.outcome.in_(("new", "changed"))
    stored = select(crawl_pages).where(crawl_pages.c.url_id == urls.c.id, is_news, *its_round)
    for version_id, end in {row.version_id: row.finished_at for row in connection.execute(ends)}.items():
        pages = pages_of(version_id).where(~stored.where(rounds.c.committed_at > end).exists())
        cut(connection, pages, repeated_in(connection, pages))
