"""The packed format: a run of `## File: <path>` headings, each followed by a fenced block that holds the file."""

import re
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import chain, islice
from typing import NamedTuple

from kbstore.errors import ContentError
from kbstore.extract.formats.fences import fenced

_HEADING = "## File:"
_OPENER = re.compile(r"(`{3,})([^`]*)")
_LONGEST_PREFACE = 2000


class PackedFile(NamedTuple):
    path: str
    text: str
    language: str = ""
    text_after: str = ""


def pack(file: PackedFile) -> str:
    path = file.path.replace("\n", " ").replace("\r", " ")
    return f"{_HEADING} {path}\n{fenced(file.text, file.language)}\n\n"


def is_packed(lines: Iterable[str]) -> bool:
    """False for a document with prose before, between or after its blocks, bar a small note among several files."""
    preface, blocks = split_preface(lines)
    if any(line.startswith(("```", "~~~")) for line in preface):
        return False
    before = 0 if _is_caption(preface) else sum(map(len, preface))
    try:
        sizes = [(len(file.text), len(file.text_after)) for file in unpack(blocks)]
    except ContentError:
        # The file is cut short, which unpacking will report.
        return not before
    inside, outside = sum(size for size, _ in sizes), before + sum(size for _, size in sizes)
    return bool(sizes) and (not outside or (len(sizes) > 1 and inside >= 20 * outside))


def _is_caption(preface: list[str]) -> bool:
    """At most a title and a few words, such as the date that Crawl4AI puts there."""
    words = " ".join(preface[1:] if preface and preface[0].startswith("# ") else preface)
    return len(words.encode(errors="replace")) <= 40 and len(words.split()) <= 4


def split_preface(lines: Iterable[str]) -> tuple[list[str], Iterator[str]]:
    """The lines of text before the first file, and all lines from its heading on: none, if it is not near the top."""
    rest = iter(lines)
    preface: list[str] = []
    for line in islice(rest, _LONGEST_PREFACE):
        bare = line.rstrip()
        if preface and preface[-1].startswith(_HEADING) and preface[-1] != _HEADING and _OPENER.fullmatch(bare):
            return preface[:-1], chain([f"{preface[-1]}\n", line], rest)
        if bare:
            preface.append(bare)
    return preface, iter(())


def unpack(lines: Iterable[str]) -> Iterator[PackedFile]:
    """Read files from lines that keep their ends.

    Crawl4AI fences every file with three backticks, even Markdown that holds fences. So a file ends at the last
    closing fence before the next heading, and a heading counts only if a fence has closed and another opens under it.
    """
    path = fence = language = ""
    # Lists of short lines would take thirty times their size.
    body, prose = StringIO(), StringIO()
    closed_at: int | None = None
    heading: str | None = None

    def finished() -> PackedFile:
        if closed_at is None:
            raise ContentError(f"the block of {path!r} has no closing fence; the file may be cut short")
        return PackedFile(path, body.getvalue()[:closed_at].removesuffix("\n"), language, prose.getvalue().rstrip())

    for line in lines:
        bare = line.rstrip()
        if heading and (opener := _OPENER.fullmatch(bare)):
            if fence:
                yield finished()
            path, fence, language = heading, opener[1], opener[2].strip()
            body, closed_at, heading = StringIO(), None, None
            continue
        if bare:
            heading = None
        if bare == fence and fence:
            closed_at, prose = body.tell(), StringIO()
        elif bare.startswith(_HEADING) and (closed_at is not None or not fence):
            heading = bare.removeprefix(_HEADING).strip()
        elif closed_at is not None and any(map(str.isalnum, bare)):
            prose.write(f"{bare.lstrip()} ")
        if fence:
            body.write(line)
    if fence:
        yield finished()
