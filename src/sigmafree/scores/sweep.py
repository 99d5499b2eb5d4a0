"""The exact maximum of the scale-free score over all inlier sets, without a full sort.

The best set is a prefix of the sorted residuals. The score is the logarithm of a mixture over the variance, so it is
convex in the prefix's size and sum of squares. Within a bin of residuals those two move inside a triangle, whose
corners bound the score. The bins whose bound beats the best bin edge are split again, until few rows are left to sort.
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
PARTS, SORTED = 24, 12  # The most bins of a further split; and the rows that are quicker to sort than to split.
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


class Bins(NamedTuple):
    """Of squared residuals, by their leading bits. The first reaches down to `floor`."""

    first: int
    shift: int
    length: int
    floor: float


class Prefix(NamedTuple):
    value: float
    size: float
    squares: float


@inlined
def _log_gamma(x: float) -> float:
    """Stirling's series is as exact from 16 on, and three times as fast."""
    if x < 16.0:
        return math.lgamma(x)
    y = 1.0 / (x * x)
    series = (1 / 12 - y * (1 / 360 - y * (1 / 1260 - y * (1 / 1680)))) / x
    return (x - 0.5) * math.log(x) - x + 0.5 * math.log(2 * math.pi) + series


@helper
def _gain(terms: Terms, size: float, squares: float) -> float:
    """The score of a prefix, less the constant N d ln 2a."""
    freedom = size * terms.dim - terms.dof
    if freedom < MIN_FREEDOM:
        return -math.inf
    shape, rate = 0.5 * freedom + terms.shape, 0.5 * (squares + size * terms.rounding) + terms.rate
    return _log_gamma(shape) - shape * math.log(rate) - 0.5 * freedom * math.log(2 * math.pi) + size * terms.log_volume


@helper
def _keep_within(squares: Vector, weights: Vector, low: float, high: float, work: Matrix) -> int:
    count, kept, kept_weights = 0, work[0], work[1]
    for i in range(len(squares)):
        square = squares[i]
        kept[count], kept_weights[count] = square, weights[i]
        count += (square >= low) & (square < high)
    return count


@inlined
def _edge(bins: Bins, index: int) -> float:
    return float(bits_float((bins.first + index) << bins.shift)) if index else bins.floor


@helper
def _contest(
    terms: Terms, bins: Bins, work: Matrix, count: int, below: Prefix, best: Prefix
) -> tuple[int, int, Prefix, Prefix]:
    """The range of bins that may hold a better prefix, the prefix below that range, and the best one so far."""
    sizes, sums, values = stack_floats(EDGES), stack_floats(EDGES), stack_floats(EDGES)
    fill(sizes[: bins.length + 1], 0.0)
    fill(sums[: bins.length + 1], 0.0)
    for i in range(count):
        edge = max((float_bits(work[0, i]) >> bins.shift) - bins.first, 0) + 1
        sizes[edge] += work[1, i]
        sums[edge] += work[1, i] * work[0, i]
    values[0], sizes[0], sums[0] = below
    for edge in range(1, bins.length + 1):
        filled = sizes[edge] > 0.0
        sizes[edge] += sizes[edge - 1]
        sums[edge] += sums[edge - 1]
        values[edge] = _gain(terms, sizes[edge], sums[edge]) if filled else values[edge - 1]
        if values[edge] > best.value:
            best = Prefix(values[edge], sizes[edge], sums[edge])
    low = high = 0
    for index in range(bins.length):
        added, left, right = sizes[index + 1] - sizes[index], _edge(bins, index), _edge(bins, index + 1)
        if added > 0.0 and values[index + 1] > -math.inf:
            run = (added * right - (sums[index + 1] - sums[index])) / (right - left)
            corner = _gain(terms, sizes[index] + run, sums[index] + run * left)
            if values[index] == -math.inf:  # The score begins in this bin: bound it from its least size.
                least = (terms.dof + MIN_FREEDOM + 1e-9) / terms.dim
                corner = maximum(_gain(terms, least, sums[index] + (least - sizes[index]) * left), corner)
            if corner > best.value:
                low, high = low if high else index, index + 1
    return low, high, Prefix(values[low], sizes[low], sums[low]), best


@helper
def _best_prefix(terms: Terms, bins: Bins, work: Matrix, count: int) -> Prefix:
    """Of the first `count` squares and weights in `work`, which it reorders."""
    best = below = Prefix(-math.inf, 0.0, 0.0)
    while count > SORTED:
        low, high, below, best = _contest(terms, bins, work, count, below, best)
        before, floor = count, _edge(bins, low)
        count = _keep_within(work[0, :count], work[1], floor, _edge(bins, high), work)
        finer = int(math.log2(PARTS / max(high - low, 1)))
        if (count == before and (low == 0 or finer < 1)) or not 0 <= finer < bins.shift - 32:
            break
        bins = Bins((bins.first + low) << finer, bins.shift - finer, (high - low) << finer, floor)
    sort_pairs(work[0, :count], work[1])
    _, size, squares = below
    for i in range(count):
        size, squares = size + work[1, i], squares + work[1, i] * work[0, i]
        value = _gain(terms, size, squares)
        if value > best.value:
            best = Prefix(value, size, squares)
    return best


@kernel
def sweep(
    squares: Vector, weights: Vector, dim: int, dof: int, width: float, settings: Vector, work: Matrix
) -> Evaluation:
    """`settings`: the prior's shape and rate; a further rate, and the rounding, as shares of the squared width."""
    rate, rounding = settings[1] + settings[2] * width * width, settings[3] * width * width * dim
    terms = Terms(dim, dof, settings[0], rate, rounding, dim * math.log(2.0 * width))
    ceiling = dim * (REACH * width) ** 2
    while True:
        if not 1e-290 < ceiling < 1e300:
            return Evaluation(-math.inf, 0.0, 0.0)
        bins = Bins((float_bits(ceiling) >> BIN_SHIFT) + 1 - BINS, BIN_SHIFT, BINS, 0.0)
        best, size, total = _best_prefix(
            terms, bins, work, _keep_within(squares, weights, 0.0, _edge(bins, BINS), work)
        )
        if best > -math.inf:
            break
        ceiling *= 2.0**16  # Too few rows are in reach to leave a degree of freedom.
    scale = math.sqrt((total + size * rounding + 2.0 * rate) / (size * dim - dof + 2.0 * terms.shape))
    log_ratio = maximum(math.log(width * math.sqrt(2 / math.pi) / scale), 0.0)
    return Evaluation(best, scale * math.sqrt(2.0 * dim * log_ratio) if scale else 0.0, scale)
