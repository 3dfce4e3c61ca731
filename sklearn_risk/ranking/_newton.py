"""Newton's method for a pairwise risk with a quadratic penalty, to a proved gap."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.utils import gen_batches

from sklearn_risk._data.matrix.base import Matrix
from sklearn_risk._solvers.linalg import Cholesky, conjugate_gradients
from sklearn_risk._solvers.line_search import search
from sklearn_risk._solvers.progress import OBJECTIVE_NOISE, Budget
from sklearn_risk._solvers.threads import numerics
from sklearn_risk._typing import FloatArray
from sklearn_risk.ranking._pairs import Pairs
from sklearn_risk.ranking._risks import (
    ExponentialRisk,
    LogisticRisk,
    PairRisk,
    SquaredHingeRisk,
)

# The error in a sum, relative to the sizes of its terms, that counts as rounding.
_ROUNDING = 1e-12
# Every loss is 1 at zero scores, so an objective this small is zero within rounding.
_ZERO = 1e-12
_MAX_IDLE_STEPS = 5
# Numbers of features up to which the Hessian is always formed, and ever formed.
_ALWAYS_DIRECT, _EVER_DIRECT = 150, 3000
_MAX_CG_STEPS = 2000
_BLOCK_FLOATS = 2**23


class Point(NamedTuple):
    theta: FloatArray
    objective: float
    gradient: FloatArray
    risk: PairRisk


class Solution(NamedTuple):
    theta: FloatArray
    objective: float
    gap: float
    converged: bool


@dataclass(frozen=True)
class RankingProblem:
    """The risk of the scores ``matrix @ theta``, plus ``l2 @ theta**2 / 2``."""

    matrix: Matrix
    pairs: Pairs
    risk: type[PairRisk]
    l2: FloatArray
    # The least magnitude in each column, zeros aside.
    grain: FloatArray

    def evaluate(self, theta: FloatArray) -> Point:
        risk, pull = self.risk(self.pairs, self.matrix.dot(theta)), self.l2 * theta
        objective = risk.value + float(pull @ theta) / 2
        return Point(theta, objective, self.matrix.rdot(risk.gradient) + pull, risk)

    def lower_bound(self, point: Point) -> float:
        """Return the dual objective at the slopes of the pairs' losses.

        Those slopes are dual feasible and meet Fenchel's inequality with equality, so
        the whole gap is the penalty's: the sum of gradient**2 / (2 l2). The part of
        the gradient that is rounding error is zero for data a rounding away, and is
        left out; otherwise no column could be certified whose units make l2 vanish.
        """
        slopes = np.abs(point.risk.gradient)
        total = slopes.sum()
        terms = np.sqrt(total) * np.sqrt(self.matrix.squares(slopes))
        # The grain serves a rare feature whose own rows have all been separated.
        noise = _ROUNDING * np.maximum(terms, total * self.grain)
        excess = np.abs(point.gradient) - noise
        counts = ~(excess <= 0)
        gap = np.sum(excess[counts] / self.l2[counts] * excess[counts]) / 2
        return float(point.objective - gap) if gap < point.objective else 0.0


class _NewtonSteps:
    """Solves by conjugate gradients until they prove slower than a factorisation."""

    def __init__(self, problem: RankingProblem) -> None:
        self.matrix, self.l2 = problem.matrix, problem.l2
        self.is_direct = self.matrix.n_columns <= _ALWAYS_DIRECT

    def __call__(self, point: Point) -> FloatArray:
        width = self.matrix.n_columns
        if not self.is_direct:
            may_factor = width <= _EVER_DIRECT
            max_steps = max(width // 4, 100) if may_factor else _MAX_CG_STEPS
            step, converged = self._iterate(point, max_steps)
            if converged or not may_factor:
                return step
            self.is_direct = True
        return Cholesky(self._hessian(point.risk), self.l2)(-point.gradient)

    def _hessian(self, risk: PairRisk) -> FloatArray:
        features, width = self.matrix.features(), self.matrix.n_columns
        hessian = np.empty((width, width))
        for columns in gen_batches(width, max(_BLOCK_FLOATS // self.matrix.n_rows, 1)):
            block = features[:, columns]
            block = block.toarray() if self.matrix.is_sparse else block
            hessian[columns] = self.matrix.rdot(risk.hessian_product(block).T)
        return hessian

    def _iterate(self, point: Point, max_steps: int) -> tuple[FloatArray, bool]:
        matrix, risk = self.matrix, point.risk

        def product(theta: FloatArray) -> FloatArray:
            curved = risk.hessian_product(matrix.dot(theta)[:, None])[:, 0]
            return matrix.rdot(curved) + self.l2 * theta

        diagonal = matrix.squares(risk.degrees)
        if matrix.n_rows < matrix.n_columns:
            # Most directions then have only the penalty's curvature. Scaling columns by
            # their own spread would scatter that one eigenvalue.
            diagonal *= 0.01
        diagonal += self.l2
        diagonal[diagonal <= 0] = 1.0
        return conjugate_gradients(
            product, -point.gradient, lambda right: right / diagonal, 0.03, max_steps
        )


def minimize(problem: RankingProblem, tol: float, budget: Budget) -> Solution:
    """Descend from zero until the gap is proved, or no step helps any more."""
    theta = np.zeros(problem.matrix.n_columns)
    with numerics(problem.matrix.size):
        if problem.risk is LogisticRisk:
            # Twice the exponential loss's optimal score is the logistic one's, and
            # comes without visiting the pairs.
            budget.report("warming up with the exponential loss")
            easier = replace(problem, risk=ExponentialRisk, l2=3 * problem.l2)
            theta = 2 * _newton(easier, theta, 0.01, budget).theta
        for power in range(_count_warm_ups(problem), 0, -1):
            budget.report(f"warming up at alpha * 1e{power}")
            easier = replace(problem, l2=problem.l2 * 10.0**power)
            theta = _newton(easier, theta, 0.1, budget).theta
        return _newton(problem, theta, tol, budget)


def _count_warm_ups(problem: RankingProblem) -> int:
    """Return how many tenfold stronger penalties to pass through first.

    Many features under a weak penalty leave most pairs on the squared hinge's corner.
    From a cold start each costly step then settles only a few of them.
    """
    matrix, weights = problem.matrix, problem.pairs.weights
    is_hard = problem.risk is SquaredHingeRisk and matrix.n_columns > _ALWAYS_DIRECT
    if not (is_hard and problem.l2.all()):
        return 0
    condition = np.sum(matrix.squares(weights / weights.sum()) / problem.l2)
    return int(np.clip(np.log10(condition) - 5, 0, 8))


def _newton(
    problem: RankingProblem, theta: FloatArray, tol: float, budget: Budget
) -> Solution:
    newton_step = _NewtonSteps(problem)
    point = problem.evaluate(theta)
    bound, n_idle = problem.lower_bound(point), 0
    while True:
        gap = max(point.objective - bound, 0.0)
        budget.report(f"duality gap {gap:.3g}")
        converged = gap <= tol * point.objective or point.objective <= _ZERO
        if converged or budget.exhausted or n_idle >= _MAX_IDLE_STEPS:
            return Solution(point.theta, point.objective, gap, converged)
        previous = point.objective
        point = _descend(problem, point, newton_step(point))
        budget.spend("Newton", point.objective)
        bound = max(bound, problem.lower_bound(point))
        has_progressed = (
            point.objective < previous * (1 - OBJECTIVE_NOISE)
            or point.objective - bound < gap / 2
        )
        n_idle = 0 if has_progressed else n_idle + 1


def _descend(problem: RankingProblem, start: Point, direction: FloatArray) -> Point:
    slope = float(start.gradient @ direction)
    if not -np.inf < slope < 0:
        return start
    last_step, last = 1.0, problem.evaluate(start.theta + direction)
    # At the end only the gradient matters, and any step but the whole leaves some.
    is_at_end = -slope < 1e-9 * start.objective
    if is_at_end and last.objective <= start.objective * (1 + OBJECTIVE_NOISE):
        return last

    def along(step: float) -> tuple[float, float]:
        nonlocal last_step, last
        if step != last_step:
            last_step, last = step, problem.evaluate(start.theta + step * direction)
        return last.objective, float(last.gradient @ direction)

    along(search(along, start.objective, slope))
    return last
