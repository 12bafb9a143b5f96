"""Answers that claim success, but are not the page that was asked for."""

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
_NOT_THE_PAGE = {202: "it is still being prepared, or is a challenge", 204: "it is empty", 206: "it is only a part"}


def status_failure(status: int) -> str | None:
    """For a status from 200 to 299."""
    return None if status in (200, 203) else f"HTTP {status}: {_NOT_THE_PAGE.get(status, 'it is not a page')}"


def is_challenge(page: Page) -> bool:
    """A short page that asks for a browser. A manual that quotes such a line has code or more to say."""
    if len(page.document.chunks) > 3:
        return False
    text = page.content
    return len(text) < _LONGEST_CHALLENGE and "`" not in text and bool(_CHALLENGE.search(text))
