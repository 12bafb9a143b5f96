"""Find the document that a location means.

The locations that may have been meant by one that is not stored.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import NamedTuple

from sqlalchemy import Connection

from kbstore.core.urls import absolute, family_of, with_route
from kbstore.errors import NotFoundError, UsageError
from kbstore.search.citations import Citation, checked_location, parse_citation, steps_of
from kbstore.search.sections import find_section
from kbstore.store import catalog, pages
from kbstore.store.catalog import SourceVersion
from kbstore.store.documents import load_content

_MOST_SUGGESTED = 5
_MOST_COMPARED = 2000


def suggestion(connection: Connection, homes: Sequence[SourceVersion], wanted: str) -> str:
    """The end of an error message, with the locations whose last step is most like that of `wanted`."""
    name = _last_step(wanted)
    by_name: dict[str, list[str]] = {}
    for location in _candidates(connection, homes, name):
        by_name.setdefault(_last_step(location), []).append(location)
    near = [each for close in get_close_matches(name, by_name, 3, 0.7) for each in by_name[close]]
    near = get_close_matches(wanted[-200:], near[:500], _MOST_SUGGESTED, 0)
    return f"; did you mean {' or '.join(near)}?" if near else "; `outline` lists the documents"


def _candidates(connection: Connection, homes: Sequence[SourceVersion], name: str) -> list[str]:
    """All of a small source. Of a large one, those with the name or half of it, since a slip leaves one half whole."""
    middle = len(name) // 2
    found = (
        catalog.locations(connection, homes, like=piece, limit=_MOST_COMPARED)
        for piece in (name, name[:middle], name[middle + 1 :], "")
    )
    return list(dict.fromkeys(location for by_home in found for listed in by_home.values() for location in listed))


def _last_step(location: str) -> str:
    name = "".join(steps_of(location)[-1:]).lower()[:100]
    return name.rpartition(".")[0] or name


_INSTALL_FOLDERS = ("site-packages", "dist-packages", "node_modules")
_MOST_REDIRECTS = 10
_MOST_HASHES_IN_PATH = 3
_DOTTED_NAME = re.compile(r"\w+(?:\.\w+){0,11}")
_MODULE_ENDINGS = (".py", "/__init__.py", ".pyi", "/__init__.pyi")


class Found(NamedTuple):
    home: SourceVersion
    location: str
    document_id: int


def find_document(connection: Connection, typed: str, names: str | Sequence[str] | None) -> tuple[Found, Citation]:
    typed = checked_location(typed)
    homes = catalog.selected_versions(connection, names)
    # A file's own name may look like a citation.
    citation, found = Citation(typed), [] if "://" in typed else _exactly(connection, homes, typed)
    if not found:
        citation = parse_citation(typed)
        if citation.source and not names:
            homes = catalog.selected_versions(connection, names := citation.source)
        for hashes in range(min(typed.count("#"), _MOST_HASHES_IN_PATH) + 1):
            reading = parse_citation(typed, hashes)
            if found := _exactly(connection, homes, reading.address):
                citation = reading
                break
        found = found or _loosely(connection, homes, citation.address)
    if not found and not names and "://" in citation.address:
        # A URL says by itself which version it belongs to.
        found = _exactly(connection, catalog.all_versions(connection), citation.address)[-1:]
    if not found and _DOTTED_NAME.fullmatch(citation.address):
        found, citation = _as_module(connection, [each for each in homes if not each.source.is_site], citation)
    if not found:
        advice = suggestion(connection, homes, citation.address)
        raise NotFoundError(f"no stored document has the location {citation.address!r}{advice}")
    if citation.function and len(found) > 1:
        found = [each for each in found if _defines(connection, each, citation.function)] or found
    if len({each.document_id for each in found}) > 1:
        choices = ", ".join(f"{each.location} ({each.home.full_name})" for each in found[:10])
        raise UsageError(f"several documents match {citation.address!r}; name the source or one of: {choices}")
    return found[0], citation


def _exactly(connection: Connection, homes: Sequence[SourceVersion], address: str) -> list[Found]:
    found: list[Found] = []
    for home in homes:
        if home.source.is_site:
            found += _page_at(connection, home, (url := absolute(address)) and with_route(url, address))
        elif held := catalog.held_at(connection, home, [address]).get(address):
            found.append(Found(home, address, held.document_id))
    return found


def _page_at(connection: Connection, home: SourceVersion, url: str | None) -> Iterator[Found]:
    for _ in range(_MOST_REDIRECTS):
        row = pages.rows_at(connection, home.version.id, [url]).get(url) if url else None
        if row is None:
            return
        if row.document_id:
            yield Found(home, row.url, row.document_id)
            return
        url = row.redirect


def _loosely(connection: Connection, homes: Sequence[SourceVersion], address: str) -> list[Found]:
    """Another spelling of a URL, the end of a location, or a path on some machine that ends in a stored one."""
    url, steps = absolute(address), steps_of(address)
    if not steps:
        return []
    alike = catalog.locations(connection, homes, prefix=family_of(url) if url else "", like="" if url else steps[-1])
    scores = {
        home: {each: _is_same_page(url, address, each) if url else _overlap(steps, home, each) for each in listed}
        for home, listed in alike.items()
    }
    best = max((score for scored in scores.values() for score in scored.values()), default=0)
    chosen = {home: [each for each in scored if best and scored[each] == best] for home, scored in scores.items()}
    return [
        Found(home, location, held.document_id)
        for home, listed in chosen.items()
        for location, held in catalog.held_at(connection, home, listed).items()
    ]


def _as_module(
    connection: Connection, trees: Sequence[SourceVersion], citation: Citation
) -> tuple[list[Found], Citation]:
    """A Python module's dotted name, which may go on to a definition in it."""
    names = citation.address.split(".")
    for length in range(len(names), 0, -1):
        path, inner = "/".join(names[:length]), names[length:]
        found = next(filter(None, (_loosely(connection, trees, path + ending) for ending in _MODULE_ENDINGS)), [])
        # Or `app.js` would be taken for a part of `app.py`.
        if found := [each for each in found if not inner or _defines(connection, each, inner[0])]:
            return found, citation._replace(anchor=".".join(filter(None, [*inner, citation.anchor])))
    return [], citation


def _defines(connection: Connection, found: Found, name: str) -> bool:
    with suppress(NotFoundError):
        return bool(find_section(load_content(connection, found.document_id), name, found.location))
    return False


def _is_same_page(url: str, typed: str, location: str) -> bool:
    return with_route(family_of(url), typed) == with_route(family_of(location), location)


def _overlap(steps: list[str], home: SourceVersion, location: str) -> int:
    """How many steps at their ends agree, or 0 if that is too few to mean the same file."""
    source, own = home.source, steps_of(location)
    roots = [""] if source.is_site else [source.name, home.version.tree.origin.removeprefix("npm:")]
    shared = max(_shared_end(steps, steps_of(root) + own) for root in roots)
    # What follows an install folder names the package, and so must agree in full.
    installed = next((at for at, step in enumerate(reversed(steps)) if step in _INSTALL_FOLDERS), 0)
    return shared if shared >= (installed or min(2, len(steps))) else 0


def _shared_end(ours: list[str], theirs: list[str]) -> int:
    pairs = list(zip(reversed(ours), reversed(theirs), strict=False))
    return next((at for at, (one, other) in enumerate(pairs) if one != other), len(pairs))
