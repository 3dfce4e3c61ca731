"""The method of multipliers: round the kinks off over a band that shrinks.

It solves a kinked or nearly kinked risk with any penalty that has a proximal step, in
memory or on a cluster, and is chosen when there are many rows. Once few of them are
left in the band, an exact method finishes on those. While that is in prospect each
parabola stays centred on its kink; if many rows are tied there, it follows their duals.
"""

from dataclasses import replace

import numpy as np

from sklearn_risk._data.matrix.rows import Rows
from sklearn_risk._solvers import costs
from sklearn_risk._solvers.methods.base import Method, Solve
from sklearn_risk._solvers.problem.block import Block, Scored
from sklearn_risk._solvers.problem.problem import Memory, Point, Problem
from sklearn_risk._solvers.problem.risks.piecewise import (
    RoundedRisk,
    has_corners,
    piecewise,
)
from sklearn_risk._solvers.proof.duality import Guess
from sklearn_risk._solvers.proof.progress import Progress, Start
from sklearn_risk._solvers.reductions.sample import least_sample, sampled
from sklearn_risk._solvers.reductions.working_rows import (
    Distances,
    Sided,
    finish_on_near_rows,
    is_affordable,
    stretches,
    with_sides,
)
from sklearn_risk._typing import FloatArray

_SHRINK, _ANCHORED_SHRINK = 4, 3
# From a relative gap, the band that Newton's method can cope with in a few steps.
_BAND_A_GAP = 30
# No round is solved more roughly than to this share of the objective.
_ROUGH = 0.01
# If a narrower band keeps this share of the rows, they are tied on their kinks.
_TIED = 0.6
_NARROWEST, _FINEST = 1e-12, 1e-20


def _applies(problem: Problem) -> bool:
    is_sharp = has_corners(problem.kind) and not problem.is_rounded
    return is_sharp and problem.penalty.has_prox


def _run(progress: Progress, solve: Solve) -> None:
    problem = progress.problem
    point, enough = None, _ROUGH / 10
    duals = progress.dual and progress.dual.guess
    gap = progress.gap / progress.objective
    if duals and gap < _ROUGH:
        # Another method has all but found the multipliers.
        band, enough = _BAND_A_GAP * gap * problem.unit, gap / 10
        rounded = _on_rows(problem, duals.map(_anchored, band))
        point = _settle(rounded, progress, solve, progress.theta, enough)
    else:
        point, band = _shrink_band(problem, progress, solve)
    while point is not None:
        risk, slackness = point.scored.sum(_risk_and_slackness)
        objective = progress.offer(point.theta, risk + problem.penalty(point.theta))
        dual = progress.certify(duals := point.scored.map(_guess))
        progress.step(MULTIPLIERS.name)
        if progress.done or band < _NARROWEST * problem.unit or enough < _FINEST:
            return
        # The gap is the multipliers' error, plus that of the round's own solution.
        if objective - (dual.value(problem) if dual else 0.0) > 3 * slackness:
            enough /= 10
        else:
            band /= _ANCHORED_SHRINK
        enough = min(enough, max(0.1 * slackness / objective, 0.01 * progress.tol))
        rounded = _on_rows(problem, duals.map(_anchored, band))
        point = _settle(rounded, progress, solve, point.theta, enough)


