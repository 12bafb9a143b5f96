"""Recover the exact text of each block of code, whatever markup a highlighter gave it."""

import re
from itertools import pairwise

from selectolax.lexbor import LexborNode

from kbstore.extract.formats.html import generators
from kbstore.extract.formats.html.code_languages import language_of
from kbstore.extract.formats.html.nodes import (
    Rule,
    Survey,
    ancestors,
    attribute,
    bold_line,
    children,
    inside,
    name_in_words,
    next_element,
    outermost,
    remove,
    words,
)
from kbstore.extract.formats.html.verbatim import Verbatim

_GUTTERS = Rule(
    "[data-line-number], [data-nosnippet]",
    r"(?:.*-)?(?:line-?(?:nos?|nums?|numbers?)|gutter|ln|lnt|blob-num)(?:-.*)?",
)
# What a reader cannot select or hear is no part of the code, if it is only a number.
_UNSELECTABLE = Rule("pre [aria-hidden], pre [style*=user-select], pre .select-none, pre [unselectable]")
_PRE = Rule("pre, xmp")
_DRAWN = Rule(generators.CODE_BLOCKS)
_LINES = Rule(f"{generators.CODE_LINES}, code > .line", r"highlight|code-?block|(?:source-?)?code", tags="div")
_STYLED = Rule(
    "code[style*=white-space], code[style*=display], div[style*=monospace], code.hljs, code.block",
    r"language-.*",
    tags="code",
)
_BREAKS = Rule("code > br")
_CHANGES = Rule("pre ins, pre del, [data-diff]", r"(?:.*-)?diff(?:-.*)?|ins|del|line-(?:add|remov|delet|insert).*")

_NUMBERS = re.compile(r"[\d\s.:|]*")
_BLOCK_STYLE = re.compile(r"white-space:\s*pre|display:\s*(?:block|grid)")
_LINE_TAGS = {"div", "p", "tr", "li"}
_LINE_MARKUP = re.compile(r"<(?:br|div|p|tr|li)[ >]")
_LINE_SPAN = re.compile(r"(?:\b|_)line\b(?!-?n)|Line\b|display:\s*(?:block|flex)")
_SPACE_AT_BRACKET = re.compile(r" (?=[(),])|(?<=\() ")
_SIGNS = {
    **dict.fromkeys(("add", "added", "addition", "ins", "insert", "inserted", "+"), "+"),
    **dict.fromkeys(("remove", "removed", "deletion", "del", "delete", "deleted", "-"), "-"),
}


def drop_gutters(survey: Survey) -> list[LexborNode]:
    """Remove line numbers. Return the tables that had some, since those are blocks of code."""
    gutters = [node for node in survey.select(_GUTTERS) + survey.select(_UNSELECTABLE) if _is_gutter(node)]
    cells = [
        node for node in gutters if node.tag == "td" and (node.text(strip=True) or "data-line-number" in node.attrs)
    ]
    tables = outermost(filter(None, (inside(cell, "table") for cell in cells)))
    for node in gutters:
        # Doxygen sets its numbers off with a space that is not the code's.
        if (after := node.next) and after.is_text_node and attribute(node, "class") == "lineno":
            after.replace_with(after.text().removeprefix("\xa0"))
    remove(gutters)
    return [table for table in tables if not table.css_first("h1, h2, h3, h4, p")]


def _counts_up(text: str) -> bool:
    numbers = text.split()
    if len(numbers) < 2 or not all(number.isdecimal() and len(number) < 9 for number in numbers):
        return False
    return all(int(first) + 1 == int(second) for first, second in pairwise(numbers))


def _is_gutter(node: LexborNode) -> bool:
    text = node.text(separator=" ")
    # A row's last cell is its code, which may be a number too.
    if not _NUMBERS.fullmatch(text) or (node.tag == "td" and node.prev and not next_element(node)):
        return False
    # Such a name also marks a block that has line numbers, or one of its lines.
    if node.tag in ("pre", "code") or (node.tag == "div" and node.css_first("pre")):
        return _counts_up(text)
    if "data-line-number" in node.attrs:
        return text.strip() == attribute(node, "data-line-number") or (node.tag == "td" and not text.strip())
    return bool(text.strip())


