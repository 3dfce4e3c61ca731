"""Structural risk minimisation: the choice of a model by its VC bound."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.model_selection import ParameterGrid
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from sklearn_risk._data.checks.frames import densify
from sklearn_risk._data.checks.labels import (
    accuracy,
    check_discrete,
    check_labels,
    pos_label_index,
    sorted_classes,
)
from sklearn_risk._data.checks.parameters import check_probability
from sklearn_risk._data.dask.detection import refuse_dask
from sklearn_risk._data.wrappers import unwrap
from sklearn_risk._estimator import Estimator
from sklearn_risk._typing import Array, FloatArray, MatrixLike
from sklearn_risk.bounds import Certificate, certify
from sklearn_risk.bounds._formulas import halfspace_bound
from sklearn_risk.model_selection._learners import check_learner


def _model_has(method: str) -> Callable[[Any], bool]:
    return lambda search: hasattr(
        getattr(search, "best_estimator_", search.estimator), method
    )


class StructuralRiskSearch(ClassifierMixin, MetaEstimatorMixin, Estimator):
    """Pick the binary linear model with the least VC bound, with no validation data.

    Each of the ``J`` candidates is fitted once, on all the rows, and gets the bound of
    ``certify(candidate, X, y, method="vc", delta=delta, n_candidates=J)``. With
    probability ``1 - delta`` over i.i.d. rows all ``J`` bounds hold at once, and so
    does that of the winner.

    The bound weighs the training error against the *number of features* that reach
    the linear model, so search over that: the degree of ``PolynomialFeatures``, say.
    It cannot see a penalty, and among values of ``alpha`` simply picks the least
    training error. It favours small models, and needs thousands of rows;
    cross-validation usually picks better, without a guarantee.

    Parameters
    ----------
    estimator : classifier
        A binary linear classifier, or a pipeline that ends in one and whose steps
        :func:`~sklearn_risk.bounds.certify` accepts for ``method="vc"``.
    param_grid : dict or list of dict
        The candidates, as for ``GridSearchCV``, fixed before the rows are seen.
    delta : float, default=0.05
        The probability, in (0, 1), that any of the bounds may fail.
    n_jobs : int, default=None
        The number of candidates fitted at once.
    verbose : int, default=0
        If positive, progress is shown.

    Attributes
    ----------
    best_estimator_ : classifier
        The fitted candidate with the least bound; the first, among equals. Vacuous
        bounds are compared by their value before it is clipped at 1.
    best_params_ : dict
        Its parameters.
    best_index_ : int
        Its position in `results_`.
    certificate_ : Certificate
        Its bound, which pays for the number of candidates.
    results_ : dict
        One entry a candidate under each of "params", "empirical_risk" (the training
        error), "vc_dimension" and "upper". It can be given to ``pandas.DataFrame``.
    classes_ : ndarray of shape (2,)
        The class labels.
    n_features_in_ : int
        The number of columns of `X`, if the estimator records it.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of the columns, if the estimator records them.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import PolynomialFeatures
    >>> from sklearn_risk import SurrogateClassifier
    >>> from sklearn_risk.model_selection import StructuralRiskSearch
    >>> X, y = make_circles(5000, noise=0.15, factor=0.5, random_state=0)
    >>> pipe = make_pipeline(PolynomialFeatures(), SurrogateClassifier())
    >>> grid = {"polynomialfeatures__degree": [1, 2, 3, 4]}
    >>> search = StructuralRiskSearch(pipe, grid).fit(X, y)
    >>> search.best_params_
    {'polynomialfeatures__degree': 2}
    >>> round(search.certificate_.upper, 2)
    0.13
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        delta: float = 0.05,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.delta = delta
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: MatrixLike, y: Any) -> Self:
        """Fit and bound every candidate, and keep the best.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            I.i.d. training rows, in any form that the estimator takes.
        y : array-like of shape (n_samples,)
            Their classes, of which there are two.

        Returns
        -------
        self : object
            The fitted search.
        """
        check_learner("estimator", self.estimator)
        delta = check_probability("delta", self.delta)
        candidates = list(ParameterGrid(self.param_grid))
        if not candidates:
            raise ValueError(f"param_grid holds no candidate; got {self.param_grid!r}.")
        refuse_dask(type(self).__name__, X=X, y=y)
        y = check_labels("y", y, warn=True)
        check_discrete(y)
        pos_label_index(None, sorted_classes("y", y))

        X = densify(X, keeps_zeros=True)
        fits = Parallel(self.n_jobs, verbose=10 if self.verbose else 0)(
            delayed(_fit_and_bound)(
                self.estimator, params, X, y, delta, len(candidates)
            )
            for params in candidates
        )
        certificates = [certificate for _, certificate in fits]
        widths = np.array(
            [np.shape(unwrap(model).final.coef_)[-1] for model, _ in fits]
        )
        ranks = [
            (
                c.upper,
                halfspace_bound(
                    c.empirical_risk, len(y), n_features=d, delta=delta / len(fits)
                ),
            )
            for c, d in zip(certificates, widths.tolist(), strict=True)
        ]
        self.best_index_ = ranks.index(min(ranks))
        self.best_estimator_, self.certificate_ = fits[self.best_index_]
        self.best_params_ = candidates[self.best_index_]
        self.results_ = {
            "params": candidates,
            "empirical_risk": np.array([c.empirical_risk for c in certificates]),
            "vc_dimension": widths + 1,
            "upper": np.array([c.upper for c in certificates]),
        }
        for name in ("classes_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
            if hasattr(self.best_estimator_, name):
                setattr(self, name, getattr(self.best_estimator_, name))
        return self

    def predict(self, X: MatrixLike) -> Array:
        """Return the best candidate's class for each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The classes.
        """
        check_is_fitted(self)
        return self.best_estimator_.predict(X)

    @available_if(_model_has("decision_function"))
    def decision_function(self, X: MatrixLike) -> FloatArray:
        """Return the best candidate's score for each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The scores, positive for ``classes_[1]``.
        """
        check_is_fitted(self)
        return self.best_estimator_.decision_function(X)

    @available_if(_model_has("predict_proba"))
    def predict_proba(self, X: MatrixLike) -> FloatArray:
        """Return the best candidate's class probabilities.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The probabilities, in the order of `classes_`.
        """
        check_is_fitted(self)
        return self.best_estimator_.predict_proba(X)

    @available_if(_model_has("predict_log_proba"))
    def predict_log_proba(self, X: MatrixLike) -> FloatArray:
        """Return the logarithms of the best candidate's class probabilities.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The log-probabilities, in the order of `classes_`.
        """
        check_is_fitted(self)
        return self.best_estimator_.predict_log_proba(X)

    def score(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> float:
        """Return the best candidate's accuracy.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows.
        y : array-like of shape (n_samples,)
            Their true classes.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        float
            The weighted share of rows that are classified rightly.
        """
        return accuracy(y, self.predict(X), sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = deepcopy(get_tags(self.estimator).input_tags)
        tags.classifier_tags.multi_class = False
        return tags


def _fit_and_bound(
    estimator: Any,
    params: dict[str, Any],
    X: MatrixLike,
    y: Array,
    delta: float,
    n_candidates: int,
) -> tuple[Any, Certificate]:
    # A parameter may itself be an estimator, which candidates must not share.
    model = clone(estimator).set_params(**clone(params, safe=False)).fit(X, y)
    return model, certify(
        model, X, y, method="vc", delta=delta, n_candidates=n_candidates
    )
