"""The label that a rule writes on the rows it does not answer."""

from typing import Any

import numpy as np

from sklearn_risk._data.checks.labels import describe_labels
from sklearn_risk._typing import Array


def check_reject_label(reject_label: Any, classes: Array) -> None:
    """Raise unless `reject_label` is None, or a single value that is no class."""
    if reject_label is None:
        return
    if np.ndim(reject_label):
        raise TypeError(f"reject_label must be a single value; got {reject_label!r}.")
    # By hash first, as pandas.NA cannot be compared.
    if reject_label in set(classes.tolist()):
        raise ValueError(
            f"reject_label={reject_label!r} is one of the classes "
            f"{describe_labels(classes)}, so a rejected row would pass for an answer. "
            "Choose another label."
        )


def write_reject_label(
    answers: Array, rejected: Array, reject_label: Any, classes: Array
) -> Array:
    """Return a copy of `answers`, in a type that holds the label and every class."""
    check_reject_label(reject_label, classes)
    label = np.asarray(reject_label)
    kinds = {classes.dtype.kind, label.dtype.kind}
    dtype = np.dtype(object)
    if classes.dtype.kind == "T" and isinstance(reject_label, str):
        dtype = classes.dtype
    elif kinds == {"U"} or kinds <= set("iuf"):
        widened = np.promote_types(classes.dtype, label.dtype)
        if classes.astype(widened).tolist() == classes.tolist():
            dtype = widened
    labels = answers.astype(dtype)
    labels[rejected] = reject_label
    return labels
