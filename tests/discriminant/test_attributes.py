"""Covariances, Fisher's directions, and the scores of a class of no weight."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import (
    LinearDiscriminantAnalysis,
    QuadraticDiscriminantAnalysis,
)
from sklearn.exceptions import NotFittedError

from sklearn_risk import LinearDiscriminant, QuadraticDiscriminant
from sklearn_risk._data.checks import memory

X, y = (part[20:] for part in load_iris(return_X_y=True))
both = pytest.mark.parametrize("cls", [LinearDiscriminant, QuadraticDiscriminant])


def test_covariances_equal_scikit_learns():
    theirs = LinearDiscriminantAnalysis(store_covariance=True).fit(X, y)
    assert_allclose(LinearDiscriminant().fit(X, y).covariance_, theirs.covariance_)
    theirs = QuadraticDiscriminantAnalysis(store_covariance=True).fit(X, y).covariance_
    # Its divisor depends on its version.
    unbiased = bool(np.allclose(theirs[0], np.cov(X[y == 0].T)))
    ours = QuadraticDiscriminant(unbiased=unbiased).fit(X, y)
    assert_allclose(ours.covariance_, theirs)


@pytest.mark.parametrize("n_features", [4, 40], ids=["tall", "wide"])
@pytest.mark.parametrize(
    "model",
    [
        LinearDiscriminant(shrinkage="auto"),
        LinearDiscriminant(shrinkage=0.3, unbiased=True),
        QuadraticDiscriminant(shrinkage="auto", pooling=0.4, unbiased=True),
        QuadraticDiscriminant(shrinkage=0.5, priors=[0.2, 0.3, 0.5]),
    ],
    ids=str,
)
def test_the_covariances_give_the_posteriors(model, n_features):
    random = np.random.default_rng(0)
    Z = random.normal(size=(30, n_features)) * np.geomspace(0.1, 10, n_features)
    model.fit(Z, np.arange(30) % 3, random.integers(1, 4, 30))
    covariances = np.broadcast_to(model.covariance_, (3, n_features, n_features))
    logs = [
        multivariate_normal(mean, covariance).logpdf(Z) + np.log(prior)
        for mean, covariance, prior in zip(
            model.means_, covariances, model.priors_, strict=True
        )
    ]
    assert_allclose(model.predict_proba(Z), softmax(logs, axis=0).T, atol=1e-9)


@both
def test_the_covariance_of_a_constant_column_and_after_set_params(cls):
    expected = cls().fit(X, y).covariance_
    model = cls().fit(np.c_[X, np.ones(len(X))], y)
    model.set_params(unbiased=True, shrinkage=1.0)
    assert_allclose(model.covariance_[..., :4, :4], expected)
    assert not model.covariance_[..., 4].any()


@both
def test_a_covariance_is_refused_before_a_fit_or_beyond_memory(cls, monkeypatch):
    with pytest.raises(NotFittedError):
        _ = cls().covariance_
    monkeypatch.setattr(memory, "memory_limit", lambda: 2**29)
    wide = np.random.default_rng(0).normal(size=(6, 9000))
    model = cls(shrinkage=0.5).fit(wide, [0, 1] * 3)
    with pytest.raises(ValueError, match="covariance_ of 9,000 features needs"):
        _ = model.covariance_


@pytest.mark.parametrize("n_components", [None, 1, 2])
def test_the_projection_equals_scikit_learns(n_components):
    ours = LinearDiscriminant(n_components=n_components).fit(X, y)
    theirs = LinearDiscriminantAnalysis("eigen", n_components=n_components).fit(X, y)
    assert_allclose(np.abs(ours.scalings_), np.abs(theirs.scalings_[:, :2]))
    assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)
    projected = (X - X.mean(0)) @ ours.scalings_[:, :n_components]
    assert_allclose(ours.set_params(n_components=1).transform(X), projected)
    assert len(ours.get_feature_names_out()) == (n_components or 2)
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_components_that_the_data_lacks_are_zero():
    projected = LinearDiscriminant(n_components=2).fit(X, y, y != 1).transform(X)
    assert projected.any(axis=0).tolist() == [True, False]


@pytest.mark.parametrize("n_components", [0, 3, 1.5])
def test_impossible_components(n_components):
    with pytest.raises((TypeError, ValueError), match=f"n_comp.*got {n_components}"):
        LinearDiscriminant(n_components=n_components).fit(X, y)


def test_a_pickle_from_before_n_components():
    model = LinearDiscriminant().fit(X, y)
    expected = model.covariance_, model.scalings_
    del model.n_components, model._parameters_at_fit
    model = pickle.loads(pickle.dumps(model))
    assert model.n_components is None
    assert_array_equal(model.covariance_, expected[0])
    assert_array_equal(model.scalings_, expected[1])


@both
def test_a_class_of_no_weight_under_calibration(cls):
    weights = 1.0 * (y != 1)
    assert CalibratedClassifierCV(cls()).fit(X, y, weights).score(X, y, weights) == 1
    model, far = cls().fit(X, y, weights), np.vstack([X, 1e3 * X])
    assert_array_equal(model.decision_function(far).argmax(1), model.predict(far))
