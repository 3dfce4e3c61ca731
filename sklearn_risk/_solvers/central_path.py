"""Mehrotra's predictor-corrector steps, for any risk and penalty held in memory.

The kinks of the risk and of the penalty each go under a barrier. What is smooth is
modelled as in Newton's method, and then guarded by a line search.
"""

import math
from typing import NamedTuple

import numpy as np

from sklearn_risk._data.matrix.rows import LocalRows
from sklearn_risk._solvers.barrier import (
    Barrier,
    BarrierStep,
    PowerBarrier,
    SoftBarrier,
)
from sklearn_risk._solvers.curvature import Curvature, DiagonalCurvature
from sklearn_risk._solvers.hessian import Curved, Hessian
from sklearn_risk._solvers.newton_systems import NewtonSystems
from sklearn_risk._solvers.penalty import ElasticNet
from sklearn_risk._solvers.problem import Problem
from sklearn_risk._solvers.progress import OBJECTIVE_NOISE
from sklearn_risk._solvers.risks import Kinks
from sklearn_risk._solvers.row_system import RowFactor
from sklearn_risk._typing import FloatArray

_SHORTEST = 1e-12
_TO_BOUNDARY = 0.99


class _Step(NamedTuple):
    theta: FloatArray
    scores: FloatArray
    # One for each barrier.
    parts: list[BarrierStep]


