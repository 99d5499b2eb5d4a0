"""Choosing the scale-free score's half-width from the data.

The half-width is the fixed point of a = 14 s, approached from the band in which the best model is most significant.
Growing it blindly would run away on a wrong model, whose s is always a share of a.
"""

import math

from sigmafree.engine.interfaces import Evaluation, Scoring, evaluate
from sigmafree.jit.arrays import Matrix, Vector
from sigmafree.jit.compile import helper
from sigmafree.jit.lanes import maximum, minimum
from sigmafree.jit.tune import T

WIDTH_IN_SCALES = 14.0
MOST_STEPS = 60


@helper
def width_in_scales(dim: int) -> float:
    return T(2, 1.7) * math.exp(0.5 + 1.0 / dim) / math.sqrt(2 / math.pi)


@helper
def settle_width(
    scoring: Scoring, squares: Vector, weights: Vector, dim: int, dof: int, width: float, most: float, work: Matrix
) -> tuple[float, Evaluation]:
    """The fixed point nearest to `width`, rising no higher than `most`, and the score there."""
    found = Evaluation(-math.inf, 0.0, 0.0)
    for _ in range(MOST_STEPS):
        found = evaluate(scoring.evaluate, squares, weights, dim, dof, width, scoring.settings, work)
        wanted = maximum(minimum(width_in_scales(dim) * found.scale, most), scoring.least_width)
        if 0.95 * width < wanted < 1.05 * width:
            break
        # Once it has fallen it never rises, so the steps end.
        width, most = wanted, wanted if wanted < width else most
    return width, found
