import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import ndtr, rel_entr
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
)
from sklearn.svm import SVC

from sklearn_risk import (
    LinearDiscriminant,
    MinMaxNormalizer,
    Standardizer,
    SurrogateClassifier,
    UnitNormalizer,
)
from sklearn_risk.bounds import certify
from sklearn_risk.bounds._formulas import halfspace_bound
from tests.bounds.helpers import (
    UNIFORM_METHODS,
    Halfspace,
    exact_error,
    gaussian_classes,
    most_failures,
)

PROBLEM = gaussian_classes()
X, Y = PROBLEM.sample(3000, 0)
each_method = pytest.mark.parametrize("method", UNIFORM_METHODS)


@pytest.mark.sample(5)
@each_method
@pytest.mark.parametrize(("n", "d"), [(3000, 2), (60, 100)])
def test_coverage(method, n, d):
    # With 100 features the training error is far below the risk.
    problem = gaussian_classes(d)
    failures = optimistic = 0
    for seed in range(20):
        X, y = problem.sample(n, seed)
        model = Halfspace(X.T @ (2 * y - 1)).fit()
        certificate = certify(model, X, y, method=method)
        failures += certificate.upper < exact_error(problem, model.coef_)
        optimistic += certificate.empirical_risk < exact_error(problem, model.coef_)
        assert d > n or certificate.upper < 0.5
    assert failures <= most_failures(20, 0.05) < optimistic


@pytest.mark.parametrize(
    ("method", "limit"), [("vc", 0.19), ("pac_bayes", 0.27), ("rademacher", 0.36)]
)
def test_tightness(method, limit):
    for seed in range(3):
        X, y = PROBLEM.sample(10_000, seed)
        model = SurrogateClassifier().fit(X, y)
        assert PROBLEM.risk(model) < certify(model, X, y, method=method).upper < limit


def test_rademacher_against_its_formula():
    model = Halfspace([1, 1, 1, 1, 0.5], 0.2).fit()
    rows, v = np.c_[X, np.ones(3000)], np.append(model.coef, 0.2)
    complexities = {
        2: np.linalg.norm(rows) / 3000,
        1: math.sqrt(2 * math.log(12)) * np.linalg.norm(rows, axis=0).max() / 3000,
    }
    candidates = [
        np.clip(1 - W * (2 * Y - 1) * (rows @ v) / np.linalg.norm(v, p), 0, 1).mean()
        + 2 * W * complexity
        for p, complexity in complexities.items()
        for W in 2 ** (np.arange(-120, 61) / 4)
    ]
    expected = min(candidates) + 3 * math.sqrt(
        math.log(2 * len(candidates) / 0.05) / 6000
    )
    assert certify(model, X, Y, method="rademacher").upper == pytest.approx(expected)


def test_rademacher_rewards_sparse_rules_among_many_features():
    rng = np.random.default_rng(0)
    X = rng.choice([-1.0, 1.0], (2000, 600))
    model = Halfspace(np.eye(600)[0]).fit()
    assert certify(model, X, (X[:, 0] > 0) * 1, method="rademacher").upper < 0.4


def test_pac_bayes_against_its_formula():
    model = Halfspace([1, 1, 1, 1, 0.5], 0.2).fit()
    rows, v = np.c_[X, np.ones(3000)], np.append(model.coef, 0.2)
    margins = (
        (2 * Y - 1) * (rows @ v) / np.linalg.norm(rows, axis=1) / np.linalg.norm(v)
    )

    def bound(t, scale):
        q = ndtr(t - scale * margins).mean()
        c = (scale**2 / 2 + math.log(2 * math.sqrt(3000) * 13 / 0.05)) / 3000
        excess = lambda r: rel_entr(q, r) + rel_entr(1 - q, 1 - r) - c  # noqa: E731
        return brentq(excess, q, 1 - 1e-15) / ndtr(t)

    least = min(
        bound(t / 4, scale) for t in range(13) for scale in np.arange(6, 30, 0.5)
    )
    upper = certify(model, X, Y, method="pac_bayes").upper
    assert least - 1e-4 <= upper <= least + 1e-3


