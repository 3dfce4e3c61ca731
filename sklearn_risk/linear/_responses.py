"""From real targets and weights to the problems of a regressor."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import column_or_1d

from sklearn_risk._data.checks.features import check_finite_array
from sklearn_risk._data.checks.parameters import (
    check_choice,
    check_number,
    check_probability,
)
from sklearn_risk._data.dask.detection import refuse_dask
from sklearn_risk._solvers.api import HuberTarget, PinballTarget, Target, TubeTarget
from sklearn_risk._typing import Array, FloatArray, MatrixLike
from sklearn_risk.linear._inputs import Data, RowLosses, local_samples
from sklearn_risk.linear._settings import check_settings
from sklearn_risk.linear._training import Training

_LOSSES = ("squared", "absolute", "epsilon_insensitive", "huber", "quantile")
_LARGEST_TARGET = 1e100


@dataclass(frozen=True)
class ResidualLoss:
    name: str
    epsilon: float
    quantile: float

    @classmethod
    def of(cls, parameters: Any) -> Self:
        name = check_choice("loss", parameters.loss, _LOSSES)
        closed: Any = "neither" if name == "huber" else "left"
        epsilon = check_number("epsilon", parameters.epsilon, 0, closed=closed)
        return cls(name, epsilon, check_probability("quantile", parameters.quantile))

    def __call__(self, residuals: FloatArray) -> FloatArray:
        if self.name == "squared":
            return residuals**2 / 2
        if self.name == "quantile":
            return residuals * (self.quantile - (residuals < 0))
        size = np.abs(residuals)
        if self.name == "huber":
            held = np.minimum(size, self.epsilon)
            return held * (size - held / 2)
        return size if self.name == "absolute" else np.maximum(size - self.epsilon, 0)

    def centre(self, y: FloatArray, weights: FloatArray) -> float:
        """Return one of the targets, at or near the best constant."""
        if self.name == "squared":  # which needs no sorting
            return float(y[np.abs(y - weights @ y).argmin()])
        order = np.argsort(y)
        shares = np.cumsum(weights[order])
        level = self.quantile if self.name == "quantile" else 0.5
        rank = np.searchsorted(shares, level * shares[-1] * (1 - 2e-13))
        return float(y[order[rank]])

    def target(self, mean: float, column: int) -> Target:
        if self.name in ("squared", "huber"):
            width = self.epsilon if self.name == "huber" else np.inf
            return HuberTarget(width, mean, column)
        if self.name == "quantile":
            return PinballTarget(self.quantile, column=column)
        if self.name == "absolute" or self.epsilon == 0:
            return PinballTarget(0.5, 2.0, column)
        return TubeTarget(self.epsilon, column)


class ResponseData(Data):
    """y has a column for each target."""

    def __init__(
        self, estimator: Any, X: MatrixLike, y: Any, sample_weight: Any
    ) -> None:
        refuse_dask(type(estimator).__name__, X=X, y=y, sample_weight=sample_weight)
        super().__init__(estimator, X, y, sample_weight)
        self.settings, self.loss = check_settings(estimator), ResidualLoss.of(estimator)

    def _checked(self, y: Any) -> FloatArray:
        y = check_finite_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        if y.ndim < 2 or y.shape[1] == 1:
            y = column_or_1d(y, warn=True)[:, None]
        if np.abs(y).max() > _LARGEST_TARGET:
            raise ValueError(
                f"y reaches {np.abs(y).max():.3g}, and beyond {_LARGEST_TARGET:g} the "
                "objective may overflow. Rescale y."
            )
        return y

    def truth(self) -> FloatArray:
        return self.y if self.y.shape[1] > 1 else self.y[:, 0]

    def training(self, rows: Array | None = None) -> Training:
        X, y = (self.X, self.y) if rows is None else (self.X[rows], self.y[rows])
        weights, intercept = self.shares(rows), self.settings.fit_intercept
        # Residuals keep their digits however far y lies from zero.
        offset = np.array(
            [intercept and self.loss.centre(t, weights) for t in y.T], float
        )
        y = np.subtract(y, offset, order="F")
        return Training(
            self.settings,
            local_samples(X, y, weights, intercept),
            [self.loss.target(float(weights @ t), k) for k, t in enumerate(y.T)],
            X.size,
            target_name="target",
            y_offset=offset,
            has_weight=weights > 0,
        )

    def losses(self, training: Training, rows: Array) -> tuple[Array, RowLosses]:
        y = self.y[rows]
        return rows, lambda scores: self.loss(y - scores).sum(1)
