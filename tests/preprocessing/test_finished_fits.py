"""A parameter set after `fit` waits for the next one."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from sklearn_risk import MinMaxNormalizer, Standardizer, UnitNormalizer

X = np.array([[1.0, 2], [3, 5]])


@pytest.mark.parametrize(
    ("cls", "change"),
    [
        (MinMaxNormalizer, {"clip": True}),
        (MinMaxNormalizer, {"feature_range": (2, 3)}),
        (Standardizer, {"with_mean": False}),
        (UnitNormalizer, {"norm": 1}),
    ],
)
def test_a_parameter_does_not_rewrite_a_finished_fit(cls, change):
    scaler = cls().fit(X)
    before = scaler.transform(9 * X)
    assert_array_equal(scaler.set_params(**change).transform(9 * X), before)
    after = cls(**change).fit(X).transform(9 * X)
    assert_array_equal(scaler.fit(X).transform(9 * X), after)


def test_a_scaler_that_centres_goes_on_refusing_sparse_rows():
    scaler = Standardizer().fit(X).set_params(with_mean=False)
    with pytest.raises(TypeError, match="Centring would make sparse X dense"):
        scaler.transform(sparse.csr_array(X))
    assert scaler.fit(sparse.csr_array(X)).offset_.tolist() == [0, 0]
