"""Choosing the scale-free score's half-width from the data.

The half-width follows the best model's noise scale to a fixed point. On residuals with no peak that scale is always a
share of the half-width, so growth would never end: it is bounded by the band in which the model is most significant.
"""

import math

from sigmafree.engine.interfaces import Evaluation, Geometry, Rows, Scoring, evaluate
from sigmafree.jit.arrays import Matrix, Vector
from sigmafree.jit.compile import helper
from sigmafree.jit.lanes import maximum, minimum
from sigmafree.jit.sorting import select
from sigmafree.verdict.significance import Band, most_significant_band

MOST_NOISE = 0.05  # Of the extent. Any wider, and a model that fits nothing would claim every row.
MOST_STEPS = 60
CORE_LOG_NFA = -5.0
CLUMP, CROWD = 0.6, 0.2  # A clump holds less than this share of a band, which holds more than this share of the rows.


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
    for _ in range(MOST_STEPS):
        found = evaluate(scoring.evaluate, squares, weights, dim, dof, width, scoring.settings, work)
        wanted = maximum(minimum(width_in_scales(dim) * found.scale, most), least)
        if 0.95 * width < wanted < 1.05 * width:
            break
        # Once it has fallen it never rises, so the steps end.
        width, most = wanted, wanted if wanted < width else most
    return width, found


@helper
def _has_core(geometry: Geometry, squares: Vector, radius: float) -> bool:
    """Whether the rows within `radius` crowd towards the model by more than luck."""
    return most_significant_band(geometry, squares, radius, squares[:0], True).log_nfa < CORE_LOG_NFA


@helper
def _majority_scale(geometry: Geometry, squares: Vector, spare: Vector) -> float:
    """The noise of the better half of the rows (Rousseeuw and Leroy 1987), or 0 if a core within it is no accident."""
    n, m = len(squares), geometry.sample_size
    for i in range(n):
        spare[i] = minimum(squares[i], math.inf)
    radius = math.sqrt(select(spare[:n], min((n + m) // 2, n - 1)))
    if n <= m or not 0.0 < radius < math.inf or _has_core(geometry, squares, 2.0 * radius):
        return 0.0
    return 1.1 * (1.0 + 2.0 / (n - m)) * radius


@helper
def adapt_width(
    geometry: Geometry,
    rows: Rows,
    scoring: Scoring,
    squares: Vector,
    band: Band,
    cut: float,
    width: float,
    work: Matrix,
) -> tuple[float, Evaluation]:
    """The half-width and the score for a new best model, whose `cut` is that of the present width."""
    ratio, least, most = width_in_scales(geometry.dim), scoring.least_width, scoring.width
    support = 0
    for i in range(rows.length):
        support += squares[i] < cut * cut
    if band.log_nfa < 0.0:
        most = maximum(ratio * minimum(band.scale, MOST_NOISE * scoring.extent), most)
    if least < scoring.width:
        # With no floor of its own, the width would follow ever luckier subsets of a small table down to nothing.
        least = maximum(minimum(ratio * _majority_scale(geometry, squares[: rows.length], work[0]), most), least)
    if (
        support < CLUMP * band.support
        and band.support > CROWD * rows.length
        and not _has_core(geometry, squares[: rows.length], 4.0 * cut)
    ):
        width = most  # A lucky clump within the noise would hold the width down.
    return settle_width(scoring, squares, rows.weights, geometry.dim, geometry.dof, width, (least, most), work)
