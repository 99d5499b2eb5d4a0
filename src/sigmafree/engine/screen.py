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
from sigmafree.jit.tune import T

FIRST_BLOCK, LARGEST_BLOCK = 4, 256  # In packs.


@helper
def promise(geometry: Geometry, rows: Rows, model: Vector, reach: float, pace: float, squares: Vector) -> float:
    """The model's credit over all rows, or -1 once it is too far behind `pace`, the credit wanted per unit weight."""
    residuals, weights = packs(squares), packs(rows.weights)
    # Residuals far under the reach earn no more: the sample's own are zero.
    inverse, finest = 1.0 / (reach * reach), T(0, 1 / 256)
    credit = seen = spread = splat(0.0)
    start, end = 0, pack_count(rows.length)
    while start < end:
        stop = min(end, start + max(FIRST_BLOCK, min(start, LARGEST_BLOCK))) if pace > 0.0 else end
        measure(geometry.measure, model, geometry.constants, rows.values, start, stop, squares)
        for j in range(start, stop):
            share = residuals[j] * inverse + finest
            credit -= where(share < 1.0, weights[j] * rough_log2(share), 0.0)
            seen += weights[j]
            spread += weights[j] * weights[j]
        start = stop
        # A contender's credit so far is near-Poisson, in steps of a typical inlier's credit.
        shortfall = pace * total(seen) - total(credit)
        if start < end and shortfall > T(1, 2.5) * math.sqrt(maximum(pace * total(spread), 0.0)):
            return -1.0
    return float(total(credit))


@helper
def is_news(weights: Vector, squares: Vector, leading: Vector, reach: float, sample_size: int) -> bool:
    """Whether a model fits rows that the `leading` one leaves far out. If not, optimising it would lead back there."""
    residuals, rivals, priors = packs(squares), packs(leading), packs(weights)
    near, far = (T(90, 0.5) * reach) ** 2, (T(91, 1.0) * reach) ** 2
    support = fresh = splat(0.0)
    for j in range(len(residuals)):
        weight = where(residuals[j] < near, priors[j], 0.0)
        support += weight
        fresh += where(rivals[j] < far, 0.0, weight)
    # A model with a large sample is supple: one more row can lead it to another optimum.
    return bool(total(fresh) >= T(92, 0.05) + (T(93, 0.02) * total(support) if sample_size <= 4 else 0.0))
