"""The outline of reStructuredText, and of plain text that underlines its headings the same way."""

import re

from kbstore.content import Content, Mark
from kbstore.formats.markdown import slug
from kbstore.formats.reader import Body, Parsed

_HEADING_OR_ENTRY = re.compile(
    r"""^(?:(?P<over>[=\-~^"'`#*+_:.])(?P=over){2,}\n[ ]*)?(?P<title>[^\s].{0,200})\n
        (?P<under>[=\-~^"'`#*+_:.])(?P=under){2,}[ \t]*$
      | ^(?P<indent>[ ]{0,12})\.\.[ ](?:\w+:)?
        (?:class|function|method|classmethod|staticmethod|attribute|property|data|exception|decorator|option|envvar)
        ::[ ]+(?P<entry>.+)""",
    re.MULTILINE | re.VERBOSE,
)
_ENTRY_LEVEL = 100


def read(body: Body) -> Parsed:
    text = body.text()
    styles: list[tuple[str | None, str]] = []
    marks = []
    for match in _HEADING_OR_ENTRY.finditer(text):
        if match["entry"]:
            marks.append(Mark(match.start(), _ENTRY_LEVEL + len(match["indent"]), match["entry"]))
        elif any(map(str.isalnum, match["title"])) and match["under"] != "`":
            # A heading's level is the order in which its style of line first appeared.
            style = (match["over"], match["under"])
            if style not in styles:
                styles.append(style)
            title = re.sub(r":\w+:|`", "", match["title"]).strip()
            marks.append(Mark(match.start(), styles.index(style) + 1, title, slug(title)))
    return Parsed(Content("doc", text, next((mark.title for mark in marks if mark.anchor), ""), marks))
