import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from sklearn_risk._data.checks.segments import find_segments, match_segments

COLUMNS = {"age": [30, 40, 50], "site": ["b", "a", "b"]}
FRAME = pd.DataFrame(COLUMNS, index=[7, 2, 5])
NUMBERS = np.array([[1.0, 5], [2, 0], [3, 5]])


@pytest.mark.parametrize("by", ["site", 1, -1, np.int64(1), lambda X: X["site"]])
@pytest.mark.parametrize(
    "X", [FRAME, FRAME.astype({"site": "category"}), pl.DataFrame(COLUMNS)]
)
def test_a_column_of_a_frame(by, X):
    segments, codes = find_segments(by, X)
    assert (segments, codes.tolist()) == (["a", "b"], [1, 0, 1])
    assert type(segments[0]) is str


@pytest.mark.parametrize(
    "container", [np.array, np.ndarray.tolist, sparse.coo_array, sparse.csc_matrix]
)
def test_a_column_by_position(container):
    segments, codes = find_segments(1, container(NUMBERS))
    assert (segments, codes.tolist()) == ([0, 5], [1, 0, 1])


def test_records_dates_and_one_label_a_row():
    assert find_segments("site", FRAME.to_dict("records"))[0] == ["a", "b"]
    days = np.array(["2020-01-02"] * 3, dtype="M8[ns]")
    segments, _ = find_segments(days, NUMBERS, allow_labels=True)
    assert segments == [datetime.datetime(2020, 1, 2)]


def test_segments_are_matched_to_those_of_the_fit():
    assert match_segments("site", FRAME, ["c", "b", "a"]).tolist() == [1, 2, 1]
    with pytest.raises(ValueError, match=r"\['b'\], which fit did not see"):
        match_segments("site", FRAME, ["a"])


@pytest.mark.parametrize(
    ("by", "X", "error", "message"),
    [
        ("town", FRAME, ValueError, "not among the columns"),
        ("site", NUMBERS, ValueError, "set_output"),
        (2, NUMBERS, ValueError, "not the position"),
        (0, ["some", "text"], ValueError, "not the position"),
        (True, NUMBERS, TypeError, "by must be"),
        ([1, 2, 3], NUMBERS, TypeError, "got a list"),
        (lambda X: [1, 2], NUMBERS, ValueError, "one segment per row"),
        (lambda X: ["a", np.nan, "b"], NUMBERS, ValueError, "missing value"),
        (lambda X: ["a", 1, "b"], NUMBERS, ValueError, "all numbers or all strings"),
    ],
)
def test_refusals(by, X, error, message):
    with pytest.raises(error, match=message):
        find_segments(by, X)
