"""What each version holds, by location: now, and before its last refresh."""

import json
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from kbstore.errors import UsageError
from kbstore.store.sources import Source, all_sources
from kbstore.store.versions import Version, chosen_versions, versions_by_source


class SourceVersion(NamedTuple):
    """One version of one site or tree."""

    source: Source
    version: Version

    @property
    def id(self) -> int:
        return self.version.id

    @property
    def label(self) -> str:
        return self.version.label

    @property
    def name(self) -> str:
        """The `source` of a citation, which names the label only if this is not the default version."""
        return self.source.name if self.version.is_default else self.full_name

    @property
    def full_name(self) -> str:
        return f"{self.source.name}@{self.version.label}"

    @property
    def kind(self) -> str:
        """A source has the kind of its default version, and its other versions may have another."""
        return self.source.kind if self.source.is_site else self.version.tree.kind


class DocumentRow(NamedTuple):
    id: int
    title: str


class Difference(NamedTuple):
    location: str
    # The digests of its two texts, with None where it had or has none.
    old: int | None
    new: int | None


# The document that the row `u` of version ?1 had at the moment ?2.
_DOCUMENT_BEFORE = """iif(
    EXISTS (
        SELECT 1 FROM crawl_pages CROSS JOIN crawls c ON c.id = crawl_id
        WHERE url_id = u.id AND outcome = 'new' AND c.version_id = ?1 AND started_at >= ?2
    ),
    NULL,
    coalesce(
        (SELECT document_id FROM url_history WHERE url_id = u.id AND replaced_at >= ?2 ORDER BY replaced_at LIMIT 1),
        iif(u.state = 'page', u.document_id, NULL)
    )
)"""
_IN_VERSIONS = "IN (SELECT value FROM json_each(?1))"
# Only indexes are read, since the rows of `urls` are long: they hold their pages' links.
_PAGE_LOCATIONS = f"""
    SELECT version_id, url FROM urls INDEXED BY sqlite_autoindex_urls_1
    WHERE url BETWEEN ?2 AND ?3 AND url LIKE ?4 AND +version_id {_IN_VERSIONS} AND +id NOT IN (
        SELECT id FROM urls WHERE version_id {_IN_VERSIONS} AND state < 'page'
        UNION ALL SELECT id FROM urls WHERE version_id {_IN_VERSIONS} AND state > 'page'
    ) ORDER BY url LIMIT ?5"""
_FILE_LOCATIONS = f"""
    SELECT snapshot_id, path FROM files
    WHERE snapshot_id {_IN_VERSIONS} AND path BETWEEN ?2 AND ?3 AND path LIKE ?4 ORDER BY snapshot_id, path LIMIT ?5"""


def all_versions(connection: Connection) -> list[SourceVersion]:
    known = versions_by_source(connection)
    return [SourceVersion(source, version) for source in all_sources(connection) for version in known[source.id]]


def selected_versions(connection: Connection, names: str | Sequence[str] | None) -> list[SourceVersion]:
    """Each name is `NAME` or `NAME@LABEL`. With none, every source's default version."""
    if not names:
        return [each for each in all_versions(connection) if each.version.is_default]
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) for name in listed):
        raise UsageError("source must be a name or a list of names")
    found = (each for name in listed for each in chosen_versions(connection, name))
    return list(dict.fromkeys(SourceVersion(source, version) for source, version in found if version))


def past_prefix(prefix: str) -> str:
    """A string that sorts after all those that start with `prefix`."""
    return prefix + chr(sys.maxunicode)


def locations(
    connection: Connection, versions: Sequence[SourceVersion], *, prefix: str = "", like: str = "", limit: int = -1
) -> dict[SourceVersion, list[str]]:
    """The sorted locations of each version that has any. `like` keeps those that hold it, by SQL's `LIKE`."""
    found: dict[int, list[str]] = {each.id: [] for each in versions}
    for is_site, query in ((True, _PAGE_LOCATIONS), (False, _FILE_LOCATIONS)):
        if ids := [each.id for each in versions if each.source.is_site == is_site]:
            arguments = (json.dumps(ids), prefix, past_prefix(prefix), f"%{like.replace('%', '_')}%", limit)
            for rows in connection.exec_driver_sql(query, arguments).partitions(1000):
                for version_id, location in rows:
                    found[version_id].append(location)
    return {each: found[each.id] for each in versions if found[each.id]}


def _places(version: SourceVersion, *, by_location: bool = False) -> str:
    """SQL for the locations and documents of version ?1."""
    if not version.source.is_site:
        return "SELECT path AS location, document_id FROM files WHERE snapshot_id = ?1"
    # The plus keeps SQLite from walking the whole version by its index.
    return f"SELECT url AS location, document_id FROM urls WHERE {'+' * by_location}version_id = ?1 AND state = 'page'"


def documents_at(connection: Connection, version: SourceVersion, wanted: Collection[str]) -> dict[str, DocumentRow]:
    rows = connection.exec_driver_sql(
        f"SELECT location, d.id, title FROM ({_places(version, by_location=True)}) "
        "CROSS JOIN documents d ON d.id = document_id WHERE location IN (SELECT value FROM json_each(?2))",
        (version.id, json.dumps(list(wanted))),
    )
    return {row[0]: DocumentRow(*row[1:]) for row in rows}


