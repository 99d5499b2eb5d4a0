"""Is a model better than chance? The a-contrario test of Moisan and Stival 2004, with the chance measured."""

import math
from typing import NamedTuple

from sigmafree.core.interfaces import Geometry
from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import Vector
from sigmafree.jit.compile import helper, shared
from sigmafree.jit.lanes import bits_float, float_bits, maximum, stack_floats

BANDS, BAND_SHIFT = 64, 51  # Two bands to each doubling of the squared residual.
# Structureless data are denser near their middle: a Gaussian blob by 1.4 for each component of the residual.
MIN_CONTRAST = 1.75
SURROUNDINGS = 8  # A structure is also that much denser than the band four times as wide.
HANDFUL = 8
ENOUGH_SCRAMBLED = 8  # Under this many, the chance is extrapolated from a wider band.


class Hypotheses(NamedTuple):
    """How many models were on offer."""

    free_rows: float  # The rows that any one of them can fit.
    solutions: int
    dim: int
    dof: int


@shared
def hypotheses_of(geometry: Geometry) -> Hypotheses:
    free_rows = float(max(geometry.sample_size, geometry.dof / geometry.dim))
    return Hypotheses(free_rows, geometry.solutions, geometry.dim, geometry.dof)


class Band(NamedTuple):
    log_nfa: float  # The logarithm of how many models this good noise would give.
    support: float
    scale: float  # The root mean square of a residual's component within the cut.


@shared
def log_choose(n: float, k: float) -> float:
    return math.lgamma(n + 1.0) - math.lgamma(k + 1.0) - math.lgamma(n - k + 1.0)


@helper
def _cumulate(squares: Vector, first: int, counts: Vector, sums: Vector) -> None:
    """Rows and their squares within each band; `first` is the key of the narrowest."""
    fill(counts, 0.0)
    fill(sums, 0.0)
    widest = bits_float((first + BANDS) << BAND_SHIFT)
    for i in range(len(squares)):
        if squares[i] < widest:
            band = max((float_bits(squares[i]) >> BAND_SHIFT) - first, 0)
            counts[band] += 1.0
            sums[band] += squares[i]
    for band in range(1, BANDS):
        counts[band] += counts[band - 1]
        sums[band] += sums[band - 1]


@helper
def most_significant_band(hypotheses: Hypotheses, squares: Vector, extent: float, scrambled: Vector) -> Band:
    """The cut at which the model is least likely to be an accident.

    An unrelated row falls within a cut as often as the rows near the model would if spread evenly out to `extent`, or
    as often as the `scrambled` rows do, whichever is more.
    """
    counts, sums, others = stack_floats(BANDS), stack_floats(BANDS), stack_floats(BANDS)
    first = (float_bits(extent * extent) >> BAND_SHIFT) - BANDS
    _cumulate(scrambled, first, others, sums)
    _cumulate(squares, first, counts, sums)
    m, solutions, dim, dof = hypotheses
    power = 0.5 * dim
    n = maximum(len(squares) - m, 1.0 / dim)
    tests = math.log(solutions * min(max(n, 1.0), BANDS / 2)) + log_choose(n + m, m)
    log_contrast = dim * math.log(MIN_CONTRAST)
    best, density, even = Band(math.inf, 0.0, 0.0), -math.inf, 0.0
    for band in range(BANDS - 1, -1, -1):
        k = counts[band] - m
        if k <= 0.0:
            break
        edge = bits_float((first + band + 1) << BAND_SHIFT)
        log_volume = power * math.log(edge)
        if band == BANDS - 1:
            even = math.log(k / n) - log_volume
        if others[band] >= ENOUGH_SCRAMBLED:
            density = math.log(others[band] / len(scrambled)) - log_volume
        if band and counts[band - 1] == counts[band]:
            continue
        log_alpha, log_share = maximum(even, density) + log_volume, math.log(k / n)
        around = min(band + SURROUNDINGS, BANDS - 1)
        peak = math.log(counts[band] / counts[around]) + power * 0.5 * math.log(2.0) * (around - band)
        if log_share - log_alpha > log_contrast and peak > log_contrast:
            # Chernoff's bound on the binomial tail.
            log_nfa = tests + k * (log_alpha - log_share)
            if k == n and n + m < HANDFUL:
                log_nfa -= tests  # Nothing was selected: this is just the fit to all the rows.
            if k < n:
                log_nfa += (n - k) * math.log((1.0 - math.exp(log_alpha)) / (1.0 - k / n))
            if log_nfa < best.log_nfa:
                freedom = maximum(counts[band] * dim - dof, 1.0)
                best = Band(log_nfa, counts[band], math.sqrt(sums[band] / freedom))
    return best
