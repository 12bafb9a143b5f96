"""reStructuredText as HTML. Any stretch of a file will do, with any of Sphinx's roles and directives.

docutils wants a whole document and knows none of those. Here nothing is included or run, and all text is escaped.
"""

import re
from collections.abc import Callable, Iterator
from html import escape
from textwrap import dedent

from kbstore.core.values import GAP
from kbstore.extract.formats.rst import ADORNMENT, is_heading
from kbstore.server.page.markup import code_html, link_tag

_DEEPEST = 16
_ADORNMENT = re.compile(rf"({ADORNMENT})\1++")
_DIRECTIVE = re.compile(r"\.\. +([\w:.-]+?):: *(.*)")
_LABEL = re.compile(r"\.\. _[^:]+:")
_BULLET = re.compile(r"[-*+] +")
# These keep their marker: a number, a field such as `:param size:`, a footnote or a comment.
_MARKED_ITEM = re.compile(r"(?:\d+|#)[.)] |:[^:`]+:(?: |$)|\.\.(?: |$)")
_SIMPLE_TABLE = re.compile(r"=+(?: +=+)+")
_VERBATIM = re.compile(r">>> |\+[-=]+\+|\| ")
_CODE_DIRECTIVES = {"code", "code-block", "sourcecode"}
_VERBATIM_DIRECTIVES = {*_CODE_DIRECTIVES, "doctest", "testcode", "testoutput", "math", "raw", "toctree", "csv-table"}
_INLINE = re.compile(
    r"``(?P<literal>[^`]++(?:`[^`]++)*+)``|(?P<role>:[\w:.-]{1,40}:)?`(?P<quoted>[^`]++)`(?P<is_link>__?)?"
    r"|(?<![\w*\\])(?P<stars>\*\*?)(?P<stressed>[^\s*][^*`]*+)(?<!\s)(?P=stars)(?![\w*])"
)
_LABELLED = re.compile(r"(?P<label>[^<]*+)(?<!\S)<(?P<target>[^<>]++)>")


def rst_html(text: str, location: str, source: str, first_line: int = 1) -> str:
    """Each block has the number of its line."""
    lines = [line.rstrip() for line in text.expandtabs().split("\n")]
    return "".join(_Writer(location, source).blocks(lines, first_line, 0))


def _end(lines: list[str], start: int, goes_on: Callable[[str], object]) -> int:
    return next((at for at in range(start + 1, len(lines)) if not goes_on(lines[at])), len(lines))


def _is_under(line: str) -> bool:
    return line[:1] in ("", " ")


def _dedented(lines: list[str]) -> list[str]:
    return dedent("\n".join(lines)).split("\n")


def _code(lines: list[str], number: int, language: str = "") -> str:
    """As with a fence, its number is that of the line above it."""
    above = next((at for at, line in enumerate(lines) if line), 0) - 1
    code = dedent("\n".join(lines)).strip("\n")
    return code_html(code, language, f' data-line="{max(1, number + above)}"') if code else ""


