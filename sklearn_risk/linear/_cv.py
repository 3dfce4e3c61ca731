"""The linear classifier that chooses its own alpha."""

import copy
import warnings
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import MetadataRequest

from sklearn_risk._data.checks.parameters import check_choice
from sklearn_risk._data.dask.detection import refuse_dask
from sklearn_risk._typing import Array, FloatArray, MatrixLike
from sklearn_risk.linear._base import LinearClassifier
from sklearn_risk.linear._classes import LabelledData
from sklearn_risk.linear._path import alpha_grid
from sklearn_risk.linear._scoring import Scorer, Scoring, routed, sources
from sklearn_risk.linear._settings import check_n_jobs, warn_of_idle_settings
from sklearn_risk.linear._training import Training, warn_of_shortfalls
from sklearn_risk.linear._validation import (
    Validation,
    approximate_leave_one_out,
    check_room,
    cross_validate_path,
    make_splits,
)
from sklearn_risk.losses import Loss
from sklearn_risk.penalties import GroupLasso, Lp, Norm

# Mean scores this close, relatively, differ by rounding alone.
_TIE = 1e-12


class SurrogateClassifierCV(LinearClassifier):
    """A :class:`SurrogateClassifier` whose alpha is chosen by cross-validation.

    Each fold follows a path of warm starts, so this is much faster than
    ``GridSearchCV``, with the same scores. The model is then refitted on all rows.
    A scaler placed before this estimator has seen the validation folds;
    ``GridSearchCV`` over the whole pipeline avoids that. Read more in
    :ref:`penalties`.

    Parameters
    ----------
    loss : str or Loss, default="logistic"
        As in :class:`SurrogateClassifier`.
    alphas : int or array-like, default=30
        The values to try, or how many, as in :func:`regularization_path`. A best
        value at the weak end draws a warning.
    cv : int, splitter, iterable or "alo", default=None
        Any scikit-learn `cv`. A count gives stratified folds, which keep `groups`
        together; None gives five, or fewer on tiny data. ``"alo"`` is approximate
        leave-one-out from one fit, for two classes and a smooth loss.
    scoring : str or callable, default=None
        A scikit-learn scorer. None is minus the risk under `loss`. Sample weights
        reach the score, unless the scorer requests otherwise under metadata routing;
        class weights do not. The `score` method is accuracy, whatever this is.
    selection : {"best", "1se"}, default="best"
        The best mean score, or the largest alpha within one standard error of it.
        Values tied on `scoring` are told apart by their validation risk under `loss`,
        and then the larger wins.
    penalty : {"l2", "l1", "elasticnet"}, Lp, Norm or GroupLasso, default="l2"
        As in :class:`SurrogateClassifier`.
    l1_ratio : float, default=None
        Likewise.
    penalty_factor : array-like of shape (n_features,), default=None
        Likewise.
    coef_bounds : pair or dict, default=None
        Likewise.
    fit_intercept : bool, default=True
        Likewise.
    class_weight : dict or "balanced", default=None
        Likewise.
    multi_class : {"auto", "ovr"}, default="auto"
        Likewise.
    tol : float, default=1e-6
        The relative duality gap of every fit.
    max_iter : int, default=1000
        The most iterations of any one fit.
    n_jobs : int, default=None
        How many folds to fit at once, on threads by default.
    verbose : int, default=0
        1 prints each fit; 2 each iteration.

    Attributes
    ----------
    alpha_ : float
        The chosen value.
    alphas_ : ndarray of shape (n_alphas,)
        The values tried, in decreasing order.
    cv_results_ : dict of ndarray of shape (n_alphas,)
        ``param_alpha``, ``rank_test_score``, ``split<k>_test_score``, and the ``mean_``
        and ``std_`` of ``test_score`` and ``train_score``.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The coefficients of the refitted model.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        Its intercept.
    classes_ : ndarray of shape (n_classes,)
        The labels in y. One of weight zero is never predicted.
    objective_ : float
        Its objective.
    dual_gap_ : float
        ``objective_ - dual_gap_`` is a lower bound on the optimum.
    n_iter_ : int
        Its iterations.
    equal_weights_ : bool
        Whether all rows had the same weight.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had names that are all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn_risk import Standardizer, SurrogateClassifierCV
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X = Standardizer().fit_transform(X)
    >>> SurrogateClassifierCV(alphas=[1e-5, 1e-3, 1e-1], cv="alo").fit(X, y).alpha_
    0.001
    """

    # With metadata routing on, groups reach the splitter without being asked for.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        loss: str | Loss = "logistic",
        *,
        alphas: int | ArrayLike = 30,
        cv: Any = None,
        scoring: str | Scorer | None = None,
        selection: str = "best",
        penalty: str | Lp | Norm | GroupLasso = "l2",
        l1_ratio: float | None = None,
        penalty_factor: ArrayLike | None = None,
        coef_bounds: Any = None,
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        multi_class: str = "auto",
        tol: float = 1e-6,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.loss = loss
        self.alphas = alphas
        self.cv = cv
        self.scoring = scoring
        self.selection = selection
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.coef_bounds = coef_bounds
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.multi_class = multi_class
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self,
        X: MatrixLike,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        **params: Any,
    ) -> Self:
        """Choose alpha, then minimise the objective on all rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their classes.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights, for both fitting and scoring.
        groups : array-like of shape (n_samples,), default=None
            Group labels for the splitter.
        **params : dict
            With metadata routing on, whatever else the scorer or the splitter requests.

        Returns
        -------
        self
        """
        refuse_dask(type(self).__name__, X=X, groups=groups)
        check_choice("selection", self.selection, ("best", "1se"))
        n_jobs, scorer = check_n_jobs(self.n_jobs), self._scorer()
        self._check_requested(params)
        self._begin_fit()
        data = LabelledData(self, X, y, sample_weight)
        training = data.training()
        warn_of_idle_settings(self)
        alphas = alpha_grid(self.alphas, training)
        if isinstance(self.cv, str):
            self._check_alo(training, groups)
            check_room(training, 1, 1)
            validation = approximate_leave_one_out(data, training, alphas)
        else:
            given = {"sample_weight": data.weights, "groups": groups, **params}
            scoring = None
            if scorer is not None:
                scoring = Scoring(scorer, routed(scorer, "score", given))
            splits = make_splits(self.cv, data, given, scoring)
            check_room(training, len(splits), n_jobs)
            validation = cross_validate_path(data, splits, alphas, scoring, n_jobs)
        self._choose(alphas, validation)
        (model,) = training.fit([self.alpha_], n_jobs=n_jobs, is_path=True)
        self._store_classifier(model, training)
        warn_of_shortfalls(training.settings, [*validation.models, model])
        self._warn_if_constant(training)
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Return the requests of this estimator, its scorer and its splitter.

        Returns
        -------
        MetadataRequest
        """
        request = copy.deepcopy(super().get_metadata_routing())
        for name in self._requested():
            request.fit.add_request(param=name, alias=True)
        return request

    def _requested(self) -> set[str]:
        """Return what the scorer and the splitter want, beside weights and groups."""
        wanted = sources(self.scoring, "score"), sources(self.cv, "split")
        names = {name for each in wanted for name in each.values()}
        return names - {"sample_weight", "groups"}

    def _check_requested(self, params: dict[str, Any]) -> None:
        if unknown := sorted(params.keys() - self._requested()):
            raise TypeError(
                f"fit got the unexpected argument(s) {unknown}. Beyond sample_weight "
                "and groups, it takes only what the scorer or the splitter requests, "
                "under sklearn.set_config(enable_metadata_routing=True)."
            )

    def _scorer(self) -> Scorer | None:
        if isinstance(self.scoring, str):
            return get_scorer(self.scoring)
        if self.scoring is None or callable(self.scoring):
            return self.scoring
        raise TypeError(
            f"scoring must be None, one scorer or its name; got {self.scoring!r}."
        )

    def _check_alo(self, training: Training, groups: Any) -> None:
        if self.cv != "alo":
            raise ValueError(
                f"cv must be a count, a splitter, splits or 'alo'; got {self.cv!r}."
            )
        obstacles = {
            "a smooth loss, and hinge is not": training.targets[0].kind.is_kinked,
            "a binary problem, and y has more than two classes": training.n_models > 1,
            "scoring=None, as it estimates the model's own loss": self.scoring,
            "independent rows, and groups were given": groups is not None,
        }
        for need, is_unmet in obstacles.items():
            if is_unmet:
                raise ValueError(f"cv='alo' needs {need}. Use k-fold, such as cv=5.")

    def _choose(self, alphas: FloatArray, validation: Validation) -> None:
        means = validation.results["mean_test_score"]
        means = np.where(np.isnan(means), -np.inf, means)
        if not np.isfinite(means.max()):
            raise ValueError(
                f"scoring={self.scoring!r} gave no finite score at any alpha. Each "
                "validation fold may need rows of every class."
            )
        tied = _highest(means)
        # The empty model may rank the rows perfectly, and yet predict one class.
        merits = np.where(tied & ~np.isnan(validation.risk), -validation.risk, -np.inf)
        best = chosen = int(np.argmax(tied & _highest(merits)))
        if self.selection == "1se":
            if validation.standard_error is None:
                raise ValueError(
                    "selection='1se' needs a standard error: use several folds, or "
                    "scoring=None."
                )
            floor = means[best] - np.nan_to_num(validation.standard_error[best])
            chosen = int(np.argmax(means >= floor))
            if tied[chosen]:
                floor = merits[best] - np.nan_to_num(validation.risk_error[best])
                chosen = int(np.argmax(tied & (merits >= floor)))
        if np.argmax(tied) == len(alphas) - 1 > 0 and alphas[best] > 0:
            warnings.warn(
                f"The best alpha, {alphas[best]:.3g}, is at the weak end of the grid, "
                "so a smaller one may be better. Extend alphas downward.",
                stacklevel=3,
            )
        self.alphas_, self.alpha_ = alphas, float(alphas[chosen])
        self.cv_results_ = {
            "param_alpha": alphas.copy(),
            **validation.results,
            "rank_test_score": rankdata(-means, method="min"),
        }


def _highest(values: FloatArray) -> Array:
    return values >= values.max() - _TIE * abs(values.max())
