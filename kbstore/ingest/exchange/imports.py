"""Merge a file into a knowledge base, whole or not at all."""

import hashlib
import io
import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from sqlalchemy import Connection

from kbstore.activity import counting
from kbstore.core.text import counted, file_encoding
from kbstore.core.values import Link
from kbstore.errors import ContentError, NotFoundError, StoreError, UsageError
from kbstore.ingest.exchange.merge import Merge
from kbstore.ingest.exchange.page_import import PageImporter
from kbstore.ingest.exchange.records import Record, is_state, jsonl_records, read_state
from kbstore.reports import ImportReport
from kbstore.store import crawls, health
from kbstore.store.database import Database
from kbstore.store.documents import count_masked
from kbstore.store.masker import Masker, numbered

_log = logging.getLogger(__name__)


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
                report, secrets = _import_pages(connection, text, digest, force)
        if secrets:
            _log.warning("%s holds %s, masked here; the file itself is unchanged", path, counted(secrets, "secret"))
        return report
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


def _import_pages(connection: Connection, text: TextIO, digest: str, force: bool) -> tuple[ImportReport, int]:
    """Also gives the number of secrets that were masked."""
    importer, masker, before = PageImporter(connection, digest, force=force), Masker(), count_masked(connection)
    if is_state(text):
        records, pending = read_state(text)
        leads = [Link(*map(masker.text, link)) for link in pending]
        report = importer.run("state", _with_places_masked(records, masker), leads)
    else:
        report = importer.run("jsonl", _with_places_masked(counting(jsonl_records(text), "pages"), masker))
    return report, len(masker.found) + max(0, count_masked(connection) - before)


def _with_places_masked(records: Iterable[Record], masker: Masker) -> Iterator[Record]:
    """Their texts are masked as any page's is. Two that only a secret in their URLs told apart stay apart."""
    first_with: dict[str, str] = {}
    for number, record in enumerate(records, 1):
        url = masker.text(record.url)
        if url != record.url and first_with.setdefault(url, record.url) != record.url:
            url = numbered(record.url, number)
        yield record._replace(url=url, query=record.query and masker.text(record.query))


def _import_database(database: Database, other: Database, force: bool) -> ImportReport:
    try:
        with other.read() as theirs:
            if problems := health.file_problems(other, theirs):
                raise StoreError(f"{other.path} is damaged ({problems[0]}); nothing was imported")
            with database.write(create=True) as ours:
                running = {crawl.uid for crawl in crawls.all_crawls(ours) if crawls.is_running(database, crawl)}
                return Merge(theirs, ours, force=force).run(running)
    finally:
        other.close()
