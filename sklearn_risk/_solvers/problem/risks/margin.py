"""Smooth losses of the margin."""

from dataclasses import dataclass

import numpy as np

from sklearn_risk._solvers.problem.risks.base import ScalarRisk
from sklearn_risk._solvers.problem.risks.curvature import Curvature, DiagonalCurvature
from sklearn_risk._typing import FloatArray
from sklearn_risk.losses import Loss
from sklearn_risk.losses._named import LN2

_LARGEST_EXPONENT = 700


@dataclass
class MarginRisk(ScalarRisk):
    loss: Loss

    def evaluate(self, scores: FloatArray) -> tuple[float, FloatArray]:
        margins = self.signs * scores
        gradient = self.weights * self.signs
        gradient *= self.loss.derivative(margins)
        # Far out, a user's formula may cancel to less than nothing.
        return float(self.weights @ np.maximum(self.loss(margins), 0)), gradient

    def curvature(self, scores: FloatArray) -> Curvature:
        second = self.loss.second_derivative(self.signs * scores)
        return DiagonalCurvature(self.weights * np.maximum(second, 0))

    def conjugate(self, dual: FloatArray) -> float:
        return float(self.weights @ self.loss.conjugate(self.slopes(dual)))


class LogisticRisk(MarginRisk):
    """The same for the logistic loss, from one exponential a row."""

    has_entropic_dual = True

    def evaluate(self, scores: FloatArray) -> tuple[float, FloatArray]:
        margins = self.signs * scores
        if margins.min(initial=0) < -_LARGEST_EXPONENT:
            return super().evaluate(scores)
        odds = np.exp(np.negative(margins, out=margins), out=margins)
        losses = np.log1p(odds)
        value = float(self.weights @ losses) / LN2
        odds /= np.add(odds, 1, out=losses)
        odds *= self.weights
        odds *= self.signs
        odds *= -1 / LN2
        return value, odds

    def curvature(self, scores: FloatArray) -> Curvature:
        odds = np.exp(-np.abs(scores))
        return DiagonalCurvature(odds / np.square(1 + odds) * self.weights / LN2)

    def conjugate(self, dual: FloatArray) -> float:
        p = self.slopes(dual)
        p *= -LN2 * (1 - 2.0**-52)  # Short of 1, whose term would be 0 times infinity.
        terms = np.log1p(-p)
        terms += p * (np.log(p + 1e-300) - terms)
        return float(self.weights @ terms) / LN2
