"""`changes --api`: the public names that differ between two versions, and the changelog's sections between them."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from sqlalchemy import Connection

from kbstore.errors import NotFoundError, UsageError
from kbstore.reports import ApiChange, ApiReport, ApiSummary, Change, ReleaseNotes
from kbstore.search.api.compare import TYPES_ONLY, Comparison, Difference
from kbstore.search.api.mentions import note_mentions
from kbstore.search.api.names import Names
from kbstore.search.api.package import Package
from kbstore.search.api.releases import Release, number_of, releases_between, version_before
from kbstore.store import catalog
from kbstore.store.catalog import SourceVersion

_OWN_KINDS = ("folder", "git")
_ORDER = ("removed", "moved", "added", "changed")
# A section that would be cut to less than this is only cited.
_SHORTEST_NOTES = 300


def api_changes(
    connection: Connection, old: str | None, new: str | None, offset: int, limit: int, max_chars: int
) -> ApiReport:
    """`max_chars` limits the changelog's text."""
    defaults = catalog.selected_versions(connection, None)
    summaries, differences, releases = [], list[Difference](), list[Release]()
    for before, after in _pairs(connection, old, new):
        others = [each for each in defaults if each.source not in (before.source, after.source)]
        # A base class or a re-exported name may lie in another package.
        libraries = [each for each in others if each.kind in ("pypi", "npm")]
        was, now = (Names(connection, [each, *libraries]) for each in (before, after))
        packages = was.packages[before], now.packages[after]
        found = Comparison(was, now).differences(*packages)
        note_mentions(found, [Package(connection, each) for each in others if each.kind in _OWN_KINDS])
        differences += found
        lower, higher = sorted((before, after), key=lambda each: number_of(each.label))
        sites = [each for each in defaults if each.source.is_site and each.source.name == after.source.name]
        between = releases_between(connection, [higher, *sites], number_of(lower.label), number_of(higher.label))
        releases += [] if offset else between
        counts = Counter(each.change for each in found)
        summaries.append(
            ApiSummary(
                old=before.full_name,
                new=after.full_name,
                counts={change: counts[change] for change in get_args(Change)},
                unread=sorted(packages[0].unread | packages[1].unread),
                has_changelog=bool(between),
            )
        )
    differences.sort(key=_place_in_list)
    return ApiReport(
        sources=summaries,
        api=list(map(_row, differences[offset : offset + limit])),
        changelog=list(_notes(releases, max_chars)),
        next_offset=offset + limit if offset + limit < len(differences) else None,
    )


def _pairs(connection: Connection, old: str | None, new: str | None) -> list[tuple[SourceVersion, SourceVersion]]:
    if old and new:
        return [(_tree(connection, old), _tree(connection, new))]
    if name := old or new:
        version = _tree(connection, name)
        if not (before := version_before(connection, version)):
            raise NotFoundError(f"no version before {version.full_name} is stored; `snapshot` the one to compare with")
        return [(before, version)]
    packages = [each for each in catalog.selected_versions(connection, None) if each.kind in ("pypi", "npm")]
    if not (pairs := [(before, each) for each in packages if (before := version_before(connection, each))]):
        raise NotFoundError("no package has an earlier version stored; name two versions to compare")
    return pairs


def _tree(connection: Connection, name: str) -> SourceVersion:
    if trees := [each for each in catalog.selected_versions(connection, name) if not each.source.is_site]:
        return trees[0]
    raise UsageError(f"{name} is a site, and public names are read from code; `snapshot` its package or repository")


def _place_in_list(each: Difference) -> tuple[object, ...]:
    """What may break comes first, and changes of types alone come last."""
    is_minor = each.note == TYPES_ONLY
    name = each.names[0]
    return not each.used_at, is_minor, not each.breaks, _ORDER.index(each.change), name.count("."), name


def _row(difference: Difference) -> ApiChange:
    package, symbol = next(filter(None, (difference.new, difference.old)))
    return ApiChange(
        name=difference.names[0],
        change=difference.change,
        before=difference.before,
        after=difference.after,
        location=symbol.path + f":{symbol.first_line}-{symbol.last_line}" * (symbol.kind != "module"),
        source=package.version.full_name,
        breaks=difference.breaks,
        note=difference.note,
        also=difference.names[1:],
        used_at=difference.used_at,
    )


def _notes(releases: list[Release], room: int) -> Iterator[ReleaseNotes]:
    for _, version, _, document, section in releases:
        whole = text = document.content.text[section.start : section.end].rstrip()
        if len(whole) > room:
            text = whole[: whole.rfind("\n", 0, room) + 1].rstrip() if room >= _SHORTEST_NOTES else ""
        room -= len(text)
        yield ReleaseNotes(
            release=section.title,
            source=version.full_name,
            location=f"{document.location}#{section.anchor}",
            text=text,
            truncated=text != whole,
        )
