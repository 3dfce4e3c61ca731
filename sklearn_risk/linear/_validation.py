"""Scoring a path of classifiers on rows that they have not seen."""

import inspect
import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from sklearn_risk._data.checks.labels import describe_labels, for_scikit_learn
from sklearn_risk._data.checks.parameters import check_integer
from sklearn_risk._data.matrix import as_matrix
from sklearn_risk._solvers.leave_one_out import left_out_scores
from sklearn_risk._solvers.targets import BinaryTarget
from sklearn_risk._solvers.threads import numerics
from sklearn_risk._typing import Array, FloatArray
from sklearn_risk.linear._classes import LabelledData
from sklearn_risk.linear._classifier import SurrogateClassifier
from sklearn_risk.linear._training import Model, Training, in_parallel
from sklearn_risk.metrics._surrogates import row_losses

Scorer = Callable[..., float]


class Validation(NamedTuple):
    """Scores by alpha; greater is better."""

    results: dict[str, Any]
    # Of the mean test score; None if it cannot be had.
    standard_error: FloatArray | None
    models: list[Model]


class _Fold(NamedTuple):
    test: FloatArray
    train: FloatArray
    row_error: FloatArray | None
    models: list[Model]


def make_splits(cv: Any, data: LabelledData, groups: Any) -> list[tuple[Array, Array]]:
    """Return the training and validation rows of each fold; all have weight."""
    n = len(data.codes)
    if groups is not None and np.shape(groups) != (n,):
        raise ValueError(
            f"groups must have one value per row, shape ({n},); got {np.shape(groups)}."
        )
    rows, has_weight = np.arange(n), data.sample_weights(np.arange(n)) > 0
    if cv is None or isinstance(cv, Integral):
        rows = rows[has_weight]
        groups = None if groups is None else np.asarray(groups)[rows]
        splitter = _stratified(cv, data.codes[rows], groups)
        splits = splitter.split(rows, data.codes[rows], groups)
    else:
        y = for_scikit_learn(data.labels[data.codes])
        splits = check_cv(cv, y, classifier=True).split(data.X, y, groups)
    parts = ((rows[train], rows[test]) for train, test in splits)
    return [(train[has_weight[train]], test[has_weight[test]]) for train, test in parts]


def _stratified(cv: Any, codes: Array, groups: Array | None) -> Any:
    most = np.bincount(codes).max() if groups is None else len(np.unique(groups))
    n_folds = int(np.clip(most, 2, 5)) if cv is None else check_integer("cv", cv, 2)
    if n_folds > most:
        unit = "rows of some class" if groups is None else "groups"
        raise ValueError(
            f"cv={cv!r} needs at least {n_folds} {unit}; got {most}. Give more rows or "
            "fewer folds, or set alpha yourself with SurrogateClassifier."
        )
    splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
    return splitter(n_folds)


def cross_validate_path(
    data: LabelledData,
    splits: list[tuple[Array, Array]],
    alphas: FloatArray,
    scorer: Scorer | None,
    n_jobs: int | None,
) -> Validation:
    usable = [
        (train, test) for train, test in splits if _can_be_scored(data, train, test)
    ]
    if not usable:
        raise ValueError(
            f"None of the {len(splits)} folds of cv has two classes to train on and a "
            "row of one of them to validate on. Use more rows, or stratified folds."
        )
    _warn_of_missing_classes(data, splits, len(splits) - len(usable))
    jobs = [
        (data, train, test, alphas, scorer, f", fold {k}/{len(usable)}")
        for k, (train, test) in enumerate(usable, 1)
    ]
    folds = in_parallel(_score_fold, jobs, n_jobs)
    test, train = np.array([(fold.test, fold.train) for fold in folds]).swapaxes(0, 1)
    results = {f"split{k}_test_score": scores for k, scores in enumerate(test)}
    with np.errstate(invalid="ignore", over="ignore"):
        for name, scores in (("test", test), ("train", train)):
            results[f"mean_{name}_score"] = scores.mean(0)
            results[f"std_{name}_score"] = scores.std(0)
    error = folds[0].row_error
    if len(folds) > 1:
        error = results["std_test_score"] / np.sqrt(len(folds) - 1)
    return Validation(results, error, [m for fold in folds for m in fold.models])


def _can_be_scored(data: LabelledData, train: Array, test: Array) -> bool:
    learnt = data.learnable(train)
    return bool(learnt.sum() > 1 and learnt[data.codes[test]].any())


def _warn_of_missing_classes(
    data: LabelledData, splits: list[tuple[Array, Array]], n_skipped: int
) -> None:
    everywhere = np.all([data.learnable(train) for train, _ in splits], axis=0)
    missing = data.learnable(np.arange(len(data.codes))) & ~everywhere
    if missing.any():
        skipped = f" {n_skipped} of {len(splits)} folds could not be scored at all."
        warnings.warn(
            f"The class(es) {describe_labels(data.labels[missing])} are missing from "
            "the training rows of some fold, which therefore cannot predict them and "
            "leaves their rows out of a risk. Merge classes too rare to reach every "
            f"fold.{skipped * bool(n_skipped)}",
            stacklevel=4,
        )


