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


LOSS_WIDTH, LOSS_CUT = 1.7, 5.5  # In units of the scale that a score sees; set by AUC on real matches.
LEAST_SQUARES = Loss(math.inf, math.inf)


@inlined
def square_at(terms: Any, dim: int, j: int) -> Lanes:
    square = splat(0.0)
    for c in range(dim):
        square += terms[0, c, j] * terms[0, c, j]
    return square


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
