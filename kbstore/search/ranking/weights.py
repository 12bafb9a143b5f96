"""The fitted weights, and how common each word is in manuals and code. `scripts/benchmark fit` writes both files."""

import json
import math
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TypedDict

from kbstore.search.ranking.query import Form

# Each line has a level, and then stems. One in about e ** (level / 2) chunks holds such a stem.
WORD_FREQUENCIES_FILE = Path(__file__).with_name("word_frequencies.txt")
RAREST = 21


@cache
def rarity_levels() -> dict[str, int]:
    table: dict[str, int] = {}
    for level, *stems in map(str.split, WORD_FREQUENCIES_FILE.read_text().splitlines()):
        table |= dict.fromkeys(stems, int(level))
    return table


def background_frequencies(stems: Iterable[str]) -> list[float]:
    """Return for each stem the share of chunks that hold it in a typical manual."""
    return [math.exp(-rarity_levels().get(stem, RAREST) / 2) for stem in stems]


FILE = Path(__file__).with_name("weights.json")


class Weights(TypedDict):
    # For each feature, its points under each form of query.
    scorer: dict[str, dict[Form, float]]
    sentence_model: dict[Form, float]
    # The weights of two logistic models over `verdict.signals`.
    on_topic: dict[str, float]
    answers: dict[str, float]
    # The log odds of `on_topic` that `related` needs, and the confidence that `answered` needs.
    least_on_topic: float
    least_answered: float
    # The weights of `excerpts.chances.features`, for each value of `mode_of` there.
    excerpts: dict[str, dict[str, float]]


WEIGHTS: Weights = json.loads(FILE.read_text())
