"""The Bayes rule of a known problem, as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_consistent_length, column_or_1d

from sklearn_risk._estimator import Estimator
from sklearn_risk._typing import Array, FloatArray, MatrixLike


class BayesClassifier(ClassifierMixin, Estimator):
    """The classifier that knows the true posterior.

    It predicts the class of largest posterior, which no rule can better in 0-1
    risk. It needs no fitting, and `fit` learns nothing, so it stays the Bayes rule
    when a decision rule clones and fits it.

    Parameters
    ----------
    distribution : GaussianClasses or LogisticModel
        The problem.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels 0 to ``n_classes - 1``.
    n_features_in_ : int
        The number of features of the problem.

    Examples
    --------
    >>> from sklearn_risk.distributions import GaussianClasses
    >>> bayes = GaussianClasses([[-1], [1]], 1.0).bayes_classifier()
    >>> bayes.predict([[-0.2], [0.2]])
    array([0, 1])
    >>> bayes.decision_function([[-0.2], [0.2]])
    array([-0.4,  0.4])
    """

    def __init__(self, distribution: Any) -> None:
        self.distribution = distribution

    @property
    def classes_(self) -> Array:
        return np.arange(self.distribution.n_classes)

    @property
    def n_features_in_(self) -> int:
        return self.distribution.n_features

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> Self:
        """Check that the data could come from the problem.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Features.
        y : array-like of shape (n_samples,)
            Labels, among `classes_`.
        sample_weight : array-like of shape (n_samples,), default=None
            Without effect.

        Returns
        -------
        self : BayesClassifier
            The same rule.
        """
        labels = column_or_1d(y)
        check_consistent_length(self.distribution._check_features(X), labels)
        self.distribution._check_labels(labels, "y holds")
        return self

    def predict_log_proba(self, X: MatrixLike) -> FloatArray:
        """Return the logarithm of the true posterior.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Features.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Log-probabilities, accurate also where the probabilities underflow.
        """
        return self.distribution._log_posterior(self.distribution._check_features(X))

    def predict_proba(self, X: MatrixLike) -> FloatArray:
        """Return the true posterior.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Features.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probability of each class.
        """
        return self.distribution.posterior(X)

    def decision_function(self, X: MatrixLike) -> FloatArray:
        """Return the log-odds of class 1, or with more classes the log-posterior.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Features.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            Scores.
        """
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    def predict(self, X: MatrixLike) -> Array:
        """Return the most probable class; the lowest label wins a tie.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Features.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels.
        """
        return self.predict_log_proba(X).argmax(axis=1)
