"""Sources: the sites and trees that a file holds."""

from collections.abc import Callable, Collection
from itertools import chain, count
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, exists, insert, select, union, update

from kbstore.errors import NotFoundError, UsageError
from kbstore.store.bulk import each_of
from kbstore.store.documents import mark_changed, settle_documents
from kbstore.store.schema import chunks, crawls, files, snapshots, source_urls, sources, url_history, urls, vectors
from kbstore.values import timestamp


class Source(NamedTuple):
    id: int
    name: str
    kind: str
    origin: str
    ref: str | None
    needs_login: bool
    created_at: str


def web_source_name(scope: str) -> str:
    return scope.partition("://")[2].rstrip("/")


def all_sources(connection: Connection) -> list[Source]:
    return [Source(*row) for row in connection.execute(select(sources).order_by(sources.c.id))]


def source_by_id(connection: Connection, source_id: int) -> Source:
    return Source(*connection.execute(select(sources).where(sources.c.id == source_id)).one())


def find_source(connection: Connection, name: str) -> Source:
    """By its name, or else by its address or path."""
    known = all_sources(connection)
    matches = [source for source in known if source.name == name]
    matches = matches or [source for source in known if source.origin.rstrip("/") == name.rstrip("/")]
    if not matches:
        names = ", ".join(source.name for source in known[:20]) or "none"
        raise NotFoundError(f"there is no source named {name!r}; the sources are: {names}")
    return matches[0]


def free_name(connection: Connection, wanted: str, is_same: Callable[[Source], bool]) -> str:
    """The name for a tree. Two projects' `docs` folders are two sources, not two versions of one."""
    known = {source.name: source for source in all_sources(connection)}
    names = chain([wanted], (f"{wanted}-{number}" for number in count(2)))
    return next(name for name in names if name not in known or (known[name].kind != "web" and is_same(known[name])))


def ensure_source(connection: Connection, name: str, kind: str, origin: str, **details: Any) -> int:
    row = connection.execute(select(sources).where(sources.c.name == name)).first()
    if row is None:
        values = {"name": name, "kind": kind, "origin": origin, "needs_login": False, "created_at": timestamp()}
        return int(connection.scalar(insert(sources).values(values | details).returning(sources.c.id)) or 0)
    if (row.kind == "web") != (kind == "web"):
        raise UsageError(f"the name {name!r} belongs to a {row.kind} source; remove that one or choose another name")
    connection.execute(update(sources).where(sources.c.id == row.id).values(kind=kind, origin=origin, **details))
    return int(row.id)


def ensure_web_source(connection: Connection, scope: str, *, needs_login: bool = False) -> int:
    # A source stays marked once any crawl of it has needed a login.
    return ensure_source(
        connection, web_source_name(scope), "web", scope, **{"needs_login": True} if needs_login else {}
    )


def drop_if_unused(connection: Connection, source_id: int) -> None:
    connection.execute(
        delete(sources).where(sources.c.id == source_id, ~exists().where(crawls.c.source_id == source_id))
    )


def source_url_list(connection: Connection, source_id: int) -> list[str]:
    query = select(urls.c.url).join(source_urls).where(source_urls.c.source_id == source_id, urls.c.state != "gone")
    return list(connection.scalars(query.order_by(urls.c.id)))


def merged_source(connection: Connection, name: str, kind: str, origin: str, ref: str | None = None) -> int:
    """As `ensure_source`, but an import never changes where one of our own sources is read from."""
    known = connection.scalar(select(sources.c.id).where(sources.c.name == name))
    return known or ensure_source(connection, name, kind, origin, ref=ref)


def delete_sources(connection: Connection, ids: Collection[int]) -> None:
    """Delete all that only these sources hold. Free pages keep their bytes until the file is vacuumed."""
    chosen = each_of(ids)
    their_urls = select(source_urls.c.url_id).where(source_urls.c.source_id.in_(chosen))
    touched = connection.scalars(
        union(
            select(files.c.document_id).join(snapshots).where(snapshots.c.source_id.in_(chosen)),
            select(urls.c.document_id).where(urls.c.id.in_(their_urls), urls.c.document_id.is_not(None)),
            select(url_history.c.document_id).where(url_history.c.url_id.in_(their_urls)),
        )
    ).all()
    connection.execute(delete(sources).where(sources.c.id.in_(chosen)))
    connection.execute(delete(urls).where(~exists().where(source_urls.c.url_id == urls.c.id)))
    settle_documents(connection, touched)
    connection.execute(
        delete(vectors).where(vectors.c.crawl_id.is_(None), vectors.c.digest.not_in(select(chunks.c.digest)))
    )
    # Until the index is merged, its old segments still hold the deleted words.
    for index in ("chunks_fts", "paths_fts"):
        connection.exec_driver_sql(f"INSERT INTO {index} ({index}) VALUES ('optimize')")
    mark_changed(connection)
