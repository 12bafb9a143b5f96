"""The facade: one method for each command that does not crawl or serve.

Methods import what they need on use, which keeps a cold `ask` quick.
"""

import json
import os
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Self, TypeVar, overload

from kbstore.config import (
    ANSWER_CHARS,
    CONTEXT_TYPES,
    MAX_CHARS,
    MAX_RESULTS,
    SCORE_RATIO,
    LLMConfig,
    check_choice,
    check_number,
)
from kbstore.content import Kind
from kbstore.reports import (
    CheckReport,
    CrawlReport,
    ExportReport,
    ImportReport,
    RefreshReport,
    ReindexReport,
    RemoveReport,
    SnapshotReport,
    StatusReport,
)
from kbstore.store.database import Database
from kbstore.values import Answer

_Result = TypeVar("_Result")
Names = str | Sequence[str] | None


def _run(coroutine: Coroutine[Any, Any, _Result]) -> _Result:
    """Also from code that has an event loop running, as a notebook does."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    if asyncio._get_running_loop() is None:
        return asyncio.run(coroutine)
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


def kinds_of(context_type: str) -> list[Kind]:
    check_choice("type", context_type, CONTEXT_TYPES)
    kinds: list[Kind] = ["code", "doc"]
    return [kind for kind in kinds if context_type in (kind, "all")]


class KnowledgeBase:
    """One SQLite file. The first write creates it. Safe to share between threads."""

    def __init__(
        self, path: str | os.PathLike[str] = "kb.db", *, embedding_model: str | LLMConfig | None = None
    ) -> None:
        """`embedding_model` is a hub name, a folder or an endpoint; by default the local model last used by `embed`."""
        self.database = Database(path)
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
        max_chars: int = MAX_CHARS,
        source: Names = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Cited passages under `code_results` and `doc_results`, with `verdict` and `confidence`.

        The options are those of `answer`. With no query, all of the text under `code_context` and `doc_context`.
        """
        from kbstore.search.ask import by_kind

        answer = self.answer(query or "", type=type, max_chars=max_chars, source=source, **options)
        if query is None:
            return {f"{kind}_context": "".join(self.context(kind, source=source)) for kind in kinds_of(type)}
        return by_kind(answer, kinds_of(type))

    def answer(
        self,
        query: str,
        *,
        also: Names = None,
        type: str = "all",
        score_ratio: float = SCORE_RATIO,
        max_results: int = MAX_RESULTS,
        max_chars: int = ANSWER_CHARS,
        source: Names = None,
        semantic: bool | None = None,
        llm: LLMConfig | None = None,
        explain: bool = False,
    ) -> Answer:
        """A verdict, one ranked list of cited passages, and further places to `read`.

        `also` gives other wordings of the question, and `llm` writes more. By default, a sentence model is used where
        `embed` has run and its model is on this machine.
        """
        from kbstore.search.ask import Request, ask

        request = Request(
            question=query,
            also=[also] if isinstance(also, str) else also or [],
            kinds=kinds_of(type),
            source=source,
            score_ratio=score_ratio,
            max_results=max_results,
            max_chars=max_chars,
            semantic=semantic,
            embedding_model=self.embedding_model,
            llm=llm,
            explain=explain,
        )
        return ask(self.database, request)

    def context(self, kind: Kind, *, source: Names = None) -> Iterator[str]:
        """Every document of a kind in the packed format, a document at a time."""
        from kbstore.search.searcher import select_sources
        from kbstore.search.whole import packed_documents

        with self.database.read() as connection:
            yield from packed_documents(connection, select_sources(connection, source), kind)

    def context_json(self, type: str = "all", *, source: Names = None) -> Iterator[str]:
        """What `ask` gives without a query, as pieces of JSON, so that it need not fit in memory."""
        # A wrong source or file must fail before the first piece is out.
        self.has_content("doc", source=source)
        for at, kind in enumerate(kinds_of(type)):
            yield f'{", " if at else "{"}"{kind}_context": "'
            yield from (json.dumps(packed)[1:-1] for packed in self.context(kind, source=source))
            yield '"'
        yield "}"

    def has_content(self, kind: Kind, *, source: Names = None) -> bool:
        from kbstore.search.searcher import Searcher, select_sources

        with self.database.read() as connection:
            return Searcher(self.database, connection, select_sources(connection, source)).has_any(kind)

    def read(
        self,
        location: str,
        *,
        source: Names = None,
        offset: int | None = None,
        start_line: int | None = None,
        max_chars: int = MAX_CHARS,
    ) -> dict[str, Any]:
        """More of a cited document: from a character offset, a line, or else the location's anchor."""
        from kbstore.search.whole import read_document

        check_number("offset", offset or 0, 0, whole=True)
        check_number("start_line", start_line or 1, 1, whole=True)
        check_number("max_chars", max_chars, 1, whole=True)
        with self.database.read() as connection:
            return read_document(connection, location, source, offset, start_line, max_chars)

    def snapshot(
        self,
        target: str | os.PathLike[str],
        *,
        name: str | None = None,
        ref: str | None = None,
        label: str | None = None,
        on_progress: Callable[[int], None] | None = None,
    ) -> SnapshotReport:
        """Store a version of a folder, file, packed context file or git repository."""
        from kbstore.snapshot.take import take_snapshot

        return _run(
            take_snapshot(self.database, os.fspath(target), name=name, ref=ref, label=label, on_progress=on_progress)
        )

    def refresh(self, source: str | None = None, **options: Any) -> list[RefreshReport]:
        """Revalidate one source, or all that need no login and no local path.

        `options` are `force` and the fields of `FetchConfig`.
        """
        from kbstore.refresh import refresh_sources

        return _run(refresh_sources(self.database, source, **options))

    @overload
    def status(self, crawl_id: None = None, *, detailed: bool = False) -> StatusReport: ...

    @overload
    def status(self, crawl_id: int, *, detailed: bool = False) -> CrawlReport: ...

    def status(self, crawl_id: int | None = None, *, detailed: bool = False) -> StatusReport | CrawlReport:
        """The sources and crawls, or all about one crawl."""
        from kbstore.crawl.state import CrawlState
        from kbstore.store import crawls, reports

        if crawl_id is not None:
            return CrawlState(self.database, crawl_id).report(detailed=detailed)
        with self.database.read() as connection:
            summaries = [
                reports.crawl_overview(self.database, connection, each) for each in crawls.all_crawls(connection)
            ]
            overview = StatusReport(sources=reports.source_reports(connection), crawls=summaries)
        if detailed and summaries:
            overview["newest_crawl"] = self.status(summaries[-1]["crawl_id"], detailed=True)
        return overview

    def sql(self, statement: str, parameters: Any = ()) -> list[dict[str, Any]]:
        """Run one read-only statement."""
        with self.sql_rows(statement, parameters) as (columns, rows):
            return [dict(zip(columns, row, strict=True)) for row in rows]

    def sql_rows(self, statement: str, parameters: Any = ()) -> AbstractContextManager[tuple[list[str], Iterator[Any]]]:
        """As `sql`, but yields the column names and streams the rows."""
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
        from kbstore.exchange.exports import export

        return export(
            self.database,
            path,
            format,
            [source] if isinstance(source, str) else source or [],
            force=force,
            history=history,
        )

    def import_file(self, path: str | os.PathLike[str], *, force: bool = False) -> ImportReport:
        """Merge in a kbstore file, a JSONL export or a Crawl4AI state file."""
        from kbstore.exchange.imports import import_file

        return import_file(self.database, path, force=force)

    def remove(self, source: str) -> RemoveReport:
        """Delete a source, or with `NAME@LABEL` one version, and leave no trace of it in the file."""
        from kbstore.store.removal import remove

        return {"removed": remove(self.database, source)}

    def check(self) -> CheckReport:
        """Verify the file and its index, and fold in any side files that a kill left."""
        from kbstore.store.health import check

        problems = check(self.database)
        return {"ok": not problems, "problems": problems}

    def reindex(self, *, on_progress: Callable[[int, int], None] | None = None) -> ReindexReport:
        """Rebuild the chunks and the index from the stored content, with no network."""
        from kbstore.store.index import corpus_of
        from kbstore.store.rebuild import rebuild_index

        with self.database.write() as connection:
            return {"documents": rebuild_index(connection, on_progress), "chunks": corpus_of(connection).chunk_count}

    def embed(self, *, on_progress: Callable[[int, int], None] | None = None) -> dict[str, Any]:
        """Compute the vectors that are missing."""
        from kbstore.search.semantic import embed_all

        return embed_all(self.database, self.embedding_model, on_progress)
