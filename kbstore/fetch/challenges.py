"""Recognise the page that a site shows in place of its content to check that the visitor is a browser."""

import re
from collections.abc import Mapping

from kbstore.core.values import Page

IS_CHALLENGE = (
    "the site answers with a challenge for browsers, which kbstore does not solve; ask its owner to let kbstore in, "
    "or `snapshot` the manual's repository or package"
)
# The headers by which Cloudflare, Vercel and AWS mark a challenge.
_CHALLENGE_HEADERS = ("cf-mitigated", "x-vercel-mitigated", "x-amzn-waf-action")
_LONGEST_CHALLENGE = 600
_CHALLENGE = re.compile(
    r"(?:please|you must|you need to) (?:enable|allow|turn on) (?:javascript and )?cookies"
    r"|enable (?:javascript and )?cookies to continue|cookies (?:must be enabled|are (?:disabled|required))"
    r"|checking (?:your browser|if the site connection)|(?:verify|confirm)(?:ing)?(?: that)? you(?:'re| are) (?:a )?"
    r"(?:human|not a (?:ro)?bot)",
    re.IGNORECASE,
)


def declares_challenge(headers: Mapping[str, str]) -> bool:
    return any(headers.get(name, "").lower() in ("challenge", "captcha") for name in _CHALLENGE_HEADERS)


def is_challenge(page: Page) -> bool:
    """A challenge is short and has no code, unlike a manual that quotes one."""
    if len(page.document.chunks) > 3:
        return False
    text = page.content
    return len(text) < _LONGEST_CHALLENGE and "`" not in text and bool(_CHALLENGE.search(text))
