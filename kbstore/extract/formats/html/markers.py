"""Conversion drops ids, spells out addresses and reflows code, so numbered markers ride through it in their place."""

import re

# Noncharacters, which Unicode keeps for such private use. A pair of `PLACE` or of `HELD` encloses a marker's code.
# The others stand for a sign of the page's own.
PLACE, HELD, BACKSLASH, STAR, BACKTICK, TILDE, ANGLE = _RESERVED = "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4\ufdd5\ufdd6"
_RESERVED_SPELLINGS = re.compile(r"&#(?:[xX]0*[fF][dD][dD][0-6](?![\da-fA-F])|0*649(?:7[6-9]|8[0-2])(?!\d));?")


def without_reserved(html: str) -> str:
    """So that a page cannot forge a marker."""
    for character in "\0" + _RESERVED:
        html = html.replace(character, "") if character in html else html
    return _RESERVED_SPELLINGS.sub("\ufffd", html)


def number_in(code: str, count: int) -> int | None:
    return int(code) if code.isdecimal() and len(code) < 10 and int(code) < count else None
