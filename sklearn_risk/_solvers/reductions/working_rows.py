"""A working set of rows, for a piecewise risk: those on or near its bend.

Rows on a flat piece are dropped, and those on a sloping one are merged into their
weighted means. By Jensen's inequality that lowers the risk everywhere, so a bound on
the small problem holds for the full one; and the two agree until a row changes sides.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sklearn_risk._data.matrix import DenseMatrix
from sklearn_risk._data.matrix.rows import Rows
from sklearn_risk._solvers import costs
from sklearn_risk._solvers.linalg.line_search import best_along
from sklearn_risk._solvers.methods.base import Method, Solve
from sklearn_risk._solvers.problem.block import Block, Scored, join_blocks
from sklearn_risk._solvers.problem.problem import Problem
from sklearn_risk._solvers.problem.risks.piecewise import has_corners, piecewise
from sklearn_risk._solvers.proof.duality import estimate_gap
from sklearn_risk._solvers.proof.progress import Estimate, Progress, Start
from sklearn_risk._solvers.reductions.base import Reduction
from sklearn_risk._typing import Array, FloatArray

_MAX_ROUNDS = 6
# In passes: beyond this for one factorisation, the method of multipliers does better.
_DEAR_SYSTEM = 60
# Distances are counted in bins: one for 0, then four to a factor of two.
_BINS = np.append(0, 2.0 ** (np.arange(-160, 41) / 4))
_LONGEST_STRETCH = 300
# For a smooth risk: the set's size over the number of rows that curve, and the share
# of all rows beyond which a set does not pay.
_MARGIN, _MOST_SHARE = 2.0, 0.45
# The gain, relative to the objective, down to which all rows are used; and below which
# the set has settled, so that it is worth solving to the end.
_ROUGH, _SETTLED = 0.05, 0.02


class Sided(NamedTuple):
    block: Block
    # -1 or 1 for a row that is far below or above its bend; 0 for one that is kept.
    sides: Array


def stretches(block: Block) -> FloatArray:
    """Return how many times less certain each row's score is than a typical one's.

    Long rows thus count as nearer, and a rare feature keeps as many rows as any other.
    """
    lengths = block.lengths
    sample = np.sort(lengths[:: len(lengths) // 200 + 1])
    typical = np.float64(sample[len(sample) // 2] if len(sample) else 1)
    return (lengths / typical).clip(1.0, _LONGEST_STRETCH)


def _distances(scored: Scored, unit: float) -> FloatArray:
    distances = piecewise(scored.block.risk).distances(scored.scores)
    return distances / (unit * stretches(scored.block))


def _histogram(scored: Scored, unit: float) -> Array:
    logs = 4 * np.log2(np.abs(_distances(scored, unit)) / _BINS[1])
    bins = np.ceil(logs.clip(0, len(_BINS) - 2)) + (logs > -np.inf)
    return np.bincount(np.nan_to_num(bins).astype(np.intp), minlength=len(_BINS))


def with_sides(scored: Scored, radius: float, unit: float) -> Sided:
    distances = _distances(scored, unit)
    sides = (distances > radius).view(np.int8) - (distances < -radius).view(np.int8)
    return Sided(scored.block, sides)


class Distances:
    """How many rows lie within each distance of their bends."""

    def __init__(self, scored: Rows[Scored], unit: float) -> None:
        self.counts = np.cumsum(scored.sum(_histogram, unit))

    def count(self, radius: float) -> int:
        return int(self.counts[np.searchsorted(_BINS[:-1], radius)])

    def radius(self, count: float) -> float:
        """Return the least distance that takes in at least `count` rows."""
        position = np.searchsorted(self.counts, count)
        return float(_BINS[position]) if position < len(_BINS) - 1 else np.inf


def is_affordable(n_rows: int, problem: Problem) -> bool:
    """Tell whether an exact method should take on so many of the rows."""
    layout, most = problem.layout, np.inf
    few = costs.on_rows(layout, n_rows)
    if layout.is_sparse and problem.is_ridge and few.n_rows > layout.n_columns:
        most = _DEAR_SYSTEM * costs.one_pass(layout)
    return few.n_rows <= costs.most_rows(layout) and costs.direct_system(few) < most


class NearRows(Reduction):
    def __init__(self, problem: Problem, sided: Rows[Sided]) -> None:
        blocks, sums, totals = sided.sum(_summarise)
        risk, matrix = blocks[0].risk, blocks[0].matrix
        if (used := totals[0] > 0).any():
            weights, *fields = totals[:, used]
            means = sums[used, : matrix.n_features] / weights[:, None]
            columns = weights, *(fields / weights)
            merged = dict(zip(risk.by_row(), columns, strict=True))
            merged["signs"] = np.sign(merged["signs"])
            matrix, risk = DenseMatrix(means, matrix.intercept), replace(risk, **merged)
            blocks = [*blocks, Block(matrix, risk, np.ones(len(weights), np.float32))]
        super().__init__(problem.on_block(join_blocks(blocks)))
        self.sided = sided

    def lift_model(self, inner: Progress, outer: Progress) -> None:
        """Also take into `sided` the rows that have changed sides."""
        checked = self.sided.map(_checked, inner.theta)
        risk, self.n_crossed = checked.sum(_risk_and_crossings)
        outer.offer(inner.theta, risk + outer.problem.penalty(inner.theta))
        self.sided = checked.map(_new_sides)


def finish_on_near_rows(
    progress: Progress,
    sided: Rows[Sided],
    theta: FloatArray,
    gradient: FloatArray | None,
    solve: Solve,
) -> None:
    """Solve exactly on the rows kept, adding those that cross while they are few."""
    problem = progress.problem
    for _ in range(_MAX_ROUNDS):
        near = NearRows(problem, sided)
        small, n_rows = near.problem, near.problem.layout.n_rows
        if not n_rows:
            return
        small.memory.gradient = gradient
        # What the rows that are kept can still gain.
        risk = piecewise(small.block.risk)
        gains = np.abs(risk.residuals(small.block.matrix.dot(theta))) * risk.weights
        distance = float(np.median(gains)) * n_rows / 2 * min(risk.high - risk.low, 2)
        distance = distance or small.objective(theta)
        inner = near.solve(progress, solve, start=theta, distance=distance)
        most = min(costs.most_rows(problem.layout), 3 * n_rows)
        if progress.done or not n_rows < n_rows + near.n_crossed <= most:
            return
        sided = near.sided
        if progress.is_warm and problem.is_ridge:
            theta = inner.theta  # Pivoting goes on from the rows on their kinks.


def _applies(problem: Problem) -> bool:
    return has_corners(problem.kind)


def _run_exactly(progress: Progress, solve: Solve) -> None:
    problem, point = progress.problem, progress.point
    cheap = costs.cheap_rows(problem.layout, problem.rows.in_memory)
    distances = Distances(point.scored, problem.unit)
    radius = distances.radius(1.5 * (problem.memory.n_on_kinks or cheap) + 50)
    if is_affordable(distances.count(radius), problem):
        sided = point.scored.map(with_sides, radius, problem.unit)
        finish_on_near_rows(progress, sided, point.theta, None, solve)


def _run_with_line_search(progress: Progress, solve: Solve) -> None:
    """Use each set's solution as a direction, so that a poor set does no harm."""
    problem, gain = progress.problem, 0.0
    layout, unit = problem.layout, problem.unit
    for n_rounds in range(2 * _MAX_ROUNDS):
        point = progress.point
        distances = Distances(point.scored, unit)
        radius = distances.radius(_MARGIN * distances.count(0) + 2 * layout.n_columns)
        if distances.count(radius) > _MOST_SHARE * layout.n_rows:
            if n_rounds or problem.is_rounded:
                return
            solve(inner := progress.on(problem, point.theta, _ROUGH, Start))
            progress.offer_point(inner.point)
            gain = _ROUGH
            continue
        small = NearRows(problem, point.scored.map(with_sides, radius, unit)).problem
        is_settled = gain <= _SETTLED
        kind = Estimate if is_settled and not problem.is_rounded else Start
        tol = progress.tol / 2 if is_settled else _SETTLED / 10
        solve(inner := progress.on(small, point.theta, tol, kind, is_warm=True))
        moved = best_along(problem, point, inner.theta - point.theta, 1.0) or point
        progress.offer_point(moved)
        gain = 1 - moved.objective / point.objective
        if problem.is_rounded:
            # If few rows have crossed, the two problems agree and the work stands.
            left = abs(moved.objective - inner.objective)
        else:
            left = estimate_gap(problem, moved)
        if progress.wants_proof(left, gain * point.objective):
            progress.certify_point(moved)
        if progress.done or (moved is point and is_settled):
            return


