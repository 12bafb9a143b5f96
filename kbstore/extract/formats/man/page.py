"""A manual page as Markdown, with a section for each heading and an entry for each option."""

import re
from collections import Counter

from kbstore.core.content import Content, Mark, distinct_anchor
from kbstore.core.text import one_line, storable
from kbstore.extract.formats.fences import fenced
from kbstore.extract.formats.man import mdoc
from kbstore.extract.formats.man.roff import GLUE, NOTHING, Line, Roff, glued
from kbstore.extract.formats.markdown import slug

_HEADINGS = {"SH": 2, "Sh": 2, "SS": 3, "Ss": 3}
_ENTRY_LEVEL = 100
_PARAGRAPHS = {"PP", "P", "LP", "HP", "Pp", "Lp", "sp", "Sp", "RE", "YS", "El", "Rs", "br"}
_ALTERNATING_FONTS = {"BI", "BR", "IB", "IR", "RB", "RI"}
_PRINTING = {"B", "I", "SM", "SB", "SY", "OP", "URL", "MTO", "nop", *(f"%{field}" for field in "ABDIJNOPQRTUV")}
# `Vb` and `Ve` are those of pod2man.
_STARTS_LITERAL, _ENDS_LITERAL = {"nf", "EX", "Vb"}, {"fi", "EE", "Ve", "Ed"}
_BULLETS = ("•", "*", "-", "o", "·")
_OPTION = re.compile(r"--?[^\s-]")
_TABLE_FORMAT = re.compile(r"(?m)\A(?:(.*;)[ \t]*\n)?(?:.*\n)*?.*\.[ \t]*\n")
_LONG_CELL = re.compile(r"T\{\n(.*?)(?:\n?T\}|\Z)", re.DOTALL)


