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
_CELL_BORDER = re.compile(r"(?<!\\)\|")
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
        fence = quote.open_fence if quote.open_fence is not None else _guessed_fence(joined)
        opening = quote.definition_line if self._is_code else quote.open_fence or quote.table_header or fence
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
        later = range(order[-1] + 1, len(units))
        ends_early = not self.quote.is_at_end or any(units[at].role != "frame" for at in later)
        closing = (" " if units[order[-1]].role == "sentence" else "\n") + GAP if ends_early else ""
        if fence := "".join(units[at].missing_fence for at in order):
            pieces += [f"\n{_indent(fence)}{GAP}" if ends_early else "", f"\n{fence}"]
            closing = ""
        return self._opening_gap(order[0]) + textwrap.dedent("".join(pieces)) + closing

    def start_of(self, position: int, room: int) -> str:
        """As many of a unit's first words as fit, with no context, for a budget that has no room for more."""
        opening = f"{GAP} " if self._starts_late(position) else ""
        whole = self.text_of(self.units[position]).strip()
        words = f"{whole} "[: max(0, room - len(opening + GAP))].rpartition(" ")[0]
        return words and f"{opening}{words} {GAP}"

    def _starts_late(self, position: int) -> bool:
        return not self.quote.is_at_start or any(at not in self._cited for at in range(position))

    def _opening_gap(self, position: int) -> str:
        first = self.units[position]
        # The first line of a definition has nothing above it, though the quote starts further down.
        if not self._starts_late(position) or (self.quote.definition_line and position == 0):
            return ""
        return f"{GAP} " if first.role == "sentence" and not _ITEM.match(self.text, first.start) else f"{GAP}\n"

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
        is_apart = previous.end <= self._own_start <= unit.start and not _FENCE.match(self.text)
        if not is_apart and (at == before + 1 or len(between) <= _SHORT_GAP):
            return between
        if self._is_code or (previous.block == unit.block and unit.role != "sentence" and "\n" in between):
            return f"\n{_indent(self.text_of(unit))}{GAP}\n"
        if previous.block == unit.block and unit.role == "row":
            # The borders of the cells that are left out keep the rest of the row under its own headers.
            return "|".join(f" {GAP} " for _ in _CELL_BORDER.split(between))
        return f" {GAP} " if previous.block == unit.block else f"\n\n{GAP}\n\n"


def _indent(line: str) -> str:
    return line.removesuffix(line.lstrip(" \t"))


def _guessed_fence(text: str) -> str:
    """The fence of a block of code that the text starts in. Only a closing one has no language and no blank above."""
    fence = _FENCE.search(text)
    is_closing = fence and not fence[1] and text[: fence.start()].removesuffix("\n").rpartition("\n")[2].strip()
    return f"{fence[0]}\n" if fence and is_closing else ""
