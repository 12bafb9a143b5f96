"""Store the records of a JSONL export or a Crawl4AI state file: pages as crawls, and files as snapshots."""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from kbstore.core.config import AdaptiveConfig, FetchConfig
from kbstore.core.content import Content
from kbstore.core.specs import TEXTS, UNKNOWN_LOGIN, WITH_LOGIN, CrawlSettings, TreeSpec
from kbstore.core.text import as_file
from kbstore.core.url_rows import IMPORTED, UrlRecord, UrlState
from kbstore.core.urls import folder_of, host_of, origin_of
from kbstore.core.values import Lead, Link, PageFacts, pack_links, timestamp
from kbstore.errors import ContentError
from kbstore.extract.formats.markdown import read_markdown
from kbstore.extract.formats.reader import Body
from kbstore.extract.formats.table import stored_format
from kbstore.extract.reading import as_document, as_page
from kbstore.ingest import rounds, writing
from kbstore.ingest.exchange.admission import ImportTally, admit, label_for_import
from kbstore.ingest.exchange.records import Home, Record, origin_mark
from kbstore.ingest.exchange.trees import add_snapshot, join_texts
from kbstore.ingest.placement import place_crawl
from kbstore.ingest.rounds import Round
from kbstore.reports import ImportReport
from kbstore.store import boilerplate, crawls, files, frontier, pages, reuse, sources, staging, versions
from kbstore.store.bulk import batches, sized_batches
from kbstore.store.crawls import Crawl, CrawlKind
from kbstore.store.documents import add_documents
from kbstore.store.files import StoredFile
from kbstore.store.sources import Source
from kbstore.store.versions import Version

_TEXTS_MARK = origin_mark(TEXTS.origin)
# The labels that a snapshot gets when it is given none.
_MADE_UP_LABEL = re.compile(r"v\d+|[0-9a-f]{12}|import-[0-9a-f]{8}")


@dataclass
class _Site:
    """The pages of one source and query, gathered into one crawl."""

    crawl: Crawl
    is_repeat: bool
    folder: str
    was_default: bool
    description: str
    seen: set[str] = field(default_factory=set)
    waiting: list[UrlRecord] = field(default_factory=list)
    rounds: int = 0


@dataclass
class _Tree:
    created_at: str
    was_default: bool
    description: str
    files: dict[str, StoredFile] = field(default_factory=dict)