class Page:
    def __init__(self, source: str) -> None:
        self._roff = Roff(source)
        self._blocks: list[str] = []
        self._length = 0
        self._marks: list[Mark] = []
        self._used: Counter[str] = Counter()
        # The lines of the paragraph, the literal block or the table that is open.
        self._open: list[str] = []
        self._is_literal = self._is_table = False
        # The level of the heading or entry that the next line of text names, or 0.
        self._awaited = 0
        self._is_extended = False
        # How many lists and indented blocks are open, and how many were where the open entry starts.
        self._depth, self._entry_depth, self._is_entry_indented = 0, -1, False
        self._name, self._address, self._has_spaces = "", "", True

    def write(self) -> Content:
        for line in self._roff.lines():
            if self._is_table and line.macro != "TE":
                self._open += filter(None, [self._printed(line)])
            elif not self._lay_out(*line) and (text := self._printed(line)) is not None:
                self._add(text, line)
        self._close()
        return Content("doc", "".join(self._blocks), self._marks[0].title if self._marks else "", self._marks)

    def _lay_out(self, macro: str, words: list[str]) -> bool:
        """Carry out a macro that shapes the page, and say whether it was one."""
        if macro in ("TH", "Dt"):
            self._heading(1, "{}({})".format(*words) if len(words) > 1 else "".join(words))
        elif macro in _HEADINGS:
            self._close()
            self._awaited, self._is_literal = _HEADINGS[macro], False
            self._add(" ".join(words), Line(macro, words))
        elif macro in ("TP", "TQ", "IP", "It"):
            self._item(macro, words)
        elif macro in _STARTS_LITERAL | _ENDS_LITERAL | {"Bd", "TS", "TE"}:
            self._close()
            self._is_literal = macro in _STARTS_LITERAL or not {"-literal", "-unfilled"}.isdisjoint(words)
            self._is_table = macro == "TS"
        elif macro in ("Dl", "D1"):
            self._close()
            self._block(fenced(glued(mdoc.printed(words, self._name))))
        elif macro in ("RS", "Bl"):
            self._depth += 1
            # DocBook and Asciidoctor write an option as a line of its own, and indent what follows.
            self._close(is_tag=len(self._open) == 1)
        elif macro in _PARAGRAPHS or (macro, words) == ("", [""]):
            if self._is_literal:
                self._open += [""] * (macro != "br")
            else:
                self._close()
                if macro in ("RE", "El") or (macro in ("PP", "P", "LP") and not self._is_entry_indented):
                    self._end_entry()
            self._depth = max(0, self._depth - (macro in ("RE", "El")))
        elif macro == "Sm":
            self._has_spaces = words == ["on"] if words else not self._has_spaces
            if self._has_spaces and self._open:
                self._open[-1] = self._open[-1].removesuffix(GLUE)
        elif macro in ("UR", "MT"):
            self._address = "".join(words)
        else:
            return False
        return True

    def _end_entry(self) -> None:
        if self._depth <= self._entry_depth:
            self._marks.append(Mark(self._length, _ENTRY_LEVEL))
            self._entry_depth = -1

    def _item(self, macro: str, words: list[str]) -> None:
        self._close()
        if macro in ("TP", "It"):
            self._end_entry()
        tag = mdoc.printed(words, self._name, has_spaces=self._has_spaces) if macro == "It" else "".join(words[:1])
        if macro in ("TP", "TQ"):
            self._awaited = _ENTRY_LEVEL
        elif tag in _BULLETS or (macro == "It" and not words):
            self._open.append("-")
        elif re.fullmatch(r"\(?[\d.]+[.)]", tag):
            self._open.append(tag)
        elif tag or words[-1:] == ["Xo"]:
            self._awaited = _ENTRY_LEVEL
            self._add(tag, Line(macro, words))

    def _printed(self, line: Line) -> str | None:
        macro, words = line
        if macro == "Nm" and not self._name:
            self._name = "".join(words[:1])[:100]
        if macro in mdoc.MACROS:
            comma = f"{GLUE}, " * (macro == "Fa" and self._is_extended and not self._open[-1].endswith(GLUE))
            return comma + mdoc.printed([macro, *words], self._name, has_spaces=self._has_spaces)
        if macro in _ALTERNATING_FONTS:
            return "".join(words)
        if macro in ("UE", "ME"):
            address, self._address = self._address, ""
            return f"<{address}>{''.join(words)}"
        if macro == "MR" and len(words) > 1:
            return "{}({})".format(*words) + "".join(words[2:])
        if not macro or macro in _PRINTING:
            return " ".join(words)
        # A macro of the page's own is not run. Its words are kept, but not its measures or its index entries.
        is_own = macro in self._roff.printing_macros and macro != "IX"
        return (is_own and " ".join(word for word in words if re.search(r"[^\W\d]{2}", word))) or None

    def _add(self, text: str, line: Line) -> None:
        calls = {line.macro, *line.words} if line.macro else set()
        if text or self._is_literal or "Xo" in calls:
            self._open.append(text)
        # Between these macros, several lines count as one.
        self._is_extended = bool(self._open) and (self._is_extended or bool(calls & {"Xo", "Fo"}))
        self._is_extended &= calls.isdisjoint(("Xc", "Fc"))
        if self._awaited and self._open and not (self._is_extended or text.endswith(GLUE)):
            self._close()

    def _close(self, *, is_tag: bool = False) -> None:
        lines, level = [line.replace(NOTHING, "") for line in self._open], self._awaited
        if not lines:
            return
        self._open, self._awaited, self._is_extended = [], 0, False
        text = " ".join(glued(" ".join(lines)).split())
        if self._is_table:
            self._block(_table("\n".join(lines).replace(GLUE, "")))
        elif 0 < level < _ENTRY_LEVEL:
            self._heading(level, text)
        elif self._is_literal and not level:
            self._block(fenced("\n".join(lines).replace(f"{GLUE}\n", "").replace(GLUE, "").strip("\n")) * bool(text))
        elif text in _BULLETS:
            self._open.append("-")
        else:
            if (level or is_tag) and _OPTION.match(text):
                self._marks.append(Mark(self._length, _ENTRY_LEVEL, storable(text[:300])))
                self._entry_depth, self._is_entry_indented = self._depth, is_tag
            self._block(text)

    def _heading(self, level: int, title: str) -> None:
        if title := one_line(storable(glued(title)), 300):
            self._marks.append(Mark(self._length, level, title, distinct_anchor(slug(title), self._used)))
            self._block(f"{'#' * level} {title}")
            self._depth, self._entry_depth = 0, -1

    def _block(self, text: str) -> None:
        if text:
            self._blocks.append(f"{storable(text)}\n\n")
            self._length += len(text) + 2


def _table(source: str) -> str:
    """A table of tbl. Its options and its format come first, and end in a full stop."""
    head = _TABLE_FORMAT.match(source)
    own_separator = re.search(r"tab ?\((.)\)", head[1] or "") if head else None
    body = _LONG_CELL.sub(lambda cell: " ".join(cell[1].split()), source[head.end() if head else 0 :])
    lines = (line for line in body.split("\n") if line.strip("_= ") and not re.fullmatch(r"[lcrnsbtwx\d ]+\.", line))
    rows = [line.split(own_separator[1] if own_separator else "\t") for line in lines]
    if not rows:
        return ""
    width = max(map(len, rows))
    rows[:1] = [rows[0] + [""] * (width - len(rows[0])), ["---"] * width]
    return "\n".join("| " + " | ".join(cell.strip().replace("|", "\\|") for cell in row) + " |" for row in rows)
