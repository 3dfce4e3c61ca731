"""The sums that avoid listing pairs equal the sums over the list."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_risk.losses import get_loss
from sklearn_risk.ranking import _risks
from sklearn_risk.ranking._pairs import Pairs
from tests.ranking.helpers import LOSSES, explicit_pairs, make_data

LAYOUTS = [(2, 1), (5, 1), (150, 1), (3, 4), (150, 60)]


@pytest.mark.sample(7)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("n_levels", "n_queries"), LAYOUTS)
@pytest.mark.parametrize("tied", [False, True])
def test_risk_and_derivatives(loss, n_levels, n_queries, tied, monkeypatch):
    monkeypatch.setattr(_risks, "_TILE_COLUMNS", 16)
    monkeypatch.setattr(_risks, "_KEPT_FLOATS", 0 if tied else 10**6)
    X, data = make_data(0, 150, 2, n_levels, n_queries)
    scores = X[:, 0].round() if tied else 3 * X[:, 0] + 1e3 * data["query"]
    upper, lower, shares = explicit_pairs(**data)
    incidence = np.eye(150)[upper] - np.eye(150)[lower]
    margins, phi = scores[upper] - scores[lower], get_loss(loss)

    pairs = Pairs(data["y"], data["query"], data["sample_weight"].astype(float))
    risk, rows = _risks.RISKS[loss](pairs, scores[pairs.rows]), pairs.rows
    assert risk.value == pytest.approx(shares @ phi(margins), rel=1e-11)
    gradient = shares * phi.derivative(margins) @ incidence
    assert_allclose(risk.gradient, gradient[rows], rtol=1e-9, atol=1e-13)
    curved = (shares * phi.second_derivative(margins))[:, None] * (incidence @ X)
    product = (incidence.T @ curved)[rows]
    assert_allclose(risk.hessian_product(X[rows]), product, rtol=1e-8, atol=1e-13)
    right = shares @ np.heaviside(margins, 0.5)
    assert pairs.concordance(scores[rows]) == pytest.approx(right)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_tiny_risk_among_huge_scores_stays_accurate(loss):
    scores = np.array([-1e9, 1e6, 1e6 + 1 - 2.0**-20, 1e9])
    data = {"y": np.arange(4), "sample_weight": np.ones(4), "query": np.zeros(4, int)}
    upper, lower, shares = explicit_pairs(**data)
    pairs = Pairs(data["y"], data["query"], data["sample_weight"])
    expected = shares @ get_loss(loss)(scores[upper] - scores[lower])
    value = _risks.RISKS[loss](pairs, scores).value
    assert value == pytest.approx(expected, rel=1e-12, abs=0)
