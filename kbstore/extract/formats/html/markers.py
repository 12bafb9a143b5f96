"""Markers that stand in for headings, links and code while a page is converted to Markdown.

The converter would drop ids, write out addresses and reflow code. A numbered marker passes through it unchanged.
"""

import re

from kbstore.core.text import without_characters

# These are noncharacters, which Unicode keeps for internal use. A pair of `PLACE` encloses the code of a heading or a
# link, and a pair of `HELD` that of verbatim text. The others stand for signs that the page's author wrote.
PLACE, HELD, BACKSLASH, STAR, BACKTICK, TILDE, ANGLE = _RESERVED = "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4\ufdd5\ufdd6"
_RESERVED_SPELLINGS = re.compile(r"&#(?:[xX]0*[fF][dD][dD][0-6](?![\da-fA-F])|0*649(?:7[6-9]|8[0-2])(?!\d));?")


def without_reserved(html: str) -> str:
    """Remove the reserved characters, so that a page cannot forge a marker."""
    return _RESERVED_SPELLINGS.sub("\ufffd", without_characters(html, "\0" + _RESERVED))


def number_in(code: str, count: int) -> int | None:
    return int(code) if code.isdecimal() and len(code) < 10 and int(code) < count else None
