"""The interface of a method."""

from collections.abc import Callable
from typing import NamedTuple

from sklearn_risk._solvers.problem.problem import Problem
from sklearn_risk._solvers.proof.progress import Progress

# Improves a progress until it is done, or nothing more can be done.
Solve = Callable[[Progress], None]


class Method(NamedTuple):
    name: str
    # Whether it can work on a problem. Whether that pays is for the routes to say.
    applies: Callable[[Problem], bool]
    # Takes the progress, and what solves subproblems. It may give up at any time.
    run: Callable[[Progress, Solve], None]
