"""What differs between two versions, or since a version's last refresh."""

import re
from collections.abc import Iterator
from difflib import unified_diff
from typing import NamedTuple

from sqlalchemy import Connection

from kbstore.core.content import Content
from kbstore.errors import NotFoundError, UsageError
from kbstore.reports import ChangesReport, DiffReport, SourceChanges
from kbstore.search.citations import checked_location, parse_citation
from kbstore.search.locations import suggestion
from kbstore.search.sections import OutlinedText
from kbstore.store import catalog
from kbstore.store.catalog import Difference, SourceVersion
from kbstore.store.documents import load_content
from kbstore.store.versions import versions_of

# A diff is refused past this, since its time can grow with the square of the lines.
_MOST_LINES = 30_000
# A report names a site's earlier state so. Given as the older side, that name means the same refresh at any later time.
_EARLIER_STATE = re.compile(r"(.+) before (\d{4}-\d\d-\d\dT[\d:.]+Z)")


class ComparedText(NamedTuple):
    """Where one side of a diff can be read."""

    location: str
    source: str
    moment: str | None


class _Side(NamedTuple):
    """The older or the newer side of a comparison."""

    name: str
    # None where no earlier version is kept.
    version: SourceVersion | None
    # What its locations start with, since two versions of a site have two addresses.
    root: str = ""
    # Set where this side is a site as it was at an earlier time.
    moment: str | None = None


class _Comparison(NamedTuple):
    version: SourceVersion
    old: _Side
    new: _Side


def list_changes(connection: Connection, old: str | None, new: str | None, offset: int, limit: int) -> ChangesReport:
    """`offset` and `limit` count locations, in one run through all the sources."""
    reports, seen = [], 0
    for version, before, after in _comparisons(connection, old, new):
        lists: dict[str, list[str]] = {"added": [], "changed": [], "removed": []}
        for location, was, now in _differences(connection, version, before, after):
            if was != now:
                lists["added" if was is None else "removed" if now is None else "changed"].append(location)
        counts = {name: len(listed) for name, listed in lists.items()}
        for name, listed in lists.items():
            lists[name] = listed[max(0, offset - seen) : max(0, offset + limit - seen)]
            seen += len(listed)
        reports.append(
            SourceChanges(
                source=version.source.name,
                kind=version.source.kind,
                old=before.name,
                new=after.name,
                counts=counts,
                added=lists["added"],
                changed=lists["changed"],
                removed=lists["removed"],
            )
        )
    return ChangesReport(sources=reports, next_offset=offset + limit if offset + limit < seen else None)


def _differences(connection: Connection, version: SourceVersion, before: _Side, after: _Side) -> Iterator[Difference]:
    """Yield every location that may differ, with the digests of its two texts."""
    if before.moment:
        yield from catalog.pages_touched_since(connection, version, before.moment, after.moment)
    elif before.version != after.version:
        old, new = (
            catalog.text_digests(connection, each.version, each.root) if each.version else {}
            for each in (before, after)
        )
        yield from (Difference(after.root + key, old.pop(key, None), digest) for key, digest in new.items())
        yield from (Difference(before.root + key, digest, None) for key, digest in old.items())


def _document_ids(connection: Connection, comparison: _Comparison, key: str) -> Iterator[int | None]:
    for _, version, root, moment in (comparison.old, comparison.new):
        if version and moment:
            yield catalog.page_before(connection, version, root + key, moment)
        else:
            found = catalog.documents_at(connection, version, [root + key]) if version else {}
            yield found[root + key].id if found else None


def _locate(
    connection: Connection, old: str | None, new: str | None, location: str
) -> tuple[_Comparison, str, list[int | None], str]:
    """The comparison that has a location, the location without its root, each side's document, and any anchor."""
    location, comparisons = checked_location(location), list(_comparisons(connection, old, new))
    is_path = any(any(_document_ids(connection, each, location)) for each in comparisons)
    location, anchor, *_ = (location, "") if is_path else parse_citation(location)
    found = [
        (each, key, sides)
        for each in comparisons
        for key in {location.removeprefix(each.old.root), location.removeprefix(each.new.root)}
        if any(sides := list(_document_ids(connection, each, key)))
    ]
    if not found:
        versions = [side.version for each in comparisons for side in (each.old, each.new) if side.version]
        raise NotFoundError(
            f"neither version has the location {location!r}{suggestion(connection, versions, location)}"
        )
    if len(found) > 1:
        choices = ", ".join(each.version.source.name for each, _, _ in found)
        raise UsageError(f"several sources hold {location!r}; name one of: {choices}")
    return *found[0], anchor


