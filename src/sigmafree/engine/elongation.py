"""Noise that is longer one way than the other.

A map's points are least sure along the rays that made them, so their errors in a new image share a direction.
"""

from sigmafree.core.interfaces import Geometry, Rows, jacobian
from sigmafree.core.loss import Loss, penalise, square_at
from sigmafree.jit.algebra import pack_count
from sigmafree.jit.arrays import Tensor, Vector
from sigmafree.jit.compile import helper
from sigmafree.jit.lanes import minimum, packs, splat, sqrt, total, where

CHANCE = 3.0  # The squared elongation, in its own variances, that is put down to chance. Round noise has 2 on average.
GAIN = 1.4  # Round weights understate the long axis, so what they show is scaled up.
LONGEST = 0.8  # Three times as long as wide. A component that is exact would otherwise get all the weight.


@helper
def elongation(geometry: Geometry, rows: Rows, model: Vector, loss: Loss, terms: Tensor) -> tuple[float, float]:
    """A loss's `stretch` and `shear`, from the residuals' weighted moments, shrunk towards round noise."""
    lanes = packs(terms)
    size = stretch = shear = variance = splat(0.0)
    for start in range(0, pack_count(rows.length), geometry.block):
        stop = min(start + geometry.block, pack_count(rows.length))
        jacobian(geometry.jacobian, model, geometry.constants, rows.values, start, stop, terms)
        for j in range(stop - start):
            precision = packs(rows.precisions)[start + j]
            _, weight, _, square = penalise(loss, square_at(lanes, 2, j) * precision, 2)
            weight *= packs(rows.weights)[start + j]
            u, v = where(weight > 0.0, lanes[0, 0, j], 0.0), where(weight > 0.0, lanes[0, 1, j], 0.0)
            size, variance = size + weight * square, variance + 0.5 * weight * square * weight * square
            weight = where(weight > 0.0, weight * precision, 0.0)
            stretch, shear = stretch + weight * (u * u - v * v), shear + weight * 2.0 * u * v
    a, b, chance = total(stretch), total(shear), CHANCE * total(variance)
    seen = a * a + b * b
    if not seen > chance:
        return 0.0, 0.0
    factor = minimum(GAIN * (1.0 - chance / seen) / total(size), LONGEST / sqrt(seen))
    return a * factor, b * factor
