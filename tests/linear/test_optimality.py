"""Every loss and penalty on small problems, against cvxpy."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from sklearn_risk import RegularizedRegressor, SurrogateClassifier
from sklearn_risk.penalties import Lp, Norm
from tests.linear.oracle import (
    FAMILIES,
    LOSSES,
    MORE_FAMILIES,
    PENALTIES,
    assert_honest_when_stopped,
    assert_optimal,
    make_problem,
    optimum,
)
from tests.sweeps import sampled

every_family = pytest.mark.parametrize(("build", "n_classes"), FAMILIES)


@pytest.mark.sample(7)
@pytest.mark.parametrize("penalty", sampled(PENALTIES, 4), ids=str)
@pytest.mark.parametrize(("build", "n_classes"), FAMILIES + MORE_FAMILIES)
def test_every_pair_with_and_without_weights_and_intercept(build, n_classes, penalty):
    X, y, some_weights = make_problem(n_classes=n_classes, d=4)
    for weights, intercept in [(some_weights, True), (None, False)]:
        model = build(penalty=penalty, alpha=0.02, fit_intercept=intercept)
        assert_optimal(model.fit(X, y, weights), X, y, weights)
        assert intercept or not np.any(model.intercept_)


@pytest.mark.sample(7)
@pytest.mark.parametrize(
    "penalty", sampled(["l2", "l1", "elasticnet", Lp(3), Norm(2)], 4), ids=str
)
@every_family
def test_penalty_factors(build, n_classes, penalty):
    X, y, weights = make_problem(n_classes=n_classes, seed=1)
    model = build(penalty=penalty, alpha=0.03, penalty_factor=[0, 1, 9, 0.01, 0, 2])
    assert_optimal(model.fit(X, y, weights), X, y, weights)


@pytest.mark.sample(7)
@pytest.mark.parametrize("penalty", sampled(["l2", "l1", Norm(1.5)], 4), ids=str)
@pytest.mark.parametrize("kind", ["collinear", "separable", "wide"])
@every_family
def test_awkward_designs(build, n_classes, kind, penalty):
    X, y, weights = make_problem(kind, n_classes, seed=2, n=40, d=4)
    assert_optimal(build(penalty=penalty).fit(X, y, weights), X, y, weights)


@pytest.mark.sample(3)
@every_family
def test_redundant_free_columns_change_nothing(build, n_classes):
    X, y, weights = make_problem("collinear", n_classes, d=4)
    model = build(penalty=None).fit(X, y, weights)
    assert_optimal(model, X, y, weights)
    assert not model.coef_[..., -2:].any()


@pytest.mark.sample(3)
@pytest.mark.parametrize("intercept", [False, True])
@every_family
def test_a_free_column_of_zeros(build, n_classes, intercept):
    X, y, _ = make_problem(n_classes=n_classes, d=3)
    model = build(penalty_factor=[0, 1, 1], fit_intercept=intercept)
    expected = build(fit_intercept=intercept).fit(X[:, 1:], y).objective_
    assert model.fit(X * [0, 1, 1], y).objective_ == pytest.approx(expected, rel=1e-6)
    assert not model.coef_[..., 0].any()


@pytest.mark.sample(7)
@pytest.mark.parametrize(
    "penalty", sampled(["l2", "l1", None, Lp(3), Norm(2)], 3), ids=str
)
@every_family
def test_gap_is_honest_when_stopped_early(build, n_classes, penalty):
    X, y, weights = make_problem(n_classes=n_classes, seed=3, d=4)
    assert_honest_when_stopped(build(penalty=penalty, alpha=0.01), X, y, weights)


@pytest.mark.sample(7)
@pytest.mark.parametrize("distance", [1e-3, 1e-6, 1e-9])
@every_family
def test_nearly_collinear_free_columns_are_told_apart(build, n_classes, distance):
    X, y, _ = make_problem(n_classes=n_classes, seed=4, d=2)
    near = np.column_stack([X[:, 0], X[:, 0] + distance * X[:, 1]])
    apart = np.column_stack([X[:, 0], (near[:, 1] - near[:, 0]) / distance])
    model = build(penalty=None).fit(near, y)
    best = optimum(model, apart, y)
    # Scores from coefficients of size 1 / distance carry that much rounding.
    assert model.objective_ - model.dual_gap_ <= best * (1 + 1e-11 + 1e-16 / distance)
    assert model.objective_ == pytest.approx(best, rel=1e-6)


@pytest.mark.sample(7)
@pytest.mark.parametrize("penalty", ["l1", "elasticnet", Lp(1), Norm(1)], ids=str)
@every_family
def test_zeros_are_exact(build, n_classes, penalty):
    X, y, _ = make_problem(n_classes=n_classes, seed=5, d=12)
    rough = build(penalty=penalty, alpha=0.15).fit(X, y)
    exact = build(penalty=penalty, alpha=0.15, tol=1e-12).fit(X, y)
    is_zero = np.abs(exact.coef_) < 1e-7
    assert 0 < is_zero.sum() < is_zero.size
    assert_array_equal(rough.coef_ == 0, is_zero)


@pytest.mark.sample(5)
@pytest.mark.parametrize("penalty", ["l1", "elasticnet", Norm(2), Norm(4)], ids=str)
@every_family
def test_a_strong_norm_leaves_only_the_free_feature(build, n_classes, penalty):
    X, y, _ = make_problem(n_classes=n_classes, d=4)
    model = build(penalty=penalty, alpha=50, penalty_factor=[1, 1, 1, 0]).fit(X, y)
    assert not model.coef_[..., :3].any()
    alone = build(penalty=None).fit(X[:, 3:], y)
    assert model.objective_ == pytest.approx(alone.objective_, rel=1e-6)


@pytest.mark.parametrize(
    ("model", "x", "y", "coef", "intercept"),
    [
        # Every intercept in [-1, 1] is optimal.
        (SurrogateClassifier("hinge", penalty="l1", alpha=9), [0, 1], [0, 1], 0, 0),
        # Both rows are inside the margin for intercepts in [-2.1, -0.2].
        (SurrogateClassifier("hinge", alpha=5), [11, 12], [0, 1], 0.1, -1.15),
        (RegularizedRegressor("absolute"), [0] * 4, [1, 2, 6, 50], 0, 4),
        (RegularizedRegressor("huber", epsilon=1), [0] * 4, [-9, 0, 10, 70], 0, 5),
        (
            RegularizedRegressor("epsilon_insensitive", epsilon=9),
            [0, 1],
            [1, 4],
            0,
            2.5,
        ),
    ],
)
def test_intercept_is_the_midpoint_of_its_interval(model, x, y, coef, intercept):
    model.set_params(tol=1e-12).fit(np.reshape(x, (-1, 1)), y)
    assert_allclose(model.coef_, coef, atol=1e-7)
    assert_allclose(model.intercept_, intercept, atol=1e-6)


@every_family
def test_copies_of_a_free_column_share_equally_in_standard_units(build, n_classes):
    X, y, weights = make_problem(n_classes=n_classes, d=3)
    X = np.column_stack([X, 1000 * X[:, 0] + 7])
    coef = build(penalty=None).fit(X, y, weights).coef_
    assert_allclose(coef[..., 0], 1000 * coef[..., 3], rtol=1e-6, atol=1e-9)


def test_interpolation_has_least_norm_in_standard_units():
    X, y, _ = make_problem("wide", n_classes=0)
    standard = (X - X.mean(0)) / X.std(0)
    expected = np.linalg.lstsq(standard, y - y.mean(), rcond=1e-10)[0] / X.std(0)
    for loss in ("squared", "absolute", "huber"):
        model = RegularizedRegressor(loss, penalty=None).fit(X, y)
        assert_allclose(model.coef_, expected, atol=1e-6)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "modified_huber"])
def test_zero_loss_is_reached_by_the_widest_margin(loss):
    X, y = [[0.0], [1], [3], [9]], [0, 0, 1, 1]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*separation", ConvergenceWarning)
        model = SurrogateClassifier(loss, penalty=None).fit(X, y)
    assert_allclose([model.coef_[0, 0], model.intercept_[0]], [1, -2], atol=1e-5)


@pytest.mark.parametrize("kind", ["separable", "wide"])
@pytest.mark.parametrize(
    ("loss", "n_classes"), [("logistic", 2), ("logistic", 3), ("exponential", 2)]
)
def test_separation_is_named_and_the_model_separates(loss, n_classes, kind):
    X, y, _ = make_problem(kind, n_classes)
    with pytest.warns(ConvergenceWarning, match="separation"):
        model = SurrogateClassifier(loss, alpha=0).fit(X, y)
    assert np.isfinite(model.coef_).all()
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-10])
@pytest.mark.parametrize("penalty", [None, "l2", "l1"])
@pytest.mark.parametrize("loss", ["logistic", "exponential"])
def test_partial_separation_by_one_free_feature_is_named(loss, penalty, tol):
    X, y, _ = make_problem(d=3)
    X[:, 0] = (y == 1) & (np.arange(len(y)) < 10)
    model = SurrogateClassifier(
        loss, penalty=penalty, penalty_factor=[0, 1, 1], tol=tol
    )
    with pytest.warns(ConvergenceWarning, match="separation"):
        model.fit(X, y)


@pytest.mark.parametrize("loss", LOSSES)
def test_alpha_zero_is_no_penalty(loss):
    X, y, _ = make_problem()
    free = SurrogateClassifier(loss, penalty=None).fit(X, y)
    for penalty in ("l2", "l1", Lp(3), Norm(2)):
        model = SurrogateClassifier(loss, penalty=penalty, alpha=0).fit(X, y)
        assert_allclose(model.coef_, free.coef_, atol=1e-9)
