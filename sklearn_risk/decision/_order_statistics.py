"""How many held-out scores may lie beyond a threshold that is to keep a promise."""

import bisect
import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

from sklearn_risk.bounds import binomial_bound
from sklearn_risk.decision._scores import Scores


class Cut(NamedTuple):
    """A threshold, the bound on its risk, and its errors among the rows counted."""

    threshold: float
    upper: float
    n_errors: int
    n_counted: int
    # Why less was attained than asked, if so.
    shortfall: str = ""


def cut_below(scores: Scores, rate: float, delta: float | None) -> Cut:
    """Return the highest threshold that at most `rate` of new scores fail to pass.

    It is -inf if the scores are too few.
    """
    values, n_rows = scores.values, len(scores.values)
    if (n_below := n_spare(n_rows, rate, delta)) < 0:
        return Cut(-np.inf, rate, 0, n_rows)
    threshold = float(scores.just_below(np.sort(values)[n_below]))
    # From the rank, fixed in advance, and not from the count that ties lower.
    upper = rate if delta is None else binomial_bound(n_below, n_rows, delta=delta)
    return Cut(threshold, min(upper, rate), int(np.sum(values <= threshold)), n_rows)


def complement(share: float) -> float:
    """Return ``1 - share`` as written in decimals, so that 0.9 gives 0.1."""
    return min(float(1 - Fraction(repr(share))), math.nextafter(1, 0))


def rows_needed(rate: float, delta: float | None) -> int:
    """Return the fewest rows that, with no error among them, prove a rate."""
    if delta is None:
        return math.ceil(1 / Fraction(repr(rate))) - 1
    return math.ceil(math.log(delta) / math.log1p(-rate) * (1 - 1e-12))


def n_spare(n_rows: int, rate: float, delta: float | None) -> int:
    """Return how many of the rows may be errors; -1 if they are too few even for none.

    A threshold at the next score has an error rate of at most `rate`, with probability
    ``1 - delta`` or, for None, on average.
    """
    if delta is None:
        # In floats, the product can fall just short of a whole number.
        return math.floor((n_rows + 1) * Fraction(repr(rate))) - 1
    failure = lambda n_errors: binom.cdf(n_errors, n_rows, rate)  # noqa: E731
    return bisect.bisect_right(range(n_rows), delta, key=failure) - 1
