"""Minimising a quadratic model plus a penalty in pieces, with no dense Gram matrix."""

from functools import partial

import numpy as np
from scipy import sparse

from sklearn_risk._data.matrix import Matrix
from sklearn_risk._solvers.linalg.solvers import conjugate_gradients
from sklearn_risk._solvers.methods.proximal_newton.on_gram import (
    RIDGE,
    stopped_at_kinks,
)
from sklearn_risk._solvers.problem.penalties.base import Pieces
from sklearn_risk._solvers.problem.risks.curvature import SoftmaxCurvature
from sklearn_risk._typing import FloatArray

# What a solve by conjugate gradients aims at, and what makes one needless.
_ACCURACY = 0.03
# In one round.
SWEEPS, CG_STEPS = 21, 100
_SOFTMAX_SWEEPS = 101
# With so many rows a column, sparse columns have more entries than their Gram matrix.
TALL = 40
# Zeros whose gradient is below this share of their threshold stay zero for a step.
_FAR_FROM_ENTERING = 0.8


class ColumnDescent:
    """Coordinate descent on the columns of one matrix, for one model after another."""

    def __init__(self, matrix: Matrix, pieces: Pieces, n_outputs: int) -> None:
        from sklearn_risk._data.compiled import compressed

        self.matrix = matrix
        by_column = matrix.by_column(np.arange(matrix.n_features))
        if n_outputs > 1 and matrix.intercept:
            stack = (
                partial(sparse.vstack, format="csr") if matrix.is_sparse else np.vstack
            )
            ones = np.ones((1, matrix.n_rows))
            by_column = stack(
                [by_column, sparse.csr_array(ones) if matrix.is_sparse else ones]
            )
        self.by_column, self.arrays = by_column, compressed(by_column)
        self.table = np.array([part[: by_column.shape[0]] for part in pieces])
        is_tall = matrix.n_rows >= TALL * matrix.n_columns and n_outputs == 1
        self.has_sparse_gram = is_tall and matrix.has_sparse_gram

    def bend(self, curvature: FloatArray) -> None:
        """Take the curvature, of one score a row, for the next models."""
        from sklearn_risk._solvers.methods.proximal_newton import kernels

        weights, columns = curvature + RIDGE * curvature.mean(), self.by_column
        weighted, (sums, squares) = kernels.column_moments(*self.arrays, weights)
        self.inverse = self.matrix.intercept / max(weights.sum(), 1e-200)
        means = self.inverse * sums
        diagonal = np.maximum(squares - means * sums, RIDGE * squares + 1e-200)
        self.terms = np.array([0 * sums, diagonal, sums, means])
        if not self.matrix.is_sparse:
            self.factors = weighted.reshape(columns.shape), columns
            return
        probe = sparse.csr_array(
            (weighted, columns.indices, columns.indptr), columns.shape
        )
        self.factors = probe, columns
        if self.has_sparse_gram:
            self.factors = (
                sparse.eye_array(len(sums), format="csr"),
                probe @ self.matrix.features(),
            )

    def minimise(
        self, gradient: FloatArray, theta: FloatArray, accuracy: float, max_rounds: int
    ) -> tuple[FloatArray, int]:
        """Return the minimiser for one score a row, and the number of CG solves.

        Coordinate descent finds the support, and conjugate gradients finish on it. The
        intercept is eliminated, which centres the columns.
        """
        from sklearn_risk._data.compiled import compressed
        from sklearn_risk._solvers.methods.proximal_newton import kernels

        (slopes, _, sums, means), (d, width) = self.terms, self.factors[0].shape
        intercept_step = -self.inverse * gradient[-1]
        slopes[:] = gradient[:d] + sums * intercept_step
        x, moved = theta[:d].copy(), np.zeros(width + 1)
        matrices = *compressed(self.factors[0]), *compressed(self.factors[1])
        sweep = partial(
            kernels.column_sweeps, *matrices, self.terms, self.table, x, moved
        )
        first, n_rounds = sweep(0.0, 1), 0
        goal, enough = accuracy**2 * first, max(accuracy, _ACCURACY) ** 2 * first
        while sweep(goal, SWEEPS) > enough and n_rounds < max_rounds:
            self._descend_on_support(x, moved)
            n_rounds += 1
        shift = intercept_step - means @ (x - theta[:d])
        return np.concatenate([x, theta[d:] + shift]), n_rounds

    def _descend_on_support(self, x: FloatArray, moved: FloatArray) -> None:
        active = np.flatnonzero(Pieces(*self.table).is_off_kinks(x))
        (slopes, diagonal, sums, means), values = self.terms[:, active], x[active]
        probe, effect = self.factors[0][active], self.factors[1][active].T
        own = Pieces(*self.table[:, active])

        def hessian(move: FloatArray) -> FloatArray:
            return probe @ (effect @ move) - sums * (means @ move) + own.l2 * move

        pull = slopes + probe @ moved[:-1] - means * moved[-1] + own.gradient(values)
        jacobi = 1 / (diagonal + own.l2)
        step, _ = conjugate_gradients(
            hessian, -pull, jacobi.__mul__, _ACCURACY, CG_STEPS
        )
        x[active], _ = stopped_at_kinks(values, step, pull, hessian, own)
        moved[:-1] += effect @ (x[active] - values)
        moved[-1] += sums @ (x[active] - values)

    def minimise_softmax(
        self,
        curvature: SoftmaxCurvature,
        gradient: FloatArray,
        theta: FloatArray,
        accuracy: float,
    ) -> tuple[FloatArray, int]:
        """Return the minimiser for several scores a row; and 1 if it fell short."""
        from sklearn_risk._solvers.methods.proximal_newton import kernels

        may_move = (theta != 0) | (
            np.abs(gradient) >= _FAR_FROM_ENTERING * self.table[0]
        )
        entries, x = np.array(may_move.nonzero()), theta[may_move]
        terms = np.array([gradient[may_move], np.zeros(len(x))])
        weights, proba = curvature.weights, curvature.proba
        model = weights * proba, np.sqrt(weights) * proba, entries, terms, self.table
        state = x, np.zeros(proba.shape), np.zeros(len(weights))
        sweep = partial(kernels.softmax_sweeps, *self.arrays, *model, *state)
        goal = accuracy**2 * sweep(0.0, 1)
        is_short = sweep(goal, _SOFTMAX_SWEEPS) > goal
        target = theta.copy()
        target[may_move] = x
        return target, int(is_short)
