"""Checks of X, with errors that name the column at fault."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.utils.validation import check_array, validate_data

from sklearn_risk._typing import MatrixLike


def validate_features(estimator: Any, X: MatrixLike, *y: Any, **checks: Any) -> Any:
    """Do as scikit-learn's `validate_data`, but name a column that is not numbers."""
    with naming_columns(type(estimator).__name__, X):
        return validate_data(estimator, X, *y, **checks)


def column_names(X: Any) -> list[Any] | None:
    """Return the columns of a pandas or polars frame or an Arrow table, else None."""
    names = getattr(X, "column_names", getattr(X, "columns", None))
    return None if names is None else list(names)


@contextmanager
def naming_columns(owner: str, X: Any) -> Iterator[None]:
    """If the block fails to convert a frame, name the column at fault."""
    try:
        yield
    except (TypeError, ValueError) as error:
        for position, name in enumerate(column_names(X) or ()):
            column = X.iloc[:, position] if hasattr(X, "iloc") else X[name]
            if (value := _first_non_number(column)) is not None:
                raise ValueError(
                    f"Column {name!r} of X holds {value!r}, and {owner} needs numbers. "
                    "Encode or drop the column first, for example with a "
                    "ColumnTransformer."
                ) from error
        raise


def _first_non_number(column: Any) -> Any:
    values = np.asarray(column)
    if values.dtype.kind in "Mm" and values.size:
        return values.flat[0]
    if values.dtype.kind in "OSUT":
        for value in values.ravel().tolist():
            try:
                float(0 if value is None else value)
            except (TypeError, ValueError):
                return value
    return None


def check_finite_array(values: Any, **checks: Any) -> Any:
    """Do as scikit-learn's `check_array`, whatever its `assume_finite` setting."""
    with config_context(assume_finite=False):
        return check_array(values, **checks)


def check_finite(X: Any, names: Any = None) -> None:
    """Raise on NaN or infinity in an array or sparse matrix with columns `names`.

    scikit-learn's `assume_finite` does not turn this off: it is cheap, and some callers
    come here only once a sum has turned out not to be finite.
    """
    values = X.data if sparse.issparse(X) else X
    if values.dtype.kind != "f":
        return
    with np.errstate(over="ignore", invalid="ignore"):
        # The sum may merely overflow; the extremes settle that without a copy of X.
        if np.isfinite(values.sum()) or np.isfinite([values.min(), values.max()]).all():
            return
    if sparse.issparse(X):
        entries = X.tocoo()
        first = np.isfinite(entries.data).argmin()
        column, value = entries.col[first], entries.data[first]
    else:
        row, column = np.unravel_index(np.isfinite(X).argmin(), X.shape)
        value = X[row, column]
    raise ValueError(
        f"Input X contains {'NaN' if np.isnan(value) else 'infinity'} in column "
        f"{column if names is None else repr(names[column])}. Drop such rows, or "
        "fill them in first, for example with a SimpleImputer."
    )
