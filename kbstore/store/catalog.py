"""What each version holds, by location: now, and before its last refresh."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from kbstore.store import sources, versions
from kbstore.store.sources import Source
from kbstore.store.versions import Version


class SourceVersion(NamedTuple):
    """One version of one site or tree."""

    source: Source
    version: Version

    @property
    def name(self) -> str:
        """As a citation's `source` has it."""
        return self.source.name if self.version.is_default else self.full_name

    @property
    def full_name(self) -> str:
        return f"{self.source.name}@{self.version.label}"


class Held(NamedTuple):
    document_id: int
    title: str
    text_digest: int


def all_versions(connection: Connection) -> list[SourceVersion]:
    known = sources.all_sources(connection)
    return [
        SourceVersion(source, version) for source in known for version in versions.versions_of(connection, source.id)
    ]


def selected_versions(connection: Connection, names: str | Sequence[str] | None) -> list[SourceVersion]:
    """Each name is `NAME` or `NAME@LABEL`. With none, every source's default version."""
    if not names:
        return [each for each in all_versions(connection) if each.version.is_default]
    listed = [names] if isinstance(names, str) else names
    found = (each for name in listed for each in versions.chosen_versions(connection, name))
    return list(dict.fromkeys(SourceVersion(source, version) for source, version in found if version))


def holdings(connection: Connection, home: SourceVersion, containing: str = "") -> dict[str, Held]:
    """By location, in order."""
    places = (
        "SELECT url AS location, document_id FROM urls WHERE version_id = ?1 AND state = 'page'"
        if home.source.is_site
        else "SELECT path AS location, document_id FROM files WHERE snapshot_id = ?1"
    )
    rows = connection.exec_driver_sql(
        f"SELECT location, d.id, title, text_digest FROM ({places}) CROSS JOIN documents d ON d.id = document_id "
        "WHERE instr(location, ?2) ORDER BY location",
        (home.version.id, containing),
    )
    return {row[0]: Held(*row[1:]) for row in rows}


def last_refresh(connection: Connection, version_id: int) -> str | None:
    """When the last finished pass over a site began. A digest counts only where there has been no such pass."""
    return connection.exec_driver_sql(
        "SELECT started_at FROM crawls WHERE version_id = ? AND status = 'finished' "
        "AND stop_reason IS NOT 'superseded' ORDER BY kind IN ('crawl', 'refresh') DESC, started_at DESC LIMIT 1",
        (version_id,),
    ).scalar()


def pages_before(connection: Connection, home: SourceVersion, moment: str) -> dict[str, Held]:
    """A site's pages as they were at a moment."""
    arguments = (home.version.id, moment)
    pages = holdings(connection, home)
    earlier = connection.exec_driver_sql(
        "SELECT url, d.id, title, text_digest FROM urls u JOIN url_history h ON h.url_id = u.id "
        "CROSS JOIN documents d ON d.id = h.document_id WHERE version_id = ? AND replaced_at >= ? "
        "ORDER BY replaced_at DESC",
        arguments,
    )
    pages |= {row[0]: Held(*row[1:]) for row in earlier}
    added = connection.exec_driver_sql(
        "SELECT url FROM crawls c JOIN crawl_pages p ON p.crawl_id = c.id CROSS JOIN urls u ON u.id = url_id "
        "WHERE c.version_id = ? AND started_at >= ? AND outcome = 'new'",
        arguments,
    )
    for url in added.scalars():
        pages.pop(url, None)
    return pages
