import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from sklearn_risk._data.seen_rows import fingerprint_rows, shares_rows

X = np.random.default_rng(0).normal(size=(6000, 12)).clip(0)


@pytest.mark.parametrize(
    "container",
    [np.ndarray.tolist, np.float32, sparse.coo_array, pd.DataFrame, pl.DataFrame],
)
def test_storage_and_order_leave_the_fingerprint_alone(container):
    np.testing.assert_array_equal(
        fingerprint_rows(container(X[:1500][::-1].copy())), fingerprint_rows(X[:1500])
    )


def test_all_or_some_of_the_rows_are_known_again():
    fingerprint = fingerprint_rows(X[:3000])
    assert fingerprint.shape == (1025, 2)
    for rows in (X[:3000], X[:100], X, X[2700:]):
        assert shares_rows(fingerprint, rows)
    assert not shares_rows(fingerprint, X[3000:])


def test_the_very_same_rows_are_known_even_if_all_are_repeated():
    rows = np.random.default_rng(0).integers(12, size=(600, 1))
    assert shares_rows(fingerprint_rows(rows[:300]), rows[:300])
    assert not shares_rows(fingerprint_rows(rows[:300]), rows[300:])


def test_text_and_mixed_frames():
    documents = [f"review {i}" for i in range(100)]
    frame = pd.DataFrame({"text": documents, "day": pd.Timestamp(0), "x": None})
    ragged = [np.ones((2, i + 1)) * i for i in range(100)]
    for rows in (documents, frame, frame["text"], ragged):
        assert shares_rows(fingerprint_rows(rows[:50]), rows[:50])
        assert not shares_rows(fingerprint_rows(rows[:50]), rows[50:])


@pytest.mark.parametrize("n_features", [1, 6, 9, 12, 16])
@pytest.mark.parametrize("n_new", [30, 1000, 5000])
def test_fresh_discrete_rows_raise_no_alarm(n_features, n_new):
    random = np.random.default_rng(0)
    for _ in range(5):
        rows = random.random((1000 + n_new, n_features)) < 0.3
        assert not shares_rows(fingerprint_rows(rows[:1000]), rows[1000:])
