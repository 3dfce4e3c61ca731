"""The data matrix, dense or sparse, behind one interface.

It has n rows and m columns: the features and, with an intercept, a last column of
ones that is never stored. Coefficients have shape (m,) or (K, m), and per-row values
(n,) or (K, n). Results are float64 whatever the storage.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
from scipy import sparse

from sklearn_risk._data.matrix.row_subset import RowSubset
from sklearn_risk._data.slices import row_slices
from sklearn_risk._typing import Array, FloatArray

# Entries in a temporary copy of some rows; they stay in the processor's cache.
_CHUNK = 2**16
# Up to this many entries, X is converted once to the form that is fastest.
_SMALL = 2**19
# A sparse matrix of so few entries, zeros included, is quicker as an array.
_TINY = 2**15
# Up to this share of the features are converted once, and not in every product.
_PATCH_SHARE = 0.125


class Matrix(ABC):
    """Features and an optional column of ones."""

    is_sparse = False

    def __init__(self, X: Any, intercept: bool) -> None:
        self.X = X
        self.intercept = intercept
        self.n_rows, self.n_features = X.shape
        self.n_columns = self.n_features + intercept

    def dot(self, theta: FloatArray) -> FloatArray:
        """Return the score of each row."""
        scores = self._dot(theta[..., : self.n_features])
        if self.intercept:
            scores += theta[..., -1:]
        return scores

    def rdot(self, values: FloatArray) -> FloatArray:
        """Return the sum of the rows, weighted by `values`."""
        return self._with_intercept(self._rdot(values), values)

    def squares(self, weights: FloatArray) -> FloatArray:
        """Return the sum of the squared rows, weighted: the diagonal of `gram`."""
        return self._with_intercept(self._squares(weights), weights)

    def _with_intercept(self, sums: FloatArray, values: FloatArray) -> FloatArray:
        if not self.intercept:
            return sums
        return np.concatenate([sums, values.sum(-1, keepdims=True)], axis=-1)

    def take_rows(self, rows: Array | slice) -> Self:
        return self._like(self._rows(rows), self.intercept)

    def view_rows(self, rows: Array) -> Self:
        """Do as `take_rows`, but leave a large array where it is."""
        return self.take_rows(rows)

    def _rows(self, rows: Array | slice) -> Any:
        return self.X[rows]

    def take_columns(self, columns: Array) -> Self:
        """Return the columns at these increasing positions."""
        if len(columns) == self.n_columns:
            return self
        features = columns[columns < self.n_features]
        return self._take_features(features, len(features) < len(columns))

    def _like(self, X: Any, intercept: bool) -> Self:
        return type(self)(X, intercept)

    def kernel(self, column_weights: FloatArray) -> FloatArray:
        """Return the n x n weighted inner products of the rows' features."""
        return self._kernel(np.sqrt(column_weights[: self.n_features]))

    def toarray(self) -> FloatArray:
        """Return a dense copy, with the column of ones."""
        array = np.ones((self.n_rows, self.n_columns))
        features = self.features()
        array[:, : self.n_features] = features.toarray() if self.is_sparse else features
        return array

    def copy_columns(self, columns: Array) -> "Matrix":
        """Do as `take_columns`, storing them one after another."""
        features = columns[columns < self.n_features]
        return type(self)(self.by_column(features).T, len(features) < len(columns))

    @abstractmethod
    def by_column(self, features: Array) -> Any:
        """Return these features as the rows of an array or CSR array."""

    @property
    def size(self) -> int:
        """The number of stored entries."""
        return self.X.size

    @property
    def itemsize(self) -> int:
        """The bytes of one stored entry."""
        return (self.X.X if isinstance(self.X, RowSubset) else self.X).dtype.itemsize

    @abstractmethod
    def features(self) -> Any:
        """Return the features as a float64 array or CSR array. Do not modify it."""

    @abstractmethod
    def gram(self, weights: FloatArray, is_rough: bool = False) -> FloatArray:
        """Return the m x m sum of the rows' outer products, with weights >= 0.

        A rough one may be computed in single precision.
        """

    @abstractmethod
    def profile(
        self, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray, Array | None]:
        """Return `rdot` and `squares`; and `lengths`, if they come at little cost.

        The first serves only to centre columns, so with no intercept it may be zero.
        """

    def lengths(self, weights: FloatArray) -> Array:
        """Return each row's squared length in standard units, roughly."""
        return self.row_squares(_inverse(self.squares(weights / weights.sum()))) + 1

    @abstractmethod
    def row_squares(self, column_weights: FloatArray) -> FloatArray:
        """Return the diagonal of `kernel`."""

    @abstractmethod
    def extremes(self) -> tuple[FloatArray, FloatArray]:
        """Return the least and greatest value of each feature."""

    @abstractmethod
    def rescaled(self, multiplier: FloatArray, offset: FloatArray) -> "Matrix":
        """Return the matrix whose features are ``X * multiplier - offset``."""

    @abstractmethod
    def _dot(self, coef: FloatArray) -> FloatArray: ...

    @abstractmethod
    def _rdot(self, values: FloatArray) -> FloatArray: ...

    @abstractmethod
    def _squares(self, weights: FloatArray) -> FloatArray: ...

    @abstractmethod
    def _kernel(self, column_scales: FloatArray) -> FloatArray: ...

    @abstractmethod
    def _take_features(self, features: Array, intercept: bool) -> Self: ...


