"""The half-width at which the scale-free score agrees with the noise that it sees."""

import math

from sigmafree.core.interfaces import Evaluation, Scoring, evaluate
from sigmafree.jit.arrays import Matrix, Vector
from sigmafree.jit.compile import helper
from sigmafree.jit.lanes import maximum, minimum

MAX_STEPS = 60


@helper
def width_in_scales(dim: int) -> float:
    """On flat residuals the scale is 0.18, 0.29 or 0.35 half-widths, so these about double the half-width a step."""
    return 12.5 if dim == 1 else 7.5 if dim == 2 else 4.8


@helper
def settle_width(
    scoring: Scoring,
    squares: Vector,
    weights: Vector,
    dim: int,
    dof: int,
    width: float,
    bounds: tuple[float, float],
    work: Matrix,
) -> tuple[float, Evaluation]:
    """The fixed point nearest to `width`, within `bounds`, and the score there."""
    found, (least, most) = Evaluation(-math.inf, 0.0, 0.0), bounds
    for _ in range(MAX_STEPS):
        found = evaluate(scoring.evaluate, squares, weights, dim, dof, width, scoring.settings, work)
        wanted = maximum(minimum(width_in_scales(dim) * found.scale, most), least)
        if 0.95 * width < wanted < 1.05 * width:
            break
        # Once it has fallen it never rises, so the steps end.
        width, most = wanted, wanted if wanted < width else most
    return width, found
