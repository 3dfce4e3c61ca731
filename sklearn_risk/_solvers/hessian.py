"""The Hessian of the risk, and cheap stand-ins for it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from sklearn_risk._data.checks.memory import check_memory
from sklearn_risk._data.matrix.rows import Rows
from sklearn_risk._solvers.curvature import Curvature, DiagonalCurvature
from sklearn_risk._solvers.linalg import Cholesky, Operator
from sklearn_risk._solvers.problem import (
    Block,
    Layout,
    Point,
    Problem,
    Scored,
    sample_rows,
)
from sklearn_risk._typing import Array, FloatArray

# Covers the rounding error of a sketch made in single precision.
_SKETCH_RIDGE = 1e-6
# Rounding leaves a gradient of about this size, so the steps that it causes are short.
_FLOOR = 1e-16


class Curved(NamedTuple):
    block: Block
    curvature: Curvature

    @classmethod
    def at(cls, scored: Scored) -> "Curved":
        return cls(scored.block, scored.block.risk.curvature(scored.scores))


class Hessian:
    """``X' C X``, for the curvature C that each block of `rows` carries."""

    def __init__(self, rows: Rows, layout: Layout, n_outputs: int = 1) -> None:
        self.rows, self.layout, self.n_outputs = rows, layout, n_outputs

    @classmethod
    def at(cls, problem: Problem, point: Point) -> "Hessian":
        return cls(point.scored.map(Curved.at), problem.layout, problem.n_outputs)

    def __call__(self, theta: FloatArray) -> FloatArray:
        return self.rows.sum(_product, theta)

    def on_columns(self, columns: Array) -> "Hessian":
        rows = self.rows.map(_on_columns, columns)
        return Hessian(rows, self.layout.take(columns), self.n_outputs)

    def toarray(self, columns: Array | None = None) -> FloatArray:
        """Return the Hessian, perhaps for some columns only, class after class."""
        width = self.layout.n_columns if columns is None else len(columns)
        check_memory(
            4 * (self.n_outputs * width) ** 2,
            f"The Hessian of {width} columns and {self.n_outputs} scores a row",
            "Raise alpha, or use multi_class='ovr'.",
        )
        return self.rows.sum(_gram, columns)

    def single_block(self) -> Curved | None:
        """Return the curvature of all rows, if they are one block in memory."""
        blocks = self.rows.collect(_itself) if self.rows.in_memory else []
        return blocks[0] if len(blocks) == 1 else None

    @cached_property
    def total(self) -> float:
        """The sum of the rows' curvatures."""
        return self.rows.sum(_total)

    @cached_property
    def floor(self) -> FloatArray:
        """A ridge for steps, which keeps them from fitting a rotation's rounding.

        Once a rare free feature's own rows are flat, that error is all that curves.
        """
        layout = self.layout
        if layout.rotated is None:
            return np.zeros(layout.n_columns)
        return _FLOOR * self.total * layout.mean_square * layout.rotated

    def sketch(self, n_samples: float, columns: Array | None = None) -> FloatArray:
        """Estimate one class's Hessian from at most so many rows.

        With no `columns` it is only good for `sketch_solver`.
        """
        return self.rows.sum(_sketch, n_samples / self.layout.n_rows, columns)

    def diagonal_solver(self, diagonal: FloatArray) -> Operator:
        """Approximate by uncorrelated columns, and rows that all curve alike."""
        layout, centre = self.layout, self.layout.centre
        # On wide data most directions have no curvature but the penalty's. Scaling
        # columns by their own spread would scatter that one eigenvalue.
        variance = layout.variance * (0.01 if layout.n_rows < layout.n_columns else 1)
        variance[layout.n_columns - layout.intercept :] = 1
        total = self.total * variance + diagonal
        inverse = 1 / np.where(total > 0, total, 1.0)

        def solve(right: FloatArray) -> FloatArray:
            if not layout.intercept:
                return right * inverse
            solution = (right - centre * right[..., -1:]) * inverse
            solution[..., -1] -= solution @ centre
            return solution

        return solve


def sketch_solver(sketch: FloatArray, diagonal: FloatArray) -> Operator:
    """Return a solver that uses the same sketch for each class."""
    factor = Cholesky(sketch, diagonal, _SKETCH_RIDGE)
    return lambda right: (
        factor(right) if right.ndim == 1 else factor.solve_columns(right.T).T
    )


def _itself(curved: Curved) -> Curved:
    return curved


def _on_columns(curved: Curved, columns: Array) -> Curved:
    return curved._replace(block=curved.block.take_columns(columns))


def _product(curved: Curved, theta: FloatArray) -> FloatArray:
    matrix = curved.block.matrix
    return matrix.rdot(curved.curvature.apply(matrix.dot(theta)))


def _gram(curved: Curved, columns: Array | None) -> FloatArray:
    width = curved.block.matrix.n_columns
    is_scalar = isinstance(curved.curvature, DiagonalCurvature)
    if columns is not None and is_scalar and len(columns) >= width - 8 - width // 10:
        # Picking the columns would cost more than the few others do.
        return _gram(curved, None)[columns][:, columns]
    block, curvature = curved if columns is None else _on_columns(curved, columns)
    return curvature.hessian(block.matrix)


def _total(curved: Curved) -> float:
    return float(curved.curvature.mean_diagonal().sum())


def _sketch(curved: Curved, share: float, columns: Array | None) -> FloatArray:
    weights = curved.curvature.mean_diagonal()
    rows, chance = sample_rows(weights * curved.block.lengths, share)
    sample = curved.block.matrix.take_rows(rows)
    if columns is not None:
        sample = sample.take_columns(columns)
    return sample.gram(weights[rows] / chance, is_rough=columns is None)
