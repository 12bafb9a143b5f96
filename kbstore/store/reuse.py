"""Pages that a crawl need not download, since its own version or an overlapping one has them.

Versions with no label of their own all show a site as it now stands, so they lend each other what was read without a
login. A labelled version neither lends nor borrows.
"""

import json
from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import Connection, select, update

from kbstore.core.specs import WITH_LOGIN
from kbstore.core.values import UNUSABLE, KnownPage, Page, Validators, is_recent, timestamp
from kbstore.extract.reading import READERS
from kbstore.store.bulk import batches, each_of
from kbstore.store.documents import NO_DOCUMENT, load_documents
from kbstore.store.pages import DECLARED, Saved, UrlRow, put_rows, rows_at, rows_by_id
from kbstore.store.schema import documents, urls, versions
from kbstore.store.sources import mark_needs_login
from kbstore.store.versions import version_by_id


class Shelf(NamedTuple):
    """Where a crawl looks for stored pages."""

    # None until the start page has shown which version the crawl belongs to.
    version_id: int | None
    # A page is reused only by a crawl that would have read it the same way. None takes any.
    settings: str | None
    may_borrow: bool


def shared_rows(connection: Connection, wanted: Collection[str], apart_from: int | None) -> list[UrlRow]:
    """Oldest first."""
    lenders = select(versions.c.id).where(~versions.c.has_own_label, versions.c.staging_for.is_(None))
    query = select(urls).where(urls.c.url.in_(each_of(wanted)), (urls.c.version_id + 0).in_(lenders))
    query = query.where(urls.c.version_id != (apart_from or 0), ~urls.c.settings.startswith(WITH_LOGIN))
    return [UrlRow(*row) for row in connection.execute(query.order_by(urls.c.fetched_at))]


def _find(connection: Connection, shelf: Shelf, wanted: Collection[str]) -> dict[str, UrlRow]:
    own = {url: row for url, row in rows_at(connection, shelf.version_id, wanted).items() if row.state != "gone"}
    missing = [url for url in wanted if url not in own] if shelf.may_borrow else []
    lent = shared_rows(connection, missing, shelf.version_id) if missing else []
    rows = [row for row in (*lent, *own.values()) if row.state != "gone" and shelf.settings in (None, row.settings)]
    # A duplicate whose original has moved on has no indexed text.
    copies = each_of(row.document_id for row in rows if row.state == "duplicate")
    archived = select(documents.c.id).where(documents.c.id.in_(copies), documents.c.state == "history")
    unindexed = set(connection.scalars(archived)) if rows else set()
    return {row.url: row for row in rows if row.document_id not in unindexed}


def known_pages(connection: Connection, shelf: Shelf, wanted: Collection[str]) -> dict[str, KnownPage]:
    return {
        url: KnownPage(is_recent(row.fetched_at), Validators(row.etag, row.last_modified), row.redirect)
        if row.reader in READERS.values() or row.redirect
        else UNUSABLE
        for url, row in _find(connection, shelf, wanted).items()
    }


def load_known(connection: Connection, shelf: Shelf, wanted: Collection[str]) -> dict[str, Page]:
    return {page.url: page for page in as_pages(connection, list(_find(connection, shelf, wanted).values()))}


def load_pages(connection: Connection, url_ids: Iterable[int]) -> list[Page]:
    """In the order given."""
    return as_pages(connection, rows_by_id(connection, list(url_ids)))


def as_pages(connection: Connection, rows: Collection[UrlRow]) -> list[Page]:
    loaded = load_documents(connection, [row.document_id for row in rows if row.document_id])
    return [
        Page(
            row.url,
            loaded.get(row.document_id or 0, NO_DOCUMENT),
            row.reader,
            packed_links=row.links,
            description=row.description,
            map_hints=json.loads(row.map_hints),
            left_out=row.state if row.state in ("noindex", "unselected") else None,
            **{name: value for name, value in json.loads(row.declared).items() if name in DECLARED},
        )
        for row in rows
    ]


def borrow(connection: Connection, shelf: Shelf, wanted: Collection[str]) -> None:
    """Copy into the shelf's version the rows that only overlapping versions have."""
    if shelf.may_borrow and shelf.version_id and wanted:
        lent = [row for row in _find(connection, shelf, wanted).values() if row.version_id != shelf.version_id]
        put_rows(connection, shelf.version_id, lent)


def copy_rows(connection: Connection, url_ids: Iterable[int], version_id: int) -> None:
    """Into a version, where it has no page at their URL. A login's text marks the source that it joins."""
    for batch in batches(url_ids, 500):
        rows = rows_by_id(connection, batch)
        own = rows_at(connection, version_id, [row.url for row in rows])
        rows = [row for row in rows if row.url not in own or own[row.url].state != "page"]
        put_rows(connection, version_id, rows)
        if any(row.has_login for row in rows):
            mark_needs_login(connection, version_by_id(connection, version_id).source_id)


def confirm_pages(connection: Connection, version_id: int, confirmed: dict[str, bool]) -> dict[str, Saved]:
    """Count stored URLs as visited. True for a URL says that the site has just called it unchanged."""
    rows = rows_at(connection, version_id, confirmed)
    if checked := [row.id for url, row in rows.items() if confirmed[url]]:
        connection.execute(update(urls).where(urls.c.id.in_(each_of(checked))).values(fetched_at=timestamp()))
    # A duplicate becomes the page if its original is one no more.
    copies = rows_at(connection, version_id, [url for url, row in rows.items() if row.state == "duplicate"])
    ids = {url: row.id for url, row in rows.items()}
    ids |= {url: saved.url_id for url, saved in put_rows(connection, version_id, copies.values()).items()}
    return {url: Saved(url_id, "unchanged" if confirmed[url] else "reused") for url, url_id in ids.items()}
