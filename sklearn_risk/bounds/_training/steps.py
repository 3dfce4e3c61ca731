"""Which pipeline steps a bound on the training rows can see through."""

from typing import Any

import numpy as np
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils import get_tags

from sklearn_risk._data.wrappers import parameters_at_fit
from sklearn_risk._typing import FloatArray
from sklearn_risk.preprocessing import MinMaxNormalizer, Standardizer, UnitNormalizer
from sklearn_risk.preprocessing._unit import NAMED_NORMS

# Their tags, in some releases of scikit-learn at least, say that they need fitting.
_UNTAGGED_FIXED_MAPS = (FeatureHasher, HashingVectorizer, PolynomialFeatures)


def affine_form(step: Any) -> tuple[FloatArray, FloatArray] | None:
    """Return (m, o) if `step` is a scaler that computes `X * m + o` on every row."""
    # Exact types: a subclass may transform in any way.
    kind = type(step)
    if getattr(parameters_at_fit(step), "clip", False):
        return None
    if kind in (MinMaxNormalizer, Standardizer):
        return step.multiplier_, step.offset_
    if kind is MinMaxScaler:
        return step.scale_, step.min_
    if kind is StandardScaler:
        centre = step.mean_ if step.with_mean else 0.0
    elif kind is RobustScaler:
        centre = step.center_ if step.with_centering else 0.0
    elif kind is MaxAbsScaler:
        centre = 0.0
    else:
        return None
    scale = np.ones(step.n_features_in_) if step.scale_ is None else step.scale_
    multiplier = 1 / scale.astype(np.float64)
    return multiplier, -centre * multiplier


def is_fixed_map(step: Any) -> bool:
    """Tell whether `step` learns nothing from the values in its training rows."""
    if type(step) in _UNTAGGED_FIXED_MAPS:
        return True
    return (
        hasattr(step, "transform")
        and hasattr(step, "__sklearn_tags__")
        and not get_tags(step).requires_fit
    )


def absorbs_scaling(step: Any) -> bool:
    """Tell whether rescaling the input leaves the span of the output and 1 as it is."""
    if type(step) is not PolynomialFeatures:
        return False
    # A shift brings in every lower power, so none may be missing.
    return np.ndim(step.degree) == 0 or step.degree[0] <= 1


def radius_after(step: Any, n_features: int) -> float | None:
    """Return the largest Euclidean norm of a row that `step` can put out, if known."""
    if type(step) not in (UnitNormalizer, Normalizer):
        return None
    norm = parameters_at_fit(step).norm
    p = NAMED_NORMS.get(norm, norm)
    return float(n_features ** max(0.0, 0.5 - 1 / p))