def sources_of_pages(connection: Connection, urls: Collection[str]) -> dict[str, str]:
    """For each of the URLs that is stored, the name of a version that has it. A default version is preferred."""
    if not urls:
        return {}
    known = {each.id: each for each in all_versions(connection)}
    rows = connection.exec_driver_sql(
        "SELECT url, version_id FROM urls WHERE url IN (SELECT value FROM json_each(?)) "
        "AND (+state = 'page' OR redirect IS NOT NULL) ORDER BY +version_id",
        (json.dumps(list(urls)),),
    )
    found = [(url, known[version_id]) for url, version_id in rows if version_id in known]
    return {url: version.name for url, version in sorted(found, key=lambda each: each[1].version.is_default)}


def document_ids(connection: Connection, version: SourceVersion) -> dict[str, int]:
    """The document at each location."""
    return {row[0]: row[1] for row in connection.exec_driver_sql(_places(version), (version.id,))}


def trees_with_step(connection: Connection, trees: Sequence[SourceVersion], start: str) -> set[int]:
    """The ids of the versions in which the name of some folder or file starts so."""
    query = (
        "SELECT value FROM json_each(?1) "
        "WHERE EXISTS (SELECT 1 FROM files WHERE snapshot_id = value AND instr('/' || files.path, ?2))"
    )
    return set(connection.exec_driver_sql(query, (json.dumps([each.id for each in trees]), f"/{start}")).scalars())


def lies_under(connection: Connection, version: SourceVersion, prefix: str) -> bool:
    """Whether the URLs of all of a site's pages start with `prefix`."""
    outside = (
        "SELECT 1 FROM urls INDEXED BY sqlite_autoindex_urls_1 WHERE {} AND +version_id = ?1 AND state = 'page'".format
    )
    query = f"{outside('url < ?2')} UNION ALL {outside('url > ?3')} LIMIT 1"
    return not connection.exec_driver_sql(query, (version.id, prefix, past_prefix(prefix))).first()


def text_digests(connection: Connection, version: SourceVersion, root: str) -> dict[str, int]:
    """The digest of each document's text, in order of location. `root` is taken off the start of each location."""
    rows = connection.exec_driver_sql(
        f"SELECT location, text_digest FROM ({_places(version)}) "
        "CROSS JOIN documents d ON d.id = document_id ORDER BY 1",
        (version.id,),
    )
    return {location.removeprefix(root): digest for location, digest in rows}


def last_refresh(connection: Connection, version_id: int) -> str | None:
    """When a site's last finished crawl or refresh began. If it has had none, when its last `digest` began."""
    return connection.exec_driver_sql(
        "SELECT started_at FROM crawls WHERE version_id = ? AND status = 'finished' "
        "AND stop_reason IS NOT 'superseded' ORDER BY kind IN ('crawl', 'refresh') DESC, started_at DESC LIMIT 1",
        (version_id,),
    ).scalar()


def next_refresh(connection: Connection, version_id: int, moment: str) -> str | None:
    """When the crawl began that replaced the one of `moment` as the `last_refresh`."""
    return connection.exec_driver_sql(
        "SELECT min(started_at) FROM crawls WHERE version_id = ?1 AND status = 'finished' AND started_at > ?2 "
        "AND stop_reason IS NOT 'superseded' AND (kind IN ('crawl', 'refresh') OR NOT EXISTS "
        "(SELECT 1 FROM crawls WHERE version_id = ?1 AND started_at = ?2 AND kind IN ('crawl', 'refresh')))",
        (version_id, moment),
    ).scalar()


def page_before(connection: Connection, version: SourceVersion, url: str, moment: str) -> int | None:
    """The document that a URL had at a moment."""
    query = f"SELECT {_DOCUMENT_BEFORE} FROM urls u WHERE url = ?3 AND version_id = ?1"
    return connection.exec_driver_sql(query, (version.id, moment, url)).scalar()


def pages_touched_since(
    connection: Connection, version: SourceVersion, moment: str, until: str | None
) -> Iterator[Difference]:
    """The pages of a site that were added or replaced since a moment, in order of URL, as they were `until` another."""
    later = _DOCUMENT_BEFORE.replace("?2", "?3")
    rows = connection.exec_driver_sql(
        f"""
        SELECT url, (SELECT text_digest FROM documents WHERE id = {_DOCUMENT_BEFORE}),
            (SELECT text_digest FROM documents WHERE id = {later})
        FROM urls u WHERE +version_id = ?1 AND id IN (
            SELECT url_id FROM url_history WHERE replaced_at >= ?2
            UNION ALL SELECT url_id FROM crawls c CROSS JOIN crawl_pages ON crawl_id = c.id
            WHERE c.version_id = ?1 AND started_at >= ?2 AND outcome = 'new'
        ) ORDER BY url""",
        (version.id, moment, until),
    )
    return map(Difference._make, rows)
