"""The one table: which methods are tried, in which order, on which problem.

Each may give up, and the next goes on from the best point so far. A method that makes
subproblems has them solved by the rows below its own.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from numpy.linalg import LinAlgError

from sklearn_risk._solvers import costs
from sklearn_risk._solvers.methods.active_set.method import ACTIVE_SET
from sklearn_risk._solvers.methods.base import Method
from sklearn_risk._solvers.methods.covariance import COVARIANCE
from sklearn_risk._solvers.methods.dual_ascent.ascent import DUAL_ASCENT, NEAR
from sklearn_risk._solvers.methods.interior_point.method import INTERIOR_POINT
from sklearn_risk._solvers.methods.multipliers import MULTIPLIERS
from sklearn_risk._solvers.methods.newton.descent import NEWTON
from sklearn_risk._solvers.methods.proximal_newton.descent import PROXIMAL_NEWTON
from sklearn_risk._solvers.methods.refinement import REFINEMENT
from sklearn_risk._solvers.problem.risks.piecewise import has_corners, piecewise
from sklearn_risk._solvers.proof.progress import Progress
from sklearn_risk._solvers.reductions.continuation import CONTINUATION
from sklearn_risk._solvers.reductions.norm_search import NORM_SEARCH
from sklearn_risk._solvers.reductions.relaxation import RELAXATION, relaxed
from sklearn_risk._solvers.reductions.row_basis import ROW_BASIS
from sklearn_risk._solvers.reductions.sample import SAMPLED_START
from sklearn_risk._solvers.reductions.working_columns import WORKING_COLUMNS
from sklearn_risk._solvers.reductions.working_rows import CURVED_ROWS, NEAR_ROWS

# Entries of X below which any preparation costs more than it saves.
_TINY, _SMALL = 4000, 20_000
# A root of the inner products must cost under so many passes.
_ROOT_PASSES = 45
# Pivoting updates a dense factor, and reads every row at each pivot.
_PIVOT_COLUMNS, _PIVOT_ENTRIES = 300, 2**20
# From afar it takes several pivots a column, and on more an interior point is quicker.
_COLD_PIVOT_COLUMNS = 100
# A bend narrower than this share of a typical residual is as good as a kink.
_SHARP = 0.03
# Below the first difficulty Newton's method is done in two or three passes, and above
# the second it needs fewer than dual ascent does on tall data.
_EASY, _HARD = 0.03, 300
# Beyond so many entries for each byte of one, short rows are too slow to visit at
# random, or the arrays of dual ascent too large beside X.
_ASCENT_ENTRIES = 2**20


def _always(progress: Progress) -> bool:
    return True


def _is_wide_and_dense(progress: Progress) -> bool:
    layout = progress.problem.layout
    is_wide = 2 * layout.n_rows <= layout.n_columns and layout.size >= _SMALL
    is_cheap = costs.row_system(layout) < _ROOT_PASSES * costs.one_pass(layout)
    return is_wide and is_cheap and not layout.is_sparse


def _has_negligible_terms(progress: Progress) -> bool:
    return progress.is_whole and relaxed(progress) is not progress.problem.penalty


def _reuses_a_covariance(progress: Progress) -> bool:
    memory = progress.problem.memory
    return memory.is_path or memory.shared.n_targets > 1


def _is_tall(progress: Progress) -> bool:
    return costs.is_tall(progress.problem.layout, progress.problem.rows.in_memory)


def _is_warm_and_narrow(progress: Progress) -> bool:
    problem = progress.problem
    is_narrow = problem.layout.n_columns <= _PIVOT_COLUMNS
    return progress.is_warm and is_narrow and ACTIVE_SET.applies(problem)


def _is_well_conditioned(progress: Progress) -> bool:
    problem = progress.problem
    layout, kind = problem.layout, problem.kind
    if layout.size <= _TINY or problem.memory.duals is None or progress.distance:
        return False
    n, m = layout.n_rows, layout.n_columns
    difficulty = costs.difficulty(layout, problem.penalty)
    if not (kind.is_kinked or layout.is_sparse):
        return costs.suits_dense_ascent(layout, kind, difficulty) and _is_tall(progress)
    if not kind.is_kinked:
        hardest = _HARD / 10 if kind.has_entropic_dual else _HARD
        is_curved = kind.has_entropic_dual or has_corners(kind)
        return is_curved and difficulty > _EASY and (n <= 2 * m or difficulty < hardest)
    difficulty /= problem.unit
    is_tall = _is_tall(progress) and not layout.is_sparse
    if is_tall and not costs.has_long_rows(layout):
        itemsize = problem.rows.collect()[0].matrix.itemsize
        if layout.size > _ASCENT_ENTRIES * itemsize:
            return False
    if _is_warm_and_narrow(progress):
        return difficulty < max(0.3, m / 60)
    if is_tall:
        return costs.suits_dense_ascent(layout, kind, difficulty)
    # With few rows a column, it is well conditioned however weak the penalty.
    return n <= 2 * m or difficulty < m


def _is_near_the_optimum(progress: Progress) -> bool:
    problem = progress.problem
    if progress.distance or not (problem.kind.is_kinked and problem.is_ridge):
        return False
    is_close = progress.bound > 0 and progress.gap <= NEAR * progress.objective
    return is_close or (_is_warm_and_narrow(progress) and _is_tall(progress))


def _is_sharp_and_large(progress: Progress) -> bool:
    problem, kind = progress.problem, piecewise(progress.problem.kind)
    is_sharp = kind.softness * (kind.high - kind.low) < _SHARP * problem.unit
    is_large = _is_tall(progress) or costs.direct_system(problem.layout) == math.inf
    has_no_barrier = not problem.penalty.pieces
    return bool(is_sharp) and ((is_large and not progress.distance) or has_no_barrier)


def _is_cold(progress: Progress) -> bool:
    return not (progress.is_warm or progress.distance or progress.bound)


def _is_cold_and_wide(progress: Progress) -> bool:
    layout = progress.problem.layout
    return _is_cold(progress) and layout.n_columns > layout.n_rows


def _has_long_rows(progress: Progress) -> bool:
    problem, layout = progress.problem, progress.problem.layout
    has_many_targets = problem.memory.shared.n_targets > 1
    if progress.is_warm and has_many_targets and not problem.is_rounded:
        return False  # A joint start has left only a step or two.
    if not problem.rows.in_memory or layout.n_rows < 10 * layout.n_columns:
        return False
    return costs.has_long_rows(layout) and problem.penalty.quadratic is not None


def _has_many_columns(progress: Progress) -> bool:
    problem, layout = progress.problem, progress.problem.layout
    is_narrow = layout.n_columns < costs.LONG_ROW / 2
    if problem.is_rounded and is_narrow and layout.size > costs.MAX_ENTRIES / 4:
        return False  # A few steps on sketches cost less than the copy.
    is_dear = costs.column_system(layout, problem.n_outputs) > 8 * costs.OVERHEAD
    return problem.kind.is_kinked or is_dear


def _can_pivot(progress: Progress) -> bool:
    layout = progress.problem.layout
    is_small = layout.n_rows * layout.n_columns < _PIVOT_ENTRIES
    if is_small and _is_warm_and_narrow(progress):
        return True
    is_worth_compiling = layout.size > _SMALL or bool(progress.distance)
    return is_small and is_worth_compiling and layout.n_columns <= _COLD_PIVOT_COLUMNS


def _is_not_quadratic(progress: Progress) -> bool:
    return progress.problem.penalty.quadratic is None


def _needs_a_proof(progress: Progress) -> bool:
    return not progress.problem.is_rounded


def _is_the_last_resort(progress: Progress) -> bool:
    problem = progress.problem
    has_systems = costs.direct_system(problem.layout, problem.n_outputs) < math.inf
    has_no_other = problem.kind.is_kinked or not problem.penalty.has_prox
    return not problem.is_rounded and (has_systems or has_no_other)


class Route(NamedTuple):
    method: Method
    # Asked only of a problem to which the method applies.
    is_chosen: Callable[[Progress], bool]


ROUTES = (
    Route(NORM_SEARCH, _always),
    Route(ROW_BASIS, _is_wide_and_dense),
    Route(RELAXATION, _has_negligible_terms),
    Route(COVARIANCE, _reuses_a_covariance),
    Route(DUAL_ASCENT, _is_well_conditioned),
    Route(NEAR_ROWS, _is_near_the_optimum),
    Route(MULTIPLIERS, _is_sharp_and_large),
    Route(SAMPLED_START, _is_cold),
    Route(CONTINUATION, _is_cold_and_wide),
    Route(CURVED_ROWS, _has_long_rows),
    Route(WORKING_COLUMNS, _has_many_columns),
    Route(NEWTON, _always),
    Route(PROXIMAL_NEWTON, _is_not_quadratic),
    Route(REFINEMENT, _needs_a_proof),
    Route(ACTIVE_SET, _can_pivot),
    Route(INTERIOR_POINT, _is_the_last_resort),
)


def solve(progress: Progress, routes: Sequence[Route] | None = None) -> None:
    """Improve `progress` until it is done, or no method can do more."""
    routes, problem = ROUTES if routes is None else routes, progress.problem
    for position, (method, is_chosen) in enumerate(routes, 1):
        if not (method.applies(problem) and is_chosen(progress)):
            continue
        if progress.done:
            return
        progress.budget.report(f"trying {method.name}")
        try:
            method.run(progress, partial(solve, routes=routes[position:]))
        except LinAlgError as error:
            progress.budget.report(f"{method.name} gave up: {error}")
        if progress.done:
            return
