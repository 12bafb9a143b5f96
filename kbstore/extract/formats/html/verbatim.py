"""Text that must not pass through the converter, which would reflow it."""

import re

from selectolax.lexbor import LexborNode

from kbstore.extract.formats.converted import CELL_BREAK
from kbstore.extract.formats.fences import fenced, in_one_line, inline_code
from kbstore.extract.formats.html.markers import HELD, number_in

_LINE_OPENING = re.compile(r"(?:[ >]|[-*+] |\d+[.)] )*")
_BLOCK = re.compile(rf"{HELD}\(\d+\){HELD}")
_LONGEST_INDENT = 200


class Verbatim:
    def __init__(self) -> None:
        # Each text has its language, which is None for a formula.
        self._held: list[tuple[str, str | None]] = []

    def hold_code(self, node: LexborNode, code: str, language: str) -> None:
        # Code may hold formulas, which are markers by now.
        code = self.restore(code) if HELD in code else code
        node.replace_with(f"{HELD}({len(self._held)}){HELD}")
        self._held.append((code, language))

    def hold_formula(self, node: LexborNode, formula: str) -> None:
        node.replace_with(f"{HELD}{len(self._held)}{HELD}")
        self._held.append((formula, None))

    def mark(self, number: int, marker: str) -> None:
        code, language = self._held[number]
        self._held[number] = (marker + code, language)

    def set_apart(self, html: str) -> str:
        return _BLOCK.sub(lambda marker: f"<p>{marker[0]}</p>", html) if self._held else html

    def restore(self, markdown: str) -> str:
        parts = markdown.split(HELD)
        line = ""
        for index in range(1, len(parts) - 1, 2):
            _, newline, rest = parts[index - 1].rpartition("\n")
            line = (rest if newline else line + rest)[:_LONGEST_INDENT]
            number = number_in(parts[index].strip("()"), len(self._held))
            parts[index] = "" if number is None else self._text(number, line, parts[index + 1][:1] in ("", "\n"))
        return "".join(parts)

    def _text(self, number: int, before: str, ends_line: bool) -> str:
        text, language = self._held[number]
        opening = match[0] if (match := _LINE_OPENING.match(before)) else ""
        if before.startswith("|", len(opening)):
            lines = (line and inline_code(line) for line in map(str.rstrip, text.split("\n")))
            return (text if language is None else CELL_BREAK.join(lines)).replace("|", "\\|")
        if language is None:
            return text
        if before.startswith("#", len(opening)):
            return in_one_line(text)
        # A fence opens a line of its own, even as the first thing in a list item.
        indent = re.sub(r"[^>]", " ", opening)
        block = "\n" * bool(before.strip(" >")) + fenced(text, language) + "\n" * (not ends_line)
        return block.replace("\n", f"\n{indent}") if indent else block
