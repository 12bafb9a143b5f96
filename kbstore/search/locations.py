"""Find the document that a location means, or suggest the ones that it may have meant."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from os.path import commonprefix
from typing import NamedTuple
from urllib.parse import unquote

from sqlalchemy import Connection

from kbstore.core.urls import absolute, family_of, with_route
from kbstore.errors import NotFoundError, UsageError
from kbstore.search.api.names import Names
from kbstore.search.citations import Citation, checked_location, parse_citation, steps_of, with_lines
from kbstore.search.sections import OutlinedText
from kbstore.store import catalog, pages
from kbstore.store.catalog import SourceVersion
from kbstore.store.documents import load_content

_MOST_SUGGESTED = 5
_MOST_COMPARED = 2000
_INSTALL_FOLDERS = ("site-packages", "dist-packages", "node_modules")
_MOST_REDIRECTS = 10
_MOST_HASHES_IN_PATH = 3
_DOTTED_NAME = re.compile(r"\w+(?:\.\w+){0,11}")
_MODULE_ENDINGS = (".py", "/__init__.py", ".pyi", "/__init__.pyi")


class Found(NamedTuple):
    version: SourceVersion
    location: str
    document_id: int

    def load(self, connection: Connection) -> OutlinedText:
        return OutlinedText(load_content(connection, self.document_id), self.location)


def find_document(connection: Connection, typed: str, names: str | Sequence[str] | None) -> tuple[Found, Citation]:
    typed = checked_location(typed)
    versions = catalog.selected_versions(connection, names)
    # A file's own name may look like a citation.
    citation, found = Citation(typed), [] if "://" in typed else _exactly(connection, versions, typed)
    if not found:
        citation = parse_citation(typed)
        if citation.source and not names:
            versions = catalog.selected_versions(connection, names := citation.source)
        # A path may hold `#`, as in `C#/list.md`, so each one is tried as the start of the anchor.
        for hashes in range(min(typed.count("#"), _MOST_HASHES_IN_PATH) + 1):
            reading = parse_citation(typed, hashes)
            if found := _exactly(connection, versions, reading.address):
                citation = reading
                break
        found = found or _loosely(connection, versions, citation.address)
    # A URL may itself end in a colon and a number, so that was tried first.
    if not found and (lined := with_lines(citation)) != citation:
        found = _exactly(connection, versions, lined.address)
        citation = lined if found else citation
    if not found and not names and "://" in citation.address:
        # A URL says by itself which version it belongs to.
        found = _exactly(connection, catalog.all_versions(connection), citation.address)[-1:]
    if not found:
        found, citation = _as_public_name(connection, versions, citation)
    if not found and _DOTTED_NAME.fullmatch(citation.address):
        found, citation = _as_module(connection, [each for each in versions if not each.source.is_site], citation)
    if not found and _DOTTED_NAME.fullmatch(citation.address):
        # This import loads NumPy, which other locations do not need.
        from kbstore.search.definitions import find_definition

        if best := find_definition(connection, versions, ".".join(filter(None, citation[:2]))):
            return Found(best.version, best.location, best.document_id), Citation(best.location, best.anchor)
    if not found:
        advice = suggestion(connection, versions, citation.address)
        raise NotFoundError(f"no stored document has the location {citation.address!r}{advice}")
    if citation.function and len(found) > 1:
        found = [each for each in found if _defines(connection, each, citation.function)] or found
    if len({each.document_id for each in found}) > 1:
        choices = ", ".join(f"{each.location} ({each.version.full_name})" for each in found[:10])
        raise UsageError(f"several documents match {citation.address!r}; name the source or one of: {choices}")
    return found[0], citation


def _exactly(connection: Connection, versions: Sequence[SourceVersion], address: str) -> list[Found]:
    found: list[Found] = []
    for version in versions:
        if version.source.is_site:
            found += _page_at(connection, version, (url := absolute(address)) and with_route(url, address))
        elif documents := catalog.documents_at(connection, version, {address, unquote(address)}):
            location = address if address in documents else unquote(address)
            found.append(Found(version, location, documents[location].id))
    return found


def _page_at(connection: Connection, version: SourceVersion, url: str | None) -> Iterator[Found]:
    for _ in range(_MOST_REDIRECTS):
        row = pages.rows_at(connection, version.id, [url]).get(url) if url else None
        if row is None:
            return
        if row.document_id:
            yield Found(version, row.url, row.document_id)
            return
        url = row.redirect


def _loosely(connection: Connection, versions: Sequence[SourceVersion], address: str) -> list[Found]:
    """Match another spelling of a URL, the end of a location, or a path on some machine that ends in a stored one."""
    url, steps = absolute(address), steps_of(address)
    if not steps:
        return []
    alike = catalog.locations(connection, versions, prefix=family_of(url) if url else "", like="" if url else steps[-1])
    scores = {
        version: {each: _is_same_page(url, address, each) if url else _overlap(steps, version, each) for each in listed}
        for version, listed in alike.items()
    }
    best = max((score for scored in scores.values() for score in scored.values()), default=0)
    chosen = {version: [each for each in scored if best and scored[each] == best] for version, scored in scores.items()}
    return [
        Found(version, location, document.id)
        for version, listed in chosen.items()
        for location, document in catalog.documents_at(connection, version, listed).items()
    ]


def _as_public_name(
    connection: Connection, versions: Sequence[SourceVersion], citation: Citation
) -> tuple[list[Found], Citation]:
    """Read the address as a name that code would import, such as `flask.jsonify`."""
    meanings = Names(connection, versions).find(".".join(filter(None, citation[:2])))
    if meanings and (symbol := meanings[0].symbol).kind != "module":
        citation = Citation(citation.address, first_line=symbol.first_line, last_line=symbol.last_line)
    elif meanings:
        citation = citation._replace(anchor="")
    return [Found(package.version, each.path, package.files[each.path]) for package, each in meanings], citation


def _as_module(
    connection: Connection, trees: Sequence[SourceVersion], citation: Citation
) -> tuple[list[Found], Citation]:
    """Read the address as the end of a Python module's dotted name, which may go on to a definition in that module."""
    names = citation.address.split(".")
    for length in range(len(names), 0, -1):
        path, inner = "/".join(names[:length]), names[length:]
        found = next(filter(None, (_loosely(connection, trees, path + ending) for ending in _MODULE_ENDINGS)), [])
        # Without this check, `app.js` would be taken for a definition `js` in `app.py`.
        if found := [each for each in found if not inner or _defines(connection, each, inner[0])]:
            return found, citation._replace(anchor=".".join(filter(None, [*inner, citation.anchor])))
    return [], citation


