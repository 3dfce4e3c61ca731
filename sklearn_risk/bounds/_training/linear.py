"""A fitted model read as a halfspace over features that do not depend on the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils import check_consistent_length

from sklearn_risk._data.checks.labels import encode_labels
from sklearn_risk._data.wrappers import (
    Unwrapped,
    apply_steps,
    parameters_at_fit,
    unwrap,
)
from sklearn_risk._typing import Array, FloatArray, MatrixLike
from sklearn_risk.bounds._fit import linear_scores_of
from sklearn_risk.bounds._training.rows import check_rows, product
from sklearn_risk.bounds._training.steps import (
    absorbs_scaling,
    affine_form,
    is_fixed_map,
)
from sklearn_risk.bounds._wording import USE_HOLDOUT

# Two computations of one value agree this well, even in single precision.
_ROUNDING = 1e-4


@dataclass(frozen=True)
class LinearRule:
    """The rule `features @ coef + intercept > 0`, and how it fares on some rows.

    `features` are the rows after the fixed maps and before any fitted scaler. For
    the method "vc", which needs only their number, they are those the model reads.
    """

    parts: Unwrapped
    features: MatrixLike
    signs: FloatArray
    coef: FloatArray
    intercept: float
    margins: FloatArray
    error: float
    is_half_precision: bool


def read_linear_rule(model: Any, X: MatrixLike, y: Array, method: str) -> LinearRule:
    """Return the halfspace that `model` is, or refuse what would void `method`."""
    parts = unwrap(model)
    classes, coef, intercept = _coefficients(parts.final, method)
    fixed, fitted = _split_steps(parts.steps, method)
    mapped = _apply_row_by_row(fixed, X)
    scaled = apply_steps(fitted, mapped)
    features = check_rows(scaled)
    check_consistent_length(features, y)

    positive = encode_labels("y", y, classes) == 1
    flagged = np.asarray(parts.final.predict(scaled)) == classes[1]
    scores = product(features, coef) + intercept
    _check_follows_scores(parts.final, flagged, scores, features, coef, method)

    if fitted and method != "vc":
        features = check_rows(mapped)
        for multiplier, offset in filter(None, map(affine_form, reversed(fitted))):
            intercept += float(coef @ offset)
            coef = coef * multiplier
    signs = np.where(positive, 1.0, -1.0)
    return LinearRule(
        parts=parts,
        features=features,
        signs=signs,
        coef=coef,
        intercept=intercept,
        margins=signs * scores,
        error=float(np.mean(flagged != positive)),
        is_half_precision=getattr(scaled, "dtype", None) == np.float16,
    )


def count_searched(parts: Unwrapped, method: str) -> int:
    """Return how many of the searches' candidates `method` must pay for."""
    count = 1
    for search in parts.searches:
        results = getattr(search, "cv_results_", getattr(search, "results_", {}))
        candidates = results.get("params", [])
        if (
            method != "stability"
            and candidates
            and _tunes_only(parts.final, search.best_estimator_, candidates)
        ):
            continue  # the bound holds for all halfspaces over these features at once
        if not candidates or not (
            hasattr(search, "param_grid")
            or type(search).__module__.startswith("sklearn.")
        ):
            raise ValueError(
                f"method={method!r} needs the candidates to be fixed before the rows "
                f"are seen, and {type(search).__name__} may choose them as it goes. "
                f"Use GridSearchCV. {USE_HOLDOUT}"
            )
        count *= len(candidates)
    return count


def _tunes_only(final: Any, searched: Any, candidates: list[dict[str, Any]]) -> bool:
    if isinstance(searched, Pipeline) and searched.steps[-1][1] is final:
        prefix = f"{searched.steps[-1][0]}__"
        return all(name.startswith(prefix) for params in candidates for name in params)
    return searched is final


def _coefficients(final: Any, method: str) -> tuple[Array, FloatArray, float]:
    name = type(final).__name__
    if not (hasattr(final, "coef_") and hasattr(final, "classes_")):
        raise ValueError(
            f"method={method!r} needs a linear classifier, or a pipeline ending in "
            f"one, and {name} has no coef_ and classes_. {USE_HOLDOUT}"
        )
    classes, coef, intercept = linear_scores_of(final)
    if len(classes) != 2 or len(coef) != 1:
        raise ValueError(
            f"Only binary classification is supported by method={method!r}: it needs "
            f"one linear score for two classes, and {name} has {len(coef)} for "
            f"{len(classes)} class(es). {USE_HOLDOUT}"
        )
    return classes, coef[0], float(intercept[0])


def _split_steps(steps: tuple[Any, ...], method: str) -> tuple[list[Any], list[Any]]:
    """Return the leading fixed maps, and the rest, which `method` can undo."""
    fixed: list[Any] = []
    fitted: list[Any] = []
    may_expand = method == "vc"
    for step in steps:
        name = type(step).__name__
        if affine_form(step) is not None:
            if method == "stability":
                raise ValueError(
                    f"method='stability' is void after the fitted step {name}: one "
                    "row can move its scaling, and so every other row. Remove it, or "
                    f"scale by fixed numbers or by UnitNormalizer. {USE_HOLDOUT}"
                )
            fitted.append(step)
        elif not is_fixed_map(step):
            clips = getattr(parameters_at_fit(step), "clip", False)
            clipped = " with clip=True" if clips else ""
            raise ValueError(
                f"method={method!r} is void after the fitted step {name}{clipped}, "
                "which has learnt from the rows and is not an affine scaler that can "
                f"be undone. {USE_HOLDOUT}"
            )
        elif not fitted:
            fixed.append(step)
        elif may_expand and absorbs_scaling(step):
            fitted.append(step)
            may_expand = False
        else:
            raise ValueError(
                f"method={method!r} is void when {name} follows the fitted step "
                f"{type(fitted[0]).__name__}: together they are a nonlinear map "
                f"learnt from the rows. Put {name} first. {USE_HOLDOUT}"
            )
    return fixed, fitted


def _apply_row_by_row(steps: list[Any], X: MatrixLike) -> MatrixLike:
    """Apply stateless steps, refusing those whose output depends on the batch."""
    if not steps:
        return X
    mapped = apply_steps(steps, X)
    whole = check_rows(mapped)
    half = (whole.shape[0] + 1) // 2
    alone = check_rows(
        apply_steps(steps, (X.tocsr() if sparse.issparse(X) else X)[:half])
    )
    whole = whole[:half]
    if alone.shape != whole.shape or (
        abs(alone - whole).max() > _ROUNDING * abs(whole).max()
    ):
        names = ", ".join(type(step).__name__ for step in steps)
        raise ValueError(
            f"The stateless steps ({names}) are not a fixed map: what they make of a "
            "row changes with the other rows, or at random. Make them act row by row."
        )
    return mapped


def _check_follows_scores(
    final: Any,
    flagged: Array,
    scores: FloatArray,
    features: MatrixLike,
    coef: FloatArray,
    method: str,
) -> None:
    differs = np.flatnonzero(flagged != (scores > 0))
    if not differs.size:
        return
    rounding = _ROUNDING * (abs(features[differs]) @ np.abs(coef))
    if (np.abs(scores[differs]) > rounding).any():
        raise ValueError(
            f"method={method!r} needs a linear rule, and the predictions of "
            f"{type(final).__name__} are not the sign of X @ coef_ + intercept_. "
            f"{USE_HOLDOUT}"
        )
