"""The estimator that makes the decisions inside pipelines, searches and the like."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from sklearn_risk._estimator import Estimator
from sklearn_risk._typing import MatrixLike


@dataclass(frozen=True)
class Unwrapped:
    """A fitted model as `steps`, then `final`, as chosen by `searches`."""

    steps: tuple[Any, ...]
    final: Any
    searches: tuple[Any, ...]


def unwrap(model: Any) -> Unwrapped:
    """Peel off every wrapper that predicts exactly as the model inside it does."""
    steps: list[Any] = []
    searches = []
    while True:
        if isinstance(model, FrozenEstimator):
            model = model.estimator
        elif isinstance(model, Pipeline):
            for _, step in model.steps[:-1]:
                steps += flatten_steps(step)
            model = model.steps[-1][1]
        elif hasattr(model, "best_estimator_"):
            searches.append(model)
            model = model.best_estimator_
        else:
            return Unwrapped(tuple(steps), model, tuple(searches))


def parameters_at_fit(model: Any) -> Any:
    """Return the object from which to read a parameter of any fitted model."""
    return model._fixed if isinstance(model, Estimator) else model


def flatten_steps(transformer: Any) -> list[Any]:
    """Return the transformers that act, in order, with nested pipelines opened."""
    if transformer is None or isinstance(transformer, str):
        return []
    if isinstance(transformer, FrozenEstimator):
        return flatten_steps(transformer.estimator)
    if isinstance(transformer, Pipeline):
        return [leaf for _, step in transformer.steps for leaf in flatten_steps(step)]
    return [transformer]


def apply_steps(steps: Iterable[Any], X: MatrixLike) -> MatrixLike:
    """Return the rows as fitted `steps` transform them, leaving `X` as it is."""
    for step in steps:
        if getattr(step, "copy", True) is False:
            X = copy.deepcopy(X)
        # Resampling steps have no transform, and act only during fitting.
        if hasattr(step, "transform"):
            X = step.transform(X)
    return X
