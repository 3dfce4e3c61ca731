"""What becomes of weights and groups inside an estimator, and what is frozen there."""

from numbers import Integral
from typing import Any

from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

_SEARCHES = (GridSearchCV, RandomizedSearchCV)


def routing_enabled() -> bool:
    """Tell whether scikit-learn's metadata routing is on."""
    return get_config()["enable_metadata_routing"]


def training_weights(estimator: Any, params: dict[str, Any]) -> Any:
    """Return the entry of `fit`'s `params` that weights the classifier at the end."""
    prefix = ""
    while True:
        if isinstance(estimator, Pipeline):
            name, estimator = estimator.steps[-1]
            prefix += f"{name}__"
        elif isinstance(estimator, _SEARCHES):
            estimator = estimator.estimator
        elif hasattr(estimator, "_wrapped"):
            estimator = estimator._wrapped()
        else:
            break
    if not routing_enabled():
        return params.get(f"{prefix}sample_weight")
    request = get_routing_for_object(estimator)
    if isinstance(request, MetadataRequest):
        alias = request.fit.requests.get("sample_weight")
        if alias is not True:
            return params.get(alias)
    return params.get("sample_weight")


def group_parameters(estimator: Any) -> list[str]:
    """Return the names under which `fit` hands groups to whatever splits by them."""
    # Not a subclass, whose steps may resample the rows.
    if type(estimator) is Pipeline:
        steps = estimator.steps
        return [f"{name}__{p}" for name, step in steps for p in group_parameters(step)]
    if isinstance(estimator, FrozenEstimator):
        return []
    if hasattr(estimator, "_wrapped") and getattr(estimator, "holdout", None) is None:
        return group_parameters(estimator._wrapped())
    needs_groups = has_fit_parameter(estimator, "groups")
    cv = getattr(estimator, "cv", None)
    if not (cv is None or isinstance(cv, Integral)):
        takes_groups = needs_groups or isinstance(estimator, _SEARCHES)
        needs_groups = may_use_groups(cv) if takes_groups else _requests_groups(cv)
    return ["groups"] if needs_groups else []


def may_use_groups(splitter: Any) -> bool:
    """Tell whether a splitter may read groups. Only scikit-learn's own always say."""
    is_foreign = not type(splitter).__module__.startswith("sklearn.")
    return hasattr(splitter, "split") and (is_foreign or _requests_groups(splitter))


def _requests_groups(splitter: Any) -> bool:
    return bool(get_routing_for_object(splitter).consumes("split", ["groups"]))


def frozen_parts(value: Any) -> list[Any]:
    """Return the fitted estimators that a clone of `value` would keep as they are."""
    if isinstance(value, FrozenEstimator):
        return [value.estimator]
    if hasattr(value, "get_params") and not isinstance(value, type):
        value = value.get_params(deep=False)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [part for item in value for part in frozen_parts(item)]
    return []
