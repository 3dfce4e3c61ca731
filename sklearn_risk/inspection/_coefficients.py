"""The table of a linear model's coefficients, in raw units, with standard errors."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse, stats
from sklearn.base import is_classifier
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from sklearn_risk._data.checks.groups import number_groups
from sklearn_risk._data.checks.labels import (
    check_labels,
    describe_labels,
    encode_labels,
)
from sklearn_risk._data.checks.parameters import check_choice, check_probability
from sklearn_risk._data.checks.reals import as_reals
from sklearn_risk._data.checks.weights import check_sample_weight
from sklearn_risk._data.dask.detection import refuse_dask
from sklearn_risk._data.wrappers import Unwrapped, apply_steps, unwrap
from sklearn_risk._typing import Array, FloatArray, MatrixLike
from sklearn_risk.bounds._fit import Fit, linear_scores_of, read_fit
from sklearn_risk.bounds._training.rows import check_rows
from sklearn_risk.inspection._covariance import (
    Design,
    Risk,
    inverse_hessian,
    refuse_redundant,
)
from sklearn_risk.inspection._features import feature_names, last_scaling
from sklearn_risk.inspection._table import CoefficientTable
from sklearn_risk.losses import Hinge, Logistic, Loss, Squared

_SAME_OBJECTIVE = 1e-6
_FEW_GROUPS = 30
# In standard errors, how far from the minimiser a fit may stop without a warning.
_NEAR_ENOUGH = 0.5
_NO_MINIMISER = (
    "The loss has no single minimiser on these rows, as when some features separate "
    "the classes, so standard errors do not exist. Drop or merge such features, or "
    "give more rows, and refit."
)


def coefficient_table(
    model: Any,
    X: MatrixLike,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    covariance: str = "auto",
    level: float = 0.95,
) -> CoefficientTable:
    """Tabulate a linear model's coefficients, with standard errors and intervals.

    Names come through a pipeline, and affine scalers just before the model are undone,
    so that the coefficients are in raw units. Standard errors need an unpenalised,
    unconstrained fit of a smooth loss; any other gets names and coefficients alone,
    and the table says why. Read more in :doc:`/coefficients`.

    Parameters
    ----------
    model : fitted linear model
        Binary or single-target. It may be a pipeline or a search that ends in one.
    X : array-like of shape (n_samples, ...)
        Its training rows, in any form that it takes.
    y : array-like of shape (n_samples,)
        Their targets.
    sample_weight : array-like of shape (n_samples,), default=None
        The weights that it was fitted with. A weight of k counts as k rows.
    groups : array-like of shape (n_samples,), default=None
        A label shared by rows that depend on each other. The standard errors are then
        robust, and clustered by it.
    covariance : {"auto", "model", "robust"}, default="auto"
        "model" trusts the logistic model or, for the squared loss, errors of equal
        variance. "robust" is the sandwich, for any smooth loss. "auto" is "model" for
        those two losses, unless there are `groups` or class weights.
    level : float, default=0.95
        The confidence level of each interval, in (0, 1).

    Returns
    -------
    CoefficientTable
        The intercept, and then a row for each feature.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_risk import Standardizer, SurrogateClassifier
    >>> from sklearn_risk.inspection import coefficient_table
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> X = X[["mean radius", "mean texture"]]
    >>> model = make_pipeline(Standardizer(), SurrogateClassifier(penalty=None))
    >>> print(coefficient_table(model.fit(X, y), X, y))
    Coefficients, with model-based standard errors and 95% intervals.
                    Coef.  Std. error    Lower    Upper  p-value  Odds ratio
    intercept       19.85       1.774    16.37    23.33  <0.0001   4.173e+08
    mean radius    -1.057      0.1015   -1.256  -0.8582  <0.0001      0.3475
    mean texture  -0.2181     0.03707  -0.2908  -0.1455  <0.0001       0.804
    ...
    """
    check_choice("covariance", covariance, ("auto", "model", "robust"))
    level = check_probability("level", level)
    refuse_dask("coefficient_table", X=X, y=y, sample_weight=sample_weight)
    parts = unwrap(model)
    classes, coef, intercept = _single_score(parts.final)
    fit = read_fit(parts.final)
    multiplier, offset = last_scaling(parts.steps, len(coef))
    # A centring scaler gives an intercept in raw units to a model that has none.
    is_shown = (fit.fit_intercept if fit else True) or bool(offset.any())
    shown = slice(0 if is_shown else 1, None)
    names = feature_names(parts, X, len(coef))
    notes = []
    if classes is not None:
        negative, positive = classes.tolist()
        notes.append(f"A positive coefficient favours {positive!r} over {negative!r}.")
    if offset.any() or np.any(multiplier != 1):
        notes.append("The scaling is undone: coefficients are per unit of raw feature.")
    table = CoefficientTable(
        names=np.array(["intercept", *names], dtype=object)[shown],
        coef=np.append(intercept + coef @ offset, coef * multiplier)[shown],
        level=level,
        is_log_odds=fit is not None and type(fit.loss) is Logistic,
        notes=tuple(notes),
    )
    if (reason := _why_no_errors(parts.final, fit)) or fit is None:
        return replace(table, notes=(*notes, reason))

    X, risk, counts, group_of = _sample(
        parts, fit, X, y, sample_weight, groups, classes
    )
    kind = _kind(covariance, risk, counts, grouped=groups is not None)
    scores = X @ coef + intercept
    _check_training_rows(parts.final.objective_, risk, scores)
    design = Design.of(X, risk.weights, fit.fit_intercept)
    n_spare = _degrees_of_freedom(counts, design)
    refuse_redundant(design, risk.weights, names)
    if (found := inverse_hessian(design, risk, scores)) is None:
        return replace(table, notes=(*notes, _NO_MINIMISER, *_suspects(X, risk, names)))
    inverse, step = found
    matrix = _covariance(kind, design, risk, scores, inverse, counts, group_of, n_spare)
    to_raw = _to_raw_units(design, multiplier, offset)[shown]
    # Scaled first, as the variances themselves may leave the range of a float.
    size = np.abs(to_raw).max(axis=1)
    to_raw /= np.where(size > 0, size, 1)[:, None]
    spread = np.sqrt(np.maximum(np.sum(to_raw @ matrix * to_raw, axis=1), 0))
    rounding = 1e-12 * np.abs(risk.targets).max()
    if np.any(np.abs(to_raw @ step) > _NEAR_ENOUGH * spread + rounding):
        warnings.warn(
            f"The fit stopped more than {_NEAR_ENOUGH} standard errors short of the "
            "minimiser. Refit with a smaller tol, such as 1e-10, or a larger max_iter.",
            stacklevel=2,
        )
    notes += _note_on_curvature(risk, scores, counts, len(step))
    std_error = spread * size
    is_exact = kind == "model" and type(fit.loss) is not Logistic
    law = stats.t(n_spare) if is_exact else stats.norm()
    reach = law.isf((1 - level) / 2) * std_error
    with np.errstate(divide="ignore"):
        ratio = np.abs(table.coef) / np.where(table.coef == 0, 1, std_error)
    return replace(
        table,
        std_error=std_error,
        lower=table.coef - reach,
        upper=table.coef + reach,
        p_value=2 * law.sf(ratio),
        covariance=kind,
        notes=tuple(notes),
    )


def _suspects(X: MatrixLike, risk: Risk, names: Any) -> list[str]:
    """Name the commonest cause of separation, such as a rare category of one class."""
    if not isinstance(risk.fit.loss, Loss):
        return []
    varies = []
    for sign in (-1, 1):
        rows = X[risk.targets == sign]
        differs = rows.max(axis=0) != rows.min(axis=0)
        varies.append(np.ravel(differs.toarray() if sparse.issparse(X) else differs))
    if not len(found := np.array(names, dtype=object)[varies[0] != varies[1]]):
        return []
    return [f"These features vary within one class only: {describe_labels(found)}."]


def _single_score(final: Any) -> tuple[Array | None, FloatArray, float]:
    """Return the two classes, if any, the coefficients and the intercept."""
    name = type(final).__name__
    if hasattr(final, "fit") and not isinstance(final, type):
        check_is_fitted(final)
    if not hasattr(final, "coef_"):
        inner = " Pass its estimator_." if hasattr(final, "estimator_") else ""
        raise TypeError(
            "model must be a fitted linear model, or a pipeline ending in one, and "
            f"{name} has no coef_.{inner}"
        )
    if is_classifier(final):
        classes, coef, intercept = linear_scores_of(final)
        if len(classes) == 2 and len(coef) == 1:
            return classes, coef[0], float(intercept[0])
    elif np.ndim(final.coef_) == 1:
        offset = np.ravel(getattr(final, "intercept_", 0.0))[0]
        return None, np.asarray(final.coef_, dtype=np.float64), float(offset)
    raise ValueError(
        f"coefficient_table needs a binary or single-target model, and {name} has "
        f"coef_ of shape {final.coef_.shape}. Fit one model to each target, as a 1d y, "
        "or to each class against the rest."
    )


def _why_no_errors(final: Any, fit: Fit | None) -> str:
    """Return why the usual standard errors would be wrong; empty if they are right."""
    if fit is None:
        return (
            f"The objective of {type(final).__name__} is not known here. For standard "
            "errors, refit as SurrogateClassifier or RegularizedRegressor, with "
            "penalty=None."
        )
    faults, remedies = [], []
    if fit.is_penalised:
        faults.append("is penalised, which biases the coefficients towards zero")
        remedies.append("with penalty=None")
    for name in fit.unknown:
        faults.append(f"is constrained by {name}")
        remedies.append(f"without {name}")
    is_margin = isinstance(fit.loss, Loss)
    if isinstance(fit.loss, Hinge) or not (
        is_margin or fit.loss in ("squared", "huber")
    ):
        faults.append("has a kinked loss, with no curvature to measure")
        remedies.append(f"with loss={'logistic' if is_margin else 'huber'!r}")
    if not faults:
        return ""
    return (
        f"The fit {', and '.join(faults)}, so the usual standard errors would be "
        f"wrong. To get them, refit {' and '.join(remedies)}."
    )


def _sample(
    parts: Unwrapped,
    fit: Fit,
    X: MatrixLike,
    y: Any,
    sample_weight: Any,
    groups: Any,
    classes: Array | None,
) -> tuple[MatrixLike, Risk, FloatArray, Array]:
    """Return the features, risk, counts and groups of the rows that have weight."""
    X, y = apply_steps(parts.steps, X), check_labels("y", y)
    parts.final.predict(X)  # checks the number and names of the features
    X = check_rows(X)
    check_consistent_length(X, y)
    weights = counts = check_sample_weight(sample_weight, len(y))
    if classes is None:
        targets = as_reals(y, "y must hold real numbers")
    else:
        is_negative, is_positive = (y.astype(object) == c for c in classes.tolist())
        if not (is_negative.any() and is_positive.any()):
            encode_labels("y", y, classes)
        targets = np.where(is_positive, 1.0, -1.0)
        counts = counts * (is_negative | is_positive)
        weights = counts * fit.class_factors(classes, is_positive.astype(int), counts)
    group_of = number_groups(groups, len(y))
    if not weights.any():
        raise ValueError("No row has weight; give the weights that the model had.")
    kept = slice(None) if weights.all() else np.flatnonzero(weights)
    group_of = np.unique(group_of[kept], return_inverse=True)[1]
    return X[kept], Risk(fit, targets[kept], weights[kept]), counts[kept], group_of


def _kind(covariance: str, risk: Risk, counts: FloatArray, *, grouped: bool) -> str:
    loss, factors = risk.fit.loss, risk.weights / counts
    obstacles = {
        "the logistic or squared loss": not (
            type(loss) in (Logistic, Squared) or loss == "squared"
        ),
        "independent rows, and groups were given": grouped,
        "a fit without class_weight": not np.allclose(factors / factors[0], 1),
    }
    unmet = [need for need, is_unmet in obstacles.items() if is_unmet]
    if covariance == "model" and unmet:
        raise ValueError(
            f"covariance='model' needs {unmet[0]}. Use covariance='robust'."
        )
    if covariance == "robust" or unmet:
        return "clustered" if grouped else "robust"
    return "model"


def _check_training_rows(objective: float, risk: Risk, scores: FloatArray) -> None:
    found = risk.mean(scores)
    # Moving every score by its last digits changes the risk this much.
    rounding = abs(risk.mean(scores + 1e-13 * np.abs(scores).max()) - found)
    if (
        not abs(found - objective)
        <= _SAME_OBJECTIVE * objective + 10 * rounding + 1e-20
    ):
        raise ValueError(
            "Standard errors need the model's training rows and sample_weight, and "
            f"these are not they: their objective is {found:.6g}, and the model's was "
            f"{objective:.6g}. If a step, such as TargetEncoder, gives other features "
            "in fit than later, pass the linear model and the features that it got."
        )


def _note_on_curvature(
    risk: Risk, scores: FloatArray, counts: FloatArray, n_terms: int
) -> list[str]:
    """Say so if the loss is nearly kinked: curved at few rows but those it pins."""
    n_curved = counts @ (risk.derivatives(scores)[1] > 0)
    if n_curved >= min(10 * n_terms, counts.sum() / 2):
        return []
    note = (
        f"Only {n_curved:,.0f} rows lie where the loss is curved, for {n_terms:,} "
        "coefficients, so the standard errors tend to be too small. Refit with "
        f"{'a larger epsilon' if risk.fit.loss == 'huber' else 'the logistic loss'}."
    )
    if n_curved < 2 * n_terms:
        warnings.warn(note, stacklevel=3)
    return [note]


def _degrees_of_freedom(counts: FloatArray, design: Design) -> float:
    n_terms = design.columns.shape[1]
    if counts.sum() <= n_terms:
        raise ValueError(
            f"Standard errors of {n_terms:,} coefficients need more rows than that, "
            f"and there are {counts.sum():,.6g}, counting a sample_weight of k as k "
            "rows. Give more rows or fewer features, or weights that are counts."
        )
    return float(counts.sum() - n_terms)


def _covariance(
    kind: str,
    design: Design,
    risk: Risk,
    scores: FloatArray,
    inverse: FloatArray,
    counts: FloatArray,
    group_of: Array,
    n_spare: float,
) -> FloatArray:
    """Return that of the coefficients of the design's columns."""
    slopes, curvatures = risk.derivatives(scores)
    pulls = risk.weights * slopes
    if kind == "model":
        if type(risk.fit.loss) is Logistic:
            dispersion = 1 / np.log(2)  # the loss is the log-likelihood in bits
        else:
            dispersion = counts @ slopes**2 / curvatures[0] / n_spare
        return dispersion * inverse * risk.weights[0] / counts[0]
    if kind == "robust":
        return inverse @ design.gram(pulls * (pulls / counts)) @ inverse
    n_groups = group_of.max() + 1
    if n_groups < 2:
        raise ValueError("groups must hold at least two groups; got one.")
    if n_groups < _FEW_GROUPS:
        warnings.warn(
            f"There are only {n_groups} groups. With fewer than about {_FEW_GROUPS}, "
            "clustered standard errors tend to be too small.",
            stacklevel=3,
        )
    correction = n_groups / (n_groups - 1) * (counts.sum() - 1) / n_spare
    return correction * inverse @ design.clustered_gram(pulls, group_of) @ inverse


def _to_raw_units(
    design: Design, multiplier: FloatArray, offset: FloatArray
) -> FloatArray:
    """Return the map from the design's coefficients to raw ones, intercept first."""
    to_raw = np.diag(np.append(1.0, multiplier / design.unit))
    to_raw[0, 1:] = (offset - design.centre) / design.unit
    return to_raw if design.has_intercept else to_raw[:, 1:]
