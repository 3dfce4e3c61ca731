"""The rule that spends a fixed budget of flags on the highest scores."""

import math
import warnings
from typing import Any, Self

import numpy as np
from sklearn.metrics import precision_score
from sklearn.utils import Tags

from sklearn_risk._data.checks.groups import number_groups
from sklearn_risk._data.checks.parameters import check_probability
from sklearn_risk._data.checks.weights import relative_weights
from sklearn_risk._data.indexing import take_fit_rows, take_rows
from sklearn_risk._typing import Array, FloatArray, MatrixLike, RandomStateLike
from sklearn_risk.decision._base.flagging import FlaggingRule
from sklearn_risk.decision._base.holdout import Holdout, Split
from sklearn_risk.decision._base.split import check_holdout
from sklearn_risk.decision._scores import Scores

# 0.29 * 100 is 28.999999999999996, and must buy 29 rows.
_ROUND_UP = 1 + 1e-13
# Flagging less than this part of the budget draws a warning.
_SPENT_ENOUGH = 0.9


class MassConstrainedClassifier(FlaggingRule, Holdout):
    """Flag the share `mass` of rows that score highest.

    The threshold lies just above an order statistic of the scores of the rows given
    to `fit`, so that as many of them as possible are flagged without exceeding `mass`.
    If the scores rise with the true η, no rule that flags this share has a lower
    error or a higher precision. On new rows `predict` flags about that share, and
    `select` exactly. An estimator that overfits, such as a forest, scores its training
    rows unlike new ones: give a `holdout`, or freeze it and fit the rule on fresh rows.

    `score` is the precision of `predict`, so a search maximises it to tune the
    estimator. Do not search `mass` by it: the smallest would win.

    Parameters
    ----------
    estimator : classifier or PairwiseRanker, default=None
        Anything with ``decision_function`` or, failing that, ``predict_proba``; it
        gets X untouched. A ``FrozenEstimator`` is not refitted. None means
        ``SurrogateClassifier()``.
    mass : float, default=0.1
        The share of rows to flag, between 0 and 1.
    pos_label : label, default=None
        The class to flag, of two. None means ``classes_[1]``.
    holdout : float, splitter or None, default=None
        The share of rows that are kept from training to set the threshold, or a
        splitter giving one split. With None, or a ``FrozenEstimator``, all rows set it.
    random_state : int, RandomState or None, default=None
        Draws the split.

    Attributes
    ----------
    estimator_ : estimator
        The fitted clone of `estimator`.
    classes_ : ndarray of shape (2,)
        The class labels.
    threshold_ : float
        Rows are flagged above this score of `pos_label`: the estimator's decision
        function (negated for ``classes_[0]``), or its probability of that class.
    mass_ : float
        The weighted share flagged of the rows that set the threshold. Ties leave it
        below `mass`, with a warning if by over a tenth.

    Examples
    --------
    >>> from sklearn_risk import MassConstrainedClassifier
    >>> X, y = [[x] for x in range(10)], [0, 0, 0, 1, 0, 0, 1, 0, 1, 1]
    >>> rule = MassConstrainedClassifier(mass=0.2).fit(X, y)
    >>> rule.predict(X)
    array([0, 0, 0, 0, 0, 0, 0, 0, 1, 1])
    >>> rule.select([[1], [4], [2], [0], [3]])
    array([False,  True, False, False, False])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        mass: float = 0.1,
        pos_label: Any = None,
        holdout: Any = None,
        random_state: RandomStateLike = None,
    ) -> None:
        self.estimator = estimator
        self.mass = mass
        self.pos_label = pos_label
        self.holdout = holdout
        self.random_state = random_state

    def fit(
        self,
        X: MatrixLike,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        **params: Any,
    ) -> Self:
        """Fit the estimator, and set the threshold on its scores.

        Parameters
        ----------
        X : array-like
            Anything that the wrapped estimator takes.
        y : array-like of shape (n_samples,)
            The labels, of two classes.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights that act as repetitions of rows; also passed on to the estimator.
        groups : array-like of shape (n_samples,), default=None
            Marks rows that depend on each other. With a `holdout`, groups are held out
            whole; without, they are only passed on to the estimator.
        **params : dict
            Passed on to the estimator's ``fit``, cut to the training rows.

        Returns
        -------
        self
        """
        mass = check_probability("mass", self.mass)
        y = self._find_classes(
            X, y, sample_weight=sample_weight, groups=groups, **params
        )
        weights, own = self._row_weights(sample_weight, params, len(y))
        self._find_pair(y[weights > 0])
        self._remember_rows(X)
        if self.holdout is not None and check_holdout(self.holdout) and self._trains():
            rows = self._fit_apart(X, y, weights, groups, params | own)
            X, weights = take_rows(X, rows), weights[rows]
        else:
            params = self._routed(params, groups=groups, **own)
            if self._pair is not None and self._trains():
                # The estimator may take only two classes.
                rows = np.flatnonzero(weights)
                X, y, params = take_fit_rows(X, y, params, rows)
                weights = weights[rows]
            self._fit_estimator(X, y, params)
        self._set_threshold(self._scores(X), weights, mass)
        return self

    def select(self, X: MatrixLike) -> Array:
        """Mark exactly ``floor(mass * n_samples)`` rows: those that score highest.

        Unlike `predict`, this compares the rows of a batch with each other. Among
        equal scores the earlier rows are taken.

        Parameters
        ----------
        X : array-like
            Anything that the wrapped estimator takes.

        Returns
        -------
        ndarray of bool, of shape (n_samples,)
        """
        scores = self._scores(X).values
        budget = math.floor(float(self._fixed.mass) * len(scores) * _ROUND_UP)
        selected = np.zeros(len(scores), dtype=bool)
        selected[np.argsort(-scores, kind="stable")[:budget]] = True
        return selected

    def score(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> float:
        """Return the precision: the share of flagged rows that are of `pos_label`.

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
            0 if no row is flagged.
        """
        flagged = self._is_positive(self.predict(X))
        weights = relative_weights(sample_weight, len(flagged))
        return float(
            precision_score(
                self._is_positive(y), flagged, sample_weight=weights, zero_division=0
            )
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags

    def _fit_apart(
        self,
        X: MatrixLike,
        y: Array,
        weights: FloatArray,
        groups: Any,
        params: dict[str, Any],
    ) -> Array:
        """Fit the estimator on the training rows, and return the held-out ones."""
        for_training = self._training_params(params, groups)
        training, counted = self._split(X, y, groups, params)
        group_of = number_groups(groups, len(y))
        # The budget is a share of the rows, so all of a held-out group count.
        held_out = np.flatnonzero(np.isin(group_of, group_of[counted]))
        split = Split(*(rows[weights[rows] > 0] for rows in (training, held_out)))
        self._check_split(y, split, grouped=groups is not None)
        self._warn_of_frozen_parts()
        self._fit_estimator(*take_fit_rows(X, y, for_training, split.training))
        return split.counted

    def _set_threshold(self, scores: Scores, weights: FloatArray, mass: float) -> None:
        scores = scores.take(weights > 0)
        weights = weights[weights > 0]
        order = np.argsort(-scores.values)
        spent = weights[order].cumsum()
        n_afforded = np.searchsorted(spent[:-1], mass * spent[-1] * _ROUND_UP, "right")
        self.threshold_ = float(scores.just_above(scores.values[order[n_afforded]]))
        n_flagged = np.count_nonzero(scores.values > self.threshold_)
        self.mass_ = float(spent[n_flagged - 1] / spent[-1]) if n_flagged else 0.0

        if n_flagged < n_afforded and self.mass_ < _SPENT_ENOUGH * mass:
            cause = "many rows tie at the threshold, and tied rows are never flagged"
            remedy = (
                "Use an estimator with finer scores, or select(X), which splits ties"
            )
        elif not n_flagged:
            cause = "the highest-scoring row alone is a larger share"
            remedy = "Give more rows, or raise mass"
        else:
            return
        warnings.warn(
            f"Only {self.mass_:.2%} of the rows are flagged, for mass={mass:g}: "
            f"{cause}. {remedy}.",
            stacklevel=3,
        )