def _shrink_band(
    problem: Problem, progress: Progress, solve: Solve
) -> tuple[Point | None, float]:
    """Go on until the fit is done, or give the point and band where rows are tied."""
    layout, unit = problem.layout, problem.unit
    problem = replace(problem, rows=problem.rows.map(_with_lengths))
    has_pieces = bool(problem.penalty.pieces)
    can_finish = has_pieces and is_affordable(2 * layout.n_columns, problem)
    few = costs.cheap_rows(layout, problem.rows.in_memory)
    theta, band = _first_band(problem, progress, solve)
    n_before, before = 2.0 * layout.n_rows * band / unit, None
    while True:
        enough = _ROUGH * min(band / unit * n_before / layout.n_rows / _SHRINK, 1)
        point = _settle(_rounded(problem, band), progress, solve, theta, enough)
        theta, distances = point.theta, Distances(point.scored, unit)
        n_band, n_active = distances.count(0), int(np.count_nonzero(theta))
        is_tied = n_band > _TIED * n_before and before is not None and band < unit / 20
        is_thin = n_band <= max(few, 3 * n_active) and band < unit
        if can_finish and (is_tied or is_thin):
            radius = distances.radius(1.2 * n_band + max(n_active, 50))
            if can_finish := is_affordable(distances.count(radius), problem):
                sharp = point.scored.map(_sharp_with_sides, radius, unit)
                finish_on_near_rows(progress, sharp, theta, point.gradient, solve)
                del sharp
        if progress.converged:
            return None, band
        if is_tied or not can_finish or progress.done or band < _NARROWEST * unit:
            return point, band
        del point  # It holds several numbers a row.
        # The solution is piecewise linear in the band.
        drift = 0.0 if before is None else (theta - before) * (theta != 0) / _SHRINK
        before, n_before, band = theta, max(n_band, 1), band / _SHRINK
        theta = problem.penalty.project(theta + drift)


def _settle(
    rounded: Problem, progress: Progress, solve: Solve, theta: FloatArray, enough: float
) -> Point:
    solve(inner := progress.on(rounded, theta, enough, Start, is_warm=True))
    return inner.point


MULTIPLIERS = Method("method of multipliers", _applies, _run)


def _first_band(
    problem: Problem, progress: Progress, solve: Solve
) -> tuple[FloatArray, float]:
    band = problem.unit
    if progress.is_warm and not problem.memory.forecast:
        band = problem.memory.shared.band or band
    if progress.is_warm or progress.bound > 0.9 * progress.objective:
        return progress.theta, band / _SHRINK
    # From zero every hinge is within the band, so the first step is least squares.
    theta = problem.penalty.project(np.zeros_like(progress.theta))
    if sample := sampled(problem):
        # A sample can follow the band down while that still holds enough of its rows.
        spare = sample.layout.n_rows / least_sample(problem)
        for n_shrinks in range(2 + (spare > _SHRINK) + (spare > _SHRINK**2)):
            band = problem.unit / _SHRINK**n_shrinks
            rounded = _rounded(sample, band)
            theta = _settle(rounded, progress, solve, theta, _ROUGH).theta
    return theta, band


def _with_lengths(block: Block) -> Block:
    return block._replace(known_lengths=block.lengths)


def _rounded(problem: Problem, band: float) -> Problem:
    return _on_rows(problem, problem.rows.map(_round, band, problem.unit))


def _on_rows(problem: Problem, rounded: Rows[Block]) -> Problem:
    kind = piecewise(problem.kind).rounded(problem.kind.weights, 0.0)
    return replace(problem, rows=rounded, kind=kind, memory=Memory())


def _round(block: Block, band: float, unit: float) -> Block:
    risk, bands = piecewise(block.risk), np.minimum(band * stretches(block), unit)
    middle = (max(risk.low, -2) + min(risk.high, 2)) / 2
    return block._replace(risk=risk.rounded(bands, middle))


def _sharp(block: Block) -> Block:
    assert isinstance(block.risk, RoundedRisk)
    return block._replace(risk=block.risk.sharp())


def _anchored(guess: Guess, band: float) -> Block:
    block, risk = guess.block, piecewise(guess.block.risk)
    bands = np.full(len(guess.dual), band)
    return block._replace(risk=risk.rounded(bands, risk.slopes(guess.dual)))


def _risk_and_slackness(scored: Scored) -> tuple[float, float]:
    """Return the sharp risk, and how far the multipliers miss Fenchel's equality."""
    risk, dual = _sharp(scored.block).risk, scored.dual
    value = risk.evaluate(scored.scores)[0]
    return value, value + risk.conjugate(dual) - float(dual @ scored.scores)


def _guess(scored: Scored) -> Guess:
    return Guess(_sharp(scored.block), scored.dual)


def _sharp_with_sides(scored: Scored, radius: float, unit: float) -> Sided:
    block, sides = with_sides(scored, radius, unit)
    return Sided(_sharp(block), sides)
