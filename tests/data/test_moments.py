from fractions import Fraction
from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_risk._data.moments.sample import column_moments, joint_moments
from sklearn_risk._data.moments.summary import merge

CUTS = [0, 1, 1, 7, 30]


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(60, 4)) @ rng.normal(size=(4, 4))
    return X, rng.integers(0, 4, size=60).astype(float)


def in_pieces(summarize, X, weights, **options):
    pieces = zip(np.split(X, CUTS), np.split(weights, CUTS), strict=True)
    return reduce(merge, (summarize(*piece, **options) for piece in pieces))


def at_once(summarize, X, weights, **options):
    return summarize(X, weights, **options)


@pytest.mark.parametrize("gather", [at_once, in_pieces])
@pytest.mark.parametrize("fourth", [False, True])
@pytest.mark.parametrize("unit", [1, 1e-300, 1e-160, 1e160, 1e306])
def test_moments_are_those_of_the_repeated_rows(data, gather, fourth, unit):
    X, weights = data
    moments = gather(joint_moments, X * unit, weights, fourth=fourth)
    rows = np.repeat(X, weights.astype(int), axis=0)
    Z = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    assert_array_equal(moments.weight, len(rows))
    assert_allclose(moments.mean / unit, rows.mean(axis=0), rtol=1e-12)
    assert_allclose(moments.std / unit, rows.std(axis=0), rtol=1e-12)
    assert_allclose(moments.correlation, np.corrcoef(rows.T), atol=1e-12)
    if fourth:
        assert_allclose(moments.third, (Z**2).T @ Z / len(Z), atol=1e-12)
        assert_allclose(moments.fourth, (Z**2).T @ Z**2 / len(Z), atol=1e-12)


@pytest.mark.parametrize("gather", [at_once, in_pieces])
@pytest.mark.parametrize("summarize", [column_moments, joint_moments])
def test_a_huge_level_costs_no_precision(data, gather, summarize):
    X, weights = data
    X = X[:, :1] + 1e14
    pairs = [(Fraction(w), Fraction(x)) for w, x in zip(weights, X[:, 0], strict=True)]
    mean = sum(w * x for w, x in pairs) / int(weights.sum())
    variance = sum(w * (x - mean) ** 2 for w, x in pairs) / int(weights.sum())
    moments = gather(summarize, X, weights)
    assert abs(Fraction(moments.mean[0]) + Fraction(moments.residue[0]) - mean) < 1e-14
    assert_allclose(moments.std**2, float(variance), rtol=1e-13)


@pytest.mark.parametrize("gather", [at_once, in_pieces])
@pytest.mark.parametrize("summarize", [column_moments, joint_moments])
def test_constant_columns_have_their_value_and_no_spread(data, gather, summarize):
    values = [0, 0.1, 1 / 3, -1e-200, 1e300, np.finfo(float).max]
    moments = gather(summarize, np.tile(values, (60, 1)), data[1] / 7)
    assert_array_equal(moments.mean, values)
    assert_array_equal(moments.spread, 0)


def test_means_at_opposite_ends_of_the_range_merge():
    low, high = (joint_moments(np.array([[x]])) for x in (-1.7e308, 1.7e308))
    both = merge(low, high)
    assert_allclose([both.mean[0], both.std[0]], [0, 1.7e308])
    assert_allclose(both.correlation, 1)


@pytest.mark.parametrize("store", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_nan_is_left_out_column_by_column(data, store):
    X, weights = data
    X[::3, 0] = X[:40, 1] = X[:, 2] = np.nan
    X[1::2, [0, 1, 3]] = 0
    moments = merge(
        column_moments(store(X[:20]), weights[:20]),
        column_moments(store(X[20:]), weights[20:]),
    )
    rows = np.repeat(X, weights.astype(int), axis=0)
    assert_array_equal(moments.weight, (~np.isnan(rows)).sum(axis=0))
    rows[:, 2] = 0
    assert_allclose(moments.mean, np.nanmean(rows, axis=0), rtol=1e-12)
    assert_allclose(moments.std, np.nanstd(rows, axis=0), rtol=1e-12)


@pytest.mark.parametrize("summarize", [column_moments, joint_moments])
def test_a_row_without_weight_may_be_absurd(summarize):
    X = np.array([[1e-300], [3e-300], [1e300]])
    moments = summarize(X, np.array([1.0, 1, 0]))
    assert_allclose([moments.mean[0], moments.std[0]], [2e-300, 1e-300])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(70_000, 2), (3000, 50), (3, 40_000)])
def test_arrays_larger_than_one_tile(order, shape):
    X = np.random.default_rng(0).normal(size=shape).astype(np.float32, order=order)
    moments = column_moments(X)
    assert_allclose(moments.mean, X.mean(axis=0, dtype=float), atol=1e-13)
    assert_allclose(moments.std, X.std(axis=0, dtype=float), rtol=1e-10)


def test_an_overflowing_total_weight_is_refused():
    with pytest.raises(ValueError, match="sum of sample_weight overflows"):
        column_moments(np.eye(2), np.full(2, 1e308))
