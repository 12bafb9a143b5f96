"""Merge a file into a knowledge base, whole or not at all."""

import hashlib
import io
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from kbstore.analysis.chunker import analyse
from kbstore.config import AdaptiveConfig, FetchConfig
from kbstore.errors import ContentError, NotFoundError, StoreError, UsageError
from kbstore.exchange.records import Record, is_state, jsonl_records, read_state
from kbstore.formats.markdown import read_markdown
from kbstore.formats.reader import Body
from kbstore.formats.table import stored_format
from kbstore.plain import file_encoding
from kbstore.reading import read_file
from kbstore.store import crawls, frontier, health, snapshots, sources
from kbstore.store.crawls import Crawl, CrawledPage, Round
from kbstore.store.database import Database
from kbstore.store.documents import add_documents
from kbstore.store.merge import Merge
from kbstore.store.pages import UrlRecord
from kbstore.store.snapshots import StoredFile
from kbstore.store.sources import Source
from kbstore.urls import folder_of, origin_of
from kbstore.values import Lead, Link, Page, pack_links, timestamp

_BATCH_LENGTH = 4 * 2**20


def import_file(database: Database, path: str | os.PathLike[str]) -> dict[str, Any]:
    file = Path(path).expanduser()
    if not file.is_file():
        raise NotFoundError(f"there is no file {path}")
    if database.path.exists() and file.samefile(database.path):
        raise UsageError(f"{path} is the open database")
    try:
        with file.open("rb") as stream:
            start = stream.read(4096)
            if start.startswith(b"SQLite format 3") or file.suffix.lower() in (".db", ".sqlite"):
                stream.close()
                return _import_database(database, Database(file)) | {"format": "db"}
            stream.seek(0)
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
            stream.seek(0)
            with io.TextIOWrapper(stream, file_encoding(start)) as text, database.write(create=True) as connection:
                importer = _PageImporter(connection, digest)
                if is_state(text):
                    return importer.run(*read_state(text), resumable=True) | {"format": "state"}
                return importer.run(jsonl_records(text)) | {"format": "jsonl"}
    except UnicodeDecodeError:
        raise ContentError(f"{path} is not UTF-8 text, nor a kbstore file; nothing was imported") from None
    except ContentError as error:
        raise ContentError(f"{path}: {error}; nothing was imported") from None
    except OSError as error:
        raise ContentError(f"{path} cannot be read: {error.strerror}") from None


def _import_database(database: Database, other: Database) -> dict[str, Any]:
    try:
        with other.read() as theirs:
            if problems := health.file_problems(theirs):
                raise StoreError(f"{other.path} is damaged ({problems[0]}); nothing was imported")
            with database.write(create=True) as ours:
                running = {crawl.uid for crawl in crawls.all_crawls(ours) if crawls.is_running(database, crawl)}
                return Merge(theirs, ours).run(running)
    finally:
        other.close()


class _Site:
    """The pages of one origin and query, gathered into one crawl."""

    def __init__(self, crawl: Crawl, is_repeat: bool) -> None:
        self.crawl = crawl
        self.is_repeat = is_repeat
        self.seen: set[str] = set()
        self.waiting: list[UrlRecord] = []
        self.rounds = 0
        self.folder = folder_of(crawl.start_url)


