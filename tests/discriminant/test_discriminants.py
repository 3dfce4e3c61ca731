"""Both discriminants against their definitions, on data that is in good order."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import (
    LinearDiscriminantAnalysis,
    QuadraticDiscriminantAnalysis,
)
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB
from sklearn.utils import estimator_checks

from sklearn_risk import LinearDiscriminant, QuadraticDiscriminant
from tests.discriminant.helpers import DEFAULTS, REGULARIZED, SHRUNK, make_classes

MODELS = DEFAULTS + REGULARIZED
WIDE = (24, 40)
# Few rows a class, many rows a class, and fewer rows than features.
CASES = [(m, shape) for m in MODELS for shape in [(90, 14), (200, 3)]]
CASES += [(m, WIDE) for m in SHRUNK]


def log_posteriors_by_definition(model, X, y, queries):
    groups = [X[y == k] for k in np.unique(y)]
    residuals = [group - group.mean(axis=0) for group in groups]
    everyone = np.vstack(residuals)
    pooling = getattr(model, "pooling", 1)
    pooled = everyone.T @ everyone / (len(X) - model.unbiased * len(groups))
    scores = []
    for group, own in zip(groups, residuals, strict=True):
        covariance = own.T @ own / (len(own) - model.unbiased)
        covariance = (1 - pooling) * covariance + pooling * pooled
        share = model.shrinkage or 0
        if share == "auto":
            shares = [ledoit_wolf_shrinkage(r / r.std(axis=0)) for r in (own, everyone)]
            share = np.dot(shares, [1 - pooling, pooling])
        covariance = (1 - share) * covariance + share * np.diag(np.diag(covariance))
        density = multivariate_normal(group.mean(axis=0), covariance)
        scores.append(density.logpdf(queries) + np.log(len(group)))
    return log_softmax(np.transpose(scores), axis=1)


@pytest.mark.parametrize(("model", "shape"), CASES, ids=repr)
def test_posteriors_follow_the_definition_near_and_far(model, shape):
    X, y = make_classes(*shape)
    queries = np.vstack([X, 1e4 * X[:5]])
    model = clone(model).fit(X, y)
    expected = log_posteriors_by_definition(model, X, y, queries)
    assert_allclose(model.predict_log_proba(queries), expected, rtol=1e-9, atol=1e-9)
    assert_allclose(model.predict_proba(queries), np.exp(expected), atol=1e-9)
    assert_array_equal(model.predict(queries), expected.argmax(axis=1))
    scores = model.decision_function(queries)
    assert_allclose(log_softmax(scores, axis=1), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_equal_to_scikit_learn(n_classes):
    X, y = load_wine(return_X_y=True)
    X, y = X[y < n_classes], y[y < n_classes]
    unbiased = tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 9)
    ours = QuadraticDiscriminant(unbiased=unbiased).fit(X, y)
    theirs = QuadraticDiscriminantAnalysis().fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), rtol=1e-8)

    ours = LinearDiscriminant(unbiased=unbiased).fit(X, y)
    theirs = LinearDiscriminantAnalysis().fit(X, y)
    names = ["coef_", "intercept_", "means_", "priors_", "explained_variance_ratio_"]
    for name in names:
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-8)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), rtol=1e-8)
    found, expected = ours.transform(X), theirs.transform(X)
    assert_allclose(found * np.sign(found[0] * expected[0]), expected, atol=1e-9)


def test_full_shrinkage_is_naive_bayes():
    X, y = make_classes()
    assert_allclose(
        QuadraticDiscriminant(shrinkage=1).fit(X, y).predict_proba(X),
        GaussianNB(var_smoothing=0).fit(X, y).predict_proba(X),
    )


@pytest.mark.sample(5)
@pytest.mark.parametrize(("model", "shape"), CASES, ids=repr)
def test_weights_repeat_rows_and_chunks_add_up(model, shape):
    X, y = make_classes(*shape)
    weights = np.random.default_rng(1).integers(1, 4, size=len(y))
    weights[::7] = 0
    repeated = clone(model).fit(np.repeat(X, weights, axis=0), np.repeat(y, weights))
    expected = repeated.predict_log_proba(X)
    weighted = clone(model).fit(X, y, weights)
    assert_allclose(weighted.predict_log_proba(X), expected, rtol=1e-8, atol=1e-9)

    chunked = clone(model)
    by_class = np.argsort(y, kind="stable")
    for rows in np.split(by_class, [1, 2, 3, 9, 20, len(y) - 1]):
        chunked.partial_fit(X[rows], y[rows], [0, 1, 2], weights[rows])
        chunked = pickle.loads(pickle.dumps(chunked))
    assert_allclose(chunked.predict_log_proba(X), expected, rtol=1e-8, atol=1e-9)


@pytest.mark.sample(3)
@pytest.mark.parametrize("model", [*DEFAULTS, LinearDiscriminant(shrinkage="auto")])
def test_more_rows_than_one_run(model):
    X, y = make_classes(22_000, 50)
    assert_allclose(
        clone(model).fit(np.asfortranarray(X), y).predict_log_proba(X[:20]),
        log_posteriors_by_definition(model, X, y, X[:20]),
        rtol=1e-8,
        atol=1e-9,
    )


@pytest.mark.sample(5)
@pytest.mark.parametrize(("model", "shape"), CASES, ids=repr)
def test_units_and_origins_do_not_matter(model, shape):
    X, y = make_classes(*shape)
    X = np.round(X * 64) / 64  # so that the shift below is exact
    units = np.resize([1e-300, -1e300, 1e-3, 1e160, -1], X.shape[1])
    model = clone(model)
    for method in {"predict_log_proba", "transform"} & set(dir(model)):
        expected = getattr(model.fit(X, y), method)(X)
        for moved in (X * units, X + 1e12, X / np.abs(X).max() * 1.7e308):
            found = getattr(model.fit(moved, y), method)(moved)
            assert_allclose(found, expected, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_priors_change_only_the_prior_term(model):
    X, y = make_classes()
    priors = np.array([0.7, 0.1, 0.2])
    plain = clone(model).fit(X, y)
    moved = clone(model).set_params(priors=priors).fit(X, y)
    shift = np.log(priors / plain.priors_)
    assert_allclose(moved.decision_function(X), plain.decision_function(X) + shift)


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "category", "string", "uint8"])
def test_labels_come_back_as_their_type(dtype):
    y = pd.Series([0, 0, 1, 1]).astype(dtype)
    X = [[0], [1], [5], [6]]
    found = LinearDiscriminant().fit(X, y).predict(X)
    assert found.dtype == y.to_numpy().dtype
    assert_array_equal(found, y)


def test_priors_leave_the_slope_alone():
    model = LinearDiscriminant(priors=[0.9, 0.1])
    model.fit([[-1], [1], [2], [6]], [0, 0, 1, 1])
    assert_allclose(model.coef_, [[1.6]])
    assert_allclose(model.intercept_, [-3.2 - np.log(9)])


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
def test_partial_fit_speaks_of_too_little_data_when_the_model_is_used(model):
    model = clone(model).partial_fit([[0]], ["a"], ["a", "b"], sample_weight=[0])
    with pytest.raises(NotFittedError):
        model.predict([[0]])
    model.partial_fit([[0], [5]], ["a", "b"])
    with pytest.warns(UserWarning, match="singular"):
        assert model.predict([[4]]) == ["b"]
    assert model.partial_fit([[1], [6]], ["a", "b"]).predict([[2]]) == ["a"]


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
def test_partial_fit_refuses_what_it_cannot_add(model):
    X, y = make_classes()
    model = clone(model)
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit(X, y)
    expected = model.partial_fit(X, y, classes=[2, 0, 1]).predict_proba(X)
    with pytest.raises(ValueError, match="label 3"):
        model.partial_fit(X, y + 1)
    with pytest.raises(ValueError, match=r"classes is \[0, 1\], but was \[0, 1, 2\]"):
        model.partial_fit(X, y, classes=[0, 1])
    with pytest.raises(ValueError, match="shrinkage='auto' needs moments"):
        model.set_params(shrinkage="auto").partial_fit(X, y)
    assert_array_equal(model.predict_proba(X), expected)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"priors": [0.5, 0.5]}, "priors must have one value per class"),
        ({"priors": [-0.5, 0.5, 1]}, "priors must be finite and non-negative"),
        ({"priors": [1, 1, 1]}, "priors must sum to 1"),
        ({"shrinkage": 1.5}, r"shrinkage must be a number in \[0, 1\]; got 1.5"),
        ({"shrinkage": "oas"}, "shrinkage.*'auto'; got 'oas'"),
        ({"pooling": -0.1}, "pooling must be a number"),
        ({"unbiased": "no"}, "unbiased must be True or False"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises((TypeError, ValueError), match=message):
        QuadraticDiscriminant(**parameters).fit(*make_classes())


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("shape", [(90, 14), (200, 3), WIDE])
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("weight", [0, 1])
def test_values_that_are_not_finite_are_refused(model, shape, value, weight):
    X, y = make_classes(*shape)
    X[0, 1] = value
    with pytest.raises(ValueError, match=r"X contains (NaN|infinity)"):
        clone(model).fit(X, y, np.r_[weight, np.ones(len(y) - 1)])


@pytest.mark.sample(2)
@pytest.mark.filterwarnings("ignore:The covariance .* is singular")
@pytest.mark.parametrize("model", [REGULARIZED[1], REGULARIZED[-1]], ids=repr)
def test_scikit_learn_checks_pass_with_other_parameters(model):
    estimator_checks.check_estimator(model, on_skip=None)


@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_names_and_output_containers(check):
    check("LinearDiscriminant", LinearDiscriminant())
