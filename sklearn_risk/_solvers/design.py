"""The columns that solvers see, and the way back to the user's.

Most data is used as it is, since Newton's method does not depend on units. Columns
are rescaled or shifted only where rounding would otherwise swamp them, and free
columns are rotated only where they are nearly collinear.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sklearn_risk._data.checks.features import check_finite
from sklearn_risk._data.matrix.base import Matrix
from sklearn_risk._data.matrix.rows import Rows
from sklearn_risk._solvers.free_columns import FreeColumns, examine_free_columns
from sklearn_risk._solvers.problem import Layout
from sklearn_risk._solvers.row_basis import RowBasis
from sklearn_risk._typing import Array, FloatArray

# Sketches of the Hessian are made in single precision, which ends at 3e38.
_LARGEST_SQUARE = 1e30
# A column whose variance is a smaller share of its mean square gets centred.
_LEAST_VARIANCE = 1e-4


class Sample(NamedTuple):
    """A block of rows. Weights are positive, and sum to 1 over all blocks."""

    matrix: Matrix
    y: Array
    weights: FloatArray
    lengths: Array | None = None


class Design:
    """Rows of `Sample`: one block in memory, or any number on a cluster."""

    layout: Layout

    def __init__(self, samples: Rows, free: Array) -> None:
        """`free` marks the features that have no penalty."""
        self.samples, self.free = samples, free
        self.multiplier, self.offset = np.ones(len(free)), np.zeros(len(free))
        # Made on first need, and then shared by all targets.
        self.row_basis: RowBasis | None = None
        self._measure()
        if free.any() or self._is_extreme():
            self._rescale(samples)
        self.free_columns: FreeColumns | None = None
        if free.any():
            self.free_columns = examine_free_columns(self.samples, self.layout, free)
        if self.free_columns and self.free_columns.rotates:
            self.samples = self.samples.map(_rotated, self.free_columns)
            self._measure()
            rotated = self.per_column(~free) == 0
            rotated[-1] &= not self.layout.intercept
            self.layout = replace(self.layout, rotated=rotated)

    def _measure(self) -> None:
        profiled = self.samples.map(_profiled)
        mean, mean_square, n_rows, size, n_sparse, n_ones = profiled.sum(_totals)
        if self.samples.in_memory:
            self.samples = profiled.map(_sample)
        self.layout = Layout(n_rows, size, n_sparse > 0, n_ones > 0, mean, mean_square)

    def _is_offset(self) -> Array:
        layout, d = self.layout, len(self.free)
        return (layout.centre**2 > (1 - _LEAST_VARIANCE) * layout.mean_square)[:d]

    def _is_extreme(self) -> bool:
        is_moderate = self.layout.mean_square.max() < _LARGEST_SQUARE
        return not is_moderate or bool(self._is_offset().any())

    def _rescale(self, samples: Rows) -> None:
        """Scale by powers of two, which is exact, and centre the offset columns."""
        ends = np.array([end for end in samples.collect(_extremes) if end is not None])
        low, high = ends[:, 0].min(0), ends[:, 1].max(0)
        check_finite(np.array([low, high]))
        exponent = np.frexp(np.maximum(-low, high))[1].clip(-1000, 1000)
        # Enlarging a penalised column could overflow its penalty, and gains nothing.
        is_extreme = (exponent > 40) | (self.free & (exponent < -40))
        if is_extreme.any():
            self.multiplier = np.ldexp(1.0, -exponent * is_extreme)
            self.samples = samples.map(_rescaled, self.multiplier, self.offset)
            self._measure()
        is_offset = self._is_offset()
        if is_offset.any():
            mean = self.layout.mean[: len(low)]
            self.offset = is_offset * np.where(low == high, low * self.multiplier, mean)
            self.samples = samples.map(_rescaled, self.multiplier, self.offset)
            self._measure()

    def per_column(self, values: FloatArray) -> FloatArray:
        """Arrange values of the penalised features by column; the rest get 0."""
        if self.free_columns and self.free_columns.rotates:
            values = values[~self.free]
        columns = np.zeros(self.layout.n_columns)
        columns[: len(values)] = values
        return columns

    def free_norm(self) -> FloatArray:
        """Return the weights on theta squared in the free features' standard norm."""
        layout = self.layout
        weights = layout.variance * (self.per_column(~self.free) == 0)
        end = layout.n_columns - layout.intercept
        if self.free_columns and self.free_columns.rotates:
            singular = self.free_columns.singular_values
            weights[end - len(singular) : end] = singular**-2
        return weights

    def to_user(self, theta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return coefficients (K, d) and intercepts (K,)."""
        theta = np.atleast_2d(theta)
        if self.layout.intercept:
            coef, intercept = theta[:, :-1], theta[:, -1]
        else:
            coef, intercept = theta, np.zeros(len(theta))
        if self.free_columns:
            coef, intercept = self.free_columns.restore(coef, intercept)
        return coef * self.multiplier, intercept - coef @ self.offset

    def from_user(self, coef: FloatArray, intercept: FloatArray) -> FloatArray:
        """Return theta, of shape (K, m)."""
        coef = coef / self.multiplier
        intercept = intercept + coef @ self.offset
        if self.free_columns and self.free_columns.rotates:
            coef, intercept = self.free_columns.express(coef, intercept)
        return np.column_stack([coef, intercept]) if self.layout.intercept else coef


def _profiled(sample: Sample) -> tuple[Sample, FloatArray, FloatArray]:
    sums, squares, lengths = sample.matrix.profile(sample.weights)
    return sample._replace(lengths=lengths), sums, squares


def _sample(profiled: tuple[Sample, FloatArray, FloatArray]) -> Sample:
    return profiled[0]


def _totals(profiled: tuple[Sample, FloatArray, FloatArray]) -> tuple:
    matrix = profiled[0].matrix
    counts = matrix.n_rows, matrix.size, int(matrix.is_sparse), int(matrix.intercept)
    return *profiled[1:], *counts


def _extremes(sample: Sample) -> tuple[FloatArray, FloatArray] | None:
    return sample.matrix.extremes() if sample.matrix.n_rows else None


def _rescaled(sample: Sample, multiplier: FloatArray, offset: FloatArray) -> Sample:
    return sample._replace(matrix=sample.matrix.rescaled(multiplier, offset))


def _rotated(sample: Sample, free_columns: FreeColumns) -> Sample:
    return sample._replace(matrix=free_columns.rotate(sample.matrix))
