"""Store the records of a JSONL export or a Crawl4AI state file: pages as crawls, and files as snapshots."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from kbstore.config import AdaptiveConfig, FetchConfig
from kbstore.content import Content
from kbstore.errors import ContentError
from kbstore.exchange.admission import admit, import_report
from kbstore.exchange.records import Home, Record, origin_mark
from kbstore.formats.markdown import read_markdown
from kbstore.formats.reader import Body
from kbstore.formats.table import stored_format
from kbstore.plain import as_file
from kbstore.reading import as_document, as_page
from kbstore.reports import ImportReport
from kbstore.specs import UNKNOWN_LOGIN, WITH_LOGIN, CrawlSettings, TreeSpec
from kbstore.store import crawls, drafts, files, frontier, pages, reuse, rounds, sources, versions
from kbstore.store.bulk import batches, sized_batches
from kbstore.store.crawls import Crawl
from kbstore.store.documents import add_documents
from kbstore.store.files import StoredFile
from kbstore.store.pages import IMPORTED, UrlRecord
from kbstore.store.placement import place_crawl
from kbstore.store.rounds import CrawledPage, Round
from kbstore.store.sources import Source
from kbstore.urls import folder_of, host_of, origin_of
from kbstore.values import Lead, Link, PageFacts, pack_links, timestamp


@dataclass
class _Site:
    """The pages of one source and query, gathered into one crawl."""

    crawl: Crawl
    is_repeat: bool
    folder: str
    seen: set[str] = field(default_factory=set)
    waiting: list[UrlRecord] = field(default_factory=list)
    rounds: int = 0


@dataclass
class _Tree:
    created_at: str
    files: dict[str, StoredFile] = field(default_factory=dict)


class PageImporter:
    def __init__(self, connection: Connection, file_digest: str, *, force: bool) -> None:
        self._connection = connection
        self._file_digest = file_digest
        self._force = force
        self._known = {crawl.uid: crawl for crawl in crawls.all_crawls(connection)}
        self._sites: dict[tuple[Home | str, str | None], _Site] = {}
        self._trees: dict[Home, _Tree] = {}
        self._changes: Counter[str] = Counter()

    def run(self, file_format: str, records: Iterable[Record], pending: Sequence[Link] = ()) -> ImportReport:
        for batch in sized_batches(records, lambda record: len(record.text) + 100 * len(record.links)):
            for record in batch:
                (self._add_file if record.is_file else self._add_page)(record)
            self._save_pages()
        if not self._sites and not self._trees:
            raise ContentError("it holds no pages")
        for site in self._sites.values():
            if not site.is_repeat:
                self._finish(site, pending, is_resumable=file_format == "state")
        names = [sources.source_by_id(self._connection, site.crawl.source_id).name for site in self._sites.values()]
        names += [self._save_tree(*each) for each in self._trees.items()]
        return import_report(file_format, names, self._changes, [site.crawl.id for site in self._sites.values()])

    def _add_page(self, record: Record) -> None:
        key = (record.home if record.home.origin else origin_of(record.url), record.query)
        if key not in self._sites:
            # The same file always gives the same crawls, so a second import adds none.
            uid = hashlib.sha256(f"{self._file_digest}{key}".encode()).hexdigest()[:32]
            crawl = self._known.get(uid) or self._new_crawl(uid, record)
            self._sites[key] = _Site(crawl, uid in self._known, record.home.origin or folder_of(record.url))
        site = self._sites[key]
        if site.is_repeat:
            self._changes["unchanged"] += 1
            return
        facts = PageFacts(packed_links=pack_links(record.links), description=record.description)
        page = as_page(record.url, record.content or read_markdown(record.text, record.title), facts)
        settings = WITH_LOGIN * record.home.needs_login + IMPORTED
        site.waiting.append(UrlRecord(record.url, "page", settings, record.fetched_at, page))
        if not record.home.origin:
            site.folder = folder_of(os.path.commonprefix([site.folder, record.url]))  # noqa: RUF071

    def _new_crawl(self, uid: str, first: Record) -> Crawl:
        config = AdaptiveConfig() if first.query else AdaptiveConfig(max_pages=None, max_depth=None)
        home, name = first.home, None
        if home.origin and home.name:

            def is_same(ours: Source) -> bool:
                return host_of(ours.origin) == host_of(home.origin) and (ours.needs_login or not home.needs_login)

            name = sources.free_name(self._connection, home.name, is_same, is_site=True)
        label = home.label if name and home.label not in ("", versions.LATEST) else None
        settings = CrawlSettings(config, FetchConfig(), (UNKNOWN_LOGIN,) * home.needs_login, name=name, label=label)
        details = {"uid": uid, "query": first.query, "strategy": config.strategy if first.query else None}
        start_url = first.url if first.url.startswith(home.origin) else home.origin
        crawl = crawls.create_crawl(self._connection, "import", start_url, settings, **details)
        if home.needs_login:
            sources.mark_needs_login(self._connection, crawl.source_id)
        return crawl

    def _save_pages(self) -> None:
        for site in self._sites.values():
            if records := site.waiting:
                site.rounds += 1
                new = Round(site.rounds, records=records)
                urls = [url for url in dict.fromkeys(record.url for record in records) if url not in site.seen]
                new.pages = [CrawledPage(url, chosen_because="imported") for url in urls]
                new.changed_leads = [Lead(url, 1, state="done") for url in urls]
                rounds.save_round(self._connection, site.crawl, new)
                site.seen.update(urls)
                site.waiting = []

    def _finish(self, site: _Site, pending: Sequence[Link], *, is_resumable: bool) -> None:
        connection, crawl = self._connection, site.crawl
        place_crawl(connection, crawl, site.folder)
        assert crawl.version_id
        for urls in batches(site.seen, 500):
            reuse.borrow(connection, crawl.shelf._replace(settings=None), urls)
        draft_id = drafts.open_draft(connection, crawl.uid, crawl.source_id)
        self._changes += admit(connection, draft_id, crawl.version_id, force=self._force)
        leads = (Lead(link.url, 1, link.text) for link in pending)
        judged = (lead.judged(None if lead.url.startswith(site.folder) else "out_of_scope") for lead in leads)
        frontier.add_leads(connection, crawl.id, judged)
        ending = {"status": "interrupted"} if is_resumable else {"status": "finished", "finished_at": timestamp()}
        crawls.update_crawl(connection, crawl, **ending)
        if versions.version_by_id(connection, crawl.version_id).checked_at is None:
            versions.update_version(
                connection, crawl.version_id, checked_at=pages.last_fetch(connection, crawl.version_id)
            )
            versions.elect_default(connection, crawl.source_id)

    def _add_file(self, record: Record) -> None:
        tree = self._trees.setdefault(record.home, _Tree(record.fetched_at))
        document = as_document(record.content or _read_again(record))[0]
        tree.files[record.url] = StoredFile(
            add_documents(self._connection, [document])[document.digest], document.digest
        )

    def _save_tree(self, home: Home, tree: _Tree) -> str:
        """Gives the source's name here."""
        connection = self._connection
        incoming = {(path, file.document_id) for path, file in tree.files.items()}

        def shared_files(source: Source) -> list[tuple[int, int]]:
            stored = (files.files_of(connection, each.id) for each in versions.versions_of(connection, source.id))
            return [
                (sum((path, file.document_id) in incoming for path, file in each.items()), len(each)) for each in stored
            ]

        def is_same(source: Source) -> bool:
            if home.origin:
                is_ours = origin_mark(source.origin) == home.origin
                return (is_ours and source.kind == "imported") or (len(incoming),) * 2 in shared_files(source)
            # With nothing to say where it came from, it is the same tree only if most of its files are.
            most = max(shared_files(source), default=(0, 0))
            return most == (len(incoming),) * 2 or (source.kind == "imported" and 2 * most[0] > len(incoming))

        name = sources.free_name(connection, home.name, is_same)
        spec = TreeSpec("imported", home.origin or origin_mark(self._file_digest))
        source = sources.source_by_id(connection, sources.ensure_source(connection, name, spec.kind, spec.origin))
        if (len(incoming),) * 2 in shared_files(source):
            self._changes["unchanged"] += len(incoming)
            return name
        taken = {each.label for each in versions.versions_of(connection, source.id)}
        label = home.label if home.label and home.label not in taken else f"import-{self._file_digest[:8]}"
        details = {"created_at": tree.created_at, "has_own_label": label == home.label}
        files.save_snapshot(connection, source.id, label, spec, tree.files, **details)
        self._changes["new"] += len(incoming)
        return name


def _read_again(record: Record) -> Content:
    found = stored_format(record.url)
    return found.read(Body(as_file(record.text), found.name)).content
