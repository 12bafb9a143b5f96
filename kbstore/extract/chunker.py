"""Cut a text at its outline into chunks that, joined, give the text back."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from kbstore.core.chunk_ids import MOST_CHUNKS
from kbstore.core.content import (
    ALIAS_LEVEL,
    CONSTANT_LEVEL,
    SLIDE_ANCHOR,
    UNCUT_LEVEL,
    Content,
    Kind,
    Mark,
    text_digest,
)
from kbstore.core.text import one_line
from kbstore.core.values import HEADING_SEPARATOR, Chunk, Document
from kbstore.errors import ContentError
from kbstore.extract.languages import usual_languages
from kbstore.extract.names import NAME_SEPARATOR, squeezed
from kbstore.extract.status import status_of
from kbstore.extract.terms import extra_terms

CHUNK_SIZE = 1200
# A code block or table row may stretch a chunk this far to stay whole.
LARGEST_CHUNK = 3000
_LONGEST_HEADING = 120
# Constants in a row share a chunk of up to this many characters.
_LONGEST_RUN = 600

_FENCE = re.compile(r"\n[ \t>]*+(`{3,}|~{3,})(.*)")
# Links are measured on a copy of the text in which this stands for each of their characters. No text holds it.
_LINKED = "\0"
_LINK = re.compile(f"{_LINKED}+")
# Lines that hold links and no other words.
_LINK_LINES = re.compile(rf"\n(?:[ *+-]*+(?:\d+\. )?{_LINKED}[^\w\n]*+\n++)+")
_TWO_LINES_OF_TEXT = re.compile(r"[\W_]*+.++[\W_]++[^\W_]")
_CLOSING_LINES = re.compile(r"(?:\s*+(?:[)}\];,]++|end|fi|#endif.*+)[ \t\r]*+(?:\n|\Z))*+")
_TABLE = re.compile(r"^(\|.*+\n\|[-:| ]++\n)(?:\|.*+\n?)*+", re.MULTILINE)
_FILLER = " \n-*+|`"


class _Section(NamedTuple):
    start: int
    end: int
    heading: str
    anchor: str


def analyse(content: Content) -> Document:
    packed, digest = content.pack()
    document = Document(
        content.kind, content.title, cut_into_chunks(content), digest, text_digest(content.text), packed
    )
    document.status = status_of(content)
    return document


def cut_into_chunks(content: Content) -> list[Chunk]:
    text, blanked = content.text, _with_links_blanked(content)
    chunks = []
    line = 1
    languages = usual_languages(text) if content.kind == "doc" else []
    outline = _without_field_labels(content.outline) if content.kind == "doc" else _code_cuts(content)
    for start, section_end, heading, anchor in _sections(text, outline, content.kind):
        path = heading or content.title
        for part in _split_at_link_lists(text[start:section_end], blanked[start:section_end]):
            for header, piece in _with_table_headers(part, content.kind):
                share, whole = _link_share(blanked[start : start + len(piece)]), f"{path}\n{piece}"
                terms = header + extra_terms(header + whole, languages)
                chunks.append(Chunk(path, piece, anchor, line, terms, share, text_digest(whole)))
                line += piece.count("\n")
                start += len(piece)
    if len(chunks) > MOST_CHUNKS:
        raise ContentError(f"it has over {MOST_CHUNKS:,} sections")
    return chunks


def _with_links_blanked(content: Content) -> str:
    pieces = []
    done = 0
    for start, end, _ in content.links:
        pieces += [content.text[done:start], _LINKED * (end - start)]
        done = end
    return "".join(pieces) + content.text[done:]


def _without_field_labels(marks: Sequence[Mark]) -> Iterator[Mark]:
    """An API entry's "Parameters" and "Returns" are no sections: they have no anchor, and recur or end in a colon."""
    repeats = Counter(mark.title for mark in marks)
    levels: list[int] = []
    for mark in (each for each in marks if each.level != ALIAS_LEVEL):
        is_inside = bool(levels) and mark.level > levels[-1]
        is_label = not mark.anchor and (not mark.title or mark.title.endswith(":") or repeats[mark.title] > 2)
        if not (is_inside and is_label):
            levels = [level for level in levels if level < mark.level] + [mark.level] * bool(mark.title)
            yield mark


