"""The best model and the best lower bound so far, and when to stop."""

from dataclasses import dataclass

import numpy as np

from sklearn_risk._data.matrix.rows import Rows
from sklearn_risk._solvers.duality import DualPoint, feasible_dual
from sklearn_risk._solvers.problem import Point, Problem
from sklearn_risk._solvers.threads import stop_if_abandoned
from sklearn_risk._typing import FloatArray

# Objectives that differ by this share cannot be told apart.
OBJECTIVE_NOISE = 4e-15


@dataclass
class Budget:
    """Counts iterations for a problem and all its subproblems."""

    max_iter: int
    # Progress is printed under this heading, if there is one.
    heading: str | None = None
    n_iter: int = 0

    @property
    def exhausted(self) -> bool:
        return self.n_iter >= self.max_iter

    def spend(self, method: str, objective: float) -> None:
        stop_if_abandoned()
        self.n_iter += 1
        self.report(f"{method}, objective {objective:.10g}")

    def report(self, message: str) -> None:
        if self.heading is not None:
            print(f"[{self.heading}] iteration {self.n_iter}: {message}", flush=True)


class Progress:
    """Solvers offer models and dual points; only this class declares convergence."""

    def __init__(
        self,
        problem: Problem,
        theta: FloatArray,
        tol: float,
        budget: Budget,
        zero: float,
    ) -> None:
        self.problem, self.tol, self.budget = problem, tol, budget
        # An objective no greater than this is zero to within rounding.
        self.zero = zero
        self.theta, self.objective = theta, np.inf
        # Whether the start is the solution of a similar problem.
        self.is_warm = False
        # The start, if it has been evaluated; a solver may take it.
        self.start: Point | None = None
        self.bound = 0.0
        self.dual: DualPoint | None = None

    def on(self, problem: Problem, theta: FloatArray, tol: float) -> "Progress":
        """Return the progress of a subproblem, which spends the same budget."""
        return Progress(problem, theta, tol, self.budget, self.zero)

    @property
    def gap(self) -> float:
        return max(self.objective - self.bound, 0.0)

    @property
    def converged(self) -> bool:
        if self.objective == np.inf:
            return False
        return self.gap <= self.tol * self.objective or self.objective <= self.zero

    @property
    def done(self) -> bool:
        return self.converged or self.budget.exhausted

    def offer(self, theta: FloatArray, objective: float | None = None) -> float:
        """Keep theta unless a better one is known. Return its objective."""
        if objective is None:
            objective = self.problem.objective(theta)
        if objective <= self.objective * (1 + OBJECTIVE_NOISE) and objective < np.inf:
            self.theta, self.objective = theta, objective
        return objective

    def certify(self, guess: Rows) -> DualPoint | None:
        """Raise the lower bound, if this guess at the dual solution proves more."""
        dual = feasible_dual(self.problem, guess, self.theta)
        self.offer_dual(dual)
        self.budget.report(f"duality gap {self.gap:.3g}")
        return dual

    def offer_dual(self, dual: DualPoint | None) -> None:
        if dual is not None and (value := dual.value(self.problem)) >= self.bound:
            self.bound, self.dual = value, dual
