import decimal
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse
from scipy.special import xlogy
from scipy.stats import binom

from sklearn_risk import bounds
from sklearn_risk.bounds._formulas import halfspace_bound, kl_inverse


def test_known_values():
    assert bounds.binomial_bound(5, 100, delta=0.05) == pytest.approx(0.10225, abs=5e-6)
    assert kl_inverse(0.05, math.log(20) / 100) == pytest.approx(0.12153, abs=5e-6)
    assert bounds.hoeffding_bound(0.05, 100, delta=0.05) == pytest.approx(
        0.17239, abs=5e-6
    )
    assert halfspace_bound(0.1, 1000, n_features=10, delta=0.05) == pytest.approx(
        0.44116, abs=5e-6
    )
    assert bounds.binomial_bound(0, 59, delta=0.05) == pytest.approx(
        1 - 0.05 ** (1 / 59)
    )
    assert bounds.finite_class_bound(
        0.1, 500, n_hypotheses=2**80, delta=0.1
    ) == pytest.approx(0.1 + math.sqrt((80 * math.log(2) + math.log(20)) / 1000))
    assert bounds.stability_bound(
        0.2, 5000, beta=3, loss_bound=2, delta=0.01
    ) == pytest.approx(0.2 + 6 / 5000 + 14 * math.sqrt(math.log(100) / 10_000))


@pytest.mark.parametrize("k", [1, 5, 999])
@pytest.mark.parametrize("n", [10**4, 10**7, 10**9, 10**12, 10**18])
@pytest.mark.parametrize("delta", [1e-200, 1e-6, 0.05, 0.5])
def test_binomial_bound_against_the_sum_in_fifty_digits(k, n, delta):
    with decimal.localcontext(prec=50):
        p = decimal.Decimal(bounds.binomial_bound(k, n, delta=delta))
        term = total = (1 - p) ** n
        for i in range(k):
            term *= (n - i) * p / ((i + 1) * (1 - p))
            total += term
    assert float(total) / delta == pytest.approx(1, rel=1e-9)


@pytest.mark.sample(5)
@pytest.mark.parametrize("n", [1, 7, 100])
@pytest.mark.parametrize("delta", [1e-200, 1e-6, 0.05, 0.9])
def test_binomial_then_chernoff_then_hoeffding(n, delta):
    for k in range(n + 1):
        exact = bounds.binomial_bound(k, n, delta=delta)
        chernoff = kl_inverse(k / n, -math.log(delta) / n)
        assert 0 < exact <= chernoff + 1e-12
        assert chernoff <= bounds.hoeffding_bound(k / n, n, delta=delta) + 1e-12


@pytest.mark.parametrize(
    ("n", "dimension"), [(300, 0), (1000, 7), (10**6, 300), (10**12, 20)]
)
def test_vc_bound_against_exact_integers(n, dimension):
    growth = sum(math.comb(2 * n, i) for i in range(dimension + 1))
    e = 4 * (math.log(4 * growth) - math.log(0.05)) / n
    upper = bounds.vc_bound(0.1, n, vc_dimension=dimension, delta=0.05)
    assert (upper - 0.1) ** 2 / upper == pytest.approx(e, rel=1e-6)


def test_huge_dimensions_stay_under_sauers_estimate():
    n, dimension = 10**12, 10**9
    e = 4 * (math.log(80) + dimension * math.log(math.e * 2 * n / dimension)) / n
    upper = bounds.vc_bound(0, n, vc_dimension=dimension, delta=0.05)
    assert 0.999 * e < upper <= e
    assert bounds.vc_bound(0, 10, vc_dimension=10**9, delta=0.05) == 1


def test_pac_bayes_moment_is_under_twice_the_root_of_n():
    # Usually stated for n >= 8; certify relies on it for every n.
    for n in range(1, 200):
        k = np.arange(n + 1)
        moment = np.exp(xlogy(k, k / n) + xlogy(n - k, 1 - k / n)) @ [
            float(math.comb(n, i)) for i in k
        ]
        assert moment == pytest.approx(binom.pmf(k, n, k / n).sum())
        assert moment <= 2 * math.sqrt(n)


