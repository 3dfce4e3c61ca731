"""Quantiles of the beta distribution, verified by its tail probability."""

import math

import numpy as np
from scipy.special import betaincc, betainccinv

# How far from SciPy's answer, relatively, the quantile is first looked for.
_NEAR = 1e-13
# Keeps the rounding error of a tail probability from lowering the quantile.
_MARGIN = 1e-14


def beta_upper_quantile(a: int, b: int, tail: float) -> float:
    """Return the point that Beta(a, b) exceeds with probability `tail`, rounded up."""

    def is_beyond(x: float) -> bool:
        return _tail(a, b, x) <= tail * (1 - _MARGIN)

    # SciPy's inverse is only a guess: it is far off at a = 1000 with a large b.
    guess = float(betainccinv(float(a), float(b), tail))
    low, high = 0.0, 1.0
    for x in (guess * (1 - _NEAR), guess * (1 + _NEAR)):
        if low < x < high:
            low, high = (low, x) if is_beyond(x) else (x, high)
    while math.nextafter(low, 1) < high:
        middle = (low + high) / 2
        low, high = (low, middle) if is_beyond(middle) else (middle, high)
    return high


def _tail(a: int, b: int, x: float) -> float:
    """Return P(Beta(a, b) > x), which is P(Binomial(a + b - 1, x) < a)."""
    if a >= 40 or b <= 10_000:
        return float(betaincc(float(a), float(b), x))
    # Here SciPy 1.13 raises a rounded 1 - x to the power b, which loses digits.
    n, j = float(a + b - 1), np.arange(a - 1)
    ratios = np.log((n - j) / (j + 1) * (x / (1 - x)))
    total = np.logaddexp.reduce(np.append(0.0, np.cumsum(ratios)))
    return math.exp(n * math.log1p(-x) + total)
