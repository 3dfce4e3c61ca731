"""From a guess at the dual solution to a proved lower bound on the optimum."""

from typing import NamedTuple

import numpy as np

from sklearn_risk._data.matrix.rows import LocalRows, Rows
from sklearn_risk._solvers.hessian import Curved, Hessian
from sklearn_risk._solvers.newton_systems import NewtonSystems
from sklearn_risk._solvers.penalty import ElasticNet
from sklearn_risk._solvers.problem import Block, Point, Problem, Scored
from sklearn_risk._typing import Array, FloatArray

# The error in a sum of X'g, relative to its terms, that counts as rounding.
_ROUNDING = 1e-13
_MAX_CORRECTIONS = 4


class Guess(NamedTuple):
    """A block's part of a dual point, within the domain of the risk's conjugate."""

    block: Block
    dual: FloatArray


class DualPoint(NamedTuple):
    """All that the dual objective needs to know of a dual point g."""

    risk_part: float  # -conjugate(g)
    u: FloatArray  # X'g, zero on the free columns

    def value(self, problem: Problem) -> float:
        value = problem.penalty.dual_value(*self)
        # The objective is never negative, so 0 is always a bound.
        return value if value > 0 else 0.0


def guess_from_point(point: Point) -> Rows:
    return point.scored.map(_gradient_as_guess)


def predicted_guess(point: Point, step: FloatArray) -> Rows:
    """Return the gradient that the quadratic model at a point expects after a step."""
    return point.scored.map(_predicted, step)


def guess_from_array(block: Block, dual: FloatArray) -> Rows:
    return LocalRows([Guess(block, block.risk.clip(dual))])


def feasible_dual(problem: Problem, guess: Rows, theta: FloatArray) -> DualPoint | None:
    """Make a guess feasible, or return None if that cannot be verified.

    Feasible means orthogonal to the free columns. Each row moves in proportion to the
    room that it has, and the result is checked, not assumed.
    """
    free = np.flatnonzero(problem.penalty.free)
    for _ in range(_MAX_CORRECTIONS):
        if free.size:
            guess = _corrected(problem, guess, free)
        conjugate, u, spread = guess.sum(_summarise)
        noise = _ROUNDING * np.sqrt(spread) * problem.layout.rms
        # So small a part of u is exactly zero for data a few roundings away. What it
        # is worth at theta is charged, but never credited: theta may have run far out
        # along a flat direction.
        ignored = _beyond(u, problem.penalty.reach, noise)
        u -= ignored
        if not (np.isfinite(conjugate + spread) and np.isfinite(u).all()):
            return None
        if not u[..., free].any():
            return DualPoint(min(float(np.vdot(ignored, theta)), 0.0) - conjugate, u)
    return None


def estimate_gap(problem: Problem, point: Point) -> float:
    """Predict the gap from a gradient alone, to know when a proof is worth a pass."""
    penalty = problem.penalty
    assert isinstance(penalty, ElasticNet)
    u = point.gradient - problem.layout.centre * point.gradient[..., -1:]
    noise = _ROUNDING * min(point.risk, abs(point.risk) ** 0.5) * problem.layout.rms
    if penalty.is_smooth:
        excess = np.maximum(np.abs(u + penalty.l2 * point.theta) - noise, 0)
        return float(np.vdot(excess, excess * penalty.inverse_l2)) / 2
    u[..., penalty.free] = 0
    risk_part = point.risk - np.vdot(u, point.theta)
    u -= _beyond(u, penalty.reach, noise)
    return point.objective - problem.penalty.dual_value(float(risk_part), u)


def _beyond(u: FloatArray, reach: FloatArray | float, most: FloatArray) -> FloatArray:
    """Return the part of u that lies beyond `reach`, up to `most`."""
    return np.copysign(np.minimum(np.maximum(np.abs(u) - reach, 0), most), u)


def _corrected(problem: Problem, guess: Rows, free: Array) -> Rows:
    on_free = guess.map(_with_room, free)
    layout = problem.layout.take(free)
    excess = on_free.sum(_product)
    if layout.intercept and excess.size == 1:
        total = on_free.sum(_total_room)
        shift = excess / total if total > 0 else 0 * excess
    else:
        rows = on_free.map(_curved_part)
        hessian = Hessian(rows, layout, problem.n_outputs)
        systems = NewtonSystems(layout, problem.n_outputs, rows)
        ridge = 1e-15 * hessian.total * layout.mean_square
        ridge[-1] *= not layout.intercept
        shift = systems.solver(hessian, ridge, 1e-6)(excess)
    return on_free.map(_shifted, shift)


class _WithRoom(NamedTuple):
    guess: Guess
    free: Curved


def _gradient_as_guess(scored: Scored) -> Guess:
    return Guess(scored.block, scored.dual)


def _predicted(scored: Scored, step: FloatArray) -> Guess:
    block, curvature = Curved.at(scored)
    dual = scored.dual + curvature.apply(block.matrix.dot(step))
    return Guess(block, block.risk.clip(dual))


def _with_room(guess: Guess, free: Array) -> _WithRoom:
    block = guess.block
    return _WithRoom(
        guess, Curved(block.take_columns(free), block.risk.room(guess.dual))
    )


def _curved_part(state: _WithRoom) -> Curved:
    return state.free


def _product(state: _WithRoom) -> FloatArray:
    return state.free.block.matrix.rdot(state.guess.dual)


def _total_room(state: _WithRoom) -> float:
    return float(state.free.curvature.weights.sum())


def _shifted(state: _WithRoom, shift: FloatArray) -> Guess:
    block, dual = state.guess
    move = state.free.curvature.apply(state.free.block.matrix.dot(shift))
    return Guess(block, block.risk.clip(dual - move))


def _summarise(guess: Guess) -> tuple[float, FloatArray, float]:
    block, dual = guess
    spread = float(np.vdot(dual, dual / block.risk.weights))
    return block.risk.conjugate(dual), block.matrix.rdot(dual), spread
