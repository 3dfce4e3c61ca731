"""Dual coordinate ascent, for a risk with kinks, hard or soft, and a quadratic penalty.

It is the fastest method on well-conditioned problems and hopeless on others, so it
gives up as soon as its progress predicts more work than it is allowed.
"""

import math

import numpy as np

from sklearn_risk._data.matrix.base import DenseMatrix
from sklearn_risk._solvers.duality import guess_from_array
from sklearn_risk._solvers.penalty import ElasticNet
from sklearn_risk._solvers.problem import Problem
from sklearn_risk._solvers.progress import Progress
from sklearn_risk._typing import FloatArray

# Nanoseconds for a unit of the kernel's work.
_UNIT = {False: 0.25, True: 1.0}
# The kernel returns at least this often, in nanoseconds, so that Ctrl-C is heard.
_ROUND = 3e8
# The intercept acts as a feature with this share of an average row's length.
_INTERCEPT_SHARE = 0.1


def can_ascend(problem: Problem) -> bool:
    """Whether the method applies, with no copy of a tall X."""
    if problem.whole is None or not problem.is_ridge:
        return False
    layout, matrix = problem.layout, problem.whole.matrix
    if isinstance(matrix, DenseMatrix) and layout.n_rows > 20 * layout.n_columns:
        return matrix.is_native and matrix.is_contiguous
    return matrix.n_features > 0


def difficulty(problem: Problem) -> float:
    """Return about how many sweeps the worst-conditioned data of this size need."""
    assert isinstance(problem.penalty, ElasticNet)
    layout, penalised = problem.layout, ~problem.penalty.free
    lengths = layout.mean_square[penalised] / problem.penalty.l2[penalised]
    return float(lengths.sum()) / layout.n_rows


def dual_ascent(
    problem: Problem,
    progress: Progress,
    allowance: float,
    start: FloatArray | None = None,
) -> FloatArray:
    """Work for at most `allowance` nanoseconds, and return the dual point reached."""
    from sklearn_risk._solvers.kernels import compressed, dual_ascent_sweeps

    block, penalty = problem.whole, problem.penalty
    assert block and isinstance(penalty, ElasticNet)
    matrix, kinks = block.matrix, block.risk.as_kinks()
    assert kinks
    n, d = matrix.n_rows, matrix.n_features
    inverse, coef = penalty.inverse_l2[:d], np.zeros(d)
    rows = np.zeros((n, 6))
    rows[:, 0], rows[:, 1], rows[:, 2] = kinks.positions, kinks.low, kinks.high
    rows[:, 3] = matrix.row_squares(inverse)
    if kinks.softness is not None:
        rows[:, 5] = kinks.softness
    dual = rows[:, 4]
    stiffness = matrix.intercept * _INTERCEPT_SHARE * float(rows[:, 3].mean())
    state = np.array([progress.theta[-1] * matrix.intercept, 0.0, 0.0])
    if start is not None:
        dual[:] = start
        u = matrix.rdot(start)[:d]
        coef -= u * inverse
        state[1:] = start.sum(), u @ coef / 2 - block.risk.conjugate(start)
    arrays, order = compressed(matrix.features()), np.arange(n, dtype=np.uint64)

    unit = _UNIT[matrix.is_sparse]
    sweep = 2 * matrix.size + 40 * n
    allowed, spent = allowance / unit, 0.0
    tol, gap = 0.7 * progress.tol, math.inf
    while spent < allowed and not progress.done:
        stint = max(min(allowed / 3, _ROUND / unit), 4 * sweep)
        work = dual_ascent_sweeps(
            *arrays, rows, order, coef, inverse, state, stiffness, tol, stint
        )
        spent += work
        objective = progress.offer(np.append(coef, state[:1][: matrix.intercept]))
        progress.budget.spend("dual coordinate ascent", objective)
        previous, gap = gap, objective - state[2] - state[0] * state[1]
        goal = progress.tol * objective
        if gap <= 2 * goal or work < stint:
            progress.certify(guess_from_array(block, dual))
            tol /= 3
            if tol < 1e-16:
                break
        elif not gap < 0.3 * objective and spent > allowed / 5:
            break
        elif previous < math.inf:
            rate = math.log(max(previous / gap, 1.01)) / work
            if math.log(gap / max(goal, 1e-300)) / rate > allowed:
                break
    if not progress.converged:
        progress.certify(guess_from_array(block, dual))
    return dual.copy()
