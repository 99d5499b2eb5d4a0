"""A scikit-learn regressor."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sigmafree.api import fit_linear
from sigmafree.extras import require
from sigmafree.jit.arrays import Array, Indices

if not TYPE_CHECKING:
    require("sklearn", "sklearn")

from scipy.linalg import qr
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

REDUNDANT = 1e-6  # Of a column's spread. A little above the share at which `fit_linear` refuses it.


def _independent(X: Array, intercept: bool) -> Indices:
    """Columns that, with any intercept, span all the others. Neither the rows' order nor their repeats choose them."""
    X = np.unique(X, axis=0)
    varying = np.flatnonzero(np.ptp(X, axis=0) > 0 if intercept else X.any(0))
    if not len(varying):
        return varying
    centred = X[:, varying] - intercept * X[:, varying].mean(0)
    triangle, order = qr(centred / np.linalg.norm(centred, axis=0), mode="r", pivoting=True)
    return np.sort(varying[order[: np.count_nonzero(np.abs(triangle.diagonal()) > REDUNDANT)]])


class RobustRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Linear regression that sets outliers aside, with no threshold.

    A feature that the others determine, such as the last of a one-hot code, gets the coefficient 0.

    Parameters
    ----------
    fit_intercept
        Without one, the model passes through the origin.
    threshold
        The largest residual of an inlier, for those who know it.
    min_inliers, max_iterations, confidence, time_limit
        As for `sigmafree.fit_linear`.
    random_state
        An integer, a NumPy Generator or RandomState, or None for fresh entropy.

    Attributes
    ----------
    coef_, intercept_
        The model. For a 2-D y, these and the others have an axis for its columns, each of which is fitted on its own.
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
        fit_intercept: bool = True,
        threshold: float | None = None,
        min_inliers: int | None = None,
        max_iterations: int | None = None,
        confidence: float = 0.9999,
        time_limit: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.threshold = threshold
        self.min_inliers = min_inliers
        self.max_iterations = max_iterations
        self.confidence = confidence
        self.time_limit = time_limit
        self.random_state = random_state

    def _fit_column(self, X: Array, y: Array, weights: Array | None) -> tuple[Any, ...]:
        names = "threshold", "min_inliers", "max_iterations", "confidence", "time_limit"
        options, seed = {name: getattr(self, name) for name in names}, self.random_state
        options["seed"] = seed.randint(2**31 - 1) if isinstance(seed, np.random.RandomState) else seed
        counted = np.ones(len(y), bool) if weights is None else weights > 0
        if weights is not None and np.ptp(weights[counted]):
            options["noise"] = weights[counted] ** -0.5
        rows, targets, used = X[counted], y[counted], np.arange(X.shape[1])
        fit = fit_linear(rows, targets, self.fit_intercept, **options)
        if fit.model is None:
            if not len(used := _independent(rows, self.fit_intercept)):
                raise ValueError("every feature of X is constant")
            if len(used) < X.shape[1]:
                fit = fit_linear(rows[:, used], targets, self.fit_intercept, **options)
        if fit.model is None:
            raise ValueError(fit.reason)
        coef, inliers = np.zeros(X.shape[1]), np.zeros(len(y), bool)
        coef[used], intercept, inliers[counted] = fit.model.coef, fit.model.intercept, fit.inliers
        if (
            weights is not None and "noise" in options
        ):  # Our own fit would undo weights that the noise does not bear out.
            design, roots = np.c_[X[:, used], np.full(len(y), self.fit_intercept)], np.sqrt(weights * inliers)
            design *= roots[:, None]
            lengths = np.linalg.norm(design, axis=0) + 1e-300
            step = np.linalg.lstsq(design / lengths, (y - X @ coef - intercept) * roots)[0] / lengths
            coef[used], intercept = coef[used] + step[:-1], intercept + step[-1] * self.fit_intercept
        return coef, intercept, inliers, fit.iterations, fit.sigma, fit.threshold

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row's `sample_weight` is in proportion to one over its variance, and 0 leaves it out.

        With unequal weights, the model is weighted least squares on the inliers.
        """
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, multi_output=True, ensure_min_samples=2)
        weights = None if sample_weight is None else _check_sample_weight(sample_weight, X, ensure_non_negative=True)
        if weights is not None and not weights.any():
            raise ValueError("sample_weight must not be all zero")
        columns = [self._fit_column(X, column, weights) for column in y.reshape(len(y), -1).T]
        fields: Any = columns[0] if y.ndim == 1 else map(np.array, zip(*columns, strict=True))
        self.coef_, self.intercept_, inliers, self.n_trials_, self.sigma_, self.threshold_ = fields
        self.inlier_mask_ = inliers.T
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_.T + self.intercept_