def drop_unnamed_gutters(tables: list[LexborNode]) -> list[LexborNode]:
    """Find tables of two cells whose first numbers the lines of the second. Remove that cell, and return them."""
    numbered = []
    for table in tables:
        cell = table.css_first("td")
        code = cell and next_element(cell)
        if (
            cell
            and code
            and _counts_up(cell.text(separator=" "))
            and code.css_first("pre, code")
            and len(table.css("td")) == 2
        ):
            remove([cell])
            numbered.append(table)
    return numbered


def find_blocks(survey: Survey, numbered_tables: list[LexborNode]) -> list[LexborNode]:
    drawn = [*numbered_tables, *survey.select(_DRAWN), *filter(_is_styled_as_block, survey.select(_STYLED))]
    drawn += survey.each_once(map(_holder_of_lines, survey.select(_LINES)))
    drawn += filter(_stands_alone, survey.each_once(br.parent for br in survey.select(_BREAKS)))
    blocks = survey.select(_PRE)
    if drawn or len(blocks) > 1:
        root = survey.root.mem_id
        attached = (node for node in drawn if any(above.mem_id == root for above in ancestors(node)))
        return outermost([*blocks, *attached])
    return blocks


def _stands_alone(code: LexborNode) -> bool:
    neighbours = (code.prev, code.next)
    in_sentence = any(other and other.is_text_node and other.text().strip() for other in neighbours)
    return not in_sentence and not inside(code, "td", "th", "dt", "a", "h2", "h3", "h4", most=2)


def _is_styled_as_block(node: LexborNode) -> bool:
    is_styled = _BLOCK_STYLE.search(attribute(node, "style"))
    if node.tag == "div":
        return bool(is_styled or node.css_first("ol:only-child > li")) and not node.css_first("pre, h1, h2, h3")
    has_own_line = "\n" in node.text().strip() or (node.parent is not None and node.parent.tag in ("div", "figure"))
    return bool((is_styled or attribute(node, "class")) and has_own_line) and _stands_alone(node)


def _holder_of_lines(node: LexborNode) -> LexborNode | None:
    if _is_line(node):
        return node.parent
    lines = children(node)
    return node if lines and all(map(_is_line, lines)) and not node.css_first("pre") else None


def _is_line(node: LexborNode) -> bool:
    return bool(_LINE_SPAN.search(f"{attribute(node, 'class')} {attribute(node, 'style')}"))


def hold_blocks(survey: Survey, blocks: list[LexborNode], verbatim: Verbatim) -> None:
    may_be_diff = survey.may_have(_CHANGES)
    for block in blocks:
        language = language_of(block)
        if block.tag == "table" and (name := block.css_first("th, caption")):
            block.insert_before(bold_line(block, words(name)))
            remove([name])
        if language:
            _drop_label(block, language)
        code = _without_blank_ends(_code_of(block, may_be_diff).replace("\xa0", " "))
        if code:
            verbatim.hold_code(block, code, language)
        else:
            remove([block])


def _without_blank_ends(code: str) -> str:
    code = code.rstrip()
    return code[code.rfind("\n", 0, len(code) - len(code.lstrip())) + 1 :]


def _drop_label(block: LexborNode, language: str) -> None:
    for node in (block, block.parent):
        label = node and next_element(node, "prev")
        if label and label.tag in ("span", "div") and label.text(strip=True).lower() == language:
            remove([label])


def _code_of(block: LexborNode, may_be_diff: bool) -> str:
    text, html = block.text(), block.inner_html or ""
    if attribute(block, "class") in generators.SIGNATURES:
        return _SPACE_AT_BRACKET.sub("", " ".join(block.text(separator=" ").split()))
    has_line_markup = bool(_LINE_MARKUP.search(html))
    spans_are_lines = "\n" not in text.strip() and "<br" not in html and bool(_LINE_SPAN.search(html))
    if not (has_line_markup or spans_are_lines or may_be_diff):
        return text
    keeps_breaks = not has_line_markup or block.tag == "pre" or bool(block.css_first("pre"))
    return _Lines(keeps_breaks, spans_are_lines, may_be_diff).read(block)