def _defines(connection: Connection, found: Found, name: str) -> bool:
    with suppress(NotFoundError):
        return bool(found.load(connection).find_section(name))
    return False


def _is_same_page(url: str, typed: str, location: str) -> bool:
    return with_route(family_of(url), typed) == with_route(family_of(location), location)


def _overlap(steps: list[str], version: SourceVersion, location: str) -> int:
    """Count the last steps that a typed path shares with a stored one. Give 0 if they are too few to mean that file."""
    source, row = version
    roots = [""] if source.is_site else [source.name, row.tree.origin.removeprefix("npm:")]
    shared = max(len(commonprefix([steps[::-1], steps_of(f"{root}/{location}")[::-1]])) for root in roots)  # noqa: RUF071
    # What follows an install folder names the package, and so must agree in full.
    installed = next((at for at, step in enumerate(reversed(steps)) if step in _INSTALL_FOLDERS), 0)
    return shared if shared >= (installed or min(2, len(steps))) else 0


def suggestion(connection: Connection, versions: Sequence[SourceVersion], wanted: str) -> str:
    """The end of an error message, with the locations whose last step is most like that of `wanted`."""
    name = _last_step(wanted)
    by_name: dict[str, list[str]] = {}
    for location in _candidates(connection, versions, name):
        by_name.setdefault(_last_step(location), []).append(location)
    near = [each for close in get_close_matches(name, by_name, 3, 0.7) for each in by_name[close]]
    near = get_close_matches(wanted[-200:], near[:500], _MOST_SUGGESTED, 0)
    return f"; did you mean {' or '.join(near)}?" if near else "; `outline` lists the documents"


def _candidates(connection: Connection, versions: Sequence[SourceVersion], name: str) -> list[str]:
    """The locations to compare. A large source gives those with half of the name, since a typo spoils only one half."""
    middle = len(name) // 2
    found = (
        catalog.locations(connection, versions, like=piece, limit=_MOST_COMPARED)
        for piece in (name, name[:middle], name[middle + 1 :], "")
    )
    return list(
        dict.fromkeys(location for by_version in found for listed in by_version.values() for location in listed)
    )


def _last_step(location: str) -> str:
    name = "".join(steps_of(location)[-1:]).lower()[:100]
    return name.rpartition(".")[0] or name
