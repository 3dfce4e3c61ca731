"""Scorers on models whose scores are not simply one for each class."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sklearn_risk import LinearDiscriminant, SurrogateClassifier
from sklearn_risk.metrics import risk_scorer

X, y = load_iris(return_X_y=True)


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_scores_for_pairs_of_classes(wrap):
    model = wrap(SVC(decision_function_shape="ovo")).fit(X, y)
    assert risk_scorer("zero_one")(model, X, y) == pytest.approx(-4 / 150)
    with pytest.raises(ValueError, match="one for each pair of classes"):
        risk_scorer("hinge")(model, X, y)


def test_binary_problems_have_no_pairs():
    pairs, plain = (
        risk_scorer("hinge")(OneVsRestClassifier(svc).fit(X, y), X, y)
        for svc in (SVC(decision_function_shape="ovo"), SVC())
    )
    assert pairs == plain


def test_errors_at_a_moved_threshold():
    model = FixedThresholdClassifier(SurrogateClassifier(), threshold=0.99)
    model.fit(X, y == 2)
    error = np.mean(model.predict(X) != (y == 2))
    assert risk_scorer("zero_one")(model, X, y == 2) == pytest.approx(-error)


@pytest.mark.parametrize("cls", [SurrogateClassifier, LinearDiscriminant])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_class_of_no_weight_adds_no_risk(cls, loss):
    four = np.where(np.arange(150) % 10, y, 3)
    kept, scorer = four < 3, risk_scorer(loss)
    expected = scorer(cls().fit(X[kept], y[kept]), X[kept], y[kept])
    assert scorer(cls().fit(X, four, kept), X, four, kept) == pytest.approx(expected)


def test_a_parameter_set_after_the_fit_does_not_change_the_risk():
    model, scorer = SurrogateClassifier().fit(X, y), risk_scorer("logistic")
    assert scorer(model, X, y) == scorer(model.set_params(multi_class="ovr"), X, y)
