"""The one verdict: whether a question is on the subject of what was searched, and whether the best hits answer it."""

import math
import re
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import NamedTuple

import numpy as np

from kbstore.core.values import Verdict
from kbstore.extract.terms import parts
from kbstore.search.ranking.answer_checks import CLOSE_MEANING, SHOWN, has_own_evidence, uncovered_names
from kbstore.search.ranking.name_features import is_mentioned
from kbstore.search.ranking.query import Query
from kbstore.search.ranking.retrieval import Matches
from kbstore.search.ranking.scorer import Hit, Ranking
from kbstore.search.ranking.weights import WEIGHTS, usual_shares

_EVERY_TERM = 0.99
# The log odds that people ask a file about its own subject.
_MOSTLY_ON_TOPIC = 1.5
# The chance that `Class.member` exists when no hit defines or mentions it: it may be inherited.
_UNSEEN_MEMBER = 0.25
# What is left of the confidence without grounds in the question itself. It is too little for `answered`.
UNGROUNDED = 0.5
# Between these confidences, the subject decides. A general library has no subject, but its best hit may stand out.
_HOPELESS, WORTH_READING = 0.03, 0.25


class Judgement(NamedTuple):
    verdict: Verdict
    # The chance that the first few hits hold the answer.
    confidence: float
    # The question's telling words that nothing searched holds.
    missing_words: list[str]
    # Its names that the best hits say nothing about.
    uncovered: list[str]


def judge(ranking: Ranking, sources: Iterable[str] = ()) -> Judgement:
    """`sources` are the names of those that the hits are from."""
    missing = _missing_words(ranking.wordings[0]) if ranking.wordings else []
    if not ranking.hits:
        return Judgement("not_found", 0.0, missing, [])
    found, best = signals(ranking), ranking.hits[0].features
    confidence, uncovered = confidence_of(found), uncovered_names(ranking, sources)
    if found["is_unseen_member"] and not missing:
        missing = [ranking.wordings[0].query.subject]
    is_close = "sentence_model" in best and (best["sentence_model"] >= CLOSE_MEANING or not best["coverage"])
    is_foreign = topicality(found) < WEIGHTS["least_on_topic"] and confidence < WORTH_READING
    # However foreign it looks, what a passage defines or says word for word is not absent.
    is_present = found["is_entry"] or best["coverage"] > _EVERY_TERM
    if (is_foreign or confidence < _HOPELESS) and not (is_close or is_present):
        return Judgement("not_found", confidence, missing, uncovered)
    if uncovered or not has_own_evidence(ranking):
        confidence = round(confidence * UNGROUNDED, 3)
    verdict: Verdict = "answered" if confidence >= WEIGHTS["least_answered"] else "related"
    return Judgement(verdict, confidence, missing, uncovered)


def topicality(found: Mapping[str, float]) -> float:
    """The log odds that the question is on the subject, if half of all questions are."""
    return _weighed(WEIGHTS["on_topic"], found)


def confidence_of(found: Mapping[str, float]) -> float:
    on_topic = 1 if found["is_entry"] else _chance(topicality(found) + _MOSTLY_ON_TOPIC)
    exists = _UNSEEN_MEMBER if found["is_unseen_member"] else 1
    return round(on_topic * exists * _chance(_weighed(WEIGHTS["answers"], found)), 3)


def _weighed(weights: Mapping[str, float], values: Mapping[str, float]) -> float:
    return sum(weight * values[name] for name, weight in weights.items())


def _chance(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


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
        "is_entry": float(hits[0].features["name"] == hits[0].features["name_spelled"] == 1),
        "is_unseen_member": float(_is_unseen_member(question.query, hits)),
        "size": math.log(ranking.size.chunks) / 10,
        "other_wordings": 1 - ranking.shares[0],
        "lead": float(odds[:SHOWN].sum() / odds.sum()),
        "spread": min(float(np.sort(scores)[-20:].std()), 3.0),
        "close_together": hits[0].features["close_together"],
        **{f"most_{name}": max(hit.features[name] for hit in hits) for name in ("meaning", "coverage", "word_pairs")},
        "document_meaning": fmean(hit.features["document_meaning"] for hit in hits),
        "boilerplate": min(fmean(hit.features["boilerplate"] for hit in hits[:5]), 0.5),
        **{name: float(np.dot(ranking.shares, [each[name] for each in of_terms])) for name in of_terms[0]},
    }


def _is_unseen_member(query: Query, hits: list[Hit]) -> bool:
    """Both parts of a made-up name, such as `QuerySet.flatten`, find much."""
    return bool(query.owner) and not any(
        hit.features["name_owner"] or hit.features["path_spelled"] or is_mentioned(query, hit.chunk) for hit in hits
    )


def _term_signals(matches: Matches, chunk_count: int) -> dict[str, float]:
    """A subject's own words are more frequent in its manual than in others, above all those that say much."""
    terms, counts = matches.terms, matches.frequencies
    typed, lengths = np.array([term.weight for term in terms]), matches.words.lengths
    is_main = typed >= min(0.6, typed.max())
    telling = lengths * typed + 1e-9
    typed, telling = typed / typed.sum(), telling / telling.sum()
    frequency = np.log((counts + 0.3) / chunk_count) / 5
    usual = np.array(usual_shares(term.stem for term in terms))
    surplus = np.log((counts + 0.5) / (chunk_count * usual + 0.5))
    return {
        "missing": telling @ (counts == 0),
        "frequent": typed @ frequency,
        "telling_frequent": telling @ frequency,
        "most_typical": surplus[is_main].max() / 3,
        "usual": typed @ np.log(usual) / 5,
        "telling": telling @ np.log1p(lengths),
    }


def _missing_words(matches: Matches) -> list[str]:
    """As the question spells them."""
    lacking = {term.word for term, count in zip(matches.terms, matches.frequencies, strict=True) if not count}
    lacking &= {term.word for term in matches.terms if term.weight > 0.5}
    typed = {"".join(parts(word)): word for word in re.findall(r"\w+", matches.query.subject)}
    return [typed.get(term.word, term.word) for term in matches.terms if term.word in lacking]
