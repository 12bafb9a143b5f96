"""What one robots.txt asks of this visitor."""

import re

from protego import Protego

_GROUP_NAME = re.compile(r"^[ \t]*user[- ]?agent[ \t]*:([^#\r\n]*)", re.IGNORECASE | re.MULTILINE)
# Every browser claims to be Mozilla, and an address to write to is not a name.
_NOT_A_NAME = re.compile(r"^mozilla/\S*|https?://[^\s;)]*|(?<![^\s;(])[^\s;(]*@[^\s;)]*")


def _is_addressed_to(group: str, names: str) -> bool:
    """Whether the group's name, without its version, is a word in `names`. `mybot` also matches `mybot-news`."""
    name, _, version = group.strip("*").partition("/")
    if not name or name not in names or version.strip("v0123456789."):
        return False
    return bool(re.search(rf"(?<![\w-]){re.escape(name)}(?![a-z0-9])", names))


class RobotsRules:
    """Every group that names kbstore or a part of the user agent is obeyed. If none does, the group `*` is."""

    def __init__(self, text: str, user_agent: str) -> None:
        self._parsed = Protego.parse(text)
        names = f"{_NOT_A_NAME.sub(' ', user_agent.lower())} kbstore"
        groups = {name.strip().lower() for name in _GROUP_NAME.findall("\n".join(text.splitlines()))}
        self._groups = [group for group in groups if _is_addressed_to(group, names)] or ["*"]
        self.sitemaps = list(self._parsed.sitemaps)
        self.crawl_delay = max(self._parsed.crawl_delay(group) or 0.0 for group in self._groups)

    def allows(self, url: str) -> bool:
        return all(self._parsed.can_fetch(url, group) for group in self._groups)
