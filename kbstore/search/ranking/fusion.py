"""Combines the scores of several wordings of a question, so that a wrong wording does little harm."""

from collections.abc import Sequence

import numpy as np

from kbstore.search.ranking.relevance import Column
from kbstore.search.ranking.retrieval import Matches

# The log odds that a wording is about the question: a constant, and the weights of its cosine and its agreement.
_CONSTANT, _COSINE, _AGREEMENT, _LEAST_AGREEMENT = 1.7, 8.3, 1.65, 0.003
_LENIENCY = 0.6
# The prior odds that the average is wrong and the question alone is right; the same for another wording.
_QUESTION_ODDS, _WORDING_ODDS = 0.4, 0.1
_VERBATIM_POINTS = 3.0


def _softmax(scores: Column) -> Column:
    probabilities: Column = np.exp(scores - np.logaddexp.reduce(scores, axis=-1, keepdims=True))
    return probabilities


def wording_weights(wordings: Sequence[Matches], scores: Column) -> Column:
    """Weigh each wording from 0 to 1, by its similarity to the question and by how far their scores agree.

    The other wordings count for more when the question's words are not in the index. The weights are lenient, because
    a right wording that is unlike the question helps most.
    """
    question = wordings[0]
    if len(wordings) == 1:
        return np.ones(1)
    vectors = np.array([each.vector for each in wordings])
    roots = np.sqrt(_softmax(scores))
    agreement = np.log(roots @ roots[0] + _LEAST_AGREEMENT)
    odds = np.exp(_CONSTANT + _COSINE * (vectors @ vectors[0]) + _AGREEMENT * agreement)
    missed = question.weights @ (question.frequencies == 0) / question.weights.sum()
    weights: Column = np.maximum((odds / (1 + odds)) ** _LENIENCY, missed**2)
    weights[0] = 1 - missed**2
    return weights


def single_wording_bonus(scores: Column, weights: Column) -> Column:
    """Return points to add to the average score, so that each wording's best chunks stay near the top."""
    average, strongest = weights @ scores / weights.sum(), weights[1:].max()
    odds = np.append(_QUESTION_ODDS + 1 - strongest, _WORDING_ODDS * strongest * weights[1:])
    bonus: Column = np.log(strongest + odds @ _softmax(scores) / _softmax(average))
    return bonus


def phrase_bonus(word_pairs: Column, shares: Column) -> Column:
    """Reward the phrases of the other wordings, which are guesses at how the text itself is worded."""
    bonus: Column = _VERBATIM_POINTS * shares[1:] @ word_pairs[1:]
    return bonus
