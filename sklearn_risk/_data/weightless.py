"""Classes of weight zero, which keep their column of scores and never win."""

import numpy as np

from sklearn_risk._typing import Array, FloatArray

# The score of such a class. Its exponential is exactly 0, yet it is finite and of
# modest size, as calibrators and stacks need.
NEVER = -1000.0


def is_weightless(coef: FloatArray, intercept: FloatArray) -> Array:
    """Tell which rows of a linear model stand for a class of no weight."""
    found = np.atleast_1d(intercept) == NEVER
    if len(found) == 1:
        return np.zeros(1, dtype=bool)
    found[found] = ~np.asarray(coef)[found].any(axis=1)
    return found


def keep_last(scores: FloatArray, weightless: Array) -> FloatArray:
    """Give these classes the score `NEVER`, or less where the best comes near it."""
    if weightless.any():
        best = scores[:, ~weightless].max(axis=1, keepdims=True)
        scores[:, weightless] = 2 * np.clip(best, -1e307, NEVER / 2)
    return scores
