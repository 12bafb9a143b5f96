"""Find what a list no longer names, and decide whether it is safe to remove."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from sqlalchemy import Connection

from kbstore.core.text import counted
from kbstore.project.outcomes import EntryResult
from kbstore.project.write_list import is_listable
from kbstore.store import catalog
from kbstore.store.catalog import SourceVersion

# A new release may drop this share of the old one's pages and still link to them, without looking broken.
_USUAL_SHARE_LOST = 0.1


def unlisted_versions(connection: Connection, results: Sequence[EntryResult]) -> list[SourceVersion]:
    listed: dict[tuple[str, bool], set[str | None]] = defaultdict(set)
    # A lock's sources keep the version before their own. In a dry run, that is the one which they would leave.
    locked: set[tuple[str, bool]] = set()
    moving: set[tuple[str, bool]] = set()
    for entry, outcome, *_ in (each for each in results if each.outcome["status"] != "skipped"):
        listed[entry.source_key] |= {outcome["version"], *filter(None, [outcome["previous"]])}
        if entry.locked:
            (moving if outcome["status"] == "planned" and outcome["previous"] else locked).add(entry.source_key)
            # Until a package is stored, the address of its site is unknown.
            if entry.locked.docs and not entry.is_site and outcome["status"] in ("failed", "planned"):
                listed[entry.name, True].add(None)

    def is_listed(stored: SourceVersion) -> bool:
        source, version = stored
        labels = listed[source.name, source.is_site]
        # The unlabelled versions of a listed tree are its history. A label of None comes from an entry that failed.
        is_history = bool(labels) and not source.is_site and not version.has_own_label
        is_kept = (source.name, source.is_site) in locked - moving and version.list_position is not None
        return not is_listable(stored) or is_history or is_kept or version.label in labels or None in labels

    return [each for each in catalog.all_versions(connection) if not is_listed(each)]


def reasons_not_to_prune(
    connection: Connection, results: Sequence[EntryResult], unlisted: Sequence[SourceVersion]
) -> Iterator[str]:
    """A listed source may be meant to replace an unlisted one, so nothing is removed until each looks whole."""
    if not unlisted:
        return
    from kbstore.ingest.loss_check import count_interstitials

    old_sites = _site_paths(connection, unlisted)
    new_sites = _site_paths(connection, [each.stored for each in results if each.stored] if old_sites else [])
    for result in results:
        _, outcome, stored, broken_links = result
        if result.has_trouble:
            yield f"{outcome['source']} {'failed' if outcome['status'] == 'failed' else 'is incomplete'}"
        elif stored and stored in new_sites:
            missing = _paths(stored, broken_links)
            if len(missing) > len(new_sites[stored]) or any(
                len(missing & paths) > _USUAL_SHARE_LOST * len(paths) for paths in old_sites.values()
            ):
                yield f"{len(missing):,} of the pages of {outcome['source']} were not found"
                continue
            for old, paths in old_sites.items():
                if blocked := count_interstitials(connection, stored.version, old.version):
                    yield f"{blocked:,} pages of {old.full_name} are one and the same page in {outcome['source']}"
                if paths and len(new_sites[stored]) <= len(paths) / 2 and _may_replace(stored, old, paths, new_sites):
                    yield (
                        f"{outcome['source']} has only {counted(len(new_sites[stored]), 'page')} and may be meant to "
                        f"replace {old.full_name}, which has {len(paths):,} (to delete it anyway, use `remove`)"
                    )


def _may_replace(
    new: SourceVersion, old: SourceVersion, old_paths: set[str], listed: Mapping[SourceVersion, set[str]]
) -> bool:
    """A list does not say what was renamed. Any site added since the old one was last read may be its successor.

    That is ruled out if the old source is still listed, or if a listed site has most of its paths.
    """
    has_successor = any(
        each.source.id == old.source.id or len(paths & old_paths) > len(old_paths) / 2 for each, paths in listed.items()
    )
    return not has_successor and new.version.created_at >= (old.version.checked_at or old.version.created_at)


def _site_paths(connection: Connection, candidates: Sequence[SourceVersion]) -> dict[SourceVersion, set[str]]:
    sites = [each for each in candidates if each.source.is_site]
    urls = catalog.locations(connection, sites)
    return {stored: _paths(stored, urls.get(stored, ())) for stored in sites}


def _paths(stored: SourceVersion, urls: Sequence[str]) -> set[str]:
    """Make URLs relative to the site's scope, so that they can be compared with those at another address."""
    scope = stored.version.site.scope
    return {url.removeprefix(scope) for url in urls}
