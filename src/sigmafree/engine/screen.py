"""Early rejection: most hypotheses die on their first few rows.

A score whose cut moves has no one threshold to count by. The screen therefore credits each row with the most that it
could add at any noise scale, which falls with the logarithm of its residual. A tight model with few rows and a loose
one with many both pass.
"""

import math

from sigmafree.engine.interfaces import Geometry, Rows, measure
from sigmafree.jit.algebra import pack_count
from sigmafree.jit.arrays import Vector
from sigmafree.jit.compile import helper
from sigmafree.jit.lanes import maximum, packs, rough_log2, splat, total, where

FIRST_BLOCK, LARGEST_BLOCK = 4, 256  # In packs.
FINEST = 1 / 256  # Of the squared reach. Smaller residuals earn no more, as the sample's own are zero.
MARGIN = 2.5
LEAST_NEWS, NEWS_SHARE = 0.05, 0.02  # Under the least weight of one row; and more than the tails of noise can give.


@helper
def promise(geometry: Geometry, rows: Rows, model: Vector, reach: float, pace: float, squares: Vector) -> float:
    """The model's credit over all rows, or -1 once it is too far behind `pace`, the credit wanted per unit weight."""
    residuals, weights = packs(squares), packs(rows.weights)
    inverse = 1.0 / (reach * reach)
    credit = seen = spread = splat(0.0)
    start, end = 0, pack_count(rows.length)
    while start < end:
        stop = min(end, start + max(FIRST_BLOCK, min(start, LARGEST_BLOCK))) if pace > 0.0 else end
        measure(geometry.measure, model, geometry.constants, rows.values, start, stop, squares)
        for j in range(start, stop):
            share = residuals[j] * inverse + FINEST
            credit -= where(share < 1.0, weights[j] * rough_log2(share), 0.0)
            seen += weights[j]
            spread += weights[j] * weights[j]
        start = stop
        # A contender's credit so far is near-Poisson, in steps of a typical inlier's credit.
        shortfall = pace * total(seen) - total(credit)
        if start < end and shortfall > MARGIN * math.sqrt(maximum(pace * total(spread), 0.0)):
            return -1.0
    return float(total(credit))


@helper
def is_news(weights: Vector, squares: Vector, leading: Vector, reach: float, supple: bool) -> bool:
    """Whether a model fits rows that the `leading` one leaves far out. If not, optimising it would lead back there."""
    residuals, rivals, priors = packs(squares), packs(leading), packs(weights)
    near, far = (0.5 * reach) ** 2, reach**2
    support = fresh = splat(0.0)
    for j in range(len(residuals)):
        weight = where(residuals[j] < near, priors[j], 0.0)
        support += weight
        fresh += where(rivals[j] < far, 0.0, weight)
    # One more row can lead a supple model to another optimum.
    return bool(total(fresh) >= LEAST_NEWS + (0.0 if supple else NEWS_SHARE * total(support)))
