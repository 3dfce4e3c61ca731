"""Follow the central path until the gap is proved.

It solves, in memory, any risk with any penalty that has a barrier. It needs a few dozen
Newton systems whatever the conditioning, so it is chosen for small kinked problems, for
`Lp`, and to finish what cheaper methods cannot.
"""

import numpy as np

from sklearn_risk._solvers.methods.base import Method, Solve
from sklearn_risk._solvers.methods.crossover import cross_over
from sklearn_risk._solvers.methods.interior_point.central_path import CentralPath
from sklearn_risk._solvers.problem.problem import Problem
from sklearn_risk._solvers.problem.risks.piecewise import has_corners
from sklearn_risk._solvers.proof.duality import guess_from_array
from sklearn_risk._solvers.proof.progress import Progress

_MAX_STEPS, _MAX_STARTS = 200, 4
# Certificates that fail to improve, after which rounding has won.
_PATIENCE = 6
# The relative gap from which it is worth guessing which rows are on their kinks.
_NEAR = 3e-5
_FINEST = 1e-12
# The least relative gap to start from: a weaker barrier would make the steps crawl.
_LEAST_GAP, _LEAST_KINKED_GAP = 1e-3, 1e-2


def _applies(problem: Problem) -> bool:
    if not (problem.rows.in_memory and problem.kind.is_separable):
        return False
    terms = problem.penalty.barrier(1, np.ones(problem.layout.n_columns), 1e290)
    return terms is not None and bool(terms.columns.size or has_corners(problem.kind))


def _run(progress: Progress, solve: Solve) -> None:
    least = _LEAST_KINKED_GAP if progress.problem.kind.is_kinked else _LEAST_GAP
    gap = progress.distance or max(progress.gap, least * progress.objective)
    for _ in range(_MAX_STARTS):
        before = progress.objective
        _follow(progress, gap)
        if progress.done or progress.objective > 0.99 * before:
            return
        # The path was lost to rounding, but a fresh one from here may not be.
        gap = progress.gap


INTERIOR_POINT = Method("interior point", _applies, _run)


def _follow(progress: Progress, gap: float) -> None:
    problem = progress.problem
    path = CentralPath(problem, progress.theta, gap)
    idle, tol = 0, max(progress.tol, _FINEST)

    def offer() -> None:
        progress.offer(path.snapped_theta())
        progress.certify(guess_from_array(problem, path.dual()))

    for _ in range(_MAX_STEPS):
        if progress.budget.exhausted or idle > _PATIENCE or not path.advance(idle > 0):
            break
        objective, previous = path.objective(), progress.gap
        remaining = path.complementarity / objective if objective > progress.zero else 0
        is_near = problem.kind.is_kinked and remaining <= max(_NEAR, tol)
        if is_near and path.is_quadratic and path.on_rows:
            on_kink = path.on_rows.on_kink()
            cross_over(progress, path.snapped_theta(), path.dual(), on_kink)
        if remaining <= tol and not progress.converged:
            offer()
            idle = 1 if progress.gap < 0.7 * previous else idle + 1
        progress.step(INTERIOR_POINT.name)
        if progress.converged:
            return
    offer()
