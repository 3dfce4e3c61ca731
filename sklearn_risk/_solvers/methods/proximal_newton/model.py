"""A proximal Newton step's quadratic model, and the cheapest way to minimise it."""

import math
from functools import cached_property

import numpy as np

from sklearn_risk._solvers import costs
from sklearn_risk._solvers.linalg.hessian import Hessian
from sklearn_risk._solvers.linalg.solvers import Cholesky
from sklearn_risk._solvers.methods.proximal_newton.by_gradients import (
    minimise_by_gradients,
)
from sklearn_risk._solvers.methods.proximal_newton.on_columns import (
    CG_STEPS,
    SWEEPS,
    TALL,
    ColumnDescent,
)
from sklearn_risk._solvers.methods.proximal_newton.on_gram import (
    RIDGE,
    minimise_with_gram,
)
from sklearn_risk._solvers.problem.problem import Point, Problem
from sklearn_risk._solvers.problem.risks.curvature import SoftmaxCurvature
from sklearn_risk._solvers.problem.risks.piecewise import has_corners
from sklearn_risk._typing import FloatArray

# A Gram matrix is used at once if it costs at most this many passes over its columns;
# or, where coordinate descent has no kernel for the penalty, that many.
_CHEAP_GRAM, _CHEAP_FOR_GRADIENTS = 20, 300
_MAX_ROUNDS = 3
# Sparse columns are often redundant, and then a step takes so many factorisations.
_SOLVES = 8
# Where the risk may be flat, gradient steps assume this share of a typical curvature.
_DAMPING = 0.01
# Rows a column in a sketch, whose relative error is then a fifth.
_SKETCH_ROWS = 25
# After a step that gains more than this share, a sketch will do and an old Gram won't.
FAR = 3e-3


