"""What a discriminant keeps of its training rows, in a form that merges."""

from enum import IntEnum
from functools import reduce
from typing import NamedTuple

import numpy as np

from sklearn_risk._data.checks.features import check_finite
from sklearn_risk._data.checks.memory import check_memory
from sklearn_risk._data.checks.weights import add_weights, normalize_weights
from sklearn_risk._data.moments.arithmetic import headroom, ratio
from sklearn_risk._data.moments.sample import column_moments, joint_moments
from sklearn_risk._data.moments.summary import Moments, between_spread, merge
from sklearn_risk._data.slices import row_slices
from sklearn_risk._typing import Array, FloatArray


class Detail(IntEnum):
    """Which joint moments are gathered; each level can give those before it."""

    POOLED = 0  # one correlation for all classes
    PER_CLASS = 1
    FOURTH = 2  # also each class's third and fourth moments, for Ledoit-Wolf


class Rows(NamedTuple):
    """Rows of positive weight, with the index of each one's class."""

    X: Array
    codes: Array
    weights: FloatArray | None

    def take(self, index: slice | Array) -> "Rows":
        """Return a view of a run of rows, or a copy of those at the given positions."""
        # ndarray.take is the faster, but first copies an X that is not contiguous.
        if isinstance(index, slice) or not self.X.flags.c_contiguous:
            X = self.X[index]
        else:
            X = self.X.take(index, axis=0)
        weights = None if self.weights is None else self.weights[index]
        return Rows(X, self.codes[index], weights)

    def all_weights(self) -> FloatArray:
        return np.ones(len(self.X)) if self.weights is None else self.weights


class Statistics(NamedTuple):
    """Moments of each class.

    While there are fewer rows than columns, the rows themselves are the smallest
    form of the joint moments, and stand in for them.
    """

    detail: int
    classes: list[Moments]
    correlation: FloatArray | None = None  # within classes, at Detail.POOLED
    rows: Rows | None = None

    @property
    def weights(self) -> FloatArray:
        return np.array([moments.weight[0] for moments in self.classes])

    def to_plain(self) -> tuple:
        """Return the same data in built-in containers, which any release unpickles."""
        rows = None if self.rows is None else tuple(self.rows)
        return int(self.detail), list(map(tuple, self.classes)), self.correlation, rows

    @classmethod
    def from_plain(cls, plain: tuple) -> "Statistics":
        detail, classes, correlation, rows = plain
        classes = [Moments(*moments) for moments in classes]
        return cls(detail, classes, correlation, None if rows is None else Rows(*rows))


def gather(rows: Rows, n_classes: int, detail: int) -> Statistics:
    """Return the statistics of `rows`, which may be none or have zero weights.

    NaN and infinity are refused on the way, which saves a pass over X.
    """
    n, d = rows.X.shape
    kept = np.arange(n) if rows.weights is None else np.flatnonzero(rows.weights)
    remedy = "Check that y holds class labels, or use fewer features."
    check_memory(12.0 * n_classes * d, _describe(n_classes, d), remedy)
    if len(kept) < d:
        check_finite(rows.X)
        rows = rows.take(kept)
        classes = _class_moments(rows, n_classes, Detail.POOLED)
        return Statistics(detail, classes, rows=rows)
    return _gather_joint(rows, n_classes, detail)


def combine(a: Statistics, b: Statistics) -> Statistics:
    """Return the statistics of the rows behind `a` and `b` together."""
    if not (a.weights.any() and b.weights.any()):
        return a if a.weights.any() else b
    if a.rows is not None and b.rows is not None:
        rows = Rows(
            np.concatenate([a.rows.X, b.rows.X]),
            np.concatenate([a.rows.codes, b.rows.codes]),
            np.concatenate([a.rows.all_weights(), b.rows.all_weights()]),
        )
        return gather(rows, len(a.classes), a.detail)
    a, b = (
        part
        if part.rows is None
        else _gather_joint(part.rows, len(a.classes), a.detail)
        for part in (a, b)
    )
    total = add_weights(np.concatenate([a.weights, b.weights]))
    both = Statistics(a.detail, list(map(merge, a.classes, b.classes)))
    if a.detail > Detail.POOLED:
        return both

    std = within_std(both.classes)
    gaps = [
        between_spread(in_a, in_b) * (moments.spread > 0) * np.sqrt(weight / total)
        for in_a, in_b, moments, weight in zip(
            a.classes, b.classes, both.classes, both.weights, strict=True
        )
    ]
    between = ratio(np.array(gaps), std)
    correlation = between.T @ between
    for part in (a, b):
        assert part.correlation is not None
        spread = np.sqrt(part.weights.sum() / total) * within_std(part.classes)
        stretch = ratio(spread, std)
        correlation += part.correlation * np.outer(stretch, stretch)
    return both._replace(correlation=correlation)


