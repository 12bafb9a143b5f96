"""Several wordings of one question. Their scores are averaged, in such a way that a wrong wording does little harm."""

from collections.abc import Sequence

import numpy as np

from kbstore.ranking.matches import Matches
from kbstore.ranking.pool import meaning_of
from kbstore.ranking.relevance import Column

# The cosines to the question between which a wording goes from counting nothing to counting in full.
_UNRELATED, _RELATED = 0.15, 0.3
# The odds that the question alone is right and the average wrong, and that another wording alone is.
_QUESTION_ODDS, _WORDING_ODDS = 0.4, 0.05


def trust(wordings: Sequence[Matches]) -> Column:
    """Shares that sum to 1. The more of its words a question misses, the more it needs the others."""
    question = wordings[0]
    if len(wordings) == 1:
        return np.ones(1)
    meanings = np.array([meaning_of(each.terms) for each in wordings])
    missed = question.weights @ (question.frequencies == 0) / question.weights.sum()
    shares: Column = np.clip((meanings @ meanings[0] - _UNRELATED) / (_RELATED - _UNRELATED), missed**2, 1)
    shares[0] = 1 - missed**2
    shares /= shares.sum()
    return shares


def lone_support(scores: Column, shares: Column) -> Column:
    """What to add to the average of the wordings' scores, so that the best of each stays in sight.

    Scores are logarithms of odds, so this mixes the average with each wording's own opinion.
    """
    average = shares @ scores
    odds = np.array([_QUESTION_ODDS] + [_WORDING_ODDS] * (len(scores) - 1))
    alone = odds @ np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))
    support: Column = np.log1p(alone * np.exp(np.logaddexp.reduce(average) - average))
    return support
