"""Text that must not pass through the converter, which would reflow it. A numbered marker rides in its place."""

import re

from selectolax.lexbor import LexborNode

# Noncharacters, which Unicode keeps for such private use.
BLOCK, BLOCK_END, INLINE, INLINE_END = MARKERS = "\ufdd4\ufdd5\ufdd6\ufdd7"
_MARKER = re.compile(rf"[{BLOCK}{INLINE}](\d{{1,9}})[{BLOCK_END}{INLINE_END}]")
_LINE_OPENING = re.compile(r"(?:[ >]|[-*+] |\d+[.)] )*")
_BACKTICKS = re.compile("`+")
_LONGEST_INDENT = 200


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max(3, _longest_run(code) + 1)
    return f"{fence}{language}\n{code}\n{fence}"


def _longest_run(code: str) -> int:
    return max(map(len, _BACKTICKS.findall(code))) if "`" in code else 0


def _in_one_line(code: str) -> str:
    ticks = "`" * (_longest_run(code) + 1)
    padding = " " * (len(ticks) > 1)
    return f"{ticks}{padding}{' '.join(code.split())}{padding}{ticks}"


class Verbatim:
    def __init__(self) -> None:
        # A formula has no language.
        self._held: list[tuple[str, str | None]] = []

    def hold_code(self, node: LexborNode, code: str, language: str) -> None:
        node.replace_with(f"{BLOCK}{len(self._held)}{BLOCK_END}")
        self._held.append((code, language))

    def hold_formula(self, node: LexborNode, formula: str) -> None:
        node.replace_with(f"{INLINE}{len(self._held)}{INLINE_END}")
        self._held.append((formula, None))

    def set_apart(self, html: str) -> str:
        return html.replace(BLOCK, f"<p>{BLOCK}").replace(BLOCK_END, f"{BLOCK_END}</p>") if self._held else html

    def restore(self, markdown: str) -> str:
        if not self._held:
            return markdown
        line_start = searched = 0

        def restored(marker: re.Match[str]) -> str:
            nonlocal line_start, searched
            line_start, searched = markdown.rfind("\n", searched, marker.start()) + 1 or line_start, marker.start()
            before = markdown[line_start : min(searched, line_start + _LONGEST_INDENT)]
            return self._text(int(marker[1]), before, markdown[marker.end() : marker.end() + 1] in ("", "\n"))

        return _MARKER.sub(restored, markdown)

    def _text(self, number: int, before: str, ends_line: bool) -> str:
        text, language = self._held[number] if number < len(self._held) else ("", None)
        opening = match[0] if (match := _LINE_OPENING.match(before)) else ""
        if before.startswith("|", len(opening)):
            return (text if language is None else _in_one_line(text)).replace("|", "\\|")
        if language is None:
            return text
        if before.startswith("#", len(opening)):
            return _in_one_line(text)
        # A fence opens a line of its own, even as the first thing in a list item.
        indent = re.sub(r"[^>]", " ", opening)
        block = "\n" * bool(before.strip(" >")) + fenced(text, language) + "\n" * (not ends_line)
        return block.replace("\n", f"\n{indent}") if indent else block
