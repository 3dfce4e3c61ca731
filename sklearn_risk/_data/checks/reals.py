"""The conversion of a user's values to real numbers."""

from typing import Any

import numpy as np

from sklearn_risk._typing import FloatArray


def as_reals(values: Any, requirement: str) -> FloatArray:
    """Return `values` as float64, perhaps a view, or raise stating `requirement`."""
    try:
        # NumPy would drop an imaginary part with a mere warning.
        if np.iscomplexobj(np.asarray(values)):
            raise TypeError("they are complex")
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{requirement}: {error}.") from error
