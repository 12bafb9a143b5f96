"""Say what a sync would do, with no request and no write."""

from collections.abc import Sequence

from sqlalchemy import Connection

from kbstore.errors import KbstoreError
from kbstore.fetch.packages import parse_package
from kbstore.project.defaults import stored_version
from kbstore.project.outcomes import EntryResult, new_outcome, unchanged_outcome
from kbstore.project.packages import IndexCheck, manuals
from kbstore.project.permissions import Permissions
from kbstore.project.source_list import Entry, SiteEntry
from kbstore.project.unchanged import Unchanged, find_unchanged
from kbstore.reports import SyncOutcome
from kbstore.store import sources, versions


def preview(connection: Connection | None, entries: Sequence[Entry], permissions: Permissions) -> list[EntryResult]:
    """`connection` is None if there is no file yet."""
    indexes = IndexCheck()
    if connection is None:
        return [EntryResult(entry, _planned(entry, permissions, indexes)) for entry in entries]

    def result(entry: Entry, current: Unchanged | None) -> EntryResult:
        is_first = next(each for each in (*entries, entry) if each.source_key == entry.source_key) is entry
        if current and (current.stored.version.is_default or not is_first):
            return EntryResult(entry, unchanged_outcome(connection, entry, current), current.stored)
        outcome = _planned(entry, permissions, indexes)
        source = sources.source_named(connection, entry.name, is_site=entry.is_site)
        if source and outcome["status"] == "planned":
            if stored := stored_version(connection, entry, outcome["version"]):
                outcome["version"] = stored.label
            is_new = not stored and (entry.is_site or (entry.locked and outcome["version"]))
            outcome["action"] = "added" if is_new else "refreshed"
            default = versions.default_version(connection, source.id)
            if entry.locked and is_first and default and outcome["version"] not in (None, default.label):
                outcome["previous"] = default.label
        return EntryResult(entry, outcome)

    unchanged, _ = find_unchanged(connection, entries, permissions)
    results = [result(entry, unchanged.get(entry)) for entry in entries]
    return results + [result(*each) for each in manuals(connection, results)]


def _planned(entry: Entry, permissions: Permissions, indexes: IndexCheck) -> SyncOutcome:
    outcome = new_outcome(entry)
    try:
        if isinstance(entry, SiteEntry):
            permissions.fetch_config(entry)
        elif reason := indexes.reason_to_skip(entry):
            return outcome | {"status": "skipped", "problems": [reason]}
        elif (package := parse_package(permissions.target(entry)[0], entry.ref)) and package.is_pinned:
            outcome["version"] = entry.label or package.wanted
    except KbstoreError as error:
        return outcome | {"status": "failed", "problems": [str(error)]}
    return outcome | {"status": "planned", "action": "added"}
