"""The facade: `KnowledgeBase` has a method for each command except `serve` and `mcp`.

Each method imports what it needs when it is called, so that `ask` starts quickly.
"""

import json
import os
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, Unpack, overload

from kbstore.activity import activity
from kbstore.core.config import (
    ANSWER_CHARS,
    CHANGELOG_CHARS,
    CONTEXT_TYPES,
    EXCERPT_CHARS,
    MAX_CHARS,
    MAX_ENTRIES,
    MAX_RESULTS,
    MOST_CONTEXT_LINES,
    SCORE_RATIO,
    AdaptiveConfig,
    LLMConfig,
    check_choice,
    check_number,
    configs_from,
)
from kbstore.core.content import Kind
from kbstore.core.keywords import AskOptions, CrawlOptions, DigestOptions, Names, RefreshOptions
from kbstore.core.project_folder import DATABASE_FILE, LIST_FILE, default_database, default_list
from kbstore.reports import (
    Answer,
    ApiReport,
    ChangesReport,
    CheckReport,
    CrawlReport,
    CrawlSummary,
    DiffReport,
    EmbedReport,
    ExportReport,
    GrepReport,
    ImportReport,
    InitReport,
    ListReport,
    OutlineReport,
    ReadReport,
    RefreshReport,
    ReindexReport,
    RemoveReport,
    SnapshotReport,
    StatusReport,
    SyncReport,
    TextReport,
)
from kbstore.store.database import Database

if TYPE_CHECKING:
    from kbstore.crawl.loop import Progress
    from kbstore.crawl.strategies.base import CrawlStrategy
    from kbstore.fetch.messages import Fetcher

_Result = TypeVar("_Result")
_KINDS: tuple[Kind, ...] = ("code", "doc")


def kinds_of(context_type: str) -> list[Kind]:
    check_choice("type", context_type, CONTEXT_TYPES)
    return [kind for kind in _KINDS if context_type in (kind, "all")]


def _as_list(names: Names) -> Sequence[str]:
    return [names] if isinstance(names, str) else names or []


def _check_paging(offset: int, **counts: int | None) -> None:
    check_number("offset", offset, 0, whole=True)
    for name, count in counts.items():
        if count is not None:
            check_number(name, count, 1, whole=True)


def _run(work: Coroutine[Any, Any, _Result]) -> _Result:
    from kbstore.core.event_loops import run_blocking

    return run_blocking(work)


