"""What the binary rules that flag the rows scoring above a threshold share."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import recall_score
from sklearn.utils import Tags

from sklearn_risk._data.checks.labels import (
    check_labels,
    encode_labels,
    pos_label_index,
)
from sklearn_risk._data.checks.weights import relative_weights
from sklearn_risk._typing import Array, FloatArray, MatrixLike
from sklearn_risk.decision._base.rule import Rule
from sklearn_risk.decision._scores import Scores

# Beyond the arcsinh of any score.
_FAR = 1000.0


class FlaggingRule(Rule):
    """Base of the rules that predict `pos_label` above a threshold on its score."""

    pos_label: Any
    threshold_: float
    # The positions in `classes_` of the two classes that occur, if it has more.
    _pair: list[int] | None

    _added_attributes = {"_pair": lambda old: None}  # noqa: RUF012

    def decision_function(self, X: MatrixLike) -> FloatArray:
        """Return the estimator's scores, shifted so that their sign gives `predict`.

        Parameters
        ----------
        X : array-like
            Anything that the wrapped estimator takes.

        Returns
        -------
        ndarray of shape (n_samples,)
            Positive for ``classes_[1]``, whichever class `pos_label` is. If
            `classes_` also has a class of weight zero, there is a column a class.
        """
        decision = self._decide(X)
        if self._pair is None:
            return decision
        columns = np.full((len(decision), len(self.classes_)), -np.inf)
        columns[:, self._pair] = np.column_stack([-decision, decision]) / 2
        return columns

    def predict(self, X: MatrixLike) -> Array:
        """Return `pos_label` for the rows that score above their threshold.

        Parameters
        ----------
        X : array-like
            Anything that the wrapped estimator takes.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        is_second = self._decide(X) > 0
        return self.classes_[np.take(self._pair or [0, 1], is_second.astype(np.intp))]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _find_pair(self, labels: Array) -> None:
        """Settle the two classes, given the labels of the rows that have weight."""
        self._pair = None
        if len(self.classes_) > 2:
            present = np.unique(encode_labels("y", labels, self.classes_)).tolist()
            self._pair = present if len(present) == 2 else None
        self._sides()

    def _sides(self) -> tuple[int, int]:
        """Return the positions in `classes_` of the negative and the positive class."""
        classes = self.classes_ if self._pair is None else self.classes_[self._pair]
        first, second = self._pair or [0, 1]
        is_second = pos_label_index(self._fixed.pos_label, classes)
        return (first, second) if is_second else (second, first)

    def _positive(self) -> int:
        return self._sides()[1]

    def _decide(self, X: MatrixLike) -> FloatArray:
        """Return scores that are positive for the later of the two classes."""
        scores, thresholds = self._scores(X).values, self._thresholds(X)
        excess = scores - thresholds
        if np.isinf(thresholds).any():
            # All rows or none are flagged, yet the scores stay finite and in order.
            settled = np.arcsinh(scores) - _FAR * np.sign(thresholds)
            excess = np.where(np.isinf(thresholds), settled, excess)
        negative, positive = self._sides()
        return excess if positive > negative else -excess

    def _thresholds(self, X: MatrixLike) -> Any:
        """Return the threshold of all rows, or of each."""
        return self.threshold_

    def _recall(
        self, X: MatrixLike, y: Any, sample_weight: Any, *, of_positives: bool = True
    ) -> float:
        """Return the share of the positives flagged, or of the negatives spared."""
        flagged = self._is_positive(self.predict(X))
        weights = relative_weights(sample_weight, len(flagged))
        return float(
            recall_score(
                self._is_positive(y),
                flagged,
                pos_label=of_positives,
                sample_weight=weights,
            )
        )

    def _is_positive(self, labels: Any) -> Array:
        truth = encode_labels("y", check_labels("y", labels), self.classes_)
        return truth == self._positive()

    def _scores(self, X: MatrixLike) -> Scores:
        """Return scores that are higher for `pos_label`."""
        method = self._score_method("decision_function", "predict_proba")
        response = self._ask(method, X)
        negative, positive = self._sides()
        if method == "predict_proba":
            return Scores.of(response[:, positive], are_probabilities=True)
        if response.ndim == 2:
            lead = response[:, positive] - response[:, negative]
            return Scores.of(lead, are_probabilities=False)
        scores = Scores.of(response, are_probabilities=False)
        return scores if positive == 1 else replace(scores, values=-scores.values)
