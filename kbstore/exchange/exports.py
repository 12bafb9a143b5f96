"""Write a knowledge base, or some of its sources, to another file."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import Connection

from kbstore.config import check_choice
from kbstore.errors import KbstoreError, UsageError
from kbstore.search.searcher import select_sources
from kbstore.search.whole import packed_documents
from kbstore.store import crawls, index, snapshots, sources
from kbstore.store.database import Database
from kbstore.store.index import Selection
from kbstore.store.page_export import exported_pages
from kbstore.store.snapshots import Snapshot, find_version
from kbstore.urls import origin_of
from kbstore.values import unpack_links

_FORMATS = {".db": "db", ".sqlite": "db", ".jsonl": "jsonl", ".md": "context"}
_SIDE_FILES = ("-wal", "-shm", "-journal")


def export(
    database: Database, path: str | os.PathLike[str], file_format: str | None, names: Sequence[str], *, force: bool
) -> dict[str, Any]:
    file_format = file_format or _FORMATS.get(Path(path).suffix.lower())
    if file_format is None:
        raise UsageError(f"the format of {path} is unknown: end its name in .db, .jsonl or .md, or give --format")
    check_choice("format", file_format, ("db", "jsonl", "context"))
    with database.read() as connection:
        selection = select_sources(connection, names)
    with _replacing(database, path, force) as temporary:
        if file_format == "db":
            count = _write_database(database, temporary, names)
        else:
            with database.read() as connection:
                items = (_jsonl_lines if file_format == "jsonl" else packed_documents)(connection, selection)
                count = _write_text(temporary, items)
    return {
        "path": str(path),
        "format": file_format,
        "documents": count,
        "bytes": Path(path).expanduser().stat().st_size,
    }


def export_crawl(database: Database, crawl_id: int, path: str | os.PathLike[str], *, force: bool) -> None:
    with _replacing(database, path, force) as temporary, database.read() as connection:
        _write_text(temporary, _jsonl_lines(connection, Selection(crawl=crawl_id)))


@contextmanager
def _replacing(database: Database, path: str | os.PathLike[str], force: bool) -> Iterator[Path]:
    """Yield a temporary path that takes the target's place only once it is whole and on disk."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    own_files = [f"{database.path}{suffix}" for suffix in ("", *_SIDE_FILES)]
    if str(target) in own_files or (target.exists() and target.samefile(database.path)):
        raise UsageError(f"{path} is the open database; export to another file")
    if target.exists() and not target.is_file():
        raise UsageError(f"{path} is not a regular file")
    if target.exists() and not force:
        raise KbstoreError(f"{path} exists; use --force to replace it")
    if any(Path(f"{target}{suffix}").exists() for suffix in _SIDE_FILES):
        # SQLite would apply the old file's log to the new one.
        raise KbstoreError(f"{path} is in use, or has side files left by a crash; choose another name")
    try:
        with TemporaryDirectory(prefix=".kbstore-export-", dir=target.parent) as folder:
            temporary = Path(folder) / "export"
            yield temporary
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
            temporary.replace(target)
    except OSError as error:
        raise KbstoreError(f"{path} cannot be written: {error.strerror}") from None


def _write_text(target: Path, items: Iterator[str]) -> int:
    with target.open("w", encoding="utf-8", newline="") as file:
        return sum(bool(file.write(item)) for item in items)


def _write_database(database: Database, target: Path, names: Sequence[str]) -> int:
    database.copy_to(target)
    copy = Database(target)
    try:
        with copy.writing():
            with copy.write() as connection:
                # With no source left out, this still clears what replaced files left in the index.
                sources.delete_sources(connection, _narrow_to(connection, names) if names else [])
                crawls.mark_all_stopped(connection)
                count = len(index.all_places(connection, Selection()))
            copy.vacuum()
    finally:
        copy.close()
    return count


def _narrow_to(connection: Connection, names: Sequence[str]) -> list[int]:
    """Drop the snapshots that labels leave out, and give the sources that are left out whole."""
    chosen = [find_version(connection, name) for name in names]
    for source_id in {source.id for source, _ in chosen}:
        labelled = [snapshot for source, snapshot in chosen if source.id == source_id]
        if None not in labelled:
            others = [each.id for each in snapshots.snapshots_of(connection, source_id) if each not in labelled]
            snapshots.delete_snapshots(connection, source_id, others)
    return [source.id for source in sources.all_sources(connection) if all(source != kept for kept, _ in chosen)]


def _jsonl_lines(connection: Connection, selection: Selection) -> Iterator[str]:
    for row in exported_pages(connection, selection):
        origin = f"{origin_of(row.url)}/"
        links: dict[str, list[dict[str, str]]] = {"internal": [], "external": []}
        for link in unpack_links(row.links):
            links["internal" if link.url.startswith(origin) else "external"].append(
                {"href": link.url, "text": link.text}
            )
        progress = {
            "crawl_order": row.position,
            "confidence_at_crawl": row.confidence,
            "total_documents": row.total_documents,
        }
        metadata = {"title": row.title, "description": row.description}
        yield _line(row.url, row.content, metadata, links, row.query, row.fetched_at, progress)
    if selection.crawl is not None:
        return
    for source in sources.all_sources(connection):
        for snapshot in snapshots.snapshots_of(connection, source.id):
            if snapshot.id in selection.snapshots or (selection.is_everything and snapshot.is_newest):
                yield from _file_lines(connection, source.name, snapshot)


def _file_lines(connection: Connection, source: str, snapshot: Snapshot) -> Iterator[str]:
    for document_id, place in index.all_places(connection, Selection(snapshots=(snapshot.id,))):
        metadata = {"title": place.title, "source": source, "label": snapshot.label}
        text = index.document_text(connection, document_id)
        yield _line(f"file:{place.location}", text, metadata, {}, None, snapshot.created_at, {})


def _line(*values: object) -> str:
    keys = ("url", "content", "metadata", "links", "query", "timestamp", "crawl_metadata")
    line = json.dumps(dict(zip(keys, values, strict=True)) | {"success": True}, ensure_ascii=False)
    # Some readers take these for line ends.
    return line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085") + "\n"
