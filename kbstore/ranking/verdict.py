"""The one verdict: whether a question is on the subject of what was searched, and whether the best hits answer it."""

import math
import re
from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

import numpy as np

from kbstore.analysis.terms import parts
from kbstore.ranking.lexicon import look_up
from kbstore.ranking.matches import Matches
from kbstore.ranking.scorer import Ranking
from kbstore.ranking.weights import WEIGHTS
from kbstore.values import Verdict

# About as many hits as fill 3,000 characters.
_SHOWN = 3
# A sentence model that is this sure has seen something that words cannot show.
_CLOSE_MEANING = 0.5


class Judgement(NamedTuple):
    verdict: Verdict
    # The chance that the first few hits hold the answer.
    confidence: float
    # The question's telling words that nothing searched holds.
    missing_words: list[str]


def judge(ranking: Ranking) -> Judgement:
    missing = _missing_words(ranking.wordings[0]) if ranking.wordings else []
    if not ranking.hits:
        return Judgement("not_found", 0.0, missing)
    confidence = confidence_of(signals(ranking))
    best = ranking.hits[0].features
    if "sentence_model" in best and (best["sentence_model"] >= _CLOSE_MEANING or not best["coverage"]):
        confidence = max(confidence, WEIGHTS["least_related"])
    if confidence < WEIGHTS["least_related"]:
        return Judgement("not_found", confidence, missing)
    return Judgement("answered" if confidence >= WEIGHTS["least_answered"] else "related", confidence, missing)


def confidence_of(found: Mapping[str, float]) -> float:
    return round(_chance(WEIGHTS["on_topic"], found) * _chance(WEIGHTS["answers"], found), 3)


def _chance(weights: Mapping[str, float], values: Mapping[str, float]) -> float:
    return (1 + math.tanh(sum(weight * values[name] for name, weight in weights.items()) / 2)) / 2


def signals(ranking: Ranking) -> dict[str, float]:
    """An answer stands out from the other hits. A subject's own questions have many hits that are near in meaning."""
    hits, question = ranking.hits, ranking.wordings[0]
    # Without a sentence model's part, so that one calibration serves with and without it.
    scores = np.array([hit.score - hit.parts.get("sentence_model", 0) for hit in hits])
    odds = np.exp(scores - scores.max())
    of_terms = ranking.shares @ np.array([_term_signals(matches, ranking.size.chunks) for matches in ranking.wordings])
    return {
        "constant": 1.0,
        **{f"is_{form}": float(question.query.form == form) for form in ("name", "keywords", "pasted")},
        "size": math.log(ranking.size.chunks) / 10,
        "other_wordings": 1 - ranking.shares[0],
        "lead": float(odds[:_SHOWN].sum() / odds.sum()),
        "spread": min(float(np.sort(scores)[-20:].std()), 3.0),
        "close_together": hits[0].features["close_together"],
        **{f"most_{name}": max(hit.features[name] for hit in hits) for name in ("meaning", "coverage", "word_pairs")},
        "document_meaning": fmean(hit.features["document_meaning"] for hit in hits),
        **dict(zip(("missing", "frequent", "telling_frequent"), of_terms.tolist(), strict=True)),
    }


def _term_signals(matches: Matches, chunk_count: int) -> tuple[float, float, float]:
    """A subject's own words are frequent in its manual, above all those that say much."""
    typed = np.array([term.weight for term in matches.terms])
    telling = look_up(term.word for term in matches.terms).lengths * typed + 1e-9
    frequency = np.log((matches.frequencies + 0.3) / chunk_count) / 5
    is_missing = matches.frequencies == 0
    return telling @ is_missing / telling.sum(), typed @ frequency / typed.sum(), telling @ frequency / telling.sum()


def _missing_words(matches: Matches) -> list[str]:
    """As the question spells them."""
    lacking = {term.word for term, count in zip(matches.terms, matches.frequencies, strict=True) if not count}
    lacking &= {term.word for term in matches.terms if term.weight > 0.5}
    typed = {"".join(parts(word)): word for word in re.findall(r"\w+", matches.query.subject)}
    return [typed.get(term.word, term.word) for term in matches.terms if term.word in lacking]