class _Lines:
    """The text of markup whose lines are elements."""

    def __init__(self, keeps_breaks: bool, spans_are_lines: bool, may_be_diff: bool) -> None:
        self._keeps_breaks, self._spans_are_lines, self._may_be_diff = keeps_breaks, spans_are_lines, may_be_diff
        self._spans_are_words = not (spans_are_lines or may_be_diff)
        self._lines: list[list[str]] = [[]]
        self._signs: dict[int, str] = {}

    def read(self, block: LexborNode) -> str:
        # A number stands for the end of a line's element, and is the count of lines at its start.
        pending: list[LexborNode | int] = [*reversed(list(block.iter(include_text=True)))]
        while pending:
            node = pending.pop()
            if isinstance(node, int):
                if self._lines[-1] or len(self._lines) == node:
                    self._lines.append([])
            elif node.is_text_node:
                if not _is_between_lines(node):
                    self._add_text(node.text_content or "")
            elif self._spans_are_words and (word := _lone_text(node)):
                self._add_text(word)
            elif node.is_element_node:
                pending += self._open(node)
        lines = [line if line.strip() else "" for line in map("".join, self._lines)]
        return "\n".join(self._signed(lines) if self._signs else lines)

    def _open(self, node: LexborNode) -> list[LexborNode | int]:
        if node.tag == "br":
            # Some highlighters fill an empty line with a line break of its own.
            filler = node.prev
            if not (filler and filler.is_element_node and filler.text() == "\n"):
                self._lines.append([])
            return []
        is_line = node.tag in _LINE_TAGS or (self._spans_are_lines and node.tag != "td" and _is_line(node))
        # A cell's own wrapper goes on with its row's line.
        is_line = is_line and not (node.parent and node.parent.tag == "td" and not next_element(node) and not node.prev)
        if is_line and self._lines[-1]:
            self._lines.append([])
        if self._may_be_diff and not self._lines[-1] and (sign := _sign_of(node)):
            self._signs[len(self._lines) - 1] = sign
        return [*([len(self._lines)] if is_line else []), *reversed(list(node.iter(include_text=True)))]

    def _add_text(self, text: str) -> None:
        if not self._keeps_breaks and "\n" in text:
            text = _joined(text, self._lines[-1])
        if "\n" in text:
            first, *rest = text.split("\n")
            self._lines[-1] += [first] if first else []
            self._lines += ([line] if line else [] for line in rest)
        elif text:
            self._lines[-1].append(text)

    def _signed(self, lines: list[str]) -> list[str]:
        if all(lines[number].startswith(sign) for number, sign in self._signs.items()):
            return lines
        return [self._signs.get(number, " " * bool(line)) + line for number, line in enumerate(lines)]


def _is_between_lines(text: LexborNode) -> bool:
    before, after = text.prev, text.next
    is_beside_line = (before and before.tag in _LINE_TAGS) or (after and after.tag in _LINE_TAGS)
    return bool(is_beside_line) and not (text.text_content or "").strip(" \t\n")


def _lone_text(node: LexborNode) -> str | None:
    """The text of a span that holds nothing else, as nearly all of a highlighter's spans do."""
    child = node.first_child if node.tag == "span" else None
    return child.text_content if child and not child.next else None


def _joined(text: str, line: list[str]) -> str:
    """Outside `<pre>`, a line break in the source is a space."""
    text = " ".join(part.strip(" \t") for part in text.split("\n"))
    return re.sub(" +", " ", text).lstrip(" " if not line or line[-1].endswith(" ") else "")


def _sign_of(node: LexborNode) -> str | None:
    names = name_in_words(attribute(node, "class")).replace("-", " ").split()
    if node.tag in ("ins", "del") or "line" in names or "diff" in names or "data-diff" in node.attrs:
        return next(filter(None, map(_SIGNS.get, [node.tag or "", attribute(node, "data-diff"), *names])), None)
    return None
