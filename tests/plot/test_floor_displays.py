"""The operating points of the floors, and of segments."""

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.metrics import precision_score, recall_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_risk import PrecisionFloorClassifier, RecallFloorClassifier
from sklearn_risk.plot import NeymanPearsonDisplay
from tests.decision.helpers import FirstColumn, frozen

rng = np.random.default_rng(0)
y, SITE = rng.integers(2, size=4000), np.arange(4000) % 2
X = np.column_stack([rng.normal(size=4000) + (2 + SITE) * y, SITE])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def drawn(display, label):
    (line,) = (x for x in display.ax_.lines if x.get_label().startswith(label))
    return np.array(line.get_data(), dtype=float)


@pytest.mark.parametrize("pos_label", [0, 1])
def test_a_precision_floor_is_drawn_on_precision_and_recall(pos_label):
    rule = PrecisionFloorClassifier(frozen(FirstColumn), pos_label=pos_label).fit(X, y)
    display = NeymanPearsonDisplay.from_estimator(rule, X, y)
    labels = y == pos_label, rule.predict(X) == pos_label
    point = drawn(display, "Rule")
    assert_allclose(point[:, 0], [recall_score(*labels), precision_score(*labels)])
    assert np.nanmin(abs(drawn(display, "Precision") - point).sum(axis=0)) < 1e-12
    assert_allclose(drawn(display, "Floor")[1], 0.9)


def test_each_segment_is_marked_also_behind_a_pipeline():
    rule = RecallFloorClassifier(frozen(FirstColumn), by=1, min_recall=0.8)
    model = make_pipeline(FunctionTransformer(np.fliplr), rule).fit(X[:, ::-1], y)
    display = NeymanPearsonDisplay.from_estimator(model, X[:, ::-1], y)
    flagged = rule.predict(X)
    for site in (0, 1):
        rates = [flagged[(site == SITE) & (y == k)].mean() for k in (0, 1)]
        assert_allclose(drawn(display, f"{site}.0")[:, 0], rates)
    assert_allclose(drawn(display, "Floor")[1], 0.8)


def test_many_segments_share_one_entry_of_the_legend():
    rows = np.column_stack([X[:, 0], np.arange(4000) % 10])
    rule = RecallFloorClassifier(frozen(FirstColumn), by=1).fit(rows, y)
    ax = NeymanPearsonDisplay.from_estimator(rule, rows, y).ax_
    assert (len(ax.lines), len(ax.get_legend().get_texts())) == (13, 4)


def test_a_rule_that_flags_nothing_says_so():
    with pytest.warns(UserWarning, match="nothing is flagged"):
        rule = PrecisionFloorClassifier(frozen(FirstColumn)).fit(X[:9], y[:9])
    display = NeymanPearsonDisplay.from_estimator(rule, X, y)
    assert np.isnan(drawn(display, "Rule: flags nothing")[1, 0])
    assert np.nanmax(drawn(display, "Precision")[1]) == 1
