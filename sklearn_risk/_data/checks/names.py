"""Parameters that have one value a feature, given as a pandas Series."""

import warnings
from typing import Any

from sklearn_risk._data.checks.labels import describe_labels


def in_feature_order(name: str, values: Any, feature_names: Any) -> Any:
    """Return a Series that names the features in their order; leave anything else."""
    if feature_names is None or not _is_named(values):
        return values
    given, wanted = list(values.index), list(feature_names)
    faults = {
        "lacks {}": set(wanted) - set(given),
        "names {}, which X does not have": set(given) - set(wanted),
        "repeats {}": set(values.index[values.index.duplicated()]),
    }
    found = [
        fault.format(describe_labels(sorted(names, key=str)))
        for fault, names in faults.items()
        if names
    ]
    if found:
        raise ValueError(
            f"{name} is matched to the features by name, but it {' and '.join(found)}. "
            "Give one value for each feature, or an array to match by position."
        )
    return values.reindex(wanted)


def warn_if_names_are_lost(
    name: str, values: Any, feature_names: Any, stacklevel: int
) -> None:
    """Warn if `values` names the features, and X does not."""
    if feature_names is None and _is_named(values):
        warnings.warn(
            f"{name} names the features, but X has no feature names, so it is matched "
            "by position. Keep the names through a pipeline with "
            "set_output(transform='pandas'), or pass an array in the order of the "
            "columns.",
            stacklevel=stacklevel + 1,
        )


def _is_named(values: Any) -> bool:
    """Rising numbers in an index are mere row numbers."""
    if not hasattr(values, "reindex") or values.ndim != 1:
        return False
    return (
        values.index.dtype.kind not in "iu" or not values.index.is_monotonic_increasing
    )
