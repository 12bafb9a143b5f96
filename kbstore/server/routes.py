"""The HTTP routes."""

from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryFile
from typing import Annotated, Any, Literal

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse, Response, StreamingResponse

from kbstore import __version__
from kbstore.core.config import (
    CHANGELOG_CHARS,
    EXCERPT_CHARS,
    MAX_CHARS,
    MAX_ENTRIES,
    MAX_RESULTS,
    SCORE_RATIO,
    LLMConfig,
)
from kbstore.errors import NotFoundError
from kbstore.knowledge_base import KnowledgeBase, kinds_of
from kbstore.render.highlighting import matched_words

_MOST_PAGES_SHOWN = 1000
_MOST_CHARS, _MOST_ENTRIES = 1_000_000, 5000
_ASK_CHARS = f"By default {MAX_CHARS}, or with `excerpts` {EXCERPT_CHARS}"
_Names = Annotated[list[str] | None, Query(description="NAME or NAME@LABEL; repeatable")]
_Paths = Annotated[list[str] | None, Query(description="A .gitignore pattern; repeatable")]


def build_routes(kb: KnowledgeBase, searches: CapacityLimiter, llm: LLMConfig | None) -> APIRouter:
    router = APIRouter()

    @router.get("/ask", summary="Cited passages; without a query, the whole context")
    async def ask(
        context_type: Literal["code", "doc", "all"] = "all",
        query: str | None = None,
        also: Annotated[list[str] | None, Query(description="Another wording of the query; repeatable")] = None,
        score_ratio: Annotated[float, Query(ge=0, le=1)] = SCORE_RATIO,
        max_results: Annotated[int, Query(ge=1)] = MAX_RESULTS,
        max_chars: Annotated[int | None, Query(ge=1, description=_ASK_CHARS)] = None,
        excerpts: Annotated[bool, Query(description="Cut the passages down to what answers")] = False,
        source: _Names = None,
        path: _Paths = None,
        semantic: bool | None = None,
        highlight: Annotated[bool, Query(description="Add each passage's matching words")] = False,
        explain: Annotated[bool, Query(description="Add what each feature adds to each score")] = False,
    ) -> Response:
        def reply() -> Response:
            if not query:
                _require_content(kb, source, path)
                return StreamingResponse(
                    _spooled(kb.context_json(context_type, source=source, path=path)), media_type="application/json"
                )
            answer = kb.ask(
                query,
                also=also,
                type=context_type,
                score_ratio=score_ratio,
                max_results=max_results,
                max_chars=max_chars,
                source=source,
                path=path,
                semantic=semantic,
                llm=None if any(also or ()) else llm,
                explain=explain,
                excerpts=excerpts,
            )
            passages = [each for kind in kinds_of(context_type) for each in answer[f"{kind}_results"]]
            if not passages:
                _require_content(kb, source)
            for passage in passages if highlight else ():
                passage["matches"] = matched_words(passage["text"], query)
            return JSONResponse(answer)

        return await to_thread.run_sync(reply, limiter=searches)

    @router.get("/grep", summary="Every line that matches a regular expression")
    async def grep(
        pattern: str,
        ignore_case: bool = False,
        fixed: bool = False,
        word: bool = False,
        files_only: bool = False,
        context: int = 0,
        source: _Names = None,
        path: _Paths = None,
        offset: int = 0,
        max_chars: int = MAX_CHARS,
    ) -> Response:
        def reply() -> Response:
            report = kb.grep(
                pattern,
                ignore_case=ignore_case,
                fixed=fixed,
                word=word,
                files_only=files_only,
                context=context,
                source=source,
                path=path,
                offset=offset,
                max_chars=min(max_chars, _MOST_CHARS),
            )
            return JSONResponse(report)

        return await to_thread.run_sync(reply, limiter=searches)

    @router.get("/read", summary="A section or some lines of a document, with its links")
    def read(
        location: str,
        source: _Names = None,
        offset: int | None = None,
        start_line: int | None = None,
        end_line: int | None = None,
        max_chars: int = MAX_CHARS,
    ) -> dict[str, Any]:
        place = {"offset": offset, "start_line": start_line, "end_line": end_line}
        return {**kb.read(location, source=source, max_chars=min(max_chars, _MOST_CHARS), **place)}

    @router.get("/outline", summary="The documents of a source or folder, or the sections of a document")
    def outline(
        location: str | None = None, source: _Names = None, offset: int = 0, max_entries: int = MAX_ENTRIES
    ) -> dict[str, Any]:
        limit = min(max_entries, _MOST_ENTRIES)
        return {**kb.outline(location or None, source=source, offset=offset, max_entries=limit)}

    @router.get(
        "/changes", summary="What differs since the last refresh or between versions; with a location, its diff"
    )
    def changes(
        old: str | None = None,
        new: str | None = None,
        location: str | None = None,
        api: Annotated[bool, Query(description="List the public names that differ, and the changelog")] = False,
        offset: int = 0,
        max_entries: int = MAX_ENTRIES,
        max_chars: int | None = None,
    ) -> dict[str, Any]:
        if max_chars is None:
            max_chars = MAX_CHARS if location else CHANGELOG_CHARS
        limit, room = min(max_entries, _MOST_ENTRIES), min(max_chars, _MOST_CHARS)
        if location:
            return {**kb.diff(location, old, new, offset=offset, max_chars=room)}
        if api:
            return {**kb.changes(old, new, api=True, offset=offset, max_entries=limit, max_chars=room)}
        return {**kb.changes(old, new, offset=offset, max_entries=limit)}

    @router.get("/status", summary="The sources and crawls")
    def status() -> Response:
        return JSONResponse(kb.status())

    @router.get("/status/{crawl_id}", summary="One crawl, with its rounds, failures and first pages")
    def crawl_status(crawl_id: int) -> Response:
        return JSONResponse(kb.status(crawl_id, detailed=True, pages=range(_MOST_PAGES_SHOWN)))

    @router.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok", "version": __version__}

    return router


def _require_content(kb: KnowledgeBase, source: list[str] | None, path: list[str] | None = None) -> None:
    if not any(kb.has_content(kind, source=source, path=path) for kind in kinds_of("all")):
        raise NotFoundError("the knowledge base holds no content yet")


def _spooled(pieces: Iterator[str]) -> Iterator[bytes]:
    """Send the text through a temporary file, so that a slow client does not hold a read on the database."""
    with TemporaryFile() as spool:
        spool.writelines(map(str.encode, pieces))
        spool.seek(0)
        yield from iter(partial(spool.read, 2**18), b"")
