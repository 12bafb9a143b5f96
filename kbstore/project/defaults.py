"""Record which versions the list names, as each entry is done, so that the first of a source's is its default."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection

from kbstore.core.advice import Advice, Remedy
from kbstore.ingest.conclusion import hold_back
from kbstore.ingest.loss_check import shortfall
from kbstore.ingest.placement import label_for
from kbstore.project.sites import list_adviser
from kbstore.project.source_list import Entry, SiteEntry
from kbstore.reports import SyncOutcome
from kbstore.store import catalog, crawls, reports, sources, versions
from kbstore.store.catalog import SourceVersion
from kbstore.store.database import Database
from kbstore.store.versions import Version


class Listing:
    def __init__(self, database: Database, entries: Sequence[Entry]) -> None:
        self._database = database
        self._adviser = list_adviser(database)
        self._entries: dict[tuple[str, bool], list[Entry]] = defaultdict(list)
        for entry in entries:
            self._entries[entry.name, isinstance(entry, SiteEntry)].append(entry)
        # The position that each version has been given by this sync.
        self._positions: dict[int, int] = {}
        with database.write(create=True) as connection:
            homes = catalog.all_versions(connection)
            self._were_whole = {each.version.id for each in homes if each.version.checked_at}
            self._begin(connection, homes)

    def _begin(self, connection: Connection, homes: list[SourceVersion]) -> None:
        """Forget the places that the list no longer has. A default holds the first until an entry takes it."""
        have_first = {source.id for source, version in homes if version.list_position == 0}
        for source, version in homes:
            places, position = len(self._entries[source.name, source.is_site]), version.list_position
            if version.is_default and source.id not in have_first:
                position = 0
            if position is not None and position >= places:
                position = None
            if position != version.list_position:
                versions.update_version(connection, version.id, list_position=position)

    def record(self, entry: Entry, outcome: SyncOutcome) -> SourceVersion | None:
        """Gives the entry's version, if it has one. If that may not become the default, the outcome says why."""
        position = self._entries[entry.name, isinstance(entry, SiteEntry)].index(entry)
        with self._database.write() as connection:
            home = _home_of(connection, entry, outcome["version"])
            # Two entries can lead to one version.
            if home is None or self._positions.get(home.version.id, position) < position:
                return home
            self._positions[home.version.id] = position
            if home.source.is_site:
                self._record_site(connection, home.version, position, outcome)
            else:
                versions.mark_listed(connection, home.version, position)
                versions.reconsider_default(connection, home.source.id)
        return home

    def _record_site(self, connection: Connection, version: Version, position: int, outcome: SyncOutcome) -> None:
        default = versions.default_version(connection, version.source_id)
        assert default
        was_whole = version.id in self._were_whole
        # What an earlier crawl stored may be only a part of the site, and this one has not mended that.
        if was_whole and outcome["problems"] and version != default and shortfall(connection, version.id, default.id):
            return
        versions.mark_listed(connection, version, position)
        is_newly_listed, version = version.list_position != position, versions.version_by_id(connection, version.id)
        crawl = next((each for each in reversed(crawls.all_crawls(connection)) if each.version_id == version.id), None)
        # Its crawl ended before it was listed, so nothing has compared it with the default yet.
        if crawl and version.checked_at and is_newly_listed and not was_whole and hold_back(connection, crawl, version):
            versions.update_version(connection, version.id, checked_at=None)
            if error := reports.crawl_error(connection, self._adviser, crawls.find_crawl(connection, crawl.id)):
                outcome["status"], outcome["problems"] = "failed", [error, *outcome["problems"]]
        if versions.version_by_id(connection, version.id).checked_at:
            versions.reconsider_default(connection, version.source_id)
        elif crawl and not outcome["problems"]:
            news = f"{version.label} is stored, but {default.label} stays the default version, which holds more"
            outcome["problems"] = [
                reports.explained(connection, self._adviser, crawl, news, [Advice(Remedy.ACCEPT_CHANGES)])
            ]


def _home_of(connection: Connection, entry: Entry, label: str | None) -> SourceVersion | None:
    """`label` is None for an entry that gives none and has failed. An earlier sync may still have stored it."""
    source = sources.source_named(connection, entry.name, is_site=isinstance(entry, SiteEntry))
    known = versions.versions_of(connection, source.id) if source else []
    label = label or (label_for(known, entry.url) if isinstance(entry, SiteEntry) else entry.ref)
    return next((SourceVersion(source, each) for each in known if source and each.label == label), None)
