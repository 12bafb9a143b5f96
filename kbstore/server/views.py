"""What each view of the web page shows. A view's template has its name."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from kbstore.core.config import LLMConfig
from kbstore.errors import NotFoundError, UsageError
from kbstore.knowledge_base import KnowledgeBase
from kbstore.render.markup import diff_html
from kbstore.render.page import answer_view, api_view, crawl_view, document_view, grep_view, libraries_of
from kbstore.reports import StatusReport
from kbstore.search.changes import compared_texts
from kbstore.search.grep import grep
from kbstore.search.parts import PART_CHARS, Wanted, linked_sources, open_part
from kbstore.search.patterns import LinePattern
from kbstore.search.searcher import Searcher, select_sources
from kbstore.store import catalog, crawls, frontier

# A reader can skim, so the page allows more than an agent gets.
_ANSWER_CHARS, _GREP_CHARS = 4000, 30_000
_ROWS_A_PAGE, _DOCUMENTS_A_PAGE, _GREPPED_A_PAGE = 100, 300, 20
_Position = Field(0, ge=0, le=10**9)


class Address(BaseModel):
    """The query string, which holds all of a view's state."""

    # The first of these six that is given chooses the view.
    read: str = ""
    crawl: int = _Position
    diff: str = ""
    changes: str = ""
    browse: str = ""
    query: str = ""
    source: str = ""
    offset: int = _Position
    # For a search.
    context_type: Literal["all", "doc", "code", "grep"] = "all"
    also: str = ""
    path: str = ""
    fixed: bool = False
    ignore_case: bool = False
    word: bool = False
    # For the reader. `within` is the source filter of the search that led to it.
    within: str = ""
    part: int = _Position
    line: int = _Position
    quote: str = ""
    before: str = ""
    # For a source, its changes and a crawl.
    folder: str = ""
    old: str = ""
    api: bool = False
    pages_from: int = _Position
    failures_from: int = _Position


class View(NamedTuple):
    template: str
    values: dict[str, Any]
    # Whether an open page is kept up to date as the file changes.
    follows: bool = False


@dataclass
class Views:
    kb: KnowledgeBase
    llm: LLMConfig | None
    status: StatusReport
    address: Address

    def chosen(self) -> View:
        address = self.address
        if not self.status["sources"]:
            return View("empty", {"command": self.kb.database.adviser.command}, follows=True)
        views = (
            (address.read, self._reader),
            (address.crawl, self._crawl),
            (address.diff, self._diff),
            (address.changes, self._api if address.api else self._changes),
            (address.browse, self._source),
            (address.query, self._grep if address.context_type == "grep" else self._search),
        )
        return next((view() for given, view in views if given), View("home", {}, follows=True))

    def _search(self) -> View:
        address = self.address
        answer = self.kb.answer(
            address.query,
            also=address.also,
            type=address.context_type,
            source=address.source,
            max_chars=_ANSWER_CHARS,
            excerpts=True,
            llm=None if address.also else self.llm,
        )
        return View("search", answer_view(answer, f"{address.query} {address.also}"))

    def _grep(self) -> View:
        address = self.address
        try:
            options = {"ignore_case": address.ignore_case, "fixed": address.fixed, "word": address.word}
            pattern = LinePattern(address.query, **options)
            with self.kb.database.read() as connection:
                selection = select_sources(connection, address.source, address.path)
                report = grep(
                    Searcher(self.kb.database, connection, selection),
                    pattern,
                    files_only=False,
                    context=0,
                    offset=address.offset,
                    max_chars=_GREP_CHARS,
                    max_files=_GREPPED_A_PAGE,
                )
        except (UsageError, NotFoundError) as error:
            # The options stay in view, since they are what mends it.
            return View("grep", {"problem": str(error)})
        return View("grep", grep_view(report, pattern) | {"problem": None, "size": _GREPPED_A_PAGE})

    def _reader(self) -> View:
        address = self.address
        # A pattern has no words to mark, but the text that it matched has.
        query = address.quote if address.context_type == "grep" else f"{address.query} {address.also}".strip()
        wanted = Wanted(address.part, address.line, address.quote, query, address.before)
        with self.kb.database.read() as connection:
            part = open_part(connection, address.read, address.source, wanted)
            stored = linked_sources(connection, part)
        return View("reader", document_view(part, query, stored))

    def _source(self) -> View:
        address = self.address
        listing = self.kb.outline(
            address.folder or None, source=address.browse, offset=address.offset, max_entries=_DOCUMENTS_A_PAGE
        )
        parts = [
            source
            for name, library in libraries_of(self.status["sources"]).items()
            for source in library
            if address.browse in (name, *(f"{name}@{each['label']}" for each in source["snapshots"]))
        ]
        names = {each["name"] for each in parts}
        starts = [each["start_url"] for each in self.status["crawls"] if each["source"] in names]
        with self.kb.database.read() as connection:
            stored = catalog.sources_of_pages(connection, starts)
        start = next((url for url in starts if url in stored), None)
        values = {"listing": listing, "parts": parts, "start": start, "size": _DOCUMENTS_A_PAGE}
        return View("source", values, follows=True)

    @property
    def _compared(self) -> tuple[str, str | None]:
        """One name alone is compared with its own past."""
        return (self.address.old, self.address.changes) if self.address.old else (self.address.changes, None)

    def _changes(self) -> View:
        report = self.kb.changes(*self._compared, offset=self.address.offset, max_entries=_DOCUMENTS_A_PAGE)
        total = sum(sum(each["counts"].values()) for each in report["sources"])
        return View("changes", {"compared": report["sources"], "total": total, "size": _DOCUMENTS_A_PAGE}, follows=True)

    def _api(self) -> View:
        report = self.kb.changes(*self._compared, api=True, offset=self.address.offset, max_entries=_ROWS_A_PAGE)
        return View("api", api_view(report) | {"size": _ROWS_A_PAGE})

    def _diff(self) -> View:
        report = self.kb.diff(self.address.diff, *self._compared, offset=self.address.offset, max_chars=PART_CHARS)
        with self.kb.database.read() as connection:
            texts = compared_texts(connection, *self._compared, self.address.diff)
        # The first two lines name the sides, as the view's heading does.
        html = diff_html(report["diff"] if self.address.offset else report["diff"].split("\n", 2)[-1])
        return View("diff", {"report": report, "html": html, "texts": texts, "size": PART_CHARS})

    def _crawl(self) -> View:
        number, pages_from, failures_from = self.address.crawl, self.address.pages_from, self.address.failures_from
        report = self.kb.status(number, detailed=True, pages=range(pages_from, pages_from + _ROWS_A_PAGE))
        with self.kb.database.read() as connection:
            failed = frontier.all_leads(connection, number, "failed", failures_from + _ROWS_A_PAGE)[failures_from:]
            version_id = crawls.find_crawl(connection, number).version_id
            names = [each.full_name for each in catalog.all_versions(connection) if each.id == version_id]
        values = {"failures": failed, "version": min(names, default=report["source"]), "size": _ROWS_A_PAGE}
        return View("crawl", crawl_view(report) | values, follows=True)
