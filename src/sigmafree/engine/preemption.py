"""Early rejection: most hypotheses die on their first few rows.

A score whose cut moves has no one threshold to count by. So the preemptive score gives each row the most that
it could add at any noise scale, which falls with the logarithm of its residual. A tight model with few rows and a loose
one with many both pass.
"""

import math

from sigmafree.core.interfaces import Geometry, Rows, squared_residuals
from sigmafree.core.rows import standardise
from sigmafree.jit.algebra import pack_count
from sigmafree.jit.arrays import Vector
from sigmafree.jit.compile import helper
from sigmafree.jit.lanes import maximum, packs, rough_log2, splat, total, where

FIRST_BLOCK, LARGEST_BLOCK = 4, 256  # In packs.
FINEST = 1 / 256  # Of the squared reach. Smaller residuals earn no more, as the sample's own are zero.
MARGIN = 2.5  # Standard deviations: under 1% of contenders are lost on a block.
MIN_ADDED, ADDED_SHARE = 0.05, 0.02  # Under the least weight of one row; and more than the tails of noise can give.


@helper
def preemptive_score(
    geometry: Geometry, rows: Rows, model: Vector, reach: float, bound: float, squares: Vector
) -> float:
    """Over all rows, or -1 once it is too far behind the rejection `bound`, which is per unit of weight."""
    residuals, weights = packs(squares), packs(rows.weights)
    inverse = 1.0 / (reach * reach)
    score = seen = spread = splat(0.0)
    start, end = 0, pack_count(rows.length)
    while start < end:
        stop = min(end, start + max(FIRST_BLOCK, min(start, LARGEST_BLOCK))) if bound > 0.0 else end
        squared_residuals(geometry.squared_residuals, model, geometry.constants, rows.values, start, stop, squares)
        standardise(rows.precisions, start, stop, squares)
        for j in range(start, stop):
            share = residuals[j] * inverse + FINEST
            score -= where(share < 1.0, weights[j] * rough_log2(share), 0.0)
            seen += weights[j]
            spread += weights[j] * weights[j]
        start = stop
        # A contender's score so far is near-Poisson, in steps of a typical inlier's score.
        shortfall = bound * total(seen) - total(score)
        if start < end and shortfall > MARGIN * math.sqrt(maximum(bound * total(spread), 0.0)):
            return -1.0
    return float(total(score))


@helper
def adds_inliers(weights: Vector, squares: Vector, leading: Vector, reach: float, high_leverage: bool) -> bool:
    """Whether a model fits rows that the `leading` one leaves far out. If not, optimising it would lead back there."""
    residuals, rivals, priors = packs(squares), packs(leading), packs(weights)
    near, far = (0.5 * reach) ** 2, reach**2
    support = fresh = splat(0.0)
    for j in range(len(residuals)):
        weight = where(residuals[j] < near, priors[j], 0.0)
        support += weight
        fresh += where(rivals[j] < far, 0.0, weight)
    # One more row can lead a model of high leverage to another optimum.
    return bool(total(fresh) >= MIN_ADDED + (0.0 if high_leverage else ADDED_SHARE * total(support)))
