"""The linear models as scikit-learn estimators: checks, parity and known cases."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator, estimator_checks_generator

from sklearn_risk import (
    RegularizedRegressor,
    Standardizer,
    SurrogateClassifier,
    SurrogateClassifierCV,
)
from sklearn_risk.losses import Hinge, Logistic, get_loss
from sklearn_risk.penalties import Lp, Norm
from tests.linear.oracle import (
    BINARY,
    LOSSES,
    PENALTIES,
    REGRESSORS,
    SoftHinge,
    make_problem,
)
from tests.sweeps import sampled

LN2 = np.log(2)


# The checks' data is often separable, or noise.
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Unpenalised features separate")
@pytest.mark.filterwarnings("ignore:The optimal hinge model is constant")
@pytest.mark.parametrize(
    "model",
    sampled(
        [
            SurrogateClassifier("hinge"),
            SurrogateClassifier("logistic", penalty=None),
            SurrogateClassifier("exponential", penalty="elasticnet"),
            SurrogateClassifier("squared_hinge", penalty="l1"),
            SurrogateClassifier("squared", penalty=Norm(2)),
            SurrogateClassifier("modified_huber", penalty=Lp(3)),
            SurrogateClassifier(SoftHinge()),
            RegularizedRegressor("absolute", penalty="l1"),
            RegularizedRegressor("epsilon_insensitive"),
            RegularizedRegressor("huber", penalty="elasticnet"),
        ],
        5,
    ),
    ids=repr,
)
def test_check_estimator(model):
    check_estimator(model, on_skip=None)


@pytest.mark.sample(7)
@pytest.mark.filterwarnings("ignore:Unpenalised features separate")
@pytest.mark.parametrize("penalty", sampled(PENALTIES, 7), ids=str)
@pytest.mark.parametrize(("build", "n_classes"), BINARY + REGRESSORS)
def test_the_weight_checks_for_every_pair(build, n_classes, penalty):
    """Of scikit-learn's checks, this is the one that a solver's steps can upset."""
    checks = [
        (model, check)
        for model, check in estimator_checks_generator(build(penalty=penalty))
        if "sample_weight_equivalence_on_dense" in check.func.__name__
    ]
    assert checks
    for model, check in checks:
        check(model)


def test_the_main_job():
    X, y = load_breast_cancer(return_X_y=True)
    pipe = make_pipeline(Standardizer(), SurrogateClassifier(loss="hinge"))
    grid = {"surrogateclassifier__alpha": np.logspace(-6, 0, 7)}
    search = GridSearchCV(pipe, grid, cv=3).fit(X, y)
    best = search.best_estimator_[-1]
    assert best.dual_gap_ <= 1e-6 * best.objective_
    assert search.best_score_ > 0.96


@pytest.mark.parametrize("routing", [False, True])
def test_inside_other_meta_estimators(routing):
    X, y, weights = make_problem(n_classes=3, n=90)
    with sklearn.config_context(enable_metadata_routing=routing):
        model = SurrogateClassifier("squared_hinge")
        indicators = y[:, None] != np.arange(3)
        multilabel = OneVsRestClassifier(model).fit(X, indicators)
        if routing:
            model.set_fit_request(sample_weight=True)
        calibrated = CalibratedClassifierCV(model, cv=2).fit(
            X, y, sample_weight=weights
        )
    assert calibrated.score(X, y) > 0.6
    assert_allclose(
        multilabel.decision_function(X),
        -model.fit(X, y).decision_function(X),
        atol=1e-3,
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
def test_ridge_lasso_and_elastic_net_parity(intercept, weighted):
    X, y, weights = make_problem(n_classes=0)
    weights = weights if weighted else np.ones(len(y))
    for penalty, peer in [
        ("l2", Ridge(0.2 * weights.sum())),
        ("l1", Lasso(0.2, tol=1e-13)),
        ("elasticnet", ElasticNet(0.2, tol=1e-13)),
    ]:
        model = RegularizedRegressor(
            alpha=0.2, penalty=penalty, fit_intercept=intercept, tol=1e-12
        ).fit(X, y, weights)
        peer.set_params(fit_intercept=intercept).fit(X, y, weights)
        assert_allclose(model.coef_, peer.coef_, atol=1e-8)
        assert_allclose(model.predict(X), peer.predict(X), atol=1e-7)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_logistic_regression_parity(n_classes):
    X, y, _ = make_problem(n_classes=n_classes)
    model = SurrogateClassifier(alpha=1 / (len(y) * LN2), tol=1e-12).fit(X, y)
    peer = LogisticRegression(solver="newton-cg", tol=1e-10).fit(X, y)
    assert_allclose(model.coef_, peer.coef_, atol=1e-5)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-5)


def column(*values):
    return np.array(values, dtype=float)[:, None]


def test_the_intercept_is_not_shrunk():
    model = SurrogateClassifier("hinge", alpha=0.25, tol=1e-12)
    model.fit(column(9, 10, 12, 13), [0, 0, 1, 1])
    assert_allclose([model.coef_[0, 0], model.intercept_[0]], [1, -11])


@pytest.mark.parametrize("loss", LOSSES[1:])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-4, 0), (1, 1e4), (1e8, 0)])
def test_probabilities_are_the_frequencies_in_any_units(scale, shift, loss):
    X, y = column(0, 0, 0, 0, 1, 1, 1, 1) * scale + shift, [0, 0, 0, 1, 0, 1, 1, 1]
    model = SurrogateClassifier(loss, penalty=None, tol=1e-12).fit(X, y)
    assert_allclose(model.predict_proba(X[[0, -1]])[:, 1], [0.25, 0.75], atol=1e-6)


def test_counts_as_weights():
    model = SurrogateClassifier(alpha=1 / (800 * LN2), tol=1e-12)
    model.fit(column(0, 0, 1, 1), [0, 1, 0, 1], [300, 100, 100, 300])
    assert_allclose(
        [*model.coef_[0], *model.intercept_], [2.14054, -1.07027], atol=5e-6
    )


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_a_sparse_column(index_type):
    X = sparse.csr_array(column(*[0] * 5, *[1] * 5))
    X.indices, X.indptr = X.indices.astype(index_type), X.indptr.astype(index_type)
    model = SurrogateClassifier(alpha=1 / (10 * LN2), tol=1e-12)
    model.fit(X, [0, 0, 0, 0, 1, 0, 0, 0, 1, 1])
    assert_allclose(
        [*model.coef_[0], *model.intercept_], [0.32824, -1.01681], atol=5e-6
    )


def test_class_weights_of_labels_that_look_like_numbers():
    model = SurrogateClassifier(class_weight={"1": 1, "2": 3}, tol=1e-12)
    model.fit(np.zeros((4, 1)), ["1", "1", "2", "2"])
    assert_allclose(model.predict_proba([[0]]), [[0.25, 0.75]])


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_class_of_weight_zero_is_never_predicted(loss, class_weight):
    X = column(-5, -4, 0, 1, 5, 6)
    model = SurrogateClassifier(loss, class_weight=class_weight)
    model.fit(X, list("aabbcc"), [0, 0, 1, 1, 1, 1])
    assert "".join(model.predict(X)) == "bbbbcc"


def with_scores(scores, **options):
    """Return a model that gives these scores at x = 0."""
    n_classes = max(len(scores), 2)
    model = SurrogateClassifier(**options).fit(
        column(*range(n_classes)), range(n_classes)
    )
    model.intercept_ = np.array(scores, dtype=float)
    return model


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_tied_row_gets_the_same_class_in_any_batch(n_classes):
    X, y, _ = make_problem(n_classes=n_classes, d=40)
    model = SurrogateClassifier().fit(X, y)
    # Move every row onto the boundary of the first two classes.
    contrast = [1] if n_classes == 2 else [1, -1, 0]
    normal = contrast @ model.coef_
    X -= np.outer(X @ normal + contrast @ model.intercept_, normal) / (normal @ normal)
    alone = [model.predict([row])[0] for row in X]
    assert_array_equal(model.predict(X), alone)
    assert_array_equal(model.predict(np.asfortranarray(X)[1:]), alone[1:])


def test_saturated_scores():
    assert with_scores([40]).predict_log_proba([[0]])[0, 0] == pytest.approx(-40)
    assert with_scores([0]).predict([[0]]) == [0]
    for loss in [*LOSSES[1:], SoftHinge()]:
        model = with_scores([-8e8, -9e8, -1e9], loss=loss, multi_class="ovr")
        assert_allclose(model.predict_proba([[0]]), [[1, 0, 0]], atol=1e-40)
    model = with_scores([-800, -900, -1000], multi_class="ovr")
    assert_allclose(model.predict_proba([[0]]), [[1, 0, 0]], atol=1e-40)


@pytest.mark.parametrize("loss", [*LOSSES[1:], SoftHinge()], ids=str)
def test_one_vs_rest_probabilities_are_the_normalised_links(loss):
    scores = [0.5, -0.2, -3]
    links = get_loss(loss).inverse_link(scores)
    model = with_scores(scores, loss=loss, multi_class="ovr")
    assert_allclose(model.predict_proba([[0]])[0], links / links.sum())


@pytest.mark.parametrize("estimator", [SurrogateClassifier, SurrogateClassifierCV])
def test_hinge_has_no_probabilities(estimator):
    for name in ("predict_proba", "predict_log_proba"):
        assert not hasattr(estimator("hinge"), name)
        assert not hasattr(estimator(Hinge()), name)


def test_a_loss_object_equals_its_name():
    X, y, _ = make_problem(n_classes=3)
    named, given = (SurrogateClassifier(s).fit(X, y) for s in ("logistic", Logistic()))
    assert_array_equal(named.predict_proba(X), given.predict_proba(X))


@pytest.mark.parametrize("estimator", [SurrogateClassifier, RegularizedRegressor])
def test_verbose_shows_each_iteration(estimator, capsys):
    X, y, _ = make_problem()
    estimator().fit(X, y)
    assert capsys.readouterr() == ("", "")
    model = estimator(verbose=True).fit(X, y)
    printed = capsys.readouterr().out
    for k in range(1, model.n_iter_ + 1):
        assert f"[{estimator.__name__}] iteration {k}:" in printed
    assert f"objective {model.objective_:.10g}, gap" in printed
