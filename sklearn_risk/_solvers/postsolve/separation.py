"""Telling whether free features separate the classes, so that no minimiser exists."""

import numpy as np
from scipy import linalg

from sklearn_risk._solvers.linalg.hessian import Hessian
from sklearn_risk._solvers.problem.problem import Problem
from sklearn_risk._solvers.proof.progress import Budget, Progress
from sklearn_risk._solvers.routes import solve
from sklearn_risk._typing import Array, FloatArray

# Less than this share of the constant model's curvature is none.
_VANISHED = 1e-7
_MAX_ORDER = 2000


def is_separated(progress: Progress, constant: FloatArray) -> bool:
    """Tell whether the curvature vanishes along some free direction."""
    problem = progress.problem
    if progress.objective <= progress.zero:
        return True
    free = np.flatnonzero(problem.penalty.equalities(progress.theta))
    if not 0 < len(free) * problem.n_outputs <= _MAX_ORDER:
        return False
    reference = _free_hessian(problem, constant, free)
    share = _least_share(_free_hessian(problem, progress.theta, free), reference)
    # Separated rows keep about as much curvature as loss, and that is within the gap.
    doubtful = min(100 * problem.layout.n_rows * progress.gap, 0.05)
    if _VANISHED <= share < doubtful and progress.converged:
        theta, zero = progress.theta, progress.zero
        solve(further := Progress(problem, theta, 1e-13, Budget(60), zero, True))
        share = _least_share(_free_hessian(problem, further.theta, free), reference)
    return share < _VANISHED


def _free_hessian(problem: Problem, theta: FloatArray, free: Array) -> FloatArray:
    return Hessian.at(problem, problem.evaluate(theta)).on_columns(free).toarray()


def _least_share(hessian: FloatArray, reference: FloatArray) -> float:
    scale = np.sqrt(np.where(reference.diagonal() > 0, reference.diagonal(), 1.0))
    # Directions that never had curvature get the same floor on both sides.
    floor = 1e-10 * np.eye(len(scale))
    pair = (matrix / scale / scale[:, None] + floor for matrix in (hessian, reference))
    return float(linalg.eigvalsh(*pair)[0])
