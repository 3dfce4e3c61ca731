"""One target on one design, to be solved at any number of penalty strengths."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sklearn_risk._data.matrix.rows import LocalRows
from sklearn_risk._solvers.design import Design
from sklearn_risk._solvers.duality import guess_from_point
from sklearn_risk._solvers.intercept import centre_intercept
from sklearn_risk._solvers.penalty import ElasticNet, Penalty, Power, PowerNorm
from sklearn_risk._solvers.predictor import extrapolate
from sklearn_risk._solvers.problem import Block, PathMemory, Problem, block_slices
from sklearn_risk._solvers.progress import Budget, Progress
from sklearn_risk._solvers.row_basis import RowBasis, is_worth_a_basis
from sklearn_risk._solvers.separation import is_separated
from sklearn_risk._solvers.solve import solve
from sklearn_risk._solvers.targets import Target
from sklearn_risk._typing import FloatArray

# An objective this small beside the constant model's is zero to within rounding.
_ZERO = 1e-14
# Penalties are kept above this, lest underflow make a column look free.
_LEAST_WEIGHT = 1e-280


@dataclass(frozen=True)
class PenaltyShape:
    """R(w): an elastic net if p is None, else a power or, if `is_norm`, its root."""

    factors: FloatArray
    l1_ratio: float = 0.0
    p: float | None = None
    is_norm: bool = False

    @property
    def can_empty_model(self) -> bool:
        """Whether a finite alpha gives exactly zero coefficients."""
        return self.l1_ratio > 0 or self.is_norm

    @property
    def is_ridge(self) -> bool:
        return self.p is None and self.l1_ratio == 0

    def at(self, alpha: float, design: Design) -> Penalty:
        def by_column(weights: FloatArray) -> FloatArray:
            weights = np.maximum(weights, _LEAST_WEIGHT)
            weights[design.free] = 0
            return design.per_column(weights)

        factors, multiplier, ratio = self.factors, design.multiplier, self.l1_ratio
        if self.p is None or design.free.all():
            scaled, none = (
                alpha * factors * multiplier,
                np.zeros(design.layout.n_columns),
            )
            return ElasticNet(
                by_column(ratio * scaled) if ratio > 0 else none,
                by_column((1 - ratio) * scaled * multiplier) if ratio < 1 else none,
            )
        scale = factors ** (1 / self.p) * multiplier
        if self.is_norm:
            return PowerNorm(by_column(alpha * scale), self.p)
        return Power(by_column(alpha ** (1 / self.p) * scale), self.p)


class Solution(NamedTuple):
    theta: FloatArray
    objective: float
    risk: float
    gap: float
    n_iter: int
    converged: bool
    # Whether some rows' losses were still being driven to zero, with no minimiser.
    is_separated: bool


class Task:
    def __init__(self, design: Design, target: Target, shape: PenaltyShape) -> None:
        self.design, self.target, self.shape = design, target, shape
        layout = design.layout
        self.rows, self.whole = design.samples.map(target.block), None
        if isinstance(self.rows, LocalRows):
            self.whole = whole = self.rows.states[0]
            layout = replace(layout, n_rows=whole.matrix.n_rows, size=whole.matrix.size)
            if len(slices := block_slices(whole.matrix)) > 1:
                self.rows = LocalRows([whole.take_rows(rows) for rows in slices])
        self.layout = layout
        self.memory: PathMemory | None = None
        outputs = (target.n_outputs,) if target.n_outputs > 1 else ()
        self.constant = np.zeros((*outputs, layout.n_columns))
        if layout.intercept:
            self.constant[..., -1] = target.intercept()
        self.constant_risk = self.rows.sum(_constant_risk, self.constant[..., -1:])
        self.unit = target.unit(self.constant_risk)

    def problem(self, alpha: float) -> Problem:
        penalty, target = self.shape.at(alpha, self.design), self.target
        kink_unit = self.unit * target.is_kinked
        return Problem(
            self.rows, self.layout, penalty, self.whole, target.n_outputs, kink_unit
        )

    def without_ridge(self) -> "Task":
        """Return the task with only the part of the penalty that is a norm."""
        if self.shape.is_norm:
            return self
        return Task(self.design, self.target, replace(self.shape, l1_ratio=1.0))

    def progress(
        self, problem: Problem, theta: FloatArray, tol: float, budget: Budget
    ) -> Progress:
        return Progress(problem, theta, tol, budget, _ZERO * self.constant_risk)

    @cached_property
    def _row_basis(self) -> RowBasis | None:
        design, penalty = self.design, self.problem(1.0).penalty
        if not self.whole or design.free.any() or not is_worth_a_basis(self.layout):
            return None
        if design.row_basis is None:
            assert isinstance(penalty, ElasticNet)
            weights = self.whole.risk.weights
            design.row_basis = RowBasis(
                self.whole.matrix, penalty.l2, weights / weights.sum()
            )
        return design.row_basis

    @cached_property
    def empty_model(self) -> tuple[FloatArray, float]:
        """The best theta whose penalised coefficients are zero, and its risk."""
        problem = self.problem(1.0)
        free = np.flatnonzero(problem.penalty.free)
        is_constant = len(free) == self.layout.intercept
        if not free.size or (is_constant and self.target.knows_constant):
            return self.constant, self.constant_risk
        zeros = np.zeros(len(free))
        problem = replace(problem.on_columns(free), penalty=ElasticNet(zeros, zeros))
        progress = self.progress(problem, self.constant[..., free], 1e-13, Budget(300))
        solve(problem, progress)
        theta = np.zeros_like(self.constant)
        theta[..., free] = progress.theta
        return theta, progress.objective

    def solve(
        self, alpha: float, start: FloatArray | None, tol: float, budget: Budget
    ) -> Solution:
        problem = replace(self.problem(alpha), memory=self.memory)
        may_be_empty = self.shape.can_empty_model or self.target.is_kinked
        empty, empty_risk = self.constant, self.constant_risk
        if may_be_empty and not self.design.free.all():
            empty, empty_risk = self.empty_model
        progress = self.progress(problem, empty, tol, budget)
        progress.offer(empty, empty_risk)
        if start is not None:
            if self.target.is_kinked or not isinstance(problem.penalty, ElasticNet):
                progress.offer(start)
            else:
                progress.start = problem.evaluate(start)
                progress.offer(start, progress.start.objective)
            progress.is_warm = progress.theta is start
        self._minimise(progress)
        if self.design.free.any() and self.target.has_flats and not budget.exhausted:
            self._prefer_least_norm(progress, alpha)
        theta, objective = progress.theta, progress.objective
        is_settled = (
            self.design.free.any() and not theta[..., ~problem.penalty.free].any()
        )
        if may_be_empty and not is_settled and empty_risk <= objective * (1 + 1e-12):
            theta, objective = empty, empty_risk
        if self.target.has_flats and self.layout.intercept:
            centred = centre_intercept(problem, theta, self.unit)
            if centred is not theta:
                theta, objective = centred, problem.objective(centred)
        may_diverge = bool(self.target.has_no_minimum and self.design.free.any())
        return Solution(
            theta,
            objective,
            objective - problem.penalty(theta),
            max(objective - progress.bound, 0.0),
            max(budget.n_iter, 1),
            progress.converged,
            may_diverge and is_separated(progress, self.constant),
        )

    def solve_next(
        self,
        alpha: float,
        history: list[tuple[float, FloatArray]],
        tol: float,
        budget: Budget,
    ) -> Solution:
        """Solve the next problem of a path, given the earlier alphas and solutions."""
        self.memory = self.memory or PathMemory()
        is_rough = self.target.is_kinked or not self.shape.is_ridge
        start = extrapolate(
            history, alpha, 1 if is_rough else 3, self.shape.l1_ratio > 0
        )
        return self.solve(alpha, start, tol, budget)

    def _minimise(self, progress: Progress) -> None:
        problem = progress.problem
        is_indirect = self.shape.is_norm or self.target.is_kinked
        if self.shape.can_empty_model and is_indirect and not progress.is_warm:
            # These methods would reach an empty optimum only in the limit.
            progress.certify(guess_from_point(problem.evaluate(progress.theta)))
        if progress.done:
            return
        if self.shape.is_ridge and self._row_basis:
            self._row_basis.solve(problem, progress)
            if progress.done:
                return
        if isinstance(problem.penalty, ElasticNet):
            # Terms below rounding error only hinder a solver. Without them the optimum
            # is lower, so a bound on it still holds.
            sizes = self.unit / self.layout.rms
            penalty = problem.penalty.without_faint(sizes, 0.01 * progress.zero)
            if penalty is not problem.penalty:
                relaxed = replace(problem, penalty=penalty)
                inner = progress.on(relaxed, progress.theta, progress.tol / 2)
                solve(relaxed, inner)
                progress.offer(inner.theta)
                progress.bound = max(progress.bound, inner.bound)
                if progress.done:
                    return
        solve(problem, progress)

    def _prefer_least_norm(self, progress: Progress, alpha: float) -> None:
        """Break ties by a faint ridge on the free features, if the proof survives."""
        problem = progress.problem
        if not isinstance(problem.penalty, ElasticNet):
            return
        norm = self.design.free_norm() * self.constant_risk / self.unit**2
        # Kinks hold a solution in place against a ridge; a smooth risk gives way.
        twin = problem
        if progress.objective <= progress.zero:
            twin = Task(self.design, self.target.with_kinks(), self.shape).problem(
                alpha
            )
        for strength in (1e-5, 1e-8) if twin.kink_unit else (1e-11,):
            l2 = problem.penalty.l2 + strength * norm
            ridged = replace(twin, penalty=replace(problem.penalty, l2=l2))
            inner = progress.on(ridged, self.constant, min(progress.tol, 1e-7))
            solve(ridged, inner)
            objective = problem.objective(inner.theta)
            best = max(progress.objective, progress.bound)
            if objective <= max(best * (1 + 1e-11), progress.zero):
                progress.theta, progress.objective = inner.theta, objective
                if not progress.done:
                    progress.is_warm = True
                    solve(problem, progress)
                return


def _constant_risk(block: Block, intercept: FloatArray) -> float:
    return block.risk.evaluate(intercept + np.zeros(block.matrix.n_rows))[0]
