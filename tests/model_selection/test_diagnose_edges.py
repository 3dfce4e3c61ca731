"""Models that a low validation error would wrongly approve."""

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from sklearn_risk import LinearDiscriminant, Standardizer, SurrogateClassifier
from sklearn_risk.model_selection import diagnose

random = np.random.default_rng(0)
X = random.normal(size=(1000, 1))
y = 2 * X[:, 0] + random.logistic(size=1000) > 5.5


def test_a_constant_model_beside_a_rare_class():
    options = {"reference": LinearDiscriminant()}
    diagnosis = diagnose(SurrogateClassifier(alpha=1e3), X, y, **options)
    assert diagnosis.cv_risk == pytest.approx(y.mean())
    assert diagnosis.verdict == "underfitting"
    assert "The model is constant: in 5 of 5 folds" in str(diagnosis)
    assert diagnose(SurrogateClassifier(), X, y, **options).verdict == "good fit"


def test_a_frozen_part_may_know_the_validation_rows():
    frozen = FrozenEstimator(LinearDiscriminant().fit(X, y))
    model = make_pipeline(make_pipeline(frozen, Standardizer()), SurrogateClassifier())
    with pytest.warns(UserWarning, match="FrozenEstimator.*not held out") as caught:
        diagnose(model, X, y, reference=LinearDiscriminant())
    assert caught[0].filename == __file__