class _Writer:
    def __init__(self, location: str, source: str) -> None:
        self._location, self._source = location, source
        self._levels: dict[tuple[bool, str], int] = {}

    def blocks(self, lines: list[str], first_line: int, depth: int) -> Iterator[str]:
        if depth > _DEEPEST:
            yield _code(lines, first_line)
            return
        # What is indented at the very start may have been cut out of code.
        at, expects_code = 0, depth == 0
        while at < len(lines):
            if not lines[at]:
                at += 1
            elif _is_under(lines[at]):
                start, at = at, _end(lines, at, _is_under)
                body, number = lines[start:at], first_line + start
                yield _code(body, number) if expects_code else self._box("div", "indented", "", body, number, depth)
                expects_code = False
            else:
                at, html = self._block(lines, at, first_line + at, depth)
                expects_code = lines[at - 1].endswith(("::", GAP))
                yield html

    def _block(self, lines: list[str], at: int, number: int, depth: int) -> tuple[int, str]:
        """Where the block ends, and its HTML."""
        line = lines[at]
        if heading := self._heading(lines[at : at + 3], number):
            return at + heading[0], heading[1]
        if _LABEL.fullmatch(line) or (len(line) > 3 and _ADORNMENT.fullmatch(line)):
            return at + 1, ""
        if _SIMPLE_TABLE.fullmatch(line):
            borders = (end for end in range(at + 2, len(lines)) if not lines[end] and lines[end - 1] == line)
            end = next(borders, len(lines))
            return end, _code(lines[at:end], number, "text")
        if _VERBATIM.match(line):
            end = _end(lines, at, bool)
            return end, _code(lines[at:end], number)
        if _BULLET.match(line) or _MARKED_ITEM.match(line):
            end = _end(lines, at, _is_under)
            return end, self._item(line, lines[at + 1 : end], number, depth)
        end = _end(lines, at, lambda each: not _is_under(each) and GAP not in (line, each))
        return end, self._paragraph("\n".join(lines[at:end]), number)

    def _heading(self, lines: list[str], number: int) -> tuple[int, str] | None:
        """How many of the lines it takes, and its HTML."""
        has_overline = len(lines) == 3 and lines[0] == lines[2] and bool(_ADORNMENT.fullmatch(lines[0]))
        title, underline, *_ = *lines[has_overline:], ""
        if not (_ADORNMENT.fullmatch(underline) and is_heading(title.strip(), underline)):
            return None
        level = min(6, self._levels.setdefault((has_overline, underline[0]), len(self._levels) + 1))
        return 2 + has_overline, f'<h{level} data-line="{number}">{self._inline(title.strip())}</h{level}>\n'

    def _paragraph(self, text: str, number: int) -> str:
        if text.endswith("::"):
            # They announce code, and stand for one colon after a word.
            text = text[:-1] if text[-3:-2].strip() else text[:-2]
        return f'<p data-line="{number}">{self._inline(text)}</p>\n' if text else ""

    def _item(self, line: str, below: list[str], number: int, depth: int) -> str:
        if directive := _DIRECTIVE.fullmatch(line):
            return self._directive(directive[1], directive[2], below, number, depth)
        if bullet := _BULLET.match(line):
            body = [" " * bullet.end() + line[bullet.end() :], *below]
            return f'<ul data-line="{number}">{self._box("li", "item", "", body, number, depth)}</ul>\n'
        lines = [line, *below]
        if line.startswith(".."):
            return _code(lines, number, "rst")
        end = _end(lines, 0, bool)
        lead, rest = self._paragraph("\n".join(lines[:end]), number), lines[end:]
        if lines[end - 1].endswith("::"):
            return lead + _code(rest, number + end)
        return lead + (self._box("div", "indented", "", rest, number + end, depth) if any(rest) else "")

    def _directive(self, name: str, argument: str, below: list[str], number: int, depth: int) -> str:
        lead = f'<p class="kind">{escape(name)} <strong>{self._inline(argument)}</strong></p>'
        if name in _CODE_DIRECTIVES:
            # Its options come first.
            start = _end(["", *below], 0, lambda each: each.lstrip().startswith(":")) - 1
            return _code(below[:start], number + 1, "rst") + _code(below[start:], number + 1 + start, argument)
        if name in _VERBATIM_DIRECTIVES:
            return f'<div data-line="{number}">{lead}{_code(below, number + 1)}</div>\n'
        return self._box("div", "directive", lead, ["", *below], number, depth)

    def _box(self, tag: str, kind: str, lead: str, lines: list[str], number: int, depth: int) -> str:
        inner = "".join(self.blocks(_dedented(lines), number, depth + 1))
        return f'<{tag} class="{kind}" data-line="{number}">{lead}{inner}</{tag}>\n'

    def _inline(self, text: str) -> str:
        pieces, done = [], 0
        for match in _INLINE.finditer(text):
            pieces += [escape(text[done : match.start()]), self._span(match)]
            done = match.end()
        return "".join(pieces) + escape(text[done:])

    def _span(self, match: re.Match[str]) -> str:
        if match["stars"]:
            tag = "em" if match["stars"] == "*" else "strong"
            return f"<{tag}>{escape(match['stressed'])}</{tag}>"
        if match["literal"]:
            return f"<code>{escape(match['literal'])}</code>"
        labelled = _LABELLED.fullmatch(match["quoted"])
        label = escape(labelled["label"].strip() or labelled["target"] if labelled else match["quoted"].lstrip("~!"))
        if match["is_link"] and labelled:
            return f"{link_tag(labelled['target'], self._location, self._source)}{label}</a>"
        is_prose = match["is_link"] or match["role"] in (":ref:", ":doc:", ":term:")
        return f"<em>{label}</em>" if is_prose else f"<code>{label}</code>"
