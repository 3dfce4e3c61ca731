"""Sets of labels that hold the true one as often as promised."""

from typing import Any, Self

import numpy as np

from sklearn_risk._data.checks.labels import accuracy, describe_labels, encode_labels
from sklearn_risk._data.checks.parameters import check_flag
from sklearn_risk._data.checks.segments import rows_of_each
from sklearn_risk._data.checks.weights import relative_weights
from sklearn_risk._typing import Array, MatrixLike, RandomStateLike
from sklearn_risk.decision._base.conformal import Conformal
from sklearn_risk.decision._base.holdout import TransparentRule
from sklearn_risk.decision._scores import Scores


class ConformalClassifier(TransparentRule, Conformal):
    """Predict a set of labels that holds the true one with a guaranteed frequency.

    A row's set has every class that scores above a threshold, which is an order
    statistic of the true classes' scores on held-out rows (split conformal prediction).
    It holds the true label for at least the share `coverage` of new rows, whatever the
    estimator and the distribution: on average over held-out samples or, given `delta`,
    for this very fit with probability ``1 - delta``. A set is empty where no class
    scores high enough. The estimator is not refitted afterwards.

    Put preprocessing and tuning inside: ``ConformalClassifier(GridSearchCV(
    pipeline))``. A step or search outside the rule has seen its held-out rows, which
    voids the guarantee.

    `predict` is the estimator's own best class, and `score` its accuracy.

    Parameters
    ----------
    estimator : classifier, default=None
        Any classifier or pipeline with ``predict_proba`` or, failing that,
        ``decision_function``; it gets X untouched. With a ``FrozenEstimator`` every row
        given to `fit` is held out, and must be new to it. None means
        ``SurrogateClassifier()``.
    coverage : float, default=0.9
        The share of rows whose set is to hold the true label, between 0 and 1.
    delta : float or None, default=None
        The probability allowed for this fit to cover less. With None, about half of
        all fits do, by a little.
    by_class : bool, default=False
        Whether to keep the promise within each class, by a threshold for each. Without
        that, a rare class can be covered far less often.
    holdout : float or splitter, default=0.3
        The share of rows (with `by_class`, of each class) kept from training, or a
        splitter giving one split, unstratified unless `by_class`.
    random_state : int, RandomState or None, default=None
        Draws the split. Trying several and keeping the best voids the guarantee.

    Attributes
    ----------
    estimator_ : classifier
        The clone of `estimator`, fitted on the training rows.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    threshold_ : float or, with `by_class`, ndarray of shape (n_classes,)
        A class is in the set above this probability or score. It is -inf, with a
        warning, where too few rows were held out.
    certificate_ : Certificate or None
        The guarantee, if `delta` is given.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_risk import ConformalClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> rule = ConformalClassifier(delta=0.05, random_state=0).fit(X, y)
    >>> print(rule.certificate_)
    With 95% confidence, the coverage is at least 93.55%.
    ...
    >>> rule.predict_set(X[[0, 133]])
    array([[ True, False, False],
           [False,  True,  True]])
    """

    _predicts_as_estimator = True

    def __init__(
        self,
        estimator: Any = None,
        *,
        coverage: float = 0.9,
        delta: float | None = None,
        by_class: bool = False,
        holdout: Any = 0.3,
        random_state: RandomStateLike = None,
    ) -> None:
        self.estimator = estimator
        self.coverage = coverage
        self.delta = delta
        self.by_class = by_class
        self.holdout = holdout
        self.random_state = random_state

    def fit(self, X: MatrixLike, y: Any, groups: Any = None, **params: Any) -> Self:
        """Fit the estimator on some rows, and set the threshold on the others.

        Parameters
        ----------
        X : array-like
            Anything that the wrapped estimator takes.
        y : array-like of shape (n_samples,)
            The labels.
        groups : array-like of shape (n_samples,), default=None
            Marks rows that depend on each other, such as one customer's. Groups are
            held out whole, and one random row of each is counted.
        **params : dict
            Passed on to the estimator's ``fit``, cut to the training rows.

        Returns
        -------
        self
        """
        self._check_promise()
        by_class = check_flag("by_class", self.by_class)
        y = self._find_classes(X, y, groups=groups, **params)
        self._check_predicts_labels()
        held_out = self._fit_and_hold_out(X, y, groups, params, by_class=by_class)
        truth = encode_labels("y", held_out.y, self.classes_)
        parts = [self._class_scores(held_out.X).take((np.arange(len(truth)), truth))]
        if by_class:
            parts = list(map(parts[0].take, rows_of_each(truth, len(self.classes_))))
        thresholds = self._calibrate(parts, groups, by_class=by_class)
        self.threshold_ = thresholds if by_class else float(thresholds[0])
        return self

    def predict_set(self, X: MatrixLike) -> Array:
        """Return which classes are in each row's set.

        Parameters
        ----------
        X : array-like
            Anything that the wrapped estimator takes.

        Returns
        -------
        ndarray of bool, of shape (n_samples, n_classes)
            The columns follow `classes_`, so ``classes_[row]`` lists a row's set.
        """
        return self._class_scores(X).values > self.threshold_

    def score(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict`.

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
        predicted = self.predict(X)
        return accuracy(y, predicted, relative_weights(sample_weight, len(predicted)))

    def _class_scores(self, X: MatrixLike) -> Scores:
        method = self._score_method("predict_proba", "decision_function")
        response = self._ask(method, X)
        if response.ndim == 1:
            response = np.column_stack([-response, response])
        return Scores.of(response, are_probabilities=method == "predict_proba")

    def _describe_shortfall(self, sizes: Array, too_few: Array) -> str:
        if not self.by_class:
            return f", and there are {sizes[0]:,}, so every set holds every class."
        return (
            f" of each class. The class(es) {describe_labels(self.classes_[too_few])} "
            f"have {describe_labels(sizes[too_few])}, so they are in every set."
        )
