"""Crawls, and what they have stored."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, NamedTuple
from uuid import uuid4

from sqlalchemy import Connection, Row, delete, func, insert, select, update

from kbstore.core.advice import Advice, Remedy
from kbstore.core.duplicates import Preference, preference_of
from kbstore.core.specs import CrawlSettings, SiteSpec
from kbstore.core.url_rows import Change, Saved
from kbstore.core.urls import folder_of
from kbstore.core.values import Attempt, CrawlVerdict, SiteMap, is_recent, timestamp
from kbstore.errors import CrawlError, NotFoundError, StoreError
from kbstore.store import sources
from kbstore.store.bulk import insert_rows
from kbstore.store.database import Database
from kbstore.store.schema import (
    crawl_notes,
    crawl_pages,
    crawls,
    documents,
    fetches,
    frontier,
    rounds,
    site_maps,
    terms,
    urls,
)

METRICS = ("confidence", "coverage", "consistency", "saturation")
# A crawl that finds no stored page unchanged among this many may be reading an interstitial.
_FIRST_PAGES = 200


class CrawlKind(StrEnum):
    CRAWL = "crawl"
    DIGEST = "digest"
    REFRESH = "refresh"
    IMPORT = "import"

    @property
    def revisits_all(self) -> bool:
        """It asks the site about every stored page, however recent, and shows none of its changes until it ends."""
        return self is CrawlKind.REFRESH

    @property
    def sets_scope(self) -> bool:
        """The user said where it starts and how far it goes, so its version is refreshed that far from then on."""
        return self in (CrawlKind.CRAWL, CrawlKind.DIGEST)


class CacheScope(NamedTuple):
    """Where a crawl looks for stored pages."""

    # None until the start page has shown which version the crawl belongs to.
    version_id: int | None
    # A page is reused only by a crawl that would have read it the same way. None takes any.
    settings: str | None
    may_borrow: bool


class CrawledPage(NamedTuple):
    url: str
    new_terms: int | None = None
    chosen_because: str | None = None


@dataclass(frozen=True)
class Crawl:
    id: int
    uid: str
    source_id: int
    # These two are None until the start page has been read.
    version_id: int | None
    scope: str | None
    kind: CrawlKind
    start_url: str
    query: str | None
    strategy: str | None
    settings: CrawlSettings
    status: str
    stop_reason: str | None
    error: str | None
    started_at: str
    finished_at: str | None
    verdict: CrawlVerdict | None
    advice: tuple[Advice, ...]

    @property
    def cache_scope(self) -> CacheScope:
        settings = self.settings
        return CacheScope(self.version_id, settings.way_of_reading, may_borrow=not (settings.login or settings.label))

    @property
    def spec(self) -> SiteSpec:
        assert self.scope
        limits = self.settings.adaptive
        is_whole = self.kind is CrawlKind.CRAWL and (limits.max_pages is None or self.stop_reason == "no_links")
        depth = limits.max_depth if is_whole else None
        settings = self.settings
        return SiteSpec(self.start_url, self.scope, settings.fetch, settings.login, is_whole, depth, settings.variant)


def _crawl(row: Row[Any]) -> Crawl:
    values = row._asdict()
    try:
        values["kind"] = CrawlKind(row.kind)
        values["verdict"] = row.verdict and CrawlVerdict.from_json(row.verdict)
        values["advice"] = tuple(Advice(Remedy(remedy), str(url)) for remedy, url in json.loads(row.advice))
    except (ValueError, LookupError, TypeError):
        raise StoreError(f"the stored kind, verdict or advice of crawl {row.id} is damaged") from None
    return Crawl(settings=CrawlSettings.from_json(values.pop("config")), **values)


def create_crawl(
    connection: Connection, kind: CrawlKind, start_url: str, settings: CrawlSettings, **values: Any
) -> Crawl:
    """Until the start page has shown the scope, the crawl is filed under its name, or the start URL's folder."""
    if "source_id" not in values:
        folder = folder_of(start_url)
        values["source_id"] = sources.ensure_source(
            connection, settings.name or sources.site_name(folder), "web", folder
        )
    values = {"uid": uuid4().hex, "status": "running", "started_at": timestamp()} | values
    statement = insert(crawls).values(kind=kind, start_url=start_url, config=settings.to_json(), **values)
    return find_crawl(connection, connection.execute(statement).lastrowid)


def update_crawl(connection: Connection, crawl: Crawl, **values: Any) -> Crawl:
    """Gives the crawl as it now is. Its settings keep the private values that are never stored."""
    updated = replace(crawl, **values)
    if "settings" in values:
        values["config"] = values.pop("settings").to_json()
    if values.get("verdict"):
        values["verdict"] = values["verdict"].to_json()
    if "advice" in values:
        values["advice"] = json.dumps(values["advice"])
    connection.execute(update(crawls).where(crawls.c.id == crawl.id).values(values))
    return updated


