"""Whole documents: all of them packed, or one to read on in."""

from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

from sqlalchemy import Connection

from kbstore.content import Kind
from kbstore.errors import NotFoundError, UsageError
from kbstore.formats.packed import PackedFile, pack
from kbstore.formats.table import stored_format
from kbstore.search.searcher import select_sources
from kbstore.store import index
from kbstore.store.index import Selection
from kbstore.urls import split_location


def packed_documents(connection: Connection, selection: Selection, kind: Kind | None = None) -> Iterator[str]:
    """With several trees, each path starts with its source's name, so that none collide."""
    places = index.all_places(connection, selection, kind)
    has_many_trees = len({place.source for _, place in places if not place.is_page}) > 1
    for document_id, place in places:
        path = f"{place.source}/{place.location}" if has_many_trees and not place.is_page else place.location
        yield pack(PackedFile(path, index.document_text(connection, document_id), stored_format(path).name))


def read_document(
    connection: Connection,
    location: str,
    source: str | Sequence[str] | None,
    offset: int | None,
    start_line: int | None,
    max_chars: int,
) -> dict[str, Any]:
    selection = select_sources(connection, source)
    address, anchor = split_location(location) if "://" in location else (location, "")
    found = dict(index.documents_at(connection, selection, address))
    if not found:
        raise NotFoundError(f"no stored document has the location {address!r}")
    if len(found) > 1:
        raise UsageError(f"several sources hold {address!r}; name one of: {', '.join(found.values())}")
    [(document_id, source_name)] = found.items()
    chunks = index.document_chunks(connection, document_id)
    text = "".join(chunk.text for chunk in chunks)
    if offset is None and start_line:
        offset = sum(len(line) + 1 for line in text.split("\n")[: start_line - 1])
    if offset is None:
        before = next(
            (at for at, chunk in enumerate(chunks) if anchor and chunk.anchor in (anchor, unquote(anchor))), 0
        )
        offset = sum(len(chunk.text) for chunk in chunks[:before])
    return {
        "location": address,
        "source": source_name,
        "text": text[offset : offset + max_chars],
        "offset": offset,
        "next_offset": offset + max_chars if offset + max_chars < len(text) else None,
        "total_chars": len(text),
    }
