"""One suite of properties for every loss, against brute force."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_risk.losses import Hinge, Logistic, Loss, ZeroOne, get_loss

FORMULAS = {
    "hinge": lambda z: np.maximum(1 - z, 0),
    "logistic": lambda z: np.log2(1 + np.exp(-z)),
    "exponential": lambda z: np.exp(-z),
    "squared_hinge": lambda z: np.maximum(1 - z, 0) ** 2,
    "squared": lambda z: (1 - z) ** 2,
    "modified_huber": lambda z: np.where(z < -1, -4 * z, np.maximum(1 - z, 0) ** 2),
}
SMOOTH = list(FORMULAS)[1:]
SCORES = np.linspace(-10, 10, 20_001)
MARGINS = np.linspace(-4.01, 4.01, 37)
ETAS = np.linspace(0.02, 0.98, 25)


class Bare(Loss):
    """A named loss as a user would write it: values and slopes only."""

    def __init__(self, name):
        self.name = name

    def __call__(self, z):
        return get_loss(self.name)(z)

    def derivative(self, z):
        return get_loss(self.name).derivative(z)


every_loss = pytest.mark.parametrize(
    "loss", [*map(get_loss, FORMULAS), *map(Bare, SMOOTH)], ids=repr
)


def conditional_risks(loss, scores=SCORES):
    return ETAS[:, None] * loss(scores) + (1 - ETAS[:, None]) * loss(-scores)


@pytest.mark.parametrize("name", FORMULAS)
def test_values_and_derivatives(name):
    loss = get_loss(name)
    assert_allclose(loss(MARGINS), FORMULAS[name](MARGINS), atol=1e-14)
    assert np.all(loss(SCORES) >= ZeroOne()(SCORES))
    for f, slope in [
        (loss, loss.derivative),
        (loss.derivative, loss.second_derivative),
    ]:
        difference = (f(MARGINS + 1e-6) - f(MARGINS - 1e-6)) / 2e-6
        assert_allclose(slope(MARGINS), difference, atol=1e-7)


@every_loss
def test_conjugate_is_a_tight_upper_bound(loss):
    slopes = loss.derivative(MARGINS)
    exact = MARGINS * slopes - loss(MARGINS)
    assert np.all(loss.conjugate(slopes) >= exact - 1e-13)
    assert_allclose(loss.conjugate(slopes), exact, atol=1e-10)
    u = np.linspace(-6, 2, 33)
    assert np.all(
        loss.conjugate(u) >= (u[:, None] * SCORES - loss(SCORES)).max(1) - 1e-12
    )


@every_loss
def test_entropies_and_optimal_score(loss):
    risks = conditional_risks(loss)
    assert_allclose(loss.entropy(ETAS), risks.min(1), atol=1e-6)
    score = loss.optimal_score(ETAS)
    assert_allclose(conditional_risks(loss, score).diagonal(), loss.entropy(ETAS))
    is_wrong = SCORES * (2 * ETAS[:, None] - 1) <= 0
    wrong = np.where(is_wrong, risks, np.inf).min(1)
    assert_allclose(loss.one_sided_entropy(ETAS), wrong)
    assert_allclose(loss.entropy([0, 1]), 0, atol=1e-12)


@pytest.mark.sample(7)
@every_loss
def test_psi_its_inverse_and_zhangs_inequality(loss):
    t = np.linspace(0, 1, 21)
    psi, (c, s) = loss.psi(t), loss.zhang_constants
    assert loss.is_calibrated
    assert_allclose(psi, 1 - loss.entropy((1 + t) / 2), atol=1e-12)
    assert_allclose(loss.excess_risk_bound(psi), t, atol=1e-7)
    assert_array_equal(loss.excess_risk_bound([1.5, np.inf]), 1)
    assert np.all(t <= 2 * c * psi ** (1 / s) + 1e-12)
    assert 2 * c * psi[1] ** (1 / s) == pytest.approx(t[1], rel=2e-3)


@pytest.mark.parametrize("name", SMOOTH)
def test_numerical_functions_match_the_closed_forms(name):
    loss, bare = get_loss(name), Bare(name)
    assert_allclose(loss.inverse_link(loss.optimal_score(ETAS)), ETAS)
    assert_allclose(bare.optimal_score(ETAS), loss.optimal_score(ETAS), atol=1e-12)
    scores = np.append(MARGINS, [-np.inf, -1e4, 1e4, np.inf])
    assert_allclose(bare.inverse_link(scores), loss.inverse_link(scores), atol=1e-12)
    assert_allclose(
        bare.second_derivative(MARGINS), loss.second_derivative(MARGINS), atol=1e-7
    )


@pytest.mark.sample(3)
@every_loss
def test_excess_risk_bound_holds_for_small_excesses(loss):
    t = np.geomspace(1e-12, 1e-2, 11)
    exact = get_loss(getattr(loss, "name", loss)).psi(t)
    assert np.all(loss.excess_risk_bound(exact) >= t * (1 - 1e-9))


@pytest.mark.sample(7)
@every_loss
def test_shapes_follow_the_input_which_is_left_alone(loss):
    grid = np.array([[0.1, 0.5, 1.0], [0.0, 0.3, 0.9]])
    grid.setflags(write=False)
    for name in [
        "__call__",
        "derivative",
        "second_derivative",
        "conjugate",
        "optimal_score",
        "entropy",
        "one_sided_entropy",
        "psi",
        "excess_risk_bound",
    ]:
        method = getattr(loss, name)
        assert method(grid).shape == grid.shape
        assert isinstance(method(0.3), float)
        assert method(0.3) == pytest.approx(method(grid.tolist())[1, 1])
        assert method([]).shape == (0,)


@pytest.mark.parametrize("name", FORMULAS)
def test_far_margins_give_no_nan_or_warning(name):
    loss, far = get_loss(name), np.array([-np.inf, -1e300, -800, 800, 1e300, np.inf])
    for method in (loss, loss.derivative, loss.second_derivative, loss.conjugate):
        assert not np.isnan(method(far)).any()


def test_logistic_keeps_its_digits_in_the_tails():
    assert_allclose(Logistic()([-1e4, 40]) * np.log(2), [1e4, np.exp(-40)])
    assert_allclose(Logistic().derivative(40) * np.log(2), -np.exp(-40))
    assert_allclose(Logistic().psi(1e-9), 1e-18 / np.log(4))


def test_zero_one():
    loss = get_loss("zero_one")
    assert_array_equal(loss([-2, 0, 1e-300]), [1, 1, 0])
    assert_allclose(loss.entropy([0.2, 0.7]), [0.2, 0.3])
    assert_allclose(loss.one_sided_entropy([0.2, 0.7]), [0.8, 0.7])
    assert loss.psi(0.4) == loss.excess_risk_bound(0.4) == 0.4


def test_a_loss_that_is_not_calibrated_promises_nothing():
    class Square(Loss):
        def __call__(self, z):
            return z**2

        def derivative(self, z):
            return 2 * z

    assert not Square().is_calibrated
    assert Square().psi(0.5) == 0
    assert Square().excess_risk_bound(0.0) == pytest.approx(1)
    with pytest.raises(ValueError, match=r"Square\(\) is not calibrated"):
        _ = Square().zhang_constants


def test_names_equality_and_pickles():
    loss = Bare("squared")
    assert get_loss(loss) is loss
    assert repr(loss) == "Bare(name='squared')"
    named = [get_loss(name) for name in FORMULAS]
    assert pickle.loads(pickle.dumps(named)) == named
    assert len({*named, Hinge(), ZeroOne()}) == 7


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: get_loss("log"), ValueError, "'logistic'.*got 'log'"),
        (lambda: get_loss(Hinge), TypeError, "an instance of"),
        (lambda: Hinge().inverse_link(0), ValueError, "no inverse link"),
        (lambda: ZeroOne().conjugate(0), ValueError, "not convex"),
        (lambda: Logistic().entropy([0, 1.5]), ValueError, "eta must.*got 1.5"),
        (lambda: Logistic().optimal_score(np.nan), ValueError, "eta must.*got nan"),
        (lambda: Logistic().psi(-1), ValueError, "t must lie in"),
        (lambda: Hinge().excess_risk_bound(-1), ValueError, "non-negative; got -1"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
