"""Least squares on tall data, rewritten with one more row than it has features.

Such a problem sees X and y only through their covariance, so any square root of that
can stand in for them, and a whole path then needs one pass over X. The covariance is
rounded, and each bound pays for the most that this can matter at the optimum.
"""

import numpy as np

from sklearn_risk._data.matrix import DenseMatrix
from sklearn_risk._data.matrix.rows import LocalRows
from sklearn_risk._solvers.linalg.solvers import Cholesky
from sklearn_risk._solvers.methods.base import Method, Solve
from sklearn_risk._solvers.problem.block import Block
from sklearn_risk._solvers.problem.layout import Layout
from sklearn_risk._solvers.problem.problem import Memory, Problem
from sklearn_risk._solvers.problem.risks.piecewise import PiecewiseRisk, piecewise
from sklearn_risk._solvers.proof.progress import Progress
from sklearn_risk._solvers.reductions.base import Reduction
from sklearn_risk._typing import FloatArray

# The error in a mean product of two columns, relative to their root mean squares.
_ROUNDING = 2e-14
# The objective is taken from the small problem only if it is this accurate.
_ACCURATE = 1e-11


class CovarianceRoot(Reduction):
    def __init__(self, problem: Problem) -> None:
        layout, shared, kind = (
            problem.layout,
            problem.memory.shared,
            piecewise(problem.kind),
        )
        self.d = d = layout.n_columns - layout.intercept
        if shared.gram is None:
            shared.gram = problem.whole_rows.sum(_gram)
        products, mean, square = problem.rows.sum(_target_moments)
        moments = np.block(
            [[shared.gram[:d, :d], products[:d, None]], [products[:d], square]]
        )
        self.rms = np.sqrt(moments.diagonal())
        self.means = np.append(layout.centre[:d], mean) * layout.intercept
        covariance = moments - np.outer(self.means, self.means)
        root = np.tril(Cholesky(covariance).lower).T * (covariance.diagonal() > 0)
        errors = np.abs(root.T @ root - covariance) / np.maximum(
            np.outer(self.rms, self.rms), 1e-300
        )
        self.error = (_ROUNDING + errors.max()) / (2 * kind.softness)
        root *= np.sqrt(d + 1)
        weights, matrix = (
            np.full(d + 1, 1 / (d + 1)),
            DenseMatrix(root[:, :d].copy(), False),
        )
        risk = PiecewiseRisk(
            weights,
            np.ones(d + 1),
            kind.low,
            kind.high,
            root[:, d].copy(),
            kind.softness,
        )
        small = Layout(
            d + 1, matrix.size, False, False, np.zeros(d), matrix.squares(weights)
        )
        rows = LocalRows([Block(matrix, risk)])
        super().__init__(
            Problem(rows, small, kind, problem.penalty, problem.unit, Memory(True))
        )

    def reduce(self, theta: FloatArray) -> FloatArray:
        return theta[: self.d]

    def lift_model(self, inner: Progress, outer: Progress) -> None:
        intercept = [self.means[-1] - self.means[:-1] @ inner.theta][
            : outer.problem.layout.intercept
        ]
        error = self.error * (self.rms[:-1] @ np.abs(inner.theta) + self.rms[-1]) ** 2
        is_accurate = error <= _ACCURATE * inner.objective
        outer.offer(
            np.append(inner.theta, intercept), inner.objective if is_accurate else None
        )

    def lift_bound(self, inner: Progress, outer: Progress) -> None:
        # The optimum's penalty is at most this objective, which limits its size.
        penalty, rms = self.problem.penalty, self.rms[:-1]
        norm = (penalty.degree * outer.objective) ** (1 / penalty.degree)
        size = (penalty.dual_norm(rms) + penalty.dual_norm(-rms)) * norm
        size += rms @ np.abs(penalty.project(0 * rms)) + self.rms[-1]
        outer.offer_bound(inner.bound - self.error * size * size)


def _gram(block: Block) -> FloatArray:
    return block.matrix.gram(block.risk.weights)


def _target_moments(block: Block) -> tuple[FloatArray, float, float]:
    y = piecewise(block.risk).positions
    weighted = block.risk.weights * y
    return block.matrix.rdot(weighted), float(weighted.sum()), float(weighted @ y)


def _applies(problem: Problem) -> bool:
    kind, layout = problem.kind, problem.layout
    is_penalised = (
        np.count_nonzero(problem.penalty.scale)
        == layout.n_columns - layout.intercept
        > 0
    )
    return isinstance(kind, PiecewiseRisk) and kind.is_quadratic and is_penalised


def _run(progress: Progress, solve: Solve) -> None:
    problem, memory = progress.problem, progress.problem.memory
    root = memory.equivalent
    if not isinstance(root, CovarianceRoot):
        root = memory.equivalent = CovarianceRoot(problem)
    root.problem = root.problem.with_penalty(problem.penalty.take(np.arange(root.d)))
    root.solve(progress, solve)


LEAST_SQUARES = Method("root of the covariance", _applies, _run)