def within_std(classes: list[Moments]) -> FloatArray:
    """Return each column's pooled standard deviation within classes."""
    weights = np.array([moments.weight for moments in classes])
    roots = np.sqrt(ratio(weights, weights.sum(axis=0)))
    return np.hypot.reduce(roots * [moments.spread for moments in classes], axis=0)


class Residuals:
    """Takes each row's class mean from it, and divides by a scale for each column."""

    def __init__(self, classes: list[Moments], scale: FloatArray) -> None:
        means = np.array([moments.mean for moments in classes])
        residues = np.array([moments.residue for moments in classes])
        varies = np.array([moments.spread > 0 for moments in classes]) & (scale > 0)
        self._factor = headroom(scale, *means)
        self._means = means * self._factor
        self._residues = residues * self._factor
        self._scales = np.where(varies, scale * self._factor, np.inf)
        self._needs_residues = (np.abs(self._residues) / self._scales > 1e-14).any()

    def __call__(self, X: Array, codes: Array) -> FloatArray:
        Z = self._means[codes]
        np.subtract(X if self._factor.min() == 1 else X * self._factor, Z, out=Z)
        if self._needs_residues:
            Z -= self._residues[codes]
        Z /= self._scales[codes]
        return Z


def _describe(n_classes: int, d: int) -> str:
    return f"A discriminant of {n_classes:,} classes and {d:,} features"


def _gather_joint(rows: Rows, n_classes: int, detail: int) -> Statistics:
    n, d = rows.X.shape
    # Two summaries and their merger are alive at once.
    n_matrices = 8 + 3 * n_classes * (0, 1, 3)[detail]
    remedy = (
        "Use fewer features.",
        "Use fewer classes or features, or LinearDiscriminant.",
        "Give shrinkage as a number, or use fewer classes or features.",
    )[detail]
    check_memory(float(n_matrices) * d * d, _describe(n_classes, d), remedy)
    # Runs are long enough that merging them costs little beside reading them.
    size = max(2**20, 2048 * n_classes * d, 4 * d * d)
    runs = map(rows.take, row_slices(n, d, size))
    return reduce(combine, (_gather_run(run, n_classes, detail) for run in runs))


def _gather_run(rows: Rows, n_classes: int, detail: int) -> Statistics:
    if rows.weights is not None and not rows.weights.all():
        check_finite(rows.X)
        rows = rows.take(np.flatnonzero(rows.weights))
    if detail > Detail.POOLED:
        return Statistics(detail, _class_moments(rows, n_classes, detail))

    n, d = rows.X.shape
    correlation = np.zeros((d, d))
    # A matrix for each class saves a pass, while these are small beside the rows.
    if 8 * n_classes * d <= n:
        classes = _class_moments(rows, n_classes, Detail.PER_CLASS)
        std, total = within_std(classes), rows.all_weights().sum()
        for moments in classes:
            if moments.correlation is not None:
                stretch = ratio(np.sqrt(moments.weight / total) * moments.spread, std)
                correlation += moments.correlation * np.outer(stretch, stretch)
        classes = [moments._replace(correlation=None) for moments in classes]
        return Statistics(detail, classes, correlation)

    classes = _class_moments(rows, n_classes, detail)
    residuals = Residuals(classes, within_std(classes))
    roots = np.sqrt(normalize_weights(rows.all_weights())) if n else np.empty(0)
    for run in row_slices(n, d, max(2**16, 2 * d * d)):
        Z = residuals(rows.X[run], rows.codes[run])
        Z *= roots[run, None]
        correlation += Z.T @ Z
    return Statistics(detail, classes, correlation)


def _class_moments(rows: Rows, n_classes: int, detail: int) -> list[Moments]:
    add_weights(rows.all_weights())
    order = np.argsort(rows.codes.astype(np.min_scalar_type(n_classes)), kind="stable")
    ends = np.bincount(rows.codes, minlength=n_classes).cumsum()
    classes = []
    for members in np.split(order, ends[:-1]):
        X, _, weights = rows.take(members)
        if detail == Detail.POOLED or not len(X):
            check_finite(X)
            classes.append(column_moments(X, weights))
        else:
            classes.append(joint_moments(X, weights, fourth=detail == Detail.FOURTH))
    return classes
