"""A `transform` that obeys `set_output`, yet leaves Dask input lazy."""

from typing import Any

from sklearn.base import TransformerMixin

from sklearn_risk._data.dask.blockwise import map_rows
from sklearn_risk._data.dask.detection import is_dask
from sklearn_risk._typing import MatrixLike


class _InMemoryTransformer(TransformerMixin):
    """scikit-learn wraps this `transform` so that it obeys `set_output`."""

    def transform(self, X: MatrixLike) -> Any:
        return self._transform(X)


class _DaskDispatch:
    """Comes before that wrapper, which would collect a lazy result into a frame."""

    def transform(self, X: MatrixLike) -> Any:
        """Transform X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to transform. A Dask array or frame is transformed lazily.

        Returns
        -------
        array-like of shape (n_samples, n_features_out)
            The transformed rows, in the container chosen by `set_output`.
        """
        if is_dask(X):
            return map_rows(self, "transform", X)
        return super().transform(X)  # type: ignore[misc]

    def fit_transform(self: Any, X: MatrixLike, y: Any = None, **params: Any) -> Any:
        """Fit to X, then transform it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,), default=None
            Passed to `fit`.
        **params : dict
            Passed to `fit`.

        Returns
        -------
        array-like of shape (n_samples, n_features_out)
            The transformed rows.
        """
        return self.fit(X, y, **params).transform(X)


class LazyTransformerMixin(_DaskDispatch, _InMemoryTransformer):
    """Builds `transform` from an in-memory `_transform`, and keeps Dask input lazy."""
