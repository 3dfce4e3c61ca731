"""A problem on a copy of a few of its columns, on which steps are cheap."""

from dataclasses import replace

import numpy as np

from sklearn_risk._data.matrix.rows import LocalRows, Rows
from sklearn_risk._solvers import costs
from sklearn_risk._solvers.problem import Point, Problem, Scored
from sklearn_risk._typing import Array

# A copy of more entries than this may hold only this share of the columns.
_SMALL_COPY, _LARGE_SHARE = 2**20, 0.125
# The share of a large array's memory that the copy and a fit's numbers a row may take.
_MEMORY_SHARE, _NUMBERS_A_ROW = 0.35, 12


def is_worth_narrowing(problem: Problem, columns: Array) -> bool:
    layout = problem.layout
    share = len(columns) / layout.n_columns
    is_small = layout.is_sparse or share * layout.size <= _SMALL_COPY
    return (
        problem.rows.in_memory
        and share <= (0.5 if is_small else _LARGE_SHARE)
        and costs.one_pass(layout) > 3 * costs.OVERHEAD
        and _has_room(problem, len(columns))
    )


def _has_room(problem: Problem, n_copied: int) -> bool:
    """Compare bytes, as the copy is float64 whatever the type of X."""
    layout = problem.layout
    if layout.is_sparse or layout.size <= 2 * _SMALL_COPY:
        return True
    itemsize = problem.rows.collect(lambda block: block.matrix.itemsize)[0]
    row_bytes = layout.n_columns * itemsize
    return 8 * (n_copied + _NUMBERS_A_ROW) <= _MEMORY_SHARE * row_bytes


class Narrowing:
    """The `problem` on columns that hold a point's support, and that point, `start`."""

    def __init__(self, wide: Problem, point: Point, columns: Array) -> None:
        self.wide, self.columns = wide, columns
        scored = point.scored.map(_narrowed, columns)
        self.start = point._replace(
            theta=point.theta[..., columns],
            gradient=point.gradient[..., columns],
            scored=scored,
        )
        self.problem = replace(
            wide,
            rows=scored.map(lambda state: state.block),
            layout=wide.layout.take(columns),
            penalty=wide.penalty.take(columns),
            whole=None,
        )

    def on_all_columns(self, rows: Rows) -> Rows:
        """Return these states, each with its whole block."""
        assert isinstance(rows, LocalRows) and isinstance(self.wide.rows, LocalRows)
        pairs = zip(rows.states, self.wide.rows.states, strict=True)
        return LocalRows([state._replace(block=block) for state, block in pairs])

    def widen(self, point: Point) -> Point:
        theta = np.zeros((*point.theta.shape[:-1], self.wide.layout.n_columns))
        theta[..., self.columns] = point.theta
        scored = self.on_all_columns(point.scored).map(_with_gradient)
        gradient = scored.sum(lambda state: state.gradient)
        return point._replace(theta=theta, gradient=gradient, scored=scored)


def _narrowed(scored: Scored, columns: Array) -> Scored:
    block = scored.block
    return scored._replace(
        block=block._replace(matrix=block.matrix.copy_columns(columns)),
        gradient=scored.gradient[..., columns],
    )


def _with_gradient(scored: Scored) -> Scored:
    return scored._replace(gradient=scored.block.matrix.rdot(scored.dual))
