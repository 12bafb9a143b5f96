"""Which Markdown a stored text is in: its author's, or the narrower one of `formats/converted.py`."""

import re
from itertools import pairwise
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, list_block
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from kbstore.extract.formats.converted import BLOCK_SIGN, CELL_BREAK, EMPHASIS
from kbstore.extract.formats.table import file_format
from kbstore.render.display import markdown_parser

_WRITTEN_IN_MARKDOWN = ("markdown", "mdx", "notebook", "json", "yaml")
_NEVER_CONVERTED_TO = ("code", "lheading", "reference", "link", "image", "autolink", "entity")
_ESCAPE = re.compile(rf"(?m)(?:^ *+\\(?={BLOCK_SIGN})|^ *+\d+\\(?=[.)](?!\S))| \\(?=#+\Z))")
_SIGNS = re.compile(r"(.)\1*")
_TAGS = {"*": ["em"], "**": ["strong"], "***": ["em", "strong"]}


def parser_for(location: str) -> MarkdownIt:
    """A page is taken to have been HTML unless its name says otherwise, since a crawl asks for that."""
    is_page = "://" in location
    name = file_format(urlsplit(location).path if is_page else location).name
    parser = markdown_parser()
    parser.core.ruler.after("inline", "cell_breaks", _break_cells)
    if name in ("html", "docx", "pdf") or (is_page and name not in _WRITTEN_IN_MARKDOWN):
        parser.disable(_NEVER_CONVERTED_TO)
        parser.block.ruler.at("list", _list, {"alt": ["paragraph", "blockquote"]})
        parser.inline.ruler.at("escape", _escape)
        parser.inline.ruler.at("emphasis", _emphasis)
        parser.core.ruler.push("own_numbers", _keep_numbers)
    return parser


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
    """Outside another list, one has a blank line above it. A wrapped sentence has none."""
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
