"""The data sets of the benchmarks: generated, bundled, and `.npz` files in a folder.

A dense file holds `X` and `y`. A sparse one holds `y` and a CSR matrix's `data`,
`indices`, `indptr` and `shape`, and is taken for word counts.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler

# These belong to `large_sets`.
LARGE = ("banking", "clinc", "flights")


class Dataset(NamedTuple):
    name: str
    X: Any
    y: np.ndarray

    @property
    def is_text(self) -> bool:
        return sparse.issparse(self.X)

    @property
    def n_classes(self) -> int:
        return len(np.unique(self.y))

    def binary(self) -> "Dataset":
        """Return the largest class against the rest, if there are more than two."""
        if self.n_classes == 2:
            return self
        return self._replace(y=(self.y == np.bincount(self.y).argmax()).astype(int))

    def scaled(self) -> "Dataset":
        if self.is_text:
            X = TfidfTransformer().fit_transform(self.X)
            return Dataset(f"{self.name} tf-idf", X, self.y)
        return Dataset(
            f"{self.name} std", StandardScaler().fit_transform(self.X), self.y
        )


def load_npz(path: str | Path) -> tuple[Any, np.ndarray]:
    with np.load(path) as file:
        if "X" in file:
            return np.ascontiguousarray(file["X"], dtype=np.float64), file["y"].astype(
                int
            )
        indices, indptr = (file[key].astype(np.int32) for key in ("indices", "indptr"))
        parts = file["data"].astype(np.float64), indices, indptr
        return sparse.csr_matrix(parts, shape=tuple(file["shape"])), file["y"].astype(
            int
        )


def correlated(n: int, d: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return features with shared factors and unequal units, and logistic labels."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    X += rng.normal(size=(n, 5)) @ rng.normal(size=(5, d)) / 2
    scores = X @ (rng.normal(size=d) * (rng.random(d) < 20 / d))
    y = 3 * scores / scores.std() + rng.logistic(size=n) > 0.5
    X *= np.exp(rng.normal(size=d))
    X += rng.normal(size=d)
    return X, y.astype(int)


def documents(n: int, d: int, length: int, seed: int = 0) -> tuple[Any, np.ndarray]:
    """Return counts of words that follow Zipf's law, and logistic labels."""
    rng = np.random.default_rng(seed)
    words = (d ** rng.random(n * length)).astype(np.int32) - 1
    indptr = np.arange(n + 1, dtype=np.int32) * length
    X = sparse.csr_matrix((np.ones(n * length), words, indptr), shape=(n, d))
    X.sum_duplicates()
    scores = X @ (rng.normal(size=d) * (np.arange(d) > 20))
    y = 4 * (scores - scores.mean()) / scores.std() + rng.logistic(size=n) > 0
    return X, y.astype(int)


def from_folder(folder: Path) -> list[Dataset]:
    paths = [path for path in sorted(folder.glob("*.npz")) if path.stem not in LARGE]
    if not paths:
        raise SystemExit(f"There are no .npz files in {folder}.")
    return [Dataset(path.stem, *load_npz(path)) for path in paths]


def all_datasets(folder: Path | None) -> Iterator[Dataset]:
    yield Dataset("cancer", *load_breast_cancer(return_X_y=True))
    X, y = load_digits(return_X_y=True)
    yield Dataset("digits", np.ascontiguousarray(X), y)
    yield Dataset("tall", *correlated(50_000, 50))
    yield Dataset("wide", *correlated(500, 3000))
    yield Dataset("zipf", *documents(10_000, 30_000, 60))
    if folder:
        yield from from_folder(folder)
