"""Each display draws the numbers that it claims to, on labelled axes."""

import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from sklearn_risk import (
    LinearDiscriminant,
    NeymanPearsonClassifier,
    RegularizedRegressor,
    RejectOptionClassifier,
    SelectiveClassifier,
    Standardizer,
    SurrogateClassifier,
    SurrogateClassifierCV,
)
from sklearn_risk.distributions import GaussianClasses, LogisticModel
from sklearn_risk.losses import get_loss
from sklearn_risk.monitoring import DriftMonitor, RiskMonitor
from sklearn_risk.plot import (
    BoundDisplay,
    CoefficientPathDisplay,
    LossDisplay,
    MonitorDisplay,
    NeymanPearsonDisplay,
    RiskCoverageDisplay,
    ValidationRiskDisplay,
)

PROBLEM = LogisticModel([3.0, -2.0, 0.0])
X, y = PROBLEM.sample(1500, random_state=0)
X_TEST, Y_TEST = PROBLEM.sample(1000, random_state=1)
WORDS = np.array(["no", "yes"])


@pytest.fixture(autouse=True)
def close_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def drawn(ax, label):
    """Return the points of the line whose label starts like this."""
    assert ax.get_xlabel()
    assert ax.get_ylabel()
    (line,) = (line for line in ax.lines if line.get_label().startswith(label))
    return np.array(line.get_data(), dtype=float)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_losses():
    left, right = LossDisplay().plot().ax_
    assert len(legend(left)) == 7
    margins, values = drawn(left, "modified huber")
    assert_allclose(values, get_loss("modified_huber")(margins))
    model = make_pipeline(Standardizer(), SurrogateClassifier("squared"))
    ax = plt.subplots()[1]
    display = LossDisplay.from_estimator(model, ax=ax)
    left, right = display.ax_
    assert display.figure_ is ax.figure
    assert legend(left) == ["0-1", "squared"]
    t, psi = drawn(right, "")
    assert_allclose(psi, t**2, atol=1e-15)


def test_path_of_a_pipeline_keeps_awkward_names():
    frame = pd.DataFrame(X, columns=["_a", r"$\b$ or $", "c"])
    model = make_pipeline(Standardizer(), SurrogateClassifier(alpha=0.01))
    display = CoefficientPathDisplay.from_estimator(model, frame, y, alphas=[0.01, 1])
    assert not hasattr(model[0], "multiplier_")
    display.figure_.canvas.draw()
    assert legend(display.ax_) == [" _a", r"\$\b\$ or \$", "c"]
    assert display.ax_.get_xscale() == "log"
    alphas, coefs = drawn(display.ax_, " _a")
    assert_array_equal(alphas, [1, 0.01])
    assert coefs[1] == pytest.approx(model.fit(frame, y)[-1].coef_[0, 0], rel=1e-2)


def test_path_of_one_class_among_three():
    X, y = GaussianClasses(np.eye(3, 25), 1.0).sample(200, random_state=0)
    model, labels = SurrogateClassifier(alpha=0.1), np.array(["a", "b", "c"])[y]
    display = CoefficientPathDisplay.from_estimator(
        model, X, labels, alphas=[0.1, 0], target="c"
    )
    assert_allclose(display.coefs[0], model.fit(X, labels).coef_[2], atol=1e-3)
    assert legend(display.ax_)[::10] == ["x2", "15 more"]
    assert display.ax_.get_xlim()[0] <= 0
    with pytest.raises(ValueError, match=r"target must be one of \['a', 'b', 'c'\]"):
        CoefficientPathDisplay.from_estimator(model, X, labels)


def test_path_of_a_regressor():
    display = CoefficientPathDisplay.from_estimator(
        RegularizedRegressor(), [[-1], [1]], [-2, 2], alphas=[1, 3]
    )
    assert_allclose(drawn(display.ax_, "x0"), [[3, 1], [0.5, 1]], rtol=1e-5)


def test_validation_risk_of_the_cv_estimator():
    model = make_pipeline(Standardizer(), SurrogateClassifierCV(alphas=8))
    search = model.fit(X[:60], y[:60])[-1]
    ax = ValidationRiskDisplay.from_estimator(model).ax_
    for label, key in [("Training", "train"), ("Validation", "test")]:
        risks = -search.cv_results_[f"mean_{key}_score"]
        assert_allclose(drawn(ax, label), [search.alphas_, risks])
    assert_array_equal(drawn(ax, "Chosen")[0], search.alpha_)
    assert ax.get_xscale() == "log"


