"""`read`, `outline` and `changes`, as HTTP routes and as MCP tools."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from mcp.server import MCPServer
from pydantic import Field

from kbstore.core.config import MAX_CHARS, MAX_ENTRIES
from kbstore.knowledge_base import KnowledgeBase
from kbstore.reports import ChangesReport, DiffReport
from kbstore.server.replies import MOST_CHARS, READS_ONLY, Chars, Sources, reported

_MOST_HTTP_CHARS, _MOST_HTTP_ENTRIES = 1_000_000, 5000
_TOOL_CHARS, _TOOL_ENTRIES, _MOST_TOOL_ENTRIES = 5000, 40, 200

_Names = Annotated[list[str] | None, Query(description="NAME or NAME@LABEL; repeatable")]
_Offset = Annotated[int, Field(ge=0, description="The `next_offset` of the last reply")]
_Entries = Annotated[int, Field(ge=1, description=f"{_MOST_TOOL_ENTRIES} at most")]


def _changes(
    kb: KnowledgeBase, old: str | None, new: str | None, location: str | None, offset: int, entries: int, chars: int
) -> ChangesReport | DiffReport:
    if location is None:
        return kb.changes(old, new, offset=offset, max_entries=entries)
    return kb.diff(location, old, new, offset=offset, max_chars=chars)


def browsing_routes(kb: KnowledgeBase) -> APIRouter:
    router = APIRouter()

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
        return {**kb.read(location, source=source, max_chars=min(max_chars, _MOST_HTTP_CHARS), **place)}

    @router.get("/outline", summary="The documents of a source or folder, or the sections of a document")
    def outline(
        location: str | None = None, source: _Names = None, offset: int = 0, max_entries: int = MAX_ENTRIES
    ) -> dict[str, Any]:
        limit = min(max_entries, _MOST_HTTP_ENTRIES)
        return {**kb.outline(location or None, source=source, offset=offset, max_entries=limit)}

    @router.get(
        "/changes", summary="What differs since the last refresh or between versions; with a location, its diff"
    )
    def changes(
        old: str | None = None,
        new: str | None = None,
        location: str | None = None,
        offset: int = 0,
        max_entries: int = MAX_ENTRIES,
        max_chars: int = MAX_CHARS,
    ) -> dict[str, Any]:
        limits = min(max_entries, _MOST_HTTP_ENTRIES), min(max_chars, _MOST_HTTP_CHARS)
        return {**_changes(kb, old, new, location or None, offset, *limits)}

    return router


def add_browsing_tools(server: MCPServer, kb: KnowledgeBase) -> None:
    @server.tool(annotations=READS_ONLY)
    def read(
        location: Annotated[
            str,
            Field(
                description="URL#anchor, PATH#Class.method, PATH:FIRST-LAST, a.dotted.name, or a traceback's PATH:LINE"
            ),
        ],
        source: Sources = None,
        offset: _Offset | None = None,
        start_line: Annotated[int | None, Field(ge=1)] = None,
        end_line: Annotated[int | None, Field(ge=1)] = None,
        max_chars: Chars = _TOOL_CHARS,
    ) -> dict[str, Any]:
        """Read the section, definition or lines at a location from a passage, a link, an outline or a traceback."""
        place = {"offset": offset, "start_line": start_line, "end_line": end_line}
        with reported():
            return {**kb.read(location, source=source, max_chars=min(max_chars, MOST_CHARS), **place)}

    @server.tool(annotations=READS_ONLY)
    def outline(
        location: Annotated[str | None, Field(description="A source, a folder, a document or a section")] = None,
        source: Sources = None,
        offset: _Offset = 0,
        max_entries: _Entries = _TOOL_ENTRIES,
    ) -> dict[str, Any]:
        """List a source's documents, or a document's headings and definitions. Outline a `folded` entry to open it."""
        limit = min(max_entries, _MOST_TOOL_ENTRIES)
        with reported():
            return {**kb.outline(location or None, source=source, offset=offset, max_entries=limit)}

    @server.tool(annotations=READS_ONLY)
    def changes(
        old: Annotated[str | None, Field(description="NAME@LABEL; alone, what its last refresh changed")] = None,
        new: Annotated[str | None, Field(description="NAME@LABEL")] = None,
        location: Annotated[
            str | None, Field(description="Give the diff of this page, file or PATH#Class.method")
        ] = None,
        offset: _Offset = 0,
        max_entries: _Entries = _TOOL_ENTRIES,
        max_chars: Chars = _TOOL_CHARS,
    ) -> dict[str, Any]:
        """List the pages and files that differ between two versions, or give the diff of one."""
        limits = min(max_entries, _MOST_TOOL_ENTRIES), min(max_chars, MOST_CHARS)
        with reported():
            return {**_changes(kb, old, new, location or None, offset, *limits)}
