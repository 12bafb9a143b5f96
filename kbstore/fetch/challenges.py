"""Recognise the page that a site shows in place of its content to check that the visitor is a browser."""

import re
from collections.abc import Mapping

from kbstore.core.urls import origin_of
from kbstore.core.values import Page

IS_CHALLENGE = (
    "the site answers with a challenge for browsers, which kbstore does not solve; ask its owner to let kbstore in, "
    "or `snapshot` the manual's repository or package"
)
# The headers by which Cloudflare, Vercel and AWS mark a challenge.
_CHALLENGE_HEADERS = ("cf-mitigated", "x-vercel-mitigated", "x-amzn-waf-action")
_LONGEST_CHALLENGE = 600
# A page that links on into its site is likelier to be about cookies, unless it says hardly anything else.
_LONGEST_WITH_MENU = 150
_LINKS_OF_A_MENU = 3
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
    if len(text) >= _LONGEST_CHALLENGE or "`" in text or not _CHALLENGE.search(text):
        return False
    own_links = sum(origin_of(link.url) == origin_of(page.url) for link in page.links)
    return len(text) < _LONGEST_WITH_MENU or own_links < _LINKS_OF_A_MENU
