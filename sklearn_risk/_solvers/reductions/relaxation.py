"""Dropping the penalty's terms that are below rounding error.

They only hinder a method. Without them the optimum is lower, so a bound still holds.
"""

from sklearn_risk._solvers.methods.base import Method, Solve
from sklearn_risk._solvers.problem.penalties.base import Penalty
from sklearn_risk._solvers.problem.problem import Problem
from sklearn_risk._solvers.proof.progress import Progress
from sklearn_risk._solvers.reductions.base import Reduction


def relaxed(progress: Progress) -> Penalty:
    problem = progress.problem
    least = problem.penalty.least_scale * problem.unit / problem.layout.largest_size
    if least * least > progress.zero:
        return problem.penalty
    return problem.penalty.relaxed(
        problem.unit / problem.layout.typical_size, progress.zero / 100
    )


def _applies(problem: Problem) -> bool:
    return True


def _run(progress: Progress, solve: Solve) -> None:
    Reduction(progress.problem.with_penalty(relaxed(progress))).solve(progress, solve)


RELAXATION = Method("negligible terms dropped", _applies, _run)
