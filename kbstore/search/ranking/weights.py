"""The fitted weights, and how common each word is in manuals and code. `scripts/benchmark fit` writes both files."""

import json
import math
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TypedDict

from kbstore.search.ranking.query import Form

# Each line has a level, and then stems. One in about e ** (level / 2) chunks holds such a stem.
USUAL_WORDS_FILE = Path(__file__).with_name("usual_words.txt")
RAREST = 21


@cache
def levels() -> dict[str, int]:
    table: dict[str, int] = {}
    for level, *stems in map(str.split, USUAL_WORDS_FILE.read_text().splitlines()):
        table |= dict.fromkeys(stems, int(level))
    return table


def usual_shares(stems: Iterable[str]) -> list[float]:
    """The share of chunks that usually hold each."""
    return [math.exp(-levels().get(stem, RAREST) / 2) for stem in stems]


FILE = Path(__file__).with_name("weights.json")


class Weights(TypedDict):
    # For each feature, its points under each form of query.
    scorer: dict[str, dict[Form, float]]
    sentence_model: dict[Form, float]
    # Two logistic models over the verdict's signals, the log odds that `related` needs of the first, and the
    # confidence that `answered` needs.
    on_topic: dict[str, float]
    answers: dict[str, float]
    least_on_topic: float
    least_answered: float


WEIGHTS: Weights = json.loads(FILE.read_text())
