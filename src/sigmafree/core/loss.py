"""The robust loss that every refinement minimises."""

import math
from typing import Any, NamedTuple

from sigmafree.jit.compile import inlined
from sigmafree.jit.lanes import Lanes, maximum, splat, sqrt, where


class Loss(NamedTuple):
    """A weight of (1 + r^2 / width^2)^(-5/4), lowered to end at `cut`. An infinite width gives least squares.

    Its tails are nearly Cauchy's, as real noise asks, and its cost needs only square roots.
    """

    width: float
    cut: float
    # Noise of two components may be longer one way. Its covariance is then in proportion to
    # ((1 + stretch, shear), (shear, 1 - stretch)), and a refinement measures r by it.
    stretch: float = 0.0
    shear: float = 0.0


LOSS_WIDTH, LOSS_CUT = 1.7, 5.5  # In units of the scale that a score sees; set by AUC on real matches.
LEAST_SQUARES = Loss(math.inf, math.inf)


@inlined
def round_loss(width: float, cut: float) -> Loss:
    """`Loss(width, cut)` for kernels, where Numba cannot fill in the defaults."""
    return Loss(width, cut, 0.0, 0.0)


@inlined
def square_at(terms: Any, dim: int, j: int) -> Lanes:
    square = splat(0.0)
    for c in range(dim):
        square += terms[0, c, j] * terms[0, c, j]
    return square


@inlined
def make_round(terms: Any, loss: Loss, count: int) -> None:
    """Map packs of residuals and derivatives so that the noise is alike in all directions, and keeps its area."""
    area = math.sqrt(1.0 - loss.stretch**2 - loss.shear**2)
    first = math.sqrt(area / (1.0 + loss.stretch))
    lean, second = loss.shear / (1.0 + loss.stretch), 1.0 / first
    for k in range(len(terms)):
        for j in range(count):
            u, v = terms[k, 0, j], terms[k, 1, j]
            terms[k, 0, j], terms[k, 1, j] = u * first, (v - u * lean) * second


@inlined
def penalise(loss: Loss, square: Lanes, dim: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """A squared residual's cost, weight and curvature; and itself, made finite."""
    rate, limit = 1.0 / (loss.width * loss.width), loss.cut * loss.cut
    inside = square < limit
    square = where(inside, square, limit if limit < math.inf else 0.0)
    if not rate:
        return square, where(inside, 1.0, 0.0), where(inside, 1.0, 0.0), square
    last = 1.0 / (1.0 + rate * limit)
    least, fall = last * sqrt(sqrt(last)), 1.0 / (1.0 + square * rate)
    root = sqrt(sqrt(fall))
    weight = where(inside, maximum(fall * root - least, 0.0), 0.0)
    curvature = where(inside, weight - fall * root * (1.0 - fall) * (2.5 / dim), 0.0)
    return (1.0 - root) * (4.0 / rate) - square * least, weight, curvature, square
