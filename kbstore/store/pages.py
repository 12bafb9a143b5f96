"""The rows of `urls`: what each version of a site knows of each URL, with the URL's earlier pages."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select, true, update

from kbstore.core.duplicates import SPHINX_SOURCES, page_identity
from kbstore.core.specs import WITH_LOGIN
from kbstore.core.url_rows import Saved, Trust, UrlRecord, UrlRow, UrlState
from kbstore.core.values import Page, timestamp
from kbstore.errors import StoreError
from kbstore.store.bulk import batches, each_of, id_list, insert_rows
from kbstore.store.documents import add_documents, mark_changed, settle_documents
from kbstore.store.schema import crawl_pages, documents, url_history, urls, versions

# The facts of a page that `urls.declared` holds.
DECLARED = ("language", "version", "canonical", "alternates")
_COLUMNS = ", ".join(f"u.{column.name}" for column in urls.columns)
_REPLACE_ALL = "(id) DO UPDATE SET " + ", ".join(f"{name} = excluded.{name}" for name in urls.columns.keys()[3:])
_IS_PAGE = urls.c.state == UrlState.PAGE
# Finds the rows `u` of the version `?1` in the file's own order. The version's index would give them in the order of
# their hashes, which on a large site means a read from disk for each row.
_OF_VERSION = (
    "+u.version_id = ?1 AND u.id BETWEEN "
    "(SELECT min(id) FROM urls WHERE version_id = ?1) AND (SELECT max(id) FROM urls WHERE version_id = ?1)"
)


def url_row(columns: Sequence[Any]) -> UrlRow:
    """From a result that starts with the table's columns."""
    row = UrlRow._make(columns[: len(UrlRow._fields)])
    try:
        return row._replace(state=UrlState(row.state), trust=Trust(row.trust))
    except ValueError as error:
        raise StoreError(f"the stored row for {row.url} is damaged ({error})") from None


def rows_where(connection: Connection, *conditions: ColumnElement[bool]) -> list[UrlRow]:
    return list(map(url_row, connection.execute(select(urls).where(*conditions))))


def rows_at(connection: Connection, version_id: int | None, wanted: Collection[str]) -> dict[str, UrlRow]:
    query = f"SELECT {_COLUMNS} FROM json_each(?) w CROSS JOIN urls u ON u.url = w.value AND u.version_id = ?"
    found = connection.exec_driver_sql(query, (json.dumps(sorted(wanted)), version_id)) if wanted and version_id else ()
    return {row.url: url_row(row) for row in found}


def rows_by_id(connection: Connection, ids: Sequence[int]) -> list[UrlRow]:
    """In the order given."""
    rows = {row.id: row for row in rows_where(connection, urls.c.id.in_(each_of(ids)))}
    return [rows[each] for each in ids]


def with_identities(connection: Connection, version_id: int, identities: Collection[int]) -> list[UrlRow]:
    return rows_where(connection, urls.c.version_id == version_id, _IS_PAGE, urls.c.identity.in_(each_of(identities)))


def markdown_pages(connection: Connection, version_id: int) -> Iterator[UrlRow]:
    return _scan(connection, version_id, "state = 'page' AND (url LIKE '%.md' OR url LIKE '%.mdx')")


def sphinx_sources(connection: Connection, version_id: int) -> Iterator[UrlRow]:
    return _scan(connection, version_id, f"identity IS NOT NULL AND instr(url, '{SPHINX_SOURCES}')")


def _scan(connection: Connection, version_id: int, condition: str) -> Iterator[UrlRow]:
    """A version's rows that meet an SQL condition. They may be changed along the way."""
    query = f"SELECT id FROM urls u WHERE {_OF_VERSION} AND {condition}"
    for batch in batches(id_list(connection.exec_driver_sql(query, (version_id,)).scalars()), 200):
        yield from rows_by_id(connection, batch)


def with_other_canonical(connection: Connection, version_id: int) -> list[Sequence[int]]:
    """The ids of each page and of its canonical page, if that is not much shorter and does not name a third."""
    query = f"""
        SELECT u.id, p.id FROM urls u
        CROSS JOIN urls p ON p.url = nullif(json_extract(u.declared, '$.canonical'), u.url) AND p.version_id = ?1
        JOIN documents ud ON ud.id = u.document_id JOIN documents pd ON pd.id = p.document_id
        WHERE {_OF_VERSION} AND u.state = 'page' AND ud.length < 1.5 * pd.length
        AND coalesce(json_extract(p.declared, '$.canonical'), p.url) = p.url ORDER BY p.id
    """
    return list(connection.exec_driver_sql(query, (version_id,)))


