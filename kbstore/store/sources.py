"""Sources: the sites and trees that a file holds. One site and one tree may share a name."""

from collections.abc import Callable
from difflib import get_close_matches
from itertools import chain, count
from typing import NamedTuple

from sqlalchemy import Connection, delete, exists, insert, select, update

from kbstore.core.text import one_line, storable
from kbstore.core.values import timestamp
from kbstore.errors import NotFoundError
from kbstore.store.schema import crawls, sources, versions

LONGEST_DESCRIPTION = 300


class Source(NamedTuple):
    id: int
    name: str
    kind: str
    origin: str
    needs_login: bool
    created_at: str
    description: str | None = None

    @property
    def is_site(self) -> bool:
        return self.kind == "web"


def site_name(scope: str) -> str:
    return scope.partition("://")[2].rstrip("/")


def all_sources(connection: Connection) -> list[Source]:
    return [Source(*row) for row in connection.execute(select(sources).order_by(sources.c.id))]


def source_by_id(connection: Connection, source_id: int) -> Source:
    return Source(*connection.execute(select(sources).where(sources.c.id == source_id)).one())


def source_named(connection: Connection, name: str, *, is_site: bool) -> Source | None:
    return next((each for each in all_sources(connection) if (each.name, each.is_site) == (name, is_site)), None)


def find_sources(connection: Connection, name: str) -> list[Source]:
    """By their name, or else by an address or path."""
    known = all_sources(connection)
    matches = [source for source in known if source.name == name]
    matches = matches or [source for source in known if source.origin.rstrip("/") == name.rstrip("/")][:1]
    if matches:
        return matches
    names = list(dict.fromkeys(source.name for source in known))
    near = get_close_matches(name, names) or [each for each in names if name and name.lower() in each.lower()]
    advice = f"did you mean {' or '.join(near[:3])}?" if near else f"the sources are: {', '.join(names[:20]) or 'none'}"
    raise NotFoundError(f"there is no source named {name!r}; {advice}")


def free_name(connection: Connection, wanted: str, is_same: Callable[[Source], bool], *, is_site: bool = False) -> str:
    """Two projects' `docs` folders are two sources, not two versions of one."""
    known = {source.name: source for source in all_sources(connection) if source.is_site == is_site}
    names = chain([wanted], (f"{wanted}-{number}" for number in count(2)))
    return next(name for name in names if name not in known or is_same(known[name]))


def ensure_source(connection: Connection, name: str, kind: str, origin: str) -> int:
    if known := source_named(connection, name, is_site=kind == "web"):
        return known.id
    values = {"name": name, "kind": kind, "origin": origin, "needs_login": False, "created_at": timestamp()}
    return connection.execute(insert(sources).values(values)).lastrowid


def mark_needs_login(connection: Connection, source_id: int) -> None:
    """A source stays marked once any of its text was read with a login."""
    connection.execute(update(sources).where(sources.c.id == source_id).values(needs_login=True))


def describe(connection: Connection, source_id: int, description: str | None, *, only_if_missing: bool = False) -> None:
    line = one_line(storable(str(description or "")), LONGEST_DESCRIPTION) or None
    chosen = [sources.c.id == source_id, *[sources.c.description.is_(None)] * only_if_missing]
    connection.execute(update(sources).where(*chosen).values(description=line))


def drop_if_unused(connection: Connection, source_id: int) -> None:
    is_used = exists().where(crawls.c.source_id == source_id) | exists().where(versions.c.source_id == source_id)
    connection.execute(delete(sources).where(sources.c.id == source_id, ~is_used))
