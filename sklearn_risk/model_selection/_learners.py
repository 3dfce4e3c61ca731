"""The check of an estimator that is to be fitted several times."""

import warnings
from typing import Any

from sklearn.base import BaseEstimator, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags


def check_learner(name: str, learner: Any) -> None:
    """Raise unless `learner` is a classifier that can be fitted afresh on features."""
    if not (isinstance(learner, BaseEstimator) and is_classifier(learner)):
        raise TypeError(f"{name} must be a scikit-learn classifier; got {learner!r}.")
    if isinstance(learner, FrozenEstimator):
        raise ValueError(
            f"{name} must be refitted, so it cannot be a FrozenEstimator. Pass the "
            "estimator inside it."
        )
    if get_tags(learner).input_tags.pairwise:
        raise ValueError(
            f"{name} must take features, not precomputed kernels or distances. Let it "
            "compute them itself."
        )


def warn_if_frozen_inside(name: str, learner: Any) -> None:
    """Warn of a part that the folds do not refit, so that it may know their rows."""
    for part, value in learner.get_params().items():
        if isinstance(value, FrozenEstimator):
            warnings.warn(
                f"{name} holds a FrozenEstimator, {part!r}, which no fold refits. If "
                "it was fitted on these rows, the validation rows are not held out, "
                "and their error is too low. Unfreeze it, or use other rows.",
                stacklevel=3,
            )
            return
