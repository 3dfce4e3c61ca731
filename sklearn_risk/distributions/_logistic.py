"""The discriminative problem: a logistic posterior over standard normal features."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, ndtr
from scipy.stats import logistic, norm

from sklearn_risk._data.checks.parameters import check_number
from sklearn_risk._typing import Array, FloatArray
from sklearn_risk.distributions._affine import AffineScore
from sklearn_risk.distributions._checks import check_real_array
from sklearn_risk.distributions._distribution import Distribution
from sklearn_risk.distributions._integration import (
    N_SOBOL_POINTS,
    UNIT_STEPS,
    ScoreLaw,
    normal_quadrature,
    normal_sobol_blocks,
    reachable_z_scores,
)


class LogisticModel(Distribution):
    """A binary problem whose log-odds are linear.

    The features are independent standard normals, and the label is 1 with
    probability ``1 / (1 + exp(-(coef @ x + intercept)))``. Logistic regression is
    the right model; the classes themselves are not Gaussian.

    Parameters
    ----------
    coef : array-like of shape (n_features,)
        The slope of the log-odds, in natural logarithms.
    intercept : float, default=0.0
        The log-odds at the origin.

    Attributes
    ----------
    coef : ndarray of shape (n_features,)
        Read-only.
    intercept : float
        The log-odds at the origin.
    priors : ndarray of shape (2,)
        The probability of each class.
    n_classes : int
        Always 2.
    n_features : int
        The number of features.

    Notes
    -----
    The Bayes risks and the risks of a linear model are exact to rounding error.
    Everything else is a mean over 65,536 fixed Sobol points; see
    :ref:`distributions_accuracy`.

    Examples
    --------
    >>> from sklearn_risk.distributions import LogisticModel
    >>> problem = LogisticModel([3.0, -4.0])
    >>> problem.posterior([[0, 0], [1, 0]]).round(3)
    array([[0.5  , 0.5  ],
           [0.047, 0.953]])
    >>> round(problem.bayes_risk(), 4)
    0.1055
    """

    def __init__(self, coef: Any, intercept: float = 0.0) -> None:
        self.coef = np.atleast_1d(check_real_array("coef", coef))
        if self.coef.ndim != 1 or self.coef.size == 0:
            raise ValueError(
                f"coef must have shape (n_features,); got shape {self.coef.shape}."
            )
        self.intercept = check_number("intercept", intercept)
        self.n_classes, self.n_features = 2, len(self.coef)
        self._centre = np.zeros(self.n_features)
        self._log_odds = AffineScore(self.coef, self.intercept)
        priors = self._score_law(self._log_odds).joint.sum(axis=0)
        if not priors.all():
            raise ValueError(
                f"With intercept={intercept!r}, class {priors.argmin()} has "
                "probability zero to within rounding. Move the intercept toward 0."
            )
        self.priors = check_real_array("priors", priors / priors.sum())

    def __repr__(self) -> str:
        coef = np.array2string(self.coef, separator=", ", threshold=10)
        return f"LogisticModel(coef={coef}, intercept={self.intercept})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.coef, self.intercept)

    def _draw(self, n: int, generator: Any) -> tuple[FloatArray, Array]:
        X = generator.standard_normal((n, self.n_features))
        positive = generator.random(n) < expit(X @ self.coef + self.intercept)
        return X, positive.astype(int)

    def _log_posterior(self, X: FloatArray) -> FloatArray:
        return log_expit(np.outer(X @ self.coef + self.intercept, [-1, 1]))

    def _class_density(self, X: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            log_density = norm.logpdf(X).sum(axis=1, keepdims=True)
        return np.exp(log_density + self._log_posterior(X) - np.log(self.priors))

    def _node_blocks(self) -> Iterator[FloatArray]:
        return (block.copy() for block in normal_sobol_blocks(self.n_features))

    def _node_weights(self) -> FloatArray:
        return np.full(N_SOBOL_POINTS, 1 / N_SOBOL_POINTS)

    def _score_law(
        self, score: AffineScore, breaks: Sequence[float] = (), pieces: int = 1
    ) -> ScoreLaw:
        # At standardised score z, the log-odds are N(intercept + gain z, noise²).
        deviation = float(np.linalg.norm(score.slope))
        direction = score.slope / (deviation or 1.0)
        gain = float(self.coef @ direction)
        noise = float(np.linalg.norm(self.coef - gain * direction))
        score_cuts = reachable_z_scores(
            np.append(UNIT_STEPS, breaks), score.level, deviation
        )
        posterior_cuts = np.sign(gain) * reachable_z_scores(
            max(noise, 1.0) * UNIT_STEPS, self.intercept, abs(gain)
        )
        z, weights = normal_quadrature(np.append(score_cuts, posterior_cuts), pieces)
        log_odds = np.outer(self.intercept + gain * z, [-1, 1])
        joint = weights[:, None] * _mean_expit(log_odds, noise)
        return ScoreLaw(score.level + deviation * z, joint)

    def _approximation_error(self) -> float:
        return 0.0


def _mean_expit(means: FloatArray, deviation: float) -> FloatArray:
    """Return E expit(N(means, deviation²)): the chance that it tops a logistic draw.

    The trapezoidal rule runs over the narrower of the two variables. The integrand is
    then analytic in a wide strip, and steps of a half reach rounding error.
    """
    if deviation < 1e-8:
        return expit(means)
    total = np.zeros_like(means)
    if deviation <= 1:
        draws = np.arange(-10, 10.5, 0.5)
        for draw, density in zip(draws, norm.pdf(draws), strict=True):
            total += density * expit(means + deviation * draw)
    else:
        draws = np.arange(-40, 40.5, 0.5)
        for draw, density in zip(draws, logistic.pdf(draws), strict=True):
            total += density * ndtr((means - draw) / deviation)
    return total / 2
