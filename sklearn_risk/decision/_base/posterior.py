"""What the rules that minimise an expected cost under the posterior η share."""

import warnings
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from sklearn_risk._data.checks.labels import encode_labels
from sklearn_risk._data.checks.weights import normalize_weights, relative_weights
from sklearn_risk._data.wrappers import unwrap
from sklearn_risk._typing import Array, FloatArray, MatrixLike
from sklearn_risk.decision._base.metadata import training_weights
from sklearn_risk.decision._base.rule import Rule

# source_priors may be rounded: odds within this factor count as equal.
_SAME_ODDS = 1.25


class PosteriorRule(Rule):
    """Base of the rules that pick the class of least expected cost."""

    cost_matrix_: FloatArray | None
    class_shares_: FloatArray

    def predict_proba(self, X: MatrixLike) -> FloatArray:
        """Return η, the estimated probability of each class. Costs do not change it.

        Parameters
        ----------
        X : array-like
            Anything that the wrapped estimator takes.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return self._ask("predict_proba", X)

    def decision_function(self, X: MatrixLike) -> FloatArray:
        """Return scores that give the class of least expected cost.

        Parameters
        ----------
        X : array-like
            Anything that the wrapped estimator takes.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes, the η of ``classes_[1]`` less the threshold that the
            costs imply. For more, minus the expected cost of each class.
        """
        return self._decide(self.predict_proba(X), self.cost_matrix_)

    def _fit_posterior(
        self,
        X: MatrixLike,
        y: Array,
        sample_weight: Any,
        params: dict[str, Any],
        source_priors: FloatArray | None = None,
    ) -> FloatArray:
        """Fit the estimator, set `class_shares_`, and return the shares it learnt."""
        weights, own = self._row_weights(sample_weight, params, len(y))
        self._fit_estimator(X, y, self._routed(params, **own))
        self.class_shares_ = learnt = self._shares(y, weights)
        if not self._is_frozen():
            self._remember_rows(X)
            # Metadata routing can give the estimator other weights than the rule's.
            trained_with = training_weights(self._wrapped(), params | own)
            learnt = self._shares(y, relative_weights(trained_with, len(y)))

        model = unwrap(self.estimator_).final
        if not hasattr(self.estimator_, "predict_proba"):
            del self.estimator_
            raise ValueError(
                f"{type(self).__name__} needs class probabilities, and {model!r} has "
                "no predict_proba (the hinge loss, for one, does not estimate them). "
                "Use a loss that does, such as loss='logistic'; wrap the estimator in "
                "CalibratedClassifierCV; or use a rule that needs only scores: "
                "SelectiveClassifier, MassConstrainedClassifier or "
                "NeymanPearsonClassifier."
            )
        class_weight = getattr(model, "class_weight", None)
        if self._is_tilted(class_weight, source_priors):
            warnings.warn(
                f"{type(model).__name__} has class_weight={class_weight!r}, which "
                f"tilts its probabilities, but {type(self).__name__} takes them at "
                "face value. Drop class_weight and state the costs instead, or undo it "
                "with PlugInClassifier(source_priors=...), giving the class shares "
                "after weighting (equal ones for 'balanced').",
                stacklevel=3,
            )
        return learnt

    def _shares(self, y: Array, weights: FloatArray) -> FloatArray:
        truth = encode_labels("y", y, self.classes_)
        shares = np.bincount(truth, normalize_weights(weights), len(self.classes_))
        return shares.astype(np.float64)

    def _is_tilted(self, class_weight: Any, source_priors: FloatArray | None) -> bool:
        """Tell whether class weights bias η in a way that `source_priors` leaves."""
        if isinstance(class_weight, dict):
            factors = [class_weight.get(label, 1) for label in self.classes_.tolist()]
            if len(set(factors)) == 1:
                return False
            if source_priors is not None and self._is_frozen():
                return False  # its training shares are unknown
            weighted_shares = self.class_shares_ * factors
        elif isinstance(class_weight, str):
            weighted_shares = (self.class_shares_ > 0) | self._is_frozen()
        else:
            return False
        if source_priors is None:
            return True
        present = weighted_shares > 0
        ratios = source_priors[present] / weighted_shares[present]
        return bool(ratios.max() > _SAME_ODDS * ratios.min())

    def _decide(self, eta: FloatArray, costs: FloatArray | None) -> FloatArray:
        # Classes whose rows all had weight zero are ruled out, as if they were dropped.
        eligible = (self.class_shares_ > 0) | isinstance(
            self.estimator_, FrozenEstimator
        )
        if eta.shape[1] > 2:
            return np.where(eligible, -expected_costs(eta, costs), -np.inf)
        if not eligible.all():
            return np.full(len(eta), 1.0 if eligible[1] else -1.0)
        return self._decide_between_two(eta, costs)

    def _decide_between_two(
        self, eta: FloatArray, costs: FloatArray | None
    ) -> FloatArray:
        if costs is None:
            savings = np.array([-1.0, 1.0])
        else:
            savings = costs[..., 0] / 4 - costs[..., 1] / 4  # quarters cannot overflow
        scale = np.abs(savings).sum(axis=-1)
        return (eta * savings).sum(axis=1) / np.where(scale > 0, scale, 1)

    def _best_class(self, eta: FloatArray, costs: FloatArray | None) -> Array:
        """Return the position in `classes_` of each row's decision."""
        decision = self._decide(eta, costs)
        return decision.argmax(axis=1) if decision.ndim > 1 else (decision > 0) * 1


def expected_costs(eta: FloatArray, costs: FloatArray | None) -> FloatArray:
    """Return the expected cost of predicting each class; None is the 0-1 loss."""
    if costs is None:
        return 1 - eta.astype(np.float64)
    return eta @ costs if costs.ndim == 2 else np.einsum("nk,nka->na", eta, costs)
