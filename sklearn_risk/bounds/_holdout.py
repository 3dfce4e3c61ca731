"""Certificates from rows that the model has never seen."""

import math
import sys
from typing import Any

import numpy as np

from sklearn_risk._data.checks.groups import number_groups, one_row_per_group
from sklearn_risk._data.checks.parameters import check_integer, check_probability
from sklearn_risk._typing import Array, FloatArray, MatrixLike
from sklearn_risk.bounds._certificate import Certificate
from sklearn_risk.bounds._formulas import binomial_bound, kl_inverse
from sklearn_risk.bounds._risks import RowLosses, row_losses
from sklearn_risk.bounds._wording import (
    RISK_NAMES,
    counted_rows,
    describe_scope,
    holdout_assumptions,
    no_better_than_guessing,
)

RISKS = tuple(RISK_NAMES)


def check_level(delta: Any, n_candidates: Any = 1) -> tuple[float, int]:
    """Return `delta` and the number of models that share it."""
    delta = check_probability("delta", delta)
    n_candidates = check_integer("n_candidates", n_candidates, 1)
    if n_candidates > delta / sys.float_info.min:
        raise ValueError(
            f"delta / n_candidates is too small for a float; got delta={delta!r}."
        )
    return delta, n_candidates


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
    losses = row_losses(model, X, y, risk, cost_matrix, pos_label, classes)
    return certify_losses(
        losses,
        np.flatnonzero(independent_rows(groups, len(losses.values))),
        grouped=groups is not None,
        delta=delta,
        n_candidates=n_candidates,
    )


def certify_losses(
    losses: RowLosses,
    rows: Array,
    *,
    grouped: bool,
    delta: float,
    n_candidates: int,
    segment: Any = None,
    n_segments: int = 1,
) -> Certificate:
    """Bound the risk by the losses at `rows`, which must be independent."""
    risk, worst, n_classes = losses.risk, losses.possible[-1], losses.n_classes
    values = losses.values[rows[losses.counted[rows]]].astype(np.float64)
    level = delta / n_candidates / n_segments
    mean, upper = _bound_mean(values, losses.possible, level)
    notes = list(losses.notes)
    if not values.size:
        notes.append(f"No {counted_rows(risk)} was counted; a useful bound needs some.")
    elif upper >= worst:
        notes.append("A useful bound needs more held-out rows, or a better model.")
    elif risk == "error" and n_classes > 1 and upper >= 1 - 1 / n_classes:
        notes.append(
            f"{no_better_than_guessing(n_classes)} A useful bound needs more "
            "held-out rows, or a better model."
        )
    return Certificate(
        upper=upper,
        risk=risk,
        empirical_risk=mean,
        delta=delta,
        n_samples=values.size,
        method="holdout",
        assumptions=holdout_assumptions(
            grouped=grouped,
            n_candidates=n_candidates,
            mixes_classes=losses.mixes_classes,
        ),
        notes=tuple(notes),
        worst_case=worst,
        scope=describe_scope(grouped=grouped, segment=segment),
    )


def independent_rows(groups: Any, n_samples: int) -> Array:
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
