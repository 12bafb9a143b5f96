"""Find the definition of a name that comes with no path."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from kbstore.core.chunk_ids import document_of
from kbstore.errors import UsageError
from kbstore.extract.terms import parts
from kbstore.search.ranking.priors import TESTS
from kbstore.search.sections import OutlinedText
from kbstore.store import index
from kbstore.store.catalog import SourceVersion
from kbstore.store.documents import load_content

_MOST_FILES = 300
_MOST_LISTED = 6
_COMPILED = re.compile(
    r"(?:^|/)(?:dist|build|out|esm|cjs|umd|_?vendor|third_party|node_modules)/|\.(?:min|bundle)\.js$"
)
_DECLARATIONS = re.compile(r"\.(?:d\.[cm]?ts|pyi|h|hh|hpp|hxx)$")


class Definition(NamedTuple):
    version: SourceVersion
    location: str
    document_id: int
    anchor: str
    text: str


def find_definition(connection: Connection, versions: Sequence[SourceVersion], name: str) -> Definition | None:
    """The one best definition of a dotted name, if there is any. Several that are equally good are an error."""

    def drawbacks(each: Definition) -> list[bool]:
        of_file = [bool(kind.search(each.location)) for kind in (TESTS, _COMPILED, _DECLARATIONS)]
        return [*of_file, each.anchor != name]

    found = sorted(_definitions(connection, versions, name), key=lambda each: (drawbacks(each), each.location))
    best = [each for each in found if drawbacks(each) == drawbacks(found[0])]
    # Bundles repeat a definition word for word.
    if len({each.text for each in best}) > 1:
        listed = ", ".join(f"{each.location}#{each.anchor} ({each.version.name})" for each in found[:_MOST_LISTED])
        more = f" and {len(found) - _MOST_LISTED:,} more" if len(found) > _MOST_LISTED else ""
        raise UsageError(f"{name} is defined in several places; name one of: {listed}{more}")
    return best[0] if best else None


def _definitions(connection: Connection, versions: Sequence[SourceVersion], name: str) -> Iterator[Definition]:
    documents = _documents_with(connection, versions, name)
    for version in versions:
        for document_id, place in index.places(connection, index.Selection((version.id,)), documents).items():
            document = OutlinedText(load_content(connection, document_id), place.location)
            for anchor, section in {each.anchor: each for each in document.sections if each.is_named(name)}.items():
                text = document.content.text[section.start : section.end]
                yield Definition(version, place.location, document_id, anchor, text)


def _documents_with(connection: Connection, versions: Sequence[SourceVersion], name: str) -> list[int]:
    """The files of code that hold the name's last step. Those that have it in a heading come first."""
    if not (pieces := parts(name.rpartition(".")[2])):
        return []
    words = f'"{"".join(pieces)}" OR "{" ".join(pieces)}"'
    ids = document_of(np.concatenate(index.postings(connection, [f"heading: ({words})", words])))
    selected = index.selected_documents(connection, index.Selection(tuple(each.id for each in versions)))
    ids = ids[np.isin(ids, selected) & np.isin(ids, index.document_kinds(connection)[0])]
    return list(dict.fromkeys(ids.tolist()))[:_MOST_FILES]
