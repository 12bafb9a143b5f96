"""Parse stored Markdown, for the terminal and the page.

There are two dialects. What an author wrote is CommonMark with tables. What was converted from HTML, Word or PDF is in
the narrower dialect of `extract/formats/converted.py`, where most punctuation is plain text.
"""

import re
from itertools import pairwise
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, list_block, paragraph, table
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from kbstore.core.content import Kind
from kbstore.core.values import GAP, HEADING_SEPARATOR
from kbstore.extract.formats.converted import BLOCK_SIGN, CELL_BREAK, EMPHASIS
from kbstore.extract.formats.front_matter import front_matter
from kbstore.extract.formats.table import FORMATS, Format, file_format
from kbstore.reports import Passage

_WRITTEN_IN_MARKDOWN = ("markdown", "mdx", "notebook", "json", "yaml")
_NEVER_CONVERTED_TO = ("code", "lheading", "reference", "link", "image", "autolink", "entity")
# The parser drops the rest of a text that nests 20 deep, and a list counts as two levels.
_DEEPEST = 16
_SPARE_TOKENS = 50_000
_ESCAPE = re.compile(rf"(?m)(?:^ *+\\(?={BLOCK_SIGN})|^ *+\d+\\(?=[.)](?!\S))| \\(?=#+\Z))")
_SIGNS = re.compile(r"(.)\1*")
_FENCE = re.compile(r"^( *)(`{3,}|~{3,})(.*)$", re.MULTILINE)
# The number of lines that open each kind of block.
_OPENING_LINES = {"fence": 1, "table_open": 2}
_TAGS = {"*": ["em"], "**": ["strong"], "***": ["em", "strong"]}


def _format_by_name(location: str) -> Format:
    return file_format(urlsplit(location).path if "://" in location else location)


def is_markdown(location: str, kind: Kind | None) -> bool:
    """Whether a text is rendered as Markdown, and not shown line for line. With no `kind`, the name alone decides."""
    found = _format_by_name(location)
    if "://" in location or kind == "doc":
        return found.name not in ("rst", "text", "asciidoc")
    return kind is None and (found.is_converted or found.name in ("markdown", "mdx"))


def passage_markdown(passage: Passage) -> str:
    """Drop a passage's heading if its title repeats it, and reopen a block of code that it starts in."""
    first, _, rest = passage["text"].partition("\n")
    last_step = passage["heading"].rpartition(HEADING_SEPARATOR)[2]
    is_continued = rest.startswith(f"{GAP}\n")
    is_repeated = last_step and first.replace("`", "").lstrip("#").strip() == last_step and "(" not in first
    text = rest.removeprefix(f"{GAP}\n") if is_continued or (is_repeated and rest.strip()) else passage["text"]
    fence = _FENCE.search(text)
    # Only a closing fence has no language and no blank line above it.
    if is_continued and fence and not fence[3] and text[: fence.start()].removesuffix("\n").rpartition("\n")[2].strip():
        text = f"{fence[0]}\n{text}"
    return f"{GAP}\n\n{text}" if is_continued else text


def open_block(parser: MarkdownIt, before: str, text: str) -> str:
    """If `text` goes on with a table or code that starts in `before`, return the lines that open that block."""
    *lines, _ = before.split("\n")
    blocks: list[Token] = []
    parser.block.parse(before + text.partition("\n")[0] + "\n", parser, {}, blocks)
    for block in blocks:
        if block.type in _OPENING_LINES and block.map and len(lines) < block.map[1]:
            return "".join(f"{line}\n" for line in lines[block.map[0] :][: _OPENING_LINES[block.type]])
    return ""


