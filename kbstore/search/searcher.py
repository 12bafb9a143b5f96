"""The index as one search sees it: its statistics, its terms, and the documents that are selected."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from kbstore.core.chunk_ids import document_of
from kbstore.core.content import Kind
from kbstore.errors import NotFoundError
from kbstore.extract.terms import is_unspaced
from kbstore.search.ranking.index import Candidate, Field, Lookup, Size
from kbstore.search.ranking.query import Query
from kbstore.search.ranking.query_language import chunks_by_language, query_language
from kbstore.store import index
from kbstore.store.database import Database
from kbstore.store.index import Ids, Place, Selection

_Value = TypeVar("_Value")
_MOST_CACHED = 64
# A term's list of chunk ids is cached if it is longer than this.
_LONG_LIST = 100
# That cache is emptied when it could hold more ids than this.
_MOST_KEPT = 10**8


def select_sources(
    connection: Connection, names: str | Sequence[str] | None, paths: str | Sequence[str] | None = None
) -> Selection:
    """Each name is `NAME` or `NAME@LABEL`, and each path is a `.gitignore` pattern."""
    if not names and not paths:
        return Selection()
    # This import builds the schema's tables, which is slow, and a search of all sources does not need them.
    from kbstore.store.catalog import selected_versions

    versions = selected_versions(connection, names)
    ids = tuple(each.id for each in versions)
    if not paths:
        return Selection(ids)
    from kbstore.search.patterns import path_patterns

    return Selection(ids, paths=path_patterns(paths, versions))


def _expression(lookup: Lookup) -> str:
    """Terms hold only letters and digits, and inside quotes none of them is FTS5 syntax."""
    phrases = (" ".join(words) for words in lookup)
    return " OR ".join(f'"{phrase}"' + "*" * (len(phrase) == 1 and is_unspaced(phrase)) for phrase in phrases)


class Searcher:
    """Implements the ranker's `Index` with SQLite's FTS5."""

    def __init__(self, database: Database, connection: Connection, selection: Selection) -> None:
        self.database = database
        self.connection = connection
        self.selection = selection
        self._places: dict[int, Place] = {}
        self.corpus = index.corpus_of(connection)
        documents = self.cached("documents", lambda: index.document_count(connection))
        self.size = Size(documents, self.corpus.chunk_count, self.corpus.total_length)
        self._code, self._older, self.has_files = self.cached("kinds", lambda: index.document_kinds(connection))
        if selection.paths and not len(self.selected_documents()):
            raise NotFoundError("no stored document matches the path; `outline` lists the documents")

    def cached(self, key: Hashable, compute: Callable[[], _Value]) -> _Value:
        """Keep a value until the corpus changes."""
        cache = self.database.cache
        entry: tuple[int, _Value] | None = cache.get(key)
        if entry is None or entry[0] != self.corpus.generation:
            if len(cache) > _MOST_CACHED:
                cache.clear()
            entry = cache[key] = (self.corpus.generation, compute())
        return entry[1]

    def query(self, text: str, also: Sequence[str] = ()) -> Query:
        """Parse a question in the language that suits it and its other wordings best, of those that are searched."""
        chunks = self.cached("languages", lambda: chunks_by_language(self))
        return Query(text, query_language(self, " ".join([text, *also]), chunks))

    def find(self, field: Field, lookups: Sequence[Lookup]) -> list[Ids]:
        if not lookups or (field == "path" and not self.has_files):
            return [np.zeros(0, np.int64)] * len(lookups)
        expressions = [f"heading: ({each})" if field == "heading" else each for each in map(_expression, lookups)]
        table = "paths_fts" if field == "path" else "chunks_fts"
        kept: dict[str, Ids] = self.cached(table, dict)
        found = {each: ids for each in expressions if (ids := kept.get(each)) is not None}
        if unknown := [each for each in expressions if each not in found]:
            found.update(zip(unknown, index.postings(self.connection, unknown, table), strict=True))
            # Common words come up in many questions, and their long lists take the most time to fetch.
            if len(kept) * self.size.chunks > _MOST_KEPT:
                kept.clear()
            kept.update((each, found[each]) for each in unknown if len(found[each]) > _LONG_LIST)
        return [found[each] for each in expressions]

    def containing(self, letters: str, chunk_ids: Ids, most: int) -> list[int]:
        return index.chunks_containing(self.connection, letters, chunk_ids, most)

    def chunk_ids(self, kinds: Sequence[Kind]) -> list[int]:
        return self.admitted(index.all_chunk_ids(self.connection), kinds)

    def admitted(self, chunk_ids: Ids, kinds: Sequence[Kind]) -> list[int]:
        is_admitted = np.any([self.admits(document_of(chunk_ids), kind) for kind in kinds], axis=0)
        return list(chunk_ids[is_admitted].tolist())

    def load(self, chunk_ids: Sequence[int]) -> list[Candidate]:
        chunks = index.load_chunks(self.connection, chunk_ids)
        places = self.places(chunks)
        found = ((chunks.get(each), places.get(document_of(each))) for each in chunk_ids)
        return [Candidate(chunk, at.location, at.title or "", at.status) for chunk, at in found if chunk and at]

    def places(self, chunk_ids: Iterable[int]) -> dict[int, Place]:
        """The places of these chunks' documents, and of any that were looked up before, by document id."""
        if unknown := set(map(document_of, chunk_ids)) - self._places.keys():
            self._places |= index.places(self.connection, self.selection, unknown)
        return self._places

    def admits(self, document_ids: Ids, kind: Kind) -> NDArray[np.bool_]:
        """Which of these documents are selected and of this kind."""
        admitted: NDArray[np.bool_] = np.full(len(document_ids), kind == "doc")
        if len(self._code):
            admitted ^= np.isin(document_ids, self._code)
        if not self.selection.is_everything:
            return admitted & np.isin(document_ids, self.selected_documents())
        return admitted & ~np.isin(document_ids, self._older) if len(self._older) else admitted

    def selected_documents(self) -> Ids:
        if self.selection.paths:
            return np.array([document_id for document_id, _ in self.all_places()], np.int64)
        return self.cached(self.selection, lambda: index.selected_documents(self.connection, self.selection))

    def all_places(self) -> list[tuple[int, Place]]:
        return self.cached((self.selection, "places"), lambda: index.all_places(self.connection, self.selection))

    def has_any(self, kind: Kind) -> bool:
        if kind == "code" and not len(self._code):
            return False
        return self.cached((self.selection, kind), lambda: index.has_documents(self.connection, self.selection, kind))
