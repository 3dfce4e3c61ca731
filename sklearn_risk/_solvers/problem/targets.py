"""What is to be predicted: each target turns a sample into a risk."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sklearn_risk._data.matrix import Matrix
from sklearn_risk._solvers.problem.block import Block
from sklearn_risk._solvers.problem.risks.base import Risk
from sklearn_risk._solvers.problem.risks.margin import LogisticRisk, MarginRisk
from sklearn_risk._solvers.problem.risks.multinomial import MultinomialRisk
from sklearn_risk._solvers.problem.risks.piecewise import PiecewiseRisk
from sklearn_risk._typing import Array, FloatArray
from sklearn_risk.losses import (
    Exponential,
    Hinge,
    Logistic,
    Loss,
    ModifiedHuber,
    Squared,
    SquaredHinge,
)
from sklearn_risk.losses._fitness import slope_range


class Sample(NamedTuple):
    """A block of rows. Weights are positive, and sum to 1 over all blocks."""

    matrix: Matrix
    # A vector, or a column for each target.
    y: Array
    weights: FloatArray
    lengths: Array | None = None


class Target(ABC):
    # Its column of y, if there are several.
    column: int | None = None
    # Whether the loss has straight stretches, so that minimisers may tie.
    has_flats = False
    # Whether it falls for ever, so that there may be no minimiser.
    has_no_minimum = False
    # Whether `intercept` is exactly the best constant.
    knows_constant = True
    # An objective this small beside the constant model's is zero to within rounding.
    zero = 1e-14

    @abstractmethod
    def intercept(self) -> FloatArray | float:
        """Return the best constant score, or a fair start."""

    @abstractmethod
    def risk(self, y: Array, weights: FloatArray) -> Risk: ...

    @property
    def kind(self) -> Risk:
        """The risk on no rows."""
        return self.risk(np.zeros(0), np.zeros(0))

    def block(self, sample: Sample) -> Block:
        y = sample.y if self.column is None else sample.y[:, self.column]
        return Block(sample.matrix, self.risk(y, sample.weights), sample.lengths)

    def with_kinks(self) -> "Target":
        """Return a kinked target whose risk is zero where this one's is, if any."""
        return self

    def unit(self, constant_risk: float) -> float:
        """Return the change in a score over which the loss bends."""
        return 1.0

    def typical_residual(self, constant_risk: float) -> float:
        return self.unit(constant_risk)


class BinaryTarget(Target):
    """The class `positive`, which has this `share` of the weight, against the rest."""

    def __init__(
        self, loss: Loss, positive: int, share: float, column: int | None = None
    ) -> None:
        self.loss, self.positive = loss, positive
        self.share, self.column = share, column
        self.has_flats = type(loss) not in (Logistic, Exponential, Squared)
        self.slope_range = slope_range(loss)
        self.has_no_minimum = bool(loss.derivative(np.array([20.0]))[0] < 0)

    def with_kinks(self) -> Target:
        if type(self.loss) in (SquaredHinge, ModifiedHuber):
            return BinaryTarget(Hinge(), self.positive, self.share, self.column)
        return self

    def intercept(self) -> float:
        share = min(max(self.share, 1e-300), 1 - 2.0**-53)
        score = float(self.loss.optimal_score(share))
        return score if abs(score) < 1e3 else 0.0

    def risk(self, y: Array, weights: FloatArray) -> Risk:
        signs, kind = 2.0 * (y == self.positive) - 1, type(self.loss)
        if kind.__call__ is Hinge.__call__:
            return PiecewiseRisk(weights, signs, -1.0, 0.0, signs, 0.0)
        if kind in (Squared, SquaredHinge, ModifiedHuber):
            return PiecewiseRisk(weights, signs, *self.slope_range, signs, 0.5)
        smooth = LogisticRisk if kind is Logistic else MarginRisk
        return smooth(weights, signs, *self.slope_range, self.loss)


@dataclass
class MultinomialTarget(Target):
    shares: FloatArray
    has_no_minimum = True

    def intercept(self) -> FloatArray:
        scores = np.log(self.shares)
        return scores - scores.mean()

    def risk(self, y: Array, weights: FloatArray) -> Risk:
        return MultinomialRisk(weights, y, len(self.shares))


@dataclass
class HuberTarget(Target):
    """Huber regression; least squares if the `width` is infinite."""

    width: float
    mean: float
    column: int | None = None

    def __post_init__(self) -> None:
        self.has_flats = self.width < np.inf
        self.knows_constant = not self.has_flats

    def intercept(self) -> float:
        return self.mean if self.knows_constant else 0.0

    def risk(self, y: Array, weights: FloatArray) -> Risk:
        return PiecewiseRisk(weights, _ones(y), -self.width, self.width, y, 1.0)

    def unit(self, constant_risk: float) -> float:
        return min(self.width, constant_risk**0.5) or 1.0

    def typical_residual(self, constant_risk: float) -> float:
        return max(constant_risk**0.5, constant_risk / self.width) or 1.0


@dataclass
class PinballTarget(Target):
    """`factor` times the pinball loss. That `quantile` of the targets should be 0."""

    quantile: float
    factor: float = 1.0
    column: int | None = None
    has_flats = True

    def intercept(self) -> float:
        return 0.0

    def risk(self, y: Array, weights: FloatArray) -> Risk:
        low = -self.factor * self.quantile
        return PiecewiseRisk(weights, _ones(y), low, low + self.factor, y, 0.0)

    def unit(self, constant_risk: float) -> float:
        mean_slope = 2 * self.factor * self.quantile * (1 - self.quantile)
        return constant_risk / mean_slope or 1.0


@dataclass
class TubeTarget(Target):
    """The absolute residual beyond `width`. The targets' median should be 0."""

    width: float
    column: int | None = None
    has_flats = True
    knows_constant = False

    def intercept(self) -> float:
        return 0.0

    def risk(self, y: Array, weights: FloatArray) -> Risk:
        walls = np.concatenate([y - self.width, y + self.width])
        signs = np.repeat([1.0, -1.0], len(y))
        return PiecewiseRisk(np.tile(weights, 2), signs, -1.0, 0.0, walls, 0.0)

    def block(self, sample: Sample) -> Block:
        # Each wall of the tube is a hinge, so each row appears twice.
        twice = np.tile(np.arange(sample.matrix.n_rows), 2)
        lengths = None if sample.lengths is None else sample.lengths[twice]
        matrix = sample.matrix.take_rows(twice)
        return Block(matrix, super().block(sample).risk, lengths)

    def unit(self, constant_risk: float) -> float:
        return constant_risk or 1.0


def _ones(y: Array) -> FloatArray:
    return np.broadcast_to(1.0, len(y))
