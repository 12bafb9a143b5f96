"""The packed format: a run of `## File: <path>` headings, each followed by a fenced block that holds the file."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kbstore.errors import ContentError

_HEADING = "## File:"
_OPENER = re.compile(r"(`{3,})([^`]*)")
_FIRST_ENTRY = re.compile(r"^## File: .+\n\s*```", re.MULTILINE)


class PackedFile(NamedTuple):
    path: str
    text: str
    language: str = ""


def pack(file: PackedFile) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`{3,}", file.text)), default=2))
    path = file.path.replace("\n", " ").replace("\r", " ")
    return f"{_HEADING} {path}\n{fence}{file.language}\n{file.text}\n{fence}\n\n"


def is_packed(start: str) -> bool:
    """Whether a text that starts so is a packed file, and not a document that shows the format in an example."""
    first = _FIRST_ENTRY.search(start)
    return first is not None and len(re.findall(r"(?m)^(?:```|~~~)", start[: first.start()])) % 2 == 0


def unpack(lines: Iterable[str]) -> Iterator[PackedFile]:
    """Read files from lines that keep their ends.

    Crawl4AI fences every file with three backticks, even Markdown that holds fences. So a file ends at the last
    closing fence before the next heading, and a heading counts only if a fence has closed and another opens under it.
    """
    path = fence = language = ""
    body: list[str] = []
    closed_at: int | None = None
    heading: str | None = None

    def finished() -> PackedFile:
        if closed_at is None:
            raise ContentError(f"the block of {path!r} has no closing fence; the file may be cut short")
        return PackedFile(path, "".join(body[:closed_at]).removesuffix("\n"), language)

    for line in lines:
        bare = line.rstrip()
        if heading and (opener := _OPENER.fullmatch(bare)):
            if fence:
                yield finished()
            path, fence, language = heading, opener[1], opener[2].strip()
            body, closed_at, heading = [], None, None
            continue
        if bare:
            heading = None
        if bare == fence and fence:
            closed_at = len(body)
        elif bare.startswith(_HEADING) and (closed_at is not None or not fence):
            heading = bare.removeprefix(_HEADING).strip()
        if fence:
            body.append(line)
    if fence:
        yield finished()
