"""The reads behind a search. Plain SQL, so that a cold `ask` need not build the schema's tables."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from kbstore.core.chunk_ids import belongs_to
from kbstore.core.content import Kind, Status
from kbstore.core.values import StoredChunk, header_in
from kbstore.store.sqlite import driver_of

Ids = NDArray[np.int64]


class Corpus(NamedTuple):
    generation: int
    chunk_count: int
    total_length: int
    embedded_with: str | None


class Place(NamedTuple):
    """Where a document was found."""

    source: str
    version: str
    location: str
    title: str
    is_page: bool
    status: Status | None = None


class Selection(NamedTuple):
    """The part of a file to search. With nothing set, each source's default version."""

    versions: tuple[int, ...] | None = None
    crawl: int | None = None
    # Says which places to keep. Selections are cache keys, so equal filters must compare as equal.
    paths: Callable[[Place], bool] | None = None

    def keeps(self, place: Place) -> bool:
        return self.paths is None or self.paths(place)

    @property
    def is_everything(self) -> bool:
        return self == Selection()

    @property
    def condition(self) -> str:
        """An SQL condition on the version `v`. Only integers are put into it."""
        if self.versions is None:
            return "v.is_default"
        return f"v.id IN ({','.join(str(int(each)) for each in self.versions)})"


def _ids(listed: str | None) -> Ids:
    return np.fromstring(listed or "", dtype=np.int64, sep=",")


def _placements(selection: Selection, condition: str = "1") -> str:
    """SQL for each place of each selected document."""
    pages = files = selection.condition
    if selection.crawl is not None:
        pages, files = f"u.id IN (SELECT url_id FROM crawl_pages WHERE crawl_id = {int(selection.crawl)})", "0"
    source = "iif(v.is_default OR v.label IS NULL, s.name, s.name || '@' || v.label)"
    # A staging version has no label, and stands for the version that its crawl fills.
    filled = "SELECT f.label FROM crawls c JOIN versions f ON f.id = c.version_id WHERE c.uid = v.staging_for"
    version = f"coalesce(v.label, ({filled}), '')"
    return f"""
        SELECT document_id, {source} AS source, {version} AS version, u.url AS location, 1 AS is_page
        FROM urls u CROSS JOIN versions v ON v.id = +u.version_id CROSS JOIN sources s ON s.id = v.source_id
        WHERE u.state = 'page' AND {pages} AND {condition}
        UNION ALL
        SELECT document_id, {source}, v.label, f.path, 0
        FROM files f CROSS JOIN versions v ON v.id = +f.snapshot_id CROSS JOIN sources s ON s.id = v.source_id
        WHERE {files} AND {condition}"""


def corpus_of(connection: Connection) -> Corpus:
    return Corpus(*connection.exec_driver_sql(f"SELECT {', '.join(Corpus._fields)} FROM corpus").one())


def document_kinds(connection: Connection) -> tuple[Ids, Ids, bool]:
    """The ids of documents that are code, the ids of those in no default version, and whether any tree has files."""
    code, older, has_files = connection.exec_driver_sql(
        "SELECT (SELECT group_concat(id) FROM documents WHERE kind = 'code'), "
        "(SELECT group_concat(id) FROM documents WHERE state = 'older'), EXISTS (SELECT 1 FROM files)"
    ).one()
    return _ids(code), _ids(older), bool(has_files)


def document_count(connection: Connection) -> int:
    return int(connection.exec_driver_sql("SELECT count(*) FROM documents").scalar_one())


def all_chunk_ids(connection: Connection) -> Ids:
    return _ids(connection.exec_driver_sql("SELECT group_concat(id) FROM chunks").scalar())


def selected_documents(connection: Connection, selection: Selection) -> Ids:
    """The documents of the selected versions or crawl, whatever their paths."""
    return _ids(
        connection.exec_driver_sql(f"SELECT group_concat(document_id) FROM ({_placements(selection)})").scalar()
    )


def has_documents(connection: Connection, selection: Selection, kind: Kind) -> bool:
    if selection.paths:
        return bool(all_places(connection, selection, kind))
    query = (
        f"SELECT 1 FROM ({_placements(selection)}) CROSS JOIN documents d ON d.id = document_id WHERE kind = ? LIMIT 1"
    )
    return connection.exec_driver_sql(query, (kind,)).first() is not None