class DenseMatrix(Matrix):
    """An array of any real type. A large one is converted a few rows at a time."""

    def __init__(
        self,
        X: Array | RowSubset,
        intercept: bool,
        affine: tuple[FloatArray, FloatArray] | None = None,
    ) -> None:
        super().__init__(X, intercept)
        self.affine = affine
        is_array = isinstance(X, np.ndarray)
        self.is_contiguous = is_array and self.X.flags.c_contiguous
        # Whether BLAS can work on it as it is.
        self.is_native = (
            is_array
            and affine is None
            and self.X.dtype == np.float64
            and (self.is_contiguous or self.X.itemsize in self.X.strides)
        )

    @cached_property
    def _patch(self) -> tuple[Array, FloatArray] | None:
        """The few features that `affine` changes, and a converted copy of them."""
        if self.affine is None or not DenseMatrix(self.X, False).is_native:
            return None
        features = np.flatnonzero((self.affine[0] != 1) | (self.affine[1] != 0))
        if len(features) > _PATCH_SHARE * self.n_features:
            return None
        return features, self.by_column(features)

    def view_rows(self, rows: Array) -> Self:
        if len(rows) * self.n_features <= _SMALL:
            return self.take_rows(rows)
        if isinstance(self.X, RowSubset):
            return self._like(RowSubset(self.X.X, self.X.rows[rows]), self.intercept)
        return self._like(RowSubset(self.X, rows), self.intercept)

    def _like(self, X: Array | RowSubset, intercept: bool) -> Self:
        return type(self)(X, intercept, self.affine)

    def _rows(self, rows: Array | slice) -> Array:
        # Twice as fast as indexing, but it would first copy any other layout.
        if isinstance(rows, np.ndarray) and self.is_contiguous:
            return self.X.take(rows, axis=0)
        return self.X[rows]

    def _converted(self, X: Array | RowSubset) -> FloatArray:
        if self.affine is None:
            return np.asarray(X, dtype=np.float64)
        result = np.asarray(X) * self.affine[0]
        result -= self.affine[1]
        return result

    def _chunks(self, least_rows: int = 8) -> Iterator[tuple[slice, FloatArray]]:
        size = max(_CHUNK, least_rows * self.n_features)
        for rows in row_slices(max(self.n_rows, 1), self.n_features, size):
            yield rows, self._converted(self.X[rows])

    def features(self) -> FloatArray:
        return self._converted(self.X)

    def by_column(self, features: Array) -> FloatArray:
        if self.is_native:
            return np.ascontiguousarray(self.X.T[features])
        return np.ascontiguousarray(self._take_features(features, False).features().T)

    def _goes_by_vectors(self, factor: FloatArray) -> bool:
        """A matrix product repacks X, which costs more than a few passes in cache."""
        return factor.ndim == 2 and 1 < len(factor) <= 5 and self.size <= 2 * _SMALL

    def _dot(self, coef: FloatArray) -> FloatArray:
        if self.is_native:
            if self._goes_by_vectors(coef):
                return np.array([self.X @ vector for vector in coef])
            return coef @ self.X.T
        if self._patch:
            features, columns = self._patch
            others = coef.copy()
            others[..., features] = 0
            return others @ self.X.T + coef[..., features] @ columns
        return np.concatenate([coef @ X.T for _, X in self._chunks()], axis=-1)

    def _rdot(self, values: FloatArray) -> FloatArray:
        if self.is_native:
            if self._goes_by_vectors(values):
                return np.array([_row_sum(vector, self.X) for vector in values])
            return _row_sum(values, self.X)
        if self._patch:
            features, columns = self._patch
            sums = _row_sum(values, self.X)
            sums[..., features] = values @ columns.T
            return sums
        return reduce(
            np.add, (_row_sum(values[..., rows], X) for rows, X in self._chunks())
        )

    def _squares(self, weights: FloatArray) -> FloatArray:
        chunks = self._chunks()
        return reduce(np.add, (weights[..., rows] @ np.square(X) for rows, X in chunks))

    def row_squares(self, column_weights: FloatArray) -> FloatArray:
        weights = column_weights[: self.n_features]
        return np.concatenate([np.square(X) @ weights for _, X in self._chunks()])

    def profile(
        self, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray, Array | None]:
        if self.n_rows < self.n_features:
            return self.rdot(weights), self.squares(weights), None
        sums, squares = np.zeros((2, self.n_features))
        lengths, total = np.empty(self.n_rows, dtype=np.float32), 0.0
        for rows, X in self._chunks():
            sums += _row_sum(weights[rows], X)
            squared = np.square(X)
            squares += _row_sum(weights[rows], squared)
            # The rows so far set the units, which saves a second pass.
            total += weights[rows].sum()
            lengths[rows] = squared @ _inverse(squares / total)
        return (
            self._with_intercept(sums, weights),
            self._with_intercept(squares, weights),
            lengths + 1,
        )

    def gram(self, weights: FloatArray, is_rough: bool = False) -> FloatArray:
        matrix = self
        if np.count_nonzero(weights) < 0.7 * self.n_rows:
            rows = np.flatnonzero(weights)
            matrix, weights = self.view_rows(rows), weights[rows]
        roots, d = np.sqrt(weights), self.n_features
        dtype: Any = np.float32 if is_rough and d > 40 else np.float64
        gram = np.zeros((self.n_columns, self.n_columns))
        for chunk, X in matrix._chunks(least_rows=512):
            # NumPy's loops are quick only along a long last axis.
            scaled = np.empty((self.n_columns, len(X)), dtype, "C" if d < 32 else "F")
            scaled[:d], scaled[d:] = X.T, 1
            scaled *= roots[chunk].astype(dtype, copy=False)
            gram += _row_sum(scaled, scaled.T)
        return gram

    def _kernel(self, column_scales: FloatArray) -> FloatArray:
        X = self.features()
        if column_scales.min() == column_scales.max():
            return (X @ X.T) * column_scales[0] ** 2
        scaled = X * column_scales
        return scaled @ scaled.T

    def _take_features(self, features: Array, intercept: bool) -> Self:
        affine = self.affine and (self.affine[0][features], self.affine[1][features])
        return type(self)(self.X[:, features], intercept, affine)

    def extremes(self) -> tuple[FloatArray, FloatArray]:
        ends = np.array([(X.min(0), X.max(0)) for _, X in self._chunks(least_rows=256)])
        return ends[:, 0].min(0), ends[:, 1].max(0)

    def rescaled(self, multiplier: FloatArray, offset: FloatArray) -> Matrix:
        matrix = DenseMatrix(self.X, self.intercept, (multiplier, offset))
        return (
            matrix
            if self.size > _SMALL
            else as_matrix(matrix.features(), self.intercept)
        )


