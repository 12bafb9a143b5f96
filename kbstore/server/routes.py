"""The HTTP routes."""

from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryFile
from typing import Annotated, Any, Literal

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse, Response, StreamingResponse

from kbstore import __version__
from kbstore.core.config import MAX_CHARS, MAX_RESULTS, SCORE_RATIO
from kbstore.errors import NotFoundError
from kbstore.extract.terms import matching_words
from kbstore.knowledge_base import KnowledgeBase, kinds_of
from kbstore.search.ranking.query import Query as Question

_MOST_PAGES_SHOWN = 1000


def build_routes(kb: KnowledgeBase, searches: CapacityLimiter) -> APIRouter:
    router = APIRouter()

    def answer(
        query: str | None, context_type: str, source: list[str] | None, highlight: bool, **options: Any
    ) -> Response:
        found = kb.ask(query, type=context_type, source=source, **options) if query else {}
        passages = [*found.get("code_results", ()), *found.get("doc_results", ())]
        if not passages and not any(kb.has_content(kind, source=source) for kind in kinds_of("all")):
            raise NotFoundError("the knowledge base holds no content yet")
        if not query:
            return StreamingResponse(
                _spooled(kb.context_json(context_type, source=source)), media_type="application/json"
            )
        for passage in passages if highlight else ():
            passage["matches"] = sorted(matching_words(passage["text"], Question(query).telling_stems))
        return JSONResponse(found)

    @router.get("/ask", summary="Cited passages; without a query, the whole context")
    async def ask(
        context_type: Literal["code", "doc", "all"] = "all",
        query: str | None = None,
        also: Annotated[list[str] | None, Query(description="Another wording of the query; repeatable")] = None,
        score_ratio: Annotated[float, Query(ge=0, le=1)] = SCORE_RATIO,
        max_results: Annotated[int, Query(ge=1)] = MAX_RESULTS,
        max_chars: Annotated[int, Query(ge=1)] = MAX_CHARS,
        source: Annotated[list[str] | None, Query(description="NAME or NAME@LABEL; repeatable")] = None,
        semantic: bool | None = None,
        highlight: Annotated[bool, Query(description="Add each passage's matching words")] = False,
        explain: Annotated[bool, Query(description="Add what each feature adds to each score")] = False,
    ) -> Response:
        options = {"score_ratio": score_ratio, "max_results": max_results, "max_chars": max_chars, "semantic": semantic}
        return await to_thread.run_sync(
            partial(answer, query, context_type, source, highlight, also=also, explain=explain, **options),
            limiter=searches,
        )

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


def _spooled(pieces: Iterator[str]) -> Iterator[bytes]:
    """Through a temporary file, so that a slow client does not hold a read on the database."""
    with TemporaryFile() as spool:
        spool.writelines(map(str.encode, pieces))
        spool.seek(0)
        yield from iter(partial(spool.read, 2**18), b"")