@pytest.mark.parametrize(
    ("scoring", "metric", "best", "name"),
    [
        (None, "score", 1, "1 − score"),
        ("neg_log_loss", "score", 0, "log_loss"),
        ({"hits": "accuracy", "auc": "roc_auc"}, "hits", 1, "Error rate"),
    ],
)
def test_validation_risk_of_a_grid_search(scoring, metric, best, name):
    grid = {"alpha": [0.01, 10, 1], "fit_intercept": [True, False]}
    search = GridSearchCV(SurrogateClassifier(), grid, scoring=scoring, refit=metric)
    search.set_params(cv=2).fit(X[:100] + 1, y[:100])
    ax = ValidationRiskDisplay.from_estimator(search).ax_
    results = pd.DataFrame(search.cv_results_).sort_values("param_alpha")[::-1]
    results = results[
        results.param_fit_intercept == search.best_params_["fit_intercept"]
    ]
    risks = best - results[f"mean_test_{metric}"]
    assert_allclose(drawn(ax, "Validation"), [[10, 1, 0.01], risks])
    assert ax.get_ylabel() == name


@pytest.mark.parametrize(
    "rule",
    [
        SelectiveClassifier(max_error=0.1, reject_label=-1, random_state=0),
        SelectiveClassifier(
            SurrogateClassifier("hinge"), max_error=0.1, random_state=0
        ),
        RejectOptionClassifier(reject_label="review"),
    ],
)
def test_the_operating_point_lies_on_the_risk_coverage_curve(rule):
    model = make_pipeline(Standardizer(), rule).fit(X, y)
    weights = 1 + np.arange(len(Y_TEST)) % 3
    ax = RiskCoverageDisplay.from_estimator(
        model, X_TEST, Y_TEST, sample_weight=weights, name="mine"
    ).ax_
    (coverage,), (risk,) = drawn(ax, "Rule")
    answered = ~rule.rejected(model[0].transform(X_TEST))
    assert coverage == pytest.approx(np.average(answered, weights=weights))
    assert risk == pytest.approx(np.interp(coverage, *drawn(ax, "mine")))


def test_risk_coverage_of_a_plain_classifier_ends_at_its_error():
    X, y = GaussianClasses(np.eye(3), 1.0).sample(200, random_state=0)
    model = SurrogateClassifier("hinge").fit(X, y)
    display = RiskCoverageDisplay.from_estimator(model, X, y)
    assert display.operating_point is None
    assert_allclose(drawn(display.ax_, "Most")[:, -1], [1, 1 - model.score(X, y)])


@pytest.mark.parametrize("pos_label", ["no", "yes"])
def test_the_operating_point_lies_on_the_roc_curve(pos_label):
    rule = NeymanPearsonClassifier(pos_label=pos_label, random_state=0).fit(X, WORDS[y])
    ax = NeymanPearsonDisplay.from_estimator(rule, X_TEST, WORDS[Y_TEST]).ax_
    flagged, positive = rule.predict(X_TEST) == pos_label, WORDS[Y_TEST] == pos_label
    (fpr,), (tpr,) = drawn(ax, "Rule")
    assert (fpr, tpr) == (flagged[~positive].mean(), flagged[positive].mean())
    curve = drawn(ax, "ROC")
    before, after = np.interp([fpr - 1e-9, fpr + 1e-9], *curve)
    assert before - 1e-6 <= tpr <= after + 1e-6
    assert_array_equal(drawn(ax, "Cap")[0], 0.05)


@pytest.mark.parametrize(
    "container", [pd.DataFrame, sparse.coo_array, np.ndarray.tolist]
)
def test_bounds_fall_and_stay_above_the_error(container):
    display = BoundDisplay.from_estimator(
        SurrogateClassifier(), container(X), WORDS[y], sizes=2, random_state=0
    )
    sizes, errors = drawn(display.ax_, "Test error")
    assert_array_equal(sizes, [50, 1200])
    assert errors[-1] == pytest.approx(PROBLEM.bayes_risk(), abs=0.06)
    for name in ["Hold-out", "VC", "Rademacher", "PAC-Bayes"]:
        few, many = drawn(display.ax_, name)[1]
        assert few > many > PROBLEM.bayes_risk()
    assert display.ax_.get_xscale() == "log"


def test_bounds_that_coincide_stay_visible():
    bounds = {name: [1, 1] for name in ["vc", "rademacher", "pac_bayes", "stability"]}
    lines = BoundDisplay(sizes=[10, 100], bounds=bounds).plot().ax_.lines
    assert len({line.get_marker() for line in lines}) == 4
    assert {line.get_markerfacecolor() for line in lines} == {"none"}


@pytest.mark.parametrize("n_rows", [1, 30, 9001])
def test_the_course_of_a_monitored_cost(n_rows):
    wrong = np.random.default_rng(0).random(n_rows) < np.linspace(0, 0.4, n_rows)
    monitor = RiskMonitor(1, risk="cost", cost_matrix=[[-1, 0], [9, 0]])
    display = MonitorDisplay.from_monitor(monitor.update(wrong, np.zeros(n_rows)))
    ax, spent = display.ax_, np.append(0, np.where(wrong, 9, -1).cumsum())
    rows, means = drawn(ax, "Mean")
    assert rows[-1] == n_rows
    assert_allclose(means, spent[rows.astype(int)] / rows, atol=1e-12)
    assert (display.lower[-1], display.upper[-1]) == monitor.interval_
    recent, edges, _ = ax.patches[0].get_data()
    expected = np.diff(spent[edges.astype(int)]) / np.diff(edges)
    assert_allclose(recent, expected, atol=1e-12)
    assert_array_equal(drawn(ax, "Limit")[1], 1)
    assert monitor.alarm_ == (n_rows > 30) == ("Alarm" in legend(ax)[-1])
    if monitor.alarm_:
        assert_array_equal(drawn(ax, "Alarm")[0], monitor.alarm_at_)


