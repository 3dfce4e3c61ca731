"""A start from stronger penalties, for a cold fit of a weak sparse one to wide data.

Aimed at directly, such a penalty lets any columns fit the rows exactly, and the wrong
ones then leave one at a time.
"""

import numpy as np

from sklearn_risk._solvers.methods.base import Method, Solve
from sklearn_risk._solvers.problem.problem import Problem
from sklearn_risk._solvers.proof.progress import Progress, Start

# The first penalty is this share of the one that empties the model, and each next one
# that share of the last.
_FIRST, _NEXT = 0.02, 0.1
# The relative gain at which to leave each.
_ROUGH = 0.03


def _applies(problem: Problem) -> bool:
    penalty, kind = problem.penalty, problem.kind
    is_sparse = penalty.degree == 1 and penalty.has_prox and penalty.quadratic is None
    return is_sparse and kind.is_separable and not kind.is_kinked


def _run(progress: Progress, solve: Solve) -> None:
    problem, theta = progress.problem, progress.theta
    penalty = problem.penalty
    factor = _FIRST * penalty.dual_norm(progress.point.gradient * (penalty.scale > 0))
    while 1 / _NEXT**0.5 < factor < np.inf and not progress.done:
        stronger = problem.with_penalty(penalty.scaled(factor))
        solve(inner := progress.on(stronger, theta, _ROUGH, Start))
        progress.offer(theta := inner.theta)
        factor *= _NEXT


CONTINUATION = Method("continuation", _applies, _run)
