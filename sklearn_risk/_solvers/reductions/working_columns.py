"""A working set of columns, for a penalty that leaves most coefficients at zero.

Each round solves on a copy of the support and of the columns whose zeros are furthest
from optimal. The pass that proves its gap also shows which columns the next one needs.
Along a path the copy is kept, with what was learnt on it, until it lacks one.
"""

import numpy as np

from sklearn_risk._solvers import costs
from sklearn_risk._solvers.methods.base import Method, Solve
from sklearn_risk._solvers.problem.problem import Problem
from sklearn_risk._solvers.proof.duality import (
    DualPoint,
    guess_from_array,
    guess_from_point,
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
_SMALL_SYSTEM = 5e5
_MAX_ROUNDS = 50


class SomeColumns(Reduction):
    def __init__(self, problem: Problem, columns: Array) -> None:
        memory, self.columns = problem.memory, columns
        if memory.narrow is None or memory.narrow[0] is not columns:
            memory.narrow = None  # This frees the last copy first.
            memory.narrow = columns, problem.on_columns(columns)
        super().__init__(memory.narrow[1].with_penalty(problem.penalty.take(columns)))
        self.dual: DualPoint | None = None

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
            self.dual = outer.certify_point(problem.evaluate(self.theta))
            return
        guess = (inner.dual and inner.dual.guess) or guess_from_point(inner.point)
        duals = np.concatenate([part.dual for part in guess.collect()], axis=-1)
        self.dual = outer.certify(guess_from_array(problem, duals))


def _applies(problem: Problem) -> bool:
    penalty = problem.penalty
    return penalty.has_prox and penalty.quadratic is None and problem.kind.is_separable


def _run(progress: Progress, solve: Solve) -> None:
    problem, memory, theta = progress.problem, progress.problem.memory, progress.theta
    is_kinked, was_exact, gain = problem.kind.is_kinked, False, np.inf
    was_complete = False
    for _ in range(_MAX_ROUNDS):
        if memory.gradient is None:
            memory.gradient = problem.evaluate(theta).gradient
        columns, is_complete = _choose(problem, theta, memory.gradient)
        if was_exact and memory.narrow and columns is memory.narrow[0]:
            progress.wants_proof(0.0 if problem.is_rounded else np.inf, gain)
            return
        on_all = costs.column_system(problem.layout, problem.n_outputs)
        is_small = on_all < _SMALL_SYSTEM and not (is_complete or is_kinked)
        if is_small or not _pays(problem, columns):
            return
        is_near = progress.is_warm or was_complete or not problem.layout.is_sparse
        was_exact = is_kinked or (is_complete and is_near)
        kind = Estimate if was_exact else Start
        tol = (
            progress.tol / 2
            if was_exact
            else max(_NEARLY if is_complete else _ROUGH, progress.tol)
        )
        was_complete = is_complete
        before, narrow = progress.known_objective, SomeColumns(problem, columns)
        distance = progress.distance
        if is_kinked and gain < np.inf:
            distance = max(min(distance or np.inf, gain), 1e-3 * progress.objective)
        is_warm = progress.is_warm or (
            was_exact and gain < _ROUGH * before and not is_kinked
        )
        narrow.solve(
            progress,
            solve,
            Start if problem.is_rounded else kind,
            tol,
            theta,
            distance,
            is_warm,
        )
        theta, gain = narrow.theta, max(before - progress.objective, 0.0)
        memory.gradient = narrow.dual and narrow.dual.u
        progress.wants_proof(
            min(progress.gap, gain if problem.is_rounded else np.inf), gain
        )
        if progress.done:
            return


WORKING_COLUMNS = Method("working set of columns", _applies, _run)


def _choose(problem: Problem, theta: FloatArray, u: FloatArray) -> tuple[Array, bool]:
    """Return the columns, and whether they include all whose zeros are not optimal."""
    penalty, layout, memory = problem.penalty, problem.layout, problem.memory
    u = u - layout.centre * u[..., -1:]  # The intercept will adjust.
    chosen = penalty.completed(np.atleast_2d(theta).any(0) | penalty.free)
    violations = penalty.violations(theta, u, layout.mean_square)
    is_needed = chosen | (violations > 0)
    if memory.narrow:
        kept = memory.narrow[0]
        if np.count_nonzero(is_needed[kept]) == np.count_nonzero(is_needed):
            return kept, True
        if problem.kind.is_kinked and not memory.is_path:
            chosen[kept] = True  # Or the rounds of a linear programme could cycle.
    are_cheap = layout.is_sparse or problem.kind.is_kinked
    # If nearly all of the last set has entered, the support is probably far larger.
    n_chosen = int(np.count_nonzero(chosen))
    is_full = memory.narrow is not None and n_chosen > 0.8 * len(memory.narrow[0])
    n_new = max(
        n_chosen * (3 if is_full else 1),
        _LEAST_NEW_CHEAPLY if are_cheap else _LEAST_NEW,
    )
    is_complete = bool(np.count_nonzero(is_needed & ~chosen) <= n_new)
    if is_complete:
        slack = _PATH_SLACK if memory.is_path or are_cheap else _SLACK
        violations = penalty.violations(theta, u / (1 - slack), layout.mean_square)
    (candidates,) = ((violations > 0) & ~chosen).nonzero()
    if len(candidates) > n_new:
        # Rounded, so that equal columns are chosen by position and not by noise.
        promise = (violations[candidates] / violations.max()).astype(np.float32)
        candidates = candidates[np.argsort(-promise, kind="stable")[:n_new]]
    chosen[candidates] = True
    return penalty.completed(chosen | (is_needed & is_complete)).nonzero()[
        0
    ], is_complete


def _pays(problem: Problem, columns: Array) -> bool:
    layout, share = problem.layout, len(columns) / problem.layout.n_columns
    if (
        problem.rows.in_memory
        and not layout.is_sparse
        and layout.size > costs.MAX_ENTRIES
    ):
        share *= 8 / problem.rows.collect()[0].matrix.itemsize  # The copy is float64.
        share *= 4 if layout.n_columns < _SHORT_ROW else 1
    if problem.kind.is_kinked:
        # A few rounds are needed, so each must be several times cheaper.
        on_all = costs.direct_system(layout) + 4 * costs.one_pass(layout)
        if (
            2 * (costs.direct_system(layout.take(columns)) + 3 * costs.OVERHEAD)
            > on_all
        ):
            return False
    return 0 < share <= _MOST_SHARE
