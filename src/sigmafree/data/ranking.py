"""Weighing the working set, and putting its likeliest inliers first, where early rejection looks."""

import numpy as np

from sigmafree.core.interfaces import Rows
from sigmafree.data.working_set import AnyData, FlatData, part_of
from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import IndexMatrix, Indices, Vector
from sigmafree.jit.compile import helper, shared_stage, stage
from sigmafree.jit.lanes import float_bits, maximum, minimum
from sigmafree.jit.sorting import sort_by_byte

# Set by AUC on real matches.
SURE_SAMPLES = 5  # This many samples' worth of the likeliest rows count in full.
# The weight of the least likely row. Lying near an epipolar line proves little, so there the prior counts for more.
MIN_WEIGHT, MIN_HIGH_LEVERAGE_WEIGHT = 0.35, 0.1


@helper
def _share(priors: Vector, points: Indices, totals: Vector, shares: Vector) -> None:
    """Rows that share a point split one vote in proportion to their priors."""
    fill(totals, 0.0)
    for i in range(len(points)):
        totals[points[i]] += priors[i]
    for i in range(len(points)):
        shares[i] = minimum(priors[i] / totals[points[i]], shares[i])


@stage
def _rank(points: IndexMatrix, priors: Vector, sure: int, least: float, weights: Vector) -> tuple[Indices, Vector]:
    """The new order, and each row's mass; `weights` get each row's weight."""
    n = len(priors)
    masses, scratch = np.empty(n), np.empty(n)
    keys, order, source = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    fill(weights[:n], 1.0)
    for side in range(len(points)):
        _share(priors, points[side], scratch, weights)
    for i in range(n):
        masses[i] = maximum(weights[i] * priors[i], 1e-9)
        # Odds, sixteen steps to each doubling, so that the top rows keep their order too.
        odds = masses[i] / (1.001 - masses[i])
        keys[i], source[i] = min((float_bits(1024.0) - float_bits(odds)) * 3 >> 50, 255), i
    sort_by_byte(keys, 0, source, order)
    top = priors[order[min(sure, n) - 1]]
    for i in range(n):
        weights[i] *= least + (1.0 - least) * minimum(priors[i] / top, 1.0)
    return order, masses


@shared_stage
def ranked(data: AnyData, priors: Vector) -> tuple[FlatData, Indices]:
    """The rows of a new working set, weighed by their `priors` and likeliest first; and that order."""
    rows, weights = data.rows, np.empty(len(data.rows.weights))
    least = MIN_HIGH_LEVERAGE_WEIGHT if data.geometry.high_leverage else MIN_WEIGHT
    order, masses = _rank(data.points, priors, SURE_SAMPLES * data.geometry.sample_size, least, weights)
    return part_of(data, data.frame, Rows(rows.values, weights, rows.precisions, rows.length), masses, order), order
