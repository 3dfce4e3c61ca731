"""From a guess at the dual solution to a proved lower bound on the optimum."""

from typing import NamedTuple

import numpy as np

from sklearn_risk._data.matrix.rows import LocalRows, Rows
from sklearn_risk._solvers.linalg.hessian import Curved, Hessian
from sklearn_risk._solvers.linalg.newton_systems import NewtonSystems
from sklearn_risk._solvers.problem.block import Block, Scored
from sklearn_risk._solvers.problem.problem import Point, Problem
from sklearn_risk._typing import Array, FloatArray

# The error in a sum of X'g, relative to its terms, that counts as rounding.
_ROUNDING = 1e-13
_MAX_CORRECTIONS = 5


class Guess(NamedTuple):
    """A block's part of a dual point, within the domain of the risk's conjugate."""

    block: Block
    dual: FloatArray


class DualPoint(NamedTuple):
    """All that the dual objective needs to know of a feasible dual point g."""

    risk_part: float  # -conjugate(g)
    u: FloatArray  # X'g
    # g itself, where it is known.
    guess: Rows[Guess] | None = None
    # What was taken out of u as rounding error.
    ignored: FloatArray | float = 0.0

    def cautious(self, problem: Problem) -> "DualPoint":
        """Put back what was ignored, wherever a penalty can pay for it."""
        u = self.u + self.ignored * (problem.penalty.scale > 0)
        return self._replace(u=u, ignored=0.0)

    def value(self, problem: Problem) -> float:
        value = problem.penalty.dual_value(self.risk_part, self.u)
        # The objective is never negative, so 0 is always a bound.
        return value if value > 0 else 0.0


def guess_from_point(point: Point) -> Rows[Guess]:
    return point.scored.map(_gradient_as_guess)


def guess_from_array(problem: Problem, dual: FloatArray) -> Rows[Guess]:
    """Cut a guess for all rows into the problem's blocks, which are in memory."""
    return _cut(problem, dual).map(_clipped)


def guess_on_other_columns(problem: Problem, guess: Rows[Guess]) -> Rows[Guess]:
    """Move a guess to a problem in memory that has the same rows and risk."""
    duals = [part.dual for part in guess.collect()]
    return _cut(problem, np.concatenate(duals, -1) if len(duals) > 1 else duals[0])


def _cut(problem: Problem, dual: FloatArray) -> Rows[Guess]:
    guesses, end = [], 0
    for block in problem.rows.collect():
        start, end = end, end + block.matrix.n_rows
        guesses.append(Guess(block, dual[..., start:end]))
    return LocalRows(guesses)


def _clipped(guess: Guess) -> Guess:
    return Guess(guess.block, guess.block.risk.clip(guess.dual))


def dual_at_point(problem: Problem, point: Point) -> DualPoint | None:
    """Return the dual point that the gradient gives, made feasible if need be."""
    penalty, theta = problem.penalty, point.theta
    if problem.kind.is_separable and penalty.equalities(theta).any():
        return feasible_dual(problem, guess_from_point(point), theta)
    # A gradient meets Fenchel's inequality with equality, and its X'g is known.
    conjugate, spread = point.scored.sum(_conjugate_of_gradient)
    dual = _rounded(problem, conjugate, point.gradient, spread, theta)
    if dual and not dual.u[..., penalty.equalities(theta, dual.u)].any():
        return dual
    return feasible_dual(problem, guess_from_point(point), theta)


def feasible_dual(
    problem: Problem, guess: Rows[Guess], theta: FloatArray
) -> DualPoint | None:
    """Make a guess feasible, or return None if that cannot be verified.

    Feasible means orthogonal to the columns that nothing holds back. Each row moves in
    proportion to its slack, and the result is checked, not assumed.
    """
    if not problem.kind.is_separable:
        return None
    equalities = problem.penalty.equalities(theta)
    for _ in range(_MAX_CORRECTIONS):
        if equalities.any():
            guess = _corrected(problem, guess, np.flatnonzero(equalities))
        dual = _rounded(problem, *guess.sum(_summarise), theta)
        if dual is None:
            return None
        equalities = equalities | problem.penalty.equalities(theta, dual.u)
        if not dual.u[..., equalities].any():
            return dual._replace(guess=guess)
    return None