def longest_pages(connection: Connection, version_id: int, share: float) -> list[Sequence[int]]:
    """The id and length of each page that has this share of its version's text, shortest first."""
    ours = f"FROM urls u CROSS JOIN documents d ON d.id = document_id WHERE {_OF_VERSION} AND u.state = 'page'"
    query = f"SELECT u.id, length {ours} AND length >= ?2 * (SELECT sum(length) {ours}) ORDER BY length, identity"
    return list(connection.exec_driver_sql(query, (version_id, share)))


def pages_shorter_than(connection: Connection, version_id: int, length: int) -> Iterator[UrlRow]:
    ours = (urls.c.version_id == version_id, _IS_PAGE, documents.c.length < length)
    return map(url_row, connection.execute(select(urls).join(documents).where(*ours).order_by(urls.c.url)))


def count_pages(connection: Connection, version_id: int) -> int:
    return connection.scalar(select(func.count()).where(urls.c.version_id == version_id, _IS_PAGE)) or 0


def last_fetch(connection: Connection, version_id: int) -> str | None:
    latest: str | None = connection.scalar(select(func.max(urls.c.fetched_at)).where(urls.c.version_id == version_id))
    return latest


def addresses_of(connection: Connection, version_id: int) -> Iterator[tuple[str, int]]:
    """Every URL that a version knows, with its depth. Those that have gone are included, since they may return."""
    yield from connection.execute(
        select(urls.c.url, urls.c.depth).where(urls.c.version_id == version_id).order_by(urls.c.id)
    )


def masked_pages(connection: Connection, crawl_id: int, limit: int) -> dict[str, int]:
    """How many secrets were masked in each of a crawl's pages that held any."""
    query = (
        "SELECT url, masked FROM documents d CROSS JOIN urls u ON d.id = document_id "
        "CROSS JOIN crawl_pages ON u.id = url_id WHERE +crawl_id = ? AND masked > 0 ORDER BY position LIMIT ?"
    )
    return dict(connection.exec_driver_sql(query, (crawl_id, limit)).all())


def distrust(connection: Connection, version_id: int) -> None:
    """Have the next crawl fetch each of a version's pages whole."""
    connection.execute(update(urls).where(urls.c.version_id == version_id).values(trust=Trust.NONE))


def mark_checked(connection: Connection, version_id: int, checked: Collection[str]) -> None:
    """The site has just called these URLs unchanged."""
    chosen = (urls.c.url.in_(each_of(checked)), urls.c.version_id + 0 == version_id)
    connection.execute(update(urls).where(*chosen).values(fetched_at=timestamp()))


def as_rows(connection: Connection, records: Sequence[UrlRecord]) -> list[UrlRow]:
    """Stores the records' documents. They stay out of default search until their rows are written."""
    documents = (each.page.document for each in records if each.page and each.state is UrlState.PAGE)
    ids = add_documents(connection, documents)
    rows = []
    for url, state, settings, fetched_at, page, redirect, validators, depth in records:
        held = (ids[page.document.digest], page_identity(page)) if page and state is UrlState.PAGE else (None, None)
        facts = _facts(page) if page else ("", "[]", "[]", "{}")
        reader = page.reader if page else ""
        # No reader has seen the source of an imported page.
        trust = Trust.NONE if page and not reader else Trust.FULL
        values = (url, state, *held, redirect, settings, reader, *validators, fetched_at, depth, *facts, trust)
        rows.append(UrlRow._make((0, 0, *values)))
    return rows


def _facts(page: Page) -> tuple[str, str, str, str]:
    declared = {name: value for name in DECLARED if (value := getattr(page, name))}
    return page.description, json.dumps(page.map_hints), page.packed_links, json.dumps(declared)