class _PageImporter:
    def __init__(self, connection: Connection, file_digest: str) -> None:
        self._connection = connection
        self._file_digest = file_digest
        self._known = {crawl.uid: crawl for crawl in crawls.all_crawls(connection)}
        self._sites: dict[tuple[str, str | None], _Site] = {}
        self._trees: dict[str, dict[str, StoredFile]] = defaultdict(dict)
        self._tree_times: dict[str, str] = {}
        self._changes: Counter[str] = Counter()

    def run(
        self, records: Iterable[Record], pending: Sequence[Link] = (), *, resumable: bool = False
    ) -> dict[str, Any]:
        length = 0
        for record in records:
            if record.source:
                self._add_file(record.source, record)
            else:
                self._add_page(record)
            length += len(record.content) + 100 * len(record.links) + 1000
            if length > _BATCH_LENGTH:
                self._flush()
                length = 0
        self._flush()
        if not self._sites and not self._trees:
            raise ContentError("it holds no pages")
        for site in self._sites.values():
            self._finish(site, pending, resumable)
        trees = [self._save_tree(name, contents) for name, contents in self._trees.items()]
        names = [sources.source_by_id(self._connection, site.crawl.source_id).name for site in self._sites.values()]
        return {
            "sources": list(dict.fromkeys([*names, *trees])),
            "added": self._changes["new"],
            "updated": self._changes["changed"],
            "unchanged": self._changes["unchanged"],
            "crawl_ids": [site.crawl.id for site in self._sites.values()],
        }

    def _add_page(self, record: Record) -> None:
        key = (origin_of(record.url), record.query)
        if key not in self._sites:
            # The same file always gives the same crawls, so a second import adds none.
            uid = hashlib.sha256(f"{self._file_digest}{key}".encode()).hexdigest()[:32]
            self._sites[key] = _Site(self._known.get(uid) or self._new_crawl(uid, record), uid in self._known)
        site = self._sites[key]
        if site.is_repeat:
            self._changes["unchanged"] += 1
            return
        page = Page(
            record.url,
            analyse(read_markdown(record.content, record.title)),
            packed_links=pack_links(record.links),
            description=record.description,
        )
        site.waiting.append(UrlRecord(record.url, "page", "imported", record.fetched_at, page, is_imported=True))
        site.folder = folder_of(os.path.commonprefix([site.folder, record.url]))  # noqa: RUF071

    def _new_crawl(self, uid: str, first: Record) -> Crawl:
        config = (AdaptiveConfig() if first.query else AdaptiveConfig(max_pages=None, max_depth=None)).stored()
        details = {"uid": uid, "query": first.query, "strategy": config["strategy"] if first.query else None}
        return crawls.create_crawl(self._connection, "import", first.url, config | FetchConfig().stored(), **details)

    def _flush(self) -> None:
        for site in self._sites.values():
            if records := site.waiting:
                site.rounds += 1
                new = Round(site.rounds, len(site.seen) + 1, records=records)
                urls = [url for url in dict.fromkeys(record.url for record in records) if url not in site.seen]
                new.pages = [CrawledPage(url, chosen_because="imported") for url in urls]
                new.changed_leads = [Lead(url, 1, state="done") for url in urls]
                saved = crawls.save_round(self._connection, site.crawl, new)
                self._changes.update(saved[url].change for url in urls)
                site.seen.update(urls)
                site.waiting = []

    def _finish(self, site: _Site, pending: Sequence[Link], resumable: bool) -> None:
        if site.is_repeat:
            return
        crawls.settle_scope(self._connection, site.crawl, site.folder)
        leads = (Lead(link.url, 1, link.text) for link in pending)
        judged = (lead.judged(None if lead.url.startswith(site.folder) else "out_of_scope") for lead in leads)
        frontier.add_leads(self._connection, site.crawl.id, judged)
        ending = {"status": "interrupted"} if resumable else {"status": "finished", "finished_at": timestamp()}
        crawls.update_crawl(self._connection, site.crawl, **ending)

    def _add_file(self, source: str, record: Record) -> None:
        self._tree_times[source] = record.fetched_at
        document = read_file(Body(record.content.encode("utf-8-sig"), stored_format(record.url).name))
        self._trees[source][record.url] = StoredFile(
            add_documents(self._connection, [document])[document.digest], document.digest
        )

    def _save_tree(self, wanted: str, contents: dict[str, StoredFile]) -> str:
        """Gives the source's name here."""
        connection, created_at = self._connection, self._tree_times[wanted]
        documents = {path: file.document_id for path, file in contents.items()}

        def holds_it(source: Source) -> bool:
            versions = (
                snapshots.files_of(connection, each.id) for each in snapshots.snapshots_of(connection, source.id)
            )
            return any({path: file.document_id for path, file in stored.items()} == documents for stored in versions)

        name = sources.free_name(connection, wanted, lambda source: source.kind == "imported" or holds_it(source))
        source = sources.source_by_id(connection, sources.merged_source(connection, name, "imported", f"jsonl:{name}"))
        if holds_it(source):
            self._changes["unchanged"] += len(contents)
        else:
            snapshots.save_snapshot(
                connection, source.id, f"import-{self._file_digest[:8]}", None, created_at, contents
            )
            self._changes["new"] += len(contents)
        return name
