"""A classifier, however it is nested, as steps, a model, and rules on its response."""

from typing import Any

import numpy as np
from onnx import TensorProto
from skl2onnx.common.data_types import FloatTensorType
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.svm import LinearSVC

from sklearn_risk._data.checks.labels import describe_labels
from sklearn_risk._data.wrappers import unwrap
from sklearn_risk._typing import Array
from sklearn_risk.linear._base import LinearClassifier
from sklearn_risk.onnx._graph import Node, integers, read, where
from sklearn_risk.onnx._models import (
    DISCRIMINANTS,
    SCALERS,
    SCORES,
    Response,
    classify,
    is_multilabel,
    linear_scores,
    transform,
)
from sklearn_risk.onnx._rules import ABSTAINING, RULES, decide, method_asked

_LINEAR = (LinearSVC, LogisticRegression, RidgeClassifier, SGDClassifier)
# skl2onnx's "raw scores" are decision_function for these. For some others they are not.
_WITH_RAW_SCORES = (GradientBoostingClassifier, HistGradientBoostingClassifier)
# The error of a score whose rows, or whose sums, are in single precision.
_SINGLE_ERROR = 2.0**-18


class Chain:
    """The parts of a classifier that give its labels and the values of `method`.

    skl2onnx converts `outer_steps`, and `model` if it `is_foreign`. The rest is one
    operator of ours, so that nothing is rounded between a scaler and a threshold.
    """

    def __init__(self, classifier: Any, method: str) -> None:
        self.classifier, self.method = classifier, method
        self.rules: list[tuple[Any, str]] = []
        steps: list[Any] = []
        model = classifier
        while isinstance(model, RULES):
            self._check_rule(model)
            self.rules.append((model, method))
            method = method_asked(model, method)
            parts = unwrap(model.estimator_)
            steps, model = [*steps, *parts.steps], parts.final
        self.model, self.model_method = model, method
        self.is_foreign = not (
            isinstance(model, (LinearClassifier, *DISCRIMINANTS))
            or (isinstance(model, _LINEAR) and method == SCORES)
        )
        is_unsure = method == SCORES and not isinstance(model, _WITH_RAW_SCORES)
        if self.is_foreign and is_unsure:
            raise NotImplementedError(
                f"{type(classifier).__name__} reads the decision_function of "
                f"{type(model).__name__}, which skl2onnx is not known to reproduce. "
                "Wrap a linear model, gradient boosting, or a model that has only "
                "predict_proba, such as a forest or CalibratedClassifierCV."
            )
        # Resampling steps have no transform, and act only during fitting.
        self.outer_steps = [step for step in steps if hasattr(step, "transform")]
        self.inner_steps: list[Any] = []
        while not self.is_foreign and self.outer_steps:
            if not isinstance(self.outer_steps[-1], SCALERS):
                break
            self.inner_steps.insert(0, self.outer_steps.pop())

    def respond(self, inputs: list[Any]) -> Response:
        """Return the response, from the outputs of the parts that skl2onnx converts."""
        if self.is_foreign:
            response = self._foreign_response(*inputs)
        else:
            X = read(*inputs)
            for step in self.inner_steps:
                X = transform(step, X)
            response = self._own_response(X)
            if any(isinstance(each.type, FloatTensorType) for each in inputs):
                response.error = _SINGLE_ERROR
        for rule, method in reversed(self.rules):
            response = decide(rule, response, method)
        return response

    def labels(self) -> Array:
        """Return the classes, and then any `reject_label`, as integers or strings."""
        if is_multilabel(self.model):
            return integers([0, 1])
        labels = self.classifier.classes_.tolist()
        if isinstance(self.classifier, ABSTAINING):
            label = self.classifier._fixed.reject_label
            labels += [] if label is None else [np.asarray(label).item()]
        return _as_onnx_labels(labels, self.classifier)

    def predicted(self, response: Response) -> Node:
        """Return what `predict` gives."""
        labels, best = self.labels(), response.best
        if is_multilabel(self.model):
            return Node("Identity", best)
        if response.rejected is not None and len(labels) > len(
            self.classifier.classes_
        ):
            best = where(response.rejected, integers(len(labels) - 1), best)
        return Node("Gather", labels, best.reshape(-1))

    def _check_rule(self, rule: Any) -> None:
        name = type(rule).__name__
        if getattr(rule._fixed, "by", None) is not None:
            raise NotImplementedError(
                f"{name} with by= has a threshold for each segment, and cannot be "
                "exported. Export its estimator_, and apply thresholds_ to the scores."
            )
        is_inner = rule is not self.classifier
        if is_inner and getattr(rule._fixed, "reject_label", None) is not None:
            raise NotImplementedError(
                f"{name} with a reject_label cannot be exported from inside "
                f"{type(self.classifier).__name__}. Make it the outermost rule."
            )

    def _own_response(self, X: Node) -> Response:
        if not isinstance(self.model, _LINEAR):
            return classify(self.model, X, self.model_method)
        scores, width = linear_scores(self.model, X)
        best = scores.argmax() if width > 1 else (scores > 0.0).cast(TensorProto.INT64)
        # scikit-learn fits rows of single precision, and then predicts, in that.
        is_single = self.model.coef_.dtype == np.float32
        return Response(best, scores, width, _SINGLE_ERROR * is_single)

    def _foreign_response(self, label: Any, values: Any) -> Response:
        labels = _as_onnx_labels(self.model.classes_.tolist(), self.model)
        keys = "keys_strings" if labels.dtype == object else "keys_int64s"
        best = Node(
            "LabelEncoder",
            label.full_name,
            op_domain="ai.onnx.ml",
            op_version=2,
            values_int64s=list(range(len(labels))),
            **{keys: labels.tolist()},
        ).reshape(-1, 1)
        if self.model_method == SCORES and len(labels) == 2:
            return Response(best, read(values).columns([-1]), 1, _SINGLE_ERROR)
        return Response(best, read(values), len(labels), _SINGLE_ERROR)


def _as_onnx_labels(labels: list[Any], model: Any) -> Array:
    if all(isinstance(label, str | bytes) for label in labels):
        return np.array(labels, dtype=object)
    if all(
        isinstance(label, int | float | np.integer)
        and abs(float(label)) < 2**63
        and label == int(label)
        for label in labels
    ):
        return integers(labels)
    raise NotImplementedError(
        f"{type(model).__name__} predicts {describe_labels(labels)}, and ONNX labels "
        "must be all whole numbers or all strings. Refit with such labels, and a "
        "reject_label (if any) of their kind."
    )
