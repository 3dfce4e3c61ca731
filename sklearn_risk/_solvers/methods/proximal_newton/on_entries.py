"""Minimising a quadratic model of the multinomial risk plus a penalty in pieces.

Each class needs few of the columns, so this works on entries: pairs of a class and a
column. Import this module only on need, as it loads numba.
"""

import numpy as np

from sklearn_risk._data.compiled import compressed
from sklearn_risk._data.matrix import Matrix
from sklearn_risk._solvers.methods.proximal_newton.kernels import softmax_sweep
from sklearn_risk._solvers.problem.penalties.base import Pieces
from sklearn_risk._solvers.problem.risks.curvature import SoftmaxCurvature
from sklearn_risk._typing import FloatArray

# Zeros whose gradient is below this share of their threshold stay zero for a step.
_FAR_FROM_ENTERING = 0.8
_SWEEPS = 30


class EntryDescent:
    """Coordinate descent on one matrix, for one model after another."""

    def __init__(self, matrix: Matrix, pieces: Pieces) -> None:
        columns = matrix.by_column(np.arange(matrix.n_features))
        self.arrays, self.table = compressed(columns), np.array(pieces)
        self.d = matrix.n_features

    def minimise(
        self,
        curvature: SoftmaxCurvature,
        gradient: FloatArray,
        theta: FloatArray,
        accuracy: float,
        damping: FloatArray | float = 0.0,
    ) -> tuple[FloatArray, bool]:
        """Return the minimiser, and whether it fell short."""
        d, weights, proba = self.d, curvature.weights, curvature.proba
        is_near = np.abs(gradient) >= _FAR_FROM_ENTERING * self.table[0]
        classes, columns = entries = (is_near | (theta != 0))[:, :d].nonzero()
        starts = classes.searchsorted(np.arange(len(theta) + 1))
        terms = np.array([gradient[entries], *np.zeros((2, len(columns)))])
        x, intercepts = theta[entries], np.outer([1, 0], gradient[:, d:])
        rows = weights * proba + damping, np.sqrt(weights) * proba
        model = *self.arrays, *rows, columns.copy(), starts, terms, self.table
        state = x, intercepts, np.zeros(proba.shape), np.zeros(len(weights))
        goal = accuracy**2 * softmax_sweep(*model, *state)
        is_short = all(softmax_sweep(*model, *state) > goal for _ in range(_SWEEPS))
        target = theta.copy()
        target[entries] = x
        target[:, d:] += intercepts[1].reshape(len(theta), -1)
        return target, is_short
