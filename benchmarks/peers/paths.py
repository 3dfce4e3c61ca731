"""Paths with an intercept. Each returns coefficients and intercepts by alpha."""

import numpy as np
from scipy import sparse
from sklearn import linear_model


def adelie(X, y, alphas, tol, logistic, groups=None):
    """The lasso or, given each group's first column, the group lasso."""
    import adelie

    X = sparse.csc_matrix(X) if sparse.issparse(X) else np.asfortranarray(X)
    state = adelie.grpnet(
        adelie.matrix.sparse(X) if sparse.issparse(X) else X,
        (adelie.glm.binomial if logistic else adelie.glm.gaussian)(y.astype(float)),
        groups=groups,
        lmda_path=alphas * (np.log(2) if logistic else 1),
        tol=tol,
        irls_tol=tol,
        max_iters=10**8,
        early_exit=False,
        adev_tol=1,
        ddev_tol=0,
        progress_bar=False,
    )
    return state.betas.toarray(), state.intercepts


def lasso_path(X, y, alphas, tol):
    mean, options = np.asarray(X.mean(0)).ravel(), {}
    if sparse.issparse(X):
        X, options = X.tocsc(), {"X_offset": mean, "X_scale": np.ones(len(mean))}
    else:
        X = np.subtract(X, mean, order="F")
    coefs = linear_model.lasso_path(
        X, y - y.mean(), alphas=alphas, tol=tol, max_iter=10**6, **options
    )[1].T
    return coefs, y.mean() - coefs @ mean
