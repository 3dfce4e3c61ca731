"""Newton steps, or L-BFGS steps on top of a cheaper model of the Hessian.

It solves a smooth risk with a quadratic penalty or none, in memory or on a cluster,
and is chosen wherever dual ascent is not, or gives up.
"""

import math
from collections.abc import Iterator

import numpy as np

from sklearn_risk._solvers import costs
from sklearn_risk._solvers.linalg.line_search import OBJECTIVE_NOISE, best_along
from sklearn_risk._solvers.methods.base import Method, Solve
from sklearn_risk._solvers.methods.descent import Iterate, descend
from sklearn_risk._solvers.methods.newton.inverse_hessian import InverseHessian
from sklearn_risk._solvers.problem.problem import Point, Problem
from sklearn_risk._solvers.problem.risks.piecewise import has_corners
from sklearn_risk._solvers.proof.duality import estimate_gap
from sklearn_risk._solvers.proof.progress import Progress
from sklearn_risk._typing import FloatArray

# Steps over jumps in curvature, after which the interior-point method does better.
_MAX_STEPS = 100
# A step that promises this share of the objective is often best several times longer.
_FAR = 0.15


def _applies(problem: Problem) -> bool:
    return problem.penalty.quadratic is not None and not problem.kind.is_kinked


def _run(progress: Progress, solve: Solve) -> None:
    problem = progress.problem
    if problem.n_outputs > 1 and progress.theta[..., :-1].any():
        progress.offer(problem.without_drift(progress.theta.copy()))
    has_systems = (
        problem.rows.in_memory and costs.direct_system(problem.layout) < math.inf
    )
    max_steps = _MAX_STEPS if has_systems and has_corners(problem.kind) else math.inf
    if (
        progress.is_warm
        and problem.is_ridge
        and progress.wants_proof(estimate_gap(problem, progress.point), math.inf)
    ):
        progress.certify_point(progress.point)
    if not progress.converged:
        descend(progress, NEWTON.name, _iterates(progress), max_steps)


NEWTON = Method("Newton", _applies, _run)


def _iterates(progress: Progress) -> Iterator[Iterate]:
    problem, point = progress.problem, progress.point
    l2 = problem.penalty.quadratic
    assert l2 is not None
    inverse, gradient = InverseHessian(problem, l2), point.gradient + l2 * point.theta
    # Near a rounded kink that estimate is far too high, but the other needs a solve.
    is_gap_known = bool(l2.any()) and (inverse.is_iterative or not problem.is_rounded)
    gap = estimate_gap(problem, point) if is_gap_known else point.objective
    while True:
        inverse.review(point, gap, progress.tol * point.objective)
        moved = _step(problem, point, gradient, inverse)
        if moved is None and inverse.make_exact(point):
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
        trial = problem.evaluate(point.theta + direction)
        end_slope = float(np.vdot(trial.gradient, direction))
        end_slope += problem.penalty.slope(trial.theta, direction)
        descends = trial.objective <= point.objective * (1 + OBJECTIVE_NOISE)
        if descends and abs(end_slope) <= -0.9 * slope:  # Wolfe's condition
            return trial
    return best_along(problem, point, direction)
