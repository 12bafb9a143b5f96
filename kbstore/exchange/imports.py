"""Merge a file into a knowledge base, whole or not at all."""

import hashlib
import io
import os
from pathlib import Path

from kbstore.activity import counting
from kbstore.errors import ContentError, NotFoundError, StoreError, UsageError
from kbstore.exchange.merge import Merge
from kbstore.exchange.page_import import PageImporter
from kbstore.exchange.records import is_state, jsonl_records, read_state
from kbstore.plain import file_encoding
from kbstore.reports import ImportReport
from kbstore.store import crawls, health
from kbstore.store.database import Database


def import_file(database: Database, path: str | os.PathLike[str], *, force: bool = False) -> ImportReport:
    file = Path(os.path.expanduser(path))
    if not file.is_file():
        raise NotFoundError(f"there is no file {path}")
    if database.path.exists() and file.samefile(database.path):
        raise UsageError(f"{path} is the open database")
    try:
        with file.open("rb") as stream:
            start = stream.read(4096)
            if start.startswith(b"SQLite format 3") or file.suffix.lower() in (".db", ".sqlite"):
                stream.close()
                return _import_database(database, Database(file, is_foreign=True), force)
            stream.seek(0)
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
            stream.seek(0)
            with io.TextIOWrapper(stream, file_encoding(start)) as text, database.write(create=True) as connection:
                importer = PageImporter(connection, digest, force=force)
                if is_state(text):
                    return importer.run("state", *read_state(text))
                return importer.run("jsonl", counting(jsonl_records(text), "pages"))
    except UnicodeDecodeError:
        raise ContentError(f"{path} is not UTF-8 text, nor a kbstore file; nothing was imported") from None
    except ContentError as error:
        raise ContentError(f"{path}: {error}; nothing was imported") from None
    except OSError as error:
        raise ContentError(f"{path} cannot be read: {error.strerror}") from None


def import_crawls(database: Database, path: str | os.PathLike[str]) -> list[int]:
    crawl_ids = import_file(database, path)["crawl_ids"]
    if not crawl_ids:
        raise UsageError(f"{path} holds no crawled pages")
    return crawl_ids


def _import_database(database: Database, other: Database, force: bool) -> ImportReport:
    try:
        with other.read() as theirs:
            if problems := health.file_problems(theirs):
                raise StoreError(f"{other.path} is damaged ({problems[0]}); nothing was imported")
            with database.write(create=True) as ours:
                running = {crawl.uid for crawl in crawls.all_crawls(ours) if crawls.is_running(database, crawl)}
                return Merge(theirs, ours, force=force).run(running)
    finally:
        other.close()