def all_crawls(connection: Connection) -> list[Crawl]:
    return [_crawl(row) for row in connection.execute(select(crawls).order_by(crawls.c.id))]


def find_crawl(connection: Connection, crawl_id: int) -> Crawl:
    row = connection.execute(select(crawls).where(crawls.c.id == crawl_id)).first() if abs(crawl_id) < 2**62 else None
    if row is None:
        newest = connection.scalar(select(func.max(crawls.c.id)))
        raise NotFoundError(f"there is no crawl {crawl_id}" + (f"; the newest is {newest}" if newest else ""))
    return _crawl(row)


def crawl_to_resume(connection: Connection) -> Crawl:
    """The newest unfinished crawl, or else the newest. One whose start page failed may be a typo, and comes last."""
    never_began = (crawls.c.status == "failed") & crawls.c.scope.is_(None)
    has_ended = (crawls.c.status == "finished") | crawls.c.stop_reason.is_not_distinct_from("refused")
    order = (never_began, has_ended, crawls.c.id.desc())
    row = connection.execute(select(crawls).order_by(*order).limit(1)).first()
    if row is None:
        raise NotFoundError("there is no crawl to resume")
    return _crawl(row)


def follows_a_digest(connection: Connection, crawl_id: int, scope: str) -> bool:
    """Whether an earlier question was put to the same part of a site."""
    earlier = select(crawls.c.scope).where(crawls.c.id < crawl_id, crawls.c.query.is_not(None), crawls.c.scope != "")
    return any(each.startswith(scope) or scope.startswith(each) for each in connection.scalars(earlier))


@contextmanager
def running(database: Database, crawl_id: int) -> Iterator[None]:
    with database.lock(f"crawl-{crawl_id}", wait=False) as acquired:
        if not acquired:
            raise CrawlError(f"crawl {crawl_id} is already running in another process")
        yield


def is_running(database: Database, crawl: Crawl) -> bool:
    """The stored status still says `running` after a kill."""
    return crawl.status == "running" and database.is_locked(f"crawl-{crawl.id}")


def mark_all_stopped(connection: Connection) -> None:
    """For a copy of the file, in which nothing runs."""
    connection.execute(update(crawls).where(crawls.c.status == "running").values(status="interrupted"))


def progress_of(connection: Connection, crawl_id: int) -> tuple[int, int]:
    """The number of rounds, and of pages."""
    query = select(func.max(rounds.c.number), func.sum(rounds.c.pages)).where(rounds.c.crawl_id == crawl_id)
    number, pages = connection.execute(query).one()
    return number or 0, pages or 0


def depth_reached(connection: Connection, crawl_id: int) -> int:
    """How many links from the start page its deepest page lies."""
    done = (frontier.c.crawl_id == crawl_id, frontier.c.state == "done", ~frontier.c.is_map)
    return connection.scalar(select(func.max(frontier.c.depth)).where(*done)) or 0


def recount_rounds(connection: Connection, crawl_id: int) -> None:
    connection.exec_driver_sql("UPDATE rounds SET pages = 0 WHERE crawl_id = ?", (crawl_id,))
    connection.exec_driver_sql(
        "UPDATE rounds SET pages = p.total FROM (SELECT round, count(*) AS total FROM crawl_pages "
        "WHERE crawl_id = ?1 GROUP BY round) p WHERE crawl_id = ?1 AND number = p.round",
        (crawl_id,),
    )


def add_round(
    connection: Connection,
    crawl_id: int,
    number: int,
    pages: Sequence[CrawledPage],
    saved: Mapping[str, Saved],
    verdict: CrawlVerdict | None,
) -> None:
    last = connection.scalar(select(func.max(crawl_pages.c.position)).where(crawl_pages.c.crawl_id == crawl_id)) or 0
    rows = ((crawl_id, at, number, *saved[url], *details) for at, (url, *details) in enumerate(pages, last + 1))
    insert_rows(connection, crawl_pages, rows)
    metrics = (getattr(verdict, name, None) for name in METRICS)
    insert_rows(connection, rounds, [(crawl_id, number, len(pages), *metrics, timestamp())])


def add_attempts(connection: Connection, crawl_id: int, round_number: int, attempts: Iterable[Attempt]) -> None:
    insert_rows(connection, fetches, ((crawl_id, round_number, *attempt) for attempt in attempts))


