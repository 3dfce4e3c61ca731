"""The moments of a block of rows, dense or sparse.

Plain sums come first. Columns that defeat them are summed again, rescaled.
"""

import numpy as np
from scipy import sparse

from sklearn_risk._data.checks.features import check_finite
from sklearn_risk._data.checks.weights import add_weights
from sklearn_risk._data.moments.arithmetic import (
    power_of_two,
    ratio,
    standardize,
    two_sum,
)
from sklearn_risk._data.moments.summary import Moments, merge
from sklearn_risk._data.slices import CACHE_SIZE, row_slices, tiles
from sklearn_risk._typing import Array, FloatArray, MatrixLike

# Magnitudes whose squares can be summed without overflow or underflow.
_SMALL, _LARGE = 1e-100, 1e100


def column_moments(X: MatrixLike, weights: FloatArray | None = None) -> Moments:
    """Return each column's weight, mean and spread, leaving out NaN.

    X is an array, or a CSR matrix without duplicate entries.
    """
    total = X.shape[0] if weights is None else add_weights(weights)
    if total == 0:
        return Moments(*np.zeros((4, X.shape[1])))
    if sparse.issparse(X):
        weights = np.ones(X.shape[0]) if weights is None else weights
        return _sparse_moments(X[weights > 0], weights[weights > 0])

    with np.errstate(all="ignore"):
        mean, residue, std = _plain_moments(X, weights, total)
    found = np.array([np.full(X.shape[1], total), mean, residue, std])
    doubtful = np.flatnonzero(~_in_range(mean, std))
    for run in row_slices(doubtful.size, X.shape[0], 2**20):
        columns = doubtful[run]
        values = X[:, columns]
        if values.any():
            found[:, columns] = _careful_moments(values, weights)
    return Moments(found[0], *two_sum(found[1], found[2]), found[3])


def joint_moments(
    X: Array, weights: FloatArray | None = None, *, fourth: bool = False
) -> Moments:
    """Return the moments with the correlation, or up to `fourth`; X must be finite."""
    if not fourth and (plain := _plain_joint_moments(X, weights)) is not None:
        return plain
    check_finite(X)
    moments = column_moments(X, weights)
    scale = np.where(moments.std > 0, moments.std, np.maximum(np.abs(moments.mean), 1))
    if weights is not None:
        X, weights = X[weights > 0], weights[weights > 0]
    Z = standardize(X, moments.mean, moments.residue, scale)
    if weights is None:
        weighted, count = Z, max(len(Z), 1)
    else:
        weighted, count = Z * np.sqrt(weights / weights.sum())[:, None], 1
    moments = moments._replace(correlation=weighted.T @ weighted / count)
    if not fourth:
        return moments
    squares = weighted * Z
    return moments._replace(
        third=squares.T @ weighted / count, fourth=squares.T @ squares / count
    )


def _plain_moments(
    X: Array, weights: FloatArray | None, total: float
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Run the corrected two-pass algorithm, which NaN and extreme values defeat."""
    n, d = X.shape
    shares = np.full(n, 1 / n) if weights is None else weights / total
    mean, residue, variance = np.zeros((3, d))
    for rows, columns in tiles(X):
        mean[columns] += shares[rows] @ X[rows, columns].astype(np.float64, copy=False)
    for rows, columns in tiles(X):
        deviations = X[rows, columns] - mean[columns]
        residue[columns] += shares[rows] @ deviations
        variance[columns] += shares[rows] @ np.square(deviations, out=deviations)
    return mean, residue, np.sqrt(np.maximum(variance - residue**2, 0))


def _plain_joint_moments(X: Array, weights: FloatArray | None) -> Moments | None:
    """Return second moments from one matrix product; None if its range is too small."""
    n, d = X.shape
    total = n if weights is None else add_weights(weights)
    if total == 0:
        return None
    shares = np.full(n, 1 / n) if weights is None else weights / total
    with np.errstate(all="ignore"):
        mean = shares @ X
        residue, covariance = np.zeros(d), np.zeros((d, d))
        for rows in row_slices(n, d, max(2 * CACHE_SIZE, 4 * d * d)):
            deviations = X[rows] - mean
            residue += shares[rows] @ deviations
            if weights is not None:
                deviations *= np.sqrt(shares[rows])[:, None]
            covariance += deviations.T @ deviations
        if weights is None:
            covariance /= n
        covariance -= np.outer(residue, residue)
        std = np.sqrt(np.maximum(np.diag(covariance), 0))
    if X[:, ~_in_range(mean, std)].any():
        return None
    inverse = ratio(1.0, std)
    covariance *= inverse
    covariance *= inverse[:, None]
    return Moments(np.full(d, float(total)), *two_sum(mean, residue), std, covariance)


def _in_range(mean: FloatArray, std: FloatArray) -> Array:
    """Tell which columns lost nothing to overflow, underflow or NaN when squared."""
    return (std < _LARGE) & (np.maximum(std, np.abs(mean)) > _SMALL)


def _careful_moments(X: Array, weights: FloatArray | None) -> FloatArray:
    """Run the same algorithm on rescaled columns, each with weights of its own."""
    shares = (~np.isnan(X)).astype(np.float64)
    if weights is not None:
        shares *= weights[:, None]
    values = np.where(shares > 0, X, np.float64(0)).astype(np.float64, copy=False)
    weight = shares.sum(axis=0)
    shares = ratio(shares, weight)
    unit = power_of_two(np.abs(values).max(axis=0))
    values /= unit
    mean = np.einsum("ij,ij->j", shares, values)
    values -= mean
    shares *= values
    residue = shares.sum(axis=0)
    variance = np.maximum(np.einsum("ij,ij->j", shares, values) - residue**2, 0)
    mean, residue = two_sum(mean, residue)
    return np.array([weight, mean * unit, residue * unit, np.sqrt(variance) * unit])


def _sparse_moments(X: MatrixLike, weights: FloatArray) -> Moments:
    """Merge the moments of the stored values with those of the implicit zeros."""
    n, d = X.shape
    columns = X.indices

    def column_sums(values: FloatArray) -> FloatArray:
        return np.bincount(columns, values, minlength=d).astype(np.float64)

    shares = np.repeat(weights, np.diff(X.indptr))
    has_zeros = np.bincount(columns, minlength=d) < n
    zero_weight = np.maximum(weights.sum() - column_sums(shares), 0) * has_zeros

    values = X.data.astype(np.float64)
    missing = np.isnan(values)
    values[missing] = shares[missing] = 0
    weight = column_sums(shares)
    shares = ratio(shares, weight[columns])
    largest = np.zeros(d)
    np.maximum.at(largest, columns, np.abs(values))
    unit = power_of_two(largest)
    values /= unit[columns]
    mean = column_sums(shares * values)
    values -= mean[columns]
    residue = column_sums(shares * values)
    variance = np.maximum(column_sums(shares * values**2) - residue**2, 0)
    mean, residue = two_sum(mean, residue)
    stored = Moments(weight, mean * unit, residue * unit, np.sqrt(variance) * unit)
    return merge(stored, Moments(zero_weight, *np.zeros((3, d))))
