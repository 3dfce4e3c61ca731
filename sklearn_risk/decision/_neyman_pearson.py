"""The most powerful threshold whose false-positive rate is capped, with confidence."""

import warnings
from typing import Any, Self

import numpy as np
from scipy.stats import binom
from sklearn.metrics import recall_score

from sklearn_risk._data.checks.parameters import check_probability
from sklearn_risk._data.checks.weights import relative_weights
from sklearn_risk._typing import MatrixLike, RandomStateLike
from sklearn_risk.bounds import binomial_bound
from sklearn_risk.decision._answer_threshold import rows_needed
from sklearn_risk.decision._base.flagging import FlaggingRule
from sklearn_risk.decision._base.holdout import Holdout


class NeymanPearsonClassifier(FlaggingRule, Holdout):
    """Flag as many rows as a guaranteed cap on the false-positive rate allows.

    With probability at least ``1 - delta`` over the held-out rows, the share of new
    negatives that are flagged is at most `max_fpr`, whatever the estimator and the
    distribution. Of ``m`` held-out negatives, ``j`` may score above the threshold,
    ``j`` being the largest number with ``P(Binomial(m, max_fpr) <= j) <= delta``. At
    the defaults that needs 59 negatives. The estimator is not refitted afterwards.

    Put preprocessing and tuning inside: ``NeymanPearsonClassifier(GridSearchCV(
    pipeline))``. A step or search outside the rule has seen its held-out rows, which
    voids the guarantee.

    `score` is the recall, which is what a comparison of estimators should maximise.
    Do not search `max_fpr` or `delta` by it: the loosest would always win.

    Parameters
    ----------
    estimator : classifier or PairwiseRanker, default=None
        Anything with ``decision_function`` or, failing that, ``predict_proba``; it
        gets X untouched. With a ``FrozenEstimator`` every row given to `fit` is held
        out, and must be new to it. None means ``SurrogateClassifier()``.
    max_fpr : float, default=0.05
        The cap on the false-positive rate, between 0 and 1.
    delta : float, default=0.05
        The probability allowed for exceeding the cap.
    holdout : float or splitter, default=0.3
        The share of each class kept from training, or a splitter giving one split.
    pos_label : label, default=None
        The class to flag, of two. None means ``classes_[1]``.
    random_state : int, RandomState or None, default=None
        Draws the split. Trying several and keeping the best voids the guarantee.

    Attributes
    ----------
    estimator_ : estimator
        The clone of `estimator`, fitted on the training rows.
    classes_ : ndarray of shape (2,)
        The class labels.
    threshold_ : float
        Rows are flagged above this score of `pos_label`: the estimator's decision
        function (negated for ``classes_[0]``), or its probability of that class.
    delta_ : float
        The probability of exceeding `max_fpr`; ties can only lower it. It is above
        `delta`, with a warning, only if too few negatives were held out.
    certificate_ : Certificate
        The false-positive rate that holds with probability ``1 - delta``: at most
        `max_fpr`, unless too few negatives were held out.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn_risk import NeymanPearsonClassifier
    >>> X, y = make_classification(2000, random_state=0)
    >>> rule = NeymanPearsonClassifier(max_fpr=0.05, random_state=0).fit(X, y)
    >>> print(rule.certificate_)
    With 95% confidence, the false-positive rate is at most 4.73%.
    ...
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        max_fpr: float = 0.05,
        delta: float = 0.05,
        holdout: Any = 0.3,
        pos_label: Any = None,
        random_state: RandomStateLike = None,
    ) -> None:
        self.estimator = estimator
        self.max_fpr = max_fpr
        self.delta = delta
        self.holdout = holdout
        self.pos_label = pos_label
        self.random_state = random_state

    def fit(self, X: MatrixLike, y: Any, groups: Any = None, **params: Any) -> Self:
        """Fit the estimator on some rows, and set the threshold on the others.

        Parameters
        ----------
        X : array-like
            Anything that the wrapped estimator takes.
        y : array-like of shape (n_samples,)
            The labels, of two classes.
        groups : array-like of shape (n_samples,), default=None
            Marks rows that depend on each other, such as one customer's. Groups are
            held out whole, and one random row of each is counted.
        **params : dict
            Passed on to the estimator's ``fit``, cut to the training rows.

        Returns
        -------
        self
        """
        max_fpr = check_probability("max_fpr", self.max_fpr)
        delta = check_probability("delta", self.delta)
        y = self._find_classes(X, y, groups=groups, **params)
        self._find_pair(y)
        negative, positive = self._sides()
        held_out = self._fit_and_hold_out(
            X, y, groups, params, by_class=True, needed=negative
        )
        scores = self._scores(held_out.X)
        negatives = np.sort(scores.values[~self._is_positive(held_out.y)])[::-1]
        n_negatives = len(negatives)
        if not n_negatives:
            del self.estimator_
            raise ValueError(
                f"No row of the negative class {self.classes_.tolist()[negative]!r} "
                "is among the held-out rows counted, so no threshold can be set. Give "
                "more rows of that class, or check pos_label."
            )

        failure = binom.cdf(np.arange(n_negatives), n_negatives, max_fpr)
        n_tolerable = np.count_nonzero(failure <= delta)
        n_above = max(int(n_tolerable) - 1, 0)
        self.threshold_ = float(scores.just_above(negatives[n_above]))
        self.delta_ = float(failure[n_above])

        # From the rank, fixed in advance: with ties, fewer rows are seen above the
        # threshold, but that count depends on the scores and proves nothing.
        upper = binomial_bound(n_above, n_negatives, delta=delta)
        notes = [f"The positive class is {self.classes_.tolist()[positive]!r}."]
        if n_tolerable:
            upper = min(upper, max_fpr)
        else:
            notes.append(
                f"max_fpr={max_fpr:g} at delta={delta:g} needs "
                f"{rows_needed(max_fpr, delta):,} held-out negatives"
                f"{'' if groups is None else ' from distinct groups'}, and there are "
                f"{n_negatives:,}. The threshold is above all of them, yet the cap "
                f"fails with probability up to delta_={self.delta_:.3g}. Give more "
                "rows, or raise holdout, max_fpr or delta."
            )
            warnings.warn(notes[-1], stacklevel=2)
        self.certificate_ = self._certificate(
            "fpr",
            groups,
            upper=upper,
            empirical_risk=np.mean(negatives > self.threshold_),
            n_samples=n_negatives,
            notes=tuple(notes),
        )
        return self

    def score(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> float:
        """Return the recall: the share of the rows of `pos_label` that are flagged.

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
        flagged = self._is_positive(self.predict(X))
        weights = relative_weights(sample_weight, len(flagged))
        return float(recall_score(self._is_positive(y), flagged, sample_weight=weights))
