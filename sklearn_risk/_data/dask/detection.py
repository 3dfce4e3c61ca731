"""Recognition of Dask input, and its refusal where it is not supported.

Dask is imported only once one of its collections has arrived.
"""

import sys
from typing import Any


def is_dask(data: Any) -> bool:
    """Tell whether `data` is a Dask collection."""
    if not hasattr(type(data), "__dask_graph__") or "dask" not in sys.modules:
        return False
    return bool(sys.modules["dask"].is_dask_collection(data))


def refuse_dask(what: str, **inputs: Any) -> None:
    """Raise if any of the named `inputs` is a Dask collection, which `what` lacks."""
    for name, data in inputs.items():
        if is_dask(data):
            raise TypeError(
                f"{what} does not support Dask input, and {name} is a Dask "
                f"{type(data).__name__}. If it fits in memory, pass {name}.compute()."
            )


def refuse_dask_beside_array(estimator: Any, **inputs: Any) -> None:
    """Raise if any of `inputs`, which go with an X in memory, is a Dask collection."""
    refuse_dask(f"With X in memory, {type(estimator).__name__}", **inputs)
