"""A working set of columns, for a penalty that leaves most coefficients at zero.

Each round solves on a copy of the support and of the columns whose zeros are furthest
from optimal. The pass that proves its gap also shows which columns the next one needs.
Along a path the copy is kept, with what was learnt on it, until it lacks one.
"""

import numpy as np

from sklearn_risk._solvers import costs
from sklearn_risk._solvers.methods.base import Method, Solve
from sklearn_risk._solvers.problem.penalties.base import Penalty
from sklearn_risk._solvers.problem.problem import Problem
from sklearn_risk._solvers.proof.duality import (
    Guess,
    guess_from_point,
    guess_on_other_columns,
)
from sklearn_risk._solvers.proof.progress import Estimate, Progress, Start
from sklearn_risk._solvers.reductions.base import Reduction
from sklearn_risk._typing import Array, FloatArray

# A round may add as many columns as the support has, or this many: more where they are
# sparse, or where each round is a whole interior-point solve.
_LEAST_NEW, _LEAST_NEW_CHEAPLY = 20, 120
# Columns whose gradient comes this near to their penalty are taken along, in a single
# fit; and where they are cheap, or a path will need them.
_SLACK, _PATH_SLACK = 0.1, 0.25
# The copy may hold this share of X's bytes; of short rows less, as the numbers that a
# fit keeps for each row weigh more beside them.
_MOST_SHARE, _SHORT_ROW = 0.7, 100
# A round stops at this relative gain while columns are missing; and at that one before
# the last, as sparse columns often come in late.
_ROUGH, _NEARLY = 0.3, 0.03
# In nanoseconds: steps this cheap on all columns beat several rounds on a few.
_SMALL_SYSTEM = 2e5
_MAX_ROUNDS = 50


class SomeColumns(Reduction):
    def __init__(self, problem: Problem, columns: Array) -> None:
        memory, self.columns = problem.memory, columns
        if memory.narrow is None or memory.narrow[0] is not columns:
            memory.narrow = None  # This frees the last copy first.
            memory.narrow = columns, problem.on_columns(columns)
        super().__init__(memory.narrow[1].with_penalty(problem.penalty.take(columns)))
        if memory.prediction is not None:
            self.problem.memory.prediction = memory.prediction[..., columns]
        memory.prediction = None
        self.gradient: FloatArray | None = None

    def reduce(self, theta: FloatArray) -> FloatArray:
        return theta[..., self.columns]

    def lift_model(self, inner: Progress, outer: Progress) -> None:
        self.theta = np.zeros(outer.theta.shape)
        self.theta[..., self.columns] = inner.theta
        outer.offer(self.theta, inner.objective)

    def lift_bound(self, inner: Progress, outer: Progress) -> None:
        """The bound does not carry over, but its dual can be tried on all columns."""
        problem = outer.problem
        if not problem.rows.in_memory:
            dual = outer.certify_point(problem.evaluate(self.theta))
        else:
            guess = (inner.dual and inner.dual.guess) or guess_from_point(inner.point)
            guess = guess_on_other_columns(problem, guess)
            is_rough = inner.tol >= max(_NEARLY, 2 * outer.tol)
            if is_rough and not (problem.is_rounded or outer.done):
                self.gradient = guess.sum(_product)  # So rough a proof would not pay.
                return
            dual = outer.certify(guess)
        self.gradient = dual and dual.u


def _product(guess: Guess) -> FloatArray:
    return guess.block.matrix.rdot(guess.dual)


def _applies(problem: Problem) -> bool:
    penalty = problem.penalty
    return penalty.has_prox and penalty.quadratic is None and problem.kind.is_separable


def _run(progress: Progress, solve: Solve) -> None:
    problem, memory, theta = progress.problem, progress.problem.memory, progress.theta
    is_kinked, is_rounded = problem.kind.is_kinked, problem.is_rounded
    was_exact, was_complete, gain = False, False, np.inf
    is_small = costs.column_system(problem.layout, problem.n_outputs) < _SMALL_SYSTEM
    for _ in range(_MAX_ROUNDS):
        if memory.gradient is None:
            memory.gradient = progress.point.gradient
        columns, is_complete = _choose(problem, theta, memory.gradient)
        if was_exact and memory.narrow and columns is memory.narrow[0]:
            progress.wants_proof(0.0 if is_rounded else np.inf, gain)
            return
        if (is_small and not (is_complete or is_kinked)) or not _pays(problem, columns):
            return
        is_near = progress.is_warm or was_complete or not problem.layout.is_sparse
        was_exact, was_complete = is_kinked or (is_complete and is_near), is_complete
        before, distance = progress.known_objective, progress.distance
        rough = _NEARLY if is_complete else _ROUGH
        if gain < 2 * rough * before:  # Or this round could end at once, in vain.
            rough = gain / before / 2
        tol = progress.tol / 2 if was_exact else max(rough, progress.tol)
        kind = Estimate if was_exact and not is_rounded else Start
        if is_kinked and gain < np.inf:
            distance = max(min(distance or np.inf, gain), 1e-3 * progress.objective)
        is_settling = was_exact and gain < _ROUGH * before and not is_kinked
        narrow, is_warm = SomeColumns(problem, columns), progress.is_warm or is_settling
        narrow.solve(progress, solve, kind, tol, theta, distance, is_warm)
        theta, gain = narrow.theta, max(before - progress.objective, 0.0)
        memory.gradient = narrow.gradient
        del narrow  # The next copy may need its room.
        progress.wants_proof(min(progress.gap, gain if is_rounded else np.inf), gain)
        if progress.done:
            return


