"""The packed format: a run of `## File: <path>` headings, each followed by a fenced block that holds the file."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from kbstore.errors import ContentError

_HEADING = "## File:"
_OPENER = re.compile(r"(`{3,})([^`]*)")


class PackedFile(NamedTuple):
    path: str
    text: str
    language: str = ""
    text_after: str = ""


def pack(file: PackedFile) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`{3,}", file.text)), default=2))
    path = file.path.replace("\n", " ").replace("\r", " ")
    return f"{_HEADING} {path}\n{fence}{file.language}\n{file.text}\n{fence}\n\n"


def is_packed(lines: Iterable[str]) -> bool:
    """False for a document that shows the format in an example, or that has prose between its blocks."""
    rest = iter(lines)
    fences = 0
    for line in rest:
        fences += line.startswith(("```", "~~~"))
        if line.startswith(_HEADING) and fences % 2 == 0:
            try:
                sizes = [(len(file.text), len(file.text_after)) for file in unpack(chain([line], rest))]
            except ContentError:
                return True
            return bool(sizes) and sum(inside for inside, _ in sizes) >= 20 * sum(outside for _, outside in sizes)
    return False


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
        after = (line.strip() for line in body[closed_at + 1 :] if not line.startswith(_HEADING))
        prose = " ".join(line for line in after if any(map(str.isalnum, line)))
        return PackedFile(path, "".join(body[:closed_at]).removesuffix("\n"), language, prose)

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
