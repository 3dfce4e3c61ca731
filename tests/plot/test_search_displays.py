"""The path and validation displays on regressors, l1_ratio lists and any parameter."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from sklearn_risk import (
    RegularizedRegressor,
    RegularizedRegressorCV,
    regularization_path,
)
from sklearn_risk.plot import CoefficientPathDisplay, ValidationRiskDisplay
from tests.linear.oracle import make_problem

X, y, _ = make_problem(n_classes=0, d=15)


@pytest.fixture
def ax():
    return Figure().subplots()


def legend(display):
    return display.ax_.get_legend_handles_labels()[1]


def test_both_displays_follow_the_chosen_l1_ratio(ax):
    model = RegularizedRegressorCV(penalty="elasticnet", l1_ratio=[0, 1], alphas=8)
    y = X[:, 0] + np.cos(np.arange(len(X)))
    with pytest.raises(ValueError, match="has its own path"):
        CoefficientPathDisplay.from_estimator(model, X, y, ax=ax)
    assert model.fit(X, y).l1_ratio_ == 1
    display = ValidationRiskDisplay.from_estimator(model, ax=ax)
    assert_array_equal(display.alphas, model.cv_results_["param_alpha"][8:])
    assert_allclose(display.validation_risk, -model.cv_results_["mean_test_score"][8:])
    ax.clear()
    display = CoefficientPathDisplay.from_estimator(model, X, y, alphas=8, ax=ax)
    assert_allclose(
        display.coefs[display.alphas == model.alpha_][0], model.coef_, 0, 1e-3
    )
    assert legend(display)[-1] == f"Chosen alpha = {model.alpha_:.3g}"


def test_the_path_of_one_of_several_targets(ax):
    model, Y = RegularizedRegressor(), np.c_[y, -y]
    with pytest.raises(ValueError, match="position from 0 to 1; got None"):
        CoefficientPathDisplay.from_estimator(model, X, Y, ax=ax)
    display = CoefficientPathDisplay.from_estimator(model, X, Y, target=1, ax=ax)
    assert_allclose(display.coefs, regularization_path(model, X, -y).coefs[:, 0], 1e-5)


def test_a_search_over_a_polynomials_degree(ax):
    x = np.random.default_rng(0).uniform(-1, 1, (60, 1))
    model = make_pipeline(PolynomialFeatures(), RegularizedRegressor(alpha=1e-9))
    search = GridSearchCV(model, {"polynomialfeatures__degree": [1, 2, 3, 12]}, cv=3)
    search.fit(x, 5 * x[:, 0] ** 3 + np.cos(np.arange(60)) / 3)
    display = ValidationRiskDisplay.from_estimator(search, ax=ax)
    assert_array_equal(display.alphas, [12, 3, 2, 1])
    scores = search.cv_results_["mean_test_score"]
    assert_allclose(display.validation_risk, 1 - scores[::-1])
    assert (ax.get_xlabel(), ax.get_xscale()) == ("degree", "linear")
    assert legend(display)[-1] == "Chosen degree = 3"


def test_values_that_are_no_numbers_and_a_choice_of_parameter(ax):
    grid = {"penalty": ["l1", "l2", None], "fit_intercept": [False, True]}
    search = GridSearchCV(RegularizedRegressor(alpha=0.1), grid, cv=2).fit(X, y)
    for name in (None, "alpha"):
        with pytest.raises(ValueError, match=r"param_name .* varies \['fit_intercept'"):
            ValidationRiskDisplay.from_estimator(search, param_name=name, ax=ax)
    display = ValidationRiskDisplay.from_estimator(search, param_name="penalty", ax=ax)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["l1", "l2", "None"]
    assert_allclose(
        display.validation_risk, 1 - search.cv_results_["mean_test_score"][3:]
    )
    assert ax.lines[-1].get_xdata()[0] == search.best_index_ - 3
