"""Stored pages that a crawl need not download, since its own version or an overlapping one has them.

Versions with no label of their own all show a site as it now stands, so they share what was read without a login.
A labelled version shares nothing.
"""

import json
from collections.abc import Collection, Iterable

from sqlalchemy import Connection, select

from kbstore.core.specs import WITH_LOGIN
from kbstore.core.url_rows import Trust, UrlRow, UrlState
from kbstore.core.values import UNUSABLE, KnownPage, Page, Validators, is_recent
from kbstore.extract.reading import READERS
from kbstore.store.bulk import each_of
from kbstore.store.crawls import CacheScope
from kbstore.store.documents import NO_DOCUMENT, load_documents
from kbstore.store.pages import DECLARED, rows_at, rows_by_id, rows_where
from kbstore.store.schema import documents, urls, versions


def shared_rows(connection: Connection, wanted: Collection[str], apart_from: int | None) -> list[UrlRow]:
    """What other versions offer for these URLs, oldest first."""
    if not wanted:
        return []
    sharing = select(versions.c.id).where(~versions.c.has_own_label, versions.c.staging_for.is_(None))
    # Adding 0 keeps SQLite from scanning each version's index in place of looking up the URLs.
    is_shared = (urls.c.version_id + 0).in_(sharing) & ~urls.c.settings.startswith(WITH_LOGIN)
    rows = rows_where(connection, urls.c.url.in_(each_of(wanted)), is_shared, urls.c.version_id != (apart_from or 0))
    return sorted(rows, key=lambda row: row.fetched_at)


def _find(connection: Connection, scope: CacheScope, wanted: Collection[str]) -> dict[str, UrlRow]:
    own = {url: row for url, row in rows_at(connection, scope.version_id, wanted).items() if row.state != UrlState.GONE}
    missing = [url for url in wanted if url not in own] if scope.may_borrow else []
    shared = [row for row in shared_rows(connection, missing, scope.version_id) if row.state != UrlState.GONE]
    rows = [row for row in (*shared, *own.values()) if scope.settings in (None, row.settings)]
    # A duplicate whose original has changed since has no indexed text.
    duplicates = each_of(row.document_id for row in rows if row.state is UrlState.DUPLICATE)
    archived = select(documents.c.id).where(documents.c.id.in_(duplicates), documents.c.state == "history")
    unindexed = set(connection.scalars(archived)) if rows else set()
    return {row.url: row for row in rows if row.document_id not in unindexed}


def borrowed_rows(connection: Connection, scope: CacheScope, wanted: Collection[str]) -> list[UrlRow]:
    """The rows for these URLs that only overlapping versions have."""
    found = _find(connection, scope, wanted).values() if scope.may_borrow else ()
    return [row for row in found if row.version_id != scope.version_id]


def known_pages(connection: Connection, scope: CacheScope, wanted: Collection[str]) -> dict[str, KnownPage]:
    return {url: _as_known(row) for url, row in _find(connection, scope, wanted).items()}


def _as_known(row: UrlRow) -> KnownPage:
    # Today's reader may make another text of the same bytes.
    if row.trust is Trust.NONE or not (row.redirect or row.reader in READERS.values()):
        return UNUSABLE
    validators = Validators(row.etag, row.last_modified if row.trust is Trust.FULL else None)
    return KnownPage(is_recent(row.fetched_at), validators, row.redirect)


def load_known(connection: Connection, scope: CacheScope, wanted: Collection[str]) -> dict[str, Page]:
    return {page.url: page for page in _as_pages(connection, _find(connection, scope, wanted).values())}


def load_pages(connection: Connection, url_ids: Iterable[int]) -> list[Page]:
    """In the order given."""
    return _as_pages(connection, rows_by_id(connection, list(url_ids)))


def _as_pages(connection: Connection, rows: Collection[UrlRow]) -> list[Page]:
    loaded = load_documents(connection, [row.document_id for row in rows if row.document_id])
    return [
        Page(
            row.url,
            loaded.get(row.document_id or 0, NO_DOCUMENT),
            row.reader,
            packed_links=row.links,
            description=row.description,
            map_hints=json.loads(row.map_hints),
            left_out=row.state.value if row.state in (UrlState.NOINDEX, UrlState.UNSELECTED) else None,
            **{name: value for name, value in json.loads(row.declared).items() if name in DECLARED},
        )
        for row in rows
    ]
