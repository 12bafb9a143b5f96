"""What each version of a site knows of each URL: its page, its earlier pages, or why it has none."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from sqlalchemy import Connection, func, select, update

from kbstore.core.content import text_digest
from kbstore.core.specs import WITH_LOGIN, is_same_login, login_in
from kbstore.core.urls import Standing, family_of, standing
from kbstore.core.values import Page, Validators, timestamp
from kbstore.store.bulk import each_of, insert_rows
from kbstore.store.documents import add_documents, mark_changed, settle_documents
from kbstore.store.schema import url_history, urls, versions

IMPORTED = "imported"
# The facts of a page that `urls.declared` holds.
DECLARED = ("language", "version", "canonical", "alternates")
_COLUMNS = ", ".join(f"u.{column.name}" for column in urls.columns)
_REPLACE_ALL = "(id) DO UPDATE SET " + ", ".join(f"{name} = excluded.{name}" for name in urls.columns.keys()[3:])


class UrlRecord(NamedTuple):
    """What one request found."""

    url: str
    # page, redirect, noindex, unselected, gone; or detour, a redirect too weak to take a stored page out of search.
    state: str
    settings: str
    fetched_at: str
    page: Page | None = None
    redirect: str | None = None
    validators: Validators = Validators()
    depth: int = 1


class UrlRow(NamedTuple):
    """A row of `urls`, in the order of its columns."""

    id: int
    version_id: int
    url: str
    state: str
    document_id: int | None
    identity: int | None
    redirect: str | None
    settings: str
    reader: str
    etag: str | None
    last_modified: str | None
    fetched_at: str
    depth: int
    description: str
    map_hints: str
    links: str
    declared: str

    @property
    def has_login(self) -> bool:
        return self.settings.startswith(WITH_LOGIN)

    def as_applied(self) -> "UrlRow":
        return self._replace(state="redirect") if self.state == "detour" else self


class Saved(NamedTuple):
    # For a duplicate, the id of the page that it repeats.
    url_id: int
    change: str


def rows_at(connection: Connection, version_id: int | None, wanted: Collection[str]) -> dict[str, UrlRow]:
    query = f"SELECT {_COLUMNS} FROM json_each(?) w CROSS JOIN urls u ON u.url = w.value AND u.version_id = ?"
    found = connection.exec_driver_sql(query, (json.dumps(sorted(wanted)), version_id)) if wanted and version_id else ()
    return {row.url: UrlRow(*row) for row in found}


def rows_by_id(connection: Connection, ids: Sequence[int]) -> list[UrlRow]:
    """In the order given."""
    rows = {row.id: UrlRow(*row) for row in connection.execute(select(urls).where(urls.c.id.in_(each_of(ids))))}
    return [rows[each] for each in ids]


def count_pages(connection: Connection, version_id: int) -> int:
    return connection.scalar(select(func.count()).where(urls.c.version_id == version_id, urls.c.state == "page")) or 0


def distrust(connection: Connection, version_id: int) -> None:
    """Have the next crawl fetch each of a version's pages whole."""
    connection.execute(update(urls).where(urls.c.version_id == version_id).values(reader=""))


def last_fetch(connection: Connection, version_id: int) -> str | None:
    latest: str | None = connection.scalar(select(func.max(urls.c.fetched_at)).where(urls.c.version_id == version_id))
    return latest


def addresses_of(connection: Connection, version_id: int) -> Iterator[tuple[str, int]]:
    """Every URL that a version knows, with its depth; also those that have gone, since they may return."""
    yield from connection.execute(
        select(urls.c.url, urls.c.depth).where(urls.c.version_id == version_id).order_by(urls.c.id)
    )


def as_rows(connection: Connection, records: Sequence[UrlRecord]) -> list[UrlRow]:
    """Stores their documents, out of default search until `put_rows` has placed them."""
    ids = add_documents(connection, (each.page.document for each in records if each.page and each.state == "page"))
    rows = []
    for url, state, settings, fetched_at, page, redirect, validators, depth in records:
        document = page.document if page and state == "page" else None
        held = (ids[document.digest], page_identity(page)) if page and document else (None, None)
        facts = _facts(page) if page else ("", "[]", "[]", "{}")
        reader = page.reader if page else ""
        rows.append(
            UrlRow._make((0, 0, url, state, *held, redirect, settings, reader, *validators, fetched_at, depth, *facts))
        )
    return rows


def _facts(page: Page) -> tuple[str, str, str, str]:
    declared = {name: value for name in DECLARED if (value := getattr(page, name))}
    return page.description, json.dumps(page.map_hints), page.packed_links, json.dumps(declared)


def page_identity(page: Page) -> int:
    """The text is part of it, so a canonical link joins only pages that say the same."""
    return identity_of(page.canonical or page.url, page.document.text_digest)


def standing_of(url: str, declared: str) -> Standing:
    return standing(url, json.loads(declared).get("canonical"))


def identity_of(url: str, digest_of_text: int) -> int:
    return text_digest(f"{family_of(url)} {digest_of_text}")


def is_news(new: UrlRow, before: UrlRow | None, *, is_imported: bool = False, force: bool = False) -> bool:
    if before is None:
        return True
    # What a visitor without the login is shown says nothing about the page behind it.
    has_its_login = new.has_login and (force or is_same_login(login_in(before.settings), login_in(new.settings)))
    if before.has_login and before.state == "page" and not has_its_login:
        return False
    # A fetched page is newer than one from a clock that runs fast.
    return new.fetched_at >= before.fetched_at or (not is_imported and before.fetched_at > timestamp())


