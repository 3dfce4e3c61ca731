"""Race bounds, groups, quantiles and the regressor's search against their peers.

python -m benchmarks.options [--data DIR] [--only REGEX]

A peer with a tolerance runs at the loosest that is within a relative 1e-6 of the
optimum. `QuantileRegressor` is exact, and `LassoCV` runs at its defaults.
"""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from glum import GeneralizedLinearRegressor
from skglm import GeneralizedLinearEstimator, datafits, penalties, solvers
from sklearn.linear_model import LassoCV, QuantileRegressor
from sklearn.preprocessing import scale

from benchmarks.datasets import correlated
from benchmarks.large import SUBOPTIMALITY, Race, loosest, quietly, run
from benchmarks.large_sets import Sets
from benchmarks.peers import paths
from sklearn_risk import (
    RegularizedRegressor,
    RegularizedRegressorCV,
    SurrogateClassifier,
    regularization_path,
)
from sklearn_risk.metrics import empirical_risk
from sklearn_risk.penalties import GroupLasso

ALPHA = 1e-4
# The widths of adult's six numbers and eight categories, in the order of its columns.
ADULT_GROUPS = [1] * 6 + [9, 16, 7, 15, 6, 5, 2, 42]


def by_glum(
    X: Any, y: np.ndarray, tol: float, offset: Any = None, **options: Any
) -> Any:
    model = GeneralizedLinearRegressor(family="binomial", gradient_tol=tol, **options)
    model.fit(X, y, offset=offset)
    return model.coef_, model.intercept_


def signs(sets: Sets, against_glum: bool) -> Any:
    _, X, y = sets.get("adult")
    ours = SurrogateClassifier(alpha=ALPHA, coef_bounds=(0, None))

    def peers() -> Any:
        if not against_glum:
            return {
                "without the signs": partial(SurrogateClassifier(alpha=ALPHA).fit, X, y)
            }
        goal = ours.fit(X, y).objective_ * (1 + SUBOPTIMALITY)

        def is_accurate(fit: Any) -> bool:
            risk = empirical_risk(y, X @ fit[0] + fit[1], loss="logistic")
            return risk + ALPHA * fit[0] @ fit[0] / 2 <= goal

        options = {"alpha": ALPHA * np.log(2), "lower_bounds": np.zeros(X.shape[1])}
        return {"glum": loosest(partial(by_glum, X, y, **options), is_accurate)}

    return partial(ours.fit, X, y), peers


def offset(sets: Sets) -> Any:
    _, X, y = sets.get("adult")
    X, ours = (
        X[:, :6].copy(),
        SurrogateClassifier(penalty=None, coef_bounds={5: (1, 1)}, tol=1e-12),
    )
    fit = partial(by_glum, X[:, :5], y, 1e-10, X[:, 5], alpha=0)
    error = np.abs(ours.fit(X, y).coef_[0, :5] - fit()[0]).max()
    print(f"  with an offset, the coefficients are within {error:.1g} of glum's")
    return partial(ours.fit, X, y), lambda: {"glum": fit}


def groups(sets: Sets, name: str, share: float) -> Any:
    _, X, y = sets.get(name)
    widths = np.array(ADULT_GROUPS)
    if name == "flights":
        codes = sets.get("flight_records")[1]
        widths = np.array([1, 1, 1, *(len(np.unique(column)) for column in codes.T)])
    labels, ends = np.repeat(np.arange(len(widths)), widths), np.cumsum([0, *widths])
    ours = SurrogateClassifier(penalty=GroupLasso(labels))
    ours.alpha = alpha = share * regularization_path(ours, X, y, alphas=1).alphas[0]

    def by_skglm(tol: float) -> Any:
        layout = ends.astype(np.int32), np.arange(X.shape[1], dtype=np.int32)
        model = GeneralizedLinearEstimator(
            datafits.LogisticGroup(*layout),
            penalties.WeightedGroupL2(alpha * np.log(2), np.sqrt(widths), *layout),
            solvers.GroupProxNewton(tol=tol, fit_intercept=True),
        ).fit(X, 2 * y - 1)
        return model.coef_, np.atleast_1d(model.intercept_)

    def peers() -> Any:
        goal = ours.fit(X, y).objective_ * (1 + SUBOPTIMALITY)

        def is_accurate(fit: Any) -> bool:
            if not len(fit[0]):
                return False
            coef = np.ravel(fit[0])
            penalty = np.sqrt(np.bincount(labels, coef**2) * widths).sum()
            return (
                empirical_risk(y, X @ coef + fit[1][0], loss="logistic")
                + alpha * penalty
                <= goal
            )

        # skglm's group solvers take only arrays.
        fits = {"skglm": by_skglm} if isinstance(X, np.ndarray) else {}
        if find_spec("adelie"):
            fits["adelie"] = partial(
                paths.adelie, X, y, np.array([alpha]), logistic=True, groups=ends[:-1]
            )
        return {
            key: job for key, fit in fits.items() if (job := loosest(fit, is_accurate))
        }

    return partial(ours.fit, X, y), peers


def regression(n: int, d: int) -> tuple[np.ndarray, np.ndarray]:
    rng, X = np.random.default_rng(0), scale(correlated(n, d)[0])
    return X, X[:, :10] @ rng.normal(size=10) + rng.standard_t(4, n)


def quantile() -> Any:
    X, y = regression(20_000, 20)
    ours = RegularizedRegressor("quantile", quantile=0.9, penalty="l1")
    peer = QuantileRegressor(quantile=0.9, alpha=ours.alpha)
    return partial(ours.fit, X, y), lambda: {
        "QuantileRegressor": partial(peer.fit, X, y)
    }


def search(n: int, d: int) -> Any:
    X, y = regression(n, d)
    alphas = np.abs((y - y.mean()) @ X).max() / n * np.geomspace(1, 1e-3, 100)
    ours, peer = (
        RegularizedRegressorCV(penalty="l1", alphas=alphas, cv=5),
        LassoCV(alphas=alphas),
    )
    return quietly(partial(ours.fit, X, y)), lambda: {
        "LassoCV": quietly(partial(peer.fit, X, y))
    }


def races(sets: Sets) -> Iterator[Race]:
    yield Race("adult signs", partial(signs, sets, True))
    yield Race("adult signs, beside none", partial(signs, sets, False))
    yield Race("adult offset", partial(offset, sets))
    for name in ("adult", "flights"):
        for share in (0.1, 0.01):
            yield Race(f"{name} groups at {share}", partial(groups, sets, name, share))
    yield Race("quantile", quantile)
    yield Race("tall lasso search", partial(search, 50_000, 100))
    yield Race("wide lasso search", partial(search, 200, 5000))


if __name__ == "__main__":
    run(races, __doc__)
