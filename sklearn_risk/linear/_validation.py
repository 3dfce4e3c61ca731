"""Scoring a path of classifiers on rows that they have not seen."""

import warnings
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv

from sklearn_risk._data.checks.labels import describe_labels, for_scikit_learn
from sklearn_risk._data.checks.memory import check_memory
from sklearn_risk._data.checks.parameters import check_integer
from sklearn_risk._data.matrix import as_matrix
from sklearn_risk._solvers.api import (
    BinaryTarget,
    in_parallel,
    numerics,
    stop_if_abandoned,
)
from sklearn_risk._typing import Array, FloatArray
from sklearn_risk.linear._classes import LabelledData
from sklearn_risk.linear._scoring import Judge, Scoring, routed
from sklearn_risk.linear._training import Model, Training
from sklearn_risk.metrics._surrogates import row_losses


class Validation(NamedTuple):
    """Scores by alpha; greater is better."""

    results: dict[str, Any]
    # Of the mean test score; None if it cannot be had.
    standard_error: FloatArray | None
    # The mean validation risk under the model's own loss, and its standard error.
    risk: FloatArray
    risk_error: FloatArray
    # Without their coefficients.
    models: list[Model]


class _Fold(NamedTuple):
    test: FloatArray
    train: FloatArray
    risk: FloatArray
    # The standard error of that risk, from its rows.
    row_error: FloatArray
    models: list[Model]
    has_lost_weights: bool


def make_splits(
    cv: Any, data: LabelledData, given: dict[str, Any], scoring: Scoring | None
) -> list[tuple[Array, Array]]:
    """Return the training and validation rows of each fold.

    Rows of no weight are left out, unless the scorer goes by other weights or none.
    """
    n, groups = len(data.codes), given["groups"]
    if groups is not None and np.shape(groups) != (n,):
        raise ValueError(
            f"groups must have one value per row, shape ({n},); got {np.shape(groups)}."
        )
    rows, counts = np.arange(n), data.sample_weights(np.arange(n)) > 0
    if scoring and scoring.options.get("sample_weight") is not data.weights:
        counts[:] = True
    if cv is None or isinstance(cv, Integral):
        rows = rows[counts]
        groups = None if groups is None else np.asarray(groups)[rows]
        splitter = _stratified(cv, data.codes[rows], groups)
        splits = splitter.split(rows, data.codes[rows], groups)
    else:
        y = for_scikit_learn(data.labels[data.codes])
        options = routed(cv, "split", given)
        splits = check_cv(cv, y, classifier=True).split(
            data.X, y, options.pop("groups", None), **options
        )
    parts = ((rows[train], rows[test]) for train, test in splits)
    return [(train[counts[train]], test[counts[test]]) for train, test in parts]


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


def check_room(training: Training, n_folds: int, n_jobs: int | None) -> None:
    """Raise if the folds that are fitted at once cannot hold their coefficients."""
    at_once = min(effective_n_jobs(n_jobs), n_folds)
    check_memory(
        at_once * training.path_entries,
        f"Cross-validation of {training.n_coefficients:,} coefficients, {at_once} "
        "fold(s) at a time,",
        "Use fewer features or classes" + ", or lower n_jobs" * (at_once > 1) + ".",
    )


