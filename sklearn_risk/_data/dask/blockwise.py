"""A fitted estimator's in-memory methods, applied to each block of Dask input."""

import copy
import operator
import uuid
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from sklearn_risk._data.checks.labels import require_y
from sklearn_risk._data.checks.weights import check_total_weight
from sklearn_risk._data.dask.blocks import Partition, delayed_parts, row_blocks
from sklearn_risk._data.dask.layout import (
    empty_block,
    example_row,
    is_dask_frame,
)
from sklearn_risk._data.dask.reduction import reduce_blocks
from sklearn_risk._typing import Array, FloatArray, MatrixLike


def map_rows(estimator: Any, method: str, X: MatrixLike) -> Any:
    """Apply a fitted estimator's row-wise, in-memory `method` lazily to Dask's X.

    The result is a Dask array, or a Dask frame where the method gives pandas frames.
    """
    # Refitting the estimator must not change a result that is yet to be computed.
    function = getattr(copy.deepcopy(estimator), method)
    example = function(example_row(X))
    if not (isinstance(example, np.ndarray) or hasattr(example, "iloc")):
        raise TypeError(
            "Dask input cannot give polars output; use "
            "set_output(transform='pandas') or set_output(transform='default')."
        )
    empty = np.asarray(example)[:0]
    gives_frame = hasattr(example, "iloc")
    if is_dask_frame(X) and gives_frame:
        meta = example.iloc[:0].set_axis(empty_block(X).index)
        return X.map_partitions(
            _BlockFunction(function, empty, meta.columns), meta=meta
        )
    apply = _BlockFunction(function, empty)
    if is_dask_frame(X):
        return _map_to_array(apply, X, empty)
    if empty.ndim == 1:
        return X.map_blocks(apply, drop_axis=1, meta=empty)
    result = X.map_blocks(apply, chunks=(X.chunks[0], empty.shape[1:]), meta=empty)
    return _as_frame(result, example.iloc[:0]) if gives_frame else result


def lazy_accuracy(estimator: Any, X: MatrixLike, y: Any, sample_weight: Any) -> float:
    """Return a fitted classifier's weighted accuracy on Dask's X, block by block."""
    require_y(estimator, y)
    blocks = row_blocks(estimator, X, y, sample_weight, reset=False)
    # The names have been checked, and blocks are bare arrays.
    nameless = copy.copy(estimator)
    vars(nameless).pop("feature_names_in_", None)
    right, total = reduce_blocks(blocks, partial(_count_right, nameless), operator.add)
    check_total_weight(total)
    return float(right / total)


def _map_to_array(function: Callable, frame: Any, empty: Array) -> Any:
    """Do as `map_partitions`, whose own optimising would part the rows from their y."""
    import dask.array as da
    from dask.highlevelgraph import HighLevelGraph

    parts, name = delayed_parts(frame), f"map-rows-{uuid.uuid4().hex}"
    columns = (0,) * (empty.ndim - 1)
    layer: dict = {
        (name, i, *columns): (function, part.key) for i, part in enumerate(parts)
    }
    # The parts share one graph.
    graph = HighLevelGraph.from_collections(name, layer, dependencies=parts[:1])
    chunks = ((np.nan,) * len(parts), *((size,) for size in empty.shape[1:]))
    return da.Array(graph, name, chunks, meta=empty)


def _as_frame(array: Any, meta: Any) -> Any:
    """Do as `to_dask_dataframe`, which also optimises."""
    import dask.dataframe as dd
    from dask import delayed

    starts, divisions = [0] * array.numblocks[0], None
    if not np.isnan(n_rows := array.shape[0]):
        starts = list(accumulate(array.chunks[0], initial=0))
        divisions = tuple(min(start, max(n_rows - 1, 0)) for start in starts)
    label = delayed(partial(_labelled, meta))
    return dd.from_delayed(
        list(map(label, delayed_parts(array), starts)), meta, divisions
    )


def _labelled(meta: Any, block: Array, start: int) -> Any:
    return type(meta)(block, range(start, start + len(block)), meta.columns)


class _BlockFunction:
    """An in-memory method that also takes a block without rows."""

    def __init__(self, function: Callable, empty: Array, columns: Any = None) -> None:
        self.function, self.empty, self.columns = function, empty, columns

    def __call__(self, block: Any) -> Any:
        result = np.asarray(self.function(block)) if len(block) else self.empty
        result = result.astype(self.empty.dtype, copy=False)
        if self.columns is None:
            return result
        return type(block)(result, index=block.index, columns=self.columns)


def _count_right(estimator: Any, block: Partition) -> FloatArray:
    weights = np.ones(len(block.X)) if block.weights is None else block.weights
    if not weights.any():
        return np.zeros(2)
    accuracy = estimator.score(block.X, block.y, weights)
    return np.array([accuracy, 1.0]) * weights.sum()
