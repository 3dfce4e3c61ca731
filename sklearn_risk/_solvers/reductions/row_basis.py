"""Wide data under an L2 penalty, rewritten with as many columns as rows.

Such a problem sees X only through its rows' inner products, so any square root L of
those can stand in for it. A trace is added to their diagonal, more than their rounding
error. That can only lower the optimum, so a bound proved with L holds for X.
"""

import numpy as np
from scipy.linalg.lapack import dtrtrs

from sklearn_risk._data.matrix import DenseMatrix
from sklearn_risk._data.matrix.rows import LocalRows
from sklearn_risk._solvers.linalg.solvers import Cholesky
from sklearn_risk._solvers.methods.base import Method, Solve
from sklearn_risk._solvers.problem.block import Block
from sklearn_risk._solvers.problem.layout import Layout
from sklearn_risk._solvers.problem.penalties.elastic_net import ElasticNet
from sklearn_risk._solvers.problem.problem import Memory, Problem
from sklearn_risk._solvers.proof.progress import Progress
from sklearn_risk._solvers.reductions.base import Reduction
from sklearn_risk._typing import FloatArray


class RowBasis(Reduction):
    """Serves every multiple of the penalty that it was made for."""

    def __init__(self, problem: Problem) -> None:
        self.matrix, risk, _ = problem.block
        shared, (n, d) = problem.memory.shared, self.matrix.X.shape
        if shared.row_basis is None:
            l2 = problem.penalty.scale[:d] ** 2
            kernel = self.matrix.kernel(1 / l2)
            # A row of zeros must not gain a feature of its own.
            kernel.flat[:: n + 1] += 1e-30 * kernel.max() + 1e-300
            shared.row_basis = l2, np.tril(Cholesky(kernel, ridge=1e-15 * n).lower)
        self.l2, self.root = shared.row_basis
        square = DenseMatrix(self.root, self.matrix.intercept)
        mean, mean_square, lengths = square.profile(risk.weights / risk.weights.sum())
        layout = Layout(n, n * n, False, square.intercept, mean, mean_square)
        rows, memory = LocalRows([Block(square, risk, lengths)]), problem.memory
        fields = problem.kind, problem.penalty, problem.unit, Memory(memory.is_path)
        super().__init__(Problem(rows, layout, *fields))

    def aim_at(self, problem: Problem) -> None:
        l2 = np.zeros(self.problem.layout.n_columns)
        # The least ratio keeps the bound valid if underflow has made them differ.
        ratios = problem.penalty.scale[: len(self.l2)] ** 2 / self.l2
        l2[: len(self.root)] = ratios.min()
        self.problem = self.problem.with_penalty(ElasticNet(0 * l2, l2))
        self.problem.memory.forecast = problem.memory.forecast

    def reduce(self, theta: FloatArray) -> FloatArray:
        d, coef = len(self.l2), np.zeros((*theta.shape[:-1], len(self.root)))
        if theta[..., :d].any():
            scores = self.matrix.dot(theta) - theta[..., d:].sum(-1, keepdims=True)
            coef = dtrtrs(self.root, scores.T, lower=1)[0].T
        return np.append(coef, theta[..., d:], -1)

    def lift_model(self, inner: Progress, outer: Progress) -> None:
        n, d = len(self.root), len(self.l2)
        mixture = dtrtrs(self.root, inner.theta[..., :n].T, lower=1, trans=1)[0].T
        theta = self.matrix.rdot(mixture)
        theta[..., :d] /= self.l2
        theta[..., d:] = inner.theta[..., n:]
        if outer.offer(theta) > inner.objective * (1 + outer.tol / 2):
            # Rows that were exactly on a kink may have slipped to its costly side.
            outer.offer(theta * (1 + outer.tol / 10))


def _applies(problem: Problem) -> bool:
    return problem.is_ridge and problem.rows.in_memory and problem.layout.n_columns > 1


def _run(progress: Progress, solve: Solve) -> None:
    basis = progress.problem.memory.equivalent
    if not isinstance(basis, RowBasis):
        basis = progress.problem.memory.equivalent = RowBasis(progress.problem)
    basis.aim_at(progress.problem)
    basis.solve(progress, solve)


ROW_BASIS = Method("root of the rows' inner products", _applies, _run)
