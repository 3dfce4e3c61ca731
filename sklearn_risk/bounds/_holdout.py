"""Certificates from rows that the model has never seen."""

import copy
import math
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length

from sklearn_risk._data.checks.costs import check_cost_matrix
from sklearn_risk._data.checks.groups import number_groups, one_row_per_group
from sklearn_risk._data.checks.labels import (
    check_labels,
    describe_labels,
    encode_labels,
    pos_label_index,
    sorted_classes,
)
from sklearn_risk._data.wrappers import apply_steps, unwrap
from sklearn_risk._typing import Array, FloatArray, MatrixLike
from sklearn_risk.bounds._certificate import Certificate
from sklearn_risk.bounds._formulas import binomial_bound, kl_inverse
from sklearn_risk.bounds._wording import holdout_assumptions, no_better_than_guessing

RISKS = ("error", "fpr", "fnr", "cost", "selective")


def refuse_unused_costs(risk: str, cost_matrix: Any) -> None:
    """Raise if a cost matrix is given for a risk that would ignore it."""
    if cost_matrix is not None and risk != "cost":
        raise ValueError(
            f"cost_matrix has no effect on risk={risk!r}; use risk='cost' to bound the "
            "expected cost."
        )


def certify_holdout(
    model: Any,
    X: MatrixLike,
    y: Array,
    *,
    risk: str,
    cost_matrix: Any,
    pos_label: Any,
    groups: Any,
    delta: float,
    n_candidates: int,
    classes: Array | None = None,
) -> Certificate:
    """Bound `risk` by its average on unseen rows.

    `classes` orders the cost matrix and names the default positive class. It is the
    model's unless given, as it must be if the training rows lacked a class.
    """
    predicted, rejected = decisions(model, X, risk)
    check_consistent_length(y, predicted)
    if classes is None:
        classes = _classes(model, y, predicted)
    counted = _independent_rows(groups, len(y))
    notes = []
    possible = np.array([0.0, 1.0])
    if risk == "cost":
        if cost_matrix is None:
            cost_matrix = getattr(unwrap(model).final, "cost_matrix_", None)
        costs = _fixed_costs(cost_matrix, classes)
        possible = np.unique(costs)
        losses = costs[
            encode_labels("y", y, classes),
            encode_labels("The model's prediction", predicted, classes),
        ]
    elif risk in ("fpr", "fnr"):
        if pos_label is None:
            pos_label = getattr(unwrap(model).final, "pos_label", None)
        positive = pos_label_index(pos_label, classes)
        truth = encode_labels("y", y, classes)
        counted &= (truth == positive) == (risk == "fnr")
        losses = truth != encode_labels("The model's prediction", predicted, classes)
        notes.append(f"The positive class is {classes.tolist()[positive]!r}.")
    else:
        counted &= ~rejected
        losses = y.astype(object) != predicted.astype(object)

    losses = losses[counted].astype(np.float64)
    mean, upper = _bound_mean(losses, possible, delta / n_candidates)
    if not losses.size:
        missing = {"fpr": "negative", "fnr": "positive", "selective": "answered"}[risk]
        notes.append(f"No {missing} row was counted; a useful bound needs some.")
    elif upper >= possible[-1]:
        notes.append("A useful bound needs more held-out rows, or a better model.")
    elif risk == "error" and len(classes) > 1 and upper >= 1 - 1 / len(classes):
        notes.append(
            f"{no_better_than_guessing(len(classes))} A useful bound needs more "
            "held-out rows, or a better model."
        )
    return Certificate(
        upper=upper,
        risk=risk,
        empirical_risk=mean,
        delta=delta,
        n_samples=losses.size,
        method="holdout",
        assumptions=holdout_assumptions(
            grouped=groups is not None, risk=risk, n_candidates=n_candidates
        ),
        notes=tuple(notes),
        worst_case=possible[-1],
    )


def decisions(model: Any, X: MatrixLike, risk: str) -> tuple[Array, Array]:
    """Return each row's best class, and whether `risk` leaves it out as rejected."""
    parts = unwrap(model)
    rule = parts.final
    if not (hasattr(rule, "rejected") and hasattr(rule, "reject_label")):
        if risk == "selective":
            raise ValueError(
                "risk='selective' is the error among the answers of a rule that "
                f"abstains, and {type(rule).__name__} has no `rejected` method. Wrap "
                "it in RejectOptionClassifier, or use risk='error'."
            )
        predicted = check_labels("The model's prediction", model.predict(X))
        return predicted, np.zeros(len(predicted), dtype=bool)
    X = apply_steps(parts.steps, X)
    answering = copy.copy(rule)
    answering.reject_label = None
    predicted = check_labels("The model's prediction", answering.predict(X))
    if risk == "selective":
        return predicted, np.asarray(rule.rejected(X), dtype=bool)
    return predicted, np.zeros(len(predicted), dtype=bool)


def _classes(model: Any, y: Array, predicted: Array) -> Array:
    if not hasattr(model, "classes_"):
        return sorted_classes("y and the model's predictions", y, predicted)
    classes = np.asarray(model.classes_)
    present = sorted_classes("y", y)
    # A class that training missed is just an error; no class in common is a mix-up.
    if set(present.tolist()).isdisjoint(classes.tolist()):
        raise ValueError(
            f"y holds the labels {describe_labels(present)}, none of which is among "
            f"the model's classes {describe_labels(classes)}. Encode y as for fitting."
        )
    return classes


def _fixed_costs(cost_matrix: Any, classes: Array) -> FloatArray:
    if getattr(cost_matrix, "ndim", None) == 3:
        raise ValueError(
            f"cost_matrix has shape {cost_matrix.shape}, one matrix a row, so nothing "
            "limits the cost of a future row and no bound exists. Give one matrix."
        )
    return check_cost_matrix(cost_matrix, classes)


def _independent_rows(groups: Any, n_samples: int) -> Array:
    """Mark one row of each group, drawn without a look at the data."""
    chosen = np.full(n_samples, groups is None)
    if groups is not None:
        # A fixed seed: redrawing until the bound pleases would void it.
        random = np.random.RandomState(0x5EED)
        chosen[one_row_per_group(number_groups(groups, n_samples), random)] = True
    return chosen


def _bound_mean(
    losses: FloatArray, possible: FloatArray, delta: float
) -> tuple[float, float]:
    """Return the average of i.i.d. losses and a bound on their expectation.

    `possible` holds, sorted, every value that a loss can take.
    """
    least, worst = possible[0], possible[-1]
    if not losses.size:
        return 0.0, worst
    if least == worst:
        return worst, worst
    # Halved, as the difference of two finite costs can overflow.
    shares = (losses / 2 - least / 2) / (worst / 2 - least / 2)
    mean = float(shares.mean())
    if len(possible) == 2:
        upper = binomial_bound(int(shares.sum()), shares.size, delta=delta)
    else:
        upper = float(kl_inverse(mean, -math.log(delta) / shares.size))
    return (1 - mean) * least + mean * worst, (1 - upper) * least + upper * worst