def parser_for(location: str, format_name: str = "") -> MarkdownIt:
    """With no `format_name`, a page counts as converted from HTML unless its name says otherwise."""
    name = format_name or _format_by_name(location).name
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    parser.block.ruler.before("blockquote", "too_deep", _nest_no_deeper)
    parser.block.ruler.at("table", _table, {"alt": ["paragraph", "reference"]})
    parser.core.ruler.before("block", "front_matter", _fence_front_matter)
    parser.core.ruler.after("inline", "cell_breaks", _break_cells)
    parser.core.ruler.push("special_names", _keep_special_names)
    is_converted = "://" in location or (name in FORMATS and FORMATS[name].is_converted)
    if is_converted and name not in _WRITTEN_IN_MARKDOWN:
        parser.disable(_NEVER_CONVERTED_TO)
        parser.block.ruler.at("list", _list, {"alt": ["paragraph", "blockquote"]})
        parser.inline.ruler.at("escape", _escape)
        parser.inline.ruler.at("emphasis", _emphasis)
        parser.core.ruler.push("own_numbers", _keep_numbers)
    return parser


def _nest_no_deeper(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    return state.level >= _DEEPEST and paragraph(state, start, end, silent)


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Short rows are filled with empty cells, so a small text could make millions. Its later tables then stay text."""
    return len(state.tokens) < len(state.src) + _SPARE_TOKENS and table(state, start, end, silent)


def _fence_front_matter(state: StateCore) -> None:
    """Show front matter as code, since Markdown would make a heading of it."""
    if block := front_matter(state.src):
        state.src = f"```yaml\n{block[2]}\n```\n{state.src[block.end() :]}"


def _keep_special_names(state: StateCore) -> None:
    """`__init__` is a name, and not a bold word."""
    for tokens in (block.children for block in state.tokens if block.children):
        for opening, name, closing in zip(tokens, tokens[1:], tokens[2:], strict=False):
            if opening.type == "strong_open" and opening.markup == closing.markup == "__" and " " not in name.content:
                for token in (opening, closing):
                    token.type, token.tag, token.nesting, token.content = "text", "", 0, "__"


def _break_cells(state: StateCore) -> None:
    for cell, inline in pairwise(state.tokens):
        if cell.type in ("td_open", "th_open") and CELL_BREAK in inline.content:
            inline.children = [each for token in inline.children or () for each in _lines(token)]


def _lines(token: Token) -> list[Token]:
    if token.type != "text":
        return [token]
    lines = token.content.split(CELL_BREAK)
    return [each for line in lines for each in (Token("hardbreak", "br", 0), token.copy(content=line))][1:]


def _list(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Start an outermost list only after a blank line, so that a wrapped sentence does not become one."""
    is_in_sentence = silent and state.parentType == "paragraph" and state.listIndent < 0
    return not is_in_sentence and list_block(state, start, end, silent)


def _keep_numbers(state: StateCore) -> None:
    """Paragraphs that start with "2." and "5." are not the second and third of a list."""
    tokens: list[Token] = []
    due: dict[int, int] = {}
    for token in state.tokens:
        if token.type == "list_item_open" and token.info:
            number = int(token.info)
            if tokens[-1].type == "list_item_close" and number != due[token.level]:
                tokens += [
                    Token("ordered_list_close", "ol", -1),
                    Token("ordered_list_open", "ol", 1, {"start": number}),
                ]
            due[token.level] = number + 1
        tokens.append(token)
    state.tokens = tokens


def _escape(state: StateInline, silent: bool) -> bool:
    """A backslash is an escape only where the converter writes one: before a sign that would start a block."""
    if state.src[state.pos] != "\\":
        return False
    starts = (state.src.rfind("\n", max(0, state.pos - 200), state.pos) + 1, state.pos - 1)
    if not any((found := _ESCAPE.match(state.src, start)) and found.end() == state.pos + 1 for start in starts):
        return False
    signs = _SIGNS.match(state.src, state.pos + 1)
    assert signs
    state.pending += "" if silent else signs[0]
    state.pos = signs.end()
    return True


def _emphasis(state: StateInline, silent: bool) -> bool:
    found = state.src[state.pos] == "*" and not silent and EMPHASIS.match(state.src, state.pos)
    if not found:
        return False
    for tag in _TAGS[found[1]]:
        state.push(f"{tag}_open", tag, 1)
    limit = state.posMax
    state.pos, state.posMax = found.span(2)
    state.md.inline.tokenize(state)
    state.pos, state.posMax = found.end(), limit
    for tag in reversed(_TAGS[found[1]]):
        state.push(f"{tag}_close", tag, -1)
    return True