GRID = np.linspace(0, 1, 200)


@pytest.mark.sample(3)
@pytest.mark.parametrize(
    "display",
    [
        RiskCoverageDisplay(
            coverage=GRID, risk=GRID**3 / 7, operating_point=(1, 1 / 7), max_error=0.15
        ),
        NeymanPearsonDisplay(
            fpr=GRID, tpr=GRID**0.6, operating_point=(0.15, 0.32), max_fpr=0.19
        ),
        NeymanPearsonDisplay(
            fpr=GRID, tpr=GRID**0.2, operating_point=(0.04, 0.53), max_fpr=0.05
        ),
    ],
)
def test_the_legend_covers_no_line(display):
    ax = display.plot().ax_
    ax.figure.canvas.draw()
    box = ax.get_legend().get_window_extent()
    for line in ax.lines:
        path = line.get_transform().transform_path(line.get_path())
        assert not path.intersects_bbox(box, filled=False), line.get_label()


def test_long_names_leave_the_path_its_width():
    display = CoefficientPathDisplay(
        alphas=[1, 2], coefs=[[2], [1]], feature_names=["long name " * 8]
    ).plot()
    figure, ax = display.figure_, display.ax_
    figure.canvas.draw()
    assert ax.bbox.width / figure.dpi > 0.8 * plt.rcParams["figure.figsize"][0]
    assert ax.get_legend().get_window_extent().x1 <= figure.bbox.x1


def test_the_hold_out_bound_is_not_fooled_by_a_model_that_memorises():
    display = BoundDisplay.from_estimator(
        KNeighborsClassifier(1),
        X,
        y[::-1],
        methods="holdout",
        sizes=[1000],
        random_state=0,
    )
    assert display.bounds["holdout"][0] > 0.45


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: MonitorDisplay.from_monitor(RiskMonitor(0.1)), ValueError, "no rows"),
        (
            lambda: MonitorDisplay.from_monitor(DriftMonitor([1.0])),
            TypeError,
            "must be a RiskMonitor",
        ),
        (lambda: LossDisplay([]).plot(), ValueError, "losses is empty"),
        (lambda: LossDisplay().plot(ax=[1, 2, 3]), ValueError, "one Axes or two"),
        (
            lambda: LossDisplay.from_estimator(RegularizedRegressor()),
            TypeError,
            "no loss",
        ),
        (
            lambda: ValidationRiskDisplay.from_estimator(SurrogateClassifierCV()),
            NotFittedError,
            "not fitted",
        ),
        (
            lambda: ValidationRiskDisplay.from_estimator(
                LinearDiscriminant().fit(X, y)
            ),
            TypeError,
            "no cv_results_",
        ),
        (
            lambda: NeymanPearsonDisplay.from_estimator(
                LinearDiscriminant().fit(X, y), X, y
            ),
            TypeError,
            "must be a NeymanPearsonClassifier",
        ),
        (
            lambda: BoundDisplay.from_estimator(
                LinearDiscriminant(), X, y, sizes=[1400]
            ),
            ValueError,
            "up to 1200",
        ),
        (
            lambda: BoundDisplay.from_estimator(
                LinearDiscriminant(), X, y, methods=["a"]
            ),
            ValueError,
            "methods must be one of",
        ),
        (
            lambda: CoefficientPathDisplay(alphas=[1], coefs=[[[1]]]).plot(),
            ValueError,
            "coefs must have shape",
        ),
    ],
)
def test_bad_calls(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_wrapped_model_is_refused_with_advice_that_works():
    search = GridSearchCV(SurrogateClassifier("squared"), {"alpha": [1, 0.1]}, cv=2)
    rule = RejectOptionClassifier(search).fit(X, y)
    for display in (LossDisplay, ValidationRiskDisplay):
        with pytest.raises(TypeError, match="pass the rule's estimator_"):
            display.from_estimator(rule)
    assert LossDisplay.from_estimator(rule.estimator_).losses == "squared"
    assert list(ValidationRiskDisplay.from_estimator(rule.estimator_).alphas) == [
        1,
        0.1,
    ]
    for model, advice in [
        (search, "the estimator that it wraps"),
        (make_pipeline(Standardizer(), Standardizer()), "Pass one of those"),
    ]:
        with pytest.raises(TypeError, match=advice):
            CoefficientPathDisplay.from_estimator(model, X, y)


@pytest.mark.slow
def test_without_matplotlib_the_error_names_the_extra():
    script = (
        "import sys; sys.modules['matplotlib'] = None\n"
        "from sklearn_risk.plot import LossDisplay\n"
        "print('imported'); LossDisplay().plot()"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "imported\n"
    assert 'pip install ".[plot]"' in run.stderr.splitlines()[-1]
