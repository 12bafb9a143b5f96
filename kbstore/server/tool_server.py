"""An MCP server with plain schemas and short errors, which takes arguments in the shapes that clients really send."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from anyio import to_thread
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError
from mcp.types import CallToolResult, InputRequiredResult, Tool
from pydantic import ValidationError

from kbstore import __version__
from kbstore.core.text import printable, storable
from kbstore.errors import KbstoreError

_LONGEST_ERROR = 1000
# These are lists of words at heart. In any other text, such as a query, brackets are meant as they stand.
_WORD_LISTS = ("keywords", "expected")


class ToolServer(MCPServer):
    """`describe_sources` is called for each listing of the tools, and its text ends the first tool's description."""

    def __init__(self, instructions: str, describe_sources: Callable[[], str]) -> None:
        super().__init__("kbstore", version=__version__, log_level="WARNING", instructions=instructions)
        self._describe_sources = describe_sources

    async def list_tools(self) -> list[Tool]:
        tools = await self._plain_tools()
        tools[0].description = f"{tools[0].description}\n{await to_thread.run_sync(self._describe_sources)}"
        return tools

    async def _plain_tools(self) -> list[Tool]:
        tools = await super().list_tools()
        for tool in tools:
            arguments = {name: _plain(schema) for name, schema in tool.input_schema["properties"].items()}
            tool.input_schema = tool.input_schema | {"properties": arguments}
            tool.description = " ".join((tool.description or "").split())
        return tools

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        tools = {tool.name: tool.input_schema["properties"] for tool in await self._plain_tools()}
        if name not in tools:
            raise ToolError(f"no such tool; use one of: {', '.join(tools)}")
        shaped = {key: _shaped(key, arguments.get(key), schema["type"]) for key, schema in tools[name].items()}
        try:
            return await super().call_tool(
                name, {key: each for key, each in shaped.items() if each is not None}, context
            )
        except ToolError as error:
            cause = error.__cause__
            if isinstance(cause, KbstoreError):
                raise ToolError(printable(storable(str(cause)[:_LONGEST_ERROR]))) from cause
            if isinstance(cause, ValidationError) and not isinstance(error, UnexpectedToolError):
                raise ToolError(_problems(cause)) from cause
            raise


def _plain(schema: dict[str, Any]) -> dict[str, Any]:
    """Some clients refuse a choice of types, and a model pays for each key."""
    merged = schema | schema.get("anyOf", [{}])[0]
    return {key: merged[key] for key in ("type", "items", "enum", "description") if key in merged}


def _shaped(name: str, value: Any, wanted: str) -> Any:
    """Bring a value to the wanted JSON type. None stands for the blanks with which clients fill unused arguments."""
    if isinstance(value, str) and (wanted != "string" or name in _WORD_LISTS):
        with suppress(ValueError, RecursionError):
            parsed = json.loads(value)
            value = parsed if isinstance(parsed, list | None) or wanted == "integer" else value
    given = value if isinstance(value, list) else [value]
    items = [each for each in given if each not in (None, {}) and str(each).strip()]
    if not items or (wanted == "integer" and items == [0]):
        return None
    if wanted not in ("string", "array") or any(isinstance(each, dict | list) for each in items):
        return value
    texts = [storable(str(each)) for each in items]
    return texts if wanted == "array" else " ".join(texts)


def _problems(error: ValidationError) -> str:
    problems = (
        f"`{each['loc'][0]}` {'is required' if each['type'] == 'missing' else each['msg'].removeprefix('Input ')}"
        for each in error.errors()
    )
    return "; ".join(dict.fromkeys(problems))
