"""Crawls and their rounds."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import uuid4

from sqlalchemy import Connection, Row, delete, func, insert, select, update

from kbstore.errors import CrawlError, NotFoundError
from kbstore.store import frontier, sources
from kbstore.store.bulk import insert_rows
from kbstore.store.database import Database
from kbstore.store.pages import Saved, UrlRecord, claim_urls, confirm_pages, save_urls
from kbstore.store.schema import crawl_notes, crawl_pages, crawls, documents, fetches, rounds, site_maps, terms, urls
from kbstore.store.schema import sources as source_table
from kbstore.urls import folder_of
from kbstore.values import Attempt, Lead, SiteMap, is_recent, timestamp

METRICS = ("confidence", "coverage", "consistency", "saturation")


@dataclass
class Crawl:
    id: int
    uid: str
    source_id: int
    kind: str
    start_url: str
    scope: str | None
    query: str | None
    strategy: str | None
    config: dict[str, Any]
    status: str
    stop_reason: str | None
    error: str | None
    started_at: str
    finished_at: str | None
    verdict: dict[str, Any] | None


class CrawledPage(NamedTuple):
    url: str
    new_terms: int | None = None
    chosen_because: str | None = None


@dataclass
class Round:
    """All that one round adds to the file."""

    number: int
    first_position: int
    # Set by the round that stores the start page.
    scope: str | None = None
    records: list[UrlRecord] = field(default_factory=list)
    confirmed: dict[str, bool] = field(default_factory=dict)
    pages: list[CrawledPage] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    new_leads: list[Lead] = field(default_factory=list)
    changed_leads: list[Lead] = field(default_factory=list)
    term_counts: list[tuple[str, int, int]] = field(default_factory=list)
    verdict: dict[str, Any] | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    maps: dict[str, SiteMap] = field(default_factory=dict)


def _crawl(row: Row[Any]) -> Crawl:
    return Crawl(**row._asdict() | {"config": json.loads(row.config), "verdict": json.loads(row.verdict or "null")})


def create_crawl(connection: Connection, kind: str, start_url: str, config: dict[str, Any], **values: Any) -> Crawl:
    """Until the start page has shown the scope, the crawl is filed under the start URL's folder."""
    source_id = sources.ensure_web_source(connection, values.get("scope") or folder_of(start_url))
    values = {"uid": uuid4().hex, "status": "running", "started_at": timestamp()} | values
    statement = insert(crawls).values(source_id=source_id, kind=kind, start_url=start_url, config=json.dumps(config))
    return _crawl(connection.execute(statement.values(values).returning(crawls)).one())


def update_crawl(connection: Connection, crawl: Crawl, **values: Any) -> None:
    vars(crawl).update(values)
    encoded = {name: json.dumps(value) if isinstance(value, dict) else value for name, value in values.items()}
    connection.execute(update(crawls).where(crawls.c.id == crawl.id).values(encoded))


def all_crawls(connection: Connection) -> list[Crawl]:
    return [_crawl(row) for row in connection.execute(select(crawls).order_by(crawls.c.id))]


def find_crawl(connection: Connection, crawl_id: int) -> Crawl:
    row = connection.execute(select(crawls).where(crawls.c.id == crawl_id)).first() if abs(crawl_id) < 2**62 else None
    if row is None:
        raise NotFoundError(f"there is no crawl {crawl_id}; `kbstore status` lists the crawls")
    return _crawl(row)


def crawl_to_resume(connection: Connection) -> Crawl:
    """The newest unfinished crawl, or else the newest. One whose start page failed, a typo perhaps, comes last."""
    never_began = (crawls.c.status == "failed") & crawls.c.scope.is_(None)
    order = (never_began, crawls.c.status == "finished", crawls.c.id.desc())
    row = connection.execute(select(crawls).order_by(*order).limit(1)).first()
    if row is None:
        raise NotFoundError("there is no crawl to resume")
    return _crawl(row)


@contextmanager
def running(database: Database, crawl_id: int) -> Iterator[None]:
    with database.lock(f"crawl-{crawl_id}", lambda: True) as acquired:
        if not acquired:
            raise CrawlError(f"crawl {crawl_id} is already running in another process")
        yield


def is_running(database: Database, crawl: Crawl) -> bool:
    """The stored status still says `running` after a kill."""
    if crawl.status != "running" or not database.lock_path(f"crawl-{crawl.id}").exists():
        return False
    with database.lock(f"crawl-{crawl.id}", lambda: True) as acquired:
        return not acquired


def mark_all_stopped(connection: Connection) -> None:
    """For a copy of the file, in which nothing runs."""
    connection.execute(update(crawls).where(crawls.c.status == "running").values(status="interrupted"))


def progress_of(connection: Connection, crawl_id: int) -> tuple[int, int]:
    """The number of rounds, and of pages."""
    query = select(func.max(rounds.c.number), func.sum(rounds.c.pages)).where(rounds.c.crawl_id == crawl_id)
    number, pages = connection.execute(query).one()
    return number or 0, pages or 0


