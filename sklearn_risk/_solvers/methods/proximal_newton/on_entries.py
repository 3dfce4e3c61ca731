"""Minimising a quadratic model of the multinomial risk plus a penalty in pieces.

Each class needs few of the columns, so this works on entries: pairs of a class and a
column. Import this module only on need, as it loads numba.
"""

from functools import partial

import numpy as np
from scipy import sparse

from sklearn_risk._data.compiled import compressed
from sklearn_risk._data.matrix import Matrix
from sklearn_risk._solvers.methods.proximal_newton.kernels import softmax_sweeps
from sklearn_risk._solvers.problem.penalties.base import Pieces
from sklearn_risk._solvers.problem.risks.curvature import SoftmaxCurvature
from sklearn_risk._typing import FloatArray

# Zeros whose gradient is below this share of their threshold stay zero for a step.
_FAR_FROM_ENTERING = 0.8
_SWEEPS = 101


class EntryDescent:
    """Coordinate descent on one matrix, for one model after another."""

    def __init__(self, matrix: Matrix, pieces: Pieces) -> None:
        columns = matrix.by_column(np.arange(matrix.n_features))
        ones = np.ones((int(matrix.intercept), matrix.n_rows))
        if matrix.is_sparse:
            columns = sparse.vstack([columns, sparse.csr_array(ones)], "csr")
        else:
            columns = np.vstack([columns, ones])
        self.arrays, self.table = compressed(columns), np.array(pieces)

    def minimise(
        self,
        curvature: SoftmaxCurvature,
        gradient: FloatArray,
        theta: FloatArray,
        accuracy: float,
        damping: FloatArray | float = 0.0,
    ) -> tuple[FloatArray, bool]:
        """Return the minimiser, and whether it fell short."""
        is_near = np.abs(gradient) >= _FAR_FROM_ENTERING * self.table[0]
        may_move = is_near | (theta != 0)
        entries, x = np.array(may_move.nonzero()), theta[may_move]
        terms = np.array([gradient[may_move], np.zeros(len(x))])
        weights, proba = curvature.weights, curvature.proba
        model = weights * proba + damping, np.sqrt(weights) * proba, entries, terms
        state = x, np.zeros(proba.shape), np.zeros(len(weights))
        sweep = partial(softmax_sweeps, *self.arrays, *model, self.table, *state)
        goal = accuracy**2 * sweep(0.0, 1)
        is_short = sweep(goal, _SWEEPS) > goal
        target = theta.copy()
        target[may_move] = x
        return target, is_short