def _summarise(sided: Sided) -> tuple[list[Block], FloatArray, FloatArray]:
    """Return the rows kept; and each group's weighted sums of rows and fields."""
    block, sides = sided
    risk, rises = piecewise(block.risk), piecewise(block.risk).signs > 0
    sloping = [side for side, slope in ((-1, risk.low), (1, risk.high)) if slope]
    groups = [
        risk.weights * ((sides == s) & r) for s in sloping for r in (rises, ~rises)
    ]
    _, *fields = risk.by_row().values()
    totals = np.array([[w.sum(), *(w @ field for field in fields)] for w in groups])
    nothing = np.zeros(block.matrix.n_columns)
    sums = [block.matrix.rdot(w) if w.any() else nothing for w in groups]
    return [block.take_rows(np.flatnonzero(sides == 0))], np.array(sums), totals.T


def _checked(sided: Sided, theta: FloatArray) -> tuple[Sided, float, int]:
    block, sides = sided
    scores = block.matrix.dot(theta)
    stayed = piecewise(block.risk).distances(scores) * sides >= 0
    n_crossed = len(stayed) - int(np.count_nonzero(stayed))
    return Sided(block, sides * stayed), block.risk.evaluate(scores)[0], n_crossed


def _new_sides(checked: tuple[Sided, float, int]) -> Sided:
    return checked[0]


def _risk_and_crossings(checked: tuple[Sided, float, int]) -> tuple[float, int]:
    return checked[1:]


NEAR_ROWS = Method("rows near their kinks", _applies, _run_exactly)
CURVED_ROWS = Method(
    "rows that curve",
    lambda problem: _applies(problem) and not problem.kind.is_kinked,
    _run_with_line_search,
)