class SparseMatrix(Matrix):
    """A float64 CSR or CSC array without duplicate entries."""

    is_sparse = True

    @cached_property
    def _transposed(self) -> Any:
        return self.X.T

    @cached_property
    def _columns(self) -> Any:
        return self._transposed.tocsr()

    def by_column(self, features: Array) -> Any:
        is_all = len(features) == self.n_features
        return self._columns if is_all else self._columns[features]

    @cached_property
    def _squared(self) -> Any:
        return self._with_data(np.square(self.X.data))

    def _with_data(self, data: FloatArray) -> Any:
        return type(self.X)((data, self.X.indices, self.X.indptr), self.X.shape)

    def features(self) -> Any:
        return self.X.tocsr()

    def _dot(self, coef: FloatArray) -> FloatArray:
        return np.ascontiguousarray((self.X @ coef.T).T)

    def _rdot(self, values: FloatArray) -> FloatArray:
        return np.ascontiguousarray((self._transposed @ values.T).T)

    def _squares(self, weights: FloatArray) -> FloatArray:
        return (self._squared.T @ weights.T).T

    def row_squares(self, column_weights: FloatArray) -> FloatArray:
        return self._squared @ column_weights[: self.n_features]

    def profile(self, weights: FloatArray) -> tuple[FloatArray, FloatArray, None]:
        sums = self.rdot(weights) if self.intercept else np.zeros(self.n_columns)
        return sums, self.squares(weights), None

    def gram(self, weights: FloatArray, is_rough: bool = False) -> FloatArray:
        rows = np.flatnonzero(weights)
        roots = np.sqrt(weights[rows])
        scaled = self.features()[rows]
        scaled.data *= np.repeat(roots, np.diff(scaled.indptr))
        if self.intercept:
            scaled = sparse.hstack([scaled, sparse.csr_array(roots[:, None])], "csr")
        return _column_products(scaled)

    def _kernel(self, column_scales: FloatArray) -> FloatArray:
        return _column_products(self._scaled(column_scales).T.tocsr())

    def _scaled(self, factors: FloatArray) -> Any:
        X = self.features()
        data = X.data * factors[X.indices]
        return sparse.csr_array((data, X.indices, X.indptr), X.shape)

    def _take_features(self, features: Array, intercept: bool) -> Self:
        return type(self)(self.X[:, features], intercept)

    def extremes(self) -> tuple[FloatArray, FloatArray]:
        return self.X.min(0).toarray().ravel(), self.X.max(0).toarray().ravel()

    def rescaled(self, multiplier: FloatArray, offset: FloatArray) -> Matrix:
        X = self._scaled(multiplier)
        if offset.any():
            ones = sparse.csr_array(np.ones((self.n_rows, 1)))
            X = X - ones @ sparse.csr_array(offset[None])
        return SparseMatrix(X, self.intercept)


