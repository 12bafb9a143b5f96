"""The outline of reStructuredText, and of plain text that underlines its headings the same way."""

import re
from collections import Counter

from kbstore.core.content import Content, Mark, distinct_anchor
from kbstore.extract.formats.markdown import slug
from kbstore.extract.formats.reader import Body, Parsed

ADORNMENT = r"""[=\-~^"'`#*+_:.]"""
_HEADING_OR_ENTRY = re.compile(
    rf"""^(?:(?P<over>{ADORNMENT})(?P=over)++[ \t]*\n[ ]*)?(?P<title>[^\s].{{0,200}})\n
        (?P<underline>(?P<under>{ADORNMENT})(?P=under)++)[ \t]*$
      | ^(?P<indent>[ ]{{0,12}})\.\.[ ](?:\w+:)?
        (?:class|function|method|classmethod|staticmethod|attribute|property|data|exception|decorator|option|envvar)
        ::[ ]+(?P<entry>.+)""",
    re.MULTILINE | re.VERBOSE,
)
_ENTRY_LEVEL = 100


def is_heading(title: str, underline: str) -> bool:
    """A short line of signs is more often a doctest's `...`, a fence or the end of a string."""
    is_fence = underline[0] == "`" and len(underline) < max(4, len(title))
    is_long_enough = len(underline) >= min(len(title), 3 if underline[0] in "=-" else 4)
    return is_long_enough and not is_fence and any(map(str.isalnum, title))


def read(body: Body) -> Parsed:
    text = body.text()
    # A heading's level is the order in which its style of line first appeared.
    levels: dict[tuple[str | None, str], int] = {}
    used: Counter[str] = Counter()
    marks = []
    for match in _HEADING_OR_ENTRY.finditer(text):
        if match["entry"]:
            marks.append(Mark(match.start(), _ENTRY_LEVEL + len(match["indent"]), match["entry"].rstrip()))
        elif is_heading(match["title"].rstrip(), match["underline"]):
            level = levels.setdefault((match["over"], match["under"]), len(levels) + 1)
            title = re.sub(r":\w+:|`", "", match["title"]).strip()
            marks.append(Mark(match.start(), level, title, distinct_anchor(slug(title), used)))
    return Parsed(Content("doc", text, next((mark.title for mark in marks if mark.anchor), ""), marks))
