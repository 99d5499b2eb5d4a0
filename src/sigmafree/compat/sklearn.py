"""A scikit-learn regressor."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sigmafree.api import fit_linear
from sigmafree.extras import require
from sigmafree.jit.arrays import Array, Indices

if not TYPE_CHECKING:
    require("sklearn", "sklearn")

from scipy.linalg import qr
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

REDUNDANT = 1e-6  # Of a column's spread. A little above the share at which `fit_linear` refuses it.


def _independent(X: Array) -> Indices:
    """Columns that, with an intercept, span all the others."""
    varying = np.flatnonzero(np.ptp(X, axis=0) > 0)
    if not len(varying):
        return varying
    centred = X[:, varying] - X[:, varying].mean(0)
    triangle, order = qr(centred / np.linalg.norm(centred, axis=0), mode="r", pivoting=True)
    return np.sort(varying[order[: np.count_nonzero(np.abs(triangle.diagonal()) > REDUNDANT)]])


class RobustRegressor(RegressorMixin, BaseEstimator):
    """Linear regression that sets outliers aside, with no threshold.

    A feature that the others determine, such as the last of a one-hot code, gets the coefficient 0.

    Parameters
    ----------
    threshold
        The largest residual of an inlier, for those who know it.
    min_inliers, max_iterations, confidence, time_limit
        As for `sigmafree.fit_linear`.
    random_state
        An integer, a NumPy Generator or RandomState, or None for fresh entropy.

    Attributes
    ----------
    coef_, intercept_
        The model.
    inlier_mask_
        Which training rows are inliers.
    sigma_, threshold_
        The noise that was found, and the cut.
    n_trials_
        The minimal samples drawn.
    """

    def __init__(
        self,
        *,
        threshold: float | None = None,
        min_inliers: int | None = None,
        max_iterations: int | None = None,
        confidence: float = 0.9999,
        time_limit: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.threshold = threshold
        self.min_inliers = min_inliers
        self.max_iterations = max_iterations
        self.confidence = confidence
        self.time_limit = time_limit
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        options = {name: getattr(self, name) for name in ("threshold", "min_inliers", "max_iterations", "confidence")}
        seed = self.random_state
        options["seed"] = seed.randint(2**31 - 1) if isinstance(seed, np.random.RandomState) else seed
        used, fit = np.arange(X.shape[1]), fit_linear(X, y, time_limit=self.time_limit, **options)
        if fit.model is None:
            if not len(used := _independent(X)):
                raise ValueError("every feature of X is constant")
            if len(used) < X.shape[1]:
                fit = fit_linear(X[:, used], y, time_limit=self.time_limit, **options)
        if fit.model is None:
            raise ValueError(fit.reason)
        self.coef_, self.intercept_ = np.zeros(X.shape[1]), fit.model.intercept
        self.coef_[used] = fit.model.coef
        self.inlier_mask_, self.n_trials_ = fit.inliers, fit.iterations
        self.sigma_, self.threshold_ = fit.sigma, fit.threshold
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_ + self.intercept_
