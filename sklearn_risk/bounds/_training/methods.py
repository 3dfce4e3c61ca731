"""Certificates for a linear model from the rows that it was trained on."""

from typing import Any

from sklearn_risk._typing import Array, MatrixLike
from sklearn_risk.bounds._certificate import Certificate
from sklearn_risk.bounds._formulas import halfspace_bound
from sklearn_risk.bounds._training.linear import count_searched, read_linear_rule
from sklearn_risk.bounds._training.margins import pac_bayes_bound, rademacher_bound
from sklearn_risk.bounds._training.stability import (
    stable_fit_bound,
    stable_problem,
    verified_radius,
)
from sklearn_risk.bounds._wording import (
    INDEPENDENT_ROWS,
    NATURAL_CLASS_SHARES,
    no_better_than_guessing,
)

_WIDER_MARGINS = (
    "more rows, or classes that a wide margin separates in features centred and scaled "
    "by fixed numbers (a fitted scaler is undone)"
)
_REMEDIES = {
    "vc": "many more rows than features, a few hundred times as many",
    "rademacher": _WIDER_MARGINS,
    "pac_bayes": _WIDER_MARGINS,
    "stability": "more rows or a larger alpha",
}
TRAINING_METHODS = tuple(_REMEDIES)


def certify_on_training_rows(
    model: Any,
    X: MatrixLike,
    y: Array,
    *,
    method: str,
    delta: float,
    radius: float | None,
    n_candidates: int,
) -> Certificate:
    """Bound the error of a binary linear model by one of `TRAINING_METHODS`."""
    rule = read_linear_rule(model, X, y, method)
    n_candidates *= count_searched(rule.parts, method)
    assumptions = [
        INDEPENDENT_ROWS,
        NATURAL_CLASS_SHARES,
        "The features were selected, scaled and built without a look at these rows, "
        "except by the fitted steps inside the model. A stateless step, such as a "
        "FunctionTransformer, must hold nothing learnt from these rows.",
        "This method and delta were chosen before any bound was seen.",
    ]
    if method == "vc":
        upper = halfspace_bound(
            rule.error, len(y), n_features=len(rule.coef), delta=delta / n_candidates
        )
    elif method == "rademacher":
        upper = rademacher_bound(rule, delta / n_candidates)
    elif method == "pac_bayes":
        upper = pac_bayes_bound(rule, delta / n_candidates)
    else:
        problem = stable_problem(rule.parts.final)
        n_candidates *= problem.n_candidates
        limit, on_trust = verified_radius(rule, radius)
        upper = stable_fit_bound(rule, problem, limit, delta / n_candidates)
        assumptions.append(
            "The loss, the penalty and alpha, or the candidates for them, were fixed "
            "before the rows were seen."
        )
        if on_trust:
            assumptions.append(
                "No row that can ever reach the linear model has a norm above "
                f"{radius:g}, and that was known before these rows were seen."
            )
    if n_candidates > 1:
        assumptions.append(
            f"The model is one of at most {n_candidates:,} candidates, listed before "
            "the rows were seen."
        )

    notes = []
    if 0.5 <= upper < 1:
        notes.append(no_better_than_guessing(2))
    if upper >= 0.5:
        notes.append(
            "method='holdout', on rows kept from training, is far tighter. A useful "
            f"bound by this method needs a low training error and {_REMEDIES[method]}."
        )
    return Certificate(
        upper=min(upper, 1.0),
        risk="error",
        empirical_risk=rule.error,
        delta=delta,
        n_samples=len(y),
        method=method,
        assumptions=tuple(assumptions),
        notes=tuple(notes),
    )
