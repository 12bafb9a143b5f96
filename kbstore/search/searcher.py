"""One search's view of the file: its statistics, and which documents count."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from kbstore.content import Kind
from kbstore.store import index
from kbstore.store.database import Database
from kbstore.store.index import Ids, Selection

_Value = TypeVar("_Value")
_MOST_CACHED = 64


def select_sources(connection: Connection, names: str | Sequence[str] | None) -> Selection:
    """Each name is `NAME` or `NAME@LABEL`."""
    if not names:
        return Selection()
    from kbstore.store.versions import chosen_versions

    listed = [names] if isinstance(names, str) else names
    return Selection(
        tuple(version.id for name in listed for _, version in chosen_versions(connection, name) if version)
    )


class Searcher:
    def __init__(self, database: Database, connection: Connection, selection: Selection) -> None:
        self.database = database
        self.connection = connection
        self.selection = selection
        self.corpus = index.corpus_of(connection)
        self._code, self._older, self.has_files = self.cached("kinds", lambda: index.document_kinds(connection))

    def cached(self, key: Hashable, compute: Callable[[], _Value]) -> _Value:
        """Keep a value until the corpus changes."""
        cache = self.database.cache
        entry: tuple[int, _Value] | None = cache.get(key)
        if entry is None or entry[0] != self.corpus.generation:
            if len(cache) > _MOST_CACHED:
                cache.clear()
            entry = cache[key] = (self.corpus.generation, compute())
        return entry[1]

    def admits(self, document_ids: Ids, kind: Kind) -> NDArray[np.bool_]:
        """Which of these documents are selected and of this kind."""
        admitted: NDArray[np.bool_] = np.full(len(document_ids), kind == "doc")
        if len(self._code):
            admitted ^= np.isin(document_ids, self._code)
        if not self.selection.is_everything:
            selected = self.cached(self.selection, lambda: index.selected_documents(self.connection, self.selection))
            return admitted & np.isin(document_ids, selected)
        return admitted & ~np.isin(document_ids, self._older) if len(self._older) else admitted

    def has_any(self, kind: Kind) -> bool:
        if kind == "code" and not self.has_code:
            return False
        return self.cached((self.selection, kind), lambda: index.has_documents(self.connection, self.selection, kind))

    @property
    def has_code(self) -> bool:
        return bool(len(self._code))