def compared_texts(
    connection: Connection, old: str | None, new: str | None, location: str
) -> list[ComparedText | None]:
    """The older and the newer text of a diff, with None for a side that has none."""
    (_, *sides), key, documents, _ = _locate(connection, old, new, location)
    return [
        ComparedText(side.root + key, side.version.full_name, side.moment) if document and side.version else None
        for side, document in zip(sides, documents, strict=True)
    ]


def diff_of(
    connection: Connection, old: str | None, new: str | None, location: str, offset: int, max_chars: int
) -> DiffReport:
    (version, before, after), key, sides, anchor = _locate(connection, old, new, location)
    location = after.root + key
    lines = list(map(_lines, _texts(connection, sides, anchor, location)))
    if max(map(len, lines)) > _MOST_LINES:
        raise UsageError(f"{location} has over {_MOST_LINES:,} lines, too many to compare; `read` each version")
    text = "".join(unified_diff(lines[0], lines[1], before.root + key, after.root + key, before.name, after.name))
    return DiffReport(
        location=location,
        source=version.source.name,
        old=before.name,
        new=after.name,
        diff=text[offset : offset + max_chars],
        next_offset=offset + max_chars if offset + max_chars < len(text) else None,
        total_chars=len(text),
    )


def _texts(connection: Connection, sides: list[int | None], anchor: str, location: str) -> list[str]:
    """The text of each side's document or section. It is empty for a side that lacks it."""
    texts, errors = [], []
    for document_id in sides:
        content = load_content(connection, document_id) if document_id else Content("doc", "")
        try:
            section = OutlinedText(content, location).find_section(anchor) if anchor else None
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
    if isinstance(old, str) and (state := _EARLIER_STATE.fullmatch(old)):
        sites = (each for each in catalog.selected_versions(connection, state[1]) if each.source.is_site)
        yield from (_one_refresh(connection, each, state[2]) for each in sites)
        return
    if not (old and new):
        yield from (_since_refresh(connection, each) for each in catalog.selected_versions(connection, old or new))
        return
    earlier, later = (catalog.selected_versions(connection, name) for name in (old, new))
    pairs = [(one, other) for one in earlier for other in later if one.source.is_site == other.source.is_site]
    if not pairs:
        raise UsageError(f"of {old} and {new}, one is a site and the other a tree, so they cannot be compared")
    for one, other in pairs:
        yield _Comparison(other, _side(connection, one), _side(connection, other))


def _side(connection: Connection, version: SourceVersion) -> _Side:
    source, row = version
    scope = row.site.scope if source.is_site else ""
    return _Side(version.full_name, version, scope if scope and catalog.lies_under(connection, version, scope) else "")


def _one_refresh(connection: Connection, version: SourceVersion, moment: str) -> _Comparison:
    name, until = version.full_name, catalog.next_refresh(connection, version.id, moment)
    after = _Side(f"{name} before {until}" if until else name, version, moment=until)
    return _Comparison(version, _Side(f"{name} before {moment}", version, moment=moment), after)


def _since_refresh(connection: Connection, version: SourceVersion) -> _Comparison:
    source, row = version
    now = _Side(version.full_name, version)
    if source.is_site:
        return _one_refresh(connection, version, catalog.last_refresh(connection, row.id) or row.created_at)
    if row.checked_at and row.checked_at > row.created_at:
        # A tree that has changed becomes a new version, so this check found nothing.
        before = now._replace(name=f"{now.name} before {row.checked_at}")
    else:
        known = versions_of(connection, source.id)
        earlier = known[: known.index(row)]
        before = _side(connection, SourceVersion(source, earlier[-1])) if earlier else _Side("", None)
    return _Comparison(version, before, now)
