"""Confidence and prediction intervals of a regression."""

import math
from typing import Any

import numpy as np

from sigmafree.checks import as_number, as_real
from sigmafree.jit.arrays import Array, Vector
from sigmafree.verdict.regression import Regression


def quantile(level: Any, freedom: float) -> float:
    """Half the width of Student's central interval."""
    from scipy.special import stdtrit

    if not 0 < (share := as_number(level, "level")) < 1:
        raise ValueError(f"level must be above 0 and under 1, such as 0.95, not {level!r}")
    return float(stdtrit(freedom, 0.5 + 0.5 * share)) if freedom > 0 else math.nan


@np.errstate(all="ignore")
def interval(
    model: Any,
    covariance: Array,
    freedom: int,
    sigma: float,
    regression: Regression,
    x: Any,
    kind: str,
    level: float,
    noise: Any,
) -> tuple[Vector, Vector]:
    """By the delta method. A new row adds its own noise, with the tails that the inliers showed."""
    if kind not in ("confidence", "prediction"):
        raise ValueError(f"kind must be 'confidence' or 'prediction', not {kind!r}")
    errors = np.sqrt(np.abs(covariance.diagonal()))
    held = np.isnan(errors) & ~np.isnan(errors).all()  # By a bound.
    fitted, slopes = model.predict(x), model.slopes(x, np.where(held, 0.0, errors))
    used = slopes.any(0) & ~held  # The variance of a parameter that plays no part may have overflowed.
    slopes, covariance = slopes[:, used], covariance[np.ix_(used, used)]
    half = quantile(level, freedom) * np.sqrt(np.abs((slopes @ covariance * slopes).sum(1)))
    if kind == "prediction":
        if noise is None:
            noise = sigma * regression.scales_at(model.features(x, fitted.size), fitted.ravel())
        elif (noise := as_real(noise, "noise").ravel()).size not in (1, fitted.size) or (noise < 0).any():
            raise ValueError(f"noise must be a sigma from 0 up, or one for each of the {fitted.size} rows of x")
        reach = quantile(level, freedom / (1 + regression.tails * freedom))
        half = np.hypot(half, reach * regression.scale * noise)
    return fitted - half.reshape(fitted.shape), fitted + half.reshape(fitted.shape)
