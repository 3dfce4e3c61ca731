"""A start for many targets on a large dense X, from one descent that serves them all.

Reading such an X takes longer than multiplying it by a few vectors, so targets that
share each pass pay for it once. A kink is rounded off, and is left to its own target.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sklearn_risk._data.matrix.rows import LocalRows
from sklearn_risk._solvers import costs
from sklearn_risk._solvers.methods.newton.descent import NEWTON
from sklearn_risk._solvers.problem.block import Block
from sklearn_risk._solvers.problem.problem import Problem
from sklearn_risk._solvers.problem.risks.piecewise import (
    PiecewiseRisk,
    has_corners,
    piecewise,
)
from sklearn_risk._solvers.problem.targets import BinaryTarget, Target
from sklearn_risk._solvers.proof.progress import Budget, Estimate, Progress, Start
from sklearn_risk._solvers.reductions.design import Design
from sklearn_risk._typing import FloatArray

# X must be far beyond the cache.
_LEAST_SIZE = 2**23
# So many targets at a time: more would gain nothing on a pass, and take memory.
_GROUP = 13
# The bands of a rounded hinge, each with the relative gain at which to leave it.
_BANDS = (1.0, 0.05), (0.25, 0.002)


def pays(design: Design, targets: Sequence[Target], alpha: float) -> bool:
    layout, kind = design.layout, targets[0].kind
    is_large = layout.size >= _LEAST_SIZE and 10 * layout.n_columns < layout.n_rows
    if not (is_large and design.samples.in_memory and costs.has_long_rows(layout)):
        return False
    if design.penalty.quadratic is None or design.free.any() or not has_corners(kind):
        return False
    difficulty = costs.difficulty(layout, design.penalty_at(alpha))
    if len(targets) < 3 or costs.suits_dense_ascent(layout, kind, difficulty):
        return False
    return all(isinstance(target, BinaryTarget) for target in targets)


def joint_start(
    design: Design, targets: Sequence[Target], alpha: float, tol: float, budget: Budget
) -> FloatArray:
    """Return a row of theta for each target."""
    most = min(max(costs.most_class_sketches(design.layout), 3), _GROUP)
    if len(targets) > most:
        halves = targets[: len(targets) // 2], targets[len(targets) // 2 :]
        return np.vstack([joint_start(design, h, alpha, tol, budget) for h in halves])
    budget = replace(budget)
    (sample,) = design.samples.collect()
    kind = piecewise(targets[0].kind)
    signs = np.array([piecewise(target.block(sample).risk).signs for target in targets])
    risk = replace(kind, weights=sample.weights, signs=signs, positions=signs)
    theta = np.zeros((len(targets), design.layout.n_columns))

    def descend(risk: PiecewiseRisk, kind: type[Progress], tol: float) -> FloatArray:
        rows = LocalRows(Block(sample.matrix, risk, sample.lengths).cut())
        problem = Problem(rows, design.layout, risk, design.penalty_at(alpha), 1.0)
        NEWTON.run(progress := kind(problem, theta, tol, budget, 0.0), lambda _: None)
        return progress.theta

    if not kind.is_kinked:
        # The easiest target has a small share of the objective, and needs its own gap.
        return descend(risk, Estimate, tol / 20)
    for band, gain in _BANDS:
        rounded = replace(risk, positions=signs * (1 + band), softness=2 * band)
        theta = descend(rounded, Start, gain)
    design.shared.band = band
    return theta
