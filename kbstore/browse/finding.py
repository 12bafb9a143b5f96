"""Find the document that a location means."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from sqlalchemy import Connection

from kbstore.browse.citations import Citation, checked_location, parse_citation
from kbstore.errors import NotFoundError, UsageError
from kbstore.store import catalog, pages
from kbstore.store.catalog import SourceVersion
from kbstore.urls import absolute, family_of, with_route

_INSTALL_FOLDERS = ("site-packages", "dist-packages", "node_modules")
_MOST_REDIRECTS = 10
_MOST_SUGGESTED = 5
_MOST_HASHES_IN_PATH = 3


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
    if not found:
        held = (location for each in homes for location in catalog.holdings(connection, each))
        raise NotFoundError(
            f"no stored document has the location {citation.address!r}{suggestion(citation.address, held)}"
        )
    if len({each.document_id for each in found}) > 1:
        choices = ", ".join(f"{each.location} ({each.home.full_name})" for each in found[:10])
        raise UsageError(f"several documents match {citation.address!r}; name the source or one of: {choices}")
    return found[0], citation


def _exactly(connection: Connection, homes: Sequence[SourceVersion], address: str) -> list[Found]:
    found: list[Found] = []
    for home in homes:
        if home.source.is_site:
            found += _page_at(connection, home, (url := absolute(address)) and with_route(url, address))
        elif held := catalog.holdings(connection, home, address).get(address):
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
    url, steps = absolute(address), _steps(address)
    scored = [
        (
            _is_same_page(url, address, location) if url else _overlap(steps, home, location),
            Found(home, location, held.document_id),
        )
        for home in (homes if steps else ())
        for location, held in catalog.holdings(connection, home, family_of(url) if url else steps[-1]).items()
    ]
    best = max((score for score, _ in scored), default=0)
    return [found for score, found in scored if score and score == best]


def _is_same_page(url: str, typed: str, location: str) -> bool:
    return with_route(family_of(url), typed) == with_route(family_of(location), location)


def _steps(path: str) -> list[str]:
    return [step for step in re.split(r"[/\\]", path) if step not in ("", ".")]


def _overlap(steps: list[str], home: SourceVersion, location: str) -> int:
    """How many steps at their ends agree, or 0 if that is too few to mean the same file."""
    source, own = home.source, _steps(location)
    roots = [""] if source.is_site else [source.name, home.version.tree.origin.removeprefix("npm:")]
    shared = max(_shared_end(steps, _steps(root) + own) for root in roots)
    # What follows an install folder names the package, and so must agree in full.
    installed = next((at for at, step in enumerate(reversed(steps)) if step in _INSTALL_FOLDERS), 0)
    return shared if shared >= (installed or min(2, len(steps))) else 0


def _shared_end(ours: list[str], theirs: list[str]) -> int:
    pairs = list(zip(reversed(ours), reversed(theirs), strict=False))
    return next((at for at, (one, other) in enumerate(pairs) if one != other), len(pairs))


def suggestion(wanted: str, locations: Iterable[str]) -> str:
    """The end of an error message, with the locations whose last step is most like that of `wanted`."""
    by_name: dict[str, list[str]] = {}
    for location in locations:
        by_name.setdefault(_last_step(location), []).append(location)
    near = [each for name in get_close_matches(_last_step(wanted), by_name, 3, 0.7) for each in by_name[name]]
    near = get_close_matches(wanted[-200:], near[:500], _MOST_SUGGESTED, 0)
    return f"; did you mean {' or '.join(near)}?" if near else "; `outline` lists the documents"


def _last_step(location: str) -> str:
    name = "".join(_steps(location)[-1:]).lower()[:100]
    return name.rpartition(".")[0] or name
