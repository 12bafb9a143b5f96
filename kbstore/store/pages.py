"""What is known of each URL: its page, its earlier versions, or why it has none."""

import json
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, func, select, update

from kbstore.store.bulk import each_of, insert_rows
from kbstore.store.documents import add_documents, load_documents, mark_changed, settle_documents
from kbstore.store.schema import documents, source_urls, url_history, urls
from kbstore.urls import family_of
from kbstore.values import Document, KnownPage, Page, Validators, is_recent, timestamp

# The start of the settings of a URL that was read with credentials.
WITH_LOGIN = "login "
_REPLACE_ALL = "(id) DO UPDATE SET " + ", ".join(f"{name} = excluded.{name}" for name in urls.columns.keys()[2:])


class UrlRecord(NamedTuple):
    url: str
    # page, redirect, noindex, unselected or gone. Whether a page is a duplicate is decided here.
    state: str
    settings: str
    fetched_at: str
    page: Page | None = None
    redirect: str | None = None
    validators: Validators = Validators()
    # False for news too weak to take a stored page out of search, such as a temporary redirect.
    may_replace_page: bool = True
    # An imported page must be newer than the stored one. A fetched page is, whatever the clocks say.
    is_imported: bool = False


class Saved(NamedTuple):
    url_id: int
    change: str


def known_pages(connection: Connection, wanted: Collection[str], settings: str) -> dict[str, KnownPage]:
    rows = connection.execute(
        select(urls.c.url, urls.c.fetched_at, urls.c.etag, urls.c.last_modified, urls.c.redirect)
        .outerjoin(documents)
        .where(urls.c.url.in_(each_of(wanted)), urls.c.settings == settings, urls.c.state != "gone")
        .where(documents.c.state.is_distinct_from("history"))
    )
    return {
        row.url: KnownPage(is_recent(row.fetched_at), Validators(row.etag, row.last_modified), row.redirect)
        for row in rows
    }


def load_pages(connection: Connection, wanted: Collection[str]) -> dict[str, Page]:
    rows = connection.execute(select(urls).where(urls.c.url.in_(each_of(wanted)))).all()
    loaded = load_documents(connection, [row.document_id for row in rows if row.document_id])
    return {
        row.url: Page(
            row.url,
            loaded.get(row.document_id) or Document("doc", "", [], "", 0, b""),
            packed_links=row.links,
            description=row.description,
            map_hints=json.loads(row.map_hints),
            left_out=row.state if row.state in ("noindex", "unselected") else None,
        )
        for row in rows
    }


def confirm_pages(connection: Connection, source_id: int, confirmed: dict[str, bool]) -> dict[str, Saved]:
    """Claim stored URLs for a source. True for a URL says that the site has just called it unchanged."""
    if not confirmed:
        return {}
    checked = each_of(url for url, was_checked in confirmed.items() if was_checked)
    connection.execute(update(urls).where(urls.c.url.in_(checked)).values(fetched_at=timestamp()))
    saved = {}
    for url, row in _stored(connection, confirmed).items():
        url_id = row.id
        if row.state == "duplicate" and not (url_id := _twin(connection, url, row.document_id)):
            url_id = row.id
            connection.execute(update(urls).where(urls.c.id == url_id).values(state="page"))
        saved[url] = Saved(url_id, "unchanged" if confirmed[url] else "reused")
    claim_urls(connection, source_id, [each.url_id for each in saved.values()])
    return saved


def save_urls(connection: Connection, source_id: int, records: Sequence[UrlRecord]) -> dict[str, Saved]:
    """For a duplicate, the id that comes back is that of the page which it repeats."""
    old = _stored(connection, [record.url for record in records])
    latest: dict[str, UrlRecord] = {}
    for record in records:
        if _is_news(record, old.get(record.url)) and record.fetched_at >= latest.get(record.url, record).fetched_at:
            latest[record.url] = record
    last_document = connection.scalar(select(func.max(documents.c.id))) or 0
    document_ids = add_documents(connection, (r.page.document for r in latest.values() if r.page and r.state == "page"))
    last_id = connection.scalar(select(func.max(urls.c.id))) or 0
    saved = {url: Saved(row.id, "unchanged") for url, row in old.items()}
    firsts: dict[tuple[int, str], int] = {}
    rows: list[tuple[Any, ...]] = []
    history = []
    unsettled = set()
    for url, record in latest.items():
        before, page, state = old.get(url), record.page, record.state
        last_id += before is None
        url_id = twin = before.id if before else last_id
        document_id = document_ids[page.document.digest] if page and state == "page" else None
        was_page = before is not None and before.state == "page"
        is_same = before is not None and before.document_id == document_id
        if document_id and not (was_page and is_same):
            earlier = None
            if document_id <= last_document:
                unsettled.add(document_id)
                earlier = _twin(connection, url, document_id)
            twin = earlier or firsts.setdefault((document_id, family_of(url)), url_id)
            state = "page" if twin == url_id else "duplicate"
        if before and before.document_id and not is_same:
            unsettled.add(before.document_id)
            if was_page:
                history.append((url_id, record.fetched_at, before.fetched_at, before.document_id))
        saved[url] = Saved(twin, "unchanged" if is_same else "changed" if was_page else "new")
        details = (page.description, json.dumps(page.map_hints), page.packed_links) if page else ("", "[]", "[]")
        known = (record.redirect, record.settings, *record.validators, record.fetched_at)
        rows.append((url_id, url, state, document_id, *known, *details))
    insert_rows(connection, urls, rows, _REPLACE_ALL)
    insert_rows(connection, url_history, history, "DO NOTHING")
    claim_urls(connection, source_id, [row[0] for row in rows] + [each.url_id for each in saved.values()])
    settle_documents(connection, unsettled)
    return saved


def claim_urls(connection: Connection, source_id: int, url_ids: Collection[int]) -> None:
    if url_ids:
        insert_rows(connection, source_urls, ((source_id, url_id) for url_id in set(url_ids)), "DO NOTHING")
        mark_changed(connection)


def _stored(connection: Connection, wanted: Collection[str]) -> dict[str, Row[Any]]:
    columns = (urls.c.url, urls.c.id, urls.c.state, urls.c.document_id, urls.c.settings, urls.c.fetched_at)
    return {row.url: row for row in connection.execute(select(*columns).where(urls.c.url.in_(each_of(wanted))))}


def _is_news(record: UrlRecord, before: Row[Any] | None) -> bool:
    if before is None:
        # A 404 at first sight is only a failed fetch, but an imported crawl may refer to a page that has gone.
        return record.state != "gone" or record.page is not None
    if record.is_imported and record.fetched_at < before.fetched_at:
        return False
    if before.state != "page":
        return True
    # What a visitor without the login is shown says nothing about the page behind it.
    if before.settings.startswith(WITH_LOGIN) and not record.settings.startswith(WITH_LOGIN) and not record.is_imported:
        return False
    if record.state != "page":
        return record.may_replace_page
    return bool(record.page and record.page.document.chunks)


def _twin(connection: Connection, url: str, document_id: int) -> int | None:
    family = family_of(url)
    relatives = connection.execute(
        select(urls.c.id, urls.c.url).where(
            urls.c.document_id == document_id, urls.c.state == "page", func.instr(urls.c.url, family) == 1
        )
    ).all()
    return next((row.id for row in relatives if row.url != url and family_of(row.url) == family), None)
