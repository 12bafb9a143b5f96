"""Whole documents in the packed format, for `export` and for `ask` with no query."""

from collections.abc import Iterator

from sqlalchemy import Connection

from kbstore.core.content import Kind
from kbstore.extract.formats.packed import PackedFile, pack
from kbstore.extract.formats.table import stored_format
from kbstore.store import index
from kbstore.store.index import Selection


def packed_documents(connection: Connection, selection: Selection, kind: Kind | None = None) -> Iterator[str]:
    """With several trees, each path starts with its source's name, so that none collide."""
    code = set(index.document_kinds(connection)[0].tolist())
    places = index.all_places(connection, selection, kind, among=code if kind == "code" else None)
    has_many_trees = len({place.source for _, place in places if not place.is_page}) > 1
    for document_id, place in places:
        path = f"{place.source}/{place.location}" if has_many_trees and not place.is_page else place.location
        language = stored_format(path, is_code=document_id in code).name
        yield pack(PackedFile(path, index.document_text(connection, document_id), language))
