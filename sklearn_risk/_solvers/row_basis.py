"""Wide data under an L2 penalty, rewritten with as many columns as rows.

Such a problem sees X only through its rows' inner products, so any square root L of
those can stand in for it. A trace is added to their diagonal, more than their rounding
error. That can only lower the optimum, so a bound proved with L holds for X.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dtrtrs

from sklearn_risk._data.matrix.base import DenseMatrix, Matrix
from sklearn_risk._solvers import costs
from sklearn_risk._solvers.linalg import Cholesky
from sklearn_risk._solvers.penalty import ElasticNet
from sklearn_risk._solvers.problem import Layout, Problem
from sklearn_risk._solvers.progress import Progress
from sklearn_risk._solvers.solve import solve
from sklearn_risk._typing import FloatArray

# The inner products must cost less than this many passes over X.
_MAX_PASSES = 45
_LEAST_SIZE = 20_000


def is_worth_a_basis(layout: Layout) -> bool:
    if (
        layout.is_sparse
        or layout.size < _LEAST_SIZE
        or 2 * layout.n_rows > layout.n_columns
    ):
        return False
    return costs.row_system(layout) < _MAX_PASSES * costs.one_pass(layout)


class RowBasis:
    """Serves every multiple of the penalty `l2`, which leaves no feature free."""

    def __init__(self, matrix: Matrix, l2: FloatArray, weights: FloatArray) -> None:
        self.matrix, self.l2 = matrix, l2[: matrix.n_features]
        kernel = matrix.kernel(1 / self.l2)
        # A row of zeros must not gain a feature of its own.
        kernel.flat[:: len(kernel) + 1] += 1e-30 * kernel.max() + 1e-300
        self.root = np.tril(Cholesky(kernel, ridge=1e-15 * len(kernel)).lower)
        self.square = DenseMatrix(self.root, matrix.intercept)
        mean, mean_square, self.lengths = self.square.profile(weights)
        self.layout = Layout(
            len(kernel), kernel.size, False, matrix.intercept, mean, mean_square
        )

    def solve(self, problem: Problem, progress: Progress) -> None:
        assert problem.whole and isinstance(problem.penalty, ElasticNet)
        n, d = self.matrix.n_rows, self.matrix.n_features
        l2 = np.zeros(self.square.n_columns)
        # The least ratio keeps the bound valid if underflow has made them differ.
        l2[:n] = (problem.penalty.l2[:d] / self.l2).min()
        small = replace(problem, layout=self.layout, penalty=ElasticNet(0 * l2, l2))
        small = small.on_block(
            problem.whole._replace(matrix=self.square, known_lengths=self.lengths)
        )
        theta = progress.theta
        coef = np.zeros((*theta.shape[:-1], n))
        if progress.is_warm:
            scores = self.matrix.dot(theta) - theta[..., d:].sum(-1, keepdims=True)
            coef = dtrtrs(self.root, scores.T, lower=1)[0].T
        inner = progress.on(
            small, np.append(coef, theta[..., d:], -1), progress.tol / 2
        )
        inner.is_warm = progress.is_warm
        solve(small, inner)

        mixture = dtrtrs(self.root, inner.theta[..., :n].T, lower=1, trans=1)[0].T
        theta = self.matrix.rdot(mixture)
        theta[..., :d] /= self.l2
        theta[..., d:] = inner.theta[..., n:]
        progress.bound = max(progress.bound, inner.bound)
        progress.offer(theta)
        if not progress.converged:
            # Rows that were exactly on a kink may have slipped to its costly side.
            progress.offer(theta * (1 + progress.tol / 10))