def pages_of(connection: Connection, crawl_id: int) -> Iterator[Row[Any]]:
    """A crawl's pages in order, without their text."""
    yield from connection.execute(
        select(crawl_pages, urls.c.url, documents.c.digest, documents.c.length)
        .select_from(crawl_pages.join(urls).outerjoin(documents))
        .where(crawl_pages.c.crawl_id == crawl_id)
        .order_by(crawl_pages.c.position)
    )


def terms_of(connection: Connection, crawl_id: int) -> dict[str, tuple[int, int]]:
    return {row.term: (row.tf, row.df) for row in connection.execute(select(terms).where(terms.c.crawl_id == crawl_id))}


def notes_of(connection: Connection, crawl_id: int) -> dict[str, Any]:
    rows = connection.execute(select(crawl_notes).where(crawl_notes.c.crawl_id == crawl_id))
    return {row.name: json.loads(row.value) for row in rows}


def save_notes(connection: Connection, crawl_id: int, notes: dict[str, Any]) -> None:
    rows = ((crawl_id, name, json.dumps(value)) for name, value in notes.items())
    insert_rows(connection, crawl_notes, rows, "DO UPDATE SET value = excluded.value")


def clear_notes(connection: Connection, crawl_id: int) -> None:
    connection.execute(delete(crawl_notes).where(crawl_notes.c.crawl_id == crawl_id))


def stored_map(connection: Connection, scope: str, url: str, *, of_any_age: bool) -> SiteMap | None:
    query = select(site_maps).join(source_table).where(source_table.c.origin == scope, site_maps.c.url == url)
    row = connection.execute(query).first()
    return SiteMap(**json.loads(row.content)) if row and (of_any_age or is_recent(row.fetched_at)) else None


def save_round(connection: Connection, crawl: Crawl, new: Round) -> dict[str, Saved]:
    if new.scope:
        settle_scope(connection, crawl, new.scope)
    saved = save_urls(connection, crawl.source_id, new.records)
    saved |= confirm_pages(connection, crawl.source_id, new.confirmed)
    insert_rows(
        connection,
        crawl_pages,
        (
            (crawl.id, position, new.number, *saved[page.url], page.new_terms, page.chosen_because)
            for position, page in enumerate(new.pages, new.first_position)
        ),
    )
    metrics = ((new.verdict or {}).get(name) for name in METRICS)
    insert_rows(connection, rounds, [(crawl.id, new.number, len(new.pages), *metrics, timestamp())])
    save_findings(connection, crawl, new)
    return saved


def save_findings(connection: Connection, crawl: Crawl, new: Round) -> None:
    """The part of a round that is not pages. A resumed crawl may have findings before it has a new round."""
    now = timestamp()
    insert_rows(connection, fetches, ((crawl.id, new.number, *attempt) for attempt in new.attempts))
    frontier.add_leads(connection, crawl.id, new.new_leads)
    frontier.update_leads(connection, crawl.id, new.changed_leads)
    counts = ((crawl.id, *row) for row in new.term_counts)
    insert_rows(connection, terms, counts, "DO UPDATE SET tf = excluded.tf, df = excluded.df")
    save_notes(connection, crawl.id, new.notes)
    maps = ((crawl.source_id, url, now, _map_json(site_map)) for url, site_map in new.maps.items())
    insert_rows(
        connection, site_maps, maps, "DO UPDATE SET fetched_at = excluded.fetched_at, content = excluded.content"
    )
    if new.verdict:
        update_crawl(connection, crawl, verdict=new.verdict)


def adopt_pages(connection: Connection, crawl: Crawl, other_crawls: Sequence[int]) -> None:
    """Add the pages of other crawls to this one, as one more round."""
    own = {row.url for row in pages_of(connection, crawl.id)}
    adopted = {row.url: False for other in other_crawls for row in pages_of(connection, other) if row.url not in own}
    if adopted:
        round_count, page_count = progress_of(connection, crawl.id)
        new = Round(round_count + 1, page_count + 1, confirmed=adopted)
        new.pages = [CrawledPage(url, chosen_because="imported") for url in adopted]
        new.changed_leads = [Lead(url, 1, state="done") for url in adopted]
        save_round(connection, crawl, new)


def _map_json(site_map: SiteMap) -> str:
    return json.dumps(vars(site_map), separators=(",", ":"))


def settle_scope(connection: Connection, crawl: Crawl, scope: str) -> None:
    provisional = crawl.source_id
    source_id = sources.ensure_web_source(connection, scope, needs_login=bool(crawl.config.get("login")))
    update_crawl(connection, crawl, scope=scope, source_id=source_id)
    if source_id != provisional:
        claim_urls(connection, source_id, [row.url_id for row in pages_of(connection, crawl.id)])
        sources.drop_if_unused(connection, provisional)
