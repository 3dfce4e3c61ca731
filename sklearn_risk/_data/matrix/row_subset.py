"""Some rows of an array, without a copy."""

from typing import Any

import numpy as np

from sklearn_risk._typing import Array


class RowSubset:
    """Stands for ``X[rows]``. A slice of it is another; other indexing copies."""

    def __init__(self, X: Array, rows: Array) -> None:
        self.X, self.rows = X, rows
        self.shape, self.size = (len(rows), X.shape[1]), len(rows) * X.shape[1]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.X[self.rows], dtype=dtype)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return RowSubset(self.X, self.rows[key])
        if isinstance(key, tuple):
            return self.X[np.ix_(self.rows[key[0]], key[1])]
        return self.X[self.rows[key]]
