"""The web page's files, and the routes that only it uses. These routes are not a public API."""

from collections.abc import Callable
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Literal

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Query
from fastapi.responses import FileResponse, JSONResponse, Response

from kbstore.core.config import LLMConfig
from kbstore.knowledge_base import KnowledgeBase
from kbstore.render.crawls import crawl_report_lines, failure_lines
from kbstore.render.markup import diff_html
from kbstore.render.page import answer_view, api_view, document_view
from kbstore.reports import Failure
from kbstore.search.parts import PART_CHARS, open_part
from kbstore.store import frontier

_STATIC = Path(__file__).parent / "static"
_FILES = {"/": _STATIC / "index.html"} | {f"/static/{file.name}": file for file in _STATIC.iterdir()}
PAGE_PATHS = frozenset(_FILES)
# Some systems map `.js` to a type that browsers refuse for modules.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
# A reader can skim, so the page allows more than an agent gets.
_ANSWER_CHARS = 4000
_ROWS_A_PAGE = 100
_Position = Annotated[int, Query(ge=0, le=10**9)]


def _file(path: Path) -> Callable[[], Response]:
    return lambda: FileResponse(path, media_type=_MEDIA_TYPES.get(path.suffix), headers=_HEADERS)


def page_routes(kb: KnowledgeBase, searches: CapacityLimiter, llm: LLMConfig | None) -> APIRouter:
    """`searches` limits the searches that run at once, here and in `/ask` together."""
    router = APIRouter(include_in_schema=False)
    for address, path in _FILES.items():
        router.add_api_route(address, _file(path))

    @router.get("/page/first-steps")
    def first_steps() -> Response:
        command = kb.database.adviser.command
        steps = {
            "Crawl as far as a question needs:": command("digest", "URL", "your question"),
            "Store a whole site:": command("crawl", "URL"),
            "Store a folder, a repository or a package:": command("snapshot", "FOLDER"),
        }
        return JSONResponse(steps)

    @router.get("/page/answer")
    async def answer(
        query: str, context_type: Literal["code", "doc", "all"] = "all", source: str | None = None
    ) -> Response:
        search = partial(
            kb.answer, query, type=context_type, source=source, max_chars=_ANSWER_CHARS, excerpts=True, llm=llm
        )
        return JSONResponse(await to_thread.run_sync(lambda: answer_view(search(), query), limiter=searches))

    @router.get("/page/document")
    def document(
        read: str, source: str | None = None, part: Annotated[int | None, Query(ge=1)] = None, query: str = ""
    ) -> Response:
        with kb.database.read() as connection:
            opened = open_part(connection, read, source, part)
        return JSONResponse(document_view(opened, query))

    @router.get("/page/diff")
    def diff(diff: str, old: str | None = None, new: str | None = None, offset: _Position = 0) -> Response:
        report = kb.diff(diff, old, new, offset=offset, max_chars=PART_CHARS)
        return JSONResponse({**report, "diff": report["diff"] and diff_html(report["diff"])})

    @router.get("/page/api")
    def api(old: str | None = None, new: str | None = None, offset: _Position = 0) -> Response:
        return JSONResponse(api_view(kb.changes(old, new, api=True, offset=offset, max_entries=_ROWS_A_PAGE)))

    @router.get("/page/crawl")
    def crawl(crawl: _Position, pages_from: _Position = 0, failures_from: _Position = 0) -> Response:
        """The report of a crawl, with one page of each of its two tables: its pages and its failures."""
        report = kb.status(crawl, detailed=True, pages=range(pages_from, pages_from + _ROWS_A_PAGE))
        with kb.database.read() as connection:
            failed = frontier.all_leads(connection, crawl, "failed", failures_from + _ROWS_A_PAGE)[failures_from:]
        # The page draws its own tables, so it gets only the lines before the first blank one, without the failures.
        in_a_table = set(failure_lines(report))
        lines = [line for line in takewhile(bool, crawl_report_lines(report)) if line not in in_a_table]
        report["failures"] = [Failure(url=lead.url, error=lead.reason) for lead in failed]
        return JSONResponse({"report": report, "lines": lines, "rows_a_page": _ROWS_A_PAGE})

    return router
