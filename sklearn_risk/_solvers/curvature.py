"""The second derivative of a risk in the scores of one block of rows."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from sklearn_risk._data.matrix.base import Matrix
from sklearn_risk._typing import FloatArray


class DiagonalCurvature(NamedTuple):
    """One number a row."""

    weights: FloatArray

    def apply(self, scores: FloatArray) -> FloatArray:
        return self.weights * scores

    def mean_diagonal(self) -> FloatArray:
        """Return one number a row that stands for its curvature."""
        return self.weights

    def hessian(self, matrix: Matrix) -> FloatArray:
        """Return the Hessian in theta."""
        return matrix.gram(self.weights)


class SoftmaxCurvature(NamedTuple):
    """``weight * (diag(p) - p p')`` for each row, with p its class probabilities."""

    weights: FloatArray
    proba: FloatArray

    def apply(self, scores: FloatArray) -> FloatArray:
        return self.weights * self.proba * (scores - (self.proba * scores).sum(0))

    def mean_diagonal(self) -> FloatArray:
        spread = (self.proba * (1 - self.proba)).sum(0)
        return self.weights * spread / (len(self.proba) - 1)

    def factors(self) -> tuple[FloatArray, FloatArray]:
        """Return (K, n) arrays h and c; a row's curvature is ``diag(h) - c c'``."""
        return self.weights * self.proba, np.sqrt(self.weights) * self.proba

    def hessian(self, matrix: Matrix) -> FloatArray:
        """Sum over pairs of classes, so that nothing cancels."""
        K, weighted = len(self.proba), self.weights * self.proba
        m = matrix.n_columns
        hessian = np.zeros((K, m, K, m))
        for a, b in combinations(range(K), 2):
            pair = matrix.gram(weighted[a] * self.proba[b])
            hessian[a, :, b] = hessian[b, :, a] = -pair
            hessian[a, :, a] += pair
            hessian[b, :, b] += pair
        return hessian.reshape(K * m, K * m)


Curvature = DiagonalCurvature | SoftmaxCurvature
