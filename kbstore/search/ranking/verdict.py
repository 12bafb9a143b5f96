"""The verdict: whether a question is on the subject of what was searched, and whether the best hits answer it."""

import math
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import NamedTuple

import numpy as np

from kbstore.extract.languages import ENGLISH
from kbstore.extract.terms import stem
from kbstore.reports import Verdict
from kbstore.search.ranking.answer_checks import TOP_HITS, matches_own_words, uncovered_names
from kbstore.search.ranking.name_features import is_mentioned
from kbstore.search.ranking.query import Query, as_typed
from kbstore.search.ranking.retrieval import Matches
from kbstore.search.ranking.scorer import Hit, Ranking
from kbstore.search.ranking.weights import WEIGHTS, background_frequencies, rarity_levels

_EVERY_TERM = 0.99
# A hit with this cosine from a sentence model is on the subject. It spares two in five of the wrong `not_found`s.
_ON_TOPIC_MEANING = 0.4
# The log odds that people ask a file about its own subject.
_MOSTLY_ON_TOPIC = 1.5
# The chance that `Class.member` exists when no hit defines or mentions it: it may be inherited.
_UNSEEN_MEMBER = 0.25
# Confidence is multiplied by this when a check in `answer_checks` fails, which rules out `answered`.
UNSUPPORTED_FACTOR = 0.5
# Below the first confidence the verdict is `not_found`. Below the second it is so only for an off-topic question.
_HOPELESS, WORTH_READING = 0.03, 0.25
# Confidence is fitted to English. In other languages, `not_found` needs more than this share of words to be missing.
_MOSTLY_MISSING = 0.6


class Judgement(NamedTuple):
    verdict: Verdict
    # The chance that the first few hits hold the answer.
    confidence: float
    # The question's main words that no searched chunk holds.
    missing_words: list[str]
    # The question's names that the best hits say nothing about.
    uncovered: list[str]


def judge(ranking: Ranking, sources: Iterable[str] = ()) -> Judgement:
    """Give the verdict on a ranking. `sources` are the names of the sources that the hits come from."""
    missing = _missing_words(ranking.wordings[0]) if ranking.wordings else []
    if not ranking.hits:
        return Judgement("not_found", 0.0, missing, [])
    found, best = signals(ranking), ranking.hits[0].features
    confidence, uncovered = confidence_of(found), uncovered_names(ranking, sources)
    if found["is_unseen_member"] and not missing:
        missing = [ranking.wordings[0].query.subject]
    cosines = [hit.features["sentence_model"] for hit in ranking.hits[:TOP_HITS] if "sentence_model" in hit.features]
    is_close = bool(cosines) and (max(cosines) >= _ON_TOPIC_MEANING or not best["coverage"])
    if ranking.wordings[0].query.language == ENGLISH:
        is_off_topic = topicality(found) < WEIGHTS["least_on_topic"] and confidence < WORTH_READING
        is_absent = is_off_topic or confidence < _HOPELESS
    else:
        is_absent = min(map(_missing_share, ranking.wordings)) > _MOSTLY_MISSING
    # A question is never `not_found` if a passage defines its name or holds all of its terms.
    is_present = found["is_entry"] or best["coverage"] > _EVERY_TERM
    if is_absent and not (is_close or is_present):
        return Judgement("not_found", confidence, missing, uncovered)
    if uncovered or not matches_own_words(ranking):
        confidence = round(confidence * UNSUPPORTED_FACTOR, 3)
    verdict: Verdict = "answered" if confidence >= WEIGHTS["least_answered"] else "related"
    return Judgement(verdict, confidence, missing, uncovered)


def _missing_share(matches: Matches) -> float:
    return float(np.average(matches.frequencies == 0, weights=[term.weight for term in matches.terms]))


def topicality(found: Mapping[str, float]) -> float:
    """Return the log odds that the question is on the subject, assuming even prior odds."""
    return weighted_sum(WEIGHTS["on_topic"], found)


def confidence_of(found: Mapping[str, float]) -> float:
    on_topic = 1 if found["is_entry"] else sigmoid(topicality(found) + _MOSTLY_ON_TOPIC)
    exists = _UNSEEN_MEMBER if found["is_unseen_member"] else 1
    return round(on_topic * exists * sigmoid(weighted_sum(WEIGHTS["answers"], found)), 3)


def weighted_sum(weights: Mapping[str, float], values: Mapping[str, float]) -> float:
    return sum(weight * values[name] for name, weight in weights.items())


def sigmoid(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


def signals(ranking: Ranking) -> dict[str, float]:
    """Compute the inputs of both logistic models, such as how far the best hits stand out from the others."""
    hits, question = ranking.hits, ranking.wordings[0]
    # The sentence model's points are left out, so that one calibration serves with and without it.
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
        "lead": float(odds[:TOP_HITS].sum() / odds.sum()),
        "spread": min(float(np.sort(scores)[-20:].std()), 3.0),
        "close_together": hits[0].features["close_together"],
        **{f"most_{name}": max(hit.features[name] for hit in hits) for name in ("meaning", "coverage", "word_pairs")},
        "document_meaning": fmean(hit.features["document_meaning"] for hit in hits),
        "boilerplate": min(fmean(hit.features["boilerplate"] for hit in hits[:5]), 0.5),
        **{name: float(np.dot(ranking.shares, [each[name] for each in of_terms])) for name in of_terms[0]},
    }


def _is_unseen_member(query: Query, hits: list[Hit]) -> bool:
    """Whether no hit defines or mentions the member. A made-up `QuerySet.flatten` still has many hits for its parts."""
    return bool(query.owner) and not any(
        hit.features["name_owner"] or hit.features["path_spelled"] or is_mentioned(query, hit.chunk) for hit in hits
    )


def _term_signals(matches: Matches, chunk_count: int) -> dict[str, float]:
    """Compare how often the terms occur here and in manuals at large. A subject's own words are more frequent here."""
    terms, counts = matches.terms, matches.frequencies
    weights, lengths = np.array([term.weight for term in terms]), matches.words.lengths
    is_main = weights >= min(0.6, weights.max())
    # A word with a longer vector is more informative, so some averages weigh it more.
    informative = lengths * weights + 1e-9
    weights, informative = weights / weights.sum(), informative / informative.sum()
    frequency = np.log((counts + 0.3) / chunk_count) / 5
    background = np.array(background_frequencies(term.stem for term in terms))
    surplus = np.log((counts + 0.5) / (chunk_count * background + 0.5))
    return {
        "missing": informative @ (counts == 0),
        "frequency": weights @ frequency,
        "informative_frequency": informative @ frequency,
        "highest_surplus": surplus[is_main].max() / 3,
        "background_frequency": weights @ np.log(background) / 5,
        "informativeness": informative @ np.log1p(lengths),
    }


def missing_guesses(ranking: Ranking) -> list[str]:
    """List the identifiers and unusual words of the other wordings that no searched chunk holds."""
    missing = (word for matches in ranking.wordings[1:] for word in _missing_words(matches))
    return [word for word in dict.fromkeys(missing) if stem(word.lower()) not in rarity_levels()]


def _missing_words(matches: Matches) -> list[str]:
    """List the question's main words that no searched chunk holds, as the question spells them."""
    lacking = {term.word for term, count in zip(matches.terms, matches.frequencies, strict=True) if not count}
    lacking &= {term.word for term in matches.terms if term.weight > 0.5}
    typed = as_typed(matches.query.subject)
    return [typed.get(term.word, term.word) for term in matches.terms if term.word in lacking]
