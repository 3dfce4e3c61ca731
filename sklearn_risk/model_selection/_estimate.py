"""An estimate, from cross-validation, of the error of a model trained on all rows."""

from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import check_cv
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.parallel import Parallel, delayed

from sklearn_risk._data.checks.groups import number_groups, one_row_per_group
from sklearn_risk._data.checks.labels import (
    check_discrete,
    describe_labels,
    for_scikit_learn,
    sorted_classes,
)
from sklearn_risk._data.checks.parameters import check_integer, check_number
from sklearn_risk._data.dask.detection import refuse_dask
from sklearn_risk._data.indexing import take_rows
from sklearn_risk._typing import Array, MatrixLike, RandomStateLike
from sklearn_risk.bounds import binomial_bound
from sklearn_risk.bounds._report import Report, confidence, percent
from sklearn_risk.bounds._risks import check_targets, row_losses
from sklearn_risk.bounds._wording import describe_scope
from sklearn_risk.model_selection._learners import check_learner, warn_if_frozen_inside


@dataclass(frozen=True, kw_only=True)
class RiskEstimate(Report):
    """The cross-validated error, with an approximate interval. It is no certificate.

    :func:`estimate_risk` makes one; ``print`` it for a plain-language form.

    Attributes
    ----------
    risk : float
        The share of the rows counted that the model of their fold got wrong.
    lower, upper : float
        The ends of the interval, each one-sided at `delta`.
    delta : float
        How often each end is meant to miss.
    n_samples : int
        The number of rows counted: all, or one of each group.
    n_splits : int
        The number of folds.
    scope : str
        "per group" if one row of each group was counted, and otherwise empty.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn_risk.model_selection import estimate_risk
    >>> X, y = load_iris(return_X_y=True)
    >>> estimate = estimate_risk(GaussianNB(), X, y, random_state=0)
    >>> estimate.lower < estimate.risk < estimate.upper < 0.1
    True
    """

    risk: float
    lower: float
    upper: float
    delta: float
    n_samples: int
    n_splits: int
    scope: str = ""

    def _paragraphs(self) -> list[str]:
        subject = f"error rate {self.scope}".rstrip()
        units = "groups, by one random row of each" if self.scope else "rows"
        return [
            f"The estimated {subject} is {percent(self.risk)}, probably between "
            f"{percent(self.lower, ROUND_FLOOR)} and "
            f"{percent(self.upper, ROUND_CEILING)}.",
            f"From {self.n_splits:,}-fold cross-validation on {self.n_samples:,} "
            f"{units}. Each end is set for {confidence(self.delta)} confidence.",
            "This is an estimate for the model trained on all the rows, not a "
            f"guarantee. It takes the {'groups' if self.scope else 'rows'} as "
            "independent, and is too narrow for a learner that a few rows can sway, "
            "such as a nearest neighbour or a deep tree. For a guarantee, use certify "
            "on held-out rows.",
        ]


