"""The classes' means and covariances, in units that the data itself sets."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from sklearn_risk._data.moments.arithmetic import headroom, ratio, standardize
from sklearn_risk._data.moments.summary import Moments, merge
from sklearn_risk._typing import Array, FloatArray
from sklearn_risk.discriminant._covariance import (
    Covariance,
    Dense,
    Factored,
    ledoit_wolf,
)
from sklearn_risk.discriminant._statistics import Residuals, Statistics, within_std


class Coordinates(NamedTuple):
    """The map from raw rows to standardised ones, without the constant columns."""

    columns: Array
    center: FloatArray
    residue: FloatArray
    scale: FloatArray
    basis: FloatArray | None = None  # projects redundancy away

    def of(self, X: Array) -> FloatArray:
        """Return the coordinates of the rows, which overflow for absurd ones."""
        if len(self.columns) < X.shape[1]:
            X = X[:, self.columns]
        Z = standardize(X, self.center, self.residue, self.scale)
        return Z if self.basis is None else Z @ self.basis

    def reduced(self, X: Array) -> tuple[FloatArray, Array]:
        """Return Z, whose squares are finite, and e: the coordinates are Z 2^e."""
        halves = (X[:, self.columns] / 2 - self.center / 2) - self.residue / 2
        fractions, exponents = np.frexp(halves)
        unit_fractions, unit_exponents = np.frexp(self.scale)
        exponents = np.where(halves == 0, 0, exponents + 1 - unit_exponents)
        excess = exponents.max(axis=1, keepdims=True, initial=300) - 300
        Z = np.ldexp(fractions / unit_fractions, exponents - excess)
        return (Z if self.basis is None else Z @ self.basis), excess


class Classes:
    """The classes that have weight, with maximum-likelihood covariances.

    A feature's unit is its pooled standard deviation within classes or, where that
    is zero, its overall one. Classes are indexed by their position in `present`.
    """

    def __init__(self, statistics: Statistics) -> None:
        self.present = np.flatnonzero(statistics.weights)
        self.weights = statistics.weights[self.present]
        self.shares = self.weights / self.weights.sum()
        self._statistics = statistics
        self._moments = [statistics.classes[k] for k in self.present]

        overall = reduce(merge, (Moments(*moments[:4]) for moments in self._moments))
        self._within = within_std(self._moments)
        means = np.array([moments.mean for moments in self._moments])
        residues = np.array([moments.residue for moments in self._moments])
        factor = headroom(*means)
        gaps = means * factor - overall.mean * factor
        gaps += (residues - overall.residue) * factor
        scale = np.where(self._within > 0, self._within, overall.spread)
        columns = np.flatnonzero(scale)
        # However uneven the weights, no class may be too large to square.
        reach = np.max([*np.abs(gaps), *(each.std for each in self._moments)], axis=0)
        self._scale = np.maximum(scale, 1e-50 * reach)

        self.overall_mean = overall.mean
        self.means = ratio(gaps, self._scale * factor)[:, columns]
        self.coordinates = Coordinates(
            columns,
            overall.mean[columns],
            overall.residue[columns],
            self._scale[columns],
        )
        rows = statistics.rows
        # Without constant columns, the rows may no longer be few.
        self.is_wide = rows is not None and len(rows.X) < len(columns)
        if rows is not None:
            residuals = Residuals(statistics.classes, self._scale)
            self._residuals = residuals(rows.X, rows.codes)[:, columns]

    def covariance(self, k: int | None = None) -> Covariance:
        """Return the covariance of class k, or the pooled one."""
        if self._statistics.rows is not None:
            residuals, shares = self._rows(k)
            factor = residuals * np.sqrt(shares)[:, None]
            return Factored(factor) if self.is_wide else Dense(factor.T @ factor)
        if k is not None:
            return self._rescaled(self._moments[k].correlation, self._moments[k].spread)
        if self._statistics.correlation is not None:
            return self._rescaled(self._statistics.correlation, self._within)
        parts = (self.covariance(k).times(share) for k, share in enumerate(self.shares))
        return reduce(lambda a, b: a.plus(b), parts)

    def counts(self, k: int | None = None) -> tuple[float, int]:
        """Return the weight behind that covariance, and the number of means in it."""
        weights = self.weights if k is None else self.weights[k : k + 1]
        return weights.sum(), len(weights)

    def correction(self, k: int | None = None) -> float:
        """Return the factor that makes it unbiased, or 1 if there is none."""
        total, n_means = self.counts(k)
        return total / (total - n_means) if total > n_means else 1.0

    def ledoit_wolf(self, k: int | None = None) -> float:
        """Return the Ledoit-Wolf share of class k, or of the pooled residuals."""
        weight = self.weights.sum() if k is None else self.weights[k]
        if self._statistics.rows is not None:
            residuals, shares = self._rows(k)
            factor = residuals * np.sqrt(shares)[:, None]
            std = np.linalg.norm(factor, axis=0)
            factor = ratio(factor, std)
            gram = factor @ factor.T
            fourth = ratio(np.diag(gram) ** 2, shares).sum()
            return ledoit_wolf(fourth, np.sum(gram**2), int(np.sum(std > 0)), weight)
        parts = self._moments if k is None else [self._moments[k]]
        moments = reduce(merge, (part.centered() for part in parts))
        assert moments.correlation is not None and moments.fourth is not None
        varying = np.flatnonzero(moments.std)
        pairs = np.ix_(varying, varying)
        squared_norm = np.sum(moments.correlation[pairs] ** 2)
        fourth = moments.fourth[pairs].sum()
        return ledoit_wolf(fourth, squared_norm, len(varying), weight)

    def _rows(self, k: int | None) -> tuple[FloatArray, FloatArray]:
        """Return the residuals of class k or of all, and their shares of weight."""
        rows = self._statistics.rows
        assert rows is not None
        members = slice(None) if k is None else rows.codes == self.present[k]
        weights = rows.all_weights()[members]
        return self._residuals[members], weights / weights.sum()

    def _rescaled(self, correlation: FloatArray | None, std: FloatArray) -> Dense:
        assert correlation is not None
        columns = self.coordinates.columns
        stretch = std[columns] / self.coordinates.scale
        return Dense(correlation[np.ix_(columns, columns)] * np.outer(stretch, stretch))
