"""The guarantees by seeded simulation, against risks that are known exactly.

Run with ``-m slow -s`` to see the measured rates.
"""

import warnings

import numpy as np
import pytest
from scipy.stats import binom, norm

from sklearn_risk.decision import (
    CertifiedClassifier,
    NeymanPearsonClassifier,
    SelectiveClassifier,
)
from sklearn_risk.decision._answer_threshold import answer_threshold
from sklearn_risk.decision._scores import Scores
from tests.decision.helpers import Margin, Posterior, frozen, uniform_posterior

pytestmark = pytest.mark.slow

SLACK = 1e-3


def assert_at_most(violations, delta):
    print(f"violated {np.mean(violations):.3f} of {len(violations)}, for {delta:.3f}")
    assert np.sum(violations) <= binom.isf(SLACK, len(violations), delta)


def assert_close_to(violations, delta):
    assert_at_most(violations, delta)
    assert np.sum(violations) >= binom.ppf(SLACK, len(violations), delta)


def assert_broken(violations, delta):
    print(f"without groups=, violated {np.mean(violations):.3f}")
    assert np.sum(violations) > binom.isf(SLACK, len(violations), delta)


def grouped_scores(rng, n_groups=200, size=12):
    """Return scores, N(3y, 1), that share 90% of their variance within a group."""
    groups = np.arange(n_groups).repeat(size)
    y = (rng.random(len(groups)) < 0.3) * 1
    shared, own = rng.normal(size=n_groups)[groups], rng.normal(size=len(groups))
    return np.sqrt(0.9) * shared + np.sqrt(0.1) * own + 3 * y, y, groups


def test_neyman_pearson_is_violated_at_close_to_delta():
    rng, fpr, upper = np.random.default_rng(0), [], []
    y = np.repeat([0, 1], [500, 100])
    for seed in range(1000):
        rule = NeymanPearsonClassifier(
            Margin(), max_fpr=0.1, delta=0.2, random_state=seed
        ).fit(rng.normal(size=600) + y, y)
        fpr.append(norm.sf(rule.threshold_))
        upper.append(rule.certificate_.upper)
    assert 0.1 < rule.delta_ <= 0.2
    assert_close_to(np.greater(fpr, 0.1), rule.delta_)
    assert_close_to(np.greater(fpr, upper), 0.2)


@pytest.mark.parametrize("pos_label", [0, 1])
def test_neyman_pearson_with_five_distinct_scores(pos_label):
    rng, fpr, upper = np.random.default_rng(1), [], []
    values = np.arange(5.0) * (2 * pos_label - 1)
    shares = np.array([0.4, 0.3, 0.199, 0.061, 0.04])  # the top two are just too many
    y = np.full(150, 1 - pos_label)
    rule = NeymanPearsonClassifier(
        frozen(Margin), max_fpr=0.1, delta=0.2, pos_label=pos_label
    )
    for _ in range(400):
        rule.fit(rng.choice(values, size=150, p=shares), y)
        fpr.append(shares[rule.predict(values) == pos_label].sum())
        upper.append(rule.certificate_.upper)
    assert_close_to(np.greater(fpr, 0.1), rule.delta_)
    assert_at_most(np.greater(fpr, upper), 0.2)


def test_neyman_pearson_with_groups():
    rng, with_groups, without = np.random.default_rng(2), [], []
    for seed in range(300):
        scores, y, groups = grouped_scores(rng)
        rule = NeymanPearsonClassifier(
            Margin(), max_fpr=0.1, delta=0.1, holdout=0.6, random_state=seed
        )
        without.append(norm.sf(rule.fit(scores, y).threshold_) > 0.1)
        with_groups.append(norm.sf(rule.fit(scores, y, groups).threshold_) > 0.1)
    assert_at_most(with_groups, 0.1)
    assert_broken(without, 0.1)


def test_groups_with_few_negatives_do_not_dilute_the_false_positive_rate():
    # Half of the groups have ten negatives scoring N(0, 1); half, one scoring -9.
    rng, violations = np.random.default_rng(3), []
    groups = np.arange(400).repeat(10)
    rule = NeymanPearsonClassifier(frozen(Margin), max_fpr=0.2, delta=0.1)
    for seed in range(100):
        is_mixed = (rng.random(400) < 0.5)[groups]
        y = (is_mixed & (np.arange(4000) % 10 > 0)) * 1
        scores = np.where(is_mixed, -9, rng.normal(size=4000))
        rule.set_params(random_state=seed).fit(scores, y, groups)
        violations.append(10 / 11 * norm.sf(rule.threshold_) > 0.2)
    assert_at_most(violations, 0.1)