class QuadraticModel:
    """Serves one step after another, remembering what worked."""

    def __init__(self, problem: Problem) -> None:
        self.problem, layout, K = problem, problem.layout, problem.n_outputs
        self.one_pass = costs.one_pass(layout, K)
        self.price = costs.column_system(layout, K)
        limit = _CHEAP_GRAM if problem.penalty.pieces else _CHEAP_FOR_GRADIENTS
        if (
            layout.is_sparse
            and problem.penalty.pieces
            and layout.n_rows < 5 * TALL * layout.n_columns
        ):
            limit = 0
        solves = _SOLVES * costs.factor(K * layout.n_columns) * layout.is_sparse
        is_cheap = (
            self.price + solves <= limit * self.one_pass or not problem.rows.in_memory
        )
        self.uses_gram = is_cheap and self.price < math.inf
        # Nanoseconds spent, by the cost model.
        self.spent = self._last_gain = 0.0
        self._last: Point | None = None
        self._is_old = self._needs_exact = False

    @cached_property
    def _columns(self) -> ColumnDescent:
        problem = self.problem
        assert problem.penalty.pieces
        return ColumnDescent(
            problem.block.matrix, problem.penalty.pieces, problem.n_outputs
        )

    def minimise(self, point: Point, gain: float) -> FloatArray:
        """Return the model's minimiser. `gain` is the last step's, relatively."""
        problem, pieces = self.problem, self.problem.penalty.pieces
        start, accuracy = (point.gradient, point.theta), min(max(gain**0.5, 0.003), 0.2)
        if not pieces or not (self.uses_gram or problem.rows.in_memory):
            share = _DAMPING * min(gain, 1) * has_corners(problem.kind)
            damping = (
                share * point.objective / problem.unit**2 * problem.layout.mean_square
            )
            if self.uses_gram:
                gram = self._gram(point, gain) + np.diag(
                    np.tile(damping, problem.n_outputs)
                )
                return self._by_gradients_on_gram(gram, point, min(accuracy, 0.01))
            hessian = Hessian.at(problem, point)
            model = (lambda x: hessian(x) + damping * x), hessian.diagonal() + damping
            return minimise_by_gradients(*model, *start, problem.penalty, accuracy)[0]
        if self.uses_gram:
            gram, accuracy = self._gram(point, gain), min(max(gain**2, 1e-6), 0.01)
            theta, n_rounds = minimise_with_gram(gram, *start, pieces, accuracy)
            self.spent += self.price + 3 * n_rounds * costs.factor(len(gram))
            return theta
        # A sparse Gram matrix serves on for as long as the gains fall fast.
        columns, is_fast = self._columns, gain < min(FAR, self._last_gain / 10)
        self._is_old = (
            columns.has_sparse_gram
            and is_fast
            and not (self._needs_exact or problem.is_rounded)
        )
        self._last_gain = gain
        curvature = (
            None if self._is_old else Hessian.at(problem, point).joined.curvature
        )
        if isinstance(curvature, SoftmaxCurvature):
            theta, n_rounds = columns.minimise_softmax(curvature, *start, accuracy)
            n_rounds *= _MAX_ROUNDS
        else:
            if curvature:
                columns.bend(curvature.diagonal())
            theta, n_rounds = columns.minimise(
                *start, accuracy, 1 if problem.is_rounded else _MAX_ROUNDS
            )
        spent = (
            self.one_pass
            * (SWEEPS / 2 + n_rounds * CG_STEPS)
            / (8 if columns.has_sparse_gram else 1)
        )
        self.uses_gram = n_rounds > 1 and spent > 3 * self.price
        self.spent += spent
        return theta

    def renew(self) -> bool:
        """Use new and exact Gram matrices from now on; False if the last one was."""
        memory, self._last = self.problem.memory, None
        was_old, memory.hessian = self._is_old and not self._needs_exact, None
        self._needs_exact = True
        return was_old

    def _gram(self, point: Point, gain: float) -> FloatArray:
        """Return the Hessian, a sketch of it, or the last of these with a BFGS update.

        An old one is renewed once the extra steps have cost as much as that does.
        """
        problem, memory, layout = self.problem, self.problem.memory, self.problem.layout
        last, self._last, gram = self._last, point, memory.hessian
        is_far = gain > FAR or problem.is_rounded
        if self._needs_exact:
            gram, is_far = None, False
        step = self.one_pass + 4 * costs.OVERHEAD
        passes = self.price / step if problem.rows.in_memory else 0
        memory.wasted_steps += last is not None
        is_settled = gain < FAR / 3 and not self._is_old  # Once, as it might crawl.
        is_dear = is_settled or memory.wasted_steps < passes - 1
        self._is_old = gram is not None and is_dear and not is_far
        if self._is_old and gram is not None:
            if last is not None:
                _update(gram, point.theta - last.theta, point.gradient - last.gradient)
            return gram
        hessian = Hessian.at(problem, point)
        n_samples = max(_SKETCH_ROWS * layout.n_columns, 2000)
        # A sample of sparse rows would miss most of any one column.
        can_sketch = not layout.is_sparse and problem.n_outputs == 1 and passes > 1
        if is_far and can_sketch and 2 * n_samples < layout.n_rows:
            self._is_old, memory.hessian = True, None
            gram = hessian.sketch(n_samples, single=False)
        else:
            gram = memory.hessian = hessian.toarray()
            memory.wasted_steps = 0
        if layout.rotated is not None:
            gram.flat[:: len(gram) + 1] += np.tile(hessian.floor, problem.n_outputs)
        return gram

    def _by_gradients_on_gram(
        self, gram: FloatArray, point: Point, accuracy: float
    ) -> FloatArray:
        """Eliminate the free coordinates, which centres the others; then solve."""
        penalty, theta = self.problem.penalty, point.theta
        is_free, gradient = np.broadcast_to(penalty.free, theta.shape), point.gradient
        free, held = np.flatnonzero(is_free), np.flatnonzero(~is_free)
        cross = gram[np.ix_(free, held)]
        factor = Cholesky(gram[np.ix_(free, free)], ridge=RIDGE)
        response = factor.solve_columns(cross)
        schur = gram[np.ix_(held, held)] - cross.T @ response
        schur.flat[:: len(schur) + 1] += RIDGE * gram.diagonal()[held]
        start = theta[..., ~penalty.free]
        slope = (gradient[~is_free] - gradient[is_free] @ response).reshape(start.shape)
        x, _ = minimise_by_gradients(
            lambda move: (schur @ move.ravel()).reshape(move.shape),
            schur.diagonal().reshape(start.shape),
            slope,
            start,
            penalty.take(np.flatnonzero(~penalty.free)),
            accuracy,
        )
        target = theta.copy()
        target[~is_free] = x.ravel()
        target[is_free] -= factor(gradient[is_free]) + response @ (x - start).ravel()
        return target


def _update(gram: FloatArray, step: FloatArray, change: FloatArray) -> None:
    """Make the matrix map the step to the change in the gradient, in place."""
    step, change = step.ravel(), change.ravel()
    image = gram @ step
    expected, found = step @ image, step @ change
    # Far apart, the two tell of rounding and not of curvature.
    if 0 < 0.2 * expected < found < 5 * expected:
        pair = np.array([change, image])
        gram += pair.T @ (pair / [[found], [-expected]])
