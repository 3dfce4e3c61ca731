"""Collinear, constant, wide and extreme data."""

import tracemalloc
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from sklearn_risk import LinearDiscriminant, QuadraticDiscriminant
from sklearn_risk._data.checks import memory
from tests.discriminant.helpers import DEFAULTS, REGULARIZED, make_classes

MODELS = DEFAULTS + REGULARIZED
EQUAL_COVARIANCES = [LinearDiscriminant(), QuadraticDiscriminant(pooling=1)]
x, labels = np.array([[-1.0], [1], [2], [6]]), np.array([0, 0, 1, 1])
allow_floor = pytest.mark.filterwarnings("ignore:The covariance .* is singular")


@pytest.mark.parametrize("X", [x, x * 1e-3, np.hstack([x, x]), np.tile(x, 9)])
def test_the_rank_test_ignores_units_and_copies(X):
    model = QuadraticDiscriminant().fit(X, labels)
    assert model.predict_proba(X)[2, 1] == pytest.approx(0.69144, abs=5e-6)


@pytest.mark.parametrize("model", [m for m in MODELS if not m.shrinkage], ids=repr)
@pytest.mark.parametrize("n_extra", [1, 200])
def test_collinear_columns_are_ignored(model, n_extra):
    X, y = make_classes()
    mixtures = X @ np.random.default_rng(0).normal(size=(4, n_extra)) + 3
    padded = np.hstack([X, 1e-9 * mixtures])
    expected = clone(model).fit(X, y).predict_log_proba(X)
    found = clone(model).fit(padded, y).predict_log_proba(padded)
    assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("n_extra", [3, 120])
def test_constant_columns_are_ignored_whatever_they_hold_later(model, n_extra):
    X, y = make_classes()
    constants = np.tile(np.resize([0.3, 0, 1e300], n_extra), (len(X), 1))
    constants[::2, 0] = 0.1 + 0.2
    padded = clone(model).fit(np.hstack([constants, X]), y)
    found = padded.predict_log_proba(np.hstack([constants + 5, X]))
    assert_allclose(found, clone(model).fit(X, y).predict_log_proba(X), atol=1e-9)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("n_features", [1, 10])
def test_without_information_the_posterior_is_the_prior(model, n_features):
    X = np.ones((5, n_features))
    model = clone(model).fit(X, [0, 0, 1, 1, 1])
    assert_allclose(model.predict_proba(2 * X), np.tile([0.4, 0.6], (5, 1)))


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
@pytest.mark.parametrize("hidden", [False, True])
def test_a_direction_that_separates_perfectly_is_kept(model, hidden):
    X = np.random.default_rng(0).normal(size=(60, 3))
    y = np.arange(60) % 2
    X[:, 0] = y + hidden * X[:, 1]
    with pytest.warns(UserWarning, match="singular.*shrinkage"):
        model = clone(model).fit(X, y)
    assert model.score(X, y) == 1


def test_the_floor_is_relative_and_only_for_singular_classes():
    X, y = np.array([[0.0], [0], [1], [5]]), ["flat", "flat", "wide", "wide"]
    floor = 1e-6 * 2  # of the pooled variance
    expected = np.log(floor / 4) / 2 - 9 / 8
    for unit in (1, 1e-50):
        with pytest.warns(UserWarning, match=r"\['flat'\] is singular.*shrinkage"):
            model = QuadraticDiscriminant().fit(X * unit, y)
        assert_allclose(model.decision_function([[0]]), expected)


def test_a_tight_class_is_not_singular():
    X = np.array([[-1, -1e-8], [1, -1e-8], [-1, 1e-8], [1, 1e-8]])
    X = np.vstack([X, np.sign(X)])
    model = QuadraticDiscriminant().fit(X, [0] * 4 + [1] * 4)
    assert_allclose(model.decision_function([[0, 0]]), np.log(1e-8))


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
def test_a_distant_class_does_not_blur_the_near_ones(model):
    X = np.array([[-1], [1], [1], [3], [1e9 - 1], [1e9 + 1]])
    model = clone(model).fit(X, [0, 0, 1, 1, 2, 2])
    odds = model.predict_log_proba([[0], [1.5]])
    assert_allclose(odds[:, 1] - odds[:, 0], [-2, 1], atol=1e-6)


@pytest.mark.parametrize("model", EQUAL_COVARIANCES, ids=repr)
@pytest.mark.parametrize("at", [27, 400, 1e6, 1e20, 1e200])
def test_log_posteriors_are_exact_far_from_the_data(model, at):
    model = clone(model).fit(x, labels)
    log_odds = 1.6 * at - 3.2
    expected = [[-log_odds, -np.exp(-log_odds)]]
    assert_allclose(model.predict_log_proba([[at]]), expected, rtol=1e-9)
    assert_allclose(model.decision_function([[at]]), log_odds, rtol=1e-12)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_rows_whose_scores_overflow_get_the_limiting_class(model):
    X, y = make_classes()
    model = clone(model).fit(X * 1e-20, y)
    expected = model.predict_proba(X)
    assert_array_equal(np.unique(expected), [0, 1])
    assert_array_equal(model.predict_proba(X * 1e306), expected)
    for method in {"decision_function", "transform"} & set(dir(model)):
        assert not np.isnan(getattr(model, method)(X * 1e306)).any()


