"""What became of each entry in a sync."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from kbstore.project.source_list import Entry, SiteEntry
from kbstore.project.unchanged import Unchanged
from kbstore.reports import SyncOutcome
from kbstore.store import files
from kbstore.store.catalog import SourceVersion


class EntryResult(NamedTuple):
    entry: Entry
    outcome: SyncOutcome
    stored: SourceVersion | None = None
    # A site's links that gave 404 or 410.
    broken_links: Sequence[str] = ()

    @property
    def has_trouble(self) -> bool:
        return self.outcome["status"] in ("failed", "incomplete")


def new_outcome(entry: Entry) -> SyncOutcome:
    return SyncOutcome(
        source=entry.name,
        version=entry.label,
        address=entry.url if isinstance(entry, SiteEntry) else entry.elsewhere or entry.target,
        lock=entry.locked.path if entry.locked else None,
        status="finished",
        action=None,
        previous=None,
        changes={},
        problems=[],
        masked={},
        skipped=[],
        skipped_links={},
    )


def unchanged_outcome(connection: Connection, entry: Entry, unchanged: Unchanged) -> SyncOutcome:
    stored = unchanged.stored
    outcome = new_outcome(entry) | {"version": stored.label, "action": "refreshed", "skipped": [*unchanged.skipped]}
    if not entry.is_site:
        outcome["changes"] = {"unchanged": files.count_files(connection, stored.id)}
        outcome["masked"] = files.masked_files(connection, stored.id)
    return outcome
