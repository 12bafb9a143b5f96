"""Find what a list no longer names, and decide whether it is safe to remove."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from kbstore.project.source_list import Entry, SiteEntry
from kbstore.project.write_list import is_listable
from kbstore.reports import SyncOutcome
from kbstore.store import catalog, pages
from kbstore.store.catalog import SourceVersion

# A release may drop a few pages and still link to them.
_USUAL_SHARE_LOST = 0.1


class Result(NamedTuple):
    """What became of one entry."""

    entry: Entry
    outcome: SyncOutcome
    home: SourceVersion | None
    # A site's links that gave 404 or 410.
    broken_links: Sequence[str]


def unlisted_versions(connection: Connection, results: Sequence[Result]) -> list[SourceVersion]:
    listed = defaultdict(set)
    for entry, outcome, *_ in results:
        listed[entry.name, isinstance(entry, SiteEntry)].add(outcome["version"])

    def is_listed(home: SourceVersion) -> bool:
        source, version = home
        labels = listed[source.name, source.is_site]
        # The versions that a changing tree has left behind are its history. None stands for one that failed.
        is_history = bool(labels) and not source.is_site and not version.has_own_label
        return not is_listable(home) or is_history or version.label in labels or None in labels

    return [each for each in catalog.all_versions(connection) if not is_listed(each)]


def reasons_not_to_prune(
    connection: Connection, results: Sequence[Result], unlisted: Sequence[SourceVersion]
) -> Iterator[str]:
    """A source that was not read whole may be the one that was to replace an unlisted one."""
    old_sites = catalog.locations(connection, [each for each in unlisted if each.source.is_site])
    for _, outcome, home, broken_links in results if unlisted else ():
        if outcome["status"] != "finished":
            yield f"{outcome['source']} {'failed' if outcome['status'] == 'failed' else 'is incomplete'}"
        elif home and broken_links and old_sites:
            missing = _paths(home, broken_links)
            is_mostly_missing = len(missing) > pages.count_pages(connection, home.version.id)
            if is_mostly_missing or any(
                len(missing & _paths(old, urls)) > _USUAL_SHARE_LOST * len(urls) for old, urls in old_sites.items()
            ):
                yield f"{len(missing):,} of the pages of {outcome['source']} were not found"


def _paths(home: SourceVersion, urls: Sequence[str]) -> set[str]:
    scope = home.version.site.scope
    return {url.removeprefix(scope) for url in urls}