WORKING_COLUMNS = Method("working set of columns", _applies, _run)


def most_promising(
    penalty: Penalty,
    theta: FloatArray,
    u: FloatArray,
    mean_square: FloatArray,
    n_new: int,
    slack: float,
    chosen: Array | bool = False,
) -> tuple[Array, bool]:
    """Return the columns, and whether they include all whose zeros are not optimal."""
    chosen = penalty.completed(np.atleast_2d(theta).any(0) | penalty.free | chosen)
    n_new = max(n_new, int(np.count_nonzero(chosen)))
    violations = penalty.violations(theta, u, mean_square)
    is_needed = violations > 0
    is_complete = bool(np.count_nonzero(is_needed & ~chosen) <= n_new)
    if is_complete and slack and (likely := chosen | is_needed).any():
        # A larger column's gradient moves further, as the other coefficients change.
        size = np.sqrt(mean_square / (np.median(mean_square[likely]) + 1e-100))
        u = u / (1 - np.clip(slack * size, slack, 0.99))
        violations = penalty.violations(theta, u, mean_square)
    (candidates,) = ((violations > 0) & ~chosen).nonzero()
    if len(candidates) > n_new:
        # Rounded, so that equal columns are chosen by position and not by noise.
        promise = (violations[candidates] / violations.max()).astype(np.float32)
        candidates = candidates[np.argsort(-promise, kind="stable")[:n_new]]
    chosen[candidates] = True
    chosen |= is_needed & is_complete
    return penalty.completed(chosen).nonzero()[0], is_complete


def _choose(problem: Problem, theta: FloatArray, u: FloatArray) -> tuple[Array, bool]:
    """Keep the last set if it lacks nothing, or else choose anew."""
    penalty, layout, memory = problem.penalty, problem.layout, problem.memory
    u = u - layout.centre * u[..., -1:]  # The intercept will adjust.
    are_cheap = layout.is_sparse or problem.kind.is_kinked
    n_new = _LEAST_NEW_CHEAPLY if are_cheap else _LEAST_NEW
    chosen = np.zeros(layout.n_columns, bool)
    if memory.narrow:
        kept, support = memory.narrow[0], np.atleast_2d(theta).any(0)
        is_needed = support | (penalty.violations(theta, u, layout.mean_square) > 0)
        if np.count_nonzero(is_needed[kept]) == np.count_nonzero(is_needed):
            return kept, True
        # Or the rounds of a linear programme could cycle.
        chosen[kept] = problem.kind.is_kinked and not memory.is_path
        # If nearly all of the last set has entered, the support is probably far larger.
        if (n_chosen := int(np.count_nonzero(support | chosen))) > 0.8 * len(kept):
            n_new = max(n_new, 3 * n_chosen)
    slack = _PATH_SLACK if memory.is_path or are_cheap else _SLACK
    return most_promising(penalty, theta, u, layout.mean_square, n_new, slack, chosen)


def _pays(problem: Problem, columns: Array) -> bool:
    layout, share = problem.layout, len(columns) / problem.layout.n_columns
    is_large = layout.size > costs.MAX_ENTRIES and not layout.is_sparse
    if is_large and problem.rows.in_memory:
        share *= 8 / problem.rows.collect()[0].matrix.itemsize  # The copy is float64.
        share *= 4 if layout.n_columns < _SHORT_ROW else 1
    if problem.kind.is_kinked:
        # A few rounds are needed, so each must be several times cheaper.
        on_some = costs.direct_system(layout.take(columns)) + 3 * costs.OVERHEAD
        if 2 * on_some > costs.direct_system(layout) + 4 * costs.one_pass(layout):
            return False
    return 0 < share <= _MOST_SHARE
