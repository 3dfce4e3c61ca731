"""Guessing the next solution of a path from the last ones."""

import math
from collections.abc import Sequence

from sklearn_risk._typing import FloatArray

# Beyond this ratio of alphas, or of their steps, a polynomial is no guide.
_LONGEST_JUMP, _MOST_UNEVEN = math.log(4), 3


def forecast(alphas: Sequence[float], alpha: float, order: int) -> tuple[float, ...]:
    """Return weights on the last solutions that continue a polynomial in log alpha."""
    alphas = alphas[-order - 1 :]
    if min(alpha, *alphas) == 0:
        return (1.0,)
    knots = [math.log(known / alpha) for known in alphas]
    steps = [a - b for a, b in zip(knots, [*knots[1:], 0], strict=True)]
    if not 0 < max(steps) < min(_LONGEST_JUMP, _MOST_UNEVEN * min(steps)):
        return (1.0,)
    return tuple(math.prod(k / (k - at) for k in knots if k != at) for at in knots)


def mixture(weights: Sequence[float], known: Sequence[FloatArray]) -> FloatArray:
    """Return the sum of the last arrays, with these weights."""
    total = weights[-1] * known[-1]
    for weight, array in zip(weights[-2::-1], known[-2::-1], strict=False):
        total += weight * array
    return total
