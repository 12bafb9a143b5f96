"""What the MCP tools share: their bounds, common arguments, and how they report an error."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from kbstore.errors import KbstoreError

MOST_CHARS = 50_000
READS_ONLY = ToolAnnotations(read_only_hint=True, open_world_hint=False)

Sources = Annotated[
    list[str] | str | None, Field(description="Only these sources, each NAME or NAME@LABEL, from list_sources")
]
Chars = Annotated[int, Field(ge=1, description=f"Characters of text in the reply; {MOST_CHARS} at most")]


@contextmanager
def reported() -> Iterator[None]:
    """Only the text of a ToolError reaches the client."""
    try:
        yield
    except KbstoreError as error:
        raise ToolError(str(error)[:2000]) from error
