"""What a solver is given: blocks of rows, facts about the columns, and a penalty."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sklearn_risk._data.matrix.base import Matrix, join
from sklearn_risk._data.matrix.rows import LocalRows, Rows
from sklearn_risk._data.slices import row_slices
from sklearn_risk._solvers.penalty import ElasticNet, Penalty
from sklearn_risk._solvers.risks import Risk
from sklearn_risk._typing import Array, FloatArray

_BLOCK_ENTRIES = 2**19
_SAMPLE_ENTRIES = 2**22
_BLOCK_ROWS = (2**11, 2**15)


def sample_rows(importance: FloatArray, share: float) -> tuple[Array, FloatArray]:
    """Pick at most this share of the rows, by importance. Return their chances too.

    Importance includes a row's length, so that rare columns are not missed. The golden
    ratio spreads the picks evenly without falling in step with any order of the rows.
    """
    rate = share * len(importance) / max(importance.sum(), 1e-300)
    chance = (rate * importance).clip(0.0, 1.0)
    marks = chance.cumsum()
    picks = np.arange(int(chance.sum() + 1e-9), dtype=np.float64)
    picks += (picks * 0.6180339887498949 + 0.5) % 1
    rows = marks[:-1].searchsorted(picks)
    return rows, chance[rows]


class Block(NamedTuple):
    matrix: Matrix
    risk: Risk
    known_lengths: Array | None = None

    @property
    def lengths(self) -> Array:
        """The rows' squared lengths in standard units, roughly: their leverage."""
        if self.known_lengths is None:
            return self.matrix.lengths(self.risk.weights)
        return self.known_lengths

    def take_rows(self, rows: Array | slice) -> "Block":
        lengths = None if self.known_lengths is None else self.known_lengths[rows]
        return Block(self.matrix.take_rows(rows), self.risk.take(rows), lengths)

    def sample(self, share: float) -> "Block":
        """Return about this share of the rows, weighted to stand for all."""
        rows, chance = sample_rows(self.risk.weights * self.lengths, share)
        sample = self.take_rows(rows)
        return sample._replace(risk=sample.risk.scaled(1 / chance))

    def take_columns(self, columns: Array) -> "Block":
        return self._replace(matrix=self.matrix.take_columns(columns))


def join_blocks(blocks: list[Block]) -> Block:
    matrices, (first, *others), _ = zip(*blocks, strict=True)
    return Block(join(list(matrices), axis=0), first.followed_by(others))


class Scored(NamedTuple):
    """A block at some theta."""

    block: Block
    scores: FloatArray
    # The block's shares of the risk and of its gradient in theta.
    risk: float
    gradient: FloatArray

    @property
    def dual(self) -> FloatArray:
        """The gradient in the scores. It is seldom needed, so it takes no memory."""
        return self.block.risk.evaluate(self.scores)[1]


class Point(NamedTuple):
    """The problem at some theta. The gradient is that of the risk alone."""

    theta: FloatArray
    objective: float
    risk: float
    gradient: FloatArray
    scored: Rows


class Iterate(NamedTuple):
    point: Point
    # A guess at how far the objective is from the optimum. It proves nothing.
    estimated_gap: float
    # A better guess at the dual solution than the gradient, if there is one.
    guess: Rows | None = None


@dataclass(frozen=True)
class Layout:
    """The size of the matrix, and the weighted mean and mean square of each column.

    The means are known only if there is an intercept.
    """

    n_rows: int
    size: int
    is_sparse: bool
    intercept: bool
    mean: FloatArray
    mean_square: FloatArray
    # Marks the columns that a rotation made, whose zeros are only nearly zero.
    rotated: Array | None = None

    @property
    def n_columns(self) -> int:
        return len(self.mean)

    @cached_property
    def rms(self) -> FloatArray:
        return np.sqrt(self.mean_square)

    @cached_property
    def centre(self) -> FloatArray:
        """What to subtract from each column so that the intercept is apart from it."""
        centre = self.mean * self.intercept
        centre[-1:] = 0
        return centre

    @cached_property
    def variance(self) -> FloatArray:
        """The mean square of each feature about its `centre`; 0 for the intercept."""
        variance = np.maximum(self.mean_square - self.centre**2, 0)
        variance[self.n_columns - self.intercept :] = 0
        return variance

    def take(self, columns: Array) -> "Layout":
        if len(columns) == self.n_columns:
            return self
        return Layout(
            self.n_rows,
            self.size * len(columns) // self.n_columns,
            self.is_sparse,
            self.intercept and columns[-1:].tolist() == [self.n_columns - 1],
            self.mean[columns],
            self.mean_square[columns],
            None if self.rotated is None else self.rotated[columns],
        )


