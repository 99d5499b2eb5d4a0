"""Choosing the scale-free score's half-width from the data.

The half-width follows the best model's noise scale to a fixed point. On residuals with no peak that scale is always a
share of the half-width, so growth would never end: it is bounded by the band in which the model is most significant.
"""

import math

from sigmafree.core.interfaces import Evaluation, Geometry, Rows, Scoring
from sigmafree.jit.arrays import Matrix, Vector
from sigmafree.jit.compile import helper
from sigmafree.jit.lanes import maximum, minimum
from sigmafree.jit.sorting import select
from sigmafree.scores.width import settle_width, width_in_scales
from sigmafree.verdict.significance import Band, hypotheses_of, most_significant_band

MAX_NOISE = 0.05  # Of the extent. Any wider, and a model that fits nothing would claim every row.
CORE_LOG_NFA = -5.0
CLUMP, CROWD = 0.6, 0.2  # A clump holds less than this share of a band, which holds more than this share of the rows.


@helper
def _has_core(geometry: Geometry, squares: Vector, radius: float) -> bool:
    """Whether the rows within `radius` crowd towards the model by more than luck."""
    return most_significant_band(hypotheses_of(geometry), squares, radius, squares[:0], True).log_nfa < CORE_LOG_NFA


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
        most = maximum(ratio * minimum(band.scale, MAX_NOISE * scoring.extent), most)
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
