"""Work on blocks of rows, the same way in memory and on a cluster.

In memory, blocks keep temporaries small and let one visit to X serve two products.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import reduce
from typing import Any, Generic, TypeVar, TypeVarTuple

State = TypeVar("State")
Result = TypeVar("Result")
Args = TypeVarTuple("Args")


class Rows(ABC, Generic[State]):
    """A state for each block of rows. Functions take a state, then shared arguments."""

    in_memory: bool

    @abstractmethod
    def map(
        self, function: Callable[[State, *Args], Result], *args: *Args
    ) -> "Rows[Result]":
        """Return new states, which stay with their blocks."""

    @abstractmethod
    def reduce(
        self,
        merge: Callable[[Result, Result], Result],
        function: Callable[[State, *Args], Result],
        *args: *Args,
    ) -> Result:
        """Return the blocks' summaries, merged in order."""

    def sum(self, function: Callable[[State, *Args], Result], *args: *Args) -> Result:
        """Return the sum of the blocks' summaries; tuples are summed item by item."""
        return self.reduce(_add, function, *args)

    def collect(self) -> list[State]:
        """Return the states. From a cluster, only small ones should be fetched."""
        return self.sum(_listed)


class LocalRows(Rows[State]):
    in_memory = True

    def __init__(self, states: list[State]) -> None:
        self.states = states

    def map(
        self, function: Callable[[State, *Args], Result], *args: *Args
    ) -> Rows[Result]:
        return LocalRows([function(state, *args) for state in self.states])

    def reduce(
        self,
        merge: Callable[[Result, Result], Result],
        function: Callable[[State, *Args], Result],
        *args: *Args,
    ) -> Result:
        if len(self.states) == 1:
            return function(self.states[0], *args)
        return reduce(merge, (function(state, *args) for state in self.states))

    def collect(self) -> list[State]:
        return self.states


def _listed(state: State) -> list[State]:
    return [state]


def _add(left: Any, right: Any) -> Any:
    if isinstance(left, tuple):
        return tuple(a + b for a, b in zip(left, right, strict=True))
    return left + right
