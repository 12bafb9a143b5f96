"""Cut a text at its outline into chunks that, joined, give the text back."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import chain
from typing import NamedTuple

from kbstore.errors import ContentError
from kbstore.models import HEADING_SEPARATOR, MOST_CHUNKS, Chunk, Document, Kind
from kbstore.text.plain import one_line
from kbstore.text.signals import squeezed
from kbstore.text.terms import extra_terms

CHUNK_SIZE = 1200
# A code block or table row may stretch a chunk this far to stay whole.
LARGEST_CHUNK = 3000
_LONGEST_HEADING = 120

# The HTML converter puts these around link text, so that each chunk's share of it can be measured.
LINK_START, LINK_END = "\x01", "\x02"
_MARKED_LINK = re.compile(f"{LINK_START}([^{LINK_START}{LINK_END}]*)")
_MARKDOWN_LINK = re.compile(r"\[[^\[\]\n]{1,300}\]\([^()\s]{1,500}(?: \"[^\"\n]*\")?\)")
_FENCE = re.compile(r"^[ \t>]*(`{3,}|~{3,})(.*)", re.MULTILINE)
# Lines that hold links and no other words.
_LINK_LINES = re.compile(rf"\n(?:[ *+-]*(?:\d+\. )?(?:{LINK_START}[^{LINK_END}]*{LINK_END}[^\w\n{LINK_START}]*)+\n+)+")
_FILLER = str.maketrans("", "", " \n-*+|`")


class Mark(NamedTuple):
    """Where a section starts. A mark with no title closes the open sections of its level and below."""

    offset: int
    level: int
    title: str = ""
    anchor: str = ""


class _Section(NamedTuple):
    start: int
    end: int
    heading: str
    anchor: str


def in_characters(data: bytes, marks: Iterable[Mark]) -> list[Mark]:
    """Parsers count UTF-8 bytes."""
    converted = []
    position = offset = 0
    for mark in marks:
        offset += len(data[position : mark.offset].decode())
        position = max(position, mark.offset)
        converted.append(mark._replace(offset=offset))
    return converted


def text_digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)


def build_document(text: str, marks: Sequence[Mark], kind: Kind, title: str = "", *, marked: bool = False) -> Document:
    """`marked` says that the text holds LINK_START and LINK_END, which are measured and then dropped."""
    chunks = []
    line = 1
    whole = blake2b(f"{kind}\n{title}\n".encode(), digest_size=16)
    for start, end, heading, anchor in _sections(text, marks, kind):
        for piece in chain.from_iterable(map(_split, _apart_from_menus(text[start:end]))):
            link_share = _link_share(piece, marked) if kind == "doc" else 0
            if marked:
                piece = piece.replace(LINK_START, "").replace(LINK_END, "")
            path = heading or title
            extra = extra_terms(f"{path}\n{piece}")
            chunks.append(Chunk(path, piece, anchor, line, extra, link_share, text_digest(f"{path}\n{piece}")))
            whole.update(piece.encode())
            line += piece.count("\n")
    if len(chunks) > MOST_CHUNKS:
        raise ContentError(f"it has over {MOST_CHUNKS:,} sections")
    return Document(kind, title, chunks, whole.hexdigest())


def _sections(text: str, marks: Sequence[Mark], kind: Kind) -> Iterator[_Section]:
    path: list[Mark] = []
    start = last_mark = 0
    heading = anchor = ""
    for mark in marks:
        stretch = text[last_mark : mark.offset].strip()
        # A heading with nothing under it joins the section that follows.
        is_bare = kind == "doc" and bool(path) and path[-1].offset == last_mark and _is_only(path[-1].title, stretch)
        if stretch and not is_bare:
            yield _Section(start, mark.offset, heading, anchor)
            start = mark.offset
        last_mark = mark.offset
        while path and path[-1].level >= mark.level:
            path.pop()
        if mark.title:
            path.append(mark._replace(title=one_line(mark.title, _LONGEST_HEADING)))
        heading = HEADING_SEPARATOR.join(step.title for step in path)
        anchor = next((step.anchor for step in reversed(path) if step.anchor), "")
    if start < len(text):
        yield _Section(start, len(text), heading, anchor)


def _is_only(title: str, stretch: str) -> bool:
    """Whether a stretch is one line, with perhaps an underline, that holds the title."""
    if len(stretch) > 400 or sum(any(map(str.isalnum, line)) for line in stretch.split("\n", 4)) > 1:
        return False
    return squeezed(title) in squeezed(stretch)


def _apart_from_menus(section: str) -> Iterator[str]:
    """A list of links gets a chunk of its own, so that its words do not pass for those of the prose beside it."""
    start = 0
    menus = list(_LINK_LINES.finditer(section)) if LINK_START in section else []
    fences = fence_edges(section) if menus else []
    for menu in menus:
        is_lone_link = menu[0].count(LINK_START) == 1 and menu.end() < len(section)
        if is_lone_link or bisect_right(fences, menu.start()) % 2:
            continue
        before = section[start : menu.start() + 1]
        if before.strip() and not (before.startswith("#") and "\n" not in before.strip()):
            yield before
            start = menu.start() + 1
        yield section[start : menu.end()]
        start = menu.end()
    if start < len(section):
        yield section[start:]


def _link_share(text: str, marked: bool) -> int:
    if (LINK_START if marked else "](") not in text:
        return 0
    links = (_MARKED_LINK if marked else _MARKDOWN_LINK).findall(text)
    linked = "".join(links)
    if len(linked) * 5 < len(text):
        return 0
    visible = len(text.translate(_FILLER)) - (2 * len(links) if marked else 0)
    return min(100, 100 * len(linked.translate(_FILLER)) // max(1, visible))


def fence_edges(text: str) -> list[int]:
    """The offsets at which fenced code blocks start and end, by turns."""
    edges: list[int] = []
    opener = ""
    for match in _FENCE.finditer(text) if "```" in text or "~~~" in text else ():
        if not opener and "`" not in match[2]:
            opener = match[1]
            edges.append(match.start())
        elif opener and match[1].startswith(opener) and not match[2].strip():
            opener = ""
            edges.append(match.end())
    return edges


def _split(text: str) -> Iterator[str]:
    start = 0
    slack = CHUNK_SIZE // 4
    fences = fence_edges(text) if len(text) > CHUNK_SIZE + slack else []
    while len(text) - start > CHUNK_SIZE + slack:
        end = _best_break(text, start, fences)
        if len(text) - end < 3:
            break
        yield text[start:end]
        start = end
    yield text[start:]


def _best_break(text: str, start: int, fences: list[int]) -> int:
    low, high = start + CHUNK_SIZE // 4, start + CHUNK_SIZE
    end = _last_break(text, low, high, ("\n\n", "\n"))
    if end is None:
        line_end = text.find("\n", high, start + LARGEST_CHUNK)
        end = line_end + 1 if line_end > 0 else _last_break(text, low, high, (". ", "。", " ")) or high
    inside = bisect_right(fences, end - 1)
    if inside % 2 and inside < len(fences):
        if fences[inside] - start <= LARGEST_CHUNK:
            return min(len(text), fences[inside] + (2 if text.startswith("\n\n", fences[inside]) else 1))
        if fences[inside - 1] > start:
            return fences[inside - 1]
    return end


def _last_break(text: str, low: int, high: int, separators: Sequence[str]) -> int | None:
    for separator in separators:
        if (found := text.rfind(separator, low, high)) >= 0:
            return found + len(separator)
    return None
