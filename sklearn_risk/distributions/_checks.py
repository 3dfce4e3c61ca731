"""Checks of the parameters of a problem."""

from typing import Any

import numpy as np

from sklearn_risk._data.checks.reals import as_reals
from sklearn_risk._typing import FloatArray


def check_real_array(name: str, values: Any) -> FloatArray:
    """Return a read-only copy of `values`, provided that they are finite numbers."""
    array = np.array(as_reals(values, f"{name} must be an array of real numbers"))
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite; got {array[~np.isfinite(array)][0]}.")
    array.flags.writeable = False
    return array


def cholesky_factor(name: str, covariance: FloatArray) -> FloatArray:
    """Return the lower factor of a covariance, judged whatever its units."""
    variances = np.diag(covariance)
    if variances.min() <= 0:
        raise ValueError(
            f"{name} is not positive definite: feature {variances.argmin()} has "
            f"variance {variances.min():g}."
        )
    deviations = np.sqrt(variances)
    correlation = covariance / deviations / deviations[:, None]
    if not np.allclose(correlation, correlation.T, rtol=0, atol=1e-6):
        raise ValueError(f"{name} is not symmetric, so it is not a covariance matrix.")
    correlation = (correlation + correlation.T) / 2
    eigenvalues = np.linalg.eigvalsh(correlation)
    if eigenvalues[0] <= 4 * len(variances) * np.finfo(float).eps * eigenvalues[-1]:
        raise ValueError(
            f"{name} is not positive definite: the least eigenvalue of its "
            f"correlation matrix is {eigenvalues[0]:.3g}. Drop redundant features, "
            "or add to the diagonal."
        )
    return deviations[:, None] * np.linalg.cholesky(correlation)
