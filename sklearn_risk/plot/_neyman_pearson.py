"""The operating point of a Neyman-Pearson rule on its ROC curve."""

from typing import Any, Self

import numpy as np
from sklearn.metrics import roc_curve
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from sklearn_risk._data.checks.labels import check_labels, encode_labels
from sklearn_risk._data.wrappers import unwrap
from sklearn_risk._typing import MatrixLike
from sklearn_risk.decision import NeymanPearsonClassifier
from sklearn_risk.plot._canvas import GUIDE, get_axes, mark_point, require_pyplot


class NeymanPearsonDisplay:
    """A ROC curve, with the cap on false positives and the rule's operating point.

    The point usually lies to the left of the cap: that distance pays for the
    guarantee. Under a cap of 0.2 the x-axis is logarithmic, except next to zero.

    Parameters
    ----------
    fpr, tpr : array-like of shape (n_thresholds,)
        The false- and true-positive rates along the curve.
    operating_point : tuple of two floats
        The rule's own false- and true-positive rates.
    max_fpr : float
        The cap.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> from sklearn_risk import NeymanPearsonClassifier
    >>> from sklearn_risk.distributions import GaussianClasses
    >>> from sklearn_risk.plot import NeymanPearsonDisplay
    >>> problem = GaussianClasses([0, 2], 1.0)
    >>> rule = NeymanPearsonClassifier(random_state=0).fit(*problem.sample(2000, 0))
    >>> display = NeymanPearsonDisplay.from_estimator(rule, *problem.sample(5000, 1))
    >>> display.operating_point[0] < display.max_fpr
    True
    """

    def __init__(
        self,
        *,
        fpr: Any,
        tpr: Any,
        operating_point: tuple[float, float],
        max_fpr: float,
    ) -> None:
        self.fpr = fpr
        self.tpr = tpr
        self.operating_point = operating_point
        self.max_fpr = max_fpr

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: MatrixLike, y: Any, *, ax: Any = None
    ) -> Self:
        """Evaluate a fitted rule on test rows, and draw it.

        Parameters
        ----------
        estimator : NeymanPearsonClassifier
            A fitted rule, or a pipeline or search around one.
        X : array-like of shape (n_samples, n_features)
            Rows that the rule has not seen.
        y : array-like of shape (n_samples,)
            Their labels, with both classes present.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        NeymanPearsonDisplay
            The drawn display.
        """
        require_pyplot()
        check_is_fitted(estimator)
        rule = unwrap(estimator).final
        if not isinstance(rule, NeymanPearsonClassifier):
            raise TypeError(
                "estimator must be a NeymanPearsonClassifier; got "
                f"{type(rule).__name__}. For other models, use RocCurveDisplay from "
                "sklearn.metrics."
            )
        index = rule._positive()
        positive = encode_labels("y", check_labels("y", y), rule.classes_) == index
        if positive.all() or not positive.any():
            raise ValueError("A ROC curve needs rows of both classes; y has only one.")
        scores = estimator.decision_function(X) * (1 if index else -1)
        check_consistent_length(scores, positive)
        flagged = np.asarray(estimator.predict(X)) == rule.classes_[index]
        fpr, tpr, _ = roc_curve(positive, scores)
        point = float(flagged[~positive].mean()), float(flagged[positive].mean())
        display = cls(
            fpr=fpr, tpr=tpr, operating_point=point, max_fpr=rule._fixed.max_fpr
        )
        return display.plot(ax=ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the curve, the cap and the point.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        NeymanPearsonDisplay
            This display.
        """
        ax = self.ax_ = get_axes(ax)
        self.figure_ = ax.figure
        fpr, tpr = self.operating_point
        (line,) = ax.plot(self.fpr, self.tpr, label="ROC curve")
        ax.axvline(self.max_fpr, label=f"Cap: {self.max_fpr:g}", **GUIDE)
        label = f"Rule: power {tpr:.2g},\nfalse positives {fpr:.2g}"
        mark_point(ax, line, fpr, tpr, label=label, clip_on=False)
        if self.max_fpr < 0.2:
            linear_below = 10 ** np.floor(np.log10(self.max_fpr) - 1)
            ax.set_xscale(
                "symlog", linthresh=linear_below, linscale=0.5, subs=range(2, 10)
            )
            ax.xaxis.set_major_formatter("{x:g}")
        ax.set(xlim=(0, 1), ylim=(0, 1.02))
        ax.set(xlabel="False-positive rate", ylabel="True-positive rate (power)")
        ax.legend(loc="best")
        return self
