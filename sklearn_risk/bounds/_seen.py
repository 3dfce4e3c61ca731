"""Signs that rows called held out are those that a model was fitted on."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from sklearn_risk._data.checks.labels import encode_labels
from sklearn_risk._data.seen_rows import FEW_ROWS, fingerprint_rows, shares_rows
from sklearn_risk._data.wrappers import apply_steps, unwrap
from sklearn_risk._estimator import Estimator
from sklearn_risk._typing import Array, FloatArray, MatrixLike
from sklearn_risk.bounds._fit import Fit, linear_scores_of, read_fit
from sklearn_risk.bounds._training.rows import check_rows, product

# A statistic of fresh rows comes this near its training value, in standard errors,
# about this often.
_COINCIDENCE = 1e-5


def warn_if_seen(
    model: Any, X: MatrixLike, y: Any, *, name: str = "model", stacklevel: int = 2
) -> tuple[str, ...]:
    """Warn if `model` is seen to have been fitted on these rows; return the note.

    `y` is checked already. `stacklevel` counts as if the caller gave the warning.
    """
    if not was_fitted_on(model, X, y):
        return ()
    note = (
        f"These rows are not held out: the {name} was fitted on them, or on many of "
        "them. A bound from its training rows is void, and can be far too low. Give "
        "rows that it has never seen."
    )
    warnings.warn(note, stacklevel=stacklevel + 1)
    return (note,)


def was_fitted_on(model: Any, X: MatrixLike, y: Any) -> bool:
    """Tell whether one of our estimators in `model` knows these rows again."""
    parts = unwrap(model)
    final: Any = parts.final
    if not isinstance(parts.final, Estimator):
        return False
    X = apply_steps(parts.steps, X)
    fingerprint = getattr(final, "_seen_rows", None)
    if fingerprint is not None and shares_rows(fingerprint, X):
        return True
    if hasattr(final, "estimator_"):
        return was_fitted_on(final.estimator_, X, y)
    fit = read_fit(final)
    if fit is None and not hasattr(final, "means_"):
        return False
    X = check_rows(X)
    if X.shape != (y.shape[0], final.n_features_in_):
        return False
    is_labelled = is_classifier(final) and y.ndim == 1
    if is_labelled:
        # Rows of a class of weight zero played no part.
        classes = final.classes_ if fit is None else linear_scores_of(final)[0]
        learnt = set(classes.tolist())
        if not learnt.issuperset(labels := y.tolist()):
            kept = np.array([label in learnt for label in labels])
            X, y = X[kept], y[kept]
    if len(fingerprint_rows(X[:10_000])) <= FEW_ROWS:
        return False
    with np.errstate(all="ignore"):
        if fit is None:
            return is_labelled and _has_same_means(final, X, y)
        return _has_same_objective(final, fit, X, y)


def _has_same_means(discriminant: Any, X: MatrixLike, y: Array) -> bool:
    truth = encode_labels("y", y, discriminant.classes_)
    for k in np.unique(truth):
        rows = X[truth == k]
        error = rows.mean(axis=0, dtype=np.float64) - discriminant.means_[k]
        if not np.all(np.abs(error) <= 1e-10 * abs(rows).max(axis=0)):
            return False
    return True


def _has_same_objective(model: Any, fit: Fit, X: MatrixLike, y: Any) -> bool:
    if is_classifier(model) and y.ndim == 1:
        classes, coef, intercept = linear_scores_of(model)
        truth = encode_labels("y", y, classes)
        weights = fit.class_factors(classes, truth)
        targets = truth[:, None] == np.arange(len(classes))[-len(coef) :]
        is_joint = fit.is_multinomial(len(classes))
    else:
        coef, intercept = np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)
        targets = (y.toarray() if sparse.issparse(y) else y).reshape(X.shape[0], -1)
        truth, weights = np.zeros(len(targets), dtype=int), np.ones(len(targets))
        is_joint = False
    if targets.shape[1] != len(coef) or not weights.any():
        return False
    scores = np.column_stack([product(X, w) for w in coef]) + intercept
    weights = weights / weights.sum()
    margins = None
    if is_joint:
        losses = fit.class_losses(scores, targets)
    elif is_classifier(model):
        margins = np.where(targets, scores, -scores)
        losses = fit.loss(margins.ravel()).reshape(margins.shape).sum(axis=1)
    else:
        losses = fit.residual_losses(targets.astype(np.float64) - scores).sum(axis=1)
    penalty = fit.penalty(coef) if is_joint else sum(map(fit.penalty, coef))
    error = abs(weights @ losses + penalty - model.objective_)
    if error < _COINCIDENCE * _standard_error(losses, weights, truth):
        return True
    # Rows beyond a hard margin lose nothing, but only training rows lie right on it.
    is_on_margin = margins is not None and abs(margins.min() - 1) < _COINCIDENCE
    return bool(is_on_margin and error <= 1e-9 * model.objective_)


def _standard_error(losses: FloatArray, weights: FloatArray, truth: Array) -> float:
    """Return that of the mean loss, given the class counts, which a split may fix."""
    means = np.bincount(truth, losses)[truth] / np.bincount(truth)[truth]
    spread = float(np.linalg.norm(weights * (losses - means)))
    # What a constant model's losses differ by is rounding.
    return spread if spread > 1e-9 * np.linalg.norm(weights * losses) else 0.0
