"""The steps from a page's main content to Markdown, in their order."""

from selectolax.lexbor import LexborNode

from kbstore.core.content import Content
from kbstore.core.steps import Steps
from kbstore.extract.formats.html import boilerplate, code, formulas, layout, markdown, tabs, widgets
from kbstore.extract.formats.html.nodes import Rule, Survey
from kbstore.extract.formats.html.sections import Sections
from kbstore.extract.formats.html.verbatim import Verbatim

_TABLES = Rule("table")


def convert(root: LexborNode, title: str, base: str | None, *, is_marked: bool) -> Steps[Content]:
    """Convert `root`, whose tree is changed in the process."""
    survey, verbatim, sections = Survey(root), Verbatim(), Sections()
    yield
    # These three read scripts, inputs and drawings, so they run before those are dropped.
    formulas.hold_formulas(survey, verbatim)
    tabs.name_panels(survey)
    widgets.write_out(survey)
    boilerplate.drop_non_text(survey)
    numbered_tables = code.drop_gutters(survey)
    boilerplate.strip(survey, is_marked=is_marked)
    widgets.tidy_blocks(survey)
    sections.mark_entries(survey)
    tables = survey.select(_TABLES)
    numbered_tables += code.drop_unnamed_gutters(tables)
    positioning = layout.find(survey, tables)
    code.hold_blocks(survey, code.find_blocks(survey, numbered_tables), verbatim)
    layout.undo(positioning)
    layout.break_definitions(survey)
    sections.mark_headings(survey)
    yield
    return (yield from markdown.to_content(root.inner_html or "", sections.found, verbatim, title, base))
