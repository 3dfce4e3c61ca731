"""What the rules that promise a rate of their flags, overall or by segment, share."""

import warnings
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from sklearn_risk._data.checks.parameters import check_probability
from sklearn_risk._data.checks.segments import (
    find_segments,
    match_segments,
    rows_of_each,
)
from sklearn_risk._typing import Array, MatrixLike
from sklearn_risk.bounds._wording import held_together
from sklearn_risk.decision._base.flagging import FlaggingRule
from sklearn_risk.decision._base.holdout import Holdout
from sklearn_risk.decision._order_statistics import Cut
from sklearn_risk.decision._scores import Scores

_SEGMENTS_SHOWN = 3


class Promise(NamedTuple):
    """What one threshold has to keep, with the words that a message needs."""

    rate: float
    delta: float
    asked: str
    grouped: bool

    def held_out(self, rows: str) -> str:
        return f"held-out {rows}{' from distinct groups' if self.grouped else ''}"


class SegmentedRule(FlaggingRule, Holdout):
    """Base of the rules that set a threshold for each segment on held-out rows."""

    by: Any
    delta: float

    # The parameter that states the promise, and the risk that it limits.
    _rate: ClassVar[str]
    _risk: ClassVar[str]

    def fit(self, X: MatrixLike, y: Any, groups: Any = None, **params: Any) -> Self:
        """Fit the estimator on some rows, and set the thresholds on the others.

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
        rate = check_probability(self._rate, getattr(self, self._rate))
        delta = check_probability("delta", self.delta)
        y = self._find_classes(X, y, groups=groups, **params)
        self._find_pair(y)
        segments, segment_of = [None], np.zeros(len(y), dtype=np.intp)
        asked = f"{self._rate}={rate:g} at delta={delta:g}"
        if self.by is not None:
            segments, segment_of = find_segments(self.by, X)
            asked += f", shared among {len(segments):,} segment(s),"
        promise = Promise(rate, delta / len(segments), asked, groups is not None)

        needed = self._class_counted()
        held_out = self._fit_and_hold_out(
            X, y, groups, params, by_class=needed is not None, needed=needed
        )
        scores, is_positive = self._scores(held_out.X), self._is_positive(held_out.y)
        if needed is not None:
            self._require_rows_of(needed, is_positive)
        rows = rows_of_each(segment_of[held_out.split.counted], len(segments))
        cuts = [self._cut(scores.take(r), is_positive[r], promise) for r in rows]
        self._keep(dict(zip(segments, cuts, strict=True)), groups, promise)
        if shortfalls := describe_shortfalls(segments, [c.shortfall for c in cuts]):
            warnings.warn(shortfalls, stacklevel=2)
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
        return self._recall(X, y, sample_weight)

    def _class_counted(self) -> int | None:
        """Return the position of the class within which the risk is taken, if any."""
        return None

    def _cut(self, scores: Scores, is_positive: Array, promise: Promise) -> Cut:
        """Set the threshold of one segment, whose held-out rows may be none."""
        raise NotImplementedError

    def _require_rows_of(self, position: int, is_positive: Array) -> None:
        wants_positives = position == self._positive()
        if not (is_positive == wants_positives).any():
            del self.estimator_
            raise ValueError(
                f"No row of the {'positive' if wants_positives else 'negative'} class "
                f"{self.classes_.tolist()[position]!r} is among the held-out rows "
                "counted, so no threshold can be set. Give more rows of that class, or "
                "check pos_label."
            )

    def _keep(self, cuts: dict[Any, Cut], groups: Any, promise: Promise) -> None:
        """Store the thresholds and their certificates."""
        positive = (
            f"The positive class is {self.classes_.tolist()[self._positive()]!r}."
        )
        together = "" if self.by is None else held_together(len(cuts))
        certificates = {
            segment: self._certificate(
                self._risk,
                groups,
                segment=segment,
                upper=cut.upper,
                empirical_risk=cut.n_errors / max(cut.n_counted, 1),
                n_samples=cut.n_counted,
                notes=[positive, together, cut.shortfall],
                as_floor=self._risk == "fnr",
            )
            for segment, cut in cuts.items()
        }
        if self.by is None:
            self.threshold_, self.certificate_ = (
                cuts[None].threshold,
                certificates[None],
            )
            return
        self.thresholds_ = {segment: cut.threshold for segment, cut in cuts.items()}
        self.certificates_ = certificates
        # The overall risk is a mean over the segments that flag anything.
        active = [cut for cut in cuts.values() if cut.threshold < np.inf]
        n_counted = sum(cut.n_counted for cut in cuts.values())
        shortfalls = describe_shortfalls([*cuts], [c.shortfall for c in cuts.values()])
        overall = (
            f"Each of {len(cuts):,} segment(s) has its own threshold, and its own "
            "certificate in certificates_."
        )
        self.certificate_ = self._certificate(
            self._risk,
            groups,
            upper=max(cut.upper for cut in active or cuts.values()),
            empirical_risk=sum(cut.n_errors for cut in active) / max(n_counted, 1),
            n_samples=n_counted,
            notes=[positive, overall, shortfalls],
            as_floor=self._risk == "fnr",
        )

    def _thresholds(self, X: MatrixLike) -> Any:
        if (by := self._fixed.by) is None:
            return self.threshold_
        segment_of = match_segments(by, X, list(self.thresholds_))
        return np.array(list(self.thresholds_.values()))[segment_of]


def describe_shortfalls(segments: list[Any], shortfalls: list[str]) -> str:
    """Return one text on the segments that fell short; empty if none did."""
    texts = [
        text if segment is None else f"In segment {segment!r}: {text}"
        for segment, text in zip(segments, shortfalls, strict=True)
        if text
    ]
    if (n_more := len(texts) - _SEGMENTS_SHOWN) > 0:
        texts[_SEGMENTS_SHOWN:] = [
            f"{n_more:,} more segment(s) fall short; see certificates_, and let by "
            "merge small ones."
        ]
    return "\n".join(texts)
