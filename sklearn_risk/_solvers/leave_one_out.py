"""Each row's score had it been left out, to within one Newton step."""

import numpy as np

from sklearn_risk._data.matrix.base import Matrix
from sklearn_risk._data.slices import row_slices
from sklearn_risk._solvers import costs
from sklearn_risk._solvers.linalg import Cholesky, Operator
from sklearn_risk._solvers.penalty import ElasticNet, Penalty, PowerNorm
from sklearn_risk._solvers.problem import Problem
from sklearn_risk._solvers.row_system import RowFactor, RowSystem
from sklearn_risk._typing import FloatArray

_CHUNK_ROWS = 2048


def left_out_scores(problem: Problem, theta: FloatArray) -> FloatArray:
    """Return the scores; theta minimises a smooth risk with one score a row."""
    penalty = problem.penalty
    is_quadratic = isinstance(penalty, ElasticNet) and penalty.is_smooth
    active = np.flatnonzero((theta != 0) | penalty.free | is_quadratic)
    problem, theta = problem.on_columns(active), theta[active]
    assert problem.whole
    matrix, risk = problem.whole.matrix, problem.whole.risk
    scores = matrix.dot(theta)
    if not active.size:
        return scores
    dual, curvature = risk.evaluate(scores)[1], risk.curvature(scores)
    slope, diagonal, coupling = _derivatives(problem.penalty, theta)
    if min(matrix.n_rows, matrix.n_columns) > costs.MAX_ORDER:
        raise ValueError(
            f"cv='alo' needs at most {costs.MAX_ORDER} rows or active features; got "
            f"{matrix.n_rows} and {matrix.n_features}. Use k-fold, such as cv=5."
        )
    solve: Operator
    if matrix.n_rows < np.count_nonzero(diagonal):
        system = RowSystem(matrix, diagonal, problem.layout.mean_square)
        solve = by_rows = RowFactor(system, curvature)
        leverages = by_rows.leverages()
    else:
        solve = factor = Cholesky(curvature.hessian(matrix), diagonal)
        leverages = _leverages(matrix, factor)
    # Without a row, the others' weights grow, as if the penalty were weaker.
    relief = solve(slope)
    if coupling is not None:
        response = solve(coupling)
        gain = 1 / max(1 - float(coupling @ response), 1e-12)
        leverages += gain * matrix.dot(response) ** 2
        relief += gain * (coupling @ relief) * response
    pull = dual * leverages + risk.weights * matrix.dot(relief)
    return scores + pull / np.maximum(1 - curvature.weights * leverages, 1e-6)


def _leverages(matrix: Matrix, factor: Cholesky) -> FloatArray:
    inverse = factor.solve_columns(np.eye(matrix.n_columns))
    chunks = (
        matrix.take_rows(rows).toarray()
        for rows in row_slices(matrix.n_rows, 1, _CHUNK_ROWS)
    )
    return np.concatenate([np.einsum("ij,ij->i", X @ inverse, X) for X in chunks])


def _derivatives(
    penalty: Penalty, theta: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray | None]:
    """Return the gradient, and d and c such that the Hessian is ``diag(d) - c c'``."""
    if isinstance(penalty, ElasticNet):
        return penalty.l1 * np.sign(theta) + penalty.l2 * theta, penalty.l2, None
    p, is_norm = penalty.p, isinstance(penalty, PowerNorm)
    norm = (penalty(theta) or 1.0) if is_norm else 1.0
    size = np.maximum(np.abs(penalty.scale * theta) / norm, 1e-100)
    slope = penalty.scale * np.sign(theta) * size ** (p - 1)
    diagonal = (p - 1) * penalty.scale**2 * size ** (p - 2) / norm
    return slope, diagonal, slope * np.sqrt((p - 1) / norm) if is_norm else None
