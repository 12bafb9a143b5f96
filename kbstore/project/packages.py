"""Decide whether a locked package may be fetched, and whether its documentation site has to be read."""

from collections.abc import Sequence
from functools import cache
from urllib.parse import urlsplit

from sqlalchemy import Connection

from kbstore.core.config import FetchConfig
from kbstore.core.urls import without_user_info
from kbstore.errors import KbstoreError
from kbstore.fetch.packages import configured_indexes, parse_package
from kbstore.ingest.snapshot.metadata import documentation_site
from kbstore.project.defaults import stored_version
from kbstore.project.outcomes import EntryResult
from kbstore.project.source_list import Entry, SiteEntry, TreeEntry
from kbstore.project.unchanged import Unchanged
from kbstore.store import crawls

# A stranger chose the address, and it may lead to a site of any size.
MOST_MANUAL_PAGES = 2000


class IndexCheck:
    """Tells which dependencies may be fetched by name. It asks pip and npm for their settings once at most."""

    def __init__(self) -> None:
        self._configured = cache(configured_indexes)

    def reason_to_skip(self, entry: TreeEntry) -> str | None:
        """Raise an error for a dependency that its lock lacks."""
        locked = entry.locked
        if locked and locked.is_missing:
            raise KbstoreError(f"the project asks for it, but {locked.path} does not hold it; lock the project again")
        if locked and locked.address:
            return f"it comes from {locked.address}"
        if not (locked and locked.index_url and (package := parse_package(entry.target))):
            return None
        by_scope = self._configured(package.registry)
        own = by_scope.get(package.name.partition("/")[0]) or by_scope.get("", [])
        # An npm lock gives the address of an archive, whose path need not lie beneath its registry's.
        parts = 2 if package.registry == "npm" else 3
        if {_place(each)[:parts] for each in own} == {_place(locked.index_url)[:parts]}:
            return None
        index = (
            "://".join(_place(locked.index_url)[:2])
            if package.registry == "npm" and "://" in locked.index_url
            else None
        )
        program = "npm" if package.registry == "npm" else "pip"
        return f"it may come from {index or locked.index_url}, and {program} is not set to use that index alone"


def _place(url: str) -> tuple[str, ...]:
    parts = urlsplit(without_user_info(url))
    return parts.scheme, parts.netloc.lower(), parts.path.rstrip("/")


def manuals(connection: Connection, results: Sequence[EntryResult]) -> list[tuple[Entry, Unchanged | None]]:
    """Make an entry for each package's documentation site, with its version if that was read for this release."""
    found: list[tuple[Entry, Unchanged | None]] = []
    # A name has one site, and packages that share a site get it once.
    sites = (each.entry for each in results if isinstance(each.entry, SiteEntry))
    taken = {text for each in sites for text in (each.name, each.url)}
    wanted = [each for each in results if each.entry.locked and each.entry.locked.docs]
    last_crawls = {each.version_id: each for each in crawls.all_crawls(connection)} if wanted else {}
    for package, _, stored, _ in wanted:
        site = stored and documentation_site(connection, stored.version)
        if stored and site and taken.isdisjoint((package.name, site.url)):
            taken |= {package.name, site.url}
            label = stored.label if site.is_of_release else None
            limits, fetch = {"max_pages": MOST_MANUAL_PAGES}, FetchConfig(allow_private_start=False)
            entry = SiteEntry(package.name, label, site.url, (), limits, fetch, {}, None, locked=package.locked)
            held = stored_version(connection, entry, label)
            last = last_crawls.get(held.id) if held else None
            is_whole = held and held.version.is_default and (not last or last.status == "finished")
            is_current = held and is_whole and (held.version.checked_at or "") >= stored.version.created_at
            found.append((entry, Unchanged(held) if held and is_current else None))
    return found
