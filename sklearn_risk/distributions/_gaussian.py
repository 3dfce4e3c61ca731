"""The generative problem: one Gaussian per class."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import block_diag, cho_solve, solve_triangular
from scipy.special import log_expit, log_softmax, ndtr

from sklearn_risk._data.checks.memory import check_memory
from sklearn_risk._data.checks.priors import check_priors
from sklearn_risk._typing import Array, FloatArray
from sklearn_risk.distributions._affine import AffineScore
from sklearn_risk.distributions._best_linear import (
    least_halfspace_risk,
    least_linear_excess,
)
from sklearn_risk.distributions._checks import check_real_array, cholesky_factor
from sklearn_risk.distributions._distribution import Distribution
from sklearn_risk.distributions._integration import (
    N_SOBOL_POINTS,
    UNIT_STEPS,
    ScoreLaw,
    normal_quadrature,
    normal_sobol_blocks,
    reachable_z_scores,
)


class GaussianClasses(Distribution):
    """A problem in which each class is a Gaussian.

    The label is k with probability ``priors[k]``, and the features are then drawn
    from ``N(means[k], covariances[k])``. This is the model of quadratic
    discriminant analysis, and with one shared covariance that of linear
    discriminant analysis.

    Parameters
    ----------
    means : array-like of shape (n_classes, n_features)
        The mean of each class. With one feature, shape (n_classes,) will do.
    covariances : float or array-like
        Positive definite: one matrix for all classes, of shape (n_features,
        n_features); one for each, of shape (n_classes, n_features, n_features); or
        a number, the variance of independent features. With one feature, shape
        (n_classes,) will do.
    priors : array-like of shape (n_classes,), default=None
        Positive class probabilities that sum to 1. None makes them equal.

    Attributes
    ----------
    means : ndarray of shape (n_classes, n_features)
        Read-only, like the other arrays.
    covariances : ndarray of shape (n_classes, n_features, n_features)
        The covariance of each class.
    priors : ndarray of shape (n_classes,)
        The probability of each class.
    n_classes : int
        The number of classes.
    n_features : int
        The number of features.

    Notes
    -----
    With two classes, the risks of a linear model are exact to rounding error, and
    so are the Bayes risks if the covariance is shared. Everything else is a mean
    over 65,536 fixed Sobol points a class; see :ref:`distributions_accuracy`.

    Examples
    --------
    >>> from sklearn_risk import LinearDiscriminant
    >>> from sklearn_risk.distributions import GaussianClasses
    >>> problem = GaussianClasses([[-1, 0], [1, 0]], [[1, 0], [0, 4]])
    >>> round(problem.bayes_risk(), 4)
    0.1587
    >>> model = LinearDiscriminant().fit(*problem.sample(1000, random_state=0))
    >>> problem.excess_risk(model) < 0.01
    True
    """

    def __init__(self, means: Any, covariances: Any, priors: Any = None) -> None:
        self.means = _check_means(means)
        self.n_classes, self.n_features = self.means.shape
        self.priors = _check_priors(priors, self.n_classes)
        distinct = _check_covariances(covariances, self.n_classes, self.n_features)
        self._shared = len(distinct) == 1
        factors = [
            cholesky_factor("covariances" + ("" if self._shared else f"[{k}]"), matrix)
            for k, matrix in enumerate(distinct)
        ]
        shape = (self.n_classes, self.n_features, self.n_features)
        self.covariances = np.broadcast_to(distinct, shape)
        self._factors = np.broadcast_to(factors, shape)

        self._centre = self.priors @ self.means
        self._log_odds = None
        if self._shared and self.n_classes == 2:
            slope = cho_solve((factors[0], True), self.means[1] - self.means[0])
            level = slope @ (self._centre - self.means.mean(axis=0))
            level += np.log(self.priors[1]) - np.log(self.priors[0])
            self._log_odds = AffineScore(slope, level)

    def __repr__(self) -> str:
        return (
            f"<GaussianClasses: {self.n_classes} classes, {self.n_features} features, "
            f"{'one covariance' if self._shared else 'unequal covariances'}>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        covariances = self.covariances[0] if self._shared else self.covariances
        return type(self), (self.means, covariances, self.priors)

    def bayes_auc(self) -> float:
        """Return the area under the ROC curve of η, which no score exceeds.

        Returns
        -------
        float
            ``P(η(X1) > η(X0))`` for a row of each class, plus half the ties.
        """
        if self._log_odds is None:
            return super().bayes_auc()
        squared_distance = self._log_odds.slope @ (self.means[1] - self.means[0])
        return float(ndtr(np.sqrt(squared_distance / 2)))

    def _draw(self, n: int, generator: Any) -> tuple[FloatArray, Array]:
        y = generator.choice(self.n_classes, size=n, p=self.priors)
        X = generator.standard_normal((n, self.n_features))
        for k in range(self.n_classes):
            rows = y == k
            X[rows] = self.means[k] + X[rows] @ self._factors[k].T
        return X, y

    def _distances(self, X: FloatArray) -> FloatArray:
        """Return the Mahalanobis distance of each row to each class."""
        whitened = (
            solve_triangular(factor, (X - mean).T, lower=True)
            for mean, factor in zip(self.means, self._factors, strict=True)
        )
        return np.column_stack([np.hypot.reduce(z, initial=0) for z in whitened])

    def _log_peaks(self) -> FloatArray:
        """Return the log-density of each class at its mean."""
        diagonals = np.diagonal(self._factors, axis1=1, axis2=2)
        return -np.log(np.sqrt(2 * np.pi) * diagonals).sum(axis=1)

    def _class_density(self, X: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            return np.exp(self._log_peaks() - self._distances(X) ** 2 / 2)

    def _log_posterior(self, X: FloatArray) -> FloatArray:
        # With one covariance the squares cancel; far out, forming them loses the rest.
        if self._log_odds is not None:
            log_odds = (X - self._centre) @ self._log_odds.slope + self._log_odds.level
            return log_expit(np.outer(log_odds, [-1, 1]))
        if self._shared:
            offsets = (self.means - self._centre).T
            slopes = cho_solve((self._factors[0], True), offsets)
            scores = (X - self._centre) @ slopes - (offsets * slopes).sum(axis=0) / 2
        else:
            distances = self._distances(X)
            least = distances.min(axis=1, keepdims=True)
            with np.errstate(over="ignore"):
                squares = (distances - least) * (distances + least)
            scores = self._log_peaks() - squares / 2
        return log_softmax(scores + np.log(self.priors), axis=1)

    def _node_blocks(self) -> Iterator[FloatArray]:
        for mean, factor in zip(self.means, self._factors, strict=True):
            for block in normal_sobol_blocks(self.n_features):
                yield mean + block @ factor.T

    def _node_weights(self) -> FloatArray:
        return np.repeat(self.priors / N_SOBOL_POINTS, N_SOBOL_POINTS)

    def _score_law(
        self, score: AffineScore, breaks: Sequence[float] = (), pieces: int = 1
    ) -> ScoreLaw:
        means = (self.means - self._centre) @ score.slope + score.level
        deviations = np.linalg.norm(score.slope @ self._factors, axis=1)
        cuts = np.append(UNIT_STEPS, breaks)
        scores, weights = [], []
        for mean, deviation, prior in zip(means, deviations, self.priors, strict=True):
            z, weight = normal_quadrature(
                reachable_z_scores(cuts, mean, deviation), pieces
            )
            scores.append(mean + deviation * z)
            weights.append(prior * weight[:, None])
        return ScoreLaw(np.concatenate(scores), block_diag(*weights))

    def _approximation_error(self) -> float:
        return 0.0 if self._shared else self._least_linear_excess

    @cached_property
    def _least_linear_excess(self) -> float:
        if self.n_classes == 2:
            least = least_halfspace_risk(self.means, self._factors, self.priors)
            return max(least - self.bayes_risk(), 0.0)
        check_memory(
            3 * self.n_classes * N_SOBOL_POINTS * (self.n_features + self.n_classes),
            "The search for the best linear rule",
            "Use excess_risk, which does not need it.",
        )
        return least_linear_excess(
            np.vstack([*self._node_blocks()]), self._node_joint()
        )


def _check_means(means: Any) -> FloatArray:
    array = check_real_array("means", means)
    if array.ndim not in (1, 2) or len(array) < 2 or array.size == 0:
        raise ValueError(
            "means must have shape (n_classes, n_features), with at least two classes "
            f"and one feature; got shape {array.shape}."
        )
    return array.reshape(len(array), -1)


def _check_priors(priors: Any, n_classes: int) -> FloatArray:
    if priors is None:
        priors = np.full(n_classes, 1 / n_classes)
    array = check_priors("priors", priors, np.arange(n_classes))
    if not array.all():
        raise ValueError(
            f"priors must be positive; got {array.tolist()}. Leave out a class that "
            "never occurs."
        )
    return check_real_array("priors", array / array.sum())


def _check_covariances(covariances: Any, n_classes: int, d: int) -> FloatArray:
    """Return a stack of one matrix a class, or of just one if they are all equal."""
    array = check_real_array("covariances", covariances)
    if array.ndim == 0:
        check_memory(6 * d * d, f"A covariance of {d} features", "Use fewer features.")
        array = array * np.eye(d)
    elif d == 1 and array.shape == (n_classes,):
        array = array.reshape(-1, 1, 1)
    if array.shape not in ((d, d), (n_classes, d, d)):
        raise ValueError(
            f"covariances must be a number or have shape {(d, d)} or "
            f"{(n_classes, d, d)}, to match means; got shape {array.shape}."
        )
    stack = array.reshape(-1, d, d)
    return stack[:1] if (stack == stack[0]).all() else stack
