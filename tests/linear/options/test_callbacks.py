"""scikit-learn's callbacks hear of folds, alphas, classes and iterations."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

from sklearn_risk import (
    RegularizedRegressor,
    RegularizedRegressorCV,
    SurrogateClassifier,
    SurrogateClassifierCV,
)
from tests.linear.oracle import make_problem, optimum

callback = pytest.importorskip("sklearn.callback")
X, y, _ = make_problem(n_classes=3, n=150)


class Recorder:
    max_propagation_depth = None

    def __init__(self, stop=lambda context: False):
        self.stop, self.open, self.ended, self.life = stop, set(), Counter(), []

    def setup(self, estimator, context):
        self.life.append("setup")

    def on_fit_task_begin(self, estimator, context):
        self.open.add(context)

    def on_fit_task_end(self, estimator, context):
        self.open.remove(context)
        self.ended[context.task_name] += 1
        return self.stop(context)

    def teardown(self, estimator, context):
        self.life.append("teardown")


@pytest.mark.parametrize(
    ("model", "target", "tasks"),
    [
        (SurrogateClassifier(), y, {}),
        (SurrogateClassifier("hinge", n_jobs=2), y, {"class": 3}),
        (SurrogateClassifier(), np.eye(3)[y], {"label": 3}),
        (RegularizedRegressor("huber"), np.eye(3)[y], {"target": 3}),
        (
            SurrogateClassifierCV(multi_class="ovr", alphas=[1, 0], cv=3, n_jobs=2),
            y,
            {"fold": 3, "alpha": 6, "refit": 1, "class": 3},
        ),
        (
            RegularizedRegressorCV(
                penalty="elasticnet", l1_ratio=[0, 1], alphas=[1, 0.01, 0], cv="alo"
            ),
            y,
            {"leave-one-out": 2, "alpha": 6, "refit": 1},
        ),
    ],
)
def test_every_task_begins_and_ends_and_the_model_is_the_same(model, target, tasks):
    expected, recorder = clone(model).fit(X, target), Recorder()
    model = clone(model).set_callbacks(recorder).fit(X, target)
    assert recorder.ended.pop("iteration", 1) >= model.n_iter_
    assert recorder.ended == {"fit": 1, **tasks} and not recorder.open
    assert recorder.life == ["setup", "teardown"]
    assert_allclose(model.coef_, expected.coef_, atol=1e-9)
    assert vars(model.set_callbacks()).keys() == vars(expected).keys()


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_a_stopped_fit_warns_with_its_true_gap(loss):
    model = SurrogateClassifier(loss).set_callbacks(Recorder(lambda c: c.task_id == 1))
    with pytest.warns(ConvergenceWarning, match="stopped by a callback") as caught:
        model.fit(X, y > 0)
    (warning,) = caught
    assert f"gap of {model.dual_gap_ / model.objective_:.3g} " in str(warning.message)
    assert warning.filename == __file__ and model.n_iter_ == 2
    assert model.objective_ - model.dual_gap_ <= optimum(model, X, y > 0)


@pytest.mark.parametrize("cv", [3, "alo"])
def test_a_stopped_path_chooses_among_the_alphas_reached(cv):
    model = SurrogateClassifierCV(alphas=[100, 10, 0.1, 0], cv=cv)
    whole = clone(model).fit(X, y > 0).cv_results_["mean_test_score"]
    model.set_callbacks(Recorder(lambda c: (c.task_name, c.task_id) == ("alpha", 1)))
    with pytest.warns(UserWarning, match="stopped a path after 2 of 4 alphas"):
        scores = model.fit(X, y > 0).cv_results_["mean_test_score"]
    assert_allclose(scores, [*whole[:2], np.nan, np.nan])
    assert model.alpha_ == 10
    assert_array_equal(model.cv_results_["rank_test_score"], [2, 1, 3, 3])


def test_a_failure_tears_the_callbacks_down():
    recorder = Recorder(lambda context: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        SurrogateClassifier().set_callbacks(recorder).fit(X, y)
    assert recorder.life == ["setup", "teardown"]


def test_a_clone_keeps_the_callbacks():
    recorder = Recorder()
    clone(SurrogateClassifier().set_callbacks(recorder)).fit(X, y)
    assert recorder.ended["fit"] == 1


def test_callbacks_are_heard_however_they_were_handed_over():
    recorder, model = Recorder(), SurrogateClassifier()
    callback.CallbackSupportMixin.set_callbacks(model, recorder).fit(X, y)
    assert recorder.ended["fit"] == 1


def test_a_search_passes_its_callbacks_on():
    recorder, model = Recorder(), SurrogateClassifier("hinge")
    GridSearchCV(model, {"alpha": [1, 0.1]}, cv=2).set_callbacks(recorder).fit(X, y)
    assert recorder.ended["class"] == 3 * (2 * 2 + 1)
    assert recorder.life == ["setup", "teardown"]


def test_the_scoring_monitor_gets_the_fitted_model():
    monitor = callback.ScoringMonitor(scoring="accuracy")
    model = SurrogateClassifier().set_callbacks(monitor).fit(X, y)
    scores = [row["accuracy"] for row in monitor.get_logs().data if "accuracy" in row]
    assert scores == [model.score(X, y)]


def test_the_progress_bar(capsys):
    pytest.importorskip("rich")
    model = SurrogateClassifierCV("hinge", alphas=[1, 0], cv=2)
    model.set_callbacks(callback.ProgressBar()).fit(X, y)
    lines = capsys.readouterr().out.splitlines()
    assert [sum(word in line for line in lines) for word in ("fold", "class")] == [2, 3]
    assert all("100%" in line for line in lines)
