"""Race a large fit against its own variants: threads, float32, Dask, the ranker.

python -m benchmarks.variants [--data DIR] [--fashion DIR] [--only REGEX]

The ratio is the plain fit's time over the variant's.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.large import Race, run
from benchmarks.large_sets import Sets, clusters
from sklearn_risk import PairwiseRanker, SurrogateClassifier


def against(job: Any, name: str, plain: Any) -> Any:
    return job, lambda: {name: plain}


def races(sets: Sets) -> Iterator[Race]:
    def threads(name: str, alpha: float) -> Any:
        _, X, y = sets.get(name)
        one, two = (SurrogateClassifier(alpha=alpha, n_jobs=n) for n in (1, 2))
        return against(partial(two.fit, X, y), "one", partial(one.fit, X, y))

    def single() -> Any:
        (_, X, y), fit = sets.get("fashion"), SurrogateClassifier(alpha=1e-4).fit
        return against(partial(fit, np.float32(X), y), "float64", partial(fit, X, y))

    def blocks() -> Any:
        (_, X, y), fit = clusters(20_000, 200, 26), SurrogateClassifier(alpha=1e-4).fit

        def on_blocks() -> None:
            with dask.config.set(scheduler="synchronous"):
                fit(da.from_array(X, (5000, -1)), da.from_array(y, 5000))

        return against(on_blocks, "in memory", partial(fit, X, y))

    def ranker(name: str, alpha: float) -> Any:
        _, X, y = sets.get(name)
        models = PairwiseRanker, SurrogateClassifier
        ours, plain = (kind("squared_hinge", alpha=alpha).fit for kind in models)
        return against(
            partial(ours, X, y == 0), "classifier", partial(plain, X, y == 0)
        )

    def one_row() -> Any:
        _, X, y = sets.get("hashed")
        ours = SurrogateClassifier("squared_hinge", alpha=1e-3).fit(X, y)
        peer = LogisticRegression()
        peer.classes_, peer.coef_ = ours.classes_, np.asfortranarray(ours.coef_)
        peer.intercept_, row = ours.intercept_, X[:1]
        return against(
            partial(ours.predict, row), "sklearn", partial(peer.predict, row)
        )

    for name, alpha in (("fashion", 1e-4), ("banking", 1e-5)):
        yield Race(f"{name} two threads", partial(threads, name, alpha))
    yield Race("fashion float32", single)
    yield Race("26 classes, four Dask blocks", blocks)
    for name, alpha in (("fashion", 1e-4), ("flights", 1e-5)):
        yield Race(f"{name} ranker", partial(ranker, name, alpha))
    yield Race("predicting one hashed row", one_row)


if __name__ == "__main__":
    run(races, __doc__)
