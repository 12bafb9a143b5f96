"""What a heading or an address says about the text under it."""

import re
from functools import lru_cache

from kbstore.values import HEADING_SEPARATOR

CHANGELOG = re.compile(
    r"release[ _-]?notes|change[ _-]?logs?\b|what[’']?s[ _-]?new|\brelease[ _-]v?\d"
    r"|\b(?:release|change|version) history|更新日志|发行说明"
    r"|^(?:changes|news|history)(?: >|$)|(?:^|/)(?:changes|news|releases|relnotes)(?:[./]|$)"
    r"|(?:^|/)history\.(?:md|rst|txt)$",
    re.IGNORECASE,
)


@lru_cache(maxsize=10_000)
def _names_changes(title: str) -> bool:
    return bool(CHANGELOG.search(title[:80]))


def is_changelog(heading: str) -> bool:
    """By the document's title and its main section's."""
    return any(map(_names_changes, heading.split(HEADING_SEPARATOR, 2)[:2]))
