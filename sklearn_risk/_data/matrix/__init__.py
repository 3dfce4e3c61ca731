"""The data matrix, dense or sparse, whole or in blocks of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_risk._data.matrix.base import SMALL, Matrix
from sklearn_risk._data.matrix.dense import DenseMatrix
from sklearn_risk._data.matrix.sparse import SparseMatrix

__all__ = ["DenseMatrix", "Matrix", "as_matrix", "join"]

# A sparse matrix of so few entries, zeros included, is quicker as an array.
_TINY = 2**15


def as_matrix(X: Any, intercept: bool) -> Matrix:
    """Wrap an array or sparse matrix, which is never modified."""
    if sp.issparse(X):
        if X.shape[0] * X.shape[1] <= _TINY:
            return as_matrix(X.astype(np.float64).toarray(), intercept)
        X = sp.csr_array(X.astype(np.float64, copy=False))
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        return SparseMatrix(X, intercept)
    if X.size <= SMALL:
        X = np.ascontiguousarray(X, dtype=np.float64)
    return DenseMatrix(X, intercept)


def join(matrices: Sequence[Matrix], axis: int) -> Matrix:
    """Stack the matrices' features: rows along axis 0, columns along axis 1."""
    whole, n_rows = matrices[0].whole, sum(matrix.n_rows for matrix in matrices)
    if whole and whole.n_rows == n_rows and all(m.whole is whole for m in matrices):
        return whole
    parts = [matrix.features() for matrix in matrices]
    intercept = matrices[-1].intercept
    if not any(matrix.is_sparse for matrix in matrices):
        return DenseMatrix(np.concatenate(parts, axis=axis), intercept)
    stack = sp.hstack if axis else sp.vstack
    joined = stack(list(map(sp.csr_array, parts)), "csr")
    joined.sort_indices()
    return SparseMatrix(joined, intercept)
