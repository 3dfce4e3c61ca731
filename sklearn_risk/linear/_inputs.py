"""The weighted rows that the solvers take."""

from typing import Any

import numpy as np

from sklearn_risk._data.checks.features import check_finite
from sklearn_risk._data.matrix import as_matrix
from sklearn_risk._data.matrix.rows import LocalRows, Rows
from sklearn_risk._solvers.api import Sample
from sklearn_risk._typing import Array, FloatArray

# Shares of the total weight that are too small to square are too small to matter.
LEAST_SHARE = 1e-150


def check_same_length(X: Any, y: Array) -> None:
    if X.shape[0] != len(y):
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: X has "
            f"{X.shape[0]} rows and y has {len(y)}."
        )


def weighted_sample(X: Any, y: Array, weights: FloatArray, intercept: bool) -> Sample:
    """Return the rows that have weight."""
    matrix = as_matrix(X, intercept)
    if weights.all():
        return Sample(matrix, y, weights)
    kept = np.flatnonzero(weights)
    return Sample(matrix.view_rows(kept), y[kept], weights[kept])


def local_samples(
    X: Any, y: Array, weights: FloatArray, intercept: bool
) -> Rows[Sample]:
    if not weights.all():
        # The fit never visits rows of no weight.
        check_finite(X)
    return LocalRows([weighted_sample(X, y, weights, intercept)])
