"""Solving for a kinked risk on the few rows that lie near their kinks.

The other rows are merged, by side and by class, into their weighted means. By
Jensen's inequality that lowers the risk everywhere, so a bound on the small problem
holds for the full one; and the two agree as long as no merged row changes sides.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sklearn_risk._data.matrix.base import DenseMatrix
from sklearn_risk._data.matrix.rows import Rows
from sklearn_risk._solvers.column_sets import can_pivot, solve_in_memory
from sklearn_risk._solvers.problem import Block, Point, Problem, Scored, join_blocks
from sklearn_risk._solvers.progress import Progress
from sklearn_risk._solvers.risks import KinkedRisk
from sklearn_risk._typing import Array, FloatArray

_MAX_ROUNDS = 6
# Distances to the kinks are counted in bins, four to a factor of two.
_BINS = 2.0 ** (np.arange(-80, 81) / 4)


class _Sided(NamedTuple):
    block: Block
    # -1 or 1 for a merged row, by the side of its kink; 0 for a row that is kept.
    sides: Array


class Nearness:
    """How many rows lie within each multiple of their bands, at a rounded point."""

    def __init__(self, point: Point) -> None:
        self.counts = np.cumsum(point.scored.sum(_histogram))

    def count(self, reach: float) -> int:
        return int(self.counts[np.searchsorted(_BINS[:-1], reach)])

    def reach(self, count: float) -> float:
        """Return the least multiple that takes in at least `count` rows."""
        position = np.searchsorted(self.counts, count)
        return float(_BINS[position]) if position < len(_BINS) - 1 else np.inf


def solve_on_rows(
    problem: Problem, progress: Progress, point: Point, reach: float, max_rows: float
) -> None:
    """Keep the rows within `reach` bands; add those that cross, up to `max_rows`."""
    sided, theta = point.scored.map(_sided, reach), point.theta
    for _ in range(_MAX_ROUNDS):
        small = problem.on_block(_merge(sided))
        inner = progress.on(small, theta, progress.tol / 2)
        assert small.whole
        inner.offer(theta)
        inner.is_warm = progress.is_warm
        gap = _risk_near_kinks(small.whole, theta) or inner.objective
        solve_in_memory(small, inner, theta, gap, point.gradient)
        checked = sided.map(_checked, inner.theta)
        risk, n_kept = checked.sum(_risk_and_count)
        progress.offer(inner.theta, risk + problem.penalty(inner.theta))
        progress.offer_dual(inner.dual)
        n_before = small.layout.n_rows
        if progress.done or not n_before - 4 < n_kept <= min(max_rows, 3 * n_before):
            return
        if risk <= (inner.objective - problem.penalty(inner.theta)) * (1 + 1e-14):
            return
        sided = checked.map(_first)
        if can_pivot(small, inner):
            theta = inner.theta  # Its rows are already on their kinks.


def rounded(block: Block, band: float, widest: float) -> Block:
    """Return the block with its kinks rounded off over this band, or more.

    A row's score is the less certain the longer the row, so long rows get wider bands.
    A rare feature then has as many rows in the band as any other.
    """
    assert isinstance(block.risk, KinkedRisk)
    lengths = block.lengths
    sample = np.sort(lengths[:: len(lengths) // 200 + 1])
    typical = sample[len(sample) // 2] if len(sample) else 1
    bands = (lengths * np.float64(band / typical)).clip(band, max(band, widest))
    return block._replace(risk=replace(block.risk, band=bands))


def _residuals(block: Block, scores: FloatArray) -> FloatArray:
    assert isinstance(block.risk, KinkedRisk)
    return scores - block.risk.kinks


def _risk_near_kinks(block: Block, theta: FloatArray) -> float:
    """Return about how much the rows that are kept can still gain."""
    distances = np.abs(_residuals(block, block.matrix.dot(theta)))
    return float(np.median(distances * block.risk.weights)) * len(distances) / 2


def _in_bands(scored: Scored) -> FloatArray:
    risk = scored.block.risk
    assert isinstance(risk, KinkedRisk) and risk.band is not None
    return (scored.scores - risk.kinks) / risk.band


def _histogram(scored: Scored) -> Array:
    distances = np.clip(np.abs(_in_bands(scored)), _BINS[0], _BINS[-1])
    bins = np.ceil(4 * np.log2(distances / _BINS[0]))
    return np.bincount(bins.astype(np.intp), minlength=len(_BINS))


def _sided(scored: Scored, reach: float) -> _Sided:
    residuals, block = _in_bands(scored), scored.block
    assert isinstance(block.risk, KinkedRisk)
    sides = (residuals > reach).view(np.int8) - (residuals < -reach).view(np.int8)
    return _Sided(block._replace(risk=replace(block.risk, band=None)), sides)


def _checked(sided: _Sided, theta: FloatArray) -> tuple[_Sided, float]:
    block, sides = sided
    scores = block.matrix.dot(theta)
    stayed = _residuals(block, scores) * sides >= 0
    return _Sided(block, sides * stayed), block.risk.evaluate(scores)[0]


def _first(checked: tuple[_Sided, float]) -> _Sided:
    return checked[0]


def _risk_and_count(checked: tuple[_Sided, float]) -> tuple[float, int]:
    return checked[1], int(np.count_nonzero(checked[0].sides == 0))


def _summarise(sided: _Sided) -> tuple[list[Block], FloatArray, FloatArray]:
    """Return the rows kept; and for each group its sum of rows, and of risk terms."""
    block, sides = sided
    risk = block.risk
    assert isinstance(risk, KinkedRisk)
    falls = risk.low < 0
    members = np.array([(sides == s) & f for s in (-1, 1) for f in (falls, ~falls)])
    weights = members * risk.weights
    terms = np.array([weights.sum(1), members @ risk.low, weights @ risk.kinks])
    kept = block.take_rows(np.flatnonzero(sides == 0))
    return [kept], block.matrix.rdot(weights), terms


def _merge(sided: Rows) -> Block:
    blocks, sums, terms = sided.sum(_summarise)
    used = terms[0] > 0
    weights, low, kinks = terms[:, used]
    first = blocks[0].matrix
    means = sums[used, : first.n_features] / weights[:, None]
    merged = Block(
        DenseMatrix(means, first.intercept),
        KinkedRisk(weights, np.maximum(low, -weights), kinks / weights),
    )
    return join_blocks([*blocks, merged])
