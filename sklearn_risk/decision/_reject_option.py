"""Chow's rule: abstain where answering is expected to cost more than not answering."""

from typing import Any, Self

import numpy as np
from sklearn.utils import check_consistent_length

from sklearn_risk._data.checks.costs import check_cost_matrix
from sklearn_risk._data.checks.labels import check_labels, encode_labels
from sklearn_risk._data.checks.parameters import check_number
from sklearn_risk._typing import Array, MatrixLike
from sklearn_risk.decision._base.posterior import PosteriorRule, expected_costs
from sklearn_risk.decision._reject_label import check_reject_label, write_reject_label
from sklearn_risk.metrics import reject_risk
from sklearn_risk.metrics._inputs import weighted_mean


class RejectOptionClassifier(PosteriorRule):
    """Abstain where the least expected cost of an answer exceeds `reject_cost`.

    With no `cost_matrix`, a row is rejected where ``1 - max η > reject_cost``. If η is
    the true posterior, no rule has a lower ``P(wrong answer) + reject_cost *
    P(rejected)``. For a guaranteed error among answers instead, whether or not η is
    right, use :class:`SelectiveClassifier`.

    `score` is 1 minus that risk, so a search maximises it to tune the estimator. Do
    not search `reject_cost` or `cost_matrix` by it: the lowest costs would always win.

    Parameters
    ----------
    estimator : classifier, default=None
        Any classifier or pipeline with ``predict_proba``; it gets X untouched. A
        ``FrozenEstimator`` is not refitted. None means ``SurrogateClassifier()``.
    reject_cost : float, default=0.2
        The cost of not answering, in the units of `cost_matrix`. Without that, a wrong
        answer costs 1, and from ``1 - 1 / n_classes`` up nothing is rejected.
    cost_matrix : array-like of shape (n_classes, n_classes), default=None
        The costs ``[true, predicted]`` of answers, in the order of `classes_`.
    reject_label : scalar, default=None
        What `predict` writes on rejected rows; it must not be a class. With None,
        `predict` gives the best class on every row, so that ordinary metrics work,
        and `rejected` tells which rows to hand on.

    Attributes
    ----------
    estimator_ : classifier
        The fitted clone of `estimator`.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    class_shares_ : ndarray of shape (n_classes,)
        The weighted share of each class among the rows given to `fit`.
    cost_matrix_ : ndarray of shape (n_classes, n_classes) or None
        The costs given; None for the 0-1 loss.

    Examples
    --------
    >>> from sklearn_risk import RejectOptionClassifier
    >>> X, y = [[0], [1], [2], [3], [4], [5]], ["n", "n", "y", "n", "y", "y"]
    >>> rule = RejectOptionClassifier(reject_cost=0.2, reject_label="review").fit(X, y)
    >>> rule.predict([[0], [2.5], [5]]).tolist()
    ['n', 'review', 'y']
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        reject_cost: float = 0.2,
        cost_matrix: Any = None,
        reject_label: Any = None,
    ) -> None:
        self.estimator = estimator
        self.reject_cost = reject_cost
        self.cost_matrix = cost_matrix
        self.reject_label = reject_label

    def fit(
        self, X: MatrixLike, y: Any, sample_weight: Any = None, **params: Any
    ) -> Self:
        """Fit the estimator on all rows.

        Parameters
        ----------
        X : array-like
            Anything that the wrapped estimator takes.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights that act as repetitions of rows; passed on to the estimator.
        **params : dict
            Passed on to the estimator's ``fit``.

        Returns
        -------
        self
        """
        y = self._find_classes(X, y, sample_weight=sample_weight, **params)
        if self.cost_matrix is None:
            self.cost_matrix_ = None
            check_number("reject_cost", self.reject_cost, 0, 1)
        else:
            self.cost_matrix_ = check_cost_matrix(
                self.cost_matrix, self.classes_
            ).copy()
            check_number(
                "reject_cost", self.reject_cost, min(0, self.cost_matrix_.min())
            )
        check_reject_label(self.reject_label, self.classes_)
        self._fit_posterior(X, y, sample_weight, params)
        return self

    def predict(self, X: MatrixLike) -> Array:
        """Return the best class, or `reject_label` (if any) on rejected rows.

        Parameters
        ----------
        X : array-like
            Anything that the wrapped estimator takes.

        Returns
        -------
        ndarray of shape (n_samples,)
            Its type is widened if it must be to hold `reject_label`.
        """
        answers, rejected = self._answer(X)
        if (label := self._fixed.reject_label) is None:
            return answers
        return write_reject_label(answers, rejected, label, self.classes_)

    def rejected(self, X: MatrixLike) -> Array:
        """Return which rows the rule does not answer.

        Parameters
        ----------
        X : array-like
            Anything that the wrapped estimator takes.

        Returns
        -------
        ndarray of bool, of shape (n_samples,)
        """
        return self._answer(X)[1]

    def score(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> float:
        """Return 1 minus the mean cost of the answers and the rejections.

        Parameters
        ----------
        X : array-like
            Anything that the wrapped estimator takes.
        y : array-like of shape (n_samples,)
            The true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights that act as repetitions of rows.

        Returns
        -------
        float
        """
        answers, rejected = self._answer(X)
        if self.cost_matrix_ is None:
            return 1 - reject_risk(
                y,
                answers,
                rejected,
                reject_cost=self._fixed.reject_cost,
                sample_weight=sample_weight,
            )
        truth = encode_labels("y", check_labels("y", y), self.classes_)
        check_consistent_length(truth, answers)
        costs = self.cost_matrix_[truth, encode_labels("y", answers, self.classes_)]
        costs[rejected] = self._fixed.reject_cost
        return 1 - weighted_mean(costs, sample_weight)

    def _answer(self, X: MatrixLike) -> tuple[Array, Array]:
        """Return each row's best class, and whether it is rejected."""
        eta = self.predict_proba(X)
        costs, reject_cost = self.cost_matrix_, self._fixed.reject_cost
        best = self._best_class(eta, costs)
        least = expected_costs(eta, costs)[np.arange(len(best)), best]
        # A tie is answered, although 1 - 0.7 rounds to more than 0.3.
        scale = 1.0 if costs is None else abs(reject_cost)
        rounding = 4 * np.finfo(np.float64).eps * scale
        return self.classes_[best], least > reject_cost + rounding