@pytest.mark.parametrize("n", [1, 2, 59, 1000, 123_457])
def test_sample_size_inverts_uniform_deviation(n):
    options = {"n_hypotheses": 2, "delta": 0.9}
    deviation = bounds.uniform_deviation(n, **options)
    assert bounds.sample_size(deviation, **options) == n
    assert bounds.sample_size(deviation * (1 - 1e-9), **options) == n + 1


@pytest.mark.parametrize(("norm", "dual"), [(2, 2), (1, np.inf)])
def test_rademacher_complexity_against_all_sign_vectors(norm, dual):
    X = np.random.default_rng(0).normal(size=(10, 4))
    signs = np.array(list(itertools.product([-1, 1], repeat=10)))
    exact = np.linalg.norm(signs @ X / 10, dual, axis=1).mean()
    bound = bounds.rademacher_complexity(X, norm=norm)
    assert exact <= bound <= 2 * exact
    for scale in (1e-200, 1e200):
        for rows in (X * scale, sparse.csc_array(X * scale)):
            scaled = bounds.rademacher_complexity(rows, norm=norm)
            assert scaled / scale == pytest.approx(bound)


def test_duplicate_sparse_entries_are_summed_and_left_alone():
    X = sparse.csr_array(([1.0, 2.0, 4.0], [0, 0, 1], [0, 3]), shape=(1, 2))
    assert bounds.rademacher_complexity(X) == 5
    assert X.data.tolist() == [1, 2, 4]


FORMULAS = [
    lambda **k: bounds.binomial_bound(1, 10, **k),
    lambda **k: bounds.hoeffding_bound(0.1, 10, **k),
    lambda **k: bounds.finite_class_bound(0.1, 10, n_hypotheses=2, **k),
    lambda **k: bounds.vc_bound(0.1, 10, vc_dimension=2, **k),
    lambda **k: bounds.stability_bound(0.1, 10, beta=1, loss_bound=1, **k),
    lambda **k: bounds.uniform_deviation(10, n_hypotheses=2, **k),
    lambda **k: bounds.sample_size(0.1, **k),
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_delta_must_be_a_probability(formula):
    for delta in (0, 1, -0.1, 95, np.nan):
        with pytest.raises(ValueError, match=r"delta must be a number in \(0, 1\)"):
            formula(delta=delta)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bounds.binomial_bound(11, 10, delta=0.1), "11 errors on 10 rows"),
        (lambda: bounds.binomial_bound(-1, 10, delta=0.1), "n_errors"),
        (lambda: bounds.binomial_bound(0.05, 10, delta=0.1), "n_errors"),
        (lambda: bounds.binomial_bound(0, 0, delta=0.1), "n_samples"),
        (lambda: bounds.hoeffding_bound(5, 10, delta=0.1), "empirical_risk"),
        (
            lambda: bounds.uniform_deviation(9, n_hypotheses=0, delta=0.1),
            "n_hypotheses",
        ),
        (
            lambda: bounds.stability_bound(3, 9, beta=1, loss_bound=2, delta=0.1),
            "empirical_risk",
        ),
        (lambda: bounds.sample_size(0, delta=0.1), "deviation"),
        (lambda: bounds.sample_size(1e-200, delta=0.1), "deviation"),
        (lambda: bounds.rademacher_complexity([[1]], norm=3), "norm"),
        (lambda: bounds.rademacher_complexity([[1]], norm=1.5), "norm"),
        (lambda: bounds.rademacher_complexity([[np.nan]]), "NaN"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.parametrize("delta", [0.5, 0.25, 0.05, 1e-6])
def test_binomial_bound_is_rounded_up_in_exact_arithmetic(delta):
    for n in (1, 2, 3, 8, 30):
        for k in range(n):
            p = Fraction(bounds.binomial_bound(k, n, delta=delta))
            tail = sum(
                math.comb(n, i) * p**i * (1 - p) ** (n - i) for i in range(k + 1)
            )
            assert delta * (1 - 1e-6) < tail <= Fraction(delta)
