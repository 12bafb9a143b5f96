"""Conversion drops ids, spells out addresses and reflows code, so numbered markers ride through it in their place."""

import re

# Noncharacters, which Unicode keeps for such private use. A pair of one kind encloses a marker's code.
PLACE, HELD, BACKSLASH = _RESERVED = "\ufdd0\ufdd1\ufdd2"
_RESERVED_SPELLINGS = re.compile(r"&#(?:[xX]0*[fF][dD][dD][0-2](?![\da-fA-F])|0*6497[6-8](?!\d));?")


def without_reserved(html: str) -> str:
    """So that a page cannot forge a marker."""
    for character in "\0" + _RESERVED:
        html = html.replace(character, "") if character in html else html
    return _RESERVED_SPELLINGS.sub("\ufffd", html)


def number_in(code: str, count: int) -> int | None:
    return int(code) if code.isdecimal() and len(code) < 10 and int(code) < count else None