def change_of(new: UrlRow, before: UrlRow | None) -> str:
    if before and before.state == "page":
        is_reread = new.identity == before.identity and new.reader != before.reader
        return (
            "unchanged"
            if new.document_id == before.document_id or is_reread
            else "changed"
            if new.document_id
            else "removed"
        )
    return "unchanged" if before and new.identity == before.identity else "new"


def put_rows(connection: Connection, version_id: int, rows: Iterable[UrlRow]) -> dict[str, Saved]:
    """Write rows into a version or a draft. Which of them are duplicates is decided here."""
    given = list(rows)
    latest = {row.url: row for row in sorted(given, key=lambda row: row.fetched_at)}
    if not latest:
        return {}
    old = rows_at(connection, version_id, latest)
    version = connection.execute(select(versions).where(versions.c.id == version_id)).one()
    if version.staging_for:
        # An import may list a page twice, and the older one last.
        latest = {
            url: old[url] if url in old and old[url].fetched_at > row.fetched_at else row for url, row in latest.items()
        }
    last_id = connection.scalar(select(func.max(urls.c.id))) or 0
    new_ids = count(last_id + 1)
    numbered = [
        row._replace(id=old[url].id if url in old else next(new_ids), version_id=version_id)
        for url, row in latest.items()
    ]
    rivals = _rivals(connection, version_id, latest)
    originals = _originals([*rivals, *numbered])
    saved, written = {}, []
    for row in numbered:
        original = originals[row.identity] if row.identity else row
        if row.identity:
            row = row._replace(state="page" if original.id == row.id else "duplicate", document_id=original.document_id)
        saved[row.url] = Saved(original.id, change_of(row, old.get(row.url)))
        written.append(row)
    insert_rows(connection, urls, written, _REPLACE_ALL)
    for row in (*rivals, *old.values()):
        if row.state == "page" and row.identity in originals and _is_displaced(row, originals[row.identity], latest):
            _give_way(connection, row, originals[row.identity])
    if version.staging_for is None:
        _keep_history(connection, [(old[row.url], row) for row in written if row.url in old])
    touched = {row.document_id for row in (*old.values(), *given, *rivals) if row.document_id}
    # Outside a default version, being placed changes no document's state.
    settle_documents(connection, touched if version.is_default else touched - {row.document_id for row in written})
    mark_changed(connection)
    return saved


def _rivals(connection: Connection, version_id: int, new: dict[str, UrlRow]) -> list[UrlRow]:
    """The stored pages that one of these rows repeats."""
    identities = each_of({row.identity for row in new.values() if row.identity})
    found = connection.execute(
        select(urls).where(urls.c.version_id == version_id, urls.c.state == "page", urls.c.identity.in_(identities))
    )
    return [UrlRow(*row) for row in found if row.url not in new]


def _originals(rows: Iterable[UrlRow]) -> dict[int, UrlRow]:
    """By identity, the row that stands for the others, in whichever order they came."""
    best: dict[int, UrlRow] = {}
    for row in rows:
        if row.identity and (other := best.setdefault(row.identity, row)) is not row:
            best[row.identity] = min(other, row, key=lambda each: standing_of(each.url, each.declared))
    return best


def _is_displaced(page: UrlRow, original: UrlRow, new: dict[str, UrlRow]) -> bool:
    return page.id != original.id and new.get(page.url, page).identity == page.identity


def _give_way(connection: Connection, page: UrlRow, better: UrlRow) -> None:
    alike = (urls.c.version_id == better.version_id, urls.c.state.in_(("page", "duplicate")), urls.c.id != better.id)
    demote = update(urls).where(*alike, urls.c.identity == better.identity)
    connection.execute(demote.values(state="duplicate", document_id=better.document_id))
    connection.exec_driver_sql("UPDATE crawl_pages SET url_id = ? WHERE url_id = ?", (better.id, page.id))


def as_originals(connection: Connection, saved: dict[str, Saved]) -> dict[str, Saved]:
    """For pages that may have given way since they were saved."""
    query = (
        "SELECT d.id, p.id FROM json_each(?) j CROSS JOIN urls d ON d.id = j.value AND +d.state = 'duplicate' "
        "CROSS JOIN urls p ON p.version_id = d.version_id AND p.state = 'page' AND p.identity = d.identity"
    )
    moved: dict[int, int] = dict(
        connection.exec_driver_sql(query, (json.dumps([each.url_id for each in saved.values()]),)).all()
    )
    return {url: each._replace(url_id=moved.get(each.url_id, each.url_id)) for url, each in saved.items()}


def _keep_history(connection: Connection, pairs: list[tuple[UrlRow, UrlRow]]) -> None:
    # The same text from another reader is no earlier version of the page.
    replaced = [
        (before, row)
        for before, row in pairs
        if before.state == "page"
        and before.document_id != row.document_id
        and (before.identity != row.identity or (before.reader == row.reader and row.state == "page"))
    ]
    entries = ((row.id, row.fetched_at, before.fetched_at, before.document_id) for before, row in replaced)
    insert_rows(connection, url_history, entries, "DO NOTHING")


def masked_pages(connection: Connection, crawl_id: int, limit: int) -> dict[str, int]:
    """How many secrets were masked in each of a crawl's pages that held any."""
    query = (
        "SELECT url, masked FROM documents d CROSS JOIN urls u ON d.id = document_id "
        "CROSS JOIN crawl_pages ON u.id = url_id WHERE +crawl_id = ? AND masked > 0 ORDER BY position LIMIT ?"
    )
    return dict(connection.exec_driver_sql(query, (crawl_id, limit)).all())