def test_vc_counts_every_feature_and_no_penalty():
    model = Halfspace([1, 0, 0, 0, 0]).fit()
    error = 1 - model.score(X, Y)
    certificate = certify(model, X, Y, method="vc")
    assert certificate.empirical_risk == pytest.approx(error)
    assert certificate.upper == pytest.approx(
        halfspace_bound(error, 3000, n_features=5, delta=0.05)
    )


@each_method
@pytest.mark.parametrize(
    "scalers",
    [
        [Standardizer()],
        [MinMaxNormalizer((-1, 3))],
        [StandardScaler(with_mean=False)],
        [StandardScaler(with_std=False), "passthrough", MinMaxScaler()],
        [make_pipeline(RobustScaler(), MaxAbsScaler())],
        [StandardScaler(copy=False)],
    ],
    ids=repr,
)
def test_scalers_are_undone(method, scalers):
    raw = X * [1, 1.5, 0.7, 1, 1] + 0.2
    pipe = clone(make_pipeline(*scalers, RidgeClassifier())).fit(raw.copy(), Y)
    intercept = pipe.decision_function(np.zeros((1, 5)))[0]
    same_rule = Halfspace(pipe.decision_function(np.eye(5)) - intercept, intercept)
    expected = certify(same_rule.fit(), raw, Y, method=method).upper
    given = raw.copy()
    assert certify(pipe, given, Y, method=method).upper == pytest.approx(expected)
    assert expected < 1
    np.testing.assert_array_equal(given, raw)


@each_method
@pytest.mark.parametrize(
    "step",
    [
        UnitNormalizer(),
        Normalizer(),
        PolynomialFeatures(),
        FunctionTransformer(np.tanh),
    ],
    ids=repr,
)
def test_fixed_maps_give_the_features(method, step):
    pipe = make_pipeline(clone(step), Standardizer(), RidgeClassifier()).fit(X, Y)
    expected = certify(pipe[1:], pipe[0].transform(X), Y, method=method)
    assert certify(FrozenEstimator(pipe), X, Y, method=method) == expected


def test_polynomials_of_scaled_features_span_a_fixed_space():
    pipe = make_pipeline(Standardizer(), PolynomialFeatures(), RidgeClassifier()).fit(
        X, Y
    )
    expected = halfspace_bound(1 - pipe.score(X, Y), 3000, n_features=21, delta=0.05)
    assert certify(pipe, X, Y, method="vc").upper == pytest.approx(expected)
    for method in ("rademacher", "pac_bayes"):
        with pytest.raises(ValueError, match="Put PolynomialFeatures first"):
            certify(pipe, X, Y, method=method)


@each_method
def test_storage_order_and_labels_do_not_matter(method):
    model = LogisticRegression(solver="newton-cholesky").fit(X, Y)
    expected = pytest.approx(certify(model, X, Y, method=method).upper, rel=1e-5)
    for rows in (
        X.tolist(),
        X.astype(np.float32),
        sparse.coo_array(X),
        sparse.csc_matrix(X),
    ):
        assert certify(model, rows, Y, method=method).upper == expected
    assert certify(model.sparsify(), X[::-1], Y[::-1], method=method).upper == expected
    names = np.array(["yes", "no"])[Y]
    for frame in (pd.DataFrame(X, columns=list("abcde")), pl.DataFrame(X)):
        pipe = make_pipeline(
            FunctionTransformer(), LogisticRegression(solver="newton-cholesky")
        ).fit(frame, names)
        assert certify(pipe, frame, names, method=method).upper == expected


@each_method
@pytest.mark.parametrize(
    "model", [SVC(kernel="linear"), LinearDiscriminant()], ids=repr
)
def test_other_linear_models(method, model):
    model = clone(model).fit(X[:300], Y[:300], sample_weight=1 + Y[:300])
    assert PROBLEM.risk(model) < certify(model, X, Y, method=method).upper < 0.5


def test_hashed_documents():
    documents, y = ["good film", "bad film"] * 500, [1, 0] * 500
    pipe = make_pipeline(HashingVectorizer(), RidgeClassifier()).fit(documents, y)
    assert certify(pipe, documents, y, method="pac_bayes").upper < 0.2
    assert certify(pipe, documents, y, method="vc").is_vacuous