def _code_cuts(content: Content) -> list[Mark]:
    """The marks at which code is cut. Constants in a row become one section, which has all of their names."""
    text, cuts = content.text, list[Mark]()
    marks = [mark for mark in content.outline if mark.level < UNCUT_LEVEL]
    for mark, limit in zip(marks, [*(each.offset for each in marks[1:]), len(text)], strict=False):
        if not mark.title and (closing := _CLOSING_LINES.match(text, mark.offset, limit)):
            # The brace that closes a class or a group stays with its last member.
            mark = mark._replace(offset=closing.end())
        elif len(cuts) > 1 and cuts[-2].level == cuts[-1].level == mark.level == CONSTANT_LEVEL:
            run, names = cuts[-2], cuts[-2].title + NAME_SEPARATOR + mark.title
            has_room = len(names) <= _LONGEST_HEADING and limit - run.offset <= _LONGEST_RUN
            if has_room and not text[cuts[-1].offset : mark.offset].strip():
                cuts[-2:] = [run._replace(title=names)]
                continue
        cuts.append(mark)
    return cuts


def _sections(text: str, marks: Iterable[Mark], kind: Kind) -> Iterator[_Section]:
    path: list[Mark] = []
    start = last_mark = 0
    for mark in marks:
        stretch = text[last_mark : mark.offset].strip()
        is_under_heading = kind == "doc" and bool(path) and path[-1].offset == last_mark
        # A heading with nothing under it joins the section that follows, but not the next slide, which is cited apart.
        may_join = is_under_heading and not mark.anchor.startswith(SLIDE_ANCHOR)
        if stretch and not (may_join and _holds_only_title(path[-1].title, stretch)):
            yield _section(start, mark.offset, path)
            start = mark.offset
        last_mark = mark.offset
        while path and path[-1].level >= mark.level:
            path.pop()
        if mark.title:
            path.append(Mark(mark.offset, mark.level, one_line(mark.title, _LONGEST_HEADING), mark.anchor))
    if start < len(text):
        yield _section(start, len(text), path)


def _section(start: int, end: int, path: list[Mark]) -> _Section:
    """A section is named by all the headings above it, and cited by the nearest that has an anchor."""
    anchors = [step.anchor for step in path if step.anchor]
    return _Section(start, end, HEADING_SEPARATOR.join([step.title for step in path]), anchors[-1] if anchors else "")


def _holds_only_title(title: str, stretch: str) -> bool:
    """Whether a stretch is one line, with perhaps an underline, that holds the title."""
    if len(stretch) > 400 or _TWO_LINES_OF_TEXT.match(stretch):
        return False
    return title in stretch or squeezed(title) in squeezed(stretch)


def _split_at_link_lists(section: str, blanked: str) -> Iterator[str]:
    """A list of links gets a chunk of its own, so that its words do not pass for those of the prose beside it."""
    start = 0
    link_lists = list(_LINK_LINES.finditer(blanked)) if _LINKED in blanked else []
    fences = fence_edges(section) if link_lists else []
    for link_list in link_lists:
        is_lone_link = len(_LINK.findall(link_list[0])) == 1
        if is_lone_link or bisect_right(fences, link_list.start()) % 2:
            continue
        before = section[start : link_list.start() + 1]
        if before.strip() and not (before.startswith("#") and "\n" not in before.strip()):
            yield before
            start = link_list.start() + 1
        yield section[start : link_list.end()]
        start = link_list.end()
    if start < len(section):
        yield section[start:]


def _link_share(blanked: str) -> int:
    linked = blanked.count(_LINKED)
    if linked * 5 < len(blanked):
        return 0
    return 100 * linked // (len(blanked) - sum(map(blanked.count, _FILLER)))


def fence_edges(text: str) -> list[int]:
    """The offsets at which fenced code blocks start and end, by turns."""
    edges: list[int] = []
    opener = ""
    # The added newline lets the first line match. It also shifts each offset by one.
    for match in _FENCE.finditer(f"\n{text}"):
        if not opener and "`" not in match[2]:
            opener = match[1]
            edges.append(match.start())
        elif opener and match[1].startswith(opener) and not match[2].strip():
            opener = ""
            edges.append(match.end() - 1)
    return edges


def _with_table_headers(text: str, kind: Kind) -> Iterator[tuple[str, str]]:
    """Split a text, and give each piece that starts within a table the part of its header that lies before it."""
    tables = _TABLE.finditer(text) if kind == "doc" and len(text) > CHUNK_SIZE and "\n|" in text else iter(())
    table, start = next(tables, None), 0
    for piece in _split(text):
        while table and table.end() <= start:
            table = next(tables, None)
        header = text[table.start() : min(start, table.end(1))] if table and len(table[1]) <= LARGEST_CHUNK else ""
        yield header, piece
        start += len(piece)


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
