"""Maximise the dual one row at a time.

It solves a piecewise or logistic risk with a quadratic penalty, in memory. It is the
fastest method on well-conditioned problems, such as text, and hopeless on others; so it
gives up as soon as its progress predicts more work than the next method would need.
"""

import math

import numpy as np

from sklearn_risk._solvers import costs
from sklearn_risk._solvers.methods.base import Method, Solve
from sklearn_risk._solvers.methods.crossover import cross_over
from sklearn_risk._solvers.methods.dual_ascent.states import (
    ScalarAscent,
    SoftmaxAscent,
)
from sklearn_risk._solvers.problem.problem import Problem
from sklearn_risk._solvers.problem.risks.piecewise import PiecewiseRisk, kinks_of
from sklearn_risk._solvers.proof.duality import guess_from_array
from sklearn_risk._solvers.proof.progress import Progress

# The kernel returns at least this often, in nanoseconds, so that Ctrl-C is heard.
_STINT = 1e9
# Up to this many entries of X, a solution within tolerance is still made exact.
_EXACT = 12_000
# The relative gap from which it is worth guessing which rows are on their kinks.
NEAR = 0.02
# The least relative gaps to aim at, on X and on a copy in single precision.
_FINEST, _FINEST_SINGLE = 1e-16, 1e-8


def _applies(problem: Problem) -> bool:
    kind, layout = problem.kind, problem.layout
    has_kernel = kind.has_entropic_dual or isinstance(kind, PiecewiseRisk)
    if not (has_kernel and problem.rows.in_memory and problem.is_ridge):
        return False
    # It must not copy a tall X, unless in single precision for the sake of long rows.
    is_stored = problem.rows.collect()[0].matrix.is_stored_by_row
    is_small = layout.n_rows <= 20 * layout.n_columns
    can_read = is_stored or is_small or costs.has_long_rows(layout)
    return can_read and layout.n_columns > layout.intercept


def _allowance(problem: Problem) -> float:
    """Return about what the next method would take."""
    layout, one_pass = problem.layout, costs.one_pass(problem.layout, problem.n_outputs)
    is_tall = costs.is_tall(layout, True)
    if is_tall and costs.has_long_rows(layout):
        hessian = 3 * layout.n_columns * costs.gram_row(layout)
        return 30 * one_pass + 80 * hessian
    if not problem.kind.is_kinked:
        return (100 if problem.kind.has_entropic_dual else 1000) * one_pass
    if is_tall:
        return 30 * one_pass + min(15 * costs.factor(layout.n_columns), 300 * one_pass)
    return min(6 * costs.direct_system(layout) + 20 * one_pass, 3000 * one_pass)


def _run(progress: Progress, solve: Solve) -> None:
    problem, memory = progress.problem, progress.problem.memory
    ascent = (ScalarAscent if problem.n_outputs == 1 else SoftmaxAscent)(progress)
    allowed, spent = _allowance(problem), 0.0
    one_pass = costs.one_pass(problem.layout, problem.n_outputs)
    stint = max(min(allowed / 3, _STINT), 4 * one_pass)
    finest = _FINEST if ascent.matrix is problem.block.matrix else _FINEST_SINGLE
    tol, gap = max(0.7 * progress.tol, finest), math.inf
    while spent < allowed and not progress.done and tol >= finest:
        work = ascent.sweep(tol, stint)
        spent += work
        objective = progress.offer(ascent.theta())
        previous, gap = gap, ascent.estimate_gap(objective)
        goal = progress.tol * objective
        if is_proved := gap <= 2 * goal:
            progress.certify(guess_from_array(problem, ascent.dual()))
        progress.step(DUAL_ASCENT.name)
        if is_proved or work < stint:
            tol /= 3
        elif not gap < 0.3 * objective and spent > allowed / 5:
            break
        elif previous < math.inf:
            rate = math.log(max(previous / gap, 1.01)) / work
            if math.log(gap / max(goal, 1e-300)) / rate > allowed:
                break
    if not progress.converged:
        progress.certify(guess_from_array(problem, ascent.dual()))
        memory.duals = None
    elif memory.is_path and memory.duals is not None:
        memory.duals = [*memory.duals[-3:], ascent.memento()]
    is_inexact = not progress.converged or problem.layout.size < _EXACT
    is_near = is_inexact and progress.gap <= NEAR * progress.objective
    if problem.kind.is_kinked and is_near and not progress.budget.exhausted:
        kinks, dual = kinks_of(problem.block.risk), ascent.dual()
        on_kink = (kinks.low < dual) & (dual < kinks.high)
        memory.n_on_kinks = int(np.count_nonzero(on_kink))
        if memory.n_on_kinks <= 2 * problem.layout.n_columns:
            cross_over(progress, progress.theta, dual, on_kink)


DUAL_ASCENT = Method("dual coordinate ascent", _applies, _run)
