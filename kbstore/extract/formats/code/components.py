"""The definitions in the scripts of a Vue or Svelte component."""

import re

from kbstore.core.content import Content, Mark, in_characters
from kbstore.extract.formats.code.javascript import JAVASCRIPT
from kbstore.extract.formats.code.languages import parser_for
from kbstore.extract.formats.reader import Body, Parsed

# An attribute may hold `>`, as in `generic="T extends Map<K, V>"`.
_SCRIPT = re.compile(
    rb"""<!--.*?(?:-->|\Z)|^[ \t]*+<script(?=[\s>])((?:[^<>"']|"[^"]*+"|'[^']*+')*+)(?<!/)>(.*?)(?:</script|\Z)""",
    re.DOTALL | re.MULTILINE,
)
_HAS_JSX = re.compile(rb"""\blang=["']?[jt]sx""")
# A component has one or two.
_MOST_SCRIPTS = 10


def read(body: Body) -> Parsed:
    text = body.text()
    data = text.encode()
    marks: list[Mark] = []
    for script in [each for each in _SCRIPT.finditer(data) if each[2]][:_MOST_SCRIPTS]:
        tree = parser_for("tsx" if _HAS_JSX.search(script[1]) else "typescript").parse(script[2])
        outline = JAVASCRIPT.outline(tree.root_node, script[2])
        marks += (mark._replace(offset=script.start(2) + mark.offset) for mark in outline)
    return Parsed(Content("code", text, outline=in_characters(data, marks)))
