"""The fitted numbers. `scripts/benchmark fit` writes their file."""

import json
from pathlib import Path
from typing import TypedDict

from kbstore.analysis.query import Form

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
