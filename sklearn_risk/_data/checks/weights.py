"""Checks of per-row and per-feature weights."""

from typing import Any

import numpy as np

from sklearn_risk._data.checks.reals import as_reals
from sklearn_risk._typing import FloatArray


def check_non_negative(name: str, values: Any, length: int, unit: str) -> FloatArray:
    """Return a new vector of `length` finite, non-negative numbers, one per `unit`."""
    vector = as_reals(values, f"{name} must hold real numbers").copy()
    if vector.shape != (length,):
        raise ValueError(
            f"{name} must have one value per {unit}, shape ({length},); "
            f"got shape {vector.shape}."
        )
    invalid = np.flatnonzero(~(np.isfinite(vector) & (vector >= 0)))
    if invalid.size:
        raise ValueError(
            f"{name} must be finite and non-negative; got {vector[invalid[0]]} "
            f"for {unit} {invalid[0]}."
        )
    return vector


def check_sample_weight(
    sample_weight: Any, n_samples: int, *, allow_all_zero: bool = False
) -> FloatArray:
    """Return a new vector of weights. None means ones, and a number is repeated."""
    if sample_weight is None:
        return np.ones(n_samples)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_samples, sample_weight)
    weights = check_non_negative("sample_weight", sample_weight, n_samples, "row")
    if not (allow_all_zero or weights.any()):
        raise ValueError(
            "Every sample_weight is zero; at least one row needs a positive weight."
        )
    return weights


def relative_weights(sample_weight: Any, n_samples: int) -> FloatArray:
    """Return checked weights in units of the largest, so that no sum overflows."""
    weights = check_sample_weight(sample_weight, n_samples)
    return weights / weights.max()


def normalize_weights(weights: FloatArray) -> FloatArray:
    """Return the weights divided by their sum, which may itself overflow."""
    scaled = weights / weights.max()
    scaled /= scaled.sum()
    return scaled


def add_weights(weights: FloatArray) -> Any:
    """Sum along the first axis, refusing a total that overflows."""
    with np.errstate(over="ignore"):
        total = weights.sum(axis=0)
    if np.isinf(total).any():
        raise ValueError(
            "The sum of sample_weight overflows; divide the weights by a constant."
        )
    return total


def check_total_weight(total: float) -> None:
    """Raise if the blocks, taken together, turned out to hold no weight."""
    if not total > 0:
        raise ValueError(
            "X has no rows, or every sample_weight is zero; at least one row needs a "
            "positive weight."
        )
