import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from sklearn_risk import RegularizedRegressor, SurrogateClassifier, regularization_path
from sklearn_risk.penalties import Lp, Norm
from tests.linear.oracle import FAMILIES, make_problem, objective_at
from tests.sweeps import sampled

every_family = pytest.mark.parametrize(("build", "n_classes"), FAMILIES)


@pytest.mark.sample(7)
@pytest.mark.parametrize(
    "penalty", sampled(["l2", "l1", "elasticnet", Lp(3), Norm(2)], 4), ids=str
)
@every_family
def test_each_point_equals_a_cold_fit(build, n_classes, penalty):
    X, y, weights = make_problem(n_classes=n_classes, d=4)
    model = build(penalty=penalty)
    path = regularization_path(model, X, y, alphas=4, sample_weight=weights)
    assert not hasattr(model, "n_features_in_")
    assert np.all(np.diff(path.alphas) < 0)
    assert path.coefs.shape == (4, 3 if n_classes == 3 else 1, 4)
    assert np.all(path.dual_gaps <= 1e-6 * path.objectives)
    for k, alpha in enumerate(path.alphas):
        model.set_params(alpha=alpha).fit(X, y, weights)
        reached = objective_at(model, X, y, weights, path.coefs[k], path.intercepts[k])
        assert reached == pytest.approx(path.objectives[k], rel=1e-9)
        assert reached == pytest.approx(model.objective_, rel=1e-6)


@pytest.mark.sample(3)
@pytest.mark.parametrize(
    "options",
    sampled(
        [
            {"penalty": "l1"},
            {"penalty": "l1", "fit_intercept": False},
            {"penalty": "elasticnet", "penalty_factor": [0, 1, 3, 0.5]},
            {"penalty": Norm(3)},
        ],
        5,
    ),
    ids=["l1", "no_intercept", "free_feature", "norm"],
)
@every_family
def test_the_grid_starts_at_the_least_alpha_that_empties(build, n_classes, options):
    X, y, weights = make_problem(n_classes=n_classes, d=4, seed=1)
    model = build(**options)
    path = regularization_path(model, X, y, alphas=1, sample_weight=weights)
    is_penalised = np.array(options.get("penalty_factor", [1] * 4)) > 0
    assert not path.coefs[..., is_penalised].any()
    model.set_params(alpha=0.99 * path.alphas[0], tol=1e-10).fit(X, y, weights)
    assert model.coef_[..., is_penalised].any()


@pytest.mark.sample(7)
@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@every_family
def test_a_ridge_grid_spans_nearly_empty_to_nearly_free(build, n_classes, scale):
    X, y, _ = make_problem(n_classes=n_classes, d=4)
    strong, weak = regularization_path(build(), scale * X, y, alphas=2).objectives
    empty = regularization_path(build(), 0 * X, y, alphas=2).objectives[0]
    assert 0.98 * empty < strong <= empty * (1 + 1e-6)
    assert weak == pytest.approx(build(penalty=None).fit(X, y).objective_, rel=0.01)


def test_given_alphas_are_sorted_and_may_include_zero():
    X, y, _ = make_problem()
    alphas = np.array([0.1, 0, 1, 0.1])
    path = regularization_path(SurrogateClassifier(tol=1e-12), X, y, alphas=alphas)
    assert_array_equal(alphas, [0.1, 0, 1, 0.1])
    assert str(path.alphas.tolist()) == "[1.0, 0.1, 0.1, 0.0]"
    free = SurrogateClassifier(penalty=None, tol=1e-12).fit(X, y)
    assert_allclose(path.coefs[-1], free.coef_, atol=1e-6)


def test_a_constant_target_has_a_path_of_empty_models():
    X, _, _ = make_problem()
    for loss in ("squared", "absolute"):
        model = RegularizedRegressor(loss, penalty="l1")
        path = regularization_path(model, X, np.full(len(X), 0.1), alphas=3)
        assert not path.coefs.any()
        assert_allclose(path.intercepts, 0.1)


@pytest.mark.parametrize(
    ("model", "alphas", "message"),
    [
        (SurrogateClassifier(), [], "alphas must .* not empty"),
        (SurrogateClassifier(), 0, "alphas must be an integer of at least 1; got 0"),
        (SurrogateClassifier(), 0.1, "alphas must be a count, or a list"),
        (SurrogateClassifier(), [[1, 2]], "alphas must be a count, or a list"),
        (SurrogateClassifier(), [1, -1], "alphas must .* got -1"),
        (SurrogateClassifier(), [np.nan], "alphas must .* got nan"),
        (SurrogateClassifier(penalty=None), 3, "no effect with penalty=None"),
        (LogisticRegression(), 3, "estimator must be .* got LogisticRegression"),
    ],
)
def test_errors(model, alphas, message):
    X, y, _ = make_problem()
    with pytest.raises((TypeError, ValueError), match=message):
        regularization_path(model, X, y, alphas=alphas)
