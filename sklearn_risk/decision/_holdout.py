"""What the rules whose guarantee rests on held-out rows share."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from sklearn_risk._data.checks.groups import number_groups, one_row_per_group
from sklearn_risk._data.checks.labels import describe_labels, encode_labels
from sklearn_risk._data.indexing import take_fit_rows, take_rows
from sklearn_risk._typing import Array, FloatArray, MatrixLike, RandomStateLike
from sklearn_risk.decision._rule import Rule, routing_enabled
from sklearn_risk.decision._split import (
    check_holdout,
    given_split,
    random_split,
    uses_groups,
    warn_if_stratified,
)


class HeldOut(NamedTuple):
    """Independent rows that the estimator has not seen: at most one of each group."""

    X: MatrixLike
    y: Array


class HoldoutRule(Rule):
    """Base of the rules that keep rows from training, to set a threshold or bound."""

    holdout: Any
    random_state: RandomStateLike

    # Ignoring groups would void the guarantee, so they are requested by default.
    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    def _fit_and_hold_out(
        self,
        X: MatrixLike,
        y: Array,
        groups: Any,
        params: dict[str, Any],
        *,
        negative: int | None = None,
    ) -> HeldOut:
        """Fit the estimator on the training rows, and return the rows to count.

        Given the position of a `negative` class, each class is split separately.
        """
        holdout = check_holdout(self.holdout)
        params = self._training_params(params, groups)
        group_of = number_groups(groups, len(y))
        random = check_random_state(self.random_state)
        if self._is_frozen():
            self._fit_estimator(X, y, params)
            if groups is None:
                return HeldOut(X, y)
            counted = np.sort(one_row_per_group(group_of, random))
            return HeldOut(take_rows(X, counted), y[counted])

        if get_tags(self).input_tags.pairwise:
            raise ValueError(
                f"{type(self).__name__} cannot hold out rows of a precomputed kernel "
                "or distance matrix. Fit the estimator on part of it, wrap that in "
                "FrozenEstimator, and fit the rule on the other rows."
            )
        if isinstance(holdout, float):
            truth = encode_labels("y", y, self.classes_)
            training, counted = random_split(truth, group_of, holdout, random, negative)
        else:
            training, held_out = given_split(holdout, X, y, groups, group_of)
            counted = np.sort(held_out[one_row_per_group(group_of[held_out], random)])
            if negative is None:
                warn_if_stratified(holdout)
        self._check_split(y, training, counted, grouped=groups is not None)
        self._fit_estimator(*take_fit_rows(X, y, params, training))
        return HeldOut(take_rows(X, counted), y[counted])

    def _training_params(self, params: dict[str, Any], groups: Any) -> dict[str, Any]:
        """Return the parameters for the estimator's `fit`, not yet cut to its rows."""
        is_routed = routing_enabled() and not self._is_frozen()
        if params.get("sample_weight") is not None and not is_routed:
            raise TypeError(
                f"{type(self).__name__} takes no sample_weight: its guarantee needs "
                "independent rows of equal weight. To weight the training rows alone, "
                "use the estimator's class_weight, a pipeline's step__sample_weight, "
                "or metadata routing."
            )
        names = ["groups"] if is_routed else _group_parameters(self._wrapped())
        return self._routed(params, **{n: groups for n in names if n not in params})

    def _check_split(
        self, y: Array, training: Array, counted: Array, *, grouped: bool
    ) -> None:
        trained = np.unique(y[training])
        if len(trained) < 2 or not len(counted):
            units = "groups" if grouped else "rows"
            raise ValueError(
                f"{type(self).__name__} needs two classes to train on and some {units} "
                f"to hold out, but holdout={self.holdout!r} leaves {len(training)} "
                f"training row(s) of {len(trained)} class(es), and {len(counted)} held "
                f"out. Give more {units} of the rarer class."
            )
        if len(trained) < len(self.classes_):
            missing = np.setdiff1d(self.classes_, trained)
            warnings.warn(
                f"Every row of the class(es) {describe_labels(missing)} was held out, "
                "so they are never predicted. Give more rows of them, or merge them.",
                stacklevel=4,
            )


def _group_parameters(estimator: Any) -> list[str]:
    """Return the names under which `fit` hands groups to whatever splits by them."""
    # Not a subclass, whose steps may resample the rows.
    if type(estimator) is Pipeline:
        steps = estimator.steps
        return [f"{name}__{p}" for name, step in steps for p in _group_parameters(step)]
    if isinstance(estimator, FrozenEstimator):
        return []
    needs_groups = has_fit_parameter(estimator, "groups")
    if isinstance(estimator, Rule) and not needs_groups:
        return _group_parameters(estimator._wrapped())
    cv = getattr(estimator, "cv", None)
    if not (cv is None or isinstance(cv, Integral)):
        needs_groups = uses_groups(cv)
    return ["groups"] if needs_groups else []


def _estimator_has(method: str) -> Callable[[Rule], bool]:
    return lambda rule: hasattr(getattr(rule, "estimator_", rule._wrapped()), method)


class TransparentRule(HoldoutRule):
    """Base of the hold-out rules that leave the estimator's scores as they are."""

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: MatrixLike) -> FloatArray:
        """Return the wrapped estimator's scores.

        Parameters
        ----------
        X : array-like
            Anything that the wrapped estimator takes.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
        """
        return self._ask("decision_function", X)

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: MatrixLike) -> FloatArray:
        """Return the wrapped estimator's class probabilities.

        Parameters
        ----------
        X : array-like
            Anything that the wrapped estimator takes.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return self._ask("predict_proba", X)

    @available_if(_estimator_has("predict_log_proba"))
    def predict_log_proba(self, X: MatrixLike) -> FloatArray:
        """Return the logarithm of the wrapped estimator's class probabilities.

        Parameters
        ----------
        X : array-like
            Anything that the wrapped estimator takes.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return self._ask("predict_log_proba", X)

    def _check_predicts_labels(self) -> None:
        if not hasattr(self._wrapped(), "predict"):
            raise TypeError(
                f"{type(self).__name__} needs a classifier, and {self.estimator!r} "
                "does not predict labels. Put a threshold on its scores with "
                "MassConstrainedClassifier or NeymanPearsonClassifier."
            )
