"""Scoring each row as if it had been left out, without a fit for each."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import linalg, sparse

from sklearn_risk._data.checks.memory import check_memory
from sklearn_risk._solvers.api import numerics
from sklearn_risk._typing import Array, FloatArray
from sklearn_risk.linear._callbacks import Step
from sklearn_risk.linear._cv.folds import Validation, summary, until_stopped
from sklearn_risk.linear._inputs import Data
from sklearn_risk.linear._responses import ResponseData
from sklearn_risk.linear._training import Model, Training

_EPS = np.finfo(np.float64).eps
_LARGEST_ENTRY = 1e30
# The rows' scores as fitted, and as if left out, with a column for each target.
_Scores = Iterator[tuple[FloatArray, FloatArray]]


def leave_one_out(
    data: Data, training: Training, alphas: FloatArray, step: Step
) -> Validation:
    """Return the risks: exact for ridge regression, and otherwise approximate."""
    assert training.has_weight is not None
    rows, losses = data.losses(training, np.flatnonzero(training.has_weight))
    weights, shape = data.sample_weights(rows), training.settings.shape
    models: list[Model] = []
    is_l2 = shape.is_elastic_net and not shape.l1_ratio and shape.bounds is None
    scores = None
    if isinstance(data, ResponseData) and data.loss.name == "squared" and is_l2:
        with numerics(training.n_entries):
            scores = _ridge_scores(data, training, rows, alphas)
    if scores is None:
        scores = _newton_scores(training, alphas, step, models)
    summaries = (
        (summary(losses(fitted), weights)[0], *summary(losses(left_out), weights))
        for fitted, left_out in scores
    )
    with numerics(training.n_entries):
        table, n_reached = until_stopped(summaries, len(alphas), step)
    train, risks, spread, error = table
    results = {
        "mean_test_score": -risks,
        "std_test_score": spread,
        "mean_train_score": -train,
        "std_train_score": np.zeros(len(alphas)),
    }
    return Validation(results, error, risks, error, models, n_reached)


def _newton_scores(
    training: Training, alphas: FloatArray, step: Step, models: list[Model]
) -> _Scores:
    """Take one Newton step from each fit, and add the fit to `models`."""
    for model in training.path(alphas, one_by_one=bool(step)):
        models.append(model.without_coefficients())
        by_target = [
            training.solver.left_out_scores(target, model.alpha, solution)
            for target, solution in zip(training.targets, model.solutions, strict=True)
        ]
        fitted, left_out = np.stack(by_target, axis=-1) + training.y_offset
        yield fitted, left_out


def _ridge_scores(
    data: Data, training: Training, rows: Array, alphas: FloatArray
) -> _Scores | None:
    """Use one SVD for all alphas, and so give each row a penalty of its own.

    Return None where rounding, or a row that free columns fit alone, defeats that.
    """
    settings, shares = training.settings, data.shares(rows)
    roots, X, y = np.sqrt(shares)[:, None], data.X[rows], data.y[rows]
    if not max(X.max(), -X.min()) < _LARGEST_ENTRY:
        return None
    free, penalised, precision = _dense_columns(X, settings.shape.factors)
    if settings.fit_intercept:
        free, penalised = (part - part[0] for part in (free, penalised))
        free = np.column_stack([free, np.ones(len(rows))])
    free *= roots
    lengths = np.linalg.norm(free, axis=0)
    Q = linalg.orth(free[:, lengths > 0] / lengths[lengths > 0]) if free.any() else free

    def unexplained(values: FloatArray) -> FloatArray:
        return roots * values - Q @ (Q.T @ (roots * values))

    penalised = unexplained(penalised)
    U, singular, _ = linalg.svd(penalised, full_matrices=False)
    noise, unfitted = precision * singular[0], 1 - (Q**2).sum(1)
    # What is lost in the noise must be what the weakest penalty would suppress.
    squares = (penalised**2).sum(0)
    scales = alphas if alphas.all() else np.append(alphas, squares)
    if (
        noise**2 > 1e-4 * scales[scales > 0].min(initial=np.inf)
        or unfitted.min() < 1e-9
    ):
        return None
    rank = np.count_nonzero(singular > noise)
    U, variances = U[:, :rank], singular[:rank] ** 2
    targets = unexplained(y - training.y_offset)
    components = U.T @ targets
    # What no alpha fits, and 1 minus the leverage at alpha 0.
    rest, slack = targets - U @ components, unfitted - (U**2).sum(1)
    rest[slack < 1e-12], slack[slack < 1e-12] = 0, 0
    # Without a row the others' weights grow, which is to weaken the penalty.
    others = 1 - (shares[:, None] if np.ptp(shares) else shares[0])

    def scores(alpha: float) -> tuple[FloatArray, FloatArray]:
        fitted = rest + U @ (components * (alpha / (variances + alpha))[:, None])
        own = max(alpha, 1e-30 * singular[0] ** 2) * others
        kept = U * (own / (variances + own))
        room = slack + np.einsum("ij,ij->i", kept, U)
        left_out = (rest + kept @ components) / np.maximum(room, 1e-300)[:, None]
        return y - fitted / roots, y - left_out / roots

    return map(scores, alphas)


def _dense_columns(X: Any, factors: FloatArray) -> tuple[FloatArray, FloatArray, float]:
    """Return the free columns, and some that ridge treats as it does the rest.

    The last is the rounding in their singular values, as a share of the largest.
    """
    (n, d), is_free = X.shape, factors == 0
    check_memory(
        5 * n * (min(n, d) + int(is_free.sum()) if sparse.issparse(X) else d),
        f"Exact leave-one-out on {n:,} rows of {d:,} features",
        "Use k-fold, such as cv=5.",
    )
    free, scale = X[:, is_free].astype(np.float64), factors[~is_free] ** -0.5
    if not sparse.issparse(X):
        return free, X[:, ~is_free] * scale, _EPS * max(n, d)
    penalised = X[:, ~is_free] @ sparse.diags_array(scale)
    if n >= d:
        return free.toarray(), penalised.toarray(), _EPS * n
    values, vectors = linalg.eigh((penalised @ penalised.T).toarray())
    return free.toarray(), vectors * np.sqrt(values.clip(0)), (_EPS * n) ** 0.5
