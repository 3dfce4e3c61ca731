"""A model of several labels a row is known by its predictions, whatever its class."""

import numpy as np
import pytest
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import sklearn_risk as sr
from sklearn_risk.bounds import certify
from sklearn_risk.distributions import GaussianClasses
from sklearn_risk.metrics import cost_scorer, risk_scorer

problem = GaussianClasses([[3, 0], [5, 0]], 1.0)
(X, y), (X_new, y_new) = problem.sample(100, 0), problem.sample(100, 1)
Y = np.column_stack([y, X[:, 0] > 3])
RULES = [
    getattr(sr.decision, name) for name in sr.decision.__all__ if "Classifier" in name
]


@pytest.mark.parametrize(
    "model",
    [
        sr.SurrogateClassifier(),
        make_pipeline(sr.Standardizer(), sr.SurrogateClassifier()),
        OneVsRestClassifier(sr.LinearDiscriminant()),
        MultiOutputClassifier(sr.LinearDiscriminant()),
        DecisionTreeClassifier(),
        MLPClassifier(2, tol=1e3, random_state=0),
        RidgeClassifier(),
        RidgeClassifierCV(),
        RFE(RidgeClassifier(), n_features_to_select=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_whatever_needs_one_class_a_row_refuses_it(model):
    frozen = FrozenEstimator(model.fit(X, Y))
    uses = [
        *(rule(frozen).fit for rule in RULES),
        sr.PlugInClassifier(make_pipeline("passthrough", frozen)).fit,
        lambda *rows: risk_scorer("logistic")(model, *rows),
        lambda *rows: risk_scorer("zero_one")(model, *rows),
        lambda *rows: cost_scorer(1 - np.eye(2))(model, *rows),
        lambda *rows: problem.risk(model),
    ]
    if hasattr(model, "predict_proba"):
        uses.append(lambda *rows: problem.plug_in_bound(model))
    for use in uses:
        with pytest.raises(ValueError, match="fitted on several labels a row"):
            use(X_new, y_new)
    with pytest.raises(ValueError, match="the model predicts several"):
        certify(model, X_new, y_new)
