"""The alarm for a risk that has passed its limit."""

import copy
import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp
from sklearn.utils.validation import check_is_fitted

from sklearn_risk._data.checks.costs import check_cost_matrix
from sklearn_risk._data.checks.labels import sorted_classes
from sklearn_risk._data.checks.parameters import check_choice, check_number
from sklearn_risk._data.wrappers import decisive_parameter, parameters_at_fit, unwrap
from sklearn_risk._typing import Array, FloatArray
from sklearn_risk.bounds._holdout import refuse_unused_costs
from sklearn_risk.bounds._report import confidence, percent, rounded
from sklearn_risk.bounds._risks import FLAGGING_RISKS, positive_index, wrong_flags
from sklearn_risk.bounds._wording import RISK_NAMES, counted_rows
from sklearn_risk.metrics._inputs import find_classes
from sklearn_risk.monitoring._detector import Monitor, count_rows
from sklearn_risk.monitoring._losses import (
    as_batch,
    fill_rejections,
    mark_uncovered,
    number_rows,
)

_RISKS = ("error", "fpr", "fnr", "fdr", "cost", "miscoverage")
# Each bet is that the odds of a loss have grown by the factor exp(_LOG_ODDS).
_LOG_ODDS = 4 / 2.0 ** np.arange(8)
_GAINS = np.expm1(_LOG_ODDS)[:, np.newaxis]
_MAX_HISTORY = 1000