class CentralPath:
    def __init__(self, problem: Problem, theta: FloatArray, gap: float) -> None:
        """Start at theta, with barriers strong enough to span a distance of `gap`."""
        assert problem.whole
        self.problem, self.block, self.theta = problem, problem.whole, theta
        self.systems = NewtonSystems(problem.layout, problem.n_outputs, problem.rows)
        self.scores = self.block.matrix.dot(theta)
        penalty, kinks = problem.penalty, self.block.risk.as_kinks()
        is_net = isinstance(penalty, ElasticNet)
        self.is_quadratic = is_net and kinks is not None
        if isinstance(penalty, ElasticNet):
            self.l2, self.split = penalty.l2, np.flatnonzero(penalty.l1)
        else:
            self.l2, self.split = 0 * penalty.scale, np.flatnonzero(penalty.scale)

        # On little data, shares that ignore the number of rows keep weights equal to
        # repeated rows. Elsewhere, equal shares for all take fewer steps.
        n_rows, n_split = len(self.block.risk.weights), theta[..., self.split].size
        share = 1 / (n_rows if kinks and n_rows >= 200 else max(n_split, 1))
        self.total_share = 2 * (bool(kinks) + n_split * share)
        # Too weak a barrier makes the steps crawl, above all in a linear programme,
        # and too strong a one costs only a step or two.
        mu = gap * (200 if n_split and is_net else 5) / self.total_share
        self.on_rows = self._row_barrier(kinks, mu) if kinks else None
        self.on_columns = self._column_barrier(share, mu) if n_split else None
        self.barriers = [b for b in (self.on_rows, self.on_columns) if b]

    def _row_barrier(self, kinks: Kinks, mu: float) -> Barrier:
        weights = self.block.risk.weights
        typical = np.partition(weights, len(weights) // 2)[len(weights) // 2]
        shares = np.minimum(np.maximum(weights, typical / 10), typical * 10)
        shares /= shares.sum()
        values, slopes = (
            self.scores - kinks.positions,
            np.array([kinks.high, -kinks.low]),
        )
        if kinks.softness is None:
            return Barrier(values, slopes, shares, mu)
        return SoftBarrier(values, slopes, kinks.softness, shares, mu)

    def _column_barrier(self, share: float, mu: float) -> Barrier:
        penalty, K = self.problem.penalty, self.problem.n_outputs
        values = self.theta[..., self.split].ravel()
        shares = np.full(values.size, share)
        if isinstance(penalty, ElasticNet):
            return Barrier(values, np.tile(penalty.l1[self.split], (2, K)), shares, mu)
        scale = np.tile(penalty.scale[self.split], K)
        return PowerBarrier(values, scale, penalty.p, shares, mu)

    @property
    def complementarity(self) -> float:
        return float(sum(np.vdot(b.x, b.z) for b in self.barriers))

    def objective(self) -> float:
        return self.block.risk.evaluate(self.scores)[0] + self.problem.penalty(
            self.theta
        )

    def dual(self) -> FloatArray:
        if self.on_rows:
            return self.on_rows.dual()
        return self.block.risk.evaluate(self.scores)[1]

    def sparse_theta(self) -> FloatArray:
        """Return theta with exact zeros where an L1 penalty is sending it to zero."""
        if not (self.on_columns and isinstance(self.problem.penalty, ElasticNet)):
            return self.theta
        theta = self.theta.copy()
        theta[..., self.split] *= self._by_class(~self.on_columns.on_kink())
        return theta

    def _by_class(self, values: FloatArray) -> FloatArray:
        return values.reshape(*self.theta.shape[:-1], -1)

    def advance(self, refine: bool) -> bool:
        """Take a step, or return False. `refine` solves its system more exactly."""
        self._linearise()
        gap, barriers = self.complementarity, self.barriers
        predictor = self._direction([0.0] * len(barriers))
        lengths = self._lengths(predictor, 1.0)
        pairs = list(zip(barriers, predictor.parts, strict=True))
        reached = sum(np.vdot(*b.after(part, *lengths)) for b, part in pairs)
        aim = gap * min(reached / gap, 1.0) ** 3
        if not self.is_quadratic:
            # The barrier must not vanish before the smooth part has settled.
            aim = min(max(aim, self._smooth_decrement(predictor), gap / 100), gap)
        mu = aim / self.total_share
        # The predictor's second-order term counts only as far as it could be followed.
        trust = math.sqrt(lengths[0] * lengths[1])
        products = [mu * b.shares - trust * part.x * part.z for b, part in pairs]
        step = self._direction(products, refine)
        length, dual = self._lengths(step, _TO_BOUNDARY)
        if not self.is_quadratic and not self._descends(step, length, mu):
            step = self._direction(
                [mu * barrier.shares for barrier in barriers], refine
            )
            length, dual = self._lengths(step, _TO_BOUNDARY)
            while length > _SHORTEST and not self._descends(step, length, mu):
                length /= 3
        if not (length > _SHORTEST and np.isfinite(step.theta).all()):
            return False
        self.theta = self.theta + length * step.theta
        self.scores = self.scores + length * step.scores
        for barrier, part in zip(barriers, step.parts, strict=True):
            barrier.move(part, length, dual)
        return True

    def _lengths(self, step: _Step, share: float) -> tuple[float, float]:
        """Return primal and dual step lengths, at most `share` of the way to zero."""
        primal, dual = (
            share / max(share, *speeds)
            for speeds in zip(*(part.speeds for part in step.parts), strict=True)
        )
        return primal, dual

    def _linearise(self) -> None:
        self.diagonal, self.gradient = self.l2, self.l2 * self.theta
        if self.on_columns:
            self.diagonal = np.zeros_like(self.theta) + self.l2
            self.diagonal[..., self.split] += self._by_class(
                self.on_columns.linearise()
            )
        self.curvature: Curvature
        if self.on_rows:
            self.curvature = DiagonalCurvature(self.on_rows.linearise())
        else:
            self.curvature = self.block.risk.curvature(self.scores)
            self.gradient += self.block.matrix.rdot(self.dual())
        rows = LocalRows([Curved(self.block, self.curvature)])
        self.hessian = Hessian(rows, self.problem.layout, self.problem.n_outputs)
        self.solve = self.systems.solver(self.hessian, self.diagonal, rtol=1e-4)

    def _direction(self, products: list, refine: bool = False) -> _Step:
        matrix, right = self.block.matrix, -self.gradient
        slopes = self.on_rows.aim(products[0]) if self.on_rows else None
        if self.on_columns:
            right[..., self.split] -= self._by_class(self.on_columns.aim(products[-1]))
        theta = self._solve(right, slopes)
        if refine and self.systems.is_direct:
            right -= self.diagonal * theta
            if slopes is None:
                theta += self.solve(right - self.hessian(theta))
            else:
                theta += self._solve(
                    right, slopes + self.curvature.apply(matrix.dot(theta))
                )
        scores = matrix.dot(self.problem.without_drift(theta))
        parts = [self.on_rows.step(scores)] if self.on_rows else []
        if self.on_columns:
            parts.append(self.on_columns.step(theta[..., self.split].ravel()))
        return _Step(theta, scores, parts)

    def _solve(self, right: FloatArray, slopes: FloatArray | None) -> FloatArray:
        """Solve the Newton system for ``right - X' slopes``."""
        if slopes is None:
            return self.solve(right)
        if isinstance(self.solve, RowFactor):
            return self.solve(right, slopes)
        return self.solve(right - self.block.matrix.rdot(slopes))

    def _smooth_decrement(self, step: _Step) -> float:
        if self.on_rows:
            return 0.0
        return 0.01 * float(np.vdot(step.scores, self.curvature.apply(step.scores)))

    def _descends(self, step: _Step, length: float, mu: float) -> bool:
        def merit(t: float) -> float:
            theta = self.theta + t * step.theta
            pairs = zip(self.barriers, step.parts, strict=True)
            value = sum(barrier.merit(part, t, mu) for barrier, part in pairs)
            if not self.on_rows:
                value += self.block.risk.evaluate(self.scores + t * step.scores)[0]
            return value + float(np.vdot(self.l2 * theta, theta)) / 2

        start = merit(0.0)
        return merit(length) <= start + 100 * OBJECTIVE_NOISE * abs(start)