class PageImporter:
    def __init__(self, connection: Connection, file_digest: str, *, force: bool) -> None:
        self._connection = connection
        self._file_digest = file_digest
        self._force = force
        self._known = {crawl.uid: crawl for crawl in crawls.all_crawls(connection)}
        self._sites: dict[tuple[Home | str, str | None], _Site] = {}
        self._trees: dict[Home, _Tree] = {}
        self._tally = ImportTally(connection)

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
            sources.describe(self._connection, site.crawl.source_id, site.description, only_if_missing=True)
            if site.crawl.version_id:
                self._tally.add_version(site.crawl.source_id, site.crawl.version_id, was_default=site.was_default)
        for crawl in (site.crawl for site in self._sites.values() if file_format != "state" and not site.is_repeat):
            # As at the end of a crawl, and after all of the version's pages are in.
            if crawl.version_id and not crawl.query and crawls.has_changes(self._connection, crawl.id):
                boilerplate.mark_in_version(self._connection, crawl.version_id)
        source_ids = [site.crawl.source_id for site in self._sites.values()]
        # Texts join the default version, so that one is made first.
        trees = sorted(self._trees.items(), key=lambda each: not each[1].was_default)
        source_ids += [self._save_tree(*each) for each in trees]
        return self._tally.finish(file_format, source_ids, [site.crawl.id for site in self._sites.values()])

    def _add_page(self, record: Record) -> None:
        key = (record.home if record.home.origin else origin_of(record.url), record.query)
        if key not in self._sites:
            # The same file always gives the same crawls, so a second import adds none.
            uid = hashlib.sha256(f"{self._file_digest}{key}".encode()).hexdigest()[:32]
            crawl = self._known.get(uid) or self._new_crawl(uid, record)
            folder = record.home.origin or folder_of(record.url)
            self._sites[key] = _Site(crawl, uid in self._known, folder, record.was_default, record.source_description)
        site = self._sites[key]
        if site.is_repeat:
            self._tally.changes["unchanged"] += 1
            return
        facts = PageFacts(packed_links=pack_links(record.links), description=record.description)
        page = as_page(record.url, record.content or read_markdown(record.text, record.title), facts)
        settings = WITH_LOGIN * record.home.needs_login + IMPORTED
        site.waiting.append(UrlRecord(record.url, UrlState.PAGE, settings, record.fetched_at, page))
        if not record.home.origin:
            site.folder = folder_of(os.path.commonprefix([site.folder, record.url]))  # noqa: RUF071

    def _new_crawl(self, uid: str, first: Record) -> Crawl:
        config = AdaptiveConfig() if first.query else AdaptiveConfig(max_pages=None, max_depth=None)
        home, name, label = first.home, None, versions.LATEST
        if home.origin and home.name:

            def is_same(ours: Source) -> bool:
                return host_of(ours.origin) == host_of(home.origin) and (ours.needs_login or not home.needs_login)

            name = sources.free_name(self._connection, home.name, is_same, is_site=True)
            source = sources.source_named(self._connection, name, is_site=True)
            known = versions.versions_of(self._connection, source.id) if source else []
            label = label_for_import(known, home.label or label, home.origin)
        login, own_label = (UNKNOWN_LOGIN,) * home.needs_login, None if label == versions.LATEST else label
        settings = CrawlSettings(config, FetchConfig(), login, name=name, label=own_label)
        details = {"uid": uid, "query": first.query, "strategy": config.strategy if first.query else None}
        start_url = first.url if first.url.startswith(home.origin) else home.origin
        crawl = crawls.create_crawl(self._connection, CrawlKind.IMPORT, start_url, settings, **details)
        if home.needs_login:
            sources.mark_needs_login(self._connection, crawl.source_id)
        return crawl

    def _save_pages(self) -> None:
        for site in self._sites.values():
            if records := site.waiting:
                site.rounds += 1
                new = Round(site.rounds, records=records)
                urls = [url for url in dict.fromkeys(record.url for record in records) if url not in site.seen]
                new.add_imported(urls)
                rounds.save_round(self._connection, site.crawl, new)
                site.seen.update(urls)
                site.waiting = []

    def _finish(self, site: _Site, pending: Sequence[Link], *, is_resumable: bool) -> None:
        connection = self._connection
        site.crawl = crawl = place_crawl(connection, site.crawl, site.folder)
        assert crawl.version_id
        for urls in batches(site.seen, 500):
            borrowed = reuse.borrowed_rows(connection, crawl.cache_scope._replace(settings=None), urls)
            writing.copy(connection, crawl.version_id, borrowed)
        staging_id = staging.open_staging(connection, crawl.uid, crawl.source_id)
        self._tally.changes += admit(connection, staging_id, crawl.version_id, force=self._force)
        leads = (Lead(link.url, 1, link.text) for link in pending)
        scoped = (lead.with_refusal(None if lead.url.startswith(site.folder) else "out_of_scope") for lead in leads)
        frontier.add_leads(connection, crawl.id, scoped)
        ending = {"status": "interrupted"} if is_resumable else {"status": "finished", "finished_at": timestamp()}
        crawls.update_crawl(connection, crawl, **ending)
        if versions.version_by_id(connection, crawl.version_id).checked_at is None:
            versions.update_version(
                connection, crawl.version_id, checked_at=pages.last_fetch(connection, crawl.version_id)
            )

    def _add_file(self, record: Record) -> None:
        tree = self._trees.setdefault(
            record.home, _Tree(record.fetched_at, record.was_default, record.source_description)
        )
        document = as_document(record.content or _read_again(record))[0]
        file = StoredFile(add_documents(self._connection, [document])[document.digest], document.digest)
        if record.home.origin == _TEXTS_MARK:
            file = file._replace(
                edited_at=record.edited_at, edited_before=None if record.edited_at else record.fetched_at
            )
            tree.created_at = max(tree.created_at, record.fetched_at)
        tree.files[record.url] = file

    def _save_tree(self, home: Home, tree: _Tree) -> int:
        """Gives its source's id."""
        connection = self._connection
        incoming = {(path, file.document_id) for path, file in tree.files.items()}

        def stored(source: Source) -> dict[Version, set[tuple[str, int]]]:
            return {
                each: {(path, file.document_id) for path, file in files.files_of(connection, each.id).items()}
                for each in versions.versions_of(connection, source.id)
            }

        def is_same(source: Source) -> bool:
            if origin_mark(source.origin) == home.origin:
                return True
            # With nothing to say where it came from, it is the same tree only if most of its files are.
            may_differ = source.kind == "imported" and not home.origin
            return any(
                held == incoming or (may_differ and 2 * len(held & incoming) > len(incoming))
                for held in stored(source).values()
            )

        name = sources.free_name(connection, home.name, is_same)
        origin = home.origin or origin_mark(self._file_digest)
        spec = TEXTS if origin == _TEXTS_MARK else TreeSpec("imported", origin)
        source = sources.source_by_id(connection, sources.ensure_source(connection, name, spec.kind, spec.origin))
        sources.describe(connection, source.id, tree.description, only_if_missing=True)
        if source.kind == spec.kind == TEXTS.kind and (ours := versions.default_version(connection, source.id)):
            self._tally.add_texts(source.id, *join_texts(connection, ours, tree.files))
            return source.id
        label = home.label or f"import-{self._file_digest[:8]}"
        if same := [each for each, held in stored(source).items() if held == incoming]:
            version_id = max(same, key=lambda each: (each.is_default, each.label == label)).id
            self._tally.changes["unchanged"] += len(incoming)
        else:
            has_own_label = spec != TEXTS and not _MADE_UP_LABEL.fullmatch(label)
            version_id, changes = add_snapshot(
                connection, source.id, label, spec, tree.files, tree.created_at, has_own_label=has_own_label
            )
            self._tally.changes += changes
        self._tally.add_version(source.id, version_id, was_default=tree.was_default)
        return source.id


def _read_again(record: Record) -> Content:
    found = stored_format(record.url)
    return found.read(Body(as_file(record.text), found.name)).content
