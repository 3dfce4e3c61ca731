"""Following a descent method until the gap is proved, or rounding has won."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from sklearn_risk._solvers.linalg.line_search import OBJECTIVE_NOISE
from sklearn_risk._solvers.problem.problem import Point
from sklearn_risk._solvers.proof.progress import Progress

# Iterations without a better objective or gradient, after which rounding has won.
_PATIENCE = 12


class Iterate(NamedTuple):
    point: Point
    # A guess at how far the objective is from the optimum. It proves nothing.
    estimated_gap: float


def descend(
    progress: Progress, name: str, iterates: Iterator[Iterate], max_steps: float
) -> None:
    """Offer each iterate, and prove the gap whenever it looks small."""
    point = progress.point
    least, least_gap, idle = point.objective, math.inf, 0
    for n_steps, (point, gap) in enumerate(iterates, 1):
        gain = abs(progress.objective - point.objective)
        progress.offer_point(point)
        if progress.wants_proof(gap, gain):
            progress.certify_point(point)
        progress.step(name)
        if progress.converged:
            return
        idle += 1
        if 0 < gap < 0.7 * least_gap:
            least_gap, idle = gap, 0
        elif point.objective < least * (1 - 10 * OBJECTIVE_NOISE):
            least, idle = point.objective, 0
        if idle == _PATIENCE or n_steps >= max_steps or progress.done:
            break
    if not progress.problem.is_rounded:
        progress.certify_point(point)