def block_slices(matrix: Matrix) -> list[slice]:
    """Cut a tall dense matrix into blocks of rows; others stay whole."""
    n, m = matrix.n_rows, max(matrix.n_columns, 1)
    step = min(max(_BLOCK_ENTRIES // m, _BLOCK_ROWS[0]), _BLOCK_ROWS[1])
    if matrix.is_sparse or n < 2 * max(m, step):
        return [slice(None)]
    return list(row_slices(n, 1, step))


@dataclass
class PathMemory:
    """What one solve along a path leaves for the next."""

    sketch: FloatArray | None = None
    is_sketch_worn: bool = False
    # Where dual coordinate ascent converged; it is given up once it does not.
    dual: FloatArray | None = None
    ascent_failed: bool = False


@dataclass(frozen=True)
class Problem:
    rows: Rows
    layout: Layout
    penalty: Penalty
    # All the rows as one block; None when they are on a cluster.
    whole: Block | None
    # The number of scores a row.
    n_outputs: int = 1
    # For a kinked risk, the size of a typical residual; 0 for a smooth one.
    kink_unit: float = 0.0
    memory: PathMemory | None = None

    @property
    def is_ridge(self) -> bool:
        """Whether the penalty is quadratic, and leaves only the intercept free."""
        penalty = self.penalty
        is_quadratic = isinstance(penalty, ElasticNet) and penalty.is_smooth
        return is_quadratic and np.count_nonzero(penalty.free) == self.layout.intercept

    def on_block(self, block: Block) -> "Problem":
        """Return the problem on other rows of the same columns, held in memory."""
        matrix = block.matrix
        layout = replace(self.layout, n_rows=matrix.n_rows, size=matrix.size)
        rows = LocalRows([block])
        return replace(self, rows=rows, layout=layout, whole=block, memory=None)

    def sampled(self, least_rows: float) -> "Problem | None":
        """Return the problem on a sample of the rows, if that is far smaller."""
        n_rows, most = self.layout.n_rows, _SAMPLE_ENTRIES / self.layout.n_columns
        n_samples = max(least_rows, min(n_rows / 20, most))
        if n_rows < 5 * n_samples or (not self.whole and n_samples > most):
            return None
        if self.whole:
            return self.on_block(self.whole.sample(n_samples / n_rows))
        samples = self.rows.collect(Block.sample, n_samples / n_rows)
        return self.on_block(join_blocks(samples))

    def on_columns(self, columns: Array) -> "Problem":
        """Return the problem with all other coefficients held at zero."""
        if len(columns) == self.layout.n_columns:
            return self
        problem = replace(
            self, layout=self.layout.take(columns), penalty=self.penalty.take(columns)
        )
        if self.whole is None:
            return replace(problem, rows=self.rows.map(Block.take_columns, columns))
        return problem.on_block(self.whole.take_columns(columns))

    def without_drift(self, step: FloatArray) -> FloatArray:
        """Take out what all classes share on free columns, which changes nothing."""
        if self.n_outputs > 1:
            step -= step.mean(0) * self.penalty.free
        return step

    def objective(self, theta: FloatArray) -> float:
        return self.rows.sum(_risk, theta) + self.penalty(theta)

    def evaluate(self, theta: FloatArray) -> Point:
        return self.point(theta, self.rows.map(_score, theta))

    def point(self, theta: FloatArray, scored: Rows) -> Point:
        risk, gradient = scored.sum(_risk_and_gradient)
        return Point(theta, risk + self.penalty(theta), risk, gradient, scored)


def _risk(block: Block, theta: FloatArray) -> float:
    return block.risk.evaluate(block.matrix.dot(theta))[0]


def _score(block: Block, theta: FloatArray) -> Scored:
    return at_scores(block, block.matrix.dot(theta))


def at_scores(block: Block, scores: FloatArray) -> Scored:
    risk, dual = block.risk.evaluate(scores)
    return Scored(block, scores, risk, block.matrix.rdot(dual))


def _risk_and_gradient(scored: Scored) -> tuple[float, FloatArray]:
    return scored.risk, scored.gradient
