"""Work on blocks of rows, the same way in memory and on a cluster.

In memory, blocks keep temporaries small and let one visit to X serve two products.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from sklearn_risk._data.dask.fingerprint import (
    Fingerprint,
    Watch,
    add_fingerprints,
    fingerprint,
)
from sklearn_risk._data.dask.reduction import reduce_blocks

Function = Callable[..., Any]


class Rows(ABC):
    """A state for each block of rows. Functions take a state, then shared arguments."""

    in_memory: bool

    @abstractmethod
    def map(self, function: Function, *args: Any) -> "Rows":
        """Return new states, which stay with their blocks."""

    @abstractmethod
    def reduce(self, merge: Function, function: Function, *args: Any) -> Any:
        """Return the blocks' summaries, merged in order."""

    def sum(self, function: Function, *args: Any) -> Any:
        """Return the sum of the blocks' summaries; tuples are summed item by item."""
        return self.reduce(_add, function, *args)

    def collect(self, function: Function, *args: Any) -> list[Any]:
        """Return each block's summary."""
        return self.reduce(_add, _listed, function, *args)


class LocalRows(Rows):
    in_memory = True

    def __init__(self, states: list[Any]) -> None:
        self.states = states

    def map(self, function: Function, *args: Any) -> Rows:
        return LocalRows([function(state, *args) for state in self.states])

    def reduce(self, merge: Function, function: Function, *args: Any) -> Any:
        if len(self.states) == 1:
            return function(self.states[0], *args)
        return reduce(merge, (function(state, *args) for state in self.states))


class DaskRows(Rows):
    """Delayed states. Nothing is held between passes, so a lost worker loses none."""

    in_memory = False

    def __init__(
        self, blocks: list[Any], watch: Watch, steps: tuple[Any, ...] = ()
    ) -> None:
        self.blocks, self.watch, self.steps = blocks, watch, steps

    def map(self, function: Function, *args: Any) -> "DaskRows":
        return DaskRows(self.blocks, self.watch, (*self.steps, (function, args)))

    def reduce(self, merge: Function, function: Function, *args: Any) -> Any:
        steps = self.map(function, *args).steps
        is_first = self.watch.first is None
        mark = partial(fingerprint, encode=self.watch.encode, with_slack=is_first)
        summary, found = reduce_blocks(
            self.blocks, partial(_run, steps, mark), partial(_merge_marked, merge)
        )
        self.watch.check(found)
        return summary


def _run(steps: tuple[Any, ...], mark: Function, state: Any) -> tuple[Any, Fingerprint]:
    # Trial steps may overflow, and a worker does not share the caller's error state.
    with np.errstate(all="ignore"):
        found = mark(state)
        for function, args in steps:
            state = function(state, *args)
    return state, found


def _merge_marked(merge: Function, a: tuple, b: tuple) -> tuple[Any, Fingerprint]:
    return merge(a[0], b[0]), add_fingerprints(a[1], b[1])


def _listed(state: Any, function: Function, *args: Any) -> list[Any]:
    return [function(state, *args)]


def _add(left: Any, right: Any) -> Any:
    if isinstance(left, tuple):
        return tuple(a + b for a, b in zip(left, right, strict=True))
    return left + right
