"""Write a knowledge base, or some of its sources, to another file."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from sqlalchemy import Connection

from kbstore.activity import counting
from kbstore.core.config import check_choice
from kbstore.errors import KbstoreError, StoreError, UsageError
from kbstore.ingest.exchange.jsonl import jsonl_lines
from kbstore.reports import ExportReport, HistoryReport
from kbstore.search.context import packed_documents
from kbstore.search.searcher import select_sources
from kbstore.store import crawls, index, reports, sources, versions
from kbstore.store.database import Database
from kbstore.store.index import Selection
from kbstore.store.locks import file_lock
from kbstore.store.removal import drop_abandoned_snapshots
from kbstore.store.subset import extract

_FORMATS = {".db": "db", ".sqlite": "db", ".jsonl": "jsonl", ".md": "context"}
_SIDE_FILES = ("-wal", "-shm", "-journal")
_TEMPORARY_PREFIX = ".kbstore-export-"


def export(
    database: Database,
    path: str | os.PathLike[str],
    file_format: str | None,
    names: Sequence[str],
    *,
    force: bool,
    history: bool,
) -> ExportReport:
    file_format = file_format or _FORMATS.get(Path(path).suffix.lower())
    if file_format is None:
        raise UsageError(f"the format of {path} is unknown: end its name in .db, .jsonl or .md, or give --format")
    check_choice("format", file_format, ("db", "jsonl", "context"))
    with database.read() as connection:
        selection = select_sources(connection, names)
    held = HistoryReport(other_versions=0, earlier_pages=0)
    with _replacing(database, path, force) as temporary:
        if file_format == "db":
            count, held = _write_database(database, temporary, names, history)
        else:
            with database.read() as connection:
                items = (jsonl_lines if file_format == "jsonl" else packed_documents)(connection, selection)
                count = _write_text(temporary, items)
    return {
        "path": str(path),
        "format": file_format,
        "documents": count,
        "bytes": os.path.getsize(os.path.expanduser(path)),
        "history": held,
    }


def export_crawl(database: Database, crawl_id: int, path: str | os.PathLike[str], *, force: bool) -> None:
    with _replacing(database, path, force) as temporary, database.read() as connection:
        _write_text(temporary, jsonl_lines(connection, Selection(crawl=crawl_id)))


def export_state(database: Database, state: Mapping[str, object], path: str | os.PathLike[str]) -> None:
    Path(os.path.expanduser(path)).parent.mkdir(parents=True, exist_ok=True)
    with _replacing(database, path, force=True) as temporary:
        temporary.write_text(json.dumps(state, indent=1), "utf-8")


@contextmanager
def _replacing(database: Database, path: str | os.PathLike[str], force: bool) -> Iterator[Path]:
    """Yield a temporary path that takes the target's place only once it is whole and on disk."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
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
        with _temporary_folder(target.parent) as folder:
            temporary = folder / "export"
            yield temporary
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
    except OSError as error:
        raise KbstoreError(f"{path} cannot be written: {error.strerror}") from None


@contextmanager
def _temporary_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder beside the target. Those that killed exports have left there go first."""
    if not parent.is_dir():
        raise KbstoreError(f"the folder {parent} does not exist")
    for name in {each.name.removesuffix(".lock") for each in parent.glob(f"{_TEMPORARY_PREFIX}*")}:
        with suppress(StoreError), file_lock(parent / f"{name}.lock", lambda: True) as is_abandoned:
            if is_abandoned:
                shutil.rmtree(parent / name, ignore_errors=True)
    folder = parent / f"{_TEMPORARY_PREFIX}{uuid4().hex}"
    with file_lock(parent / f"{folder.name}.lock"):
        folder.mkdir(0o700)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _write_text(target: Path, items: Iterator[str]) -> int:
    with target.open("w", encoding="utf-8", newline="") as file:
        return sum(bool(file.write(item)) for item in counting(items, "documents"))


def _write_database(database: Database, target: Path, names: Sequence[str], history: bool) -> tuple[int, HistoryReport]:
    is_whole = history and not names
    if is_whole:
        database.copy_to(target)
    with closing(Database(target)) as copy, copy.writing(create=True):
        with copy.write() as connection:
            if not is_whole:
                with database.read() as original:
                    extract(original, connection, *_chosen(original, names, history), history=history)
            drop_abandoned_snapshots(copy, connection)
            crawls.mark_all_stopped(connection)
            written = len(index.all_places(connection, Selection())), reports.history_report(connection)
        copy.scrub()
    return written


def _chosen(connection: Connection, names: Sequence[str], history: bool) -> tuple[set[int], set[int]]:
    """The ids of the sources and of the versions. A bare name means all of its versions, if history is wanted."""
    found = [each for name in names for each in versions.find_versions(connection, name)]
    found = found or [(source, None) for source in sources.all_sources(connection)]
    return {source.id for source, _ in found}, {
        each.id
        for source, labelled in found
        for each in ([labelled] if labelled else versions.versions_of(connection, source.id))
        if labelled or history or each.is_default
    }
