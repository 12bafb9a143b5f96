"""What a heading or an address says about the text under it."""

import re
from functools import lru_cache

from kbstore.values import HEADING_SEPARATOR

CHANGELOG = re.compile(
    r"release[ _-]?notes|change[ _-]?logs?\b|what[’']?s[ _-]?new|\brelease[ _-]v?\d"
    r"|\b(?:release|change|version) history|更新日志|发行说明"
    r"|^(?:changes|news|history)(?: >|$)|(?:^|/)(?:changes|news|releases|relnotes)(?:[./]|$)",
    re.IGNORECASE,
)
_DECLARATION = re.compile(r"[\w.:-]+(?= ?[(=<])|[\w.:-]+$")
_NOT_A_LETTER = re.compile(r"[\W_]+")


def squeezed(name: str) -> str:
    """Equal for `maybeDeferred`, `maybe_deferred` and `maybe deferred`."""
    return _NOT_A_LETTER.sub("", name).lower()


def defined_names(heading: str, is_code: bool) -> list[str]:
    """The ways to name what a section defines, squeezed: `a.b.c` gives c, bc and abc."""
    steps = heading.split(HEADING_SEPARATOR)
    declared = None if is_code else _DECLARATION.search(steps[-1])
    pieces = re.split(r"[.:]+", ".".join(steps) if is_code else declared[0] if declared else "")
    return [squeezed("".join(pieces[at:])) for at in range(len(pieces))] + [squeezed(steps[-1])]


@lru_cache(maxsize=10_000)
def _names_changes(title: str) -> bool:
    return bool(CHANGELOG.search(title[:80]))


def is_changelog(heading: str) -> bool:
    """By the document's title and its main section's."""
    return any(map(_names_changes, heading.split(HEADING_SEPARATOR, 2)[:2]))
