"""A whole job on a messy frame, and what each estimator says of an unprepared one."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import get_tags

from sklearn_risk import (
    LinearDiscriminant,
    MinMaxNormalizer,
    NeymanPearsonClassifier,
    PairwiseRanker,
    PlugInClassifier,
    QuadraticDiscriminant,
    Standardizer,
    SurrogateClassifierCV,
)
from sklearn_risk.bounds import certify
from sklearn_risk.distributions import GaussianClasses
from tests.test_hostile import MODELS, output, over, problem

pd = pytest.importorskip("pandas")
LIBRARIES = {
    "pandas": lambda frame: frame,
    "polars": lambda frame: pytest.importorskip("polars").from_pandas(frame),
    "arrow": lambda frame: pytest.importorskip("pyarrow").table(frame),
}


def census(n, seed):
    rng = np.random.default_rng(seed)
    age, job = rng.integers(18, 80, n), rng.integers(3, size=n)
    is_high = (age - 55) / 8 + 1.5 * (job - 1) + rng.logistic(size=n) > 0
    X = pd.DataFrame(
        {
            "age": pd.array(age, dtype="Int64"),
            "savings": pd.array(rng.lognormal(10, 2, n), dtype="Float64"),
            "job": pd.Categorical.from_codes(job, ["clerk", "nurse", "pilot"]),
            "town": rng.choice(["north", "south", f"only in {seed}"], n),
        },
        index=3 * rng.permutation(n),
    )
    y = pd.Series(np.where(is_high, "high", "low"), X.index, dtype="string")
    return X.mask(rng.random(X.shape) < 0.05), y


def test_tune_apply_costs_cap_false_alarms_certify_and_reload():
    (X, y), (X_new, y_new) = census(1500, 0), census(4000, 1)
    numbers = make_column_selector(dtype_include="number")
    columns = make_column_transformer(
        (make_pipeline(Standardizer(), SimpleImputer()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), ["job", "town"]),
    )
    tuned = make_pipeline(columns, SurrogateClassifierCV(alphas=8, selection="1se"))
    costs = pd.DataFrame([[0, 1], [5, 0]], ["low", "high"], ["low", "high"])
    thrifty = PlugInClassifier(tuned, cost_matrix=costs).fit(X, y)
    capped = NeymanPearsonClassifier(tuned, pos_label="high", random_state=0).fit(X, y)
    assert X.equals(census(1500, 0)[0])

    is_high = (y_new == "high").to_numpy(bool)
    flags = thrifty.predict(X_new) == "high"
    cost = np.mean(5 * (is_high & ~flags) + (flags & ~is_high))
    certificate = certify(thrifty, X_new, y_new, risk="cost")
    assert certificate.empirical_risk == pytest.approx(cost)
    plain = FrozenEstimator(thrifty.estimator_)
    usual = certify(plain, X_new, y_new, risk="cost", cost_matrix=costs)
    assert cost < certificate.upper < usual.empirical_risk

    flags = capped.predict(X_new) == "high"
    assert flags[~is_high].mean() <= capped.certificate_.upper <= 0.05
    # On complete rows, the true log-odds at the same false-alarm rate do little better.
    known = X_new.notna().all(axis=1).to_numpy()
    odds = (X_new.age / 8 + 1.5 * X_new.job.cat.codes)[known].to_numpy(float)
    flags, is_high = flags[known], is_high[known]
    best = odds > np.quantile(odds[~is_high], 1 - flags[~is_high].mean())
    assert flags[is_high].mean() == pytest.approx(best[is_high].mean(), abs=0.05)
    for rule in thrifty, capped:
        reloaded = pickle.loads(pickle.dumps(rule))
        assert_array_equal(reloaded.predict(X_new), rule.predict(X_new))


@over(MODELS)
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_column_of_text_is_named(model, dtype):
    X, y = problem()
    frame = pd.DataFrame(
        {"age": X[:, 0], "job": pd.Series(["clerk"] * 60, dtype=dtype)}
    )
    with pytest.raises(
        ValueError, match=r"'job' of X holds 'clerk'.*ColumnTransformer"
    ):
        clone(model).fit(frame, y)


@over([model for model in MODELS if not get_tags(model).input_tags.allow_nan])
def test_a_column_with_missing_values_is_named(model):
    X, y = problem()
    frame = pd.DataFrame({"age": X[:, 0], "pay": pd.array([1, None] * 30, "Int64")})
    with pytest.raises(ValueError, match=r"NaN in column 'pay'.*SimpleImputer"):
        clone(model).fit(frame, y)


@pytest.mark.parametrize(
    "cls", [LinearDiscriminant, QuadraticDiscriminant, PlugInClassifier]
)
@pytest.mark.parametrize("container", [dict, pd.Series])
def test_labelled_priors_are_read_by_their_labels(cls, container):
    X, y = problem()
    X, y = X[:, 1:], np.array(["a", "b"])[y]
    labelled = cls(priors=container({"b": 0.9, "a": 0.1})).fit(X, y)
    ordered = cls(priors=[0.1, 0.9]).fit(X, y)
    assert_allclose(labelled.predict_proba(X), ordered.predict_proba(X))
    with pytest.raises(ValueError, match=r"classes \['a', 'b'\] as its keys"):
        cls(priors={"a": 0.1, "c": 0.9}).fit(X, y)


def test_a_known_problem_reads_labelled_priors_too():
    priors = pd.Series({1: 0.9, 0: 0.1})
    assert_allclose(GaussianClasses([0, 1], 1.0, priors).priors, [0.1, 0.9])


@over(MODELS)
@pytest.mark.parametrize("library", LIBRARIES)
def test_a_column_of_dates_is_named(model, library):
    X, y = problem()
    frame = pd.DataFrame({"age": X[:, 0], "day": pd.date_range("2020", periods=60)})
    with pytest.raises(ValueError, match=r"'day' of X holds dates.*ColumnTransformer"):
        clone(model).fit(LIBRARIES[library](frame), y)


@over(MODELS)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_column_that_an_arrow_table_lacks_is_named(model):
    X, y = problem()
    table = LIBRARIES["arrow"](pd.DataFrame({"age": X[:, 0], "pay": X[:, 1]}))
    model = clone(model).fit(table, y)
    with pytest.raises(ValueError, match=r"missing:\s+- pay"):
        output(model, table.select(["age"]))


def test_a_known_problem_and_the_scalers_name_columns_too():
    frame = pd.DataFrame({"num_rows": [1.0, 2], "pay": [1, np.inf]})
    with pytest.raises(ValueError, match="infinity in column 'pay'"):
        GaussianClasses(np.eye(2), 1.0).posterior(frame)
    with pytest.raises(ValueError, match="infinity in column 'pay'"):
        Standardizer().fit(frame)
    with pytest.raises(ValueError, match="'pay' of X holds 'high'"):
        Standardizer().fit(np.eye(2)).inverse_transform(frame.assign(pay="high"))


@pytest.mark.parametrize("dtype", [float, bool, np.uint8])
def test_sparse_dummies_are_scaled(dtype):
    dummies = pd.get_dummies(pd.Series(list("aaab")), sparse=True, dtype=dtype)
    scaler = Standardizer()
    assert_allclose(scaler.fit_transform(dummies)[:, 0], np.r_[1, 1, 1, -3] / 3**0.5)
    assert_allclose(
        scaler.inverse_transform(dummies), scaler.inverse_transform(dummies.to_numpy())
    )
    shifted = MinMaxNormalizer((1, 2)).fit_transform(dummies)
    assert_array_equal(shifted, dummies.to_numpy() + 1)
    assert_allclose(
        Standardizer(with_mean=False).fit_transform(dummies).data, [4 / 3**0.5] * 4
    )


@pytest.mark.sample(11)
@over(MODELS)
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("fill", [0.0, 1.0, np.nan, False], ids=str)
def test_a_sparse_frame_gives_what_a_dense_one_does(model, fill):
    X, y = problem()
    dense = pd.DataFrame(X.round()).add_prefix("x")
    dense = dense > 0 if fill is False else dense
    frame = dense.astype(pd.SparseDtype(type(fill), fill))
    found, expected = (output(clone(model).fit(Z, y), Z) for Z in (frame, dense))
    found = found.toarray() if hasattr(found, "toarray") else found
    assert_allclose(found, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("cls", [LinearDiscriminant, QuadraticDiscriminant])
def test_priors_with_other_labels_are_not_read_by_position(cls):
    X, y = problem()
    with pytest.raises(ValueError, match=r"priors is labelled \['B', 'A'\]"):
        cls(priors=pd.Series({"B": 0.9, "A": 0.1})).fit(X, np.array(["a", "b"])[y])


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_order_of_grades_is_not_lost_with_their_frame(library):
    grades = pd.Categorical(["low", "high"], ["low", "high"], ordered=True)
    y = LIBRARIES[library](pd.DataFrame({"grade": grades}))
    if library == "polars":
        y = y.cast(pytest.importorskip("polars").Enum(["low", "high"]))
    with pytest.raises(ValueError, match=r"declares the order \['low', 'high'\]"):
        PairwiseRanker().fit([[0], [1]], y)
