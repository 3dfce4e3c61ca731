"""The interface of a reduction."""

from sklearn_risk._solvers.methods.base import Solve
from sklearn_risk._solvers.problem.problem import Problem
from sklearn_risk._solvers.proof.progress import Progress
from sklearn_risk._typing import FloatArray


class Reduction:
    """A smaller or easier `problem`, and the way back.

    As it stands this is a relaxation: a problem in the same theta whose optimum is no
    higher, so that its bounds hold. Subclasses say where they differ.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def reduce(self, theta: FloatArray) -> FloatArray:
        return theta

    def lift_model(self, inner: Progress, outer: Progress) -> None:
        outer.offer(inner.theta)

    def lift_bound(self, inner: Progress, outer: Progress) -> None:
        outer.offer_bound(inner.bound)

    def solve(
        self,
        outer: Progress,
        solve: Solve,
        kind: type[Progress] | None = None,
        tol: float | None = None,
        start: FloatArray | None = None,
        distance: float | None = None,
        is_warm: bool | None = None,
    ) -> Progress:
        """Solve, by default from the best point to half the tolerance; then lift."""
        theta = self.reduce(outer.theta if start is None else start)
        inner = outer.on(
            self.problem, theta, tol or outer.tol / 2, kind, is_warm, distance
        )
        solve(inner)
        self.lift_model(inner, outer)
        self.lift_bound(inner, outer)
        return inner
