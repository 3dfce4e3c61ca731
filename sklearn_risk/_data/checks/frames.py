"""What must be seen in a frame before it becomes an array: names, dates, sparsity."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from sklearn_risk._data.checks.memory import check_memory

# How pandas, polars and Arrow begin the names of their types of time.
_TIMES = ("date", "time", "duration")


def column_names(X: Any) -> list[Any] | None:
    """Return the columns of a pandas or polars frame or an Arrow table, else None."""
    names = X.column_names if _is_arrow(X) else getattr(X, "columns", None)
    return None if names is None else list(names)


def _is_arrow(X: Any) -> bool:
    # Asked of the type, since a pandas column is an attribute too.
    return hasattr(type(X), "column_names")


def _column_types(X: Any) -> list[Any]:
    if _is_arrow(X):
        return list(X.schema.types)
    return list(getattr(X, "dtypes", ())) if hasattr(X, "columns") else []


def densify(X: Any, *, keeps_zeros: bool) -> Any:
    """Return a pandas frame without its sparse columns, and other X as it is.

    With `keeps_zeros`, one that a sparse matrix can stand for stays sparse, as floats.
    """
    if not hasattr(X, "iloc"):
        return X
    types = _column_types(X)
    sparse = [i for i, dtype in enumerate(types) if hasattr(dtype, "fill_value")]
    if not sparse:
        return X
    is_whole = len(sparse) == len(types)
    if keeps_zeros and is_whole and all(_is_zero(t.fill_value) for t in types):
        if len(set(types)) == 1 and types[0].subtype.kind == "f":
            return X
        # scikit-learn would hand on a matrix of booleans, though asked for floats.
        return X.astype(type(types[0])(np.float64, 0.0))
    check_memory(
        2.0 * len(X) * len(types),
        "Making this sparse frame dense",
        "Use fewer columns, or steps that take a SciPy sparse matrix.",
    )
    dense = type(X)(
        {i: X.iloc[:, i].array for i in range(len(types))}
        | {i: np.asarray(X.iloc[:, i]) for i in sparse},
        index=X.index,
    )
    return dense.set_axis(X.columns, axis=1)


def _is_zero(value: Any) -> bool:
    return isinstance(value, int | float | np.number | np.bool_) and value == 0


@contextmanager
def naming_columns(owner: str, X: Any) -> Iterator[None]:
    """Around the conversion of X: name a frame's column that does not hold numbers."""
    types = _column_types(X)
    # Some frames would turn times into numbers, in whichever unit they are stored.
    if times := {t for t in set(types) if str(t).lower().startswith(_TIMES)}:
        position = next(i for i, dtype in enumerate(types) if dtype in times)
        name = (column_names(X) or [])[position]
        raise _not_numbers(owner, name, f"dates or times ({types[position]})")
    try:
        yield
    except (TypeError, ValueError) as error:
        for position, name in enumerate(column_names(X) or ()):
            column = X.iloc[:, position] if hasattr(X, "iloc") else X[name]
            if (value := _first_non_number(column)) is not None:
                raise _not_numbers(owner, name, repr(value)) from error
        raise


def _not_numbers(owner: str, name: Any, content: str) -> ValueError:
    return ValueError(
        f"Column {name!r} of X holds {content}, and {owner} needs numbers. Encode or "
        "drop the column first, for example with a ColumnTransformer."
    )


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
