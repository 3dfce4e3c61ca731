"""Checks of X, with errors that name the column at fault."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.utils.validation import check_array, validate_data

from sklearn_risk._data.checks.frames import column_names, densify, naming_columns
from sklearn_risk._data.slices import tiles
from sklearn_risk._typing import MatrixLike


def validate_features(estimator: Any, X: MatrixLike, *y: Any, **checks: Any) -> Any:
    """Do as scikit-learn's `validate_data`, but name a column that is not numbers."""
    X = densify(X, keeps_zeros=bool(checks.get("accept_sparse")))
    with naming_columns(type(estimator).__name__, X):
        return validate_data(estimator, X, *y, **checks)


def as_dense_table(
    owner: str, X: MatrixLike, dtype: Any, *, allow_nan: bool = False
) -> Any:
    """Return X as a finite array, where no estimator records its names."""
    names, X = column_names(X), densify(X, keeps_zeros=False)
    with naming_columns(owner, X):
        X = check_array(X, dtype=dtype, ensure_all_finite=False, input_name="X")
    if allow_nan:
        check_no_infinity(X, names)
    else:
        check_finite(X, names)
    return X


def check_no_infinity(X: Any, names: Any = None) -> None:
    """Raise on infinity in an array or sparse matrix, but let NaN pass."""
    pieces = [X.data] if sparse.issparse(X) else (X[at] for at in tiles(X, 2**18))
    if not any(np.isinf(piece).any() for piece in pieces):
        return
    if sparse.issparse(X):
        entries = X.tocoo()
        column = entries.col[np.isinf(entries.data).argmax()]
    else:
        column = np.isinf(X).any(axis=0).argmax()
    raise ValueError(
        f"X contains infinity in column {_column(column, names)}; replace it with a "
        "number, or with NaN."
    )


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
        f"{_column(column, names)}. Drop such rows, or fill them in first, for example "
        "with a SimpleImputer."
    )


def _column(position: Any, names: Any) -> str:
    return str(position) if names is None else repr(names[position])
