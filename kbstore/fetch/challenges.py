"""Recognise the page that a site shows in place of its content to check that the visitor is a browser."""

import re

from kbstore.core.values import Page

_LONGEST_CHALLENGE = 600
_CHALLENGE = re.compile(
    r"(?:please|you must|you need to) (?:enable|allow|turn on) (?:javascript and )?cookies"
    r"|enable (?:javascript and )?cookies to continue|cookies (?:must be enabled|are (?:disabled|required))"
    r"|checking (?:your browser|if the site connection)|(?:verify|confirm)(?:ing)?(?: that)? you(?:'re| are) (?:a )?"
    r"(?:human|not a (?:ro)?bot)",
    re.IGNORECASE,
)


def is_challenge(page: Page) -> bool:
    """A challenge is short and has no code, unlike a manual that quotes one."""
    if len(page.document.chunks) > 3:
        return False
    text = page.content
    return len(text) < _LONGEST_CHALLENGE and "`" not in text and bool(_CHALLENGE.search(text))
