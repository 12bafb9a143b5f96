"""Several wordings of one question. Their scores are averaged, in such a way that a wrong wording does little harm."""

from collections.abc import Sequence

import numpy as np

from kbstore.search.ranking.relevance import Column
from kbstore.search.ranking.retrieval import Matches

# The log odds that a wording is about the question: a constant, and the weights of its cosine and its agreement.
_CONSTANT, _COSINE, _AGREEMENT, _LEAST_AGREEMENT = 1.7, 8.3, 1.65, 0.003
_DOUBT = 0.6
# The odds that the question alone is right and the average wrong, and that a trusted wording alone is.
_QUESTION_ODDS, _WORDING_ODDS = 0.4, 0.1
_VERBATIM_POINTS = 3.0


def _chances(scores: Column) -> Column:
    """Scores are logarithms of odds."""
    chances: Column = np.exp(scores - np.logaddexp.reduce(scores, axis=-1, keepdims=True))
    return chances


def trust(wordings: Sequence[Matches], scores: Column) -> Column:
    """For each, from 0 to 1. A right wording is like the question, and likes some of the same chunks.

    The more of its words a question misses, the more it needs the others. Wordings get the benefit of the doubt,
    since those that are least like the question help most when they are right.
    """
    question = wordings[0]
    if len(wordings) == 1:
        return np.ones(1)
    meanings = np.array([each.meaning for each in wordings])
    roots = np.sqrt(_chances(scores))
    agreement = np.log(roots @ roots[0] + _LEAST_AGREEMENT)
    odds = np.exp(_CONSTANT + _COSINE * (meanings @ meanings[0]) + _AGREEMENT * agreement)
    missed = question.weights @ (question.frequencies == 0) / question.weights.sum()
    trusted: Column = np.maximum((odds / (1 + odds)) ** _DOUBT, missed**2)
    trusted[0] = 1 - missed**2
    return trusted


def lone_support(scores: Column, trusted: Column) -> Column:
    """What to add to the average of the wordings' scores, so that the best of each stays in sight."""
    average, surest = trusted @ scores / trusted.sum(), trusted[1:].max()
    odds = np.append(_QUESTION_ODDS + 1 - surest, _WORDING_ODDS * surest * trusted[1:])
    support: Column = np.log(surest + odds @ _chances(scores) / _chances(average))
    return support


def verbatim_support(word_pairs: Column, shares: Column) -> Column:
    """A wording is a guess at how the text puts it, so its very phrases say more than those of the question."""
    support: Column = _VERBATIM_POINTS * shares[1:] @ word_pairs[1:]
    return support