def estimate_risk(
    estimator: Any,
    X: MatrixLike,
    y: Any,
    *,
    cv: Any = 10,
    groups: Any = None,
    delta: float = 0.05,
    n_jobs: int | None = None,
    random_state: RandomStateLike = None,
) -> RiskEstimate:
    """Estimate the error of a classifier trained on all the rows, with an interval.

    The interval is the exact binomial one for the errors of cross-validation, taken as
    independent. It is as narrow as that many fresh rows would give, and gives up no
    row. But the folds share their training rows, so it is an estimate for stable
    learners and never a proof; :doc:`/certificates` says how often it misses.

    Parameters
    ----------
    estimator : classifier
        It is cloned and fitted on each fold. Put all preprocessing and tuning inside.
    X : array-like of shape (n_samples, ...)
        The rows, in any form that the estimator takes.
    y : array-like of shape (n_samples,) or (n_samples, n_labels)
        Their classes. With several labels, a row is an error unless all are right.
    cv : int, cross-validation splitter or iterable of splits, default=10
        A number gives that many shuffled, unstratified folds. Other splits must test
        each row exactly once.
    groups : array-like of shape (n_samples,), default=None
        A label shared by rows that depend on each other. Each group stays within one
        fold, and one random row of it counts.
    delta : float, default=0.05
        How often each end of the interval is meant to miss, in (0, 0.5].
    n_jobs : int, default=None
        The number of folds fitted at once.
    random_state : int, RandomState or None, default=None
        Draws the folds, and the row of each group.

    Returns
    -------
    RiskEstimate
        The error, as `risk`, between `lower` and `upper`.

    See Also
    --------
    sklearn_risk.bounds.certify : A guarantee, from rows kept from training.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn_risk.model_selection import estimate_risk
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> print(estimate_risk(GaussianNB(), X, y, random_state=0))
    The estimated error rate is 6.15%, probably between 4.57% and 8.08%.
    ...
    """
    check_learner("estimator", estimator)
    warn_if_frozen_inside("estimator", estimator)
    delta = check_number("delta", delta, 0, 0.5, closed="right")
    refuse_dask("estimate_risk", X=X, y=y, groups=groups)
    y = check_targets(y, allow_matrix=True)
    classes = None
    if y.ndim == 2:
        y = y.astype(np.int8).toarray()
    else:
        check_discrete(y)
        classes = sorted_classes("y", y)
    check_consistent_length(X, y)
    random = check_random_state(random_state)
    group_of = number_groups(groups, len(y))
    if isinstance(cv, Integral) or cv is None:
        splits = _shuffled_folds(check_integer("cv", cv, 2), group_of, random, groups)
    else:
        splits = _given_folds(cv, X, y, groups, group_of)
    for train, _ in splits if classes is not None else ():
        if len(trained := sorted_classes("y", y[train])) < 2:
            raise ValueError(
                f"A fold has only the class(es) {describe_labels(trained)} to train "
                "on. Give at least two classes, and more rows of the rarer one."
            )

    wrong = np.zeros(len(y), dtype=bool)
    mistakes = Parallel(n_jobs=n_jobs)(
        delayed(_mistakes)(estimator, X, y, classes, *split) for split in splits
    )
    for (_, test), fold_wrong in zip(splits, mistakes, strict=True):
        wrong[test] = fold_wrong
    if groups is not None:
        wrong = wrong[one_row_per_group(group_of, random)]
    n, n_wrong = len(wrong), int(wrong.sum())
    return RiskEstimate(
        risk=n_wrong / n,
        lower=1 - binomial_bound(n - n_wrong, n, delta=delta),
        upper=binomial_bound(n_wrong, n, delta=delta),
        delta=delta,
        n_samples=n,
        n_splits=len(splits),
        scope=describe_scope(grouped=groups is not None),
    )


def _shuffled_folds(
    n_splits: int, group_of: Array, random: np.random.RandomState, groups: Any
) -> list[tuple[Array, Array]]:
    n_groups = group_of.max() + 1
    if n_groups < n_splits:
        raise ValueError(
            f"cv={n_splits} needs at least {n_splits} "
            f"{'rows' if groups is None else 'groups'}, and there are {n_groups}. "
            "Give more, or lower cv."
        )
    fold_of = (random.permutation(n_groups) % n_splits)[group_of]
    return [
        (np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
        for fold in range(n_splits)
    ]


def _given_folds(
    cv: Any, X: MatrixLike, y: Array, groups: Any, group_of: Array
) -> list[tuple[Array, Array]]:
    rows = np.arange(len(y))
    given = check_cv(cv).split(X, for_scikit_learn(y) if y.ndim == 1 else y, groups)
    splits = [(rows[train], rows[test]) for train, test in given]
    tested = np.concatenate([rows[:0], *(test for _, test in splits)])
    if not np.array_equal(np.sort(tested), rows):
        raise ValueError(
            "cv must test each row exactly once, as KFold does, or its errors cannot "
            f"be counted as those of {len(y):,} rows; it makes {len(tested):,} tests "
            f"of {len(np.unique(tested)):,} distinct rows."
        )
    if any(np.isin(group_of[test], group_of[train]).any() for train, test in splits):
        raise ValueError(
            f"cv puts a {'row' if groups is None else 'group'} on both sides of a "
            "split, which hides errors. Give a number of folds, or use GroupKFold."
        )
    return splits


def _mistakes(
    estimator: Any,
    X: MatrixLike,
    y: Array,
    classes: Array | None,
    train: Array,
    test: Array,
) -> Array:
    model = clone(estimator).fit(take_rows(X, train), y[train])
    truth = y[test] if y.ndim == 1 else check_targets(y[test], allow_matrix=True)
    return row_losses(model, take_rows(X, test), truth, "error", classes=classes).values