def put_rows(
    connection: Connection, version_id: int, rows: Sequence[UrlRow], before: Mapping[str, UrlRow]
) -> dict[str, int]:
    """Write rows in place of those that `before` has for their URLs, and give each URL's id.

    The caller must settle the documents of both afterwards.
    """
    if not rows:
        return {}
    new_ids = count((connection.scalar(select(func.max(urls.c.id))) or 0) + 1)
    ids = {row.url: before[row.url].id if row.url in before else next(new_ids) for row in rows}
    insert_rows(connection, urls, ((ids[row.url], version_id, *row[2:]) for row in rows), _REPLACE_ALL)
    replaced = [(before[row.url], row) for row in rows if row.url in before and before[row.url].is_page]
    for old, row in replaced:
        if row.state is UrlState.DUPLICATE and row.identity == old.identity:
            _follow_original(connection, old)
    if replaced and connection.scalar(select(versions.c.staging_for).where(versions.c.id == version_id)) is None:
        earlier = ((old, row) for old, row in replaced if _is_earlier_version(old, row))
        entries = ((old.id, row.fetched_at, old.fetched_at, old.document_id) for old, row in earlier)
        insert_rows(connection, url_history, entries, "DO NOTHING")
    mark_changed(connection)
    return ids


def _is_earlier_version(old: UrlRow, row: UrlRow) -> bool:
    """The same text is not one, if it only came from another reader or is now stored under another URL."""
    is_same_text = old.identity == row.identity and (old.reader != row.reader or not row.is_page)
    return old.document_id != row.document_id and not is_same_text


def _follow_original(connection: Connection, former: UrlRow) -> None:
    """A page has become a duplicate. Its own duplicates and its crawls now refer to the new original."""
    alike = (urls.c.version_id == former.version_id, urls.c.identity == former.identity)
    original = rows_where(connection, *alike, _IS_PAGE)[0]
    may_follow = urls.c.settings.startswith(WITH_LOGIN) if original.has_login else true()
    duplicates = update(urls).where(*alike, urls.c.state == UrlState.DUPLICATE, may_follow)
    connection.execute(duplicates.values(document_id=original.document_id))
    connection.exec_driver_sql("UPDATE crawl_pages SET url_id = ? WHERE url_id = ?", (original.id, former.id))


def as_originals(connection: Connection, saved: Mapping[str, Saved]) -> dict[str, Saved]:
    """Replace the id of each duplicate with that of its page."""
    query = (
        "SELECT d.id, p.id FROM json_each(?) j CROSS JOIN urls d ON d.id = j.value AND +d.state = 'duplicate' "
        "CROSS JOIN urls p ON p.version_id = d.version_id AND p.state = 'page' AND p.identity = d.identity"
    )
    moved: dict[int, int] = dict(
        connection.exec_driver_sql(query, (json.dumps([each.url_id for each in saved.values()]),)).all()
    )
    return {url: Saved(moved.get(url_id, url_id), change) for url, (url_id, change) in saved.items()}


def join_copies(
    connection: Connection, crawl_id: int, pairs: Sequence[tuple[UrlRow, UrlRow]], *, keeps_text: bool, may_return: bool
) -> set[int]:
    """Make the first of each pair a duplicate of the second, though their texts are not equal.

    A copy that `may_return` is fetched whole when it is next wanted, since its own text is no longer stored.
    Gives the ids of the crawls that may now have fewer pages.
    """
    shrunk: set[int] = set()
    for copy, page in pairs:
        document_id = copy.document_id if keeps_text else page.document_id
        # A crawl that reuses the copy computes its identity from the canonical URL, so it must name the page's.
        declared = json.dumps({"canonical": json.loads(page.declared).get("canonical", page.url)})
        values = {"identity": page.identity, "document_id": document_id, "declared": declared}
        values["trust"] = Trust.NONE if may_return else copy.trust
        connection.execute(update(urls).where(urls.c.id == copy.id).values(state=UrlState.DUPLICATE, **values))
        # The copy's own duplicates would be left without a page.
        alike = (urls.c.version_id == copy.version_id, urls.c.identity == copy.identity)
        connection.execute(update(urls).where(*alike, urls.c.state == UrlState.DUPLICATE).values(values))
        shrunk.update(connection.scalars(select(crawl_pages.c.crawl_id).where(crawl_pages.c.url_id == copy.id)))
        connection.exec_driver_sql(
            "DELETE FROM crawl_pages WHERE url_id = ? "
            "AND crawl_id IN (SELECT crawl_id FROM crawl_pages WHERE url_id = ?)",
            (copy.id, page.id),
        )
        connection.exec_driver_sql("UPDATE crawl_pages SET url_id = ? WHERE url_id = ?", (page.id, copy.id))
        connection.exec_driver_sql(
            "UPDATE frontier SET state = 'skipped', reason = ? WHERE crawl_id = ? AND url = ?",
            ("copy" if may_return else "duplicate", crawl_id, copy.url),
        )
    settle_documents(connection, {copy.document_id for copy, _ in pairs if copy.document_id})
    mark_changed(connection)
    return shrunk