# Each search runs the next three queries several times, so they go straight to the driver, which is faster.
def postings(connection: Connection, expressions: Sequence[str], index: str = "chunks_fts") -> list[Ids]:
    """The sorted ids of the rows that match each FTS5 expression. Their number is that term's document frequency."""
    rows = driver_of(connection).execute(
        f"SELECT (SELECT group_concat(rowid) FROM {index} WHERE {index} MATCH e.value) FROM json_each(?) e",
        (json.dumps(expressions, ensure_ascii=False),),
    )
    return [_ids(listed) for (listed,) in rows.fetchall()]


def load_chunks(connection: Connection, ids: Collection[int]) -> dict[int, StoredChunk]:
    rows = driver_of(connection).execute(
        f"SELECT {', '.join(f'c.{name}' for name in StoredChunk._fields[:-1])}, c.extra_terms "
        "FROM json_each(?) w CROSS JOIN chunks c ON c.id = w.value",
        (json.dumps(list(ids)),),
    )
    return {row[0]: StoredChunk._make((*row[:-1], header_in(row[-1]))) for row in rows.fetchall()}


def chunks_containing(connection: Connection, letters: str, ids: Ids, most: int) -> list[int]:
    """LIKE ignores the case of ASCII letters only, but `extra_terms` has the folded form of all other words."""
    query = (
        "SELECT c.id FROM json_each(?1) w CROSS JOIN chunks c ON c.id = w.value "
        "WHERE c.text LIKE ?2 OR c.heading LIKE ?2 OR c.extra_terms LIKE ?2 LIMIT ?3"
    )
    return list(connection.exec_driver_sql(query, (json.dumps(ids.tolist()), f"%{letters}%", most)).scalars())


def chunks_at(connection: Connection, document_id: int, first_line: int, last_line: int) -> list[int]:
    """The ids of the chunks that hold these lines of a document."""
    query = f"SELECT id, start_line FROM chunks WHERE {belongs_to('id', '?1')} AND start_line <= ?2 ORDER BY id"
    rows = connection.exec_driver_sql(query, (document_id, last_line)).all()
    return [row[0] for row in rows[max(0, sum(row[1] <= first_line for row in rows) - 1) :]]


def places(connection: Connection, selection: Selection, document_ids: Collection[int]) -> dict[int, Place]:
    """The place of each document, by its id. A document that is in several places gets the shortest address."""
    wanted = "document_id IN (SELECT value FROM json_each(?1))"
    rows = driver_of(connection).execute(
        f"SELECT document_id, source, version, location, title, is_page, status "
        f"FROM ({_placements(selection, wanted)}) "
        "CROSS JOIN documents d ON d.id = document_id ORDER BY length(location) DESC, location DESC, source",
        (json.dumps(list(document_ids)),),
    )
    return {row[0]: place for row in rows.fetchall() if selection.keeps(place := Place._make(row[1:]))}


def all_places(
    connection: Connection, selection: Selection, kind: Kind | None = None, *, among: Collection[int] | None = None
) -> list[tuple[int, Place]]:
    """Each selected document's id and place, sorted by source and version. A page that sources share comes once."""
    wanted = "?2 IS NULL" if among is None else "document_id IN (SELECT value FROM json_each(?2))"
    rows = connection.exec_driver_sql(
        f"SELECT document_id, min(source), version, location, title, is_page, status "
        f"FROM ({_placements(selection, wanted)}) "
        "CROSS JOIN documents d ON d.id = document_id WHERE kind = coalesce(?1, kind) "
        "GROUP BY iif(is_page, document_id, source), location ORDER BY 2, 3",
        (kind, None if among is None else json.dumps(list(among))),
    )
    return [(row[0], place) for row in rows if selection.keeps(place := Place._make(row[1:]))]


def document_text(connection: Connection, document_id: int) -> str:
    query = "SELECT content FROM document_texts WHERE id = ?"
    return str(connection.exec_driver_sql(query, (document_id,)).scalar() or "")


def encoded_texts(connection: Connection, document_ids: Collection[int]) -> Iterator[tuple[int, bytes]]:
    """Each document's id and its text in UTF-8, read one at a time."""
    query = "SELECT t.id, CAST(content AS BLOB) FROM json_each(?) w CROSS JOIN document_texts t ON t.id = w.value"
    with closing(driver_of(connection).execute(query, (json.dumps(sorted(document_ids)),))) as rows:
        yield from rows


def chunk_headings(connection: Connection, document_id: int) -> list[tuple[int, Kind, str, str]]:
    """The first line, kind, heading and anchor of each of a document's chunks, in order."""
    query = f"SELECT start_line, kind, heading, anchor FROM chunks WHERE {belongs_to('id', '?1')} ORDER BY id"
    return driver_of(connection).execute(query, (document_id,)).fetchall()
