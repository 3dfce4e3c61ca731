"""Choosing the midpoint when a whole interval of intercepts is optimal."""

import numpy as np

from sklearn_risk._data.matrix.rows import Rows
from sklearn_risk._solvers.problem.risks.base import Risk
from sklearn_risk._typing import FloatArray

# An interval shorter than this many units is taken for a point.
_PROBE = 1e-4
_FAR = 1e9


def centre_intercept(
    rows: Rows[tuple[Risk, FloatArray]], theta: FloatArray, unit: float
) -> FloatArray:
    """Return theta with its intercept in the middle of the flat stretch around it."""
    probes = [side * _PROBE * unit for side in (-1, 1)]
    inside = [shift for shift in probes if _is_flat(rows, shift)]
    if not inside:
        return theta
    ends = [_end(rows, inside[0], side * unit) for side in (-1, 1)]
    centred = theta.copy()
    centred[-1] += sum(ends) / 2
    return centred if np.isfinite(centred[-1]) else theta


def _end(rows: Rows[tuple[Risk, FloatArray]], inside: float, step: float) -> float:
    limit, resolution = _FAR * abs(step), 1e-13 * abs(step)
    while _is_flat(rows, inside + step):
        inside, step = inside + step, 2 * step
        if abs(step) > limit:
            return np.nan
    while abs(step) > resolution:
        step /= 2
        if _is_flat(rows, inside + step):
            inside += step
    return inside


def _is_flat(rows: Rows[tuple[Risk, FloatArray]], shift: float) -> bool:
    slope, size = rows.sum(_slope, shift)
    return abs(slope) <= 1e-13 * size


def _slope(scored: tuple[Risk, FloatArray], shift: float) -> tuple[float, float]:
    risk, scores = scored
    gradient = risk.evaluate(scores + shift)[1]
    return float(gradient.sum()), float(np.abs(gradient).sum())
