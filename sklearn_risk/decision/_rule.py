"""What every rule does with its wrapped estimator: clone it, fit it and ask it."""

import copy
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_consistent_length, get_tags
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from sklearn_risk._data.checks.labels import (
    check_discrete,
    check_labels,
    describe_labels,
    encode_labels,
    require_y,
)
from sklearn_risk._data.checks.weights import check_sample_weight, relative_weights
from sklearn_risk._data.dask.detection import refuse_dask
from sklearn_risk._estimator import Estimator
from sklearn_risk._typing import Array, FloatArray, MatrixLike
from sklearn_risk.linear import SurrogateClassifier

# What each method gives for a class that the wrapped estimator never saw.
_IMPOSSIBLE = {
    "predict_proba": 0.0,
    "predict_log_proba": -np.inf,
    "decision_function": -np.inf,
}


def routing_enabled() -> bool:
    """Tell whether scikit-learn's metadata routing is on."""
    return get_config()["enable_metadata_routing"]


class Rule(ClassifierMixin, MetaEstimatorMixin, Estimator):
    """Base of the classifiers that decide from the output of another estimator."""

    estimator: Any
    estimator_: Any
    classes_: Array

    @property
    def n_features_in_(self) -> int:
        """The number of features that the wrapped estimator saw."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        """The names of the features that the wrapped estimator saw."""
        return self.estimator_.feature_names_in_

    def set_params(self, **params: Any) -> Self:
        """Set parameters, including those of the default estimator.

        Parameters
        ----------
        **params : dict
            Names and values; ``estimator__name`` for the wrapped estimator's.

        Returns
        -------
        self
        """
        is_nested = any(name.startswith("estimator__") for name in params)
        if is_nested and params.get("estimator", self.estimator) is None:
            params["estimator"] = self._default_estimator()
        return super().set_params(**params)

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routing of `fit`'s metadata to the wrapped estimator.

        Returns
        -------
        MetadataRouter
        """
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if self._is_frozen():
            return router
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return router.add(estimator=self._wrapped(), method_mapping=mapping)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        wrapped = self._wrapped()
        if isinstance(wrapped, type) or not hasattr(wrapped, "__sklearn_tags__"):
            return tags
        inner = get_tags(wrapped)
        tags.input_tags = copy.copy(inner.input_tags)
        tags.non_deterministic = inner.non_deterministic
        if inner.classifier_tags is not None:
            tags.classifier_tags.multi_class = inner.classifier_tags.multi_class
            tags.classifier_tags.poor_score = inner.classifier_tags.poor_score
        return tags

    def _default_estimator(self) -> SurrogateClassifier:
        estimator = SurrogateClassifier()
        # The user has no handle on this estimator with which to request weights.
        if routing_enabled() and has_fit_parameter(self, "sample_weight"):
            estimator.set_fit_request(sample_weight=True)
        return estimator

    def _wrapped(self) -> Any:
        return self._default_estimator() if self.estimator is None else self.estimator

    def _is_frozen(self) -> bool:
        return isinstance(self.estimator, FrozenEstimator)

    def _find_classes(self, X: MatrixLike, y: Any, **metadata: Any) -> Array:
        """Check the arguments of `fit`, set `classes_`, and return y as a vector."""
        name = type(self).__name__
        refuse_dask(name, **{"X": X, "y": y, **metadata})
        wrapped = self._wrapped()
        if isinstance(wrapped, type) or not hasattr(wrapped, "fit"):
            raise TypeError(
                "estimator must be an instance of a classifier, a pipeline or a "
                f"FrozenEstimator, or None; got {wrapped!r}."
            )
        if X is None:
            raise ValueError(f"{name} requires X to be passed, but X is None.")
        require_y(self, y)
        y = check_labels("y", y, warn=True)
        check_discrete(y)
        check_consistent_length(X, y)
        # A refit that fails must not leave the old model beside new classes.
        if hasattr(self, "estimator_"):
            del self.estimator_
        if self._is_frozen():
            check_is_fitted(wrapped)
            self.classes_ = _classes_of(wrapped)
            encode_labels("y", y, self.classes_)
            return y
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError(
                f"{name} needs at least two classes, and y has only one class: "
                f"{describe_labels(self.classes_)}."
            )
        return y

    def _routed(self, params: dict[str, Any], **own: Any) -> dict[str, Any]:
        """Return what the wrapped `fit` gets of `params` and this rule's `own` ones."""
        if self._is_frozen():
            if unused := [name for name in params if params[name] is not None]:
                raise TypeError(
                    f"{type(self).__name__}.fit got unexpected arguments {unused}. "
                    "A FrozenEstimator is not fitted again, so nothing would use them; "
                    "check their spelling, or drop them."
                )
            return {}
        params = params | {name: own[name] for name in own if own[name] is not None}
        if routing_enabled():
            return dict(process_routing(self, "fit", **params).estimator.fit)
        return params

    def _weights_and_params(
        self, sample_weight: Any, params: dict[str, Any], n_samples: int
    ) -> tuple[FloatArray, dict[str, Any]]:
        """Return the weights of the rows, and what the wrapped `fit` gets."""
        given = None
        if sample_weight is not None:
            sample_weight = given = check_sample_weight(sample_weight, n_samples)
        elif isinstance(self.estimator, Pipeline):
            # Without routing, this is the only way to weight a pipeline's classifier.
            sample_weight = params.get(f"{self.estimator.steps[-1][0]}__sample_weight")
        weights = relative_weights(sample_weight, n_samples)
        return weights, self._routed(params, sample_weight=given)

    def _fit_estimator(self, X: MatrixLike, y: Array, params: dict[str, Any]) -> None:
        estimator = clone(self._wrapped())
        estimator.fit(X, y, **params)
        _classes_of(estimator)
        self.estimator_ = estimator

    def _score_method(self, *preferred: str) -> str:
        """Return the first of these methods that the wrapped estimator has."""
        check_is_fitted(self)
        for method in preferred:
            if hasattr(self.estimator_, method):
                return method
        raise TypeError(
            f"{type(self).__name__} needs scores, and {self.estimator_!r} has neither "
            f"{' nor '.join(preferred)}."
        )

    def _ask(self, method: str, X: MatrixLike) -> Array:
        """Return the wrapped estimator's response, any columns matching `classes_`."""
        check_is_fitted(self)
        refuse_dask(type(self).__name__, X=X)
        response = np.asarray(getattr(self.estimator_, method)(X))
        if method == "predict":
            return response
        if np.isnan(response).any():
            raise ValueError(
                f"{type(self.estimator_).__name__}.{method} gave NaN for row "
                f"{np.argwhere(np.isnan(response))[0, 0]}, on which no decision can be "
                "based. Check that row, and the fit of the estimator."
            )
        if method == "decision_function" and response.shape[1:] == (1,):
            response = response[:, 0]
        known = np.asarray(self.estimator_.classes_)
        if np.array_equal(known, self.classes_):
            return response
        if response.ndim == 1:
            response = np.column_stack([-response, response]) / 2
        padded = np.full((len(response), len(self.classes_)), _IMPOSSIBLE[method])
        padded[:, encode_labels("estimator.classes_", known, self.classes_)] = response
        return padded


def _classes_of(estimator: Any) -> Array:
    if not hasattr(estimator, "classes_"):
        raise TypeError(
            f"estimator must be a classifier, and the fitted "
            f"{type(estimator).__name__} has no classes_."
        )
    return np.asarray(estimator.classes_)
