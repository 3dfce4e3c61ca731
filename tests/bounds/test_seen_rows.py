"""Training rows are not passed off as held out, and fresh rows raise no alarm."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from sklearn_risk import (
    CertifiedClassifier,
    ConformalClassifier,
    ConformalRegressor,
    LinearDiscriminant,
    PlugInClassifier,
    PrecisionFloorClassifier,
    QuadraticDiscriminant,
    RegularizedRegressor,
    Standardizer,
    SurrogateClassifier,
    SurrogateClassifierCV,
)
from sklearn_risk.bounds import certify, certify_segments, compare
from sklearn_risk.bounds._seen import was_fitted_on
from sklearn_risk.penalties import Lp, Norm
from tests.bounds.helpers import gaussian_classes


def halves(load):
    X, y = load(return_X_y=True)
    X, y = Standardizer().fit_transform(X)[:568, :13], y[:568]
    return train_test_split(X, y, test_size=0.5, stratify=y, random_state=0)


def is_seen():
    return pytest.warns(UserWarning, match="not held out")


@pytest.mark.sample(3)
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
@pytest.mark.parametrize(
    "model",
    [
        SurrogateClassifier(),
        SurrogateClassifier(alpha=1e3),
        SurrogateClassifier("squared", penalty=None),
        SurrogateClassifier("hinge", class_weight="balanced"),
        SurrogateClassifier(penalty="elasticnet", class_weight={0: 3}),
        SurrogateClassifier(penalty=Lp(3), multi_class="ovr"),
        SurrogateClassifier(penalty=Norm(2), penalty_factor=np.arange(1, 14)),
        SurrogateClassifier("squared_hinge", penalty=Norm(3), alpha=0.01),
        SurrogateClassifierCV(alphas=[0.01], cv=2),
        GridSearchCV(make_pipeline(Standardizer(), SurrogateClassifier()), {}, cv=2),
        PlugInClassifier(),
        LinearDiscriminant(),
        QuadraticDiscriminant(),
    ],
    ids=lambda model: "".join(repr(model).split())[:70],
)
def test_our_models_know_their_training_rows(model, load):
    X, X_new, y, y_new = halves(load)
    model = clone(model).fit(X, y)
    with is_seen():
        certificate = certify(FrozenEstimator(model), X[::-1], y[::-1])
    assert "not held out" in str(certificate)
    assert "not held out" not in str(certify(model, X_new, y_new))


@pytest.mark.parametrize("loss", ["logistic", "hinge", "squared_hinge", "exponential"])
@pytest.mark.parametrize("container", [np.float32, sparse.csr_array, pd.DataFrame])
def test_a_model_that_has_learnt_noise_by_heart(loss, container):
    X, y = gaussian_classes(60, bayes_risk=0.4).sample(160, 0)
    model = SurrogateClassifier(loss, alpha=1e-6).fit(container(X[:80]), y[:80])
    with is_seen():
        assert certify(model, container(X[:80]), y[:80]).empirical_risk == 0
    assert certify(model, container(X[80:]), y[80:]).empirical_risk > 0.3


@pytest.mark.parametrize(
    "model",
    [
        SurrogateClassifier("hinge"),
        SurrogateClassifier("squared_hinge"),
        SurrogateClassifier(penalty="l1", alpha=100),
        SurrogateClassifier(alpha=1e12),
    ],
    ids=repr,
)
def test_fresh_rows_that_lose_what_the_training_rows_do(model):
    y = np.arange(40) % 2
    X = np.random.default_rng(0).normal(size=(40, 2)) + 10 * (2 * y[:, None] - 1)
    assert certify(clone(model).fit(X, y), 2 * X, y).n_samples == 40


@pytest.mark.parametrize(
    ("rule", "risk"),
    [
        (CertifiedClassifier(GaussianNB()), "error"),
        (PrecisionFloorClassifier(GaussianNB(), min_precision=0.7), "fdr"),
        (ConformalClassifier(GaussianNB()), "miscoverage"),
        (ConformalRegressor(), "miscoverage"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_rule_knows_even_a_part_of_its_rows(rule, risk):
    X, X_new, y, y_new = halves(load_breast_cancer)
    model = make_pipeline(Standardizer(), clone(rule).set_params(random_state=0))
    model.fit(X, y)
    with is_seen():
        certify(model, X[:50], y[:50], risk=risk)
    assert 0 < certify(model, X_new, y_new, risk=risk).upper < 0.35


def test_segments_and_comparisons_warn_too():
    X, X_new, y, y_new = halves(load_breast_cancer)
    old, new = SurrogateClassifier().fit(X, y), LinearDiscriminant().fit(X_new, y_new)
    with is_seen():
        assert "not held out" in str(certify_segments(old, X, y, by=X[:, 0] > 0))
    with pytest.warns(UserWarning, match="the baseline was fitted on them") as caught:
        compare(new, old, X, y)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    "loss", ["squared", "absolute", "epsilon_insensitive", "huber"]
)
def test_the_regressor_under_a_conformal_rule(loss):
    X, X_new, _, _ = halves(load_breast_cancer)
    model = RegularizedRegressor(loss).fit(X[:, 4:], X[:, 0])
    assert was_fitted_on(model, X[:, 4:], X[:, 0])
    assert not was_fitted_on(model, X_new[:, 4:], X_new[:, 0])
