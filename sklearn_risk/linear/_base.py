"""What the linear classifiers share once they are fitted."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import log_expit, log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from sklearn_risk._data.checks.labels import accuracy
from sklearn_risk._data.checks.reals import as_reals
from sklearn_risk._data.dask.blockwise import lazy_accuracy, map_rows
from sklearn_risk._data.dask.detection import is_dask, refuse_dask_beside_array
from sklearn_risk._data.linear import linear_scores
from sklearn_risk._data.weightless import NEVER, is_weightless, keep_last
from sklearn_risk._estimator import Estimator
from sklearn_risk._typing import Array, FloatArray, MatrixLike
from sklearn_risk.linear._classes import is_multinomial
from sklearn_risk.linear._training import Model, Training
from sklearn_risk.losses import Exponential, Hinge, Logistic, Loss, get_loss


class LinearModel(Estimator):
    def _store(self, model: Model) -> None:
        self.coef_, self.intercept_ = model.coef, model.intercept
        self.objective_, self.dual_gap_ = model.objective, model.dual_gap
        self.n_iter_ = model.n_iter

    def _begin_fit(self) -> Any:
        """Take the coefficients, lest a failed fit pair them with other features."""
        self._fix_parameters()
        return self.__dict__.pop("coef_", None)

    def _start_from(
        self, coef: Any, n_models: int
    ) -> tuple[FloatArray, FloatArray] | None:
        """Return the last fit, or a start given by hand, if it has this shape."""
        if coef is None:
            return None
        coef = coef.toarray() if sparse.issparse(coef) else coef
        intercept = getattr(self, "intercept_", None)
        requirement = "With warm_start=True, {} must hold real numbers"
        coef = np.atleast_2d(as_reals(coef, requirement.format("coef_")))
        intercept = as_reals(
            0 if intercept is None else intercept, requirement.format("intercept_")
        ).ravel()
        fits = coef.shape == (n_models, self.n_features_in_)
        if not (fits and len(intercept) in (1, n_models)):
            return None
        if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
            return None
        return coef, intercept + np.zeros(n_models)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _has_link(estimator: Any) -> bool:
    loss = estimator._fixed.loss
    if isinstance(loss, Hinge) or (isinstance(loss, str) and loss == "hinge"):
        raise AttributeError(
            "The hinge loss gives no probabilities. Use loss='logistic' or "
            "'modified_huber', or wrap the model in CalibratedClassifierCV."
        )
    return True


class LinearClassifier(ClassifierMixin, LinearModel):
    loss: str | Loss
    multi_class: str

    def _store_classifier(self, model: Model, training: Training) -> None:
        self._store(self._for_every_label(model, training))
        self.classes_ = training.labels
        self.equal_weights_ = training.has_equal_weights

    def _for_every_label(self, model: Model, training: Training) -> Model:
        """Return the model with a row for each class of weight zero, too."""
        K = len(training.labels)
        if len(training.classes) == K:
            return model
        rows = np.column_stack([model.coef, model.intercept])
        if len(rows) == 1:
            rows = np.vstack([-rows, rows]) * self._share_of_binary_score(K) + 0.0
        learnt = training.is_learnt
        coef, intercept = np.zeros((K, model.coef.shape[1])), np.full(K, NEVER)
        coef[learnt], intercept[learnt] = rows[:, :-1], rows[:, -1]
        return model._replace(coef=coef, intercept=intercept)

    def _share_of_binary_score(self, n_classes: int) -> float:
        """Return c, such that the scores -c f and c f give the probabilities of f."""
        fixed = self._fixed
        is_softmax = is_multinomial(get_loss(fixed.loss), fixed.multi_class, n_classes)
        return 0.5 if is_softmax else 1.0

    def _warm_start(
        self, coef: Any, training: Training
    ) -> tuple[FloatArray, FloatArray] | None:
        """Return the rows of the last fit that belong to these problems, if any."""
        labels, K = training.labels.tolist(), len(training.labels)
        if list(getattr(self, "classes_", labels)) != labels:
            return None
        start = self._start_from(coef, K if K > 2 else 1)
        if start is None or len(training.classes) == K:
            return start
        coef, intercept = (part[training.is_learnt] for part in start)
        if training.n_models > 1:
            return coef, intercept
        share = self._share_of_binary_score(K)
        return coef[1:] / share, intercept[1:] / share

    def _warn_if_constant(self, training: Training) -> None:
        """Without an L1 penalty, only the hinge loss can end at exactly zero."""
        if (
            not training.targets[0].kind.is_kinked
            or training.settings.shape.can_empty_model
            or training.settings.shape.bounds is not None
        ):
            return
        if not self.coef_.any():
            warnings.warn(
                "The optimal hinge model is constant: all coefficients are zero, so it "
                "gives every row the same class. That happens when classes overlap and "
                "one is rare. Try class_weight='balanced', or loss='logistic'.",
                stacklevel=3,
            )

    def decision_function(self, X: MatrixLike) -> FloatArray:
        """Return the scores ``X @ coef_.T + intercept_``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score. A Dask array or frame is scored lazily.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, a positive score points to ``classes_[1]``.
        """
        if is_dask(X):
            return map_rows(self, "decision_function", X)
        scores = linear_scores(self, X)
        if scores.shape[1] == 1:
            return scores[:, 0]
        return keep_last(scores, is_weightless(self.coef_, self.intercept_))

    def predict(self, X: MatrixLike) -> Array:
        """Return the class with the highest score; a tie goes to the first.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify. A Dask array or frame is classified lazily.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        if is_dask(X):
            return map_rows(self, "predict", X)
        scores = self.decision_function(X)
        best = (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(1)
        return self.classes_[best]

    @available_if(_has_link)
    def predict_proba(self, X: MatrixLike) -> FloatArray:
        """Return class probabilities, by the loss's inverse link. Not for hinge.

        One-vs-rest estimates are divided by their sum. Class weights tilt them.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows. A Dask array or frame gives a lazy result.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        if is_dask(X):
            return map_rows(self, "predict_proba", X)
        return np.exp(self.predict_log_proba(X))

    @available_if(_has_link)
    def predict_log_proba(self, X: MatrixLike) -> FloatArray:
        """Return the logarithm of `predict_proba`, exact also where that underflows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows. A Dask array or frame gives a lazy result.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        if is_dask(X):
            return map_rows(self, "predict_log_proba", X)
        scores, loss = self.decision_function(X), get_loss(self._fixed.loss)
        if scores.ndim == 1:
            return _log_link(loss, np.column_stack([-scores, scores]))
        weightless = is_weightless(self.coef_, self.intercept_)
        if is_multinomial(loss, self._fixed.multi_class, scores.shape[1]):
            scores[:, weightless] = -np.inf
            return log_softmax(scores, axis=1)
        logs = _log_link(loss, scores)
        logs[:, weightless] = -np.inf
        # Where the link gives every class 0, the best scores share the probability.
        is_best = scores == scores.max(1, keepdims=True)
        logs[is_best & np.isinf(logs)] = 0
        return log_softmax(logs, axis=1)

    def score(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows. A Dask array or frame is scored block by block.
        y : array-like of shape (n_samples,)
            Their true classes.
        sample_weight : array-like of shape (n_samples,), default=None
            Their weights.

        Returns
        -------
        float
        """
        if is_dask(X):
            check_is_fitted(self)
            return lazy_accuracy(self, X, y, sample_weight)
        refuse_dask_beside_array(self, y=y, sample_weight=sample_weight)
        return accuracy(y, self.predict(X), sample_weight)


def _log_link(loss: Loss, scores: FloatArray) -> FloatArray:
    if type(loss) in (Logistic, Exponential):
        return log_expit(scores if type(loss) is Logistic else 2 * scores)
    with np.errstate(divide="ignore"):
        return np.log(loss.inverse_link(scores.ravel())).reshape(scores.shape)
