"""The inline markup of text that was converted to Markdown, on which the converter and the renderers agree.

Such text escapes nothing within a line, so that names, paths and patterns read as the source has them. Its markup is
therefore less than Markdown's: code, struck words, emphasis around whole words, and `<br>` in a table's cell.
"""

import re

CODE = re.compile(r"(?<!`)(`++)(?s:.+?)(?<!`)\1(?!`)")
# Dashes, curly quotes and the scripts that have no spaces all lie above U+2000. The converter's markers are left out.
_WORD_EDGES = r"\u2000-\ufdcf\ufdf0-\U0010ffff"
_WORD_START = rf"""(?<![^\s(\["'>\-{_WORD_EDGES}])|(?<=\*/)"""
_WORD_END = rf"""(?![^\s)\]"'<^/\-{_WORD_EDGES}])|(?=[.,;:!?](?![A-Za-z0-9]))"""
# Not the asterisks of `2*3*4`, `*.py`, `count(*)` or `"*"`.
EMPHASIS = re.compile(
    rf"""(?:{_WORD_START}|(?<!\*)(?=\*++`))(\*{{1,3}})(?![\s*).,\]]|["'’”](?!\w))"""
    rf"((?:`[^`]*+`|[^*`])++)(?<![\s(])\1(?:{_WORD_END}|(?<=`\*)(?!\*)|(?<=`\*\*)(?!\*))"
)
CELL_BREAK = "<br>"
# What opens a block at the start of a line. Only there does a backslash escape it.
BLOCK_SIGN = r"(?:[-+*]|#{1,6})(?!\S)|>|(?:-{3,}|\*{3,}|_{3,}|=+)(?= *(?:\n|\Z))|`{3,}|~{3,}"
