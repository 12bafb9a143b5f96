"""Copy chosen versions into an empty file. Nothing else is ever written there, so a kill can leak nothing."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, case, false, null, select, text, union, update

from kbstore.store import schema, versions
from kbstore.store.bulk import batches, each_of, insert_rows
from kbstore.store.rebuild import rebuild_index
from kbstore.store.schema import chunks, corpus, crawls, documents, files, url_history, urls, vectors

_ROWS_AT_ONCE = 20


def extract(
    original: Connection, copy: Connection, source_ids: Collection[int], version_ids: Collection[int], *, history: bool
) -> None:
    """Without `history`, earlier texts of pages are left out, and so are crawls, which hold their words and links."""

    def transfer(table: Table, condition: ColumnElement[bool], **columns: ColumnElement[Any]) -> None:
        query = select(*(columns.get(each.name, each) for each in table.c)).where(condition)
        # A crawl follows pending links in the order of their rows, so that order is kept.
        rows = original.execute(query.order_by(text("rowid")) if table is schema.frontier else query)
        for batch in batches(rows, _ROWS_AT_ONCE if table in (schema.contents, schema.site_maps) else 1000):
            insert_rows(copy, table, batch)

    has_no_version_yet = crawls.c.version_id.is_(None) & crawls.c.source_id.in_(source_ids)
    is_kept = crawls.c.version_id.in_(version_ids) | has_no_version_yet if history else false()
    kept_crawls = select(crawls.c.id).where(is_kept)
    their_stagings = schema.versions.c.staging_for.in_(select(crawls.c.uid).where(is_kept))
    kept_versions = [*version_ids, *original.scalars(select(schema.versions.c.id).where(their_stagings))]
    in_kept = urls.c.version_id.in_(kept_versions)
    # A duplicate's row may still point to an earlier text of its original, which is history too.
    is_stale = (
        false() if history else urls.c.document_id.in_(select(documents.c.id).where(documents.c.state == "history"))
    )
    kept_history = url_history.c.url_id.in_(select(urls.c.id).where(in_kept)) if history else false()
    kept_documents = union(
        select(files.c.document_id).where(files.c.snapshot_id.in_(kept_versions)),
        select(urls.c.document_id).where(in_kept, ~is_stale),
        select(url_history.c.document_id).where(kept_history),
    )

    transfer(schema.sources, schema.sources.c.id.in_(source_ids))
    transfer(schema.versions, schema.versions.c.id.in_(kept_versions))
    transfer(documents, documents.c.id.in_(kept_documents), archived_text=null())
    transfer(schema.contents, schema.contents.c.document_id.in_(kept_documents))
    transfer(files, files.c.snapshot_id.in_(kept_versions))
    cleared = {name: case((is_stale, None), else_=urls.c[name]) for name in ("document_id", "identity")}
    transfer(urls, in_kept, state=case((is_stale, "gone"), else_=urls.c.state), **cleared)
    transfer(url_history, kept_history)
    transfer(schema.site_maps, schema.site_maps.c.version_id.in_(kept_versions if history else ()))
    transfer(crawls, is_kept)
    for table in (*schema.CRAWL_PARTS, schema.crawl_pages):
        transfer(table, table.c.crawl_id.in_(kept_crawls))
    rebuild_index(copy)
    for source_id in source_ids:
        versions.elect_default(copy, source_id)
    transfer(vectors, vectors.c.crawl_id.in_(kept_crawls))
    _copy_chunk_vectors(original, copy)


def _copy_chunk_vectors(original: Connection, copy: Connection) -> None:
    copy.execute(update(corpus).values(embedded_with=original.scalar(select(corpus.c.embedded_with))))
    models = original.scalars(select(vectors.c.model).distinct()).all()
    for digests in batches(copy.scalars(select(chunks.c.digest)) if models else (), 1000):
        query = select(vectors.c.model, vectors.c.digest, null(), vectors.c.vector)
        rows = original.execute(query.where(vectors.c.model.in_(models), vectors.c.digest.in_(each_of(digests))))
        insert_rows(copy, vectors, rows, "DO NOTHING")
