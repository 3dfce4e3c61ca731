"""What each decision rule makes of the response of the estimator that it wraps."""

from dataclasses import replace
from typing import Any

import numpy as np
from onnx import TensorProto

from sklearn_risk._data.checks.labels import encode_labels, pos_label_index
from sklearn_risk.decision import (
    CertifiedClassifier,
    PlugInClassifier,
    RecallFloorClassifier,
    RejectOptionClassifier,
    SelectiveClassifier,
)
from sklearn_risk.decision._base.flagging import _FAR, FlaggingRule
from sklearn_risk.decision._base.posterior import PosteriorRule, expected_costs
from sklearn_risk.decision._scores import _LARGEST
from sklearn_risk.onnx._graph import Node, hstack, integers, where
from sklearn_risk.onnx._models import PROBABILITIES, SCORES, Response

RULES = (CertifiedClassifier, FlaggingRule, PosteriorRule, SelectiveClassifier)
ABSTAINING = (RejectOptionClassifier, SelectiveClassifier)


def method_asked(rule: Any, method: str) -> str:
    """Return the wrapped estimator's method that a rule needs, to give its own."""
    if isinstance(rule, FlaggingRule):
        return rule._score_method(SCORES, PROBABILITIES)
    if isinstance(rule, SelectiveClassifier):
        return rule._score_method(PROBABILITIES, SCORES)
    return PROBABILITIES if isinstance(rule, PosteriorRule) else method


def decide(rule: Any, inner: Response, method: str) -> Response:
    """Return the rule's response for `method`, from that of its estimator."""
    are_probabilities = method_asked(rule, method) == PROBABILITIES
    inner = _for_every_class(rule, inner, are_probabilities)
    if isinstance(rule, FlaggingRule):
        return _flag(rule, inner, are_probabilities)
    if isinstance(rule, PosteriorRule):
        return _least_cost(rule, inner, method)
    if isinstance(rule, SelectiveClassifier):
        return _select(rule, inner, are_probabilities)
    return inner


def _for_every_class(rule: Any, inner: Response, are_probabilities: bool) -> Response:
    """Make room for the classes that the wrapped estimator never saw."""
    known, n_classes = np.asarray(rule.estimator_.classes_), len(rule.classes_)
    if np.array_equal(known, rule.classes_):
        return inner
    positions = encode_labels("estimator.classes_", known, rule.classes_)
    values = inner.values
    if inner.width == 1:
        values = hstack([-values, values]) / 2.0
    source, is_unseen = np.zeros(n_classes), np.ones(n_classes)
    source[positions], is_unseen[positions] = np.arange(len(known)), 0
    unseen = Node("Cast", is_unseen, to=TensorProto.BOOL)
    values = where(
        unseen, 0.0 if are_probabilities else -np.inf, values.columns(source)
    )
    best = Node("Gather", integers(positions), inner.best)
    return Response(best, values, n_classes, inner.error)


def _margin(threshold: float, inner: Response) -> float:
    """Return how far rounding can move a score that lies next to the threshold."""
    return inner.error * float(np.clip(abs(threshold), 1, _LARGEST))


def _flag(rule: Any, inner: Response, are_probabilities: bool) -> Response:
    negative, positive = rule._sides()
    if are_probabilities:
        scores = inner.values.columns([positive])
    elif inner.width == 1:
        scores = inner.values if positive else -inner.values
    else:
        scores = inner.values.columns([positive]) - inner.values.columns([negative])
    if np.isinf(threshold := float(rule.threshold_)):
        # The inverse hyperbolic sine, which runtimes lack in double precision.
        size = Node("Abs", scores).clip(0, np.sqrt(_LARGEST))
        arcsinh = Node("Log", size + Node("Sqrt", size * size + 1.0))
        excess = Node("Sign", scores) * arcsinh - _FAR * np.sign(threshold)
    else:
        # It lies just beside held-out scores, and their ties must not cross it.
        side = -1 if isinstance(rule, RecallFloorClassifier) else 1
        threshold += side * _margin(threshold, inner)
        excess = scores.clip(-_LARGEST, _LARGEST) - threshold
    decision = excess if positive > negative else -excess
    pair = sorted([negative, positive])
    best = Node("Gather", integers(pair), (decision > 0.0).cast(TensorProto.INT64))
    if (n_classes := len(rule.classes_)) == 2:
        return Response(best, decision, 1, inner.error)
    shares, floors = np.zeros(n_classes), np.full(n_classes, -np.inf)
    shares[pair], floors[pair] = [-0.5, 0.5], 0
    return Response(best, decision * shares + floors, n_classes, inner.error)


def _least_cost(rule: Any, inner: Response, method: str) -> Response:
    eta, n_classes, costs = inner.values, inner.width, rule.cost_matrix_
    if isinstance(rule, PlugInClassifier) and rule.prior_ratio_ is not None:
        moved = eta * rule.prior_ratio_
        moved = where(moved.max() > 0.0, moved, rule._target_priors())
        eta = moved / moved.sum(n_classes)
    # The decision is linear in η, so its values at the certain classes give it.
    corners = rule._decide(np.eye(n_classes), costs).reshape(n_classes, -1)
    is_barred = np.isinf(corners[0])
    decision = eta @ np.where(is_barred, 0, corners) + np.where(is_barred, -np.inf, 0)
    if n_classes > 2:
        best = decision.argmax()
    elif _flags_first_class(rule):
        best = Node("Not", decision < -inner.error).cast(TensorProto.INT64)
    else:
        best = (decision > inner.error).cast(TensorProto.INT64)
    response = Response(best, eta, n_classes, inner.error)
    if method == SCORES:
        response = replace(response, values=decision, width=len(is_barred))
    if isinstance(rule, RejectOptionClassifier):
        price = float(rule._fixed.reject_cost)
        rounding = max(4 * float(np.finfo(np.float64).eps), inner.error)
        least = (eta @ expected_costs(np.eye(n_classes), costs)).pick(best)
        response.rejected = least > price + rounding * (
            1.0 if costs is None else abs(price)
        )
    return response


def _flags_first_class(rule: Any) -> bool:
    """Tell whether a probability exactly on the threshold gives the second class."""
    if not isinstance(rule, PlugInClassifier) or rule._fixed.threshold is None:
        return False
    return pos_label_index(rule._fixed.pos_label, rule.classes_) == 0


def _select(rule: Any, inner: Response, are_probabilities: bool) -> Response:
    values, best = inner.values, inner.best
    if inner.width == 1:
        confidence = hstack([-values, values]).pick(best)
    elif are_probabilities:
        confidence = values.pick(best)
    else:
        is_own = Node("Equal", best, integers(range(inner.width)))
        confidence = values.pick(best) - where(is_own, -np.inf, values).max()
    margin = _margin(rule.threshold_, inner)
    answered = confidence.clip(-_LARGEST, _LARGEST) > float(rule.threshold_ + margin)
    return replace(inner, rejected=Node("Not", answered))
