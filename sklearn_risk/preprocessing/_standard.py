"""Scaling to mean 0 and variance 1."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from sklearn_risk._data.checks.parameters import check_flag
from sklearn_risk._data.moments.arithmetic import headroom
from sklearn_risk._data.moments.sample import column_moments
from sklearn_risk._data.moments.summary import Moments, merge
from sklearn_risk._typing import MatrixLike
from sklearn_risk.preprocessing._affine import Step, map_columns
from sklearn_risk.preprocessing._base import AffineScaler


class Standardizer(AffineScaler):
    """Scale each column to weighted mean 0 and variance 1.

    A value x becomes ``(x - mean_) / scale_``. The result is right to the precision
    of the input at any magnitude, also where the mean dwarfs the spread or the
    variance would overflow. NaN is left out of the fit and passed through.

    Parameters
    ----------
    with_mean : bool, default=True
        Whether to subtract the mean. Sparse input needs False.
    with_std : bool, default=True
        Whether to divide by the standard deviation.

    Attributes
    ----------
    multiplier_, offset_ : ndarray of shape (n_features,)
        `transform` is ``X * multiplier_ + offset_``, computed more carefully.
    mean_ : ndarray of shape (n_features,) or None
        The weighted mean; None if both parameters are False.
    var_ : ndarray of shape (n_features,) or None
        The weighted variance, divided by the total weight; None without `with_std`.
    scale_ : ndarray of shape (n_features,) or None
        The standard deviation, or 1 for a column that is constant to within its own
        rounding; None without `with_std`.
    n_samples_seen_ : int, float or ndarray of shape (n_features,)
        The total weight of the rows seen; one a column if NaN makes them differ.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the columns, if they are all strings.

    See Also
    --------
    MinMaxNormalizer : Scale each column to a range.
    UnitNormalizer : Scale each row to norm 1.

    Examples
    --------
    >>> from sklearn_risk import Standardizer
    >>> Standardizer().fit_transform([[1.0, 1e200], [3.0, 5e200]])
    array([[-1., -1.],
           [ 1.,  1.]])
    """

    _summarize = staticmethod(column_moments)
    _merge = staticmethod(merge)

    def __init__(self, *, with_mean: bool = True, with_std: bool = True) -> None:
        self.with_mean = with_mean
        self.with_std = with_std

    def _check_parameters(self) -> None:
        check_flag("with_mean", self.with_mean)
        check_flag("with_std", self.with_std)

    def _objection_to_sparse(self, parameters: Any) -> str | None:
        if not parameters.with_mean:
            return None
        return (
            "Centring would make sparse X dense; pass with_mean=False, or X.toarray()."
        )

    def _summary(self) -> Moments:
        return Moments(**self._moments)

    def _store(self, moments: Moments) -> None:
        self._moments = moments._asdict()
        seen = moments.weight
        if (seen == seen.round()).all() and seen.max() < 2**53:
            seen = seen.astype(np.int64)
        self.n_samples_seen_ = seen[0] if (seen == seen[0]).all() else seen
        self.mean_ = moments.mean if self.with_mean or self.with_std else None
        spread = moments.spread
        self.scale_ = np.where(spread > 0, spread, 1.0) if self.with_std else None
        zeros = np.zeros_like(spread)
        mean = moments.mean if self.with_mean else zeros
        matters = (np.abs(moments.residue) > 1e-14 * spread) & (spread > 0)
        residue = moments.residue * matters if self.with_mean else zeros
        scale = zeros + 1 if self.scale_ is None else self.scale_
        self._map = np.array([mean, residue, scale])
        # Far from its limits, float32 is as good given the mean in two parts.
        self._suits_float32 = bool(
            scale.min() > 1e-25 and scale.max() < 1e25 and np.abs(mean).max() < 1e25
        )
        with np.errstate(over="ignore"):
            self.var_ = spread**2 if self.with_std else None
            self.offset_ = 0.0 - mean / scale
            self.multiplier_ = 1 / scale

    def _forward(self, X: MatrixLike) -> MatrixLike:
        mean, residue, scale = self._map
        if sparse.issparse(X):
            X.data[:] = X.data / scale[X.indices]
            return X
        steps: list[Step] = []
        if X.dtype == np.float32 and self._suits_float32:
            rounded = mean.astype(np.float32)
            residue = (mean - rounded + residue).astype(np.float32)
            mean, scale = rounded, scale.astype(np.float32)
        elif (factor := headroom(mean)).min() < 1:
            steps.append((np.multiply, factor))
            mean, residue, scale = self._map * factor
        steps += [(np.subtract, mean), (np.subtract, residue), (np.divide, scale)]
        return map_columns(X, steps)

    def _backward(self, X: MatrixLike) -> MatrixLike:
        mean, residue, scale = self._map
        if sparse.issparse(X):
            X.data[:] = X.data * scale[X.indices]
            return X
        factor = headroom(mean)
        return map_columns(
            X,
            [
                (np.multiply, scale * factor),
                (np.add, residue * factor),
                (np.add, mean * factor),
                (np.divide, factor),
            ],
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not self.with_mean
        return tags
