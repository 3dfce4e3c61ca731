"""One target on one design, to be solved at any number of penalty strengths."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sklearn_risk._data.matrix.rows import LocalRows
from sklearn_risk._solvers.path.extrapolation import forecast, mixture
from sklearn_risk._solvers.postsolve.intercept import centre_intercept
from sklearn_risk._solvers.postsolve.least_norm import prefer_least_norm
from sklearn_risk._solvers.postsolve.separation import is_separated
from sklearn_risk._solvers.problem.block import Block
from sklearn_risk._solvers.problem.penalties.base import Penalty
from sklearn_risk._solvers.problem.penalties.elastic_net import elastic_net
from sklearn_risk._solvers.problem.problem import Memory, Problem
from sklearn_risk._solvers.problem.targets import Target
from sklearn_risk._solvers.proof.progress import Budget, Progress
from sklearn_risk._solvers.reductions.design import Design
from sklearn_risk._solvers.routes import solve
from sklearn_risk._typing import FloatArray

# The order of the polynomial that predicts a path: a smooth one, or one with corners.
_SMOOTH_ORDER, _ROUGH_ORDER = 3, 1


class Solution(NamedTuple):
    theta: FloatArray
    objective: float
    risk: float
    gap: float
    converged: bool
    # Whether some rows' losses were still being driven to zero, with no minimiser.
    is_separated: bool
    budget: Budget

    @property
    def n_iter(self) -> int:
        return min(max(self.budget.n_iter, 1), self.budget.max_iter)


class Task:
    def __init__(self, design: Design, target: Target, is_path: bool = False) -> None:
        self.design, self.target, self.kind = design, target, target.kind
        self.layout, self.rows = design.layout, design.samples.map(target.block)
        if self.rows.in_memory:
            (block,) = self.rows.collect()
            self.rows = LocalRows(block.cut())
            if (n_rows := block.matrix.n_rows) != self.layout.n_rows:
                size = block.matrix.size
                self.layout = replace(self.layout, n_rows=n_rows, size=size)
        self.memory = Memory(is_path, design.shared)
        self.alphas: list[float] = []
        self.thetas: list[FloatArray] = []
        self.gradients: list[FloatArray] = []
        outputs = (self.kind.n_outputs,) if self.kind.n_outputs > 1 else ()
        constant = np.zeros((*outputs, self.layout.n_columns))
        if self.layout.intercept:
            constant[..., -1] = target.intercept()
        self.constant_risk = self.rows.sum(_constant_risk, constant[..., -1:])
        # As near to the constant model as the constraints allow.
        self.start = design.penalty.project(constant)
        self.is_shifted = bool(self.start[..., : -self.layout.intercept or None].any())
        self.unit = target.unit(self.constant_risk)

    def problem(self, penalty: Penalty, memory: Memory | None = None) -> Problem:
        unit = self.target.typical_residual(self.constant_risk)
        memory = memory or Memory()
        return Problem(self.rows, self.layout, self.kind, penalty, unit, memory)

    def progress(
        self,
        problem: Problem,
        theta: FloatArray,
        tol: float,
        budget: Budget,
        is_warm: bool = False,
    ) -> Progress:
        zero = self.target.zero * self.constant_risk
        return Progress(problem, theta, tol, budget, zero, is_warm)

    @cached_property
    def empty_model(self) -> tuple[FloatArray, float]:
        """The best theta whose penalised coefficients are least, and its risk."""
        penalty, start = self.design.penalty, self.start
        is_penalised = penalty.scale > 0
        columns = np.flatnonzero(~is_penalised | np.atleast_2d(start).any(0))
        is_constant = len(columns) == self.layout.intercept
        if not columns.size or (is_constant and self.target.knows_constant):
            return start, self.constant_risk
        bounds = penalty.pieces[2:] if penalty.pieces else (-np.inf, np.inf)
        held = np.atleast_2d(start)[0]
        lower, upper = (np.where(is_penalised, held, end)[columns] for end in bounds)
        within = elastic_net(np.zeros(len(columns)), 0.0, (lower, upper))
        problem = self.problem(penalty).on_columns(columns).with_penalty(within)
        progress = self.progress(problem, start[..., columns], 1e-13, Budget(300))
        solve(progress)
        theta = np.zeros_like(start)
        theta[..., columns] = progress.theta
        return theta, progress.objective

    def solve(
        self, penalty: Penalty, start: FloatArray | None, tol: float, budget: Budget
    ) -> Solution:
        return self._finish(self._first(penalty, start, tol, budget))

    def _first(
        self, penalty: Penalty, start: FloatArray | None, tol: float, budget: Budget
    ) -> Progress:
        """Begin at the user's start if that is better than the empty model."""
        problem, is_kinked = self.problem(penalty, self.memory), self.kind.is_kinked
        theta, risk = self._simplest(penalty)
        progress = self.progress(problem, theta, tol, budget)
        progress.offer(theta, None if risk is None else risk + penalty(theta))
        if start is not None:
            warm = self.progress(problem, penalty.project(start), tol, budget, True)
            if (warm if is_kinked else warm.point).objective <= progress.objective:
                return warm
        if penalty.degree == 1 and (is_kinked or not penalty.has_prox):
            # The methods for these would reach an empty optimum only in the limit.
            progress.certify_point(problem.evaluate(theta))
        return progress

    def solve_next(
        self, alpha: float, start: FloatArray | None, tol: float, budget: Budget
    ) -> Solution:
        """Solve at this alpha, from where the solutions so far point to."""
        penalty = self.design.penalty_at(alpha)
        if self.thetas:
            problem, theta = self.problem(penalty, self.memory), self._predict(alpha)
            progress = self.progress(problem, penalty.project(theta), tol, budget, True)
        else:
            progress = self._first(penalty, start, tol, budget)
        solution = self._finish(progress)
        if self.memory.is_path:
            self.alphas.append(alpha)
            self.thetas = [*self.thetas[-_SMOOTH_ORDER:], solution.theta]
            known, dual = self.gradients[-_SMOOTH_ORDER:], progress.dual
            is_useful = penalty.quadratic is None and not self.kind.is_kinked
            self.gradients = [*known, dual.u] if dual and is_useful else []
        return solution

    def _predict(self, alpha: float) -> FloatArray:
        """Return where the solutions so far point to, and tell the memory."""
        penalty, memory = self.design.penalty, self.memory
        if self.gradients:
            # Theta has corners, but the two are extrapolated alike and stay consistent.
            weights = forecast(self.alphas, alpha, len(self.gradients) - 1)
            pair = [mixture(weights, self.thetas), mixture(weights, self.gradients)]
            memory.prediction = np.array(pair)
            memory.gradient = memory.prediction[1]
        is_smooth = penalty.quadratic is not None and not self.kind.is_kinked
        order = _SMOOTH_ORDER if is_smooth else _ROUGH_ORDER
        memory.forecast = forecast(self.alphas, alpha, order)
        theta = mixture(memory.forecast, self.thetas)
        return theta * (theta * self.thetas[-1] > 0) if penalty.degree == 1 else theta

    def _simplest(self, penalty: Penalty) -> tuple[FloatArray, float | None]:
        """Return the model to start from and to prefer in a tie; its risk, if known."""
        if self._can_empty(penalty) and penalty.n_unpenalised < len(penalty.scale):
            return self.empty_model
        return self.start, None if self.is_shifted else self.constant_risk

    def _can_empty(self, penalty: Penalty) -> bool:
        return penalty.degree == 1 or self.kind.is_kinked

    def _finish(self, progress: Progress) -> Solution:
        solve(progress)
        penalty = progress.problem.penalty
        has_free = penalty.n_unpenalised > self.layout.intercept
        self._break_ties(progress, has_free)
        may_diverge = self.target.has_no_minimum and has_free
        return Solution(
            progress.theta,
            progress.objective,
            progress.objective - penalty(progress.theta),
            progress.gap,
            progress.converged,
            may_diverge and is_separated(progress, self.start),
            progress.budget,
        )

    def _break_ties(self, progress: Progress, has_free: bool) -> None:
        """Prefer small free coefficients, the empty model, and a central intercept."""
        problem, penalty = progress.problem, progress.problem.penalty
        may_tie = self.target.has_flats and penalty.pieces
        if has_free and may_tie and not progress.budget.exhausted:
            is_zero = progress.objective <= progress.zero
            twin = Task(self.design, self.target.with_kinks()) if is_zero else self
            norm = self.design.free_norm() * self.constant_risk / self.unit**2
            prefer_least_norm(progress, twin.problem(penalty), norm, self.start)
        empty, risk = self._simplest(penalty)
        is_settled = has_free and not progress.theta[..., penalty.scale > 0].any()
        if risk is not None and not is_settled and self._can_empty(penalty):
            objective = risk + (penalty(empty) if self.is_shifted else 0.0)
            if objective <= progress.objective * (1 + 1e-12):
                progress.prefer(empty, objective)
        if self.target.has_flats and self.layout.intercept:
            centred = centre_intercept(progress.scores(), progress.theta, self.unit)
            if centred is not progress.theta:
                progress.prefer(centred, problem.objective(centred))


def _constant_risk(block: Block, intercept: FloatArray) -> float:
    return block.risk.evaluate(intercept + np.zeros(block.matrix.n_rows))[0]