def _score_fold(
    data: LabelledData,
    train: Array,
    test: Array,
    alphas: FloatArray,
    scorer: Scorer | None,
    label: str,
) -> _Fold:
    training = data.training(train).labelled(label)
    models = training.fit(alphas, is_path=True)
    if scorer is not None:
        on_test, on_train = (
            _scores(data, rows, training, models, scorer) for rows in (test, train)
        )
        return _Fold(on_test, on_train, None, models)
    with numerics(training.n_entries):
        risks, _, errors = _risks(data, test, training, models)
        if data.classifier.class_weight is None:
            fitted = np.array([model.risk for model in models])
        else:
            fitted = _risks(data, train, training, models)[0]
    return _Fold(-risks, -fitted, errors, models)


def _risks(
    data: LabelledData, rows: Array, training: Training, models: list[Model]
) -> FloatArray:
    """Return the mean, spread and standard error of the rows' losses, by model."""
    learnt = np.isin(data.labels, training.classes)
    rows = rows[learnt[data.codes[rows]]]
    truth = (np.cumsum(learnt) - 1)[data.codes[rows]]
    matrix, weights = as_matrix(data.X[rows], False), data.sample_weights(rows)
    loss, multi_class = data.classifier.loss, data.classifier.multi_class
    summaries = []
    for model in models:
        scores = matrix.dot(model.coef).T + model.intercept
        scores = scores[:, 0] if training.n_models == 1 else scores
        summaries.append(
            _summary(row_losses(truth, scores, loss, multi_class), weights)
        )
    return np.transpose(summaries)


def _summary(losses: FloatArray, weights: FloatArray) -> tuple[float, float, float]:
    shares = weights / weights.sum()
    mean = float(shares @ losses)
    variance = float(shares @ (losses - mean) ** 2)
    concentration = float(shares @ shares)
    error = variance * concentration / max(1 - concentration, 1e-12)
    return mean, np.sqrt(variance), np.sqrt(error)


def _scores(
    data: LabelledData,
    rows: Array,
    training: Training,
    models: list[Model],
    scorer: Scorer,
) -> FloatArray:
    weights = None
    if data.weights is not None and not _declines_weights(scorer):
        weights = data.weights[rows]
    estimators = [_as_estimator(data, training, model) for model in models]
    X, y = data.X[rows], data.labels[data.codes[rows]]
    try:
        return _apply(scorer, estimators, X, y, weights)
    except ValueError:
        if np.array_equal(np.unique(y), training.classes):
            raise
    # Metrics of probabilities insist on exactly the model's classes. Leave out the
    # rows of other classes, and give each class a row of no weight.
    known = np.flatnonzero(np.isin(y, training.classes))
    filler = np.zeros(len(training.classes), dtype=np.intp)
    kept = np.ones(len(known)) if weights is None else data.sample_weights(rows[known])
    return _apply(
        scorer,
        estimators,
        X[np.append(known, filler)],
        np.append(y[known], training.classes),
        np.append(kept, filler),
    )


def _declines_weights(scorer: Scorer) -> bool:
    """Tell whether routing is on, and the scorer has asked not to be given weights."""
    if not get_config()["enable_metadata_routing"]:
        return False
    request = get_routing_for_object(scorer)
    return (
        isinstance(request, MetadataRequest)
        and request.score.requests.get("sample_weight") is False
    )


def _apply(
    scorer: Scorer, estimators: list[Any], X: Any, y: Array, weights: FloatArray | None
) -> FloatArray:
    options = {} if weights is None else {"sample_weight": weights}
    try:
        inspect.signature(scorer).bind(None, X, y, **options)
    except TypeError as error:
        raise TypeError(
            "scoring must take (estimator, X, y), and sample_weight if there are "
            f"weights; {scorer!r} does not: {error}."
        ) from None
    scores = [scorer(estimator, X, y, **options) for estimator in estimators]
    if not isinstance(scores[0], Real):
        raise TypeError(f"scoring must return one number; got {scores[0]!r}.")
    return np.array(scores, dtype=np.float64)


def _as_estimator(data: LabelledData, training: Training, model: Model) -> Any:
    estimator = SurrogateClassifier(alpha=model.alpha, **data.parameters)
    estimator.n_features_in_ = model.coef.shape[1]
    estimator._store_classifier(model, training)
    return estimator


def approximate_leave_one_out(
    data: LabelledData, training: Training, alphas: FloatArray
) -> Validation:
    (target,) = training.targets
    assert isinstance(target, BinaryTarget) and training.has_weight is not None
    models = training.fit(alphas, is_path=True)
    tasks = {bool(a): training.task(target, bool(a)) for a in (alphas[0], alphas[-1])}
    rows = np.flatnonzero(training.has_weight)
    weights = data.sample_weights(rows)
    signs = np.where(data.labels[data.codes[rows]] == training.classes[1], 1.0, -1.0)
    summaries, fitted = [], []
    with numerics(training.n_entries):
        for model in models:
            problem = tasks[model.alpha > 0].problem(model.alpha)
            assert problem.whole
            theta = model.solutions[0].theta
            losses = target.loss(signs * left_out_scores(problem, theta))
            summaries.append(_summary(losses, weights))
            losses = target.loss(signs * problem.whole.matrix.dot(theta))
            fitted.append(_summary(losses, weights)[0])
    risks, spread, error = np.transpose(summaries)
    results = {
        "mean_test_score": -risks,
        "std_test_score": spread,
        "mean_train_score": -np.array(fitted),
        "std_train_score": np.zeros(len(alphas)),
    }
    return Validation(results, error, models)