@each_method
def test_a_search_is_paid_for_only_if_it_changes_the_features(method):
    pipe = make_pipeline(PolynomialFeatures(1), RidgeClassifier())
    for grid, price in [
        ({"ridgeclassifier__alpha": [1, 10, 100]}, 1),
        ({"polynomialfeatures__include_bias": [True, False]}, 2),
    ]:
        search = GridSearchCV(pipe, grid, cv=2).fit(X, Y)
        expected = certify(
            search.best_estimator_, X, Y, method=method, delta=0.05 / price / 3
        )
        assert certify(
            search, X, Y, method=method, n_candidates=3
        ).upper == pytest.approx(expected.upper)


def test_an_adaptive_search_over_features_is_refused():
    class AdaptiveSearch:
        def __init__(self):
            pipe = make_pipeline(PolynomialFeatures(), RidgeClassifier())
            self.best_estimator_, self.predict = pipe.fit(X, Y), pipe.predict
            self.cv_results_ = {"params": [{"polynomialfeatures__degree": 2}]}

    with pytest.raises(ValueError, match="candidates to be fixed"):
        certify(AdaptiveSearch(), X, Y, method="vc")


@each_method
def test_extremes_give_a_bound_and_a_vacuous_one_says_so(method):
    for coef, rows in [(np.zeros(5), X), (np.ones(5), X[:2]), (np.ones(5), X[:1])]:
        certificate = certify(
            Halfspace(coef).fit(), rows, Y[: len(rows)], method=method
        )
        assert certificate.upper >= 0.5
        assert "vacuous" in str(certificate)
        assert "holdout" in str(certificate)
    for scale in (1e-200, 1e-20, 1e20, 1e200):
        model = Halfspace(np.ones(5) / scale).fit()
        assert 0.1 < certify(model, X * scale, Y, method=method).upper <= 1


class ShiftedThreshold(RidgeClassifier):
    def predict(self, X):
        return (self.decision_function(X) > 0.3).astype(int)


class SquaringScaler(StandardScaler):
    def transform(self, X):
        return super().transform(X) ** 2


@each_method
@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([GaussianNB()], "needs a linear classifier"),
        ([SVC()], "needs a linear classifier"),
        ([ShiftedThreshold()], "not the sign of"),
        ([PCA(2), RidgeClassifier()], "fitted step PCA"),
        ([SelectKBest(k=1), RidgeClassifier()], "fitted step SelectKBest"),
        ([Nystroem(n_components=5), RidgeClassifier()], "fitted step Nystroem"),
        ([SquaringScaler(), RidgeClassifier()], "fitted step SquaringScaler"),
        ([MinMaxNormalizer(clip=True), RidgeClassifier()], "clip=True"),
        ([MinMaxScaler(clip=True), RidgeClassifier()], "clip=True"),
        ([Standardizer(), UnitNormalizer(), RidgeClassifier()], "follows the fitted"),
        (
            [Standardizer(), PolynomialFeatures((2, 2)), RidgeClassifier()],
            "follows the fitted",
        ),
        (
            [FunctionTransformer(lambda X: X - X.mean(0)), RidgeClassifier()],
            "not a fixed map",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refused_models(method, steps, message):
    pipe = clone(make_pipeline(*steps)).fit(X[:100], Y[:100])
    with pytest.raises(ValueError, match=message):
        certify(pipe, X[:100], Y[:100], method=method)


@each_method
def test_refused_requests(method):
    model = RidgeClassifier().fit(X, Y)
    with pytest.raises(ValueError, match="bounds only risk='error'"):
        certify(model, X, Y, method=method, risk="fpr")
    with pytest.raises(ValueError, match="needs independent rows"):
        certify(model, X, Y, method=method, groups=np.arange(3000) // 2)
    with pytest.raises(ValueError, match="label 2"):
        certify(model, X, Y + 1, method=method)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        certify(model, X, Y[1:], method=method)
    three = np.arange(3000) % 3
    with pytest.raises(ValueError, match="Only binary"):
        certify(model.fit(X, three), X, three, method=method)