def cross_validate_path(
    data: LabelledData,
    splits: list[tuple[Array, Array]],
    alphas: FloatArray,
    scoring: Scoring | None,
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
        (data, train, test, alphas, scoring, f", fold {k}/{len(usable)}")
        for k, (train, test) in enumerate(usable, 1)
    ]
    folds = in_parallel(_score_fold, jobs, n_jobs)
    if scoring and any(fold.has_lost_weights for fold in folds):
        scoring.warn_of_lost_weights()
    test, train = np.array([(fold.test, fold.train) for fold in folds]).swapaxes(0, 1)
    results = {f"split{k}_test_score": scores for k, scores in enumerate(test)}
    with np.errstate(invalid="ignore", over="ignore"):
        for name, scores in (("test", test), ("train", train)):
            results[f"mean_{name}_score"] = scores.mean(0)
            results[f"std_{name}_score"] = scores.std(0)
        risks = np.array([fold.risk for fold in folds])
        risk, risk_error = risks.mean(0), folds[0].row_error
        error = None if scoring else risk_error
        if len(folds) > 1:
            error = results["std_test_score"] / np.sqrt(len(folds) - 1)
            risk_error = risks.std(0) / np.sqrt(len(folds) - 1)
    models = [model for fold in folds for model in fold.models]
    return Validation(results, error, risk, risk_error, models)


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
    scoring: Scoring | None,
    label: str,
) -> _Fold:
    """Score each model of the fold's path as it comes, and keep none."""
    training = data.training(train).labelled(label)
    on_test, on_train = _Risk(data, training, test), None
    judges = []
    if scoring:
        judges = [Judge(scoring, data, training, rows) for rows in (test, train)]
    elif data.classifier.class_weight is not None:
        on_train = _Risk(data, training, train)
    table, models = [], []
    for model in training.path(alphas):
        stop_if_abandoned()
        with numerics(training.n_entries):
            risk, _, error = on_test(model)
            fitted = on_train(model)[0] if on_train else model.risk
        scores = [judge(model) for judge in judges] or [-risk, -fitted]
        table.append((*scores, risk, error))
        models.append(model.without_coefficients())
    tests, trains, risks, errors = np.transpose(table)
    has_lost_weights = any(judge.has_lost_weights for judge in judges)
    return _Fold(tests, trains, risks, errors, models, has_lost_weights)


class _Risk:
    """The mean, spread and standard error of some rows' losses under a fold's model."""

    def __init__(self, data: LabelledData, training: Training, rows: Array) -> None:
        learnt = training.is_learnt
        rows = rows[learnt[data.codes[rows]] & (data.sample_weights(rows) > 0)]
        self.truth = (np.cumsum(learnt) - 1)[data.codes[rows]]
        self.matrix = as_matrix(data.X[rows], False)
        self.weights = data.sample_weights(rows)
        self.loss, self.multi_class = data.classifier.loss, data.classifier.multi_class

    def __call__(self, model: Model) -> tuple[float, float, float]:
        if not len(self.truth):
            return 0.0, 0.0, 0.0
        scores = self.matrix.dot(model.coef).T + model.intercept
        scores = scores[:, 0] if len(model.coef) == 1 else scores
        losses = row_losses(self.truth, scores, self.loss, self.multi_class)
        return _summary(losses, self.weights)


def _summary(losses: FloatArray, weights: FloatArray) -> tuple[float, float, float]:
    shares = weights / weights.sum()
    mean = float(shares @ losses)
    variance = float(shares @ (losses - mean) ** 2)
    concentration = float(shares @ shares)
    error = variance * concentration / max(1 - concentration, 1e-12)
    return mean, np.sqrt(variance), np.sqrt(error)


def approximate_leave_one_out(
    data: LabelledData, training: Training, alphas: FloatArray
) -> Validation:
    (target,) = training.targets
    assert isinstance(target, BinaryTarget) and training.has_weight is not None
    rows = np.flatnonzero(training.has_weight)
    weights = data.sample_weights(rows)
    signs = np.where(data.labels[data.codes[rows]] == training.classes[1], 1.0, -1.0)
    summaries, fitted, models = [], [], []
    with numerics(training.n_entries):
        for model in training.path(alphas):
            models.append(model.without_coefficients())
            scores = training.solver.left_out_scores(
                target, model.alpha, *model.solutions
            )
            fitted.append(_summary(target.loss(signs * scores[0]), weights)[0])
            summaries.append(_summary(target.loss(signs * scores[1]), weights))
    risks, spread, error = np.transpose(summaries)
    results = {
        "mean_test_score": -risks,
        "std_test_score": spread,
        "mean_train_score": -np.array(fitted),
        "std_train_score": np.zeros(len(alphas)),
    }
    return Validation(results, error, risks, error, models)
