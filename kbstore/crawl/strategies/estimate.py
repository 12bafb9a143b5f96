"""How one question stands: its best passages, what each link promises, and how sure it is that they answer.

The fitted numbers of the evidence strategy. `scripts/benchmark steer` writes their file.
"""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypedDict

import numpy as np

from kbstore.core.config import AdaptiveConfig
from kbstore.crawl.strategies import link_features
from kbstore.crawl.strategies.link_features import Features, Flags
from kbstore.crawl.strategies.link_table import Fact, LeadBoard
from kbstore.crawl.strategies.mentions import Mention
from kbstore.crawl.strategies.passages import PassageLog
from kbstore.search.ranking import verdict
from kbstore.search.ranking.answer_checks import has_own_evidence, uncovered_names
from kbstore.search.ranking.lexicon import Floats
from kbstore.search.ranking.query import Query
from kbstore.search.ranking.scorer import Hit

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


_USUAL = AdaptiveConfig()
_PART_INDEXED, _LOST_IN_A_CROWD = 0.2, 0.4
# A page is a subject's own if this much of its name is the subject, or its address holds this much of the subject.
_OWN_NAME = 0.9
# Many passages speak of a broad subject, so none stands out. That one is named after it makes up for this.
_DEFINITION_POINTS = 1.0


def _points(weights: Mapping[str, float], features: Features) -> Floats:
    """Rounded, so that the last bits of a sum never decide the order."""
    return np.round(sum(weights[name] * values.astype(np.float64) for name, values in features.items()), 4)


