"""Choosing the scale-free score's half-width from the data.

The half-width follows the best model's noise scale to a fixed point. On residuals with no peak that scale is always a
share of the half-width, so growth would never end: it is bounded by the band in which the model is most significant.
"""

from sigmafree.core.interfaces import Evaluation, Geometry, Rows, Scoring
from sigmafree.jit.arrays import Matrix, Vector
from sigmafree.jit.compile import helper
from sigmafree.jit.lanes import maximum, minimum
from sigmafree.scores.width import settle_width, width_in_scales
from sigmafree.verdict.noise import SHOWS_TAILS
from sigmafree.verdict.significance import Band

MAX_NOISE = 0.05  # Of the extent. Any wider, and a model that fits nothing would claim every row.
CLUMP = 0.6  # Of the most significant band. A score's cut that holds less sees only a part of the structure.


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
    """The half-width and the score for a new best model."""
    most = scoring.width
    if band.log_nfa < 0.0:
        most = maximum(width_in_scales(geometry.dim) * minimum(band.scale, MAX_NOISE * scoring.extent), most)
    support = 0
    for i in range(rows.length):
        support += squares[i] < cut * cut
    if support < CLUMP * band.support and rows.length / 5 < band.support < SHOWS_TAILS:
        width = most  # A lucky clump within the noise would hold the width down.
    return settle_width(
        scoring, squares, rows.weights, geometry.dim, geometry.dof, width, (scoring.least_width, most), work
    )
