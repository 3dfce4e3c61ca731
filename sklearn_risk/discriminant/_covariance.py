"""Covariances of standardised features: whole, or as a factor with few rows."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import linalg

from sklearn_risk._typing import FloatArray

# Below this share of the largest, an eigenvalue is taken for rounding error.
RANK_CUTOFF = 1e-12
# Added to the diagonal of a singular covariance, in units of each feature's variance.
FLOOR = 1e-6
# A variance that the rounding of standardised values would swamp.
_NO_VARIANCE = 1e-26


class Whitener(NamedTuple):
    """A matrix W such that W W' is the inverse of a covariance.

    W is the upper triangular `matrix`, or else, with `low_rank` (scale, V, gains),
    diag(1 / scale) (I + V' diag(gains) V).
    """

    log_det: float  # of the covariance
    floored: bool
    matrix: Any = None
    low_rank: tuple[FloatArray, FloatArray, FloatArray] | None = None

    def whiten(self, Z: FloatArray) -> FloatArray:
        """Return Z W."""
        if self.low_rank is None:
            return Z @ self.matrix
        scale, directions, gains = self.low_rank
        Z = Z / scale
        return Z + (Z @ directions.T * gains) @ directions

    def pull_back(self, A: FloatArray) -> FloatArray:
        """Return A W': coefficients on whitened features, as coefficients on Z."""
        if self.low_rank is None:
            return A @ self.matrix.T
        scale, directions, gains = self.low_rank
        return (A + (A @ directions.T * gains) @ directions) / scale


class Dense(NamedTuple):
    """A covariance held whole."""

    values: FloatArray
    rotated: bool = False  # if so, rounding has spread from large variances to small

    def whole(self) -> FloatArray:
        return self.values

    def times(self, factor: float) -> "Dense":
        return self._replace(values=factor * self.values)

    def plus(self, other: "Covariance") -> "Dense":
        return self._replace(values=self.values + other.values)

    def project(self, basis: FloatArray) -> "Dense":
        return Dense(basis.T @ self.values @ basis, rotated=True)

    def spectrum(self) -> tuple[FloatArray, FloatArray]:
        """Return the eigenvalues, and the eigenvectors as columns."""
        return np.linalg.eigh(self.values)

    def whitener(self, shrinkage: float) -> Whitener:
        """Shrink toward the diagonal, add the floor if still singular, and invert."""
        variances = np.diag(self.values)
        matrix = shrink(self.values, shrinkage)
        floored = self._is_singular(matrix)
        if floored:
            np.fill_diagonal(matrix, variances + _floor(variances))
        root = np.linalg.cholesky(matrix)
        inverse = linalg.lapack.dtrtri(root, lower=True)[0] if root.size else root
        return Whitener(2 * np.log(np.diag(root)).sum(), floored, inverse.T)

    def _is_singular(self, matrix: FloatArray) -> bool:
        if not matrix.size:
            return False
        variances = np.diag(matrix)
        if variances.min() <= _NO_VARIANCE:
            return True
        if not self.rotated:
            matrix = matrix / np.sqrt(np.outer(variances, variances))
        eigenvalues = np.linalg.eigvalsh(matrix)
        return bool(eigenvalues[0] <= RANK_CUTOFF * eigenvalues[-1])


class Factored(NamedTuple):
    """The covariance F'F, held as F, which has fewer rows than columns."""

    values: FloatArray

    def whole(self) -> FloatArray:
        return self.values.T @ self.values

    def times(self, factor: float) -> "Factored":
        return Factored(np.sqrt(factor) * self.values)

    def plus(self, other: "Covariance") -> "Factored":
        return Factored(np.vstack([self.values, other.values]))

    def project(self, basis: FloatArray) -> Dense:
        factor = self.values @ basis
        return Dense(factor.T @ factor, rotated=True)

    def spectrum(self) -> tuple[FloatArray, FloatArray]:
        """Return the leading eigenvalues, and their eigenvectors as columns."""
        vectors, singular_values, _ = np.linalg.svd(self.values.T, full_matrices=False)
        return singular_values**2, vectors

    def whitener(self, shrinkage: float) -> Whitener:
        """Shrink toward the diagonal, add the floor if still singular, and invert."""
        variances = np.square(self.values).sum(axis=0)
        # The shrunk correlation has eigenvalues from `shrinkage` to at most d.
        floored = bool(
            variances.min() <= _NO_VARIANCE or shrinkage <= RANK_CUTOFF * len(variances)
        )
        scale = np.sqrt(shrinkage * variances + floored * _floor(variances))
        eigenvalues, vectors = Factored(self.values / scale).spectrum()
        logs = np.log1p((1 - shrinkage) * eigenvalues)
        low_rank = scale, vectors.T, np.expm1(-logs / 2)
        return Whitener(2 * np.log(scale).sum() + logs.sum(), floored, None, low_rank)


Covariance: TypeAlias = Dense | Factored


def shrink(matrix: FloatArray, shrinkage: float) -> FloatArray:
    """Return the matrix moved that share of the way toward its diagonal."""
    shrunk = (1 - shrinkage) * matrix
    np.fill_diagonal(shrunk, np.diag(matrix))
    return shrunk


def informative_basis(pooled: Covariance, means: FloatArray) -> FloatArray | None:
    """Return orthonormal columns spanning the data; None if that is every direction.

    Those are the directions in which rows vary within classes, and any others in
    which the class means differ. The rest only express that columns are redundant.
    """
    eigenvalues, vectors = pooled.spectrum()
    largest = eigenvalues.max(initial=1.0)
    basis = vectors[:, eigenvalues > RANK_CUTOFF * largest]
    if basis.shape[1] < len(basis):
        outside = means
        for _ in range(2):  # once leaves rounding error along the basis
            outside = outside - outside @ basis @ basis.T
        directions, sizes, _ = np.linalg.svd(outside.T, full_matrices=False)
        noise = 10 * np.sqrt(RANK_CUTOFF * largest) + 1e-10 * np.abs(means).max()
        basis = np.hstack([basis, directions[:, sizes > noise]])
    return basis if basis.shape[1] < len(basis) else None


def ledoit_wolf(
    fourth: float, squared_norm: float, n_columns: int, n_rows: float
) -> float:
    """Return Ledoit and Wolf's share for shrinking a correlation R to the identity.

    `fourth` is the mean fourth power of a standardised row's length, and
    `squared_norm` the sum of the squares of R.
    """
    distance = squared_norm - n_columns
    noise = fourth - squared_norm
    if distance <= RANK_CUTOFF * n_columns or noise <= RANK_CUTOFF * fourth:
        return 0.0
    return 1.0 if noise / distance >= n_rows else float(noise / distance / n_rows)


def _floor(variances: FloatArray) -> float:
    # The second term keeps the floor above rounding error in a very wide class.
    return max(FLOOR, 10 * RANK_CUTOFF * variances.sum())
