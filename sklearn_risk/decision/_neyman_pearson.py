"""The most powerful threshold whose false-positive rate is capped, with confidence."""

from typing import Any

import numpy as np
from scipy.stats import binom

from sklearn_risk._typing import Array, RandomStateLike
from sklearn_risk.bounds import binomial_bound
from sklearn_risk.decision._base.segmented import Promise, SegmentedRule
from sklearn_risk.decision._order_statistics import Cut, n_spare, rows_needed
from sklearn_risk.decision._scores import Scores


class NeymanPearsonClassifier(SegmentedRule):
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
    by : str, int or callable, default=None
        Gives each row's segment: the name or position of a column of X, or a function
        of X. Each segment gets its own threshold, and all keep the promise together.
        A segment that `fit` has not seen is an error.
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
        The probability of exceeding `max_fpr`, summed over any segments; ties can only
        lower it. It is above `delta`, with a warning, only if too few negatives were
        held out.
    certificate_ : Certificate
        The false-positive rate that holds with probability ``1 - delta``: at most
        `max_fpr`, unless too few negatives were held out.
    thresholds_, certificates_ : dict
        With `by`, each segment's threshold and certificate. There is then no
        `threshold_`, and `certificate_` is for all segments pooled.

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

    _rate, _risk = "max_fpr", "fpr"

    def __init__(
        self,
        estimator: Any = None,
        *,
        max_fpr: float = 0.05,
        delta: float = 0.05,
        holdout: Any = 0.3,
        pos_label: Any = None,
        by: Any = None,
        random_state: RandomStateLike = None,
    ) -> None:
        self.estimator = estimator
        self.max_fpr = max_fpr
        self.delta = delta
        self.holdout = holdout
        self.pos_label = pos_label
        self.by = by
        self.random_state = random_state

    def _class_counted(self) -> int:
        return self._sides()[0]

    def _cut(self, scores: Scores, is_positive: Array, promise: Promise) -> Cut:
        max_fpr, delta = promise.rate, promise.delta
        negatives = np.sort(scores.values[~is_positive])[::-1]
        n_above = n_spare(len(negatives), max_fpr, delta)
        shortfall = ""
        if n_above < 0:
            outcome = "Nothing is flagged"
            if len(negatives):
                outcome = (
                    "The threshold is above all of them, yet the cap fails with "
                    f"probability up to {_failure(len(negatives), promise):.3g}"
                )
            shortfall = (
                f"{promise.asked} needs {rows_needed(max_fpr, delta):,} "
                f"{promise.held_out('negatives')}, and there are {len(negatives):,}. "
                f"{outcome}. Give more rows, or raise holdout, max_fpr or delta."
            )
            if not len(negatives):
                return Cut(np.inf, max_fpr, 0, 0, shortfall)
        n_above = max(n_above, 0)
        threshold = float(scores.just_above(negatives[n_above]))
        # From the rank, fixed in advance: with ties, fewer rows are seen above the
        # threshold, but that count depends on the scores and proves nothing.
        upper = binomial_bound(n_above, len(negatives), delta=delta)
        return Cut(
            threshold,
            upper if shortfall else min(upper, max_fpr),
            int(np.sum(negatives > threshold)),
            len(negatives),
            shortfall,
        )

    def _keep(self, cuts: dict[Any, Cut], groups: Any, promise: Promise) -> None:
        super()._keep(cuts, groups, promise)
        counts = [cut.n_counted for cut in cuts.values() if cut.n_counted]
        self.delta_ = min(sum(_failure(count, promise) for count in counts), 1.0)


def _failure(n_negatives: int, promise: Promise) -> float:
    """Return the probability that the threshold on so many negatives breaks the cap."""
    n_above = max(n_spare(n_negatives, promise.rate, promise.delta), 0)
    return float(binom.cdf(n_above, n_negatives, promise.rate))