class RiskMonitor(Monitor):
    """Ring when labelled rows show that a model's risk has passed a limit.

    While the risk stays within `limit`, the chance that it ever rings is at most
    `delta`, however long the stream and however often one looks. The risk is that of
    the next row given the earlier ones, so rows need not be independent. Which rows get
    a label, and when, must not depend on their own loss. Memory is constant.

    Parameters
    ----------
    limit : float
        The largest acceptable risk: a share below 1, or a mean cost.
    risk : {"error", "fpr", "fnr", "fdr", "cost", "miscoverage"}, default="error"
        As in :func:`~sklearn_risk.bounds.certify`. To watch a floor on the recall or
        the precision, limit "fnr" or "fdr" to 1 minus the floor.
    cost_matrix : array-like of shape (K, K), default=None
        The costs ``[true, predicted]``, for ``risk="cost"``.
    labels : array-like of shape (K,), default=None
        The classes, in the order of `cost_matrix` or of a set's columns. Any other
        label is refused. Where the risk needs them and there is no `pos_label`, they
        default to 0, 1, ..., or to the index of a `cost_matrix` that is a frame.
    pos_label : label, default=None
        The class that "fpr", "fnr" and "fdr" take against the rest; by default the
        greater of two.
    delta : float, default=0.05
        The largest chance of a false alarm, over the whole stream.

    Attributes
    ----------
    alarm_ : bool
        Whether the alarm has rung. It then stays on.
    alarm_at_ : int or None
        The number of rows fed when it rang.
    n_samples_ : int
        The number of rows fed, with those that the risk does not count.

    Examples
    --------
    >>> from sklearn_risk.monitoring import RiskMonitor
    >>> monitor = RiskMonitor(0.1)
    >>> y_true, y_pred = [0, 0, 0, 0, 1] * 20, [0] * 100  # One in five is wrong.
    >>> monitor.update(y_true, y_pred).alarm_
    False
    >>> monitor.update(y_true, y_pred).alarm_at_
    145
    """

    def __init__(
        self,
        limit: float,
        *,
        risk: str = "error",
        cost_matrix: Any = None,
        labels: Any = None,
        pos_label: Any = None,
        delta: float = 0.05,
    ) -> None:
        super().__init__(len(_LOG_ODDS), delta)
        self.risk = self._risk = check_choice("risk", risk, _RISKS)
        self.cost_matrix, self.labels, self.pos_label = cost_matrix, labels, pos_label
        refuse_unused_costs(risk, cost_matrix)
        self._classes = _classes(risk, labels, pos_label, cost_matrix)
        self._positive = _positive(risk, self._classes, pos_label)
        self._range = (0.0, 1.0)
        if risk == "cost":
            assert self._classes is not None
            self._costs = check_cost_matrix(cost_matrix, self._classes).copy()
            self._range = float(self._costs.min()), float(self._costs.max())
        self.limit = check_number("limit", limit, *self._range, closed="left")
        self._limit = self.limit
        if self._limit == self._range[1]:
            raise ValueError(f"Every cost is {limit}, so there is nothing to watch.")
        self._reject_label: Any = None
        self._rule_delta: float | None = None
        # A tally is the rows fed, the rows counted, and their losses scaled to [0, 1].
        self._tally = np.zeros(3)
        self._history = np.zeros((0, 3))

    @classmethod
    def from_rule(cls, rule: Any, *, delta: float = 0.05) -> Self:
        """Return a monitor whose limit is the bound that a rule certified.

        Parameters
        ----------
        rule : estimator
            A fitted rule with a ``certificate_``, or a pipeline or search around one.
            The segments of a rule with ``by`` are pooled, under their largest bound.
            A rule that abstains needs a ``reject_label``, to mark the rows to skip.
        delta : float, default=0.05
            The monitor's own. The certificate may be wrong too, so on an unchanged
            population the two deltas add.

        Returns
        -------
        RiskMonitor
        """
        check_is_fitted(rule)
        rule = _certified_rule(rule)
        certificate, fixed = rule.certificate_, parameters_at_fit(rule)
        name, risk = type(rule).__name__, certificate.risk
        if certificate.is_vacuous:
            raise ValueError(
                f"{name} has a vacuous certificate, which no stream can contradict. "
                "Fit it on more rows, or choose a limit: RiskMonitor(limit, risk=...)."
            )
        reject_label = decisive_parameter(rule, "reject_label")
        if risk == "selective" and reject_label is None:
            raise ValueError(
                f"{name} certified its answers alone, and without a reject_label its "
                "predictions do not tell which those are. Fit it with one, or feed "
                f"RiskMonitor({certificate.upper:g}) only the rows that it answers."
            )
        pos_label = decisive_parameter(rule, "pos_label")
        monitor = cls(
            certificate.upper,
            risk="error" if risk == "selective" else risk,
            cost_matrix=fixed.cost_matrix if risk == "cost" else None,
            labels=getattr(rule, "classes_", None),
            pos_label=pos_label if risk in FLAGGING_RISKS else None,
            delta=delta,
        )
        monitor.risk = monitor._risk = risk
        monitor._reject_label, monitor._rule_delta = reject_label, certificate.delta
        return monitor

    @property
    def interval_(self) -> tuple[float, float]:
        """Bounds on the mean risk of all the rows so far.

        With probability ``1 - delta`` they hold at every row at once. After a long
        good stretch they follow a change much later than the alarm does.
        """
        lower, upper = self._intervals(self._tally[np.newaxis])
        return float(lower[0]), float(upper[0])

    def update(self, y_true: Any, y_pred: Any) -> Self:
        """Take the next row or rows, in order. Batching does not change the result.

        Parameters
        ----------
        y_true : label or array-like of shape (n_samples,)
            The true labels.
        y_pred : label or array-like of shape (n_samples,)
            What the model predicted. For "miscoverage", the output of ``predict_set``
            or ``predict_interval``.

        Returns
        -------
        self
            Unchanged, if the batch is refused.
        """
        y_true, y_pred = as_batch(y_true, y_pred, is_region=self._risk == "miscoverage")
        if not len(y_true):
            return self
        losses, counted = self._losses(y_true, y_pred)
        rows = np.flatnonzero(counted)
        losses = losses[rows].astype(np.float64)
        tallies = np.column_stack(
            [
                np.append(self._tally[0], self.n_samples_ + rows + 1),
                self._n_counted + np.arange(len(rows) + 1),
                np.append(self._tally[2], losses).cumsum(),
            ]
        )
        updated = copy.copy(self)  # An interrupt, too, leaves the monitor as it was.
        updated._bet(losses, tallies)
        updated.n_samples_ += len(y_true)
        updated._tally = tallies[-1].copy()
        stride = 1 << (updated._n_counted // _MAX_HISTORY).bit_length()
        history = np.vstack(
            [self._history, tallies[stride - self._n_counted % stride :: stride]]
        )
        updated._history = history[history[:, 1] % stride == 0]
        vars(self).update(vars(updated))
        return self

    def __repr__(self) -> str:
        return f"<RiskMonitor: {self._risk} <= {self._limit:g}, {self._status()}>"

    def _losses(self, y_true: Any, y_pred: Any) -> tuple[Array, Array]:
        """Return each row's loss, scaled to [0, 1], and whether the risk counts it."""
        counted = np.ones(len(y_true), dtype=bool)
        if self._risk == "miscoverage":
            return mark_uncovered(y_true, y_pred, self._classes), counted
        if self._risk == "selective":
            assert self._classes is not None
            filler = self._classes[0]
            y_pred, counted = fill_rejections(y_pred, self._reject_label, filler)
        truth, predicted, classes = number_rows(
            y_true, y_pred, self._classes, self._positive
        )
        if self._risk == "cost":
            return self._scale(self._costs)[truth, predicted], counted
        if self._risk not in FLAGGING_RISKS:
            return truth != predicted, counted
        index = classes.index(self._positive)
        return wrong_flags(self._risk, truth == index, predicted == index)

    def _scale(self, risk: Any) -> Any:
        least, worst = self._range
        # Halved, as the difference of two finite costs can overflow.
        return (risk / 2 - least / 2) / (worst / 2 - least / 2)

    def _unscale(self, share: Any) -> Any:
        least, worst = self._range
        return (1 - share) * least + share * worst

    def _log_factors(self, values: FloatArray) -> FloatArray:
        return np.log1p(_GAINS * values) - np.log1p(_GAINS * self._scale(self._limit))

    def _intervals(self, tallies: FloatArray) -> tuple[FloatArray, FloatArray]:
        _, n_rows, total = tallies.T
        lower = _least_mean(total, n_rows, self._delta / 2)
        upper = 1 - _least_mean(n_rows - total, n_rows, self._delta / 2)
        return self._unscale(lower), self._unscale(upper)

    def _show(self, risk: float, rounding: str | None = None) -> str:
        if self._risk == "cost":
            return f"{float(rounded(Decimal(repr(float(risk))), 4, rounding)):.12g}"
        return percent(float(risk), rounding)

    def _paragraphs(self) -> list[str]:
        name, kind = RISK_NAMES[self._risk], counted_rows(self._risk)
        limit = f"its limit of {self._show(self._limit, ROUND_CEILING)}"
        if self.alarm_at_ is None:
            paragraphs = [
                f"No alarm after {count_rows(self.n_samples_)}: the {name} has not "
                f"been shown to pass {limit}."
            ]
        else:
            first, n_rows, mean = self._alarming_stretch()
            paragraphs = [
                f"Alarm at row {self.alarm_at_:,}: the {name} has passed {limit}.",
                f"From row {first:,} to the alarm it was "
                f"{self._show(self._unscale(mean))}, on {count_rows(n_rows, kind)}. "
                "That stretch was picked for being bad, so this may overstate it.",
                "Check the inputs and labels for a fault. If there is none, retrain on "
                "recent rows, certify the new model, and start a new monitor.",
            ]
        if self._n_counted:
            lower, upper = self.interval_
            mean = self._unscale(self._tally[2] / self._n_counted)
            paragraphs.append(
                f"Measured so far: {self._show(mean)} on "
                f"{count_rows(self._n_counted, kind)}. With {confidence(self._delta)} "
                f"confidence, their mean risk is between "
                f"{self._show(lower, ROUND_FLOOR)} and "
                f"{self._show(upper, ROUND_CEILING)}."
            )
        if self._risk in FLAGGING_RISKS:
            paragraphs.append(f"The positive class is {self._positive!r}.")
        promise = (
            "While the risk stays within the limit, the chance of ever ringing is at "
            f"most {percent(self._delta, ROUND_CEILING)}, provided that which rows get "
            "a label, and when, does not depend on their own loss."
        )
        if self._rule_delta is not None:
            promise += (
                " The limit is a certificate's, which is wrong with a further chance "
                f"of up to {percent(self._rule_delta, ROUND_CEILING)}."
            )
        return [*paragraphs, promise]


def _classes(risk: str, labels: Any, pos_label: Any, cost_matrix: Any) -> Array | None:
    """Return the known classes. No batch may settle them, or batching would matter."""
    if labels is None and risk == "cost":
        if not hasattr(cost_matrix, "__len__"):
            raise ValueError(
                "risk='cost' needs a cost_matrix, with a row for each true class and a "
                f"column for each predicted class; got {cost_matrix!r}."
            )
        is_frame = hasattr(cost_matrix, "axes")
        labels = cost_matrix.axes[0] if is_frame else np.arange(len(cost_matrix))
    if labels is None and risk in FLAGGING_RISKS and pos_label is None:
        labels = [0, 1]
    return None if labels is None else find_classes(labels, None).copy()


def _positive(risk: str, classes: Array | None, pos_label: Any) -> Any:
    if risk not in FLAGGING_RISKS:
        if pos_label is not None:
            raise ValueError(
                f"pos_label has no effect on risk={risk!r}; it names the positive "
                "class of 'fpr', 'fnr' and 'fdr'."
            )
        return None
    if classes is None:
        if np.ndim(pos_label):
            raise ValueError(f"pos_label must be a single label; got {pos_label!r}.")
        return np.asarray(pos_label).item()
    ordered = sorted_classes("labels", classes)
    return ordered.tolist()[positive_index(pos_label, ordered, risk)]


def _certified_rule(model: Any) -> Any:
    """Return the part of `model` that holds a certificate."""
    parts = unwrap(model)
    for rule in (*parts.searches, parts.final):
        if getattr(rule, "certificate_", None) is not None:
            return rule
    raise TypeError(
        f"{type(parts.final).__name__} has no certificate to watch. Use a rule that "
        "certifies a risk, such as CertifiedClassifier or a conformal rule with delta, "
        "or choose a limit: RiskMonitor(limit, risk=...)."
    )


def _least_mean(total: FloatArray, n_rows: FloatArray, delta: float) -> FloatArray:
    """Return the mean up to which bets from the first row have won 1 / delta."""
    low, high = np.zeros_like(total), np.ones_like(total)
    for _ in range(50):
        middle = (low + high) / 2
        wealth = np.outer(_LOG_ODDS, total) - n_rows * np.log1p(_GAINS * middle)
        is_refuted = logsumexp(wealth, axis=0) >= math.log(len(_GAINS) / delta)
        low, high = np.where(is_refuted, [middle, high], [low, middle])
    return low
