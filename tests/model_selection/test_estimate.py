import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import parallel_config
from scipy import sparse
from scipy.stats import binomtest
from sklearn.datasets import load_iris, make_multilabel_classification
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold, RepeatedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from sklearn_risk import LinearDiscriminant, RejectOptionClassifier, SurrogateClassifier
from sklearn_risk.bounds import Certificate
from sklearn_risk.model_selection import estimate_risk
from tests.bounds.helpers import exact_error, gaussian_classes, most_failures

X, Y = load_iris(return_X_y=True)
FOLDS = KFold(5, shuffle=True, random_state=0)


def test_it_is_the_exact_interval_on_the_pooled_errors():
    n_wrong = np.sum(cross_val_predict(GaussianNB(), X, Y, cv=FOLDS) != Y)
    estimate = estimate_risk(GaussianNB(), X, Y, cv=FOLDS, delta=0.1)
    assert estimate.risk == n_wrong / 150
    assert (estimate.lower, estimate.upper) == pytest.approx(
        tuple(binomtest(n_wrong, 150).proportion_ci(0.8))
    )
    assert not isinstance(estimate, Certificate)
    assert "This is an estimate" in str(estimate)
    assert "This is an estimate" in estimate._repr_html_()


@pytest.mark.slow
def test_each_end_covers_a_stable_learner():
    problem, low, high, widths = gaussian_classes(), 0, 0, []
    for seed in range(200):
        X, y = problem.sample(1000, seed)
        model = SurrogateClassifier().fit(X, y)
        truth = exact_error(problem, model.coef_, model.intercept_)
        estimate = estimate_risk(model, X, y, random_state=seed)
        low, high = low + (truth < estimate.lower), high + (truth > estimate.upper)
        widths.append(estimate.upper - truth)
    assert max(low, high) <= most_failures(200, 0.05)
    assert np.mean(widths) < 0.02


def test_sorted_rows_are_shuffled_and_storage_changes_nothing():
    expected = estimate_risk(LinearDiscriminant(), X, Y, cv=3, random_state=0)
    assert expected.risk < 0.05
    for rows, y in [
        (X.tolist(), np.array([b"a", b"b", b"c"])[Y]),
        (pd.DataFrame(X, index=np.arange(150)[::-1]), pd.Series(Y).astype(str)),
        (pl.DataFrame(X), pl.Series(Y)),
    ]:
        options = {"cv": 3, "random_state": 0}
        assert estimate_risk(LinearDiscriminant(), rows, y, **options) == expected


def test_jobs_change_nothing_and_rejected_rows_count_as_their_best_class():
    rule = RejectOptionClassifier(GaussianNB(), reject_label=-1)
    with parallel_config("threading"):
        estimate = estimate_risk(rule, X, Y, cv=FOLDS, n_jobs=2)
    assert estimate == estimate_risk(GaussianNB(), X, Y, cv=FOLDS)


def test_groups_stay_in_one_fold_and_count_once():
    random, groups = np.random.default_rng(0), np.repeat(np.arange(100), 5)
    X, y = random.normal(size=(100, 2))[groups], random.integers(2, size=100)[groups]
    model = KNeighborsClassifier(1)
    assert estimate_risk(model, X, y, random_state=0).risk == 0
    estimate = estimate_risk(model, X, y, groups=groups, random_state=0)
    assert estimate.lower < 0.5 < estimate.upper
    assert estimate.n_samples == 100
    assert "per group" in str(estimate)


def test_documents_and_several_labels():
    model = make_pipeline(CountVectorizer(), MultinomialNB())
    estimate = estimate_risk(model, ["good film", "bad film"] * 20, [1, 0] * 20)
    assert (estimate.lower, estimate.risk) == (0, 0)
    X, y = make_multilabel_classification(100, random_state=0)
    wrong = cross_val_predict(KNeighborsClassifier(), X, y, cv=FOLDS) != y
    estimate = estimate_risk(KNeighborsClassifier(), X, sparse.csr_array(y), cv=FOLDS)
    assert estimate.risk == wrong.any(axis=1).mean()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cv": 1}, "cv must be an integer of at least 2"),
        ({"cv": RepeatedKFold()}, "exactly once"),
        ({"cv": []}, "exactly once"),
        ({"cv": [(np.arange(150), np.arange(150))]}, "a row on both sides"),
        ({"groups": Y}, "at least 10 groups, and there are 3"),
        ({"y": np.arange(150) == 0}, "more rows of the rarer one"),
        ({"y": X[:, 0]}, "continuous"),
        ({"delta": 0.95}, "delta"),
        ({"estimator": FrozenEstimator(GaussianNB().fit(X, Y))}, "must be refitted"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(ValueError, match=message):
        estimate_risk(**{"estimator": GaussianNB(), "X": X, "y": Y} | changes)