@pytest.mark.sample(3)
@allow_floor
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_wide_data_forms_no_square_matrix(model):
    rng = np.random.default_rng(0)
    y = np.arange(60) % 3
    X = rng.normal(size=(60, 4000)) + rng.normal(size=(3, 4000))[y]
    tracemalloc.start()
    try:
        model = clone(model).fit(X[:15], y[:15]).partial_fit(X[15:30], y[15:30])
        accuracy = model.score(X[30:], y[30:])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 4000**2 / 5
    assert accuracy == 1


@allow_floor
@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
def test_wide_data_gives_the_model_of_its_repeated_rows(model):
    X, y = make_classes(30, 20)
    wide = clone(model).fit(X[:12], y[:12])
    tall = clone(model).fit(np.tile(X[:12], (3, 1)), np.tile(y[:12], 3))
    assert_allclose(wide.decision_function(X), tall.decision_function(X), rtol=1e-6)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_class_without_weight_is_dropped(model):
    X, y = np.array([[-5], [-4], [0], [1], [5], [6]]), np.array(list("aabbcc"))
    weighted = clone(model).fit(X, y, sample_weight=[0, 0, 1, 1, 1, 1])
    dropped = clone(model).fit(X[2:], y[2:])
    assert "".join(weighted.predict(X)) == "bbbbcc"
    assert_allclose(weighted.predict_proba(X)[:, 1:], dropped.predict_proba(X))
    assert np.isfinite(weighted.means_).all()


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
def test_a_class_of_prior_zero_is_never_predicted(model):
    model = clone(model).set_params(priors=[1, 0]).fit(x, labels)
    assert_array_equal(model.predict_proba([[4], [1e300]]), [[1, 0], [1, 0]])


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
@pytest.mark.parametrize("factor", [1e-300, 1e300])
def test_the_scale_of_the_weights_does_not_matter(model, factor):
    X, y = make_classes()
    found = clone(model).fit(X, y, np.full(len(y), factor)).predict_proba(X)
    assert_allclose(found, clone(model).fit(X, y).predict_proba(X))


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
def test_too_little_weight_is_refused_and_leaves_no_model(model):
    model = clone(model).fit(x, labels)
    with pytest.raises(ValueError, match=r"one class, \[1\]"):
        model.fit(x, labels, [0, 0, 1, 1])
    with pytest.raises(ValueError, match="unbiased=True takes sample_weight"):
        model.set_params(unbiased=True).fit(x, labels, np.full(4, 0.25))
    with pytest.raises(ValueError, match=r"priors .* are zero for every class"):
        model.set_params(priors=[1, 0, 0]).fit(x, [0, 1, 2, 2], [0, 1, 1, 1])
    with pytest.raises(NotFittedError):
        model.predict(x)


def test_moments_that_cannot_fit_are_refused(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 2.0**29)
    X, y = np.random.default_rng(0).normal(size=(1000, 300)), np.arange(1000) % 400
    with pytest.raises(ValueError, match=r"400 classes and 300 features.*LinearDisc"):
        QuadraticDiscriminant().fit(X, y)
    assert LinearDiscriminant().fit(X, y).coef_.shape == (400, 300)


def test_fisher_projection_of_collinear_means_has_one_real_axis():
    square = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
    X, y = np.vstack([square + k for k in range(3)]), np.repeat([0, 1, 2], 4)
    model = LinearDiscriminant().fit(X, y)
    assert_allclose(model.explained_variance_ratio_, [1, 0])
    assert_allclose(model.transform([[0, 0]]), [[-np.sqrt(2), 0]])


@pytest.mark.sample(7)
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_hostile_data_gives_probabilities_or_a_clear_error(model):
    rng = np.random.default_rng(0)
    for _ in range(40):
        n, d = rng.choice([2, 3, 8, 40]), rng.choice([1, 2, 12])
        X = rng.normal(size=(n, d)).round(rng.choice([0, 8]))[
            :, rng.integers(d, size=d)
        ]
        X *= 10.0 ** rng.choice([-300, -20, 0, 20, 300], size=rng.choice([d, 1]))
        X[0] *= rng.choice([1, 1e7, 1e-200])
        y = np.r_[0, 1, rng.integers(3, size=n - 2)]
        weights = 10.0 ** (rng.choice([0, 10, 150]) * rng.uniform(-1, 1, size=n))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The covariance .* is singular")
            try:
                fitted = clone(model).fit(X, y, weights)
            except ValueError as error:
                assert "unbiased=True takes sample_weight" in str(error)
                continue
        queries = np.vstack([X, rng.normal(size=(3, d))])
        assert_allclose(fitted.predict_proba(queries).sum(axis=1), 1)
        assert not np.isnan(fitted.decision_function(queries)).any()
        assert not np.isnan(getattr(fitted, "intercept_", 0)).any()
