"""Give the paragraphs that a site repeats on its pages chunks of their own. The stored content never changes."""

from itertools import zip_longest
from typing import Any

from sqlalchemy import Connection, Select, select, text

from kbstore.core.chunk_ids import belongs_to, first_chunk
from kbstore.core.content import Content
from kbstore.core.values import Chunk, Document
from kbstore.extract.boilerplate import boilerplate_in, repeated_blocks, set_apart
from kbstore.extract.chunker import cut_into_chunks
from kbstore.store import catalog
from kbstore.store.bulk import batches
from kbstore.store.documents import drop_chunks, index_chunks, load_content, load_documents
from kbstore.store.schema import chunks, crawl_pages, crawls, documents, rounds, urls

_SAMPLE_PAGES = 40
_PAGES_AT_ONCE = 100


def mark_in_version(connection: Connection, version_id: int) -> None:
    _mark(connection, _documents_of(version_id))


def mark_as_crawled(connection: Connection) -> None:
    """Restore the marks after an index rebuild. Pages stored since their version's last whole crawl had none."""
    has_changes = select(crawl_pages).where(crawl_pages.c.crawl_id == crawls.c.id, crawl_pages.c.outcome != "unchanged")
    whole = (crawls.c.query.is_(None), crawls.c.status == "finished", has_changes.exists())
    finished = select(crawls.c.version_id, crawls.c.finished_at).where(*whole).order_by(crawls.c.finished_at)
    # An export without history has no crawls, so there only the version says that it was crawled whole.
    sites = (each.version for each in catalog.all_versions(connection) if each.source.is_site)
    ends = {each.id: each.checked_at for each in sites if each.checked_at and each.site.is_whole}
    ends |= {row.version_id: row.finished_at for row in connection.execute(finished)}
    its_round = (rounds.c.crawl_id == crawl_pages.c.crawl_id, rounds.c.number == crawl_pages.c.round)
    is_change = crawl_pages.c.outcome.in_(("new", "changed"))
    stored = select(crawl_pages).where(crawl_pages.c.url_id == urls.c.id, is_change, *its_round)
    for version_id, end in ends.items():
        _mark(connection, _documents_of(version_id).where(~stored.where(rounds.c.committed_at > end).exists()))


def _documents_of(version_id: int) -> Select[Any]:
    return select(urls.c.document_id).where(urls.c.version_id == version_id, urls.c.state == "page")


def _mark(connection: Connection, pages: Select[Any]) -> None:
    # Identities are hashes, so these are a fair sample, in whichever order the pages came.
    sample = set(connection.scalars(pages.order_by(urls.c.identity).limit(_SAMPLE_PAGES)))
    repeated = repeated_blocks([load_content(connection, each).text for each in sample])
    # Going by the documents reads their chunks in the file's order.
    document_ids = select(documents.c.id).where(documents.c.id.in_(pages)).order_by(documents.c.id)
    if not repeated:
        # Only the pages that an earlier crawl marked need another look.
        marked = select(chunks).where(text(belongs_to("chunks.id", "documents.id")), chunks.c.is_boilerplate)
        document_ids = document_ids.where(marked.exists())
    for ids in batches(connection.scalars(document_ids), _PAGES_AT_ONCE):
        changed = {}
        for number, document in load_documents(connection, ids).items():
            if (wanted := _chunks_for(document, repeated)) != document.chunks:
                # Where only a footer is set apart, the rest of the page need not be indexed again.
                kept = next(at for at, (old, new) in enumerate(zip_longest(document.chunks, wanted)) if old != new)
                changed[first_chunk(number) + kept] = (document.kind, wanted[kept:])
        if changed:
            drop_chunks(connection, changed)
            index_chunks(connection, changed)


def _chunks_for(document: Document, repeated: set[str]) -> list[Chunk]:
    was_marked = any(chunk.is_boilerplate for chunk in document.chunks)
    unmarked = cut_into_chunks(Content.unpack(document.packed)) if was_marked else document.chunks
    return set_apart(unmarked, boilerplate_in(document.text, repeated))