def estimate_gap(problem: Problem, point: Point) -> float:
    """Predict the gap from a gradient alone, to know when a proof is worth a pass."""
    penalty, layout = problem.penalty, problem.layout
    u = point.gradient - layout.centre * point.gradient[..., -1:]
    noise = _ROUNDING * min(point.risk, abs(point.risk) ** 0.5) * layout.typical_size
    if (l2 := penalty.quadratic) is not None:
        excess = np.maximum(np.abs(u + l2 * point.theta) - noise, 0)
        return float(np.vdot(excess, excess * penalty.inverse_l2)) / 2
    u[..., penalty.equalities(point.theta)] = 0
    risk_part = point.risk - np.vdot(u, point.theta)
    u -= _beyond(u, penalty.threshold, noise)
    return point.objective - penalty.dual_value(float(risk_part), u)


def _rounded(
    problem: Problem, conjugate: float, u: FloatArray, spread: float, theta: FloatArray
) -> DualPoint | None:
    """Take out of u what is exactly zero for data a few roundings away.

    What that is worth at theta is charged, but never credited: theta may have run far
    out along a flat direction.
    """
    noise = _ROUNDING * np.sqrt(spread) * problem.layout.typical_size
    ignored = _beyond(u, problem.penalty.threshold, noise)
    if not (np.isfinite(conjugate + spread) and np.isfinite(u).all()):
        return None
    charge = min(float(np.vdot(ignored, theta)), 0.0)
    return DualPoint(charge - conjugate, u - ignored, None, ignored)


def _beyond(
    u: FloatArray, threshold: FloatArray | float, most: FloatArray
) -> FloatArray:
    """Return the part of u that lies beyond the threshold, up to `most`."""
    excess = np.abs(u)
    excess -= threshold
    np.minimum(np.maximum(excess, 0, out=excess), most, out=excess)
    return np.copysign(excess, u, out=excess)


class _Movable(NamedTuple):
    guess: Guess
    # The columns to be corrected for, and the rows' slack.
    free: Curved


def _corrected(problem: Problem, guess: Rows[Guess], columns: Array) -> Rows[Guess]:
    layout = problem.layout
    if layout.intercept and len(columns) == problem.n_outputs == 1:
        slack = guess.map(_with_slack)
        excess, total = slack.sum(_totals)
        return slack.map(_levelled, excess / total if total > 0 else 0.0)
    movable, layout = guess.map(_movable, columns), layout.take(columns)
    hessian = Hessian(movable.map(_curved_part), layout, problem.n_outputs)
    ridge = 1e-15 * hessian.total * layout.mean_square
    ridge[-1] *= not layout.intercept
    systems = NewtonSystems(layout, problem.kind, guess.in_memory)
    shift = systems.solver(hessian, ridge, 1e-8)(movable.sum(_product))
    return movable.map(_shifted, shift)


def _gradient_as_guess(scored: Scored) -> Guess:
    return Guess(scored.block, scored.dual)


def _with_slack(guess: Guess) -> tuple[Guess, FloatArray]:
    return guess, guess.block.risk.dual_slack(guess.dual).diagonal()


def _totals(state: tuple[Guess, FloatArray]) -> tuple[float, float]:
    return float(state[0].dual.sum()), float(state[1].sum())


def _levelled(state: tuple[Guess, FloatArray], shift: float) -> Guess:
    (block, dual), slack = state
    dual = dual - shift * slack
    return Guess(block, dual if abs(shift) < 0.5 else block.risk.clip(dual))


def _movable(guess: Guess, columns: Array) -> _Movable:
    block, dual = guess
    free = Curved(block.take_columns(columns), block.risk.dual_slack(dual))
    return _Movable(guess, free)


def _curved_part(state: _Movable) -> Curved:
    return state.free


def _product(state: _Movable) -> FloatArray:
    return state.free.block.matrix.rdot(state.guess.dual)


def _shifted(state: _Movable, shift: FloatArray) -> Guess:
    block, dual = state.guess
    move = state.free.curvature.apply(state.free.block.matrix.dot(shift))
    return Guess(block, block.risk.clip(dual - move))


def _spread(block: Block, dual: FloatArray) -> float:
    return float(np.vdot(dual, dual / block.risk.weights))


def _summarise(guess: Guess) -> tuple[float, FloatArray, float]:
    block, dual = guess
    return block.risk.conjugate(dual), block.matrix.rdot(dual), _spread(block, dual)


def _conjugate_of_gradient(scored: Scored) -> tuple[float, float]:
    dual = scored.dual
    conjugate = float(np.vdot(dual, scored.scores)) - scored.risk
    return conjugate, _spread(scored.block, dual)
