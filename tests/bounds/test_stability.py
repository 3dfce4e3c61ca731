import math

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from sklearn_risk import (
    Standardizer,
    SurrogateClassifier,
    SurrogateClassifierCV,
    UnitNormalizer,
)
from sklearn_risk.bounds import certify, stability_constant
from sklearn_risk.losses import Loss, get_loss
from sklearn_risk.penalties import Norm
from tests.bounds.helpers import exact_error, gaussian_classes, most_failures
from tests.losses.names import LOSSES

PROBLEM = gaussian_classes(2)
RAW, Y = PROBLEM.sample(5000, 0)
X = RAW / np.linalg.norm(RAW, axis=1, keepdims=True)


class Softplus(Loss):
    def __call__(self, z):
        return np.logaddexp(0, -2 * z)

    def derivative(self, z):
        return np.tanh(z) - 1


def model(loss="hinge", **options):
    return SurrogateClassifier(
        loss, **{"alpha": 1.0, "fit_intercept": False, **options}
    )


def bound(fitted, X=X, y=Y, radius=1, **options):
    return certify(fitted, X, y, method="stability", radius=radius, **options).upper


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("alpha", "radius"), [(1, 1), (0.05, 2)])
def test_constant_against_numerical_suprema(loss, alpha, radius):
    function = get_loss(loss)
    z = np.linspace(-5, 5, 200_001)
    reach = radius * math.sqrt(np.max(-z * function.derivative(z)) / alpha)
    z = np.linspace(-reach, reach, 200_001)
    lipschitz = np.abs(np.diff(function(z)) / np.diff(z)).max()
    expected = 2 * lipschitz**2 * radius**2 / alpha
    assert stability_constant(loss, alpha=alpha, radius=radius) == pytest.approx(
        expected, rel=1e-3
    )


def test_constant_at_the_edges():
    assert stability_constant("exponential", alpha=1e-12, radius=1) == math.inf
    for changes, message in [
        ({"alpha": 0}, "alpha"),
        ({"radius": -1}, "radius"),
        ({"loss": "zero_one"}, "not convex"),
        ({"loss": "hing"}, "'modified_huber', or an instance"),
    ]:
        with pytest.raises(ValueError, match=message):
            stability_constant(**{"loss": "hinge", "alpha": 1, "radius": 1, **changes})


@pytest.mark.parametrize("loss", [*LOSSES, Softplus()], ids=str)
@pytest.mark.parametrize("alpha", [0.05, 3.0])
def test_replacing_one_row_moves_a_fit_no_more_than_allowed(loss, alpha):
    n, function = 30, get_loss(loss)
    beta = stability_constant(loss, alpha=alpha, radius=1)
    angles = np.linspace(0, 2 * np.pi, 360)
    probes = np.c_[np.cos(angles), np.sin(angles)]
    before = model(loss, alpha=alpha, tol=1e-10).fit(X[:n], Y[:n]).coef_[0]
    for row in range(0, n, 6):
        flipped = np.where(np.arange(n) == row, 1 - Y[:n], Y[:n])
        after = model(loss, alpha=alpha, tol=1e-10).fit(X[:n], flipped).coef_[0]
        change = np.abs(function(probes @ after) - function(probes @ before)).max()
        # The constant is attained for the hinge, so the solver's error shows.
        assert 0 < change <= beta / n + 1e-5
        assert np.linalg.norm(after - before) <= math.sqrt(2 * beta / alpha) / n + 1e-5
        if loss == "hinge" and alpha > 1:
            assert change == pytest.approx(beta / n, rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["hinge", "logistic", "squared"])
def test_coverage(loss):
    failures = 0
    for seed in range(15):
        X, y = PROBLEM.sample(10_000, seed)
        pipe = make_pipeline(UnitNormalizer(), model(loss, alpha=2.0)).fit(X, y)
        upper = certify(pipe, X, y, method="stability").upper
        failures += upper < exact_error(PROBLEM, pipe[-1].coef_)
        assert upper < 0.7
    assert failures <= most_failures(15, 0.05)


def test_bound_against_its_formula():
    fitted = model(alpha=2.0).fit(X, Y)
    margins = (2 * Y - 1) * fitted.decision_function(X)
    candidates = []
    for width in math.sqrt(1 / 2) * 2 ** (-np.arange(-2, 18) / 2):
        beta = 2 / (2 * 5000 * width)
        slack = (2 * 5000 * beta + 1) * math.sqrt(math.log(20 / 0.05) / 10_000)
        candidates.append(np.clip(1 - margins / width, 0, 1).mean() + beta + slack)
    assert bound(fitted) == pytest.approx(min(candidates), rel=1e-3)
    assert bound(fitted, sparse.csr_array(X)) == pytest.approx(
        min(candidates), rel=1e-3
    )
    assert min(candidates) < 1


def test_a_model_pays_for_its_distance_from_the_minimiser():
    fitted = model("logistic").fit(X, Y)
    exact = bound(fitted)
    fitted.coef_ = fitted.coef_ * 1.1  # wider margins, and the old dual_gap_
    assert exact < bound(fitted)


