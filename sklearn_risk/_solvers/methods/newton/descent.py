"""Newton steps, or L-BFGS steps on top of a cheaper model of the Hessian.

It solves a smooth risk with a quadratic penalty or none, in memory or on a cluster,
and is chosen wherever dual ascent is not, or gives up.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sklearn_risk._data.matrix.rows import LocalRows
from sklearn_risk._solvers import costs
from sklearn_risk._solvers.linalg.line_search import OBJECTIVE_NOISE, best_along
from sklearn_risk._solvers.methods.base import Method, Solve
from sklearn_risk._solvers.methods.descent import Iterate, descend
from sklearn_risk._solvers.methods.newton.inverse_hessian import InverseHessian
from sklearn_risk._solvers.problem.block import Scored
from sklearn_risk._solvers.problem.problem import Point, Problem
from sklearn_risk._solvers.problem.risks.piecewise import has_corners
from sklearn_risk._solvers.proof.duality import estimate_gap
from sklearn_risk._solvers.proof.progress import Estimate, Progress
from sklearn_risk._typing import FloatArray

# Steps over jumps in curvature, after which the interior-point method does better.
_MAX_STEPS = 100
# A step that promises this share of the objective is often best several times longer.
_FAR = 0.15
# Single precision has done its part once a step gains under this share.
_SINGLE_GAIN = 1e-12
# Its products are so quick that on smaller blocks threads would wait for Python.
_SINGLE_BLOCK = 2**21


def _applies(problem: Problem) -> bool:
    return problem.penalty.quadratic is not None and not problem.kind.is_kinked


def _run(progress: Progress, solve: Solve) -> None:
    problem = progress.problem
    if problem.n_outputs > 1 and progress.theta[..., :-1].any():
        progress.offer(problem.without_drift(progress.theta.copy()))
    if progress.is_warm and problem.is_ridge:
        if progress.wants_proof(estimate_gap(problem, progress.point), math.inf):
            progress.certify_point(progress.point)
        if progress.converged:
            return
    inverse = InverseHessian(problem)
    if rough := _in_single_precision(problem):
        _steer(progress, rough, inverse)
        if progress.done:
            return
    has_systems = costs.direct_system(problem.layout) < math.inf
    can_hand_over = has_systems and problem.rows.in_memory and has_corners(problem.kind)
    max_steps = _MAX_STEPS if can_hand_over else math.inf
    descend(progress, NEWTON.name, _iterates(progress, inverse), max_steps)


NEWTON = Method("Newton", _applies, _run)


def _in_single_precision(problem: Problem) -> Problem | None:
    """Several scores a row make a matrix product, which is then thrice as fast."""
    if problem.n_outputs == 1 or not (problem.rows.in_memory and problem.is_ridge):
        return None
    block = problem.block
    if block.matrix.single is block.matrix:
        return None
    rows = LocalRows(block._replace(matrix=block.matrix.single).cut(_SINGLE_BLOCK))
    return replace(problem, rows=rows)


def _steer(progress: Progress, rough: Problem, inverse: InverseHessian) -> None:
    """Descend on the rough problem while that gains, and offer only where it ends."""
    kind = type(progress) if isinstance(progress, Estimate) else Estimate
    inner, gain = progress.on(rough, progress.theta, progress.tol, kind), math.inf
    for point, gap in _iterates(inner, inverse):
        gain = inner.objective - point.objective
        inner.offer_point(point)
        inner.wants_proof(gap, gain)
        inner.step(f"at {point.objective:.6g} by {NEWTON.name} in single precision")
        if inner.done or gain < _SINGLE_GAIN * point.objective:
            break
    progress.offer_point(point := progress.problem.evaluate(inner.theta))
    if progress.wants_proof(estimate_gap(progress.problem, point), gain):
        progress.certify_point(point)


def _iterates(progress: Progress, inverse: InverseHessian) -> Iterator[Iterate]:
    problem, point, l2 = progress.problem, progress.point, inverse.l2
    is_rough = problem is not inverse.problem
    gradient = point.gradient + l2 * point.theta
    # Near a rounded kink that estimate is far too high, but the other needs a solve.
    is_gap_known = bool(l2.any()) and (inverse.is_iterative or not problem.is_rounded)
    gap = estimate_gap(problem, point) if is_gap_known else point.objective
    while True:
        inverse.review(point, gap, progress.tol * point.objective)
        moved = _step(problem, point, gradient, inverse)
        if moved is None and not is_rough and inverse.make_exact(point):
            moved = _step(problem, point, gradient, inverse)
        if moved is None:
            return
        previous, gradient = gradient, moved.gradient + l2 * moved.theta
        inverse.learn(moved.theta - point.theta, gradient - previous)
        point = moved
        gap = estimate_gap(problem, point) if is_gap_known else 0.0
        # Without a penalty on every feature, the gradient does not tell the gap.
        if not (is_gap_known and problem.is_ridge):
            gap += abs(float(np.vdot(gradient, inverse.solve(gradient))))
        yield Iterate(point, gap)


def _step(
    problem: Problem, point: Point, gradient: FloatArray, inverse: InverseHessian
) -> Point | None:
    direction = problem.without_drift(-inverse(gradient))
    slope = float(np.vdot(gradient, direction))
    if not -np.inf < slope < 0:
        return None
    is_far = -slope > _FAR * point.objective and not inverse.pairs
    if not ((problem.is_rounded or is_far) and problem.rows.in_memory):
        theta = point.theta + direction
        if problem is inverse.problem:
            trial = problem.evaluate(theta)
        else:  # Added to the scores, a rough step's rounding error shrinks with it.
            trial = problem.point(theta, point.scored.map(_advanced, direction))
        end_slope = float(np.vdot(trial.gradient, direction))
        end_slope += problem.penalty.slope(trial.theta, direction)
        descends = trial.objective <= point.objective * (1 + OBJECTIVE_NOISE)
        if descends and abs(end_slope) <= -0.9 * slope:  # Wolfe's condition
            return trial
    return best_along(problem, point, direction)


def _advanced(scored: Scored, step: FloatArray) -> Scored:
    return scored.block.at_scores(scored.scores + scored.block.matrix.dot(step))
