"""A passage's text in units, and the excerpt that some of them make."""

import re
import textwrap
from bisect import bisect_right
from collections.abc import Collection
from itertools import accumulate, pairwise

from kbstore.core.values import GAP, HEADING_SEPARATOR, StoredChunk
from kbstore.extract.names import squeezed
from kbstore.search.excerpts.units import Unit, code_units, prose_units
from kbstore.search.quotes import Quote

_FENCE = re.compile(r"^ *(?:`{3,}|~{3,})(.*)$", re.MULTILINE)
_PADDING = re.compile(r"(?<=\S) {2,}(?=\|)|(?<=\|) {2,}")
_DASHES = re.compile(r"-{4,}")
_ITEM = re.compile(r" *(?:[-*+>]|\d+[.)]) ")
_WRAPPED = re.compile(r"\n[ \t]+")
# A gap this short takes less room to show than to explain.
_SHORT_GAP = 24


class QuotedText:
    """`text` is the quote's chunks, after any lines from further up that they cannot be read without."""

    def __init__(self, quote: Quote) -> None:
        self.quote = quote
        joined = "".join(chunk.text for chunk in quote.chunks)
        self._is_code = quote.hit.chunk.kind == "code"
        opening = quote.definition_line or quote.table_header or ("" if quote.is_at_start else _open_fence(joined))
        self.text, self._own_start = opening + joined, len(opening)
        self._chunk_ends = list(accumulate((len(chunk.text) for chunk in quote.chunks), initial=len(opening)))[1:]
        is_document_start = quote.chunks[0].start_line == 1
        self.units = (
            code_units(self.text) if self._is_code else prose_units(self.text, is_document_start=is_document_start)
        )
        title = squeezed(quote.hit.chunk.heading.rpartition(HEADING_SEPARATOR)[2])
        # The citation gives the passage's own heading, unless that is a signature with more to say.
        is_cited = (
            each.role == "heading" and squeezed(self.text_of(each)) == title and "(" not in self.text_of(each)
            for each in self.units
        )
        self._cited = {at for at, each in enumerate(is_cited) if each}

    def text_of(self, unit: Unit) -> str:
        return self.text[unit.start : unit.end]

    def chunk_at(self, offset: int) -> StoredChunk:
        return self.quote.chunks[min(bisect_right(self._chunk_ends, offset), len(self._chunk_ends) - 1)]

    def with_context(self, position: int) -> set[int]:
        """A unit, with all that it needs and leads to."""
        found, waiting = set(), [position, *self.units[position].leads_to]
        while waiting:
            if (at := waiting.pop()) not in found:
                found.add(at)
                waiting += self.units[at].needs
        return found - self._cited or found

    def lines_of(self, chosen: Collection[int]) -> tuple[int, int]:
        start, end = self.units[min(chosen)].start, self.units[max(chosen)].end
        start = min((at for each in chosen if (at := self.units[each].start) >= self._own_start), default=start)
        first = self.quote.chunks[0].start_line + self.text.count("\n", self._own_start, start)
        return first, first + self.text.count("\n", start, end)

    def excerpt(self, chosen: Collection[int]) -> str:
        """The chosen units as they are written, with a mark for each gap. Only padding and indentation change."""
        units, order = self.units, sorted(chosen)
        pieces = [self._shown(units[order[0]])]
        for before, at in pairwise(order):
            pieces += [self._between(before, at), self._shown(units[at])]
        first, last = units[order[0]], units[order[-1]]
        body = textwrap.dedent("".join(pieces))
        starts_late = not self.quote.is_at_start or bool(set(range(order[0])) - self._cited)
        ends_early = not self.quote.is_at_end or any(each.role != "frame" for each in units[order[-1] + 1 :])
        opens_line = first.role != "sentence" or _ITEM.match(self.text, first.start)
        opening = GAP + ("\n" if opens_line else " ") if starts_late and not self.quote.definition_line else ""
        closing = (" " if last.role == "sentence" else "\n") + GAP if ends_early else ""
        return opening + body + closing

    def _shown(self, unit: Unit) -> str:
        text = self.text_of(unit)
        if unit.role == "sentence":
            return _WRAPPED.sub("\n", text)
        if unit.role in ("row", "frame") and text.lstrip().startswith("|"):
            return _PADDING.sub(" ", _DASHES.sub("---", text) if unit.role == "frame" else text)
        return text

    def _between(self, before: int, at: int) -> str:
        previous, unit = self.units[before], self.units[at]
        between = self.text[previous.end : unit.start]
        # The lines above the quote's own text came from further up.
        is_apart = previous.end <= self._own_start <= unit.start and not self.text.startswith(("`", "~"))
        if not is_apart and (at == before + 1 or len(between) <= _SHORT_GAP):
            return between
        if self._is_code or (previous.block == unit.block and unit.role != "sentence" and "\n" in between):
            return f"\n{' ' * _indent(self.text_of(unit))}{GAP}\n"
        return f" {GAP} " if previous.block == unit.block else f"\n\n{GAP}\n\n"


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _open_fence(text: str) -> str:
    """The fence of a block of code that the text starts in. Only a closing one has no language and no blank above."""
    fence = _FENCE.search(text)
    is_closing = fence and not fence[1] and text[: fence.start()].removesuffix("\n").rpartition("\n")[2].strip()
    return f"{fence[0]}\n" if fence and is_closing else ""