def _row_sum(values: FloatArray, X: FloatArray) -> FloatArray:
    # `@` holds the interpreter's lock if its result is short; `dot` copies a strided X.
    return values.dot(X) if X.flags.forc else values @ X


def _inverse(values: FloatArray) -> FloatArray:
    return 1 / np.where(values > 1e-290, values, np.inf)


def _column_products(X: Any) -> FloatArray:
    """Return ``X.T @ X`` as an array, using BLAS wherever the data is full enough."""
    full = np.diff(X.indptr) > 0.03 * X.shape[1]
    rest = X[np.flatnonzero(~full)]
    products = (rest.T.tocsr() @ rest).toarray()
    rows = np.flatnonzero(full)
    for run in row_slices(len(rows), X.shape[1], max(_SMALL, 1024 * X.shape[1])):
        chunk = X[rows[run]].toarray()
        products += chunk.T @ chunk
    return products


def as_matrix(X: Any, intercept: bool) -> Matrix:
    """Wrap an array or sparse matrix, which is never modified."""
    if sparse.issparse(X):
        if X.shape[0] * X.shape[1] <= _TINY:
            return as_matrix(X.astype(np.float64).toarray(), intercept)
        X = sparse.csr_array(X.astype(np.float64, copy=False))
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        return SparseMatrix(X, intercept)
    if X.size <= _SMALL:
        X = np.ascontiguousarray(X, dtype=np.float64)
    return DenseMatrix(X, intercept)


def join(matrices: list[Matrix], axis: int) -> Matrix:
    """Stack the matrices' features: rows along axis 0, columns along axis 1."""
    parts = [matrix.features() for matrix in matrices]
    intercept = matrices[-1].intercept
    if not any(matrix.is_sparse for matrix in matrices):
        return DenseMatrix(np.concatenate(parts, axis=axis), intercept)
    stack = sparse.hstack if axis else sparse.vstack
    return SparseMatrix(stack(list(map(sparse.csr_array, parts)), "csr"), intercept)
