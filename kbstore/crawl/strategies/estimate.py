"""Estimates for one question which links are worth following, and whether the passages read so far answer it."""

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
from kbstore.crawl.strategies.link_table import Fact, LinkTable
from kbstore.crawl.strategies.mentions import Mention
from kbstore.crawl.strategies.passages import PassageIndex
from kbstore.search.ranking import verdict
from kbstore.search.ranking.answer_checks import matches_own_words, uncovered_names
from kbstore.search.ranking.lexicon import Floats
from kbstore.search.ranking.query import Query
from kbstore.search.ranking.scorer import Hit

_DEFAULTS = AdaptiveConfig()
_PART_INDEXED, _AMBIGUITY_WEIGHT = 0.2, 0.4
# A page is named after a subject if this much of a link's text is the subject, or its address holds this much of it.
_LEAST_NAME_MATCH = 0.9
# Many passages match a broad subject, so none stands out. A section named after it gets these points instead.
_DEFINITION_POINTS = 1.0
# Standing out among many passages says more than among few. So that a small site can still answer, it counts as
# having this many, and scores count as spread at least this widely.
_FEWEST_PASSAGES, _USUAL_SPREAD = 300, 1.5

FILE = Path(__file__).with_name("weights.json")


class Weights(TypedDict):
    """The fitted weights of the evidence strategy, which `scripts/benchmark steer` writes."""

    # The weights of a link's features in two models: its page holds the answer, and it is on the path to the answer.
    answer: dict[str, float]
    path: dict[str, float]
    # The weights for "no known page holds the answer", which competes with the links in the first model.
    no_known_page: dict[str, float]
    # The weights of the verdict's signals, in each layer of confidence.
    layers: dict[str, dict[str, float]]


WEIGHTS: Weights = json.loads(FILE.read_text())


def _points(weights: Mapping[str, float], features: Features) -> Floats:
    """Sum the weighted features, and round the result so that floating-point error never decides the order."""
    return np.round(sum(weights[name] * values.astype(np.float64) for name, values in features.items()), 4)


