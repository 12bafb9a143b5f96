"""What differs between two versions, or since a version's last refresh."""

from collections.abc import Iterator
from difflib import unified_diff
from typing import NamedTuple

from sqlalchemy import Connection

from kbstore.core.content import Content
from kbstore.errors import NotFoundError, UsageError
from kbstore.reports import ChangesReport, DiffReport, SourceChanges
from kbstore.search.citations import checked_location, parse_citation
from kbstore.search.locations import suggestion
from kbstore.search.sections import find_section
from kbstore.store import catalog, versions
from kbstore.store.catalog import Difference, SourceVersion
from kbstore.store.documents import load_content

# Comparing takes up to the square of this.
MOST_COMPARED_LINES = 30_000


class _Side(NamedTuple):
    name: str
    # None where no earlier version is kept.
    home: SourceVersion | None
    # What its locations start with, since two versions of a site have two addresses.
    root: str = ""
    # For a site as it was, when.
    moment: str | None = None


class _Comparison(NamedTuple):
    home: SourceVersion
    old: _Side
    new: _Side


def list_changes(connection: Connection, old: str | None, new: str | None, offset: int, limit: int) -> ChangesReport:
    """`offset` and `limit` count locations, through all sources."""
    reports, seen = [], 0
    for home, before, after in _comparisons(connection, old, new):
        lists: dict[str, list[str]] = {"added": [], "changed": [], "removed": []}
        for location, was, now in _differences(connection, home, before, after):
            if was != now:
                lists["added" if was is None else "removed" if now is None else "changed"].append(location)
        counts = {name: len(listed) for name, listed in lists.items()}
        for name, listed in lists.items():
            lists[name] = listed[max(0, offset - seen) : max(0, offset + limit - seen)]
            seen += len(listed)
        reports.append(
            SourceChanges(
                source=home.source.name,
                kind=home.source.kind,
                old=before.name,
                new=after.name,
                counts=counts,
                added=lists["added"],
                changed=lists["changed"],
                removed=lists["removed"],
            )
        )
    return ChangesReport(sources=reports, next_offset=offset + limit if offset + limit < seen else None)


def _differences(connection: Connection, home: SourceVersion, before: _Side, after: _Side) -> Iterator[Difference]:
    """All locations that may differ."""
    if before.moment:
        yield from catalog.pages_touched_since(connection, home, before.moment)
    elif before.home != after.home:
        old, new = (
            catalog.text_digests(connection, each.home, each.root) if each.home else {} for each in (before, after)
        )
        yield from (Difference(after.root + key, old.pop(key, None), digest) for key, digest in new.items())
        yield from (Difference(before.root + key, digest, None) for key, digest in old.items())


def _documents_at(connection: Connection, comparison: _Comparison, key: str) -> Iterator[int | None]:
    for _, home, root, moment in (comparison.old, comparison.new):
        if home and moment:
            yield catalog.page_before(connection, home, root + key, moment)
        else:
            held = catalog.held_at(connection, home, [root + key]) if home else {}
            yield held[root + key].document_id if held else None


def diff_of(
    connection: Connection, old: str | None, new: str | None, location: str, offset: int, max_chars: int
) -> DiffReport:
    location, comparisons = checked_location(location), list(_comparisons(connection, old, new))
    is_path = any(any(_documents_at(connection, each, location)) for each in comparisons)
    location, anchor, *_ = (location, "") if is_path else parse_citation(location)
    found = [
        (each, key, sides)
        for each in comparisons
        for key in {location.removeprefix(each.old.root), location.removeprefix(each.new.root)}
        if any(sides := list(_documents_at(connection, each, key)))
    ]
    if not found:
        homes = [side.home for each in comparisons for side in (each.old, each.new) if side.home]
        raise NotFoundError(f"neither version has the location {location!r}{suggestion(connection, homes, location)}")
    if len(found) > 1:
        choices = ", ".join(each.home.source.name for each, _, _ in found)
        raise UsageError(f"several sources hold {location!r}; name one of: {choices}")
    [((home, before, after), key, sides)] = found
    lines = list(map(_lines, _texts(connection, sides, anchor, location)))
    if max(map(len, lines)) > MOST_COMPARED_LINES:
        raise UsageError(f"{location} has over {MOST_COMPARED_LINES:,} lines, too many to compare; `read` each version")
    text = "".join(unified_diff(lines[0], lines[1], before.root + key, after.root + key, before.name, after.name))
    return DiffReport(
        location=after.root + key,
        source=home.source.name,
        old=before.name,
        new=after.name,
        diff=text[offset : offset + max_chars],
        next_offset=offset + max_chars if offset + max_chars < len(text) else None,
        total_chars=len(text),
    )


def _texts(connection: Connection, sides: list[int | None], anchor: str, location: str) -> list[str]:
    """Of each side's document or section. One side may lack it."""
    texts, errors = [], []
    for document_id in sides:
        content = load_content(connection, document_id) if document_id else Content("doc", "")
        try:
            section = find_section(content, anchor, location) if anchor else None
            texts.append(content.text[section.start : section.end] if section else content.text)
        except NotFoundError as error:
            texts.append("")
            errors.append(error)
    if len(errors) == len(sides):
        raise errors[-1]
    return texts


def _lines(text: str) -> list[str]:
    return [f"{line}\n" for line in text.removesuffix("\n").split("\n")] if text else []


def _comparisons(connection: Connection, old: str | None, new: str | None) -> Iterator[_Comparison]:
    if not (old and new):
        yield from (_since_refresh(connection, each) for each in catalog.selected_versions(connection, old or new))
        return
    earlier, later = (catalog.selected_versions(connection, name) for name in (old, new))
    pairs = [(one, other) for one in earlier for other in later if one.source.is_site == other.source.is_site]
    if not pairs:
        raise UsageError(f"of {old} and {new}, one is a site and the other a tree, so they cannot be compared")
    for one, other in pairs:
        yield _Comparison(other, _side(connection, one), _side(connection, other))


def _side(connection: Connection, home: SourceVersion) -> _Side:
    scope = home.version.site.scope if home.source.is_site else ""
    return _Side(home.full_name, home, scope if scope and catalog.lies_under(connection, home, scope) else "")


def _since_refresh(connection: Connection, home: SourceVersion) -> _Comparison:
    version, now = home.version, _Side(home.full_name, home)
    if home.source.is_site:
        moment = catalog.last_refresh(connection, version.id) or version.created_at
        before = _Side(f"{now.name} before {moment}", home, moment=moment)
    elif version.checked_at and version.checked_at > version.created_at:
        # A tree that has changed becomes a new version, so this check found nothing.
        before = now._replace(name=f"{now.name} before {version.checked_at}")
    else:
        known = versions.versions_of(connection, home.source.id)
        earlier = known[: known.index(version)]
        before = _side(connection, SourceVersion(home.source, earlier[-1])) if earlier else _Side("", None)
    return _Comparison(home, before, now)
