"""One regression for every fitted weight: a softmax over the rows of each example, fitted by Newton's method."""

from typing import NamedTuple

import numpy as np

# Labels miss some right answers, so no example may cost more than this chance does.
LABEL_NOISE = 0.003


class Example(NamedTuple):
    rows: np.ndarray
    is_right: np.ndarray
    weight: float = 1.0


def yes_or_no(values, is_yes, weight=1.0):
    """A logistic regression is a softmax over a row and zeros."""
    return Example(np.array([values, np.zeros(len(values))]), np.array([is_yes, not is_yes]), weight)


def fit(examples, prior, penalties):
    """Each weight pays its penalty times its squared distance from `prior`."""
    examples = [example for example in examples if example.is_right.any()]
    rows = np.concatenate([example.rows for example in examples])
    is_right = np.concatenate([example.is_right for example in examples])
    importance = np.array([example.weight for example in examples])
    owner = np.repeat(np.arange(len(examples)), [len(example.rows) for example in examples])
    starts = owner.searchsorted(np.arange(len(examples)))
    weights = np.array(prior, float)
    for step in range(20):
        scores = rows @ weights
        chances = np.exp(scores - np.maximum.reduceat(scores, starts)[owner])
        chances /= np.add.reduceat(chances, starts)[owner]
        right = np.add.reduceat(chances * is_right, starts)[owner]
        errors = (chances * right - chances * is_right) / (right + LABEL_NOISE)
        slope = (errors * importance[owner]) @ rows + 2 * penalties * (weights - prior)
        centred = rows - np.add.reduceat(rows * chances[:, None], starts)[owner]
        centred *= np.sqrt(chances * importance[owner])[:, None]
        weights -= min(1, 0.3 * (step + 1)) * np.linalg.solve(centred.T @ centred + np.diag(2 * penalties), slope)
    return weights
