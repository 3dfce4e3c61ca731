"""Choosing, among tied minimisers, the one whose free coefficients are least."""

from sklearn_risk._solvers.problem.problem import Problem
from sklearn_risk._solvers.proof.progress import Progress
from sklearn_risk._solvers.routes import solve
from sklearn_risk._typing import FloatArray

# Ridges to try, relative to the constant model's risk. Kinks hold a solution in place
# against a ridge; a smooth risk gives way.
_ON_KINKS, _ON_SMOOTH = (1e-5, 1e-8), (1e-11,)
# Objectives this near are tied.
_TIE = 1e-11


def prefer_least_norm(
    progress: Progress, twin: Problem, norm: FloatArray, start: FloatArray
) -> None:
    """Add a slight ridge to `twin`, and keep its solution if the proof survives.

    The twin is the problem, or one with kinks that shares its minimisers.
    """
    problem = progress.problem
    for strength in _ON_KINKS if twin.kind.is_kinked else _ON_SMOOTH:
        ridged = twin.with_penalty(problem.penalty.with_ridge(strength * norm))
        inner = progress.on(ridged, start, min(progress.tol, 1e-7), is_warm=False)
        solve(inner)
        objective = problem.objective(inner.theta)
        tied = max(progress.objective, progress.bound) * (1 + _TIE)
        if objective <= max(tied, progress.zero):
            progress.prefer(inner.theta, objective)
            solve(progress)
            return
