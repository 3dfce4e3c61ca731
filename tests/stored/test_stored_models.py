"""Models that were saved by an earlier release load, and answer as they did."""

import hashlib
import inspect
import io
import pickle
from typing import ClassVar

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from sklearn_risk import Standardizer, SurrogateClassifier
from sklearn_risk._estimator import Estimator
from sklearn_risk.distributions import GaussianClasses
from tests.public import ESTIMATORS, PUBLIC
from tests.stored.write import FOLDER, METHODS, fitted_models

STORED = sorted(path.stem for path in FOLDER.glob("*.pickle"))
CHECKSUMS = {
    line.split()[1]: line.split()[0]
    for line in (FOLDER / "format_1.sha256").read_text(encoding="utf-8").splitlines()
}
FORMAT_1 = [name for name in STORED if f"{name}.pickle" in CHECKSUMS]
X_NEW, Y_NEW = GaussianClasses([[0, 0, 0], [2, 2, 1]], 1.0).sample(1000, random_state=1)


class PublicUnpickler(pickle.Unpickler):
    """Fails on anything but NumPy's types and this package's public ones."""

    def find_class(self, module, name):
        if module.startswith("numpy._core") and np.__version__.startswith("1."):
            pytest.skip("NumPy 1.26 cannot unpickle the arrays that NumPy 2 wrote.")
        found = super().find_class(module, name)
        assert module.split(".")[0] == "numpy" or found in PUBLIC.values()
        return found


def load(name):
    return PublicUnpickler(io.BytesIO((FOLDER / f"{name}.pickle").read_bytes())).load()


def assert_answers(model, X, outputs):
    assert outputs
    for method, expected in outputs.items():
        actual = getattr(model, method)(X)
        assert actual.dtype == expected.dtype
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, rtol=1e-10, atol=1e-13)
        else:
            np.testing.assert_array_equal(actual, expected)


def assert_answers_as_stored(model, name):
    with np.load(FOLDER / f"{name}.npz") as file:
        outputs = dict(file)
    assert_answers(model, outputs.pop("X"), outputs)


def assert_clones_and_refits(model):
    assert repr(model).startswith(type(model).__name__)
    fresh = clone(model)
    assert repr(fresh) == repr(model)
    fresh.fit(X_NEW, Y_NEW)
    outputs = {m: getattr(fresh, m)(X_NEW) for m in METHODS if hasattr(fresh, m)}
    assert_answers(model.fit(X_NEW, Y_NEW), X_NEW, outputs)


@pytest.fixture(scope="module")
def fitted_today():
    return {name: model for name, model, _ in fitted_models()}


def test_the_files_of_format_1_are_as_released():
    assert len(FORMAT_1) == 20
    for name, checksum in CHECKSUMS.items():
        assert hashlib.sha256((FOLDER / name).read_bytes()).hexdigest() == checksum


def test_every_estimator_is_stored():
    assert {name.partition("-")[0] for name in STORED} == {
        cls.__name__ for cls in ESTIMATORS
    }


def test_every_estimator_can_catch_up():
    assert [cls for cls in ESTIMATORS if not issubclass(cls, Estimator)] == []


@pytest.mark.parametrize("name", STORED)
def test_a_stored_model_answers_alike(name):
    model = load(name)
    assert type(model).__name__ == name.partition("-")[0]
    assert_answers_as_stored(model, name)
    assert_answers_as_stored(pickle.loads(pickle.dumps(model)), name)


@pytest.mark.parametrize("name", STORED)
def test_a_stored_model_has_all_that_a_fit_sets_today(name, fitted_today):
    model = load(name)
    assert [key for key in vars(fitted_today[name]) if not hasattr(model, key)] == []


@pytest.mark.parametrize("name", FORMAT_1)
def test_a_stored_model_prints_clones_and_refits(name):
    assert_clones_and_refits(load(name))


def add_parameter(cls, monkeypatch):
    """Give the class a parameter `added`, as a later release might."""
    original = cls.__init__

    def init(self, *args, added="default", **kwargs):
        original(self, *args, **kwargs)
        self.added = added

    kept = inspect.signature(original).parameters.values()
    added = inspect.signature(init).parameters["added"]
    init.__signature__ = inspect.Signature([*kept, added])
    monkeypatch.setattr(cls, "__init__", init)


@pytest.mark.parametrize("name", FORMAT_1)
def test_a_stored_model_survives_additions(name, monkeypatch):
    cls = type(load(name))
    add_parameter(cls, monkeypatch)
    attributes = {**cls._added_attributes, "added_": lambda old: old.n_features_in_}
    monkeypatch.setattr(cls, "_added_attributes", attributes)
    model = load(name)
    assert model.get_params()["added"] == "default"
    if name != "BayesClassifier":  # It learns nothing, so it has no fitted state.
        assert model.added_ == model.n_features_in_
        assert model.set_params(added="other")._fixed.added == "default"
    assert_answers_as_stored(model, name)
    assert_clones_and_refits(model)


def test_a_model_saved_today_survives_additions(monkeypatch):
    model = SurrogateClassifier(alpha=0.5).fit(X_NEW, Y_NEW)
    model._fix_parameters()
    data = pickle.dumps(model.set_params(alpha=2.0))
    add_parameter(SurrogateClassifier, monkeypatch)
    loaded = pickle.loads(data).set_params(added="other")
    assert (loaded.alpha, loaded._fixed.alpha) == (2.0, 0.5)
    assert loaded._fixed.added == "default"


class UsersOwn(Standardizer):
    """A subclass that passes on none of its parent's parameters."""

    _added_attributes: ClassVar = {"added_": lambda old: old.n_features_in_}

    def __init__(self, own=1):
        super().__init__()
        self.own = own


def test_a_users_subclass_gets_its_parents_additions(monkeypatch):
    data = pickle.dumps(UsersOwn(own=2).fit(X_NEW))
    add_parameter(Standardizer, monkeypatch)
    loaded = pickle.loads(data)
    assert (loaded.own, loaded.added, loaded.added_) == (2, "default", 3)


def test_an_unfitted_pickle_stays_unfitted():
    with pytest.raises(NotFittedError):
        check_is_fitted(pickle.loads(pickle.dumps(UsersOwn())))


def test_models_fitted_today_hold_only_public_types(fitted_today):
    for model in fitted_today.values():
        loaded = PublicUnpickler(io.BytesIO(pickle.dumps(model))).load()
        assert type(loaded) is type(model)
