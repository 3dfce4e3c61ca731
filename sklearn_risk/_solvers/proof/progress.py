"""The best model and the best lower bound so far, and when to stop."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from sklearn_risk._data.matrix.rows import Rows
from sklearn_risk._solvers.linalg.line_search import OBJECTIVE_NOISE
from sklearn_risk._solvers.problem.block import Block, Scored
from sklearn_risk._solvers.problem.problem import Point, Problem
from sklearn_risk._solvers.problem.risks.base import Risk
from sklearn_risk._solvers.proof.duality import (
    DualPoint,
    Guess,
    dual_at_point,
    feasible_dual,
)
from sklearn_risk._solvers.threads import stop_if_abandoned
from sklearn_risk._typing import FloatArray

# A bound this far above an objective, relatively, is a fault and not rounding.
_IMPOSSIBLE = 1e-9
# A start that so many steps have not made good enough is left as it is.
_START_STEPS = 15


@dataclass
class Budget:
    """Counts the iterations of a problem and all its subproblems, and reports them."""

    max_iter: int
    # Progress is printed under this heading, if there is one.
    heading: str | None = None
    # Asked after each iteration.
    should_stop: Callable[[], bool] | None = None
    n_iter: int = 0
    is_stopped: bool = False
    n_impossible_bounds: int = 0

    @property
    def exhausted(self) -> bool:
        return self.is_stopped or self.n_iter >= self.max_iter

    def report(self, message: str) -> None:
        if self.heading is not None:
            print(f"[{self.heading}] iteration {self.n_iter}: {message}", flush=True)


class Progress:
    """Methods offer models and dual points; only this class declares convergence."""

    def __init__(
        self,
        problem: Problem,
        theta: FloatArray,
        tol: float,
        budget: Budget,
        zero: float,
        is_warm: bool = False,
        distance: float | None = None,
    ) -> None:
        self.problem, self.tol, self.budget = problem, tol, budget
        # An objective no greater than this is zero to within rounding.
        self.zero = zero
        # Whether the start is the solution of a similar problem.
        self.is_warm = is_warm
        # How far the start is from the optimum, if the caller has an estimate.
        self.distance = distance
        self._theta, self._bound = theta, 0.0
        # The start is evaluated only on need.
        self._objective: float | None = None
        self._point: Point | None = None
        self._dual: DualPoint | None = None
        self._whole: Progress | None = None

    def on(
        self,
        problem: Problem,
        theta: FloatArray,
        tol: float,
        kind: "type[Progress] | None" = None,
        is_warm: bool | None = None,
        distance: float | None = None,
    ) -> "Progress":
        """Return the progress of a subproblem, which spends the same budget."""
        is_warm = self.is_warm if is_warm is None else is_warm
        settings = tol, self.budget, self.zero, is_warm, distance
        inner = (kind or type(self))(problem, theta, *settings)
        inner._whole = self._whole or self
        return inner

    @property
    def is_whole(self) -> bool:
        """Whether this is the user's problem, and not one made from it."""
        return self._whole is None

    @property
    def theta(self) -> FloatArray:
        return self._theta

    @property
    def objective(self) -> float:
        if self._objective is None:
            value = self.problem.objective(self._theta)
            self._objective = value if value < math.inf else math.inf
        return self._objective

    @property
    def known_objective(self) -> float:
        """The objective, or infinity if that would take a pass."""
        return math.inf if self._objective is None else self._objective

    @property
    def point(self) -> Point:
        """The problem at the best theta."""
        if self._point is None:
            self._point = self.problem.evaluate(self._theta)
            self._objective = self._point.objective
        return self._point

    def scores(self) -> Rows[tuple[Risk, FloatArray]]:
        """Return each block's risk and its scores at the best theta."""
        if self._point is None:
            return self.problem.rows.map(_risk_and_scores, self._theta)
        return self._point.scored.map(_of_scored)

    @property
    def bound(self) -> float:
        return self._bound

    @property
    def dual(self) -> DualPoint | None:
        """The best dual point."""
        return self._dual

    @property
    def gap(self) -> float:
        return max(self.objective - self._bound, 0.0)

    @property
    def converged(self) -> bool:
        if not (objective := self.known_objective) < math.inf:
            return False
        return self.gap <= self.tol * objective or objective <= self.zero

    @property
    def done(self) -> bool:
        return self.converged or self.budget.exhausted

    def step(self, method: str) -> None:
        """Count an iteration, and report how the whole problem stands."""
        stop_if_abandoned()
        budget, whole = self.budget, self._whole or self
        budget.n_iter += 1
        if budget.heading is not None:
            # Reporting must not change the fit, so what it evaluates is not kept.
            value = whole._objective or whole.problem.objective(whole._theta)
            gap = max(value - whole._bound, 0.0)
            budget.report(f"{method}, objective {value:.10g}, gap {gap:.3g}")
        if budget.should_stop is not None and budget.should_stop():
            budget.is_stopped = True

    def offer(self, theta: FloatArray, objective: float | None = None) -> float:
        """Keep theta unless a better one is known. Return its objective."""
        if objective is None:
            objective = self.problem.objective(theta)
        ceiling = self.known_objective * (1 + OBJECTIVE_NOISE)
        if objective < math.inf and not objective > ceiling:
            self.prefer(theta, objective)
        return objective

    def offer_point(self, point: Point) -> None:
        self.offer(point.theta, point.objective)
        if self._theta is point.theta:
            self._point = point

    def prefer(self, theta: FloatArray, objective: float) -> None:
        """Keep theta, which breaks a tie, even if rounding makes it look worse."""
        if theta is not self._theta:
            self._point = None
        self._theta, self._objective = theta, objective
        if self._is_impossible(self._bound):
            self._bound, self._dual = 0.0, None

    def wants_proof(self, estimated_gap: float, gain: float) -> bool:
        """Hear the estimated gap, and the last step's gain. Is a proof worth a pass?"""
        return estimated_gap <= (self.tol + OBJECTIVE_NOISE) * self.objective

    def certify(self, guess: Rows[Guess]) -> DualPoint | None:
        """Raise the lower bound, if this guess at the dual solution proves more."""
        return self.offer_dual(feasible_dual(self.problem, guess, self._theta))

    def certify_point(self, point: Point) -> DualPoint | None:
        return self.offer_dual(dual_at_point(self.problem, point))

    def offer_dual(self, dual: DualPoint | None) -> DualPoint | None:
        if dual is None:
            return None
        value = dual.value(self.problem)
        # Rounding was priced at the best theta, which is fair only near the optimum.
        if value < (1 - 10 * max(self.tol, _IMPOSSIBLE)) * self.objective:
            value = dual.cautious(self.problem).value(self.problem)
        if self.offer_bound(value):
            self._dual = dual
        return dual

    def offer_bound(self, bound: float) -> bool:
        """Take a bound that a relaxation has proved, and tell if it is the best."""
        if not bound >= self._bound or self._is_impossible(bound):
            return False
        self._bound = bound
        return True

    def _is_impossible(self, bound: float) -> bool:
        is_above = bound > self.objective * (1 + _IMPOSSIBLE) + 100 * self.zero
        self.budget.n_impossible_bounds += is_above
        return is_above


class Estimate(Progress):
    """Of a subproblem whose caller proves the gap: here an estimate is enough."""

    _is_near = False

    @property
    def converged(self) -> bool:
        return self._is_near or super().converged

    def wants_proof(self, estimated_gap: float, gain: float) -> bool:
        self._is_near = super().wants_proof(estimated_gap, gain)
        return False


class Start(Estimate):
    """Of a subproblem that only supplies a start: a few steps, while they gain."""

    _n_steps = 0

    def wants_proof(self, estimated_gap: float, gain: float) -> bool:
        self._n_steps += 1
        # Where curvature jumps, a step may gain little far from the optimum.
        left = estimated_gap if self.problem.is_rounded else min(gain, estimated_gap)
        return super().wants_proof(0.0 if self._n_steps >= _START_STEPS else left, gain)


def _risk_and_scores(block: Block, theta: FloatArray) -> tuple[Risk, FloatArray]:
    return block.risk, block.matrix.dot(theta)


def _of_scored(scored: Scored) -> tuple[Risk, FloatArray]:
    return scored.block.risk, scored.scores