def test_an_unfinished_fit_is_certified_and_pays():
    with pytest.warns(ConvergenceWarning):
        early = model("exponential", max_iter=1, tol=1e-14).fit(X, Y)
    assert bound(model("exponential").fit(X, Y)) < bound(early) < 1


def test_only_the_quadratic_part_of_a_penalty_counts():
    plain = bound(model().fit(X, Y))
    assert bound(model(alpha=0.5, penalty_factor=[2, 2]).fit(X, Y)) == pytest.approx(
        plain, rel=1e-3
    )
    assert plain < bound(model(penalty="elasticnet", l1_ratio=0.1).fit(X, Y)) < 1


def test_a_grid_of_alphas_is_paid_for():
    alphas = [1.0, 2.0, 3.0]
    search = GridSearchCV(model(), {"alpha": alphas}, cv=2).fit(X, Y)
    assert bound(search) == bound(search.best_estimator_, n_candidates=3)
    assert bound(search) > bound(search.best_estimator_)
    tuned = SurrogateClassifierCV(
        "hinge", alphas=alphas, fit_intercept=False, cv=2, scoring=lambda *_: 0.0
    ).fit(X, Y)
    assert bound(tuned) == pytest.approx(
        bound(model(alpha=tuned.alpha_).fit(X, Y), n_candidates=3), rel=1e-3
    )


@pytest.mark.parametrize(
    ("step", "radius"),
    [
        (UnitNormalizer(), 1),
        (UnitNormalizer("l1"), 1),
        (UnitNormalizer(4), 2**0.25),
        (Normalizer("max"), 2**0.5),
    ],
    ids=repr,
)
def test_a_normalizer_supplies_the_radius(step, radius):
    pipe = make_pipeline(step, model()).fit(RAW, Y)
    supplied = certify(pipe, RAW, Y, method="stability")
    stated = certify(
        pipe[-1], step.transform(RAW), Y, method="stability", radius=radius
    )
    assert supplied.upper == pytest.approx(stated.upper)
    (extra,) = set(stated.assumptions) - set(supplied.assumptions)
    assert "norm above" in extra


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_rounding_does_not_violate_a_normalizers_radius(dtype):
    pipe = make_pipeline(UnitNormalizer(), model())
    expected = bound(pipe.fit(RAW, Y), RAW)
    rows = RAW.astype(dtype)
    assert bound(pipe.fit(rows, Y), rows) == pytest.approx(expected, rel=0.01)


def test_a_small_alpha_is_vacuous_and_says_what_would_help():
    certificate = certify(
        model("exponential", alpha=1e-9).fit(X, Y), X, Y, method="stability", radius=1
    )
    assert certificate.is_vacuous
    assert "larger alpha" in " ".join(certificate.notes)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: model(fit_intercept=True), "free intercept"),
        (lambda: model(class_weight={0: 1, 1: 2}), "equal weights"),
        (lambda: model(penalty="l1", alpha=0.01), "strongly convex"),
        (
            lambda: model(penalty="elasticnet", l1_ratio=1, alpha=0.01),
            "strongly convex",
        ),
        (lambda: model("logistic", penalty=None), "strongly convex"),
        (lambda: model("logistic", penalty=Norm(2), alpha=0.01), "strongly convex"),
        (lambda: model("logistic", alpha=0), "strongly convex"),
        (lambda: model(penalty_factor=[1, 0]), "strongly convex"),
        (lambda: RidgeClassifier(fit_intercept=False), "SurrogateClassifier"),
        (lambda: make_pipeline(Standardizer(), model()), "fitted step Standardizer"),
        (
            lambda: make_pipeline(Standardizer(), UnitNormalizer(), model()),
            "fitted step Standardizer",
        ),
        (
            lambda: SurrogateClassifierCV(
                alphas=3, fit_intercept=False, scoring=lambda *_: 0.0
            ),
            "fixed beforehand",
        ),
    ],
)
def test_refused_models(make, message):
    fitted = make().fit(X[:200], Y[:200])
    with pytest.raises(ValueError, match=message):
        bound(fitted, X[:200], Y[:200])


def test_refused_rows():
    fitted = model().fit(X, Y)
    with pytest.raises(ValueError, match="needs radius"):
        bound(fitted, radius=None)
    with pytest.raises(
        ValueError, match=r"within radius=0\.999, and row \d+ has norm 1"
    ):
        bound(fitted, radius=0.999)
    with pytest.raises(ValueError, match="radius must be"):
        bound(fitted, radius=0)
    with pytest.raises(ValueError, match="training rows"):
        bound(fitted, X[:1000], Y[:1000])
    with pytest.raises(ValueError, match="training rows"):
        bound(fitted, X[Y == 1], Y[Y == 1])
    with pytest.raises(ValueError, match="equal weights"):
        bound(model().fit(X, Y, sample_weight=1 + np.arange(5000) % 2))
    assert bound(model().fit(X, Y, sample_weight=np.full(5000, 3))) == pytest.approx(
        bound(fitted)
    )
