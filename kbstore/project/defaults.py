"""Record each listed version's position in the list. A source's first listed version becomes its default."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import Connection

from kbstore.core.advice import Advice, Adviser, Remedy
from kbstore.ingest.placement import label_for
from kbstore.ingest.snapshot import metadata
from kbstore.project.source_list import Entry, SiteEntry
from kbstore.reports import SyncOutcome
from kbstore.store import catalog, crawls, reports, sources, versions
from kbstore.store.catalog import SourceVersion
from kbstore.store.versions import Version


class ListPositions:
    """Keeps `versions.list_position` in step with the list during one sync, and each source's description.

    A version that a lock file has moved on from is kept, as if it were listed after all of its source's entries.
    """

    def __init__(self, adviser: Adviser, entries: Sequence[Entry]) -> None:
        self._adviser = adviser
        self._entries: dict[tuple[str, bool], list[Entry]] = defaultdict(list)
        for entry in entries:
            self._entries[entry.source_key].append(entry)
        # The position that this sync has given to each version.
        self._positions: dict[int, int] = {}
        # The versions that had been read to the end before this sync.
        self._were_whole: set[int] = set()

    def begin(self, connection: Connection, covered: Collection[tuple[str, bool]]) -> None:
        """Clear positions past the end of the list. A default version counts as first until an entry replaces it.

        This applies to the sources of the entries, and to those in `covered`.
        """
        all_versions = catalog.all_versions(connection)
        self._were_whole = {version.id for _, version in all_versions if version.checked_at}
        have_first = {source.id for source, version in all_versions if version.list_position == 0}
        for source, version in all_versions:
            entries = self._entries[source.name, source.is_site]
            position = 0 if version.is_default and source.id not in have_first else version.list_position
            if position is not None and position >= len(entries) * (2 if any(each.locked for each in entries) else 1):
                position = None
            if position != version.list_position and (entries or (source.name, source.is_site) in covered):
                versions.update_version(connection, version.id, list_position=position)

    def record(
        self, entry: Entry, outcome: SyncOutcome, connection: Connection
    ) -> tuple[SyncOutcome, SourceVersion | None]:
        """Return the entry's outcome, with any reason why it is not the default, and its version if it has one."""
        return self._record(connection, entry, outcome, stored_version(connection, entry, outcome["version"]))

    def record_unchanged(
        self, connection: Connection, entry: Entry, outcome: SyncOutcome, stored: SourceVersion
    ) -> tuple[SyncOutcome, SourceVersion | None]:
        """As `record`, but with no query for a source's only entry if that has its place already."""
        is_in_place = len(self._entries[entry.source_key]) == 1 and stored.version.list_position == 0
        return (
            self._record(connection, entry, outcome, stored) if is_in_place else self.record(entry, outcome, connection)
        )

    def _record(
        self, connection: Connection, entry: Entry, outcome: SyncOutcome, stored: SourceVersion | None
    ) -> tuple[SyncOutcome, SourceVersion | None]:
        entries = self._entries[entry.source_key]
        position = entries.index(entry)
        # Two entries can lead to one version. The earlier one counts.
        if stored is None or self._positions.get(stored.version.id, position) < position:
            return outcome, stored
        self._positions[stored.version.id] = position
        source, version = stored
        is_settled = (version.list_position, version.is_default, version.is_imported) == (position, not position, False)
        if not position:
            _describe(connection, stored, entries, is_settled=is_settled)
        if is_settled and not source.is_site:
            return outcome, stored
        before = next(
            (each for each in versions.versions_of(connection, source.id) if each.list_position == position), None
        )
        if source.is_site:
            outcome = self._record_site(connection, version, position, outcome)
        else:
            versions.mark_listed(connection, version, position)
        if entry.locked and before and versions.version_by_id(connection, before.id).list_position is None:
            versions.mark_listed(connection, before, len(entries) + position)
            outcome = outcome | {"previous": before.label}
        if not source.is_site:
            versions.reconsider_default(connection, source.id)
        return outcome, stored

    def _record_site(
        self, connection: Connection, version: Version, position: int, outcome: SyncOutcome
    ) -> SyncOutcome:
        """Give a site's version its position, unless that would make an incomplete version the default."""
        from kbstore.ingest.conclusion import keeps_old_default
        from kbstore.ingest.loss_check import shortfall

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


def _describe(connection: Connection, stored: SourceVersion, entries: Sequence[Entry], *, is_settled: bool) -> None:
    """Take the list's description, or else that of a locked package, which is read once for each release."""
    description = next(filter(None, (each.description for each in entries)), None)
    if not description and entries[0].locked and not stored.source.is_site:
        description = (is_settled and stored.source.description) or metadata.summary(connection, stored.version) or None
    if description != stored.source.description:
        sources.describe(connection, stored.source.id, description)


def stored_version(connection: Connection, entry: Entry, label: str | None) -> SourceVersion | None:
    """Find an entry's version in the file. With no `label`, the entry's address or git ref decides."""
    source = sources.source_named(connection, entry.name, is_site=entry.is_site)
    known = versions.versions_of(connection, source.id) if source else []
    label = label or (label_for(known, entry.url) if isinstance(entry, SiteEntry) else entry.ref)
    return next((SourceVersion(source, each) for each in known if source and each.label == label), None)
