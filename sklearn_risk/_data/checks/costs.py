"""Checks of cost matrices."""

from typing import Any

import numpy as np

from sklearn_risk._data.checks.labels import describe_labels, in_class_order
from sklearn_risk._data.checks.reals import as_reals
from sklearn_risk._typing import Array, FloatArray


def check_cost_matrix(
    cost_matrix: Any, classes: Array, *, n_samples: int | None = None
) -> FloatArray:
    """Return finite costs `[true, predicted]`, in the order of `classes`.

    The shape is (K, K) or, only if `n_samples` is given, also (n_samples, K, K).
    A negative cost is a gain. The result may share the caller's memory.
    """
    n_classes = len(classes)
    shapes: list[tuple[int, ...]] = [(n_classes, n_classes)]
    if n_samples is not None:
        shapes.append((n_samples, n_classes, n_classes))
    expected = (
        f"cost_matrix must have shape {' or '.join(map(str, shapes))}: a row for each "
        "true class and a column for each predicted class, in the order "
        f"{describe_labels(classes)}"
    )
    ordered = in_class_order(cost_matrix, classes, "cost_matrix")
    costs = as_reals(ordered, f"{expected}, holding real numbers")
    if costs.shape not in shapes:
        got = "None" if cost_matrix is None else f"shape {costs.shape}"
        raise ValueError(f"{expected}; got {got}.")
    if not np.isfinite(costs).all():
        where = tuple(np.argwhere(~np.isfinite(costs))[0].tolist())
        raise ValueError(
            f"cost_matrix must be finite; got {costs[where]} at {where}. To forbid a "
            "decision, give it a large finite cost."
        )
    return costs
