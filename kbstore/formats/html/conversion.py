"""The steps from a page's main content to Markdown, in their order."""

from selectolax.lexbor import LexborNode

from kbstore.content import Content
from kbstore.formats.html import code, formulas, furniture, markdown, tabs, widgets
from kbstore.formats.html.nodes import Survey, children, element, rule
from kbstore.formats.html.sections import Sections
from kbstore.formats.html.verbatim import Verbatim

_TABLES = rule("table")


def convert(root: LexborNode, title: str, base: str | None, *, is_marked: bool) -> Content:
    """Changes the tree."""
    survey, verbatim, sections = Survey(root), Verbatim(), Sections()
    # These read scripts, inputs and drawings, which go next.
    formulas.hold_formulas(survey, verbatim)
    tabs.name_panels(survey)
    widgets.write_out(survey)
    furniture.drop_non_text(survey)
    numbered_tables = code.drop_gutters(survey)
    furniture.strip(survey, is_marked=is_marked)
    widgets.tidy_blocks(survey)
    sections.mark_entries(survey)
    layouts = [table for table in survey.select(_TABLES) if _is_layout(table)]
    code.hold_blocks(survey, code.find_blocks(survey, numbered_tables), verbatim)
    for table in layouts:
        _unwrap(table)
    sections.mark_headings(survey)
    return markdown.to_content(root.inner_html or "", sections.found, verbatim, title, base)


def _is_layout(table: LexborNode) -> bool:
    """A Markdown cell is one line, which would flatten the headings and code that such a table only positions."""
    if table.attrs.get("role") == "presentation":
        return True
    return not table.css_first("th") and bool(table.css_first("h1, h2, h3, pre"))


def _unwrap(table: LexborNode) -> None:
    if table.parent is None:
        return
    for group in children(table):
        for row in children(group) if group.tag in ("tbody", "thead", "tfoot") else ():
            for part in (*children(row), row):
                part.insert_after(element(table, "p", ""))
                part.unwrap(delete_empty=True)
        group.unwrap(delete_empty=True)
    table.unwrap()
