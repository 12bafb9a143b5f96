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
    # Two logistic models over the verdict's signals, and the confidence that each verdict needs.
    on_topic: dict[str, float]
    answers: dict[str, float]
    least_related: float
    least_answered: float


WEIGHTS: Weights = json.loads(FILE.read_text())
