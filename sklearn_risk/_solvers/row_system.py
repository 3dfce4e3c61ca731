"""Newton systems of wide data, solved through an n x n matrix.

Write the curvature as ``S S'`` and ``A = S'X``. With ``v = A x``, the system
``(A'A + D) x = r`` becomes ``(I + A D^-1 A') v = A D^-1 r``. Columns where D is
zero, or so small that its inverse would drown the others, are kept out of that matrix
and eliminated by a Schur complement.
"""

import numpy as np
from scipy.linalg import block_diag

from sklearn_risk._data.matrix.base import Matrix
from sklearn_risk._solvers.curvature import Curvature, SoftmaxCurvature
from sklearn_risk._solvers.linalg import Cholesky
from sklearn_risk._typing import FloatArray

# How far a column's share of the inner products may exceed that of the ordinary ones.
_DOMINANT = 1e8


class RowSystem:
    """Holds the rows' inner products, which depend on D but not on the curvature."""

    def __init__(
        self, matrix: Matrix, diagonal: FloatArray, mean_square: FloatArray
    ) -> None:
        self.matrix, self.diagonal = matrix, diagonal
        least = np.atleast_2d(diagonal).min(0)
        shares = mean_square / np.where(least > 0, least, np.inf)
        ranked = np.sort(shares[shares > 0])
        ordinary = ranked[-min(2 * matrix.n_rows, len(ranked))] if ranked.size else 0
        is_free = (least == 0) | (shares > _DOMINANT * ordinary)
        self.free = np.flatnonzero(is_free)
        self.free_columns = matrix.take_columns(self.free).toarray()
        self.inverse = 1 / np.where(is_free, np.inf, diagonal)
        inverses = np.atleast_2d(self.inverse)
        if (inverses == inverses[0]).all():
            self.kernels = [matrix.kernel(inverses[0])] * len(inverses)
        else:
            self.kernels = [matrix.kernel(inverse) for inverse in inverses]

    def serves(self, diagonal: FloatArray) -> bool:
        return np.array_equal(diagonal, self.diagonal)


class RowFactor:
    """Solves the system for one curvature, with `floor` added to free columns' D."""

    def __init__(
        self, system: RowSystem, curvature: Curvature, floor: FloatArray | float = 0.0
    ) -> None:
        self.system = system
        self.root = (
            _SoftmaxRoot(curvature)
            if isinstance(curvature, SoftmaxCurvature)
            else _DiagonalRoot(curvature.weights)
        )
        self.inner = Cholesky(self.root.sandwich(system.kernels), 1.0, ridge=1e-15)
        self.free = self.root.columns(system.free_columns)
        self.free_solved = self.inner.solve_columns(self.free)
        diagonal = (system.diagonal + floor)[..., system.free].ravel()
        self.schur = Cholesky(self.free.T @ self.free_solved, diagonal)

    def __call__(
        self, right: FloatArray, slopes: FloatArray | None = None
    ) -> FloatArray:
        """Solve for ``right - X' slopes``. Kept apart, slopes cancel no digits."""
        system, root = self.system, self.root
        v = root.transposed(system.matrix.dot(right * system.inverse))
        v = self.inner(v if slopes is None else v + slopes / root.roots)
        on_free = right[..., system.free]
        on_free = self.schur(on_free - (v.ravel() @ self.free).reshape(on_free.shape))
        v += (self.free_solved @ on_free.ravel()).reshape(v.shape)
        solution = (right - system.matrix.rdot(root.times(v))) * system.inverse
        solution[..., system.free] = on_free
        return solution

    def leverages(self) -> FloatArray:
        """Return ``x' (A'A + D)^-1 x`` for each row x, given one curvature a row."""
        kernel = self.system.kernels[0]
        scaled = self.root.columns(kernel)
        solved = self.inner.solve_columns(scaled)
        unexplained = self.system.free_columns.T - self.free.T @ solved
        on_free = (unexplained * self.schur.solve_columns(unexplained)).sum(0)
        return kernel.diagonal() - (scaled * solved).sum(0) + on_free


class _DiagonalRoot:
    def __init__(self, weights: FloatArray) -> None:
        self.roots = np.sqrt(weights)

    def times(self, values: FloatArray) -> FloatArray:
        return self.roots * values

    transposed = times

    def columns(self, X: FloatArray) -> FloatArray:
        return self.roots[:, None] * X

    def sandwich(self, kernels: list[FloatArray]) -> FloatArray:
        product = self.columns(kernels[0])
        product *= self.roots
        return product


class _SoftmaxRoot:
    """For each row, ``S[k, a] = sqrt(weight * p[a]) * ((k == a) - p[k])``."""

    def __init__(self, curvature: SoftmaxCurvature) -> None:
        self.proba = curvature.proba
        self.roots = np.sqrt(curvature.weights * self.proba)

    def times(self, values: FloatArray) -> FloatArray:
        scaled = self.roots * values
        return scaled - self.proba * scaled.sum(0)

    def transposed(self, scores: FloatArray) -> FloatArray:
        return self.roots * (scores - (self.proba * scores).sum(0))

    def columns(self, X: FloatArray) -> FloatArray:
        K = len(self.proba)
        mean = np.hstack([p[:, None] * X for p in self.proba])
        centred = block_diag(*[X] * K) - np.tile(mean, (K, 1))
        return self.roots.reshape(-1, 1) * centred

    def sandwich(self, kernels: list[FloatArray]) -> FloatArray:
        K, n = self.proba.shape
        stacked = np.array(kernels)
        weighted = stacked * self.proba[:, None, :]
        both = np.einsum("ki,kij->ij", self.proba, weighted)
        product: FloatArray = np.empty((K, n, K, n))
        product[:] = (both - weighted)[:, :, None, :]
        product -= weighted.transpose(2, 0, 1)
        for k in range(K):
            product[k, :, k] += stacked[k]
        product = product.reshape(K * n, K * n)
        product *= self.roots.ravel()
        product *= self.roots.reshape(-1, 1)
        return product