class Estimate:
    def __init__(self, wordings: Mapping[int, Query], table: LinkTable, passages: PassageIndex, is_open: Flags) -> None:
        """`wordings` are keyed by their columns in the link table, and the first is the question."""
        self._table, self._is_open = table, is_open
        # Column 0 is the whole question. Any other estimate is for one subject of a comparison.
        defining = [] if 0 in wordings else passages.definitions(*wordings.values())
        self.ranking = ranking = passages.rank(list(wordings.values()), defining)
        self.definition = next((hit for hit in ranking.hits if hit.chunk.id in defining), None)
        numbers, shares = list(wordings), np.array(ranking.shares, np.float32)
        weights = link_features.term_weights(table, ranking, numbers)
        self._term_weights = weights @ shares
        self._matching = link_features.matching(table, weights, numbers, shares, is_open)
        match = (self._matching["mention"] + self._matching["mention_meaning"]) / 2
        self.features = (
            self._matching
            | link_features.term_mix(table, self._term_weights)
            | link_features.priors(table, ranking)
            | link_features.neighbourhood(table, ranking, passages, match)
        )
        self.crawl_features = {
            "constant": 1.0,
            "pages": math.log(max(1, table.page_count)) / 3,
            "indexed": float(self.features["is_indexed"][is_open].sum() / max(1, is_open.sum())),
            "contents": float(table.contents_count > 0),
            "is_name": float(ranking.wordings[0].query.form == "name"),
        }
        # For each open page: the chance that it holds the answer, and that it is the best way there.
        elsewhere = verdict.weighted_sum(WEIGHTS["no_known_page"], self.crawl_features)
        self.answer_chance = _softmax(_points(WEIGHTS["answer"], self.features), is_open, elsewhere)
        self.path_chance = _softmax(_points(WEIGHTS["path"], self.features), is_open, -np.inf)
        # A page that a search index covers leads to nothing that the index has not shown.
        self.path_chance *= 1 - self.features["is_indexed"]
        # The chance that one of the best few links is the answer.
        in_best_three = float(np.sort(self.answer_chance)[-3:].sum())
        # A path to other pages is needed fully if no known page holds the answer, and partly if many might.
        known = float(self.answer_chance.sum())
        self.path_need = 1 - known + _AMBIGUITY_WEIGHT * (known - in_best_three)
        # If a search index covers only part of the site, its best match is still worth reading. Pages that were read
        # count as rivals, or else the index of a manual on another subject would offer a new best match every round.
        in_index = self.features["search_index"]
        is_best = (in_index / in_index.max(initial=0.1)) ** 8 * is_open
        self.answer_chance = np.maximum(
            self.answer_chance, _PART_INDEXED * (1 - self.crawl_features["indexed"]) ** 4 * in_index * is_best
        )

    @cached_property
    def match(self) -> Floats:
        """The points that each page gets from its mentions and address, whether or not it has been read."""
        return _points(WEIGHTS["answer"], self._matching)

    @property
    def main_passage(self) -> Hit | None:
        return self.definition or next(iter(self.ranking.hits), None)

    def subject_pages(self, count: int) -> list[int]:
        """Find the `count` best pages that are named after the question, and return those that are still unread."""
        features, is_read = self.features, self._table.facts.values[:, Fact.READ] > 0
        is_own = (np.maximum(features["named"], features["address"]) >= _LEAST_NAME_MATCH) & (self._is_open | is_read)
        rows = np.flatnonzero(is_own & (features["listing"] + features["changelog"] == 0))
        best = rows[np.argsort(-self.match[rows], kind="stable")[:count]]
        unread: list[int] = best[self._is_open[best]].tolist()
        return unread

    @cached_property
    def signals(self) -> dict[str, float]:
        """The signals of `ask`'s verdict, and some that say whether an unread page may have a better passage."""
        hits, table = self.ranking.hits, self._table
        row = table.row_of[hits[0].location]
        rivals = self.match[self._is_open & (table.facts.values[:, Fact.LISTING] == 0)].max(initial=-np.inf)
        of_ask = verdict.signals(self.ranking)
        return of_ask | {
            **{f"best_{name}": value for name, value in hits[0].features.items()},
            "best_score": hits[0].score / 20,
            "wide_spread": max(0.0, of_ask["spread"] - _USUAL_SPREAD),
            "passages_read": math.log(max(1, self.ranking.size.chunks / _FEWEST_PASSAGES)) / 10,
            "page_margin": float(np.clip(self.match[row] - rivals, -6, 4)) / 4,
            "page_front": float(table.facts.values[row, Fact.FRONT_PAGE]),
        }

    def confidence(self, config: AdaptiveConfig) -> dict[str, float]:
        """Return the confidence and its three layers. Their log odds add up, scaled by the config's weights."""
        if not self.ranking.hits:
            return dict.fromkeys([*WEIGHTS["layers"], "confidence"], 0.0)
        found, total = {}, 0.0
        for layer, weights in WEIGHTS["layers"].items():
            points = verdict.weighted_sum(weights, self.signals)
            points += _DEFINITION_POINTS * (layer == "coverage" and self.definition is not None)
            found[layer] = verdict.sigmoid(points)
            total += points * getattr(config, f"{layer}_weight") / getattr(_DEFAULTS, f"{layer}_weight")
        return found | {
            "confidence": verdict.sigmoid(total) * (1 if self._is_supported else verdict.UNSUPPORTED_FACTOR)
        }

    @cached_property
    def _is_supported(self) -> bool:
        # In the tuning digests, the strict check turned down right answers and no wrong ones.
        return self.definition is not None or (
            matches_own_words(self.ranking, is_strict=False) and not uncovered_names(self.ranking)
        )

    @property
    def unknown_words(self) -> tuple[int, float]:
        """The number of the question's plain words that are in no passage, link or map, and their share of it."""
        table, question = self._table, self.ranking.wordings[0]
        known = np.maximum(table.terms_held.values.max(axis=0), table.indexed.values.max(axis=0)) > 0.7
        unread = (term for term, count in zip(question.terms, question.frequencies, strict=True) if not count)
        columns = [table.matcher.columns.get(term.stem) for term in unread if not term.is_symbol]
        unknown = [column for column in columns if column is not None and not known[column]]
        return len(unknown), float(self._term_weights[unknown].sum())

    def best_mentions(self, rows: Sequence[int]) -> dict[int, Mention]:
        """Give the best mention of each of these pages, leaving out those with no mention that holds a term."""
        table = self._table
        owners = table.mention_facts.values[:, 0].astype(np.int64)
        own = np.flatnonzero(np.isin(owners, rows))
        ordered = own[np.argsort(np.round(table.in_mentions.values[own] @ self._term_weights, 4), kind="stable")]
        return {int(owners[at]): table.matching[at] for at in ordered.tolist()}


def _softmax(points: Floats, is_open: Flags, other: float) -> Floats:
    """Compute a softmax over the open pages and one other possibility, which has `other` points."""
    if not is_open.any():
        return np.zeros(len(points), np.float32)
    top = max(points[is_open].max(), other)
    odds = np.exp(np.where(is_open, points - top, -np.inf))
    chances: Floats = odds / (odds.sum() + np.exp(other - top))
    return chances
