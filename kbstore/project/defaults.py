"""Record each listed version's position in the list. A source's first listed version becomes its default."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection

from kbstore.core.advice import Advice, Adviser, Remedy
from kbstore.ingest.conclusion import keeps_old_default
from kbstore.ingest.loss_check import shortfall
from kbstore.ingest.placement import label_for
from kbstore.project.source_list import Entry, SiteEntry
from kbstore.reports import SyncOutcome
from kbstore.store import catalog, crawls, reports, sources, versions
from kbstore.store.catalog import SourceVersion
from kbstore.store.versions import Version


class ListPositions:
    """Keeps `versions.list_position` in step with the list during one sync."""

    def __init__(self, adviser: Adviser, entries: Sequence[Entry]) -> None:
        self._adviser = adviser
        self._entries: dict[tuple[str, bool], list[Entry]] = defaultdict(list)
        for entry in entries:
            self._entries[entry.name, entry.is_site].append(entry)
        # The position that this sync has given to each version.
        self._positions: dict[int, int] = {}
        # The versions that had been read to the end before this sync.
        self._were_whole: set[int] = set()

    def begin(self, connection: Connection) -> None:
        """Clear positions past the end of the list. A default version counts as first until an entry replaces it."""
        all_versions = catalog.all_versions(connection)
        self._were_whole = {version.id for _, version in all_versions if version.checked_at}
        have_first = {source.id for source, version in all_versions if version.list_position == 0}
        for source, version in all_versions:
            position = 0 if version.is_default and source.id not in have_first else version.list_position
            if position is not None and position >= len(self._entries[source.name, source.is_site]):
                position = None
            if position != version.list_position:
                versions.update_version(connection, version.id, list_position=position)

    def record(
        self, entry: Entry, outcome: SyncOutcome, connection: Connection
    ) -> tuple[SourceVersion | None, SyncOutcome]:
        """Return the entry's version, if it has one, and its outcome with any reason why it is not the default."""
        position = self._entries[entry.name, entry.is_site].index(entry)
        stored = stored_version(connection, entry, outcome["version"])
        # Two entries can lead to one version. The earlier one counts.
        if stored is None or self._positions.get(stored.version.id, position) < position:
            return stored, outcome
        self._positions[stored.version.id] = position
        if stored.source.is_site:
            return stored, self._record_site(connection, stored.version, position, outcome)
        versions.mark_listed(connection, stored.version, position)
        versions.reconsider_default(connection, stored.source.id)
        return stored, outcome

    def _record_site(
        self, connection: Connection, version: Version, position: int, outcome: SyncOutcome
    ) -> SyncOutcome:
        """Give a site's version its position, unless that would make an incomplete version the default."""
        default = versions.default_version(connection, version.source_id)
        assert default
        was_whole = version.id in self._were_whole
        # An earlier crawl may have stored only a part of the site, and this one has not filled the gaps.
        if was_whole and outcome["problems"] and version != default and shortfall(connection, version.id, default.id):
            return outcome
        versions.mark_listed(connection, version, position)
        is_newly_listed = version.list_position != position
        version = versions.version_by_id(connection, version.id)
        crawl = next((each for each in reversed(crawls.all_crawls(connection)) if each.version_id == version.id), None)
        # Its crawl ended before it was listed, so nothing has compared it with the default yet.
        if (
            crawl
            and version.checked_at
            and is_newly_listed
            and not was_whole
            and keeps_old_default(connection, crawl, version)
        ):
            versions.update_version(connection, version.id, checked_at=None)
            if error := reports.crawl_error(connection, self._adviser, crawls.find_crawl(connection, crawl.id)):
                return outcome | {"status": "failed", "problems": [error, *outcome["problems"]]}
        if versions.version_by_id(connection, version.id).checked_at:
            versions.reconsider_default(connection, version.source_id)
        elif crawl and not outcome["problems"]:
            message = f"{version.label} is stored, but {default.label} stays the default version, which holds more"
            problem = reports.explained(connection, self._adviser, crawl, message, [Advice(Remedy.ACCEPT_CHANGES)])
            return outcome | {"problems": [problem]}
        return outcome


def stored_version(connection: Connection, entry: Entry, label: str | None) -> SourceVersion | None:
    """Find an entry's version in the file. With no `label`, the entry's address or git ref decides."""
    source = sources.source_named(connection, entry.name, is_site=entry.is_site)
    known = versions.versions_of(connection, source.id) if source else []
    label = label or (label_for(known, entry.url) if isinstance(entry, SiteEntry) else entry.ref)
    return next((SourceVersion(source, each) for each in known if source and each.label == label), None)
