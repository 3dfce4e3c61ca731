"""The theory of surrogate risks holds for our estimators, where the truth is known."""

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from sklearn_risk import LinearDiscriminant, QuadraticDiscriminant, SurrogateClassifier
from sklearn_risk.distributions import GaussianClasses, LogisticModel
from sklearn_risk.losses import get_loss
from sklearn_risk.metrics import empirical_risk
from tests.losses.names import LOSSES, SMOOTH_LOSSES
from tests.sweeps import sampled

TILTED = [[2.0, 0.8], [0.8, 0.6]]
TRIANGLE = [[0, 0], [2, 0], [0, 2]]
PROBLEMS = {
    "shared": GaussianClasses([[0, 0], [1, -0.5]], TILTED, [0.7, 0.3]),
    "unequal": GaussianClasses([[0, 0], [1, 0]], [TILTED, [[0.4, 0], [0, 2]]]),
    "logistic": LogisticModel([2.0, -1.0], 0.5),
    "three shared": GaussianClasses(TRIANGLE, TILTED, [0.5, 0.3, 0.2]),
    "three unequal": GaussianClasses(TRIANGLE, [TILTED, np.eye(2), 3 * np.eye(2)]),
}
BINARY = ["shared", "unequal", "logistic"]


def fitted_models(problem, loss):
    """Yield good, overfitted, overpenalised, nonlinear and perverse models."""
    X, y = problem.sample(1000, random_state=0)
    yield SurrogateClassifier(loss).fit(X, y)
    yield SurrogateClassifier(loss).fit(X[:20], y[:20])
    yield SurrogateClassifier(loss, alpha=0.1, penalty="l1").fit(X, y)
    yield make_pipeline(PolynomialFeatures(), SurrogateClassifier(loss)).fit(X, y)
    yield SurrogateClassifier(loss).fit(X, y.max() - y)


@pytest.mark.sample(6)
@pytest.mark.parametrize("loss", sampled(LOSSES, 4))
@pytest.mark.parametrize("name", BINARY)
def test_the_surrogate_risk_controls_the_error(name, loss):
    problem, phi = PROBLEMS[name], get_loss(loss)
    X, y = problem.sample(300, random_state=1)
    c, s = phi.zhang_constants
    for model in fitted_models(problem, loss):
        assert problem.risk(model) <= problem.risk(model, loss=loss)
        scores = model.decision_function(X)
        assert 1 - model.score(X, y) <= empirical_risk(y, scores, loss=loss)
        excess = problem.excess_risk(model)
        surrogate_excess = problem.excess_risk(model, loss=loss)
        assert 0 < phi.psi(excess) <= surrogate_excess
        bound = phi.excess_risk_bound(surrogate_excess)
        assert excess <= bound <= 2 * c * surrogate_excess ** (1 / s) * (1 + 1e-12)


@pytest.mark.parametrize("loss", LOSSES)
def test_psi_is_attained_where_the_features_tell_nothing(loss):
    # A score just on the wrong side of zero, with the same posterior everywhere.
    problem = GaussianClasses([0, 0], 1.0, [0.2, 0.8])
    model = SurrogateClassifier(loss).fit([[0], [1]], [0, 1])
    model.coef_[:], model.intercept_[:] = 0, -1e-12
    assert problem.excess_risk(model) == pytest.approx(0.6)
    assert problem.excess_risk(model, loss=loss) == pytest.approx(
        get_loss(loss).psi(0.6)
    )


@pytest.mark.sample(9)
@pytest.mark.parametrize("name", sampled(PROBLEMS, 4))
@pytest.mark.parametrize(
    "model",
    [
        LinearDiscriminant(),
        QuadraticDiscriminant(),
        *map(SurrogateClassifier, SMOOTH_LOSSES),
    ],
    ids=repr,
)
def test_the_error_of_the_posterior_bounds_the_excess_risk(name, model):
    problem = PROBLEMS[name]
    for n in (40, 2000):
        model.fit(*problem.sample(n, random_state=0))
        assert 0 < problem.excess_risk(model) <= problem.plug_in_bound(model)


def mean_excess(problem, model, n):
    samples = (problem.sample(n, random_state=seed) for seed in range(6))
    return np.mean([problem.excess_risk(model.fit(X, y)) for X, y in samples])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "name"),
    sampled(
        [
            (LinearDiscriminant(), "shared"),
            (LinearDiscriminant(), "three shared"),
            (QuadraticDiscriminant(), "unequal"),
            (QuadraticDiscriminant(), "three unequal"),
            (SurrogateClassifier(penalty=None), "logistic"),
            (SurrogateClassifier(penalty=None), "shared"),
            (SurrogateClassifier(penalty=None), "three shared"),
        ],
        4,
        unpack=True,
    ),
    ids=str,
)
def test_a_right_model_approaches_the_bayes_risk(model, name):
    sizes = np.array([200, 2000, 20_000])
    excesses = np.array([mean_excess(PROBLEMS[name], model, n) for n in sizes])
    assert np.all(np.diff(excesses) < 0)
    # The rate of a right parametric model is 1 / n.
    assert np.all(excesses < 5 / sizes)


@pytest.mark.parametrize(
    "model", [LinearDiscriminant(), SurrogateClassifier()], ids=str
)
def test_a_wrong_model_keeps_its_approximation_error(model):
    problem = PROBLEMS["unequal"]
    parts = problem.decompose(model.fit(*problem.sample(20_000, random_state=0)))
    assert parts.approximation > 0.05
    assert parts.estimation >= 0
