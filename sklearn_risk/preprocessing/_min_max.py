"""Scaling to a range."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sklearn_risk._data.checks.parameters import check_flag, check_number
from sklearn_risk._data.moments.arithmetic import headroom
from sklearn_risk._typing import Array, FloatArray
from sklearn_risk.preprocessing._affine import Step, map_columns
from sklearn_risk.preprocessing._base import AffineScaler


class Extremes(NamedTuple):
    """Each column's least and greatest value, NaN if it has none."""

    n_rows: int
    least: FloatArray
    greatest: FloatArray


def _extremes(X: Array, weights: FloatArray | None) -> Extremes:
    kept: Any = True if weights is None else (weights > 0)[:, None]
    least = np.fmin.reduce(X, axis=0, where=kept, initial=np.nan)
    greatest = np.fmax.reduce(X, axis=0, where=kept, initial=np.nan)
    n_rows = len(X) if weights is None else int(np.count_nonzero(weights))
    return Extremes(n_rows, least.astype(np.float64), greatest.astype(np.float64))


def _merge_extremes(a: Extremes, b: Extremes) -> Extremes:
    least, greatest = np.fmin(a.least, b.least), np.fmax(a.greatest, b.greatest)
    return Extremes(a.n_rows + b.n_rows, least, greatest)


class MinMaxNormalizer(AffineScaler):
    """Scale each column to a range.

    With ``low, high = feature_range``, a value x becomes
    ``low + (high - low) * (x - data_min_) / (data_max_ - data_min_)``. Training data
    lands inside the range exactly, at any magnitude and precision. A constant column
    goes to `low`. NaN is left out of the fit and passed through.

    Parameters
    ----------
    feature_range : tuple (low, high), default=(0, 1)
        Where each column's least and greatest training values go.
    clip : bool, default=False
        Whether to hold new values inside `feature_range` too.

    Attributes
    ----------
    multiplier_, offset_ : ndarray of shape (n_features,)
        Before any clipping, `transform` is ``X * multiplier_ + offset_``, computed
        more carefully.
    data_min_, data_max_, data_range_ : ndarray of shape (n_features,)
        Each column's least and greatest value among the rows of positive weight,
        and their difference; NaN for a column without values.
    n_samples_seen_ : int
        The number of rows of positive weight seen.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the columns, if they are all strings.

    See Also
    --------
    Standardizer : Scale each column to mean 0 and variance 1.
    UnitNormalizer : Scale each row to norm 1.

    Examples
    --------
    >>> from sklearn_risk import MinMaxNormalizer
    >>> MinMaxNormalizer((-1, 1)).fit_transform([[1.0], [2.0], [5.0]]).ravel()
    array([-1. , -0.5,  1. ])
    """

    _summarize = staticmethod(_extremes)
    _merge = staticmethod(_merge_extremes)

    def __init__(
        self, feature_range: tuple[float, float] = (0, 1), *, clip: bool = False
    ) -> None:
        self.feature_range = feature_range
        self.clip = clip

    def _check_parameters(self) -> None:
        check_flag("clip", self.clip)
        self._checked_range()

    def _checked_range(self) -> tuple[float, float]:
        message = (
            "feature_range must be a pair (low, high) with low < high and a finite "
            f"difference; got {self.feature_range!r}."
        )
        try:
            low, high = (check_number("end", end) for end in self.feature_range)
        except (TypeError, ValueError):
            raise ValueError(message) from None
        if not 0 < high - low < math.inf:
            raise ValueError(message)
        return low, high

    def _objection_to_sparse(self, parameters: Any) -> str:
        return (
            "MinMaxNormalizer would make sparse X dense; pass X.toarray(), or use "
            "Standardizer(with_mean=False) or UnitNormalizer."
        )

    def _summary(self) -> Extremes:
        return Extremes(self.n_samples_seen_, self.data_min_, self.data_max_)

    def _store(self, extremes: Extremes) -> None:
        self.n_samples_seen_, self.data_min_, self.data_max_ = extremes
        self._range = low, high = self._checked_range()
        factor, least, span = self._map()
        with np.errstate(over="ignore"):
            self.data_range_ = self.data_max_ - self.data_min_
            self.offset_ = low - least / span * (high - low)
            self.multiplier_ = (high - low) * factor / span

    def _map(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return (factor, least, span): `(x * factor - least) / span` is in [0, 1]."""
        least, greatest = np.nan_to_num([self.data_min_, self.data_max_])
        factor = headroom(least, greatest)
        span = greatest * factor - least * factor
        return factor, least * factor, np.where(span > 0, span, factor)

    def _forward(self, X: Array) -> Array:
        low, high = _ends_within(*self._range, X.dtype)
        factor, least, span = self._map()
        ones = np.ones_like(span)
        steps: list[Step] = [
            (np.multiply, factor),
            (np.subtract, least),
            (np.divide, span),
        ]
        # Rounding is monotone, so all lands inside the range if its ends do.
        if low + (high - low) == high:
            steps += [(np.multiply, (high - low) * ones), (np.add, low * ones)]
        else:
            steps += [(partial(_interpolate, low), high * ones)]
        if clip := self._fixed.clip:
            steps += [(np.maximum, low * ones), (np.minimum, high * ones)]
        with np.errstate(over="ignore" if clip else None):
            return map_columns(X, steps)

    def _backward(self, X: Array) -> Array:
        low, high = _ends_within(*self._range, X.dtype)
        factor, least, span = self._map()
        return map_columns(
            X,
            [
                (np.subtract, np.full_like(span, low)),
                (np.divide, np.full_like(span, high - low)),
                (np.multiply, span),
                (np.add, least),
                (np.divide, factor),
            ],
        )


def _interpolate(
    low: float, share: FloatArray, high: FloatArray, out: FloatArray
) -> FloatArray:
    """Go `share` of the way from low to high, measuring from the nearer end."""
    width = high - low
    out[...] = np.where(share < 0.5, low + share * width, high - (1 - share) * width)
    return out


def _ends_within(low: float, high: float, dtype: np.dtype) -> tuple[float, float]:
    """Return the outermost numbers of type `dtype` inside the range."""
    with np.errstate(over="ignore"):
        first, last = dtype.type(low), dtype.type(high)
    fits = np.isfinite(first) and np.isfinite(last)
    if float(first) < low:
        first = np.nextafter(first, dtype.type(np.inf))
    if float(last) > high:
        last = np.nextafter(last, dtype.type(-np.inf))
    if not (fits and first < last):
        raise ValueError(
            f"feature_range {(low, high)} cannot be represented in {dtype}, the type "
            "of X; convert X to float64."
        )
    return float(first), float(last)
