"""The fitted numbers of the evidence strategy. `scripts/benchmark steer` writes their file."""

import json
from pathlib import Path
from typing import TypedDict

FILE = Path(__file__).with_name("weights.json")


class Weights(TypedDict):
    # The points of a link's features toward its page's holding the answer, and toward its leading there.
    holds: dict[str, float]
    leads: dict[str, float]
    # The points of "no known page holds the answer", which competes with the links.
    unseen: dict[str, float]
    # The points of the verdict's signals, in each layer of confidence.
    layers: dict[str, dict[str, float]]


WEIGHTS: Weights = json.loads(FILE.read_text())
