"""The exact solution for a kinked risk, once it is known which rows sit on the kink."""

import numpy as np

from sklearn_risk._data.matrix.rows import LocalRows
from sklearn_risk._solvers.curvature import DiagonalCurvature
from sklearn_risk._solvers.hessian import Curved, Hessian
from sklearn_risk._solvers.newton_systems import NewtonSystems
from sklearn_risk._solvers.penalty import ElasticNet
from sklearn_risk._solvers.problem import Problem
from sklearn_risk._solvers.risks import KinkedRisk
from sklearn_risk._typing import Array, FloatArray

# How much stiffer the constraints are than the duals are large.
_STIFFNESS = 1e6
_REFINEMENTS = 3


def solve_on_kinks(
    problem: Problem, theta: FloatArray, dual: FloatArray, on_kink: Array
) -> list[tuple[FloatArray, FloatArray]]:
    """Return a primal and dual point, in a list that is empty if the guess is wrong.

    Holding those rows on their kinks, the others on their sides and theta to its
    signs leaves a quadratic with equality constraints. The method of multipliers
    solves it from one factorisation, also when constraints are redundant.
    """
    block, penalty = problem.whole, problem.penalty
    assert block and isinstance(penalty, ElasticNet)
    risk = block.risk
    assert isinstance(risk, KinkedRisk)
    low, high = risk.box()
    dual = np.where(on_kink, dual, np.where(dual - low < high - dual, low, high))
    rows = np.flatnonzero(on_kink)
    columns = np.flatnonzero((theta != 0) | (penalty.l1 == 0))
    slope = block.matrix.rdot(dual) + penalty.l1 * np.sign(theta) + penalty.l2 * theta
    if not (rows.size and columns.size):
        return [
            (
                theta - slope / np.where(penalty.l2 * (theta != 0), penalty.l2, np.inf),
                dual,
            )
        ]

    held = problem.on_block(block.take_rows(rows)).on_columns(columns)
    assert held.whole
    matrix, kinks = held.whole.matrix, risk.kinks[rows]
    x, g, slope, l2 = theta[columns], dual[rows], slope[columns], penalty.l2[columns]
    size = np.abs(g).sum() / (np.abs(kinks).mean() + np.abs(risk.kinks).mean())
    if not 0 < size < np.inf:
        return []
    stiffness = risk.weights[rows] * (_STIFFNESS * size / risk.weights[rows].sum())
    curved = LocalRows([Curved(held.whole, DiagonalCurvature(stiffness))])
    systems = NewtonSystems(held.layout, 1, curved)
    if systems.passes == np.inf:
        return []
    solve = systems.factor(Hessian(curved, held.layout), l2)
    for _ in range(_REFINEMENTS):
        residuals = matrix.dot(x) - kinks
        step = -solve(slope + matrix.rdot(stiffness * residuals))
        change = stiffness * (residuals + matrix.dot(step))
        x, g = x + step, g + change
        slope = slope + l2 * step + matrix.rdot(change)
    slack = 1e-6 * risk.weights[rows]
    if not ((g >= low[rows] - slack) & (g <= high[rows] + slack)).all():
        return []
    theta = np.zeros_like(theta)
    theta[columns], dual[rows] = x, g
    return [(theta, dual)]
