"""Sweep large and awkward data for fits that fail, or that lag scikit-learn's default.

python -m benchmarks.cliffs [--data DIR] [--fashion DIR] [--only REGEX]

A peer is stopped once it has taken as long as we did, and is then marked ">".
"""

import argparse
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import HuberRegressor, LogisticRegression
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks.datasets import Dataset
from benchmarks.large import compile_loops, quietly
from benchmarks.large_sets import Sets, clusters, intents
from benchmarks.timing import capped, in_child, timed
from sklearn_risk import RegularizedRegressor, SurrogateClassifier

ALPHA, MOST_LAG = 1e-4, 2


def collinear(n: int = 20_000, d: int = 200) -> Dataset:
    """Return columns whose neighbours have a correlation of 0.99."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    for j in range(1, d):
        X[:, j] = 0.99 * X[:, j - 1] + np.sqrt(1 - 0.99**2) * X[:, j]
    return Dataset(
        "collinear", X, 1 * (X[:, ::20] @ rng.normal(size=10) > rng.logistic(size=n))
    )


def fits(sets: Sets) -> Iterator[tuple[str, Any, Any, Any, np.ndarray]]:
    _, X, y = sets.get("fashion")
    for name, X, y in (  # noqa: B020
        *map(sets.get, ("banking", "clinc", "flights", "raw_flights")),
        Dataset("part of fashion", X[:6000], y[:6000]),
        clusters(10_000, 100, 200)._replace(name="200 classes"),
        intents(10_000, 5000, 1000).scaled()._replace(name="1000 classes"),
        collinear(),
    ):
        C = 1 / (ALPHA * len(y))
        l1_solver = "liblinear" if len(np.unique(y)) == 2 else "saga"
        for loss, penalty, peer in (
            ("logistic", "l2", LogisticRegression(C=C / np.log(2))),
            (
                "logistic",
                "l1",
                LogisticRegression(C=C / np.log(2), l1_ratio=1, solver=l1_solver),
            ),
            ("squared_hinge", "l2", LinearSVC(C=C)),
            ("squared_hinge", "l1", LinearSVC("l1", C=C)),
            ("hinge", "l2", LinearSVC(loss="hinge", C=C)),
        ):
            ours = SurrogateClassifier(loss, alpha=ALPHA, penalty=penalty)
            yield f"{name} {loss} {penalty}", ours, peer, X, y
    rng, X = np.random.default_rng(0), collinear(d=200).X[:, ::10].copy()
    prices = (
        300_000 + X @ rng.normal(size=20) * 20_000 + 30_000 * rng.standard_t(3, len(X))
    )
    for epsilon in (0.1, 30_000):
        ours = RegularizedRegressor("huber", epsilon=epsilon, alpha=1e-9)
        yield f"prices huber {epsilon}", ours, HuberRegressor(), X, prices


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of .npz files")
    parser.add_argument(
        "--fashion", type=Path, help="a folder of Fashion-MNIST's files"
    )
    parser.add_argument("--only", default="", help="only the fits that match this")
    parser.add_argument("--cap", type=float, default=60, help="in seconds a fit")
    options, outcomes = parser.parse_args(), []

    def seconds(model: Any, X: Any, y: np.ndarray, cap: float) -> tuple[float, bool]:
        def fit() -> tuple[float, bool]:
            time = timed(partial(capped, quietly(partial(model.fit, X, y)), cap))[0]
            return time, getattr(model, "dual_gap_", 0) <= 1e-6 * getattr(
                model, "objective_", 1
            )

        return in_child(fit) or (np.inf, False)

    with threadpool_limits(1):
        compile_loops()
        for name, ours, peer, X, y in fits(Sets(options.data, options.fashion)):
            if re.search(options.only, name):
                own, converged = seconds(ours, X, y, options.cap)
                other = seconds(peer, X, y, limit := min(own, options.cap))[0]
                outcomes.append((converged, own <= MOST_LAG * other))
                note = " FAILED" * (not converged) + " SLOW" * (not outcomes[-1][1])
                peer_time = f"{'>' * (other > limit)}{min(other, limit):.3g}"
                times = f"ours {own:.3g} s, peer {peer_time} s"
                print(f"{name:36}{times}{note}", flush=True)
    n_converged, n_quick = np.sum(outcomes, axis=0)
    print(
        f"Of {len(outcomes)} fits, {n_converged} converged, and {n_quick} did not lag."
    )
    raise SystemExit(not np.all(outcomes))


if __name__ == "__main__":
    main()
