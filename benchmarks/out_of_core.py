"""Fit more data than two local Dask workers may hold, and count what moves.

python -m benchmarks.out_of_core [--rows N]

Blocks are generated anew in every pass, as they would be read from files.
"""

import argparse
import pickle
import time
from unittest import mock

import dask.array as da
import numpy as np
from dask import delayed
from distributed import Client, LocalCluster

from sklearn_risk import SurrogateClassifier
from sklearn_risk._data.dask import rows

N_FEATURES, BLOCK_ROWS, WORKER_BYTES = 50, 100_000, 700 * 10**6


def features(seed: int) -> np.ndarray:
    return np.random.default_rng(seed).random((BLOCK_ROWS, N_FEATURES))


def labels(X: np.ndarray, seed: int) -> np.ndarray:
    noise = np.random.default_rng([seed, 1]).logistic(size=len(X))
    return (X - 0.5) @ np.linspace(-2, 2, N_FEATURES) + noise > 0.5


def dataset(n_blocks: int) -> tuple[da.Array, da.Array]:
    X, y = [], []
    for seed in range(n_blocks):
        block = delayed(features)(seed)
        X.append(da.from_delayed(block, (BLOCK_ROWS, N_FEATURES), float))
        y.append(da.from_delayed(delayed(labels)(block, seed), (BLOCK_ROWS,), bool))
    return da.concatenate(X), da.concatenate(y)


def fit_and_count(model: SurrogateClassifier, X: da.Array, y: da.Array) -> list[int]:
    """Return the size of what the client received in each pass."""
    sizes, reduce_blocks = [], rows.reduce_blocks

    def counted(*args):
        result = reduce_blocks(*args)
        sizes.append(len(pickle.dumps(result)))
        return result

    with mock.patch.object(rows, "reduce_blocks", counted):
        model.fit(X, y)
    return sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4_000_000)
    X, y = dataset(parser.parse_args().rows // BLOCK_ROWS)
    print(f"X is {X.nbytes / 1e9:.1f} GB; workers hold {2 * WORKER_BYTES / 1e9} GB")
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit=WORKER_BYTES,
        host="127.0.0.1",
        dashboard_address=None,
    )
    with cluster, Client(cluster):
        for loss, penalty in (("logistic", "l2"), ("logistic", "l1"), ("hinge", "l2")):
            model, start = (
                SurrogateClassifier(loss, penalty=penalty),
                time.perf_counter(),
            )
            sizes = fit_and_count(model, X, y)
            print(
                f"{loss:9}{penalty} {time.perf_counter() - start:4.0f} s, {len(sizes)} "
                f"passes, {sum(sizes) / 1e6:.2f} MB to the client, relative gap "
                f"{model.dual_gap_ / model.objective_:.0e}",
                flush=True,
            )


if __name__ == "__main__":
    main()