class KnowledgeBase:
    """One SQLite file. The first write creates it. Safe to share between threads."""

    def __init__(
        self, path: str | os.PathLike[str] | None = None, *, embedding_model: str | LLMConfig | None = None
    ) -> None:
        """`path` is by default kb.db, here or beside the nearest kbstore.toml.

        `embedding_model` is a hub name, a folder or an endpoint; by default the local model last used by `embed`.
        """
        self.database = Database(default_database() if path is None else path)
        self._is_default_file = path is None
        self.embedding_model = embedding_model

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def ask(
        self,
        query: str | None = None,
        *,
        type: str = "all",
        max_chars: int | None = None,
        source: Names = None,
        path: Names = None,
        **options: Unpack[AskOptions],
    ) -> dict[str, Any]:
        """Cited passages under `code_results` and `doc_results`, with `verdict` and `confidence`.

        The options are those of `answer`. With no query, all of the text under `code_context` and `doc_context`.
        """
        from kbstore.render.answers import by_kind

        if max_chars is None and not options.get("excerpts"):
            max_chars = MAX_CHARS
        # This also checks the options when there is no query.
        answer = self.answer(query or "", type=type, max_chars=max_chars, source=source, path=path, **options)
        if query is None:
            return {f"{kind}_context": "".join(self.context(kind, source=source, path=path)) for kind in kinds_of(type)}
        return by_kind(answer, kinds_of(type))

    def answer(
        self,
        query: str,
        *,
        also: Names = None,
        type: str = "all",
        score_ratio: float = SCORE_RATIO,
        max_results: int = MAX_RESULTS,
        max_chars: int | None = None,
        source: Names = None,
        path: Names = None,
        semantic: bool | None = None,
        llm: LLMConfig | None = None,
        explain: bool = False,
        excerpts: bool = False,
    ) -> Answer:
        """A verdict, one ranked list of cited passages, and further places to `read`.

        `also` gives other wordings of the question, and `llm` writes more. `excerpts` cuts the passages down to what
        answers. `max_chars` is then 2,000 by default, and otherwise 4,000.
        """
        from kbstore.search.ask import Request, ask

        request = Request(
            question=query,
            also=_as_list(also),
            kinds=kinds_of(type),
            source=source,
            path=path,
            score_ratio=score_ratio,
            max_results=max_results,
            max_chars=(EXCERPT_CHARS if excerpts else ANSWER_CHARS) if max_chars is None else max_chars,
            semantic=semantic,
            embedding_model=self.embedding_model,
            llm=llm,
            explain=explain,
            excerpts=excerpts,
        )
        return ask(self.database, request)

    def context(self, kind: Kind, *, source: Names = None, path: Names = None) -> Iterator[str]:
        """Yield each document of a kind, in the format of a packed context file."""
        from kbstore.search.context import packed_documents
        from kbstore.search.searcher import select_sources

        with self.database.read() as connection:
            yield from packed_documents(connection, select_sources(connection, source, path), kind)

    def context_json(self, type: str = "all", *, source: Names = None, path: Names = None) -> Iterator[str]:
        """Yield what `ask` returns without a query as pieces of JSON, so that it need not fit in memory."""
        # This raises for a wrong source or file, before any output has been written.
        self.has_content("doc", source=source, path=path)
        for at, kind in enumerate(kinds_of(type)):
            yield f'{", " if at else "{"}"{kind}_context": "'
            yield from (json.dumps(packed)[1:-1] for packed in self.context(kind, source=source, path=path))
            yield '"'
        yield "}"

    def has_content(self, kind: Kind, *, source: Names = None, path: Names = None) -> bool:
        from kbstore.search.searcher import Searcher, select_sources

        with self.database.read() as connection:
            return Searcher(self.database, connection, select_sources(connection, source, path)).has_any(kind)

    def grep(
        self,
        pattern: str,
        *,
        ignore_case: bool = False,
        fixed: bool = False,
        word: bool = False,
        files_only: bool = False,
        context: int = 0,
        source: Names = None,
        path: Names = None,
        offset: int = 0,
        max_chars: int = MAX_CHARS,
    ) -> GrepReport:
        """Count every line that matches a regular expression, and list those that fit. `offset` skips documents."""
        from kbstore.search.grep import grep
        from kbstore.search.patterns import LinePattern
        from kbstore.search.searcher import Searcher, select_sources

        _check_paging(offset, max_chars=max_chars)
        check_number("context", context, 0, MOST_CONTEXT_LINES, whole=True)
        compiled = LinePattern(pattern, ignore_case=ignore_case, fixed=fixed, word=word)
        with self.database.read() as connection:
            searcher = Searcher(self.database, connection, select_sources(connection, source, path))
            return grep(searcher, compiled, files_only=files_only, context=context, offset=offset, max_chars=max_chars)

    def read(
        self,
        location: str,
        *,
        source: Names = None,
        offset: int | None = None,
        start_line: int | None = None,
        end_line: int | None = None,
        max_chars: int = MAX_CHARS,
    ) -> ReadReport:
        """Read the document, section, definition or lines that a citation, link or traceback names."""
        from kbstore.search.read import read_document

        _check_paging(offset or 0, max_chars=max_chars, start_line=start_line, end_line=end_line)
        with self.database.read() as connection:
            lines = (start_line, end_line)
            return read_document(connection, location, source, offset=offset, lines=lines, max_chars=max_chars)

    def outline(
        self, location: str | None = None, *, source: Names = None, offset: int = 0, max_entries: int = MAX_ENTRIES
    ) -> OutlineReport:
        """List the documents of the sources or of a folder, or the headings and definitions of a document."""
        from kbstore.search.outline import outline

        _check_paging(offset, max_entries=max_entries)
        with self.database.read() as connection:
            return outline(connection, location, source, offset=offset, limit=max_entries)

    @overload
    def changes(
        self,
        old: str | None = None,
        new: str | None = None,
        *,
        api: Literal[False] = False,
        offset: int = 0,
        max_entries: int = MAX_ENTRIES,
    ) -> ChangesReport: ...

    @overload
    def changes(
        self,
        old: str | None = None,
        new: str | None = None,
        *,
        api: Literal[True],
        offset: int = 0,
        max_entries: int = MAX_ENTRIES,
        max_chars: int = CHANGELOG_CHARS,
    ) -> ApiReport: ...

    def changes(
        self,
        old: str | None = None,
        new: str | None = None,
        *,
        api: bool = False,
        offset: int = 0,
        max_entries: int = MAX_ENTRIES,
        max_chars: int = CHANGELOG_CHARS,
    ) -> ChangesReport | ApiReport:
        """List what differs between two versions or, given one name or none, what the last refresh changed.

        `api` lists the public names that differ, and `max_chars` of the changelog. One name is then compared with the
        version before it.
        """
        from kbstore.search.changes import list_changes

        _check_paging(offset, max_entries=max_entries, max_chars=max_chars)
        with activity("Comparing"), self.database.read() as connection:
            if not api:
                return list_changes(connection, old, new, offset, max_entries)
            from kbstore.search.api.report import api_changes

            return api_changes(connection, old, new, offset, max_entries, max_chars)

    def diff(
        self,
        location: str,
        old: str | None = None,
        new: str | None = None,
        *,
        offset: int = 0,
        max_chars: int = MAX_CHARS,
    ) -> DiffReport:
        """The unified diff of one location that `changes` lists."""
        from kbstore.search.changes import diff_of

        _check_paging(offset, max_chars=max_chars)
        with activity("Comparing"), self.database.read() as connection:
            return diff_of(connection, old, new, location, offset, max_chars)

    def crawl(
        self,
        url: str,
        *,
        name: str | None = None,
        label: str | None = None,
        force: bool = False,
        fetcher: "Fetcher | None" = None,
        on_progress: "Callable[[Progress], None] | None" = None,
        **options: Unpack[CrawlOptions],
    ) -> CrawlSummary:
        """Store a whole site."""
        from kbstore.crawl.crawler import AdaptiveCrawler

        config, fetch = configs_from(options)
        crawler = AdaptiveCrawler(self, config, fetcher=fetcher, fetch=fetch, on_progress=on_progress)
        return _run(crawler.crawl(url, name=name, label=label, force=force)).summary()

    def digest(
        self,
        url: str,
        query: str,
        *,
        also: Names = None,
        name: str | None = None,
        label: str | None = None,
        strategy: "str | CrawlStrategy" = AdaptiveConfig.strategy,
        fetcher: "Fetcher | None" = None,
        on_progress: "Callable[[Progress], None] | None" = None,
        **options: Unpack[DigestOptions],
    ) -> CrawlSummary:
        """Crawl only as far as `query` needs. `strategy` is a built-in one's name, or a `CrawlStrategy`."""
        from kbstore.crawl.crawler import AdaptiveCrawler
        from kbstore.crawl.strategies.base import CrawlStrategy

        custom = strategy if isinstance(strategy, CrawlStrategy) else None
        config, fetch = configs_from(options if custom else {**options, "strategy": strategy})
        crawler = AdaptiveCrawler(self, config, custom, fetcher, fetch=fetch, on_progress=on_progress)
        return _run(crawler.digest(url, query, also=also, name=name, label=label)).summary()

    def resume(
        self,
        crawl_id: int | None = None,
        *,
        url: str | None = None,
        query: str | None = None,
        also: Names = None,
        retry_failed: bool = False,
        strategy: "str | CrawlStrategy | None" = None,
        fetcher: "Fetcher | None" = None,
        on_progress: "Callable[[Progress], None] | None" = None,
        **changes: Unpack[DigestOptions],
    ) -> CrawlSummary:
        """Continue a crawl, as `AdaptiveCrawler.resume` does. A custom strategy or fetcher must be given again."""
        from kbstore.crawl.crawler import AdaptiveCrawler
        from kbstore.crawl.strategies.base import CrawlStrategy

        custom, named = (strategy, None) if isinstance(strategy, CrawlStrategy) else (None, strategy)
        crawler = AdaptiveCrawler(self, strategy=custom, fetcher=fetcher, on_progress=on_progress)
        resuming = crawler.resume(
            crawl_id, url=url, query=query, also=also, retry_failed=retry_failed, strategy=named, **changes
        )
        return _run(resuming).summary()

    def snapshot(
        self,
        target: str | os.PathLike[str],
        *,
        name: str | None = None,
        ref: str | None = None,
        label: str | None = None,
        include: Names = None,
        exclude: Names = None,
    ) -> SnapshotReport:
        """Store a version of a folder, file, archive, packed context file, git repository or package."""
        from kbstore.ingest.snapshot.take import Snapshot

        snapshot = Snapshot(os.fspath(target), name, ref, label, _as_list(include), _as_list(exclude))
        with activity("Taking a snapshot"):
            return _run(snapshot.take(self.database))

    def add_text(self, text: str, location: str, *, name: str = "notes") -> TextReport:
        """Store a text of your own, replacing any at that location. The suffix sets the format, by default Markdown."""
        from kbstore.ingest.snapshot.texts import add_text

        return add_text(self.database, text, location, name)

    def refresh(
        self,
        source: str | None = None,
        *,
        url: str | None = None,
        force: bool = False,
        on_progress: "Callable[[Progress], None] | None" = None,
        **changes: Unpack[RefreshOptions],
    ) -> list[RefreshReport]:
        """Bring one source up to date, or else all those that need no login and no local path."""
        from kbstore.project.refresh import refresh_sources

        return _run(refresh_sources(self.database, source, changes, url=url, force=force, on_progress=on_progress))

    def init(self, folder: str | os.PathLike[str] = ".") -> InitReport:
        """Write kbstore.toml for the project in a folder: its own files, and its lock files. Nothing is fetched."""
        from kbstore.project.init import init

        root = Path(os.path.realpath(os.path.expanduser(folder)))
        # The new list makes the file beside it the default one.
        return init(root, root / DATABASE_FILE if self._is_default_file else self.database.path)

    def sync(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        allow: Names = None,
        prune: bool = False,
        source: Names = None,
        dry_run: bool = False,
    ) -> SyncReport:
        """Make the file match a list, by default the nearest kbstore.toml. A source that fails raises no error.

        `source` limits it to some names or lock files. `dry_run` only reports, with no request and no write.
        """
        from kbstore.project.sync import sync

        file = Path(os.path.expanduser(path or default_list()))
        only = _as_list(source)
        return _run(sync(self.database, file, allow=_as_list(allow), prune=prune, only=only, dry_run=dry_run))

    def write_list(self, path: str | os.PathLike[str] | None = None, *, force: bool = False) -> ListReport:
        """Write the list from which `sync` would build these sources again."""
        from kbstore.project.write_list import write_list

        # A list in a folder above is another file's, unless it lies beside this one.
        usual = default_list() if self.database.path == default_database().resolve() else LIST_FILE
        return write_list(self.database, Path(os.path.expanduser(path or usual)), force=force)

    @overload
    def status(self, crawl_id: None = None, *, detailed: bool = False, pages: range | None = None) -> StatusReport: ...

    @overload
    def status(self, crawl_id: int, *, detailed: bool = False, pages: range | None = None) -> CrawlReport: ...

    def status(
        self, crawl_id: int | None = None, *, detailed: bool = False, pages: range | None = None
    ) -> StatusReport | CrawlReport:
        """The sources and crawls, or all about one crawl. `detailed` lists its pages, or those in the range `pages`."""
        from kbstore.crawl.state import CrawlState
        from kbstore.store import crawls, reports

        if crawl_id is not None:
            with activity("Reading the crawl"):
                return CrawlState(self.database, crawl_id).report(detailed=detailed, pages=pages)
        with self.database.read() as connection:
            summaries = [
                reports.crawl_overview(self.database, connection, each) for each in crawls.all_crawls(connection)
            ]
            overview = StatusReport(sources=reports.source_reports(connection), crawls=summaries)
        if detailed and summaries:
            overview["newest_crawl"] = self.status(summaries[-1]["crawl_id"], detailed=True, pages=pages)
        return overview

    def sql(self, statement: str, parameters: Any = ()) -> list[dict[str, Any]]:
        """Run one read-only statement."""
        with self.sql_rows(statement, parameters) as (columns, rows):
            return [dict(zip(columns, row, strict=True)) for row in rows]

    def sql_rows(self, statement: str, parameters: Any = ()) -> AbstractContextManager[tuple[list[str], Iterator[Any]]]:
        """Like `sql`, but a context manager that gives the column names and streams the rows."""
        from kbstore.store.user_sql import run_query

        return run_query(self.database, statement, parameters)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        format: str | None = None,
        source: Names = None,
        force: bool = False,
        history: bool = True,
    ) -> ExportReport:
        """Write a `db`, `jsonl` or `context` file; by default the extension decides."""
        from kbstore.ingest.exchange.exports import export

        with activity("Exporting"):
            return export(self.database, path, format, _as_list(source), force=force, history=history)

    def import_file(self, path: str | os.PathLike[str], *, force: bool = False) -> ImportReport:
        """Merge in a kbstore file, a JSONL export or a Crawl4AI state file."""
        from kbstore.ingest.exchange.imports import import_file

        with activity("Importing"):
            return import_file(self.database, path, force=force)

    def remove(self, source: str) -> RemoveReport:
        """Delete a source, or with `NAME@LABEL` one version, and leave no trace of it in the file."""
        from kbstore.store.removal import remove

        with activity("Removing"):
            return {"removed": remove(self.database, source)}

    def check(self) -> CheckReport:
        """Verify the file and its index, and merge in any write-ahead log that a killed process left."""
        from kbstore.store.health import check

        with activity("Checking"):
            problems = check(self.database)
        return {"ok": not problems, "problems": problems}

    def reindex(self) -> ReindexReport:
        """Rebuild the chunks and the index from the stored content, with no network."""
        from kbstore.store.index import corpus_of
        from kbstore.store.rebuild import rebuild_index

        with activity("Reindexing"), self.database.write() as connection:
            return {"documents": rebuild_index(connection), "chunks": corpus_of(connection).chunk_count}

    def embed(self) -> EmbedReport:
        """Compute the vectors that are missing."""
        from kbstore.search.semantic import embed_all

        with activity("Embedding"):
            return embed_all(self.database, self.embedding_model)
