"""The Bayes rule on an estimated posterior."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sklearn_risk._data.checks.costs import check_cost_matrix
from sklearn_risk._data.checks.labels import (
    accuracy,
    check_labels,
    describe_labels,
    encode_labels,
    pos_label_index,
)
from sklearn_risk._data.checks.parameters import check_probability
from sklearn_risk._data.checks.priors import check_priors
from sklearn_risk._data.checks.weights import relative_weights
from sklearn_risk._data.dask.detection import refuse_dask
from sklearn_risk._typing import Array, FloatArray, MatrixLike
from sklearn_risk.decision._base.posterior import PosteriorRule, expected_costs
from sklearn_risk.metrics import expected_cost


class PlugInClassifier(PosteriorRule):
    """Predict the class of least expected cost under the estimated posterior η.

    The decision is ``argmin_a sum_k η_k(x) cost_matrix[k, a]``. With no costs that is
    the most probable class; with a `threshold` it is `pos_label` where its η
    exceeds the threshold. If η is the true posterior, no rule has a lower risk.

    `score` is 1 minus the rule's risk, so a search maximises it to tune the estimator.
    Do not search `threshold`, `cost_matrix` or `priors` by it: they define the risk,
    and the search would pick the cheapest problem, not the best rule.

    Parameters
    ----------
    estimator : classifier, default=None
        Any classifier or pipeline with ``predict_proba``; it gets X untouched. A
        ``FrozenEstimator`` is not refitted. None means ``SurrogateClassifier()``.
    threshold : float, default=None
        For two classes, the asymmetric cost ω: a false positive costs ``2ω`` and a
        false negative ``2(1 - ω)``. Not together with `cost_matrix`.
    cost_matrix : array-like of shape (n_classes, n_classes), default=None
        The costs ``[true, predicted]``, in the order of `classes_`. A negative cost
        is a gain. A pandas frame labelled by the classes is read by its labels.
    priors : array-like of shape (n_classes,) or dict, default=None
        The class shares where the rule will be used, summing to 1. η is multiplied by
        ``priors / source_priors`` and normalised. None means `class_shares_`.
        A dict, or a pandas series labelled by the classes, is read by its labels.
    source_priors : array-like of shape (n_classes,) or dict, default=None
        The class shares that the estimator's η reflects: equal ones after balancing
        by weights or by resampling. None means `class_shares_`.
    pos_label : label, default=None
        The positive class, of two, whose η `threshold` is on. None means
        ``classes_[1]``.

    Attributes
    ----------
    estimator_ : classifier
        The fitted clone of `estimator`.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    class_shares_ : ndarray of shape (n_classes,)
        The weighted share of each class among the rows given to `fit`.
    cost_matrix_ : ndarray of shape (n_classes, n_classes) or None
        The costs given, or implied by `threshold`; None for the 0-1 loss.
    prior_ratio_ : ndarray of shape (n_classes,) or None
        ``priors / source_priors``; None if neither is given.

    Examples
    --------
    The probability of "ill" is 0.25 at x = 0. That is enough to act on if a missed
    illness costs five times as much as a false alarm:

    >>> from sklearn_risk import PlugInClassifier
    >>> X = [[0], [0], [0], [0], [1], [1], [1], [1]]
    >>> y = ["fit", "fit", "fit", "ill", "fit", "ill", "ill", "ill"]
    >>> PlugInClassifier().fit(X, y).predict([[0], [1]]).tolist()
    ['fit', 'ill']
    >>> rule = PlugInClassifier(cost_matrix=[[0, 1], [5, 0]]).fit(X, y)
    >>> rule.predict([[0], [1]]).tolist()
    ['ill', 'ill']
    >>> rule.conditional_risk([[0]]).round(1)
    array([[1.3, 0.7]])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        threshold: float | None = None,
        cost_matrix: Any = None,
        priors: Any = None,
        source_priors: Any = None,
        pos_label: Any = None,
    ) -> None:
        self.estimator = estimator
        self.threshold = threshold
        self.cost_matrix = cost_matrix
        self.priors = priors
        self.source_priors = source_priors
        self.pos_label = pos_label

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
        self.cost_matrix_ = self._check_costs()
        target = self._check_priors("priors")
        source = self._check_priors("source_priors")
        learnt = self._fit_posterior(X, y, sample_weight, params, source)
        self.prior_ratio_: FloatArray | None = None
        if target is not None or source is not None:
            self.prior_ratio_ = self._prior_ratio(learnt if source is None else source)
        return self

    def predict_proba(self, X: MatrixLike) -> FloatArray:
        """Return η, moved to `priors`. Costs and the threshold do not change it.

        Parameters
        ----------
        X : array-like
            Anything that the wrapped estimator takes.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        eta = super().predict_proba(X)
        if self.prior_ratio_ is None:
            return eta
        moved = eta * self.prior_ratio_
        # All of a row's η may be on classes that the priors rule out.
        moved[~moved.any(axis=1)] = self._target_priors()
        return moved / moved.sum(axis=1, keepdims=True)

    def predict(self, X: MatrixLike, cost_matrix: Any = None) -> Array:
        """Return the class of least expected cost; the first, if several tie.

        Parameters
        ----------
        X : array-like
            Anything that the wrapped estimator takes.
        cost_matrix : array-like of shape (K, K) or (n_samples, K, K), default=None
            Costs of the K classes that replace the rule's own, for all rows or each.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        eta = self.predict_proba(X)
        return self.classes_[self._best_class(eta, self._costs(cost_matrix, len(eta)))]

    def conditional_risk(self, X: MatrixLike, cost_matrix: Any = None) -> FloatArray:
        """Return the expected cost of predicting each class, for each row.

        Parameters
        ----------
        X : array-like
            Anything that the wrapped estimator takes.
        cost_matrix : array-like of shape (K, K) or (n_samples, K, K), default=None
            Costs of the K classes that replace the rule's own, for all rows or each.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The least of a row is the expected cost of its prediction.
        """
        eta = self.predict_proba(X)
        return expected_costs(eta, self._costs(cost_matrix, len(eta)))

    def score(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> float:
        """Return 1 minus the mean cost of `predict`: with no costs, the accuracy.

        With `priors`, the classes in `y` are reweighted to those shares, so that the
        score is the one to expect where the rule will be used.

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
        check_is_fitted(self)
        y = check_labels("y", y)
        weights = relative_weights(sample_weight, len(y))
        priors = self._check_priors("priors")
        if priors is not None:
            truth = encode_labels("y", y, self.classes_)
            totals = np.bincount(truth, weights)[truth]
            weights *= priors[truth] / np.where(totals > 0, totals, 1)
        if self.cost_matrix_ is None:
            return accuracy(y, self.predict(X), weights)
        return 1 - expected_cost(
            y,
            self.predict(X),
            cost_matrix=self.cost_matrix_,
            sample_weight=weights,
            labels=self.classes_,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class &= (
            self.threshold is None and self.pos_label is None
        )
        return tags

    def _decide_between_two(
        self, eta: FloatArray, costs: FloatArray | None
    ) -> FloatArray:
        fixed = self._fixed
        if fixed.threshold is None or costs is not self.cost_matrix_:
            return super()._decide_between_two(eta, costs)
        # Through the costs, an η equal to the threshold could round to either side.
        if pos_label_index(fixed.pos_label, self.classes_):
            return eta[:, 1] - float(fixed.threshold)
        # A tie is not flagged, and a decision of 0 would mean the first class.
        lack = float(fixed.threshold) - eta[:, 0]
        return np.where(lack == 0, np.finfo(lack.dtype).tiny, lack)

    def _costs(self, cost_matrix: Any, n_samples: int) -> FloatArray | None:
        if cost_matrix is None:
            return self.cost_matrix_
        refuse_dask(type(self).__name__, cost_matrix=cost_matrix)
        return check_cost_matrix(cost_matrix, self.classes_, n_samples=n_samples)

    def _check_costs(self) -> FloatArray | None:
        if self.pos_label is not None:
            pos_label_index(self.pos_label, self.classes_)
        if self.threshold is None:
            if self.cost_matrix is None:
                return None
            return check_cost_matrix(self.cost_matrix, self.classes_).copy()
        if self.cost_matrix is not None:
            raise ValueError(
                "Give either threshold or cost_matrix, not both: each states the "
                f"costs. Got threshold={self.threshold!r} and a cost_matrix."
            )
        omega = check_probability("threshold", self.threshold)
        if len(self.classes_) != 2:
            raise ValueError(
                f"Only binary classification is supported with threshold={omega}; got "
                f"the classes {describe_labels(self.classes_)}. Use cost_matrix."
            )
        costs = np.array([[0, 2 * omega], [2 * (1 - omega), 0]])
        return costs if pos_label_index(self.pos_label, self.classes_) else costs.T

    def _check_priors(self, name: str) -> FloatArray | None:
        priors = getattr(self._fixed, name)
        return None if priors is None else check_priors(name, priors, self.classes_)

    def _target_priors(self) -> FloatArray:
        priors = self._check_priors("priors")
        return self.class_shares_ if priors is None else priors

    def _prior_ratio(self, source: FloatArray) -> FloatArray:
        target = self._target_priors()
        unknown = (target > 0) & (source == 0)
        if self._is_frozen() and self.priors is None:
            unknown |= target == 0
        if unknown.any():
            del self.estimator_
            raise ValueError(
                "η cannot be moved between priors: the class(es) "
                f"{describe_labels(self.classes_[unknown])} have a share of 0 in "
                "source_priors or in the rows given to fit. Give positive priors and "
                "source_priors, or rows of every class."
            )
        return np.divide(target, source, out=np.zeros(len(target)), where=target > 0)
