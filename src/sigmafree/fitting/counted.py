"""Small counts are skewed: where the mean is a tenth, a count of 1 looks like an outlier, and yet holds all of it."""

import math

import numpy as np

from sigmafree.core.loss import Loss
from sigmafree.models.counts import Counting
from sigmafree.verdict.candidate import CORE_SIGMAS, Candidate

SKEW = 2.0  # Counts by which Poisson's upper tail outreaches a Gaussian's, at the rarity of CORE_SIGMAS.


def with_all_counts(best: Candidate) -> Candidate:
    """For a curve of counts: least squares on each row that counting explains. A robust loss would fall short."""
    data, curve = best.data, best.data.spec.nonlinear
    if not (isinstance(curve, Counting) and best.size):
        return best
    means = curve.predict(best.vector, data.rows.values)[: data.length]
    errors, means = np.round(data.rows.values[-1, : data.length]) - means, np.fmax(means, 0.0)
    # Rounded readings also come in whole steps, and vary far less than counts would.
    dispersion = min(np.square(errors[best.inliers]).sum() / max(means[best.inliers].sum(), 1.0), 1.0)
    kept = (np.abs(errors) < SKEW + CORE_SIGMAS * np.sqrt(dispersion * means)) | (best.squares < best.core_cut**2)
    weights = best.rows.weights.copy()
    weights[: data.length] *= kept
    cut = math.sqrt(best.squares.max(where=kept, initial=best.core_cut**2)) + best.noise.sigma
    return best._replace(rows=best.rows._replace(weights=weights), loss=Loss(math.inf, cut))
