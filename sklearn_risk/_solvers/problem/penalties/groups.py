"""The group lasso."""

from dataclasses import dataclass

import numpy as np

from sklearn_risk._solvers.problem.penalties.base import Penalty, ratios
from sklearn_risk._typing import Array, FloatArray


@dataclass(frozen=True)
class GroupNorms(Penalty):
    """The sum over `groups`, numbered from 0, of the 2-norm of ``scale * theta``."""

    scale: FloatArray
    groups: Array

    def _norms(self, values: FloatArray) -> FloatArray:
        squares = np.square(values)
        return np.sqrt(
            np.bincount(self.groups, squares.sum(0) if values.ndim > 1 else squares)
        )

    def __call__(self, theta: FloatArray) -> float:
        return float(self._norms(self.scale * theta).sum())

    def dual_norm(self, u: FloatArray) -> float:
        return float(self._norms(ratios(u, self.scale)).max(initial=0))

    def steps(self, curvature: FloatArray) -> FloatArray:
        """Make ``steps * scale**2`` equal in each group, which gives a closed form."""
        curvature = np.atleast_2d(curvature).max(0)
        stiffest = np.zeros(self.groups.max() + 1)
        relative = np.where(self.free, 0.0, curvature / self.scale / self.scale)
        np.maximum.at(stiffest, self.groups, relative)
        return 1 / np.fmax(stiffest[self.groups] * self.scale * self.scale, curvature)

    def prox(self, x: FloatArray, steps: FloatArray) -> FloatArray:
        norms = self._norms(self.scale * x)[self.groups]
        return x * np.maximum(1 - ratios(steps * self.scale * self.scale, norms), 0)

    def completed(self, chosen: Array) -> Array:
        return chosen | (np.bincount(self.groups, chosen & ~self.free) > 0)[self.groups]

    def derivatives(
        self, theta: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        norms = np.maximum(self._norms(self.scale * theta)[self.groups], 1e-100)
        diagonal = self.scale**2 / norms
        members = np.unique(self.groups)[:, None] == self.groups
        return diagonal * theta, diagonal, members * diagonal * theta / np.sqrt(norms)
