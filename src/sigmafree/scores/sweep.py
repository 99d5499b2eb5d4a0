"""The exact maximum of the scale-free score over all inlier sets, without a full sort.

The best set is a prefix of the sorted residuals. The score is the logarithm of a mixture over the variance, so it is
convex in the prefix's size and sum of squares. Within a bin of residuals those two move inside a triangle, whose
corners bound the score. Only the bins whose bound beats the best bin edge are sorted.
"""

import math
from typing import NamedTuple

from sigmafree.core.interfaces import Evaluation
from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import Matrix, Vector
from sigmafree.jit.compile import helper, inlined, kernel
from sigmafree.jit.lanes import bits_float, float_bits, maximum, stack_floats
from sigmafree.jit.sorting import sort_pairs

BINS, BIN_SHIFT = 48, 51  # Two bins to each doubling of the squared residual.
EDGES = BINS + 1
# A row cannot raise the score from beyond sqrt(dim) times this many half-widths, whatever the noise.
REACH = math.sqrt(2 / (math.pi * math.e))
MIN_FREEDOM = 0.999  # Weights are fractions, and Jeffreys' score has a pole at zero.


class Terms(NamedTuple):
    dim: int
    dof: int
    shape: float
    rate: float
    rounding: float  # Added to each squared residual.
    log_volume: float


@helper
def _gain(terms: Terms, size: float, squares: float) -> float:
    """The score of a prefix, less the constant N d ln 2a."""
    freedom = size * terms.dim - terms.dof
    if freedom < MIN_FREEDOM:
        return -math.inf
    shape, rate = 0.5 * freedom + terms.shape, 0.5 * (squares + size * terms.rounding) + terms.rate
    return math.lgamma(shape) - shape * math.log(rate) - 0.5 * freedom * math.log(2 * math.pi) + size * terms.log_volume


@helper
def _keep_within(squares: Vector, weights: Vector, low: float, high: float, work: Matrix) -> int:
    count, kept, kept_weights = 0, work[0], work[1]
    for i in range(len(squares)):
        square = squares[i]
        kept[count], kept_weights[count] = square, weights[i]
        count += (square >= low) & (square < high)
    return count


@inlined
def _edge(first: int, index: int) -> float:
    return float(bits_float((first + index) << BIN_SHIFT)) if index else 0.0


@kernel
def sweep(
    squares: Vector, weights: Vector, dim: int, dof: int, width: float, settings: Vector, work: Matrix
) -> Evaluation:
    """`settings`: the prior's shape and rate; a further rate, and the rounding, as shares of the squared width."""
    rate, rounding = settings[1] + settings[2] * width * width, settings[3] * width * width * dim
    terms = Terms(dim, dof, settings[0], rate, rounding, dim * math.log(2.0 * width))
    sizes, sums, values = stack_floats(EDGES), stack_floats(EDGES), stack_floats(EDGES)
    ceiling = dim * (REACH * width) ** 2
    while True:
        if not 1e-290 < ceiling < 1e300:
            return Evaluation(-math.inf, 0.0, 0.0)
        first = (float_bits(ceiling) >> BIN_SHIFT) + 1 - BINS
        count = _keep_within(squares, weights, 0.0, _edge(first, BINS), work)
        fill(sizes, 0.0)
        fill(sums, 0.0)
        for i in range(count):
            edge = max((float_bits(work[0, i]) >> BIN_SHIFT) - first, 0) + 1
            sizes[edge] += work[1, i]
            sums[edge] += work[1, i] * work[0, i]
        best, size, total = -math.inf, 0.0, 0.0
        values[0] = best
        for edge in range(1, BINS + 1):
            filled = sizes[edge] > 0.0
            sizes[edge] += sizes[edge - 1]
            sums[edge] += sums[edge - 1]
            values[edge] = _gain(terms, sizes[edge], sums[edge]) if filled else values[edge - 1]
            if values[edge] > best:
                best, size, total = values[edge], sizes[edge], sums[edge]
        if best > -math.inf:
            break
        ceiling *= 2.0**16  # Too few rows are in reach to leave a degree of freedom.

    low, high = BINS, 0
    for index in range(BINS):
        added, left, right = sizes[index + 1] - sizes[index], _edge(first, index), _edge(first, index + 1)
        if added > 0.0 and values[index + 1] > -math.inf:
            run = (added * right - (sums[index + 1] - sums[index])) / (right - left)
            corner = _gain(terms, sizes[index] + run, sums[index] + run * left)
            if values[index] == -math.inf:  # The score begins in this bin: bound it from its least size.
                least = (dof + MIN_FREEDOM + 1e-9) / dim
                corner = maximum(_gain(terms, least, sums[index] + (least - sizes[index]) * left), corner)
                corner = corner if sizes[index] + run > least else math.inf
            if corner > best:
                low, high = min(low, index), index + 1
    count = _keep_within(work[0, :count], work[1], _edge(first, low), _edge(first, high), work)
    sort_pairs(work[0, :count], work[1])
    running_size, running_total = sizes[low], sums[low]
    for i in range(count):
        running_size += work[1, i]
        running_total += work[1, i] * work[0, i]
        value = _gain(terms, running_size, running_total)
        if value > best:
            best, size, total = value, running_size, running_total

    scale = math.sqrt((total + size * rounding + 2.0 * rate) / (size * dim - dof + 2.0 * terms.shape))
    log_ratio = maximum(math.log(width * math.sqrt(2 / math.pi) / scale), 0.0)
    return Evaluation(best, scale * math.sqrt(2.0 * dim * log_ratio) if scale else 0.0, scale)