def move_pages(connection: Connection, moves: Mapping[int, Saved]) -> None:
    """Have crawls refer to applied rows in place of the staged ones, whose ids are the keys."""
    if rows := [(*saved, staged_id) for staged_id, saved in moves.items()]:
        connection.exec_driver_sql("UPDATE crawl_pages SET url_id = ?, outcome = ? WHERE url_id = ?", rows)


def began_with_intact_page(connection: Connection, crawl_id: int) -> bool:
    first = (crawl_pages.c.crawl_id == crawl_id, crawl_pages.c.position <= _FIRST_PAGES)
    intact = select(crawl_pages).where(*first, crawl_pages.c.outcome.in_((Change.UNCHANGED, Change.REUSED)))
    return connection.execute(intact.limit(1)).first() is not None


def has_changes(connection: Connection, crawl_id: int) -> bool:
    """Whether any of its pages is other than unchanged."""
    query = select(crawl_pages).where(crawl_pages.c.crawl_id == crawl_id, crawl_pages.c.outcome != Change.UNCHANGED)
    return connection.execute(query.limit(1)).first() is not None


def count_added(connection: Connection, crawl: Crawl) -> int:
    """The new pages that it has put straight into its version."""
    ours = (crawl_pages.c.crawl_id == crawl.id, urls.c.version_id == crawl.version_id)
    query = select(func.count()).select_from(crawl_pages.join(urls)).where(*ours, crawl_pages.c.outcome == Change.NEW)
    return connection.scalar(query) or 0


def pages_of(connection: Connection, crawl_id: int) -> Iterator[Row[Any]]:
    """A crawl's pages in order, without their text."""
    yield from connection.execute(
        select(crawl_pages, urls.c.url, documents.c.length)
        .select_from(crawl_pages.join(urls).outerjoin(documents))
        .where(crawl_pages.c.crawl_id == crawl_id)
        .order_by(crawl_pages.c.position)
    )


def preferred_urls(connection: Connection, crawl: Crawl, identities: Sequence[int]) -> dict[int, Preference]:
    """For those of the identities that the crawl has a page of, stored or staged, the URL that stands for it."""
    rows = connection.exec_driver_sql(
        """
        SELECT identity, url, json_extract(declared, '$.canonical') FROM versions v CROSS JOIN json_each(?1) wanted
        CROSS JOIN urls u ON version_id = v.id AND state = 'page' AND identity = wanted.value
        WHERE (v.id = ?2 OR staging_for = ?3)
        AND EXISTS (SELECT 1 FROM crawl_pages WHERE url_id = u.id AND +crawl_id = ?4)
        """,
        (json.dumps(identities), crawl.version_id, crawl.uid, crawl.id),
    )
    return {identity: preference_of(url, canonical) for identity, url, canonical in rows}


def terms_of(connection: Connection, crawl_id: int) -> dict[str, tuple[int, int]]:
    return {row.term: (row.tf, row.df) for row in connection.execute(select(terms).where(terms.c.crawl_id == crawl_id))}


def save_terms(connection: Connection, crawl_id: int, counts: Iterable[tuple[str, int, int]]) -> None:
    rows = ((crawl_id, *row) for row in counts)
    insert_rows(connection, terms, rows, "DO UPDATE SET tf = excluded.tf, df = excluded.df")


def notes_of(connection: Connection, crawl_id: int) -> dict[str, Any]:
    rows = connection.execute(select(crawl_notes).where(crawl_notes.c.crawl_id == crawl_id))
    return {row.name: json.loads(row.value) for row in rows}


def save_notes(connection: Connection, crawl_id: int, notes: dict[str, Any]) -> None:
    rows = ((crawl_id, name, json.dumps(value)) for name, value in notes.items())
    insert_rows(connection, crawl_notes, rows, "DO UPDATE SET value = excluded.value")


def clear_notes(connection: Connection, crawl_id: int) -> None:
    connection.execute(delete(crawl_notes).where(crawl_notes.c.crawl_id == crawl_id))


def save_maps(connection: Connection, version_id: int | None, maps: Mapping[str, SiteMap]) -> None:
    rows = ((version_id, url, timestamp(), json.dumps(vars(each), separators=(",", ":"))) for url, each in maps.items())
    replacing = "DO UPDATE SET fetched_at = excluded.fetched_at, content = excluded.content"
    insert_rows(connection, site_maps, rows, replacing)


def stored_map(connection: Connection, version_id: int | None, url: str, *, of_any_age: bool) -> SiteMap | None:
    row = connection.execute(
        select(site_maps).where(site_maps.c.version_id == version_id, site_maps.c.url == url)
    ).first()
    return SiteMap(**json.loads(row.content)) if row and (of_any_age or is_recent(row.fetched_at)) else None