def test_selective_rule_holds_and_is_not_timid():
    rng, coverage = np.random.default_rng(4), []
    rule = SelectiveClassifier(frozen(Posterior), max_error=0.1, delta=0.1)
    for _ in range(300):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "No threshold could be certified")
            rule.fit(*uniform_posterior(3000, rng))
        coverage.append(np.clip(2 * (1 - rule.threshold_), 0, 1))
    # Answering a share c of the rows has the error c / 4.
    assert_at_most(np.divide(coverage, 4) > 0.1, 0.1)
    print(f"answers {np.mean(coverage):.3f}; 5% quantile {np.quantile(coverage, 0.05)}")
    assert np.mean(coverage) > 0.32
    assert np.quantile(coverage, 0.05) > 0.25


# The error rate in each of twenty equal bands of falling confidence, for a cap of 0.1.
ERROR_PROFILES = {
    "always just over": np.full(20, 0.1001),
    "dips under, again and again": np.tile([0.06, 0.1402], 10),
    "just over after a clean start": np.r_[0, 0.2002, np.full(18, 0.1001)],
    "a cliff": np.r_[np.zeros(9), np.ones(11)],
    "worst at the top": np.r_[0.6, np.zeros(9), np.full(10, 0.15)],
}


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("profile", ERROR_PROFILES.values(), ids=ERROR_PROFILES)
def test_selective_threshold_whatever_the_shape_of_the_error(profile, tied):
    rng, violations = np.random.default_rng(5), []
    edges, error_mass = np.arange(21), np.r_[0, profile.cumsum()]
    for _ in range(200):
        depth = 20 * rng.random(1000)
        wrong = rng.random(1000) < profile[depth.astype(int)]
        scores = Scores.of(
            -np.floor(depth) if tied else -depth, are_probabilities=False
        )
        reach = np.clip(-answer_threshold(scores, wrong, 0.1, 0.2), 0, 20)
        reach = np.ceil(reach) if tied else reach
        violations.append(np.interp(reach, edges, error_mass) > 0.1 * reach)
    assert_at_most(violations, 0.2)


def test_selective_rule_recovers_from_errors_among_the_most_confident():
    y = np.r_[np.zeros(40), np.ones(1960)].astype(int)
    rule = SelectiveClassifier(frozen(Margin)).fit(np.linspace(9, 1, 2000), y)
    assert rule.coverage_ == 1


@pytest.mark.filterwarnings("ignore:No threshold could be certified")
def test_selective_rule_with_groups():
    rng, with_groups, without = np.random.default_rng(6), [], []
    groups = np.arange(400).repeat(12)
    for seed in range(150):
        eta, y = uniform_posterior(400, rng)
        rule = SelectiveClassifier(
            Posterior(), max_error=0.2, delta=0.1, holdout=0.7, random_state=seed
        )
        # The error, (1 - threshold) / 2, exceeds 0.2 below a threshold of 0.6.
        without.append(rule.fit(eta[groups], y[groups]).threshold_ < 0.6)
        with_groups.append(rule.fit(eta[groups], y[groups], groups).threshold_ < 0.6)
    assert_at_most(with_groups, 0.1)
    assert_broken(without, 0.1)


@pytest.mark.parametrize("grouped", [False, True])
def test_certified_error(grouped):
    rng, violations = np.random.default_rng(7), []
    rows = np.arange(300).repeat(5 if grouped else 1)
    for seed in range(300):
        eta, y = uniform_posterior(300, rng)
        rule = CertifiedClassifier(Posterior(), delta=0.2, random_state=seed)
        rule.fit(eta[rows], y[rows], rows if grouped else None)
        violations.append(rule.certificate_.upper < 0.25)
    attained = binom.cdf(binom.ppf(0.2, 90, 0.25) - 1, 90, 0.25)
    assert_close_to(violations, attained)
