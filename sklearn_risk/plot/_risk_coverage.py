"""The error among answers against the share of rows answered."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sklearn_risk._data.checks.labels import check_labels
from sklearn_risk._data.checks.weights import check_sample_weight, normalize_weights
from sklearn_risk._data.wrappers import apply_steps, parameters_at_fit, unwrap_to
from sklearn_risk._typing import Array, FloatArray, MatrixLike
from sklearn_risk.decision._scores import is_one_vs_one, one_score_a_class
from sklearn_risk.metrics import risk_coverage_curve
from sklearn_risk.plot._canvas import (
    GUIDE,
    get_axes,
    literal,
    mark_point,
    require_pyplot,
)


class RiskCoverageDisplay:
    """The error among the most confident rows, against their share.

    The curve describes the rows it is drawn from. A threshold read off it has no
    guarantee; :class:`~sklearn_risk.SelectiveClassifier` sets one that has.

    Parameters
    ----------
    coverage, risk : array-like of shape (n_thresholds,)
        As from :func:`~sklearn_risk.metrics.risk_coverage_curve`.
    operating_point : tuple of two floats, default=None
        The coverage and the error among answers of a rule.
    max_error : float, default=None
        The rule's cap on that error.
    name : str, default=None
        The curve's label in the legend, to tell models apart.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> from sklearn_risk import SelectiveClassifier
    >>> from sklearn_risk.distributions import GaussianClasses
    >>> from sklearn_risk.plot import RiskCoverageDisplay
    >>> problem = GaussianClasses([0, 2], 1.0)
    >>> rule = SelectiveClassifier(random_state=0).fit(*problem.sample(5000, 0))
    >>> display = RiskCoverageDisplay.from_estimator(rule, *problem.sample(5000, 1))
    >>> display.operating_point[1] < display.max_error
    True
    """

    def __init__(
        self,
        *,
        coverage: Any,
        risk: Any,
        operating_point: tuple[float, float] | None = None,
        max_error: float | None = None,
        name: str | None = None,
    ) -> None:
        self.coverage = coverage
        self.risk = risk
        self.operating_point = operating_point
        self.max_error = max_error
        self.name = name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: MatrixLike,
        y: Any,
        *,
        sample_weight: Any = None,
        name: str | None = None,
        ax: Any = None,
    ) -> Self:
        """Evaluate a fitted classifier on test rows, and draw its curve.

        Confidence is the largest probability or, without probabilities, the lead of
        the best score. For a rule that abstains, the curve is that of the model it
        wraps, and the rule's own operating point is marked unless it answers no row.

        Parameters
        ----------
        estimator : classifier
            Fitted, with `predict_proba` or `decision_function`.
        X : array-like of shape (n_samples, n_features)
            Rows that it has not seen.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights that act as repetitions of rows.
        name : str, default=None
            The curve's label in the legend.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        RiskCoverageDisplay
            The drawn display.
        """
        require_pyplot()
        check_is_fitted(estimator)
        y = check_labels("y", y)
        weights = normalize_weights(check_sample_weight(sample_weight, len(y)))
        parts = unwrap_to(estimator, "rejected")
        rule, X = parts.final, apply_steps(parts.steps, X)
        model = rule
        while hasattr(model, "rejected"):
            model = model.estimator_
        abstains = model is not rule
        coverage, risk, _ = risk_coverage_curve(
            y, model.predict(X), _confidence(model, X), sample_weight=weights
        )
        return cls(
            coverage=coverage,
            risk=risk,
            operating_point=_operating_point(rule, X, y, weights) if abstains else None,
            max_error=getattr(parameters_at_fit(rule), "max_error", None),
            name=name,
        ).plot(ax=ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the curve, with the cap and the operating point if there are any.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        RiskCoverageDisplay
            This display.
        """
        ax = self.ax_ = get_axes(ax)
        self.figure_ = ax.figure
        label = "Most confident rows" if self.name is None else literal(self.name)
        # With many ties only the marked coverages can be had.
        marker = "." if len(self.coverage) <= 30 else None
        (line,) = ax.plot(self.coverage, self.risk, marker=marker, label=label)
        if self.max_error is not None:
            ax.axhline(self.max_error, label=f"Cap: {self.max_error:g}", **GUIDE)
        if self.operating_point is not None:
            coverage, risk = self.operating_point
            label = f"Rule: coverage {coverage:.2g},\nerror {risk:.2g}"
            mark_point(ax, line, coverage, risk, label=label)
        ax.set(xlabel="Coverage (share of rows answered)", xlim=(0, 1.02))
        ax.set_ylabel("Error among answers")
        ax.legend(loc="best")
        return self


def _confidence(model: Any, X: MatrixLike) -> FloatArray:
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X).max(axis=1)
    if not hasattr(model, "decision_function"):
        raise TypeError(
            f"{type(model).__name__} has neither predict_proba nor decision_function, "
            "so its predictions cannot be ordered by confidence."
        )
    scores = model.decision_function(X)
    if scores.ndim == 2 and is_one_vs_one(model):
        scores = one_score_a_class(scores, len(model.classes_))
    return np.abs(scores) if scores.ndim == 1 else np.diff(np.sort(scores))[:, -1]


def _operating_point(
    rule: Any, X: MatrixLike, y: Array, weights: FloatArray
) -> tuple[float, float] | None:
    answered = weights * ~rule.rejected(X)
    if not answered.any():
        return None
    # As objects, since a reject label may have widened the type of the predictions.
    wrong = np.asarray(rule.predict(X), dtype=object) != y.astype(object)
    return float(answered.sum()), float(np.average(wrong, weights=answered))
