"""What the binary rules that flag the rows scoring above a threshold share."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Tags

from sklearn_risk._data.checks.labels import (
    check_labels,
    encode_labels,
    pos_label_index,
)
from sklearn_risk._typing import Array, FloatArray, MatrixLike
from sklearn_risk.decision._rule import Rule
from sklearn_risk.decision._scores import Scores


class FlaggingRule(Rule):
    """Base of the rules that predict `pos_label` above a threshold on its score."""

    pos_label: Any
    threshold_: float

    def decision_function(self, X: MatrixLike) -> FloatArray:
        """Return the estimator's scores, shifted so that their sign gives `predict`.

        Parameters
        ----------
        X : array-like
            Anything that the wrapped estimator takes.

        Returns
        -------
        ndarray of shape (n_samples,)
            Positive for ``classes_[1]``, whichever class `pos_label` is.
        """
        excess = self._scores(X).values - self.threshold_
        return excess if self._positive() == 1 else -excess

    def predict(self, X: MatrixLike) -> Array:
        """Return `pos_label` for the rows that score above `threshold_`.

        Parameters
        ----------
        X : array-like
            Anything that the wrapped estimator takes.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(np.intp)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _positive(self) -> int:
        return pos_label_index(self.pos_label, self.classes_)

    def _is_positive(self, labels: Any) -> Array:
        truth = encode_labels("y", check_labels("y", labels), self.classes_)
        return truth == self._positive()

    def _scores(self, X: MatrixLike) -> Scores:
        """Return scores that are higher for `pos_label`."""
        if self._score_method("decision_function", "predict_proba") == "predict_proba":
            eta = self._ask("predict_proba", X)
            return Scores.of(eta[:, self._positive()], are_probabilities=True)
        scores = Scores.of(self._ask("decision_function", X), are_probabilities=False)
        return (
            scores if self._positive() == 1 else replace(scores, values=-scores.values)
        )
