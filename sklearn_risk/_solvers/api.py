"""The one door: solve for some targets on the same rows, at a list of alphas."""

import mmap
import warnings
from collections.abc import Iterable, Sequence

import numpy as np

from sklearn_risk._data.matrix.rows import Rows
from sklearn_risk._solvers.costs import MAX_ORDER
from sklearn_risk._solvers.path.grid import strongest_alpha, weakest_alpha
from sklearn_risk._solvers.path.leave_one_out import left_out_scores
from sklearn_risk._solvers.path.task import Solution, Task
from sklearn_risk._solvers.problem.penalties.base import Penalty
from sklearn_risk._solvers.problem.penalties.elastic_net import elastic_net
from sklearn_risk._solvers.problem.penalties.groups import GroupNorms
from sklearn_risk._solvers.problem.penalties.power import Power, PowerNorm
from sklearn_risk._solvers.problem.problem import Memory
from sklearn_risk._solvers.problem.risks.base import Risk
from sklearn_risk._solvers.problem.risks.curvature import Curvature
from sklearn_risk._solvers.problem.targets import (
    BinaryTarget,
    HuberTarget,
    MultinomialTarget,
    PinballTarget,
    Sample,
    Target,
    TubeTarget,
)
from sklearn_risk._solvers.proof.progress import Budget
from sklearn_risk._solvers.reductions import joint_start
from sklearn_risk._solvers.reductions.design import Design
from sklearn_risk._solvers.threads import in_parallel, numerics, stop_if_abandoned
from sklearn_risk._typing import FloatArray

__all__ = [
    "MAX_ORDER",
    "BinaryTarget",
    "Budget",
    "Curvature",
    "GroupNorms",
    "HuberTarget",
    "MultinomialTarget",
    "Path",
    "Penalty",
    "PinballTarget",
    "Power",
    "PowerNorm",
    "Risk",
    "Sample",
    "Solution",
    "Solver",
    "Target",
    "TubeTarget",
    "elastic_net",
    "in_parallel",
    "numerics",
    "stop_if_abandoned",
    "warn_of_faults",
]

# Beyond so many coefficients, the zeros of empty columns are worth leaving untouched.
_HUGE = 2**22


class Solver:
    """Minimises ``risk + alpha * penalty``. Call it within `numerics`.

    The penalty is on the user's features. The work on X is done once for all targets.
    """

    def __init__(
        self, samples: Rows[Sample], penalty: Penalty, n_targets: int = 1
    ) -> None:
        self.samples, self.penalty, self.n_targets = samples, penalty, n_targets
        self._has_penalty = bool(penalty.scale.any())
        self._designs: dict[bool, Design] = {}

    def design(self, alpha: float) -> Design:
        """Return the columns as the methods see them; at 0, all are unpenalised."""
        is_penalised = alpha > 0 and self._has_penalty
        if is_penalised not in self._designs:
            penalty = self.penalty
            if not is_penalised:
                bounds = penalty.pieces and penalty.pieces[2:]
                penalty = elastic_net(0 * penalty.scale, 0.0, bounds)
            self._designs[is_penalised] = design = Design(self.samples, penalty)
            design.shared.n_targets = self.n_targets
        return self._designs[is_penalised]

    def alpha_range(self, target: Target) -> tuple[float, float] | None:
        """Return the ends of a path, or None if no feature tells anything."""
        strongest = strongest_alpha(task := Task(self.design(1.0), target))
        return (strongest, weakest_alpha(task, strongest)) if strongest > 0 else None

    def joint_start(
        self, targets: Sequence[Target], alpha: float, tol: float, budget: Budget
    ) -> tuple[FloatArray, FloatArray] | None:
        """Return a start for classifiers, if finding it for all at once pays."""
        if not joint_start.pays(design := self.design(alpha), targets, alpha):
            return None
        theta = joint_start.joint_start(design, targets, alpha, tol, budget)
        return design.to_user(theta)

    def left_out_scores(
        self, target: Target, alpha: float, solution: Solution
    ) -> tuple[FloatArray, FloatArray]:
        """Return the rows' scores, and about what each would be if left out."""
        design = self.design(alpha)
        problem = Task(design, target).problem(design.penalty_at(alpha))
        return left_out_scores(problem, solution.theta)

    def model(
        self, alpha: float, solutions: Sequence[Solution]
    ) -> tuple[FloatArray, FloatArray]:
        """Return a row of the user's coefficients and an intercept for each score."""
        design = self.design(alpha)
        coef, intercept = design.to_user(np.vstack([s.theta for s in solutions]))
        if solutions[0].theta.ndim > 1:
            # Adding the same to every class changes nothing that is not penalised.
            coef[:, design.free] -= coef[:, design.free].mean(0)
            intercept -= intercept.mean()
        size = len(coef) * design.n_features
        is_mostly_empty = size > _HUGE and size > 10 * coef.size
        zeros = _untouched_zeros(size) if is_mostly_empty else np.zeros(size)
        # A sparse row reads all classes of a few features.
        is_sparse = design.layout.is_sparse or design.is_compact
        whole = zeros.reshape((len(coef), -1), order="F" if is_sparse else "C")
        whole[:, design.used] = coef + 0.0
        return whole, intercept


def _untouched_zeros(size: int) -> FloatArray:
    """NumPy would ask for huge pages, each of which a single entry makes resident."""
    return np.frombuffer(mmap.mmap(-1, 8 * size, access=mmap.ACCESS_COPY))


class Path:
    """One target at one alpha after another, each solved from the last."""

    def __init__(self, solver: Solver, target: Target, is_long: bool) -> None:
        """Only a path that `is_long` keeps what the next solves can use."""
        self.solver, self.target, self.is_long = solver, target, is_long
        self._task: Task | None = None

    def solve(
        self,
        alpha: float,
        tol: float,
        budget: Budget,
        start: tuple[FloatArray, FloatArray] | None = None,
    ) -> Solution:
        """`start` holds a row of coefficients and an intercept for each score."""
        design, task = self.solver.design(alpha), self._task
        if task is None or task.design is not design:
            task = Task(design, self.target, self.is_long)
        self._task = task if self.is_long else None
        theta = None
        if start is not None:
            theta = design.from_user(*start).reshape(task.start.shape)
        return task.solve_next(alpha, theta, tol, budget)

    def pause(self) -> None:
        """Keep only the last solutions, while other targets take their turns."""
        if self._task:
            self._task.memory = Memory(True, self._task.design.shared)


def warn_of_faults(solutions: Iterable[Solution]) -> None:
    if any(solution.budget.n_impossible_bounds for solution in solutions):
        warnings.warn(
            "A lower bound came out above an objective, by more than rounding, and was "
            "discarded: dual_gap_ does not rest on it. If the loss is your own, check "
            "its conjugate; if not, please report this as a bug.",
            RuntimeWarning,
            stacklevel=3,
        )