class Outlook:
    def __init__(self, wordings: Mapping[int, Query], board: LeadBoard, passages: PassageLog, is_open: Flags) -> None:
        """`wordings` are by their number on the board, and the question is the first."""
        self._board, self._is_open = board, is_open
        # The question is number 0. Any other aim is one of its parts, which is a subject.
        defining = [] if 0 in wordings else passages.definitions(*wordings.values())
        self.ranking = ranking = passages.rank(list(wordings.values()), defining)
        self.definition = next((hit for hit in ranking.hits if hit.chunk.id in defining), None)
        numbers, shares = list(wordings), np.array(ranking.shares, np.float32)
        weights = link_features.term_weights(board, ranking, numbers)
        self._term_weights = weights @ shares
        self._matching = link_features.matching(board, weights, numbers, shares, is_open)
        match = (self._matching["mention"] + self._matching["mention_meaning"]) / 2
        self.features = (
            self._matching
            | link_features.lineage(board, self._term_weights, is_open)
            | link_features.repetition(board, self._term_weights)
            | link_features.standing(board, ranking)
            | link_features.branch(board, ranking, passages, match)
        )
        self.unseen = {
            "constant": 1.0,
            "pages": math.log(max(1, board.page_count)) / 3,
            "indexed": float(self.features["is_indexed"][is_open].sum() / max(1, is_open.sum())),
            "contents": float(board.contents_count > 0),
            "is_name": float(ranking.wordings[0].query.form == "name"),
        }
        # For each open page: the chance that it holds the answer, and that it is the best way there.
        unseen = sum(weight * self.unseen[name] for name, weight in WEIGHTS["unseen"].items())
        self.holds = _chances(_points(WEIGHTS["holds"], self.features), is_open, unseen)
        self.leads = _chances(_points(WEIGHTS["leads"], self.features), is_open, -np.inf)
        # A search index has said all that its pages could lead to.
        self.leads *= 1 - self.features["is_indexed"]
        # The chance that one of the best few links is the answer.
        promise = float(np.sort(self.holds)[-3:].sum())
        # How much a way to other pages is needed: fully if the answer is out of sight, less if it is one of many.
        in_sight = float(self.holds.sum())
        self.need = 1 - in_sight + _LOST_IN_A_CROWD * (in_sight - promise)
        # An index of only a part of the site says nothing against the rest, but its best match is worth a look.
        in_index = self.features["search_index"] * np.minimum(1, self.features["search_index_beside_best"]) ** 4
        self.holds = np.maximum(self.holds, _PART_INDEXED * (1 - self.unseen["indexed"]) ** 4 * in_index * is_open)

    @cached_property
    def match(self) -> Floats:
        """The points that each page has from what is said of it, whether or not it is open."""
        return _points(WEIGHTS["holds"], self._matching)

    @property
    def main_passage(self) -> Hit | None:
        return self.definition or next(iter(self.ranking.hits), None)

    def own_pages(self, count: int) -> list[int]:
        """Of the best few pages that are named after the question, those that are still to be read."""
        features, is_read = self.features, self._board.facts.values[:, Fact.READ] > 0
        is_own = (np.maximum(features["named"], features["address"]) >= _OWN_NAME) & (self._is_open | is_read)
        rows = np.flatnonzero(is_own & (features["listing"] + features["changelog"] == 0))
        best = rows[np.argsort(-self.match[rows], kind="stable")[:count]]
        unread: list[int] = best[self._is_open[best]].tolist()
        return unread

    @cached_property
    def signals(self) -> dict[str, float]:
        """Those of `ask`, and those that tell whether a better passage lies on a page not yet read."""
        hits, board = self.ranking.hits, self._board
        row = board.row_of[hits[0].location]
        rivals = self.match[self._is_open & (board.facts.values[:, Fact.LISTING] == 0)].max(initial=-np.inf)
        return verdict.signals(self.ranking) | {
            **{f"best_{name}": value for name, value in hits[0].features.items()},
            "best_score": hits[0].score / 20,
            "page_margin": float(np.clip(self.match[row] - rivals, -6, 4)) / 4,
            "page_front": float(board.facts.values[row, Fact.FRONT_PAGE]),
        }

    def confidence(self, config: AdaptiveConfig) -> dict[str, float]:
        """With its three layers. Their odds multiply, and the config's weights shift how much each counts."""
        if not self.ranking.hits:
            return dict.fromkeys([*WEIGHTS["layers"], "confidence"], 0.0)
        found, total = {}, 0.0
        for layer, weights in WEIGHTS["layers"].items():
            points = sum(weight * self.signals[name] for name, weight in weights.items())
            points += _DEFINITION_POINTS * (layer == "coverage" and self.definition is not None)
            found[layer] = _chance(points)
            total += points * getattr(config, f"{layer}_weight") / getattr(_USUAL, f"{layer}_weight")
        return found | {"confidence": _chance(total) * (1 if self._is_grounded else verdict.UNGROUNDED)}

    @cached_property
    def _is_grounded(self) -> bool:
        return self.definition is not None or (has_own_evidence(self.ranking) and not uncovered_names(self.ranking))

    @property
    def unknown_words(self) -> tuple[int, float]:
        """How many of the question's plain words are in no passage, link or map, and their share of it."""
        board, question = self._board, self.ranking.wordings[0]
        known = np.maximum(board.terms_held.values.max(axis=0), board.indexed.values.max(axis=0)) > 0.7
        unread = (term for term, count in zip(question.terms, question.frequencies, strict=True) if not count)
        columns = [board.yardstick.columns.get(term.stem) for term in unread if not term.is_symbol]
        unknown = [column for column in columns if column is not None and not known[column]]
        return len(unknown), float(self._term_weights[unknown].sum())

    def best_mentions(self, rows: Sequence[int]) -> dict[int, Mention]:
        """For those of some pages that have one which holds a term."""
        board = self._board
        owners = board.places.values[:, 0].astype(np.int64)
        own = np.flatnonzero(np.isin(owners, rows))
        ordered = own[np.argsort(np.round(board.in_mentions.values[own] @ self._term_weights, 4), kind="stable")]
        return {int(owners[at]): board.matching[at] for at in ordered.tolist()}


def _chance(points: float) -> float:
    return (1 + math.tanh(points / 2)) / 2


def _chances(points: Floats, is_open: Flags, other: float) -> Floats:
    """A softmax over the open pages and one other possibility."""
    if not is_open.any():
        return np.zeros(len(points), np.float32)
    top = max(points[is_open].max(), other)
    odds = np.exp(np.where(is_open, points - top, -np.inf))
    chances: Floats = odds / (odds.sum() + np.exp(other - top))
    return chances
