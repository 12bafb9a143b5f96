"""How common each word is in manuals and code at large. `scripts/benchmark fit` writes the table."""

import math
from collections.abc import Iterable
from functools import cache
from pathlib import Path

# Each line has a level, and then stems. One in about e ** (level / 2) chunks holds such a stem.
FILE = Path(__file__).with_name("usual_words.txt")
RAREST = 21


@cache
def levels() -> dict[str, int]:
    table: dict[str, int] = {}
    for level, *stems in map(str.split, FILE.read_text().splitlines()):
        table |= dict.fromkeys(stems, int(level))
    return table


def usual_shares(stems: Iterable[str]) -> list[float]:
    """The share of chunks that usually hold each."""
    return [math.exp(-levels().get(stem, RAREST) / 2) for stem in stems]
