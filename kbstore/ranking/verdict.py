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
from kbstore.ranking.usual_words import usual_shares
from kbstore.ranking.weights import WEIGHTS
from kbstore.values import Verdict

# About as many hits as fill 3,000 characters.
_SHOWN = 3
# A sentence model that is this sure has seen something that words cannot show.
_CLOSE_MEANING = 0.5
_PROPER_NAME = re.compile(r"(?<=\w )[A-Z]\w+|\b[A-Z]{2,}\b")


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
    of_terms = [_term_signals(matches, ranking.size.chunks) for matches in ranking.wordings]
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
        "boilerplate": fmean(hit.features["boilerplate"] for hit in hits[:5]),
        **{name: float(np.dot(ranking.shares, [each[name] for each in of_terms])) for name in of_terms[0]},
    }


def _term_signals(matches: Matches, chunk_count: int) -> dict[str, float]:
    """A subject's own words are more frequent in its manual than in others, above all those that say much."""
    terms, counts = matches.terms, matches.frequencies
    typed, lengths = np.array([term.weight for term in terms]), look_up(term.word for term in terms).lengths
    is_main = typed >= min(0.6, typed.max())
    telling = lengths * typed + 1e-9
    typed, telling = typed / typed.sum(), telling / telling.sum()
    frequency = np.log((counts + 0.3) / chunk_count) / 5
    usual = np.array(usual_shares(term.stem for term in terms))
    surplus = np.log((counts + 0.5) / (chunk_count * usual + 0.5))
    proper = set(_PROPER_NAME.findall(matches.query.subject.partition("\n")[0]))
    is_name = [term.is_symbol or not proper.isdisjoint((term.word.upper(), term.word.title())) for term in terms]
    return {
        "missing": telling @ (counts == 0),
        "frequent": typed @ frequency,
        "telling_frequent": telling @ frequency,
        "most_typical": surplus[is_main].max() / 3,
        "typical": typed @ surplus / 3,
        "usual": typed @ np.log(usual) / 5,
        "telling": telling @ np.log1p(lengths),
        "rare_name": (is_name / np.sqrt(1 + counts)).max(),
    }


def _missing_words(matches: Matches) -> list[str]:
    """As the question spells them."""
    lacking = {term.word for term, count in zip(matches.terms, matches.frequencies, strict=True) if not count}
    lacking &= {term.word for term in matches.terms if term.weight > 0.5}
    typed = {"".join(parts(word)): word for word in re.findall(r"\w+", matches.query.subject)}
    return [typed.get(term.word, term.word) for term in matches.terms if term.word in lacking]
