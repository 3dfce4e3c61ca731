"""Floating-point steps that stay right at any magnitude."""

from typing import Any

import numpy as np

from sklearn_risk._typing import Array, FloatArray

EPSILON = float(np.finfo(np.float64).eps)


def ratio(numerator: Any, denominator: Any) -> FloatArray:
    """Divide by a non-negative denominator, giving 0 where it is 0."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def headroom(*magnitudes: FloatArray) -> FloatArray:
    """Return an exact factor per column after which differences cannot overflow."""
    return np.where(np.abs(magnitudes).max(axis=0) > 1e290, 0.25, 1.0)


def standardize(
    X: Array, mean: FloatArray, residue: FloatArray, scale: FloatArray
) -> FloatArray:
    """Return `(X - mean - residue) / scale` in float64, without needless overflow."""
    factor = headroom(mean, scale)
    Z = X - mean if (factor == 1).all() else X * factor - mean * factor
    if (np.abs(residue) > 64 * EPSILON * scale).any():
        Z -= residue * factor
    Z /= scale * factor
    return Z


def two_sum(a: FloatArray, b: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the rounded sum, and exactly what the rounding lost."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def power_of_two(magnitude: FloatArray) -> FloatArray:
    """Return the power of two at or below `magnitude`: dividing by it is exact."""
    return np.ldexp(0.5, np.frexp(magnitude)[1])
