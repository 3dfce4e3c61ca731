"""The true risks of fitted models."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from sklearn_risk.distributions import GaussianClasses, LogisticModel
from sklearn_risk.losses import get_loss
from tests.distributions.test_problems import PROBLEMS, SKEWED, every_problem
from tests.sweeps import sampled


class Halfspace:
    def __init__(self, coef, intercept, threshold=0.0):
        self.coef, self.intercept, self.threshold = coef, intercept, threshold

    def decision_function(self, X):
        return X @ self.coef + self.intercept

    def predict(self, X):
        return (self.decision_function(X) > self.threshold).astype(int)


def halfspace_risk(problem, coef, intercept):
    deviations = np.sqrt(problem.covariances @ coef @ coef)
    means = problem.means @ coef + np.asarray(intercept)[..., None]
    return ndtr([1, -1] * means / deviations) @ problem.priors


@pytest.mark.parametrize("name", ["shared", "unequal"])
def test_a_linear_pipeline_gets_the_closed_form(name):
    problem = PROBLEMS[name]
    model = make_pipeline(StandardScaler(), LinearDiscriminantAnalysis())
    scaler, linear = model.fit(*problem.sample(50, random_state=0))
    coef = linear.coef_[0] / scaler.scale_
    intercept = linear.intercept_[0] - coef @ scaler.mean_
    expected = halfspace_risk(problem, coef, intercept)
    assert problem.risk(model) == pytest.approx(expected, rel=1e-12)
    means, variances = (
        problem.means @ coef + intercept,
        problem.covariances @ coef @ coef,
    )
    expected = problem.priors @ np.exp([1, -1] * means + variances / 2)
    assert problem.risk(model, loss="exponential") == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("coef", [[1.5, -1], [0.9, -0.5], [0.2, 1], [-1, 0], [0, 0]])
def test_linear_risks_on_the_logistic_model_match_a_grid(coef):
    problem, model = PROBLEMS["logistic"], Halfspace(np.array(coef, float), 0.3)
    axis = np.arange(-10, 10, 0.1)
    X = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    joint = 0.01 * norm.pdf(X).prod(axis=1)[:, None] * problem.posterior(X)
    margins = np.outer(model.decision_function(X), [-1, 1])
    expected = np.sum(joint * get_loss("logistic")(margins))
    assert problem.risk(model, loss="logistic") == pytest.approx(expected, rel=1e-11)


def test_a_steep_logistic_model_errs_by_the_angle():
    model = Halfspace(np.array([np.cos(0.4), np.sin(0.4)]), 0.0)
    assert LogisticModel([1e7, 0]).risk(model) == pytest.approx(0.4 / np.pi, rel=1e-9)


@pytest.mark.sample(3)
@pytest.mark.parametrize("d", [2, 5, 20])
def test_sobol_accuracy_on_halfspaces_in_disguise(d):
    rng = np.random.default_rng(0)
    mean = np.full(d, 2 / np.sqrt(d))
    problem = GaussianClasses([0 * mean, mean], 1.0)
    for coef in mean * (1 + rng.normal(size=(3, d))):
        disguised = SimpleNamespace(predict=Halfspace(coef, -2).predict)
        exact = halfspace_risk(problem, coef, -2)
        assert problem.risk(disguised) == pytest.approx(exact, abs=1e-3)


def test_a_threshold_off_zero_is_not_mistaken_for_the_sign():
    problem, coef = PROBLEMS["shared"], np.array([1.0, -1.0])
    shifted = halfspace_risk(problem, coef, -0.002)
    assert abs(shifted - halfspace_risk(problem, coef, 0)) > 3e-4
    risk = problem.risk(Halfspace(coef, 0, threshold=0.002))
    assert risk == pytest.approx(shifted, abs=1e-4)


@pytest.mark.sample(3)
@every_problem
@pytest.mark.parametrize(
    "model",
    sampled(
        [
            DecisionTreeClassifier(max_depth=4, random_state=0),
            make_pipeline(MinMaxScaler(clip=True), LinearDiscriminantAnalysis()),
            make_pipeline(PolynomialFeatures(), LogisticRegression(solver="newton-cg")),
            DummyClassifier(),
        ],
        4,
    ),
    ids=["tree", "clipped", "quadratic", "constant"],
)
def test_nonlinear_risks_match_a_large_sample(problem, model):
    model.fit(*problem.sample(40, random_state=0))
    X, y = problem.sample(100_000, random_state=1)
    assert problem.risk(model) == pytest.approx(1 - model.score(X, y), abs=0.006)
    distance = np.abs(model.predict_proba(X) - problem.posterior(X)).sum(axis=1).mean()
    assert problem.plug_in_bound(model) == pytest.approx(distance, abs=0.006)
    if problem.n_classes == 2 and hasattr(model, "decision_function"):
        hinge = np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0).mean()
        assert problem.risk(model, loss="hinge") == pytest.approx(hinge, abs=0.02)


@pytest.mark.sample(3)
@every_problem
def test_the_bayes_classifier_has_no_excess(problem):
    bayes = problem.bayes_classifier()
    assert problem.excess_risk(bayes) == pytest.approx(0, abs=1e-14)
    assert problem.plug_in_bound(bayes) == pytest.approx(0, abs=1e-14)
    if problem.n_classes == 2:
        assert problem.excess_risk(bayes, loss="logistic") == pytest.approx(
            0, abs=1e-12
        )


def test_a_model_that_missed_a_class():
    problem = PROBLEMS["three"]
    model = DummyClassifier().fit([[0, 0]], [2])
    assert problem.risk(model) == pytest.approx(0.8, abs=1e-4)
    assert problem.plug_in_bound(model) == pytest.approx(1.6, abs=1e-4)


@pytest.mark.sample(2)
@pytest.mark.parametrize("seed", sampled(range(6), 3))
def test_best_halfspace_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(2, 2, 2))
    means = rng.normal(size=(2, 2)) * (seed % 3)
    problem = GaussianClasses(means, roots @ roots.transpose(0, 2, 1), [0.4, 0.6])
    angles, intercepts = np.linspace(0, 2 * np.pi, 720), np.linspace(-8, 8, 800)
    brute = min(
        halfspace_risk(problem, np.array([np.cos(a), np.sin(a)]), intercepts).min()
        for a in angles
    )
    parts = problem.decompose(problem.bayes_classifier())
    assert parts.bayes <= brute + 1e-5  # The accuracy of the Sobol points.
    excess = max(brute - parts.bayes, 0)
    assert excess - 5e-4 <= parts.approximation <= excess + 1e-12
    assert parts.estimation == pytest.approx(-parts.approximation)


@pytest.mark.parametrize("name", ["shared", "three", "logistic"])
def test_linear_problems_have_no_approximation_error(name):
    problem = PROBLEMS[name]
    model = LinearDiscriminantAnalysis().fit(*problem.sample(30, random_state=0))
    parts = problem.decompose(model)
    assert parts.approximation == 0
    assert parts.risk == pytest.approx(problem.risk(model))


@pytest.mark.slow
def test_best_linear_rule_for_three_classes():
    # A distant third class leaves the other two with their binary problem.
    covariances = [SKEWED, np.eye(2), np.eye(2)]
    three = GaussianClasses([[0, 0], [1, 1], [30, 0]], covariances, [0.2, 0.3, 0.5])
    two = PROBLEMS["unequal"]
    model = LinearDiscriminantAnalysis().fit(*three.sample(500, random_state=0))
    expected = two.decompose(two.bayes_classifier()).approximation / 2
    assert three.decompose(model).approximation == pytest.approx(expected, abs=2e-4)


def test_unsuitable_models_are_refused():
    problem = PROBLEMS["shared"]
    X, y = problem.sample(30, random_state=0)
    with pytest.raises(NotFittedError):
        problem.risk(LinearDiscriminantAnalysis())
    with pytest.raises(NotFittedError):
        problem.plug_in_bound(LinearDiscriminantAnalysis())
    with pytest.raises(ValueError, match="The model has the label -1"):
        problem.risk(LinearDiscriminantAnalysis().fit(X, 2 * y - 1))
    with pytest.raises(TypeError, match="needs a fitted model with predict_proba"):
        problem.plug_in_bound(RidgeClassifier().fit(X, y))
    with pytest.raises(TypeError, match="needs a fitted model with decision_function"):
        problem.risk(DummyClassifier().fit(X, y), loss="hinge")
    with pytest.raises(ValueError, match="loss needs two classes"):
        PROBLEMS["three"].risk(LinearDiscriminantAnalysis().fit(X, y), loss="hinge")
