"""A regression's structure that is buried in outliers: too rare for a clean sample, or too noisy to show as a band.

Outliers that owe nothing to the features only shrink the slopes of least squares. So steeper copies of that fit are
starts for a mixture of a Gaussian about the model and the response's own distribution.
"""

import math

import numpy as np

from sigmafree.core.rows import at_most
from sigmafree.jit.arrays import Array, Vector
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.noise import SURPRISE

SHARES = np.array((0.5, 0.25, 0.15, 0.08))  # Of inliers, for each start.
ROWS, STEPS = 4096, 60
ROWS_PER_PARAMETER = 20  # With fewer, least squares shows no direction.
WORK = 1e6  # Rows times parameters squared, for one step.


def _densities(values: Vector) -> Vector:
    """Of each value among them all, from the distance between its neighbours in order."""
    n, order, densities = len(values), values.argsort(), np.empty(len(values))
    low, high = (np.clip(np.arange(n) + sign * int(2 * math.sqrt(n)), 0, n - 1) for sign in (-1, 1))
    densities[order] = (high - low) / n / (values[order[high]] - values[order[low]])
    return densities


def _mixtures(design: Array, y: Vector, background: Vector, vectors: Array) -> tuple[Array, ...]:
    """Expectation-maximisation from each start. Returns the models, their noise, log likelihoods and rows' weights."""
    shares, variances = SHARES[:, None], np.full((len(SHARES), 1), y.var() / 4)
    ridge = 1e-9 * np.eye(design.shape[1])
    for _ in range(STEPS):
        squares = np.square(vectors @ design.T - y)
        own = shares * np.exp(-0.5 * squares / variances) / np.sqrt(2 * math.pi * variances)
        both = own + (1 - shares) * background
        weights = own / both + 1e-12
        support = weights.sum(1, keepdims=True)
        variances = (weights * squares).sum(1, keepdims=True) / np.maximum(support - design.shape[1], 1) + 1e-12
        shares, weighted = support / len(y), design.T * weights[:, None]
        normal = (weighted @ design) * (1 + ridge) + ridge
        vectors = np.linalg.solve(normal, (weighted @ y)[..., None])[..., 0]
    return vectors, np.sqrt(variances[:, 0]), np.log(both).sum(1), weights


@np.errstate(all="ignore")
def buried_in(weak: Candidate) -> tuple[Vector, float] | None:
    """Such a model and its noise, if it is clearly likelier than the weak fit with noise of any one shape."""
    data, size = weak.data, len(weak.vector)
    rows = at_most(weak.members, min(ROWS, int(WORK / size**2) + 1))
    if len(rows) < ROWS_PER_PARAMETER * size or data.geometry.dof < size:
        return None
    design, y = np.c_[data.rows.values[:-1, rows].T, np.ones(len(rows))], data.rows.values[-1, rows]
    fitted, roots, background = design @ weak.vector, np.sqrt(weak.rows.precisions[rows]), _densities(y)
    if not np.isfinite(background.sum()):  # The response has levels, as a rating has.
        return None
    starts = weak.vector / SHARES[:, None]
    starts[:, -1] += y.mean() - fitted.mean() / SHARES
    vectors, scales, likelihoods, weights = _mixtures(design, y, background, starts)
    best = int(np.argmax(np.nan_to_num(likelihoods, nan=-math.inf)))
    plain = max(np.log(_densities((fitted - y) * roots) * roots).sum(), np.log(background).sum())
    # The densities are themselves estimates, whose errors add up over the rows.
    price = SURPRISE + math.sqrt(len(y)) + size * (1 + math.log(y.std() / scales[best]))
    # A straight part of a bent relation also lies in a band, but only at one end of the features.
    axes = np.linalg.qr(design)[0]
    excess = axes.T @ (weights[best] - weights[best].mean()) / weights[best].std()
    related = (design @ vectors[best]).std() > 2 * scales[best] and excess @ excess < 2 * size + 4 * SURPRISE
    return (vectors[best], float(scales[best])) if related and likelihoods[best] > plain + price else None
