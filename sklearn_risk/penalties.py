"""Penalties that take a parameter. The others are named by strings."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sklearn_risk._data.checks.parameters import check_number

__all__ = ["Lp", "Norm"]


@dataclass(frozen=True)
class _PowerPenalty:
    p: float

    def __post_init__(self) -> None:
        name = f"The power p of {type(self).__name__} (not convex for p < 1)"
        check_number(name, self.p, 1)


class Lp(_PowerPenalty):
    """The penalty ``R(w) = sum(abs(w) ** p) / p``.

    ``Lp(1)`` is ``"l1"`` and ``Lp(2)`` is ``"l2"``. A `penalty_factor` multiplies
    each term of the sum.

    Parameters
    ----------
    p : float
        Finite and at least 1.

    Examples
    --------
    >>> from sklearn_risk.penalties import Lp
    >>> Lp(3)([1, -2])
    3.0
    """

    def __call__(self, coef: ArrayLike) -> float:
        """Return the penalty on these coefficients."""
        return float(np.sum(np.abs(np.asarray(coef, dtype=float)) ** self.p) / self.p)


class Norm(_PowerPenalty):
    """The penalty ``R(w) = sum(abs(w) ** p) ** (1 / p)``, the p-norm itself.

    It has the solutions of `Lp` at other values of alpha, and gives exactly
    ``w = 0`` once alpha is large enough. A `penalty_factor` multiplies each term of
    the sum. For a multinomial model the sum runs over all classes.

    Parameters
    ----------
    p : float
        Finite and at least 1.

    Examples
    --------
    >>> from sklearn_risk.penalties import Norm
    >>> Norm(2)([3, -4])
    5.0
    """

    def __call__(self, coef: ArrayLike) -> float:
        """Return the penalty on these coefficients."""
        return p_norm(np.asarray(coef, dtype=float), self.p)


def p_norm(values: np.ndarray, p: float) -> float:
    """Return the p-norm of all entries, without overflow at large p."""
    largest = float(np.abs(values).max(initial=0))
    if not 0 < largest < np.inf:
        return largest
    return largest * float(np.sum((np.abs(values) / largest) ** p)) ** (1 / p)
