"""What a method is given: blocks of rows, facts about the columns, and a penalty."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from sklearn_risk._data.matrix.rows import LocalRows, Rows
from sklearn_risk._solvers.problem.block import Block, Scored, join_blocks
from sklearn_risk._solvers.problem.layout import Layout
from sklearn_risk._solvers.problem.penalties.base import Penalty
from sklearn_risk._solvers.problem.risks.base import Risk
from sklearn_risk._solvers.problem.risks.piecewise import RoundedRisk
from sklearn_risk._typing import Array, FloatArray


class Point(NamedTuple):
    """The problem at some theta. The gradient is that of the risk alone."""

    theta: FloatArray
    objective: float
    risk: float
    gradient: FloatArray
    scored: Rows[Scored]


@dataclass
class Shared:
    """What all targets on the same weighted rows and columns can use."""

    n_targets: int = 1
    # The band over which their joint start has rounded the kinks.
    band: float | None = None
    # The features' covariance.
    gram: FloatArray | None = None
    # The rows' squared lengths in the metric of a quadratic penalty, up to a factor.
    row_squares: FloatArray | None = None
    # A quadratic penalty, and a root of the rows' inner products in its metric.
    row_basis: tuple[FloatArray, FloatArray] | None = None


@dataclass
class Memory:
    """What one solve leaves for the next on the same rows and columns."""

    # Whether more solves will follow.
    is_path: bool = False
    shared: Shared = field(default_factory=Shared)
    # An equivalent form of the problem, which serves every alpha; False if none can.
    equivalent: object = None
    # The weights on the last solutions that predict the next one.
    forecast: tuple[float, ...] = ()
    # The theta that they predict and the risk's gradient there, stacked.
    prediction: FloatArray | None = None
    # The last known gradient of the risk, and the last working set of columns.
    gradient: FloatArray | None = None
    narrow: "tuple[Array, Problem] | None" = None
    # A stand-in for the Hessian, and the steps that its age has cost.
    hessian: FloatArray | None = None
    wasted_steps: float = 0.0
    # The solutions of dual ascent; None once it has failed.
    duals: list[FloatArray] | None = field(default_factory=list)
    n_on_kinks: int = 0


@dataclass(frozen=True)
class Problem:
    rows: Rows[Block]
    layout: Layout
    # A risk of the kind that the blocks hold. Its own rows mean nothing.
    kind: Risk
    penalty: Penalty
    # The size of a typical residual.
    unit: float
    memory: Memory = field(default_factory=Memory)

    @property
    def n_outputs(self) -> int:
        return self.kind.n_outputs

    @property
    def is_rounded(self) -> bool:
        return isinstance(self.kind, RoundedRisk)

    @property
    def is_ridge(self) -> bool:
        """Whether the penalty is quadratic, and leaves only the intercept free."""
        is_quadratic = self.penalty.quadratic is not None
        return is_quadratic and self.penalty.n_unpenalised == self.layout.intercept

    @cached_property
    def block(self) -> Block:
        """All rows together, for methods that apply only in memory."""
        assert self.rows.in_memory
        return join_blocks(self.rows.collect())

    @property
    def whole_rows(self) -> Rows[Block]:
        """The rows in as few blocks as they can be, for work on a large result."""
        return LocalRows([self.block]) if self.rows.in_memory else self.rows

    def with_penalty(self, penalty: Penalty) -> "Problem":
        rows, memory = self.rows, self.memory
        return Problem(rows, self.layout, self.kind, penalty, self.unit, memory)

    def on_block(self, block: Block) -> "Problem":
        """Return the problem on other rows of the same columns, held in memory."""
        matrix, rows = block.matrix, LocalRows(block.cut())
        layout = replace(self.layout, n_rows=matrix.n_rows, size=matrix.size)
        return Problem(rows, layout, self.kind, self.penalty, self.unit)

    def on_columns(self, columns: Array) -> "Problem":
        """Return the problem with all other coefficients held at zero."""
        if len(columns) == self.layout.n_columns:
            return self
        layout, penalty = self.layout.take(columns), self.penalty.take(columns)
        rows = self.rows
        if rows.in_memory:
            block = self.block.copy_columns(columns)
            rows = LocalRows(block.cut())
            layout = replace(layout, size=block.matrix.size)
        else:
            rows = rows.map(Block.take_columns, columns)
        return Problem(rows, layout, self.kind, penalty, self.unit)

    def without_drift(self, step: FloatArray) -> FloatArray:
        """Take out what the risk cannot see, where the penalty has no use for it."""
        columns = self.penalty.free if self.penalty.quadratic is None else slice(None)
        return self.kind.without_drift(step, columns)

    def objective(self, theta: FloatArray) -> float:
        return self.rows.sum(_risk, theta) + self.penalty(theta)

    def evaluate(self, theta: FloatArray) -> Point:
        return self.point(theta, self.rows.map(Block.scored, theta))

    def point(self, theta: FloatArray, scored: Rows[Scored]) -> Point:
        risk, gradient = scored.sum(_risk_and_gradient)
        return Point(theta, risk + self.penalty(theta), risk, gradient, scored)


def _risk(block: Block, theta: FloatArray) -> float:
    return block.risk.evaluate(block.matrix.dot(theta))[0]


def _risk_and_gradient(scored: Scored) -> tuple[float, FloatArray]:
    return scored.risk, scored.gradient
