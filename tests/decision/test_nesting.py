"""What a rule, a certificate or a monitor makes of the model inside it."""

import pytest
from sklearn.pipeline import make_pipeline

from sklearn_risk import (
    CertifiedClassifier,
    ConformalClassifier,
    NeymanPearsonClassifier,
    PlugInClassifier,
    RejectOptionClassifier,
    Standardizer,
)
from sklearn_risk.bounds import certify
from sklearn_risk.distributions import GaussianClasses
from sklearn_risk.monitoring import RiskMonitor

problem = GaussianClasses([3, 5], 1.0)
(X, y), (X_new, y_new) = problem.sample(600, 0), problem.sample(300, 1)


@pytest.mark.parametrize("outer", [CertifiedClassifier, ConformalClassifier])
@pytest.mark.parametrize(
    ("inner", "risk"),
    [
        (RejectOptionClassifier(reject_cost=0.2, reject_label=-1), "error"),
        (RejectOptionClassifier(reject_cost=0.2, reject_label=-1), "selective"),
        (NeymanPearsonClassifier(max_fpr=0.2, pos_label=0, random_state=0), "fpr"),
        (PlugInClassifier(cost_matrix=[[0, 1], [4, 0]]), "cost"),
    ],
)
def test_certify_sees_through_rules_that_keep_the_predictions(outer, inner, risk):
    rule = outer(make_pipeline(Standardizer(), inner), random_state=0).fit(X, y)
    expected = certify(rule.estimator_, X_new, y_new, risk=risk)
    assert certify(rule, X_new, y_new, risk=risk) == expected


def test_the_outer_positive_class_and_costs_win():
    inner = PlugInClassifier(threshold=0.3, pos_label=0)
    rule = CertifiedClassifier(inner, risk="fpr", pos_label=1).fit(X, y)
    assert "positive class is 1" in str(certify(rule, X_new, y_new, risk="fpr"))
    inner = PlugInClassifier(cost_matrix=[[0, 1], [4, 0]])
    rule = CertifiedClassifier(inner, risk="cost", cost_matrix=[[0, 1], [9, 0]])
    assert certify(rule.fit(X, y), X_new, y_new, risk="cost").worst_case == 9


def test_a_monitor_watches_the_risk_that_was_certified():
    inner = PlugInClassifier(threshold=0.3, pos_label=0)
    rule = CertifiedClassifier(inner, risk="fpr", random_state=0).fit(X, y)
    assert RiskMonitor.from_rule(rule).update([1] * 50, [0] * 50).alarm_
    inner = RejectOptionClassifier(reject_cost=0.2, reject_label=-1)
    rule = CertifiedClassifier(inner, risk="selective", random_state=0).fit(X, y)
    assert not RiskMonitor.from_rule(rule).update([1] * 50, [-1] * 50).alarm_


def test_a_monitor_of_sets_asks_for_them():
    rule = ConformalClassifier(delta=0.05, random_state=0).fit(X, y)
    with pytest.raises(ValueError, match="must be the output of predict_set"):
        RiskMonitor.from_rule(rule).update(y_new, rule.predict(X_new))
