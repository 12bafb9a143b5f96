"""Undo the tables and lists that only position their content, and make a table of what is drawn as one."""

import re

from selectolax.lexbor import LexborNode

from kbstore.extract.formats.html import generators
from kbstore.extract.formats.html.nodes import Rule, Survey, attribute, children, element, outermost

_WRAPPERS = Rule(generators.LAYOUT)
_LINE_TABLES = Rule(generators.LINE_TABLES)
_GRIDS = Rule(generators.GRIDS)
_DEFINITIONS_IN_CELLS = Rule("td dl")
_DEFINITION_TAG = re.compile(r"(</?)d[ltd](?=[ >])")
_PARTS = {"tbody", "thead", "tfoot", "tr", "td", "li"}
_CELL_TAG = re.compile(r"</?(?:td|tbody)\b[^>]*>")


def find(survey: Survey, tables: list[LexborNode]) -> list[LexborNode]:
    """The elements that only position their content. Call this before blocks of code are replaced with markers."""
    for table in survey.select(_LINE_TABLES):
        lines = element(table, "div", "")
        lines.inner_html = _CELL_TAG.sub(" ", table.inner_html or "").replace("<tr", "<div").replace("</tr>", "</div>")
        table.replace_with(lines)
    for grid in survey.select(_GRIDS):
        _as_table(grid)
    return [*filter(_only_positions, tables), *survey.select(_WRAPPERS)]


def _only_positions(table: LexborNode) -> bool:
    """A table with no header that holds headings or blocks of code is layout, and Markdown cells cannot hold those."""
    if attribute(table, "role") == "presentation":
        return True
    return not table.css_first("th") and bool(table.css_first("h1, h2, h3, pre"))


def undo(wrappers: list[LexborNode]) -> None:
    pending = [node for node in wrappers if node.parent]
    while pending:
        node = pending.pop()
        pending += (child for child in children(node) if child.tag in _PARTS)
        node.insert_after(element(node, "p", ""))
        node.unwrap(delete_empty=True)


def break_definitions(survey: Survey) -> None:
    """In a cell, the converter would run terms and their definitions together."""
    for definitions in outermost(survey.select(_DEFINITIONS_IN_CELLS)):
        lines = element(definitions, "div", "")
        lines.inner_html = _DEFINITION_TAG.sub(r"\1div", definitions.inner_html or "")
        definitions.replace_with(lines)


def _as_table(grid: LexborNode) -> None:
    """Rewrite a CSS grid as a table. The number of its header cells gives its width."""
    cells = children(grid)
    width = sum("header" in attribute(cell, "class") for cell in cells)
    if width:
        tags = ["th"] * width + ["td"] * (len(cells) - width)
        marked = [f"<{tag}>{cell.inner_html}</{tag}>" for tag, cell in zip(tags, cells, strict=True)]
        rows = ("".join(marked[start : start + width]) for start in range(0, len(marked), width))
        grid.inner_html = f"<table><tr>{'<tr>'.join(rows)}</table>"
