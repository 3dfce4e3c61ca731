"""A part that no fold refits may know the validation rows."""

import pytest
from sklearn.datasets import load_iris
from sklearn.frozen import FrozenEstimator
from sklearn.tree import DecisionTreeClassifier

from sklearn_risk import PlugInClassifier
from sklearn_risk.model_selection import estimate_risk


def test_the_estimate_warns_of_a_frozen_part():
    X, y = load_iris(return_X_y=True)
    rule = PlugInClassifier(FrozenEstimator(DecisionTreeClassifier().fit(X, y)))
    with pytest.warns(UserWarning, match="which no fold refits") as caught:
        assert estimate_risk(rule, X, y, cv=2, random_state=0).risk == 0
    assert caught[0].filename == __file__
