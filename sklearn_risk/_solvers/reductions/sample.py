"""A start from a sample of the rows, for a cold fit to very many of them."""

from sklearn_risk._solvers.methods.base import Method, Solve
from sklearn_risk._solvers.problem.block import Block, join_blocks
from sklearn_risk._solvers.problem.problem import Problem
from sklearn_risk._solvers.proof.progress import Progress, Start

_MOST_ENTRIES = 2**22
# A ridge worth so many rows stops rare features from fitting the sample.
_PRIOR_ROWS = 2
# A sample's own error is larger than this share of the objective.
_ROUGH = 0.01


def least_sample(problem: Problem) -> int:
    """Return the number of rows from which a sample's solution is a good start."""
    return max(30 * problem.layout.n_columns, 1000)


def sampled(problem: Problem) -> Problem | None:
    """Return the problem on a sample of the rows, if that is far smaller."""
    n_rows, most = problem.layout.n_rows, _MOST_ENTRIES / problem.layout.n_columns
    n_samples = max(least_sample(problem), min(n_rows / 20, most))
    if n_rows < 5 * n_samples or (n_samples > most and not problem.rows.in_memory):
        return None
    samples = problem.rows.map(Block.sample, n_samples / n_rows).collect()
    return problem.on_block(join_blocks(samples))


def _applies(problem: Problem) -> bool:
    kind = problem.kind
    return kind.is_separable and not kind.is_kinked and problem.penalty.has_prox


def _run(progress: Progress, solve: Solve) -> None:
    if (sample := sampled(problem := progress.problem)) is None:
        return
    ridge = _PRIOR_ROWS / sample.layout.n_rows * problem.layout.variance
    sample = sample.with_penalty(problem.penalty.with_ridge(ridge))
    solve(inner := progress.on(sample, progress.theta, _ROUGH, Start))
    progress.offer_point(problem.evaluate(inner.theta))


SAMPLED_START = Method("start from a sample", _applies, _run)
