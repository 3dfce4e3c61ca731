"""The data matrix, dense or sparse, whole or in blocks of rows."""

from sklearn_risk._data.matrix.base import as_matrix

__all__ = ["as_matrix"]
