"""A structure's noise among outliers: Student's t over a flat background, fitted by expectation-maximisation.

Only the rows near the model take part: those short of the next population, which shows as a rise in the histogram of
log residuals. The fit runs on that histogram, so it costs the same for any number of rows, and eight hypotheses run
side by side in lanes.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from sigmafree.jit.algebra import decay, fill, log
from sigmafree.jit.arrays import Vector
from sigmafree.jit.compile import helper, inlined, shared, stage
from sigmafree.jit.lanes import (
    WIDTH,
    Lanes,
    bits,
    bits_float,
    float_bits,
    lane,
    maximum,
    minimum,
    packs,
    splat,
    sqrt,
    stack_floats,
    where,
)

# Four bins to each doubling of the residual, from 1/256 of the noise to 32 times it.
BIN_SHIFT, OCTAVE, BINS_BELOW, BINS = 51, 4, 32, 52
# One over the degrees of freedom, for each lane. The first four start narrow and the others wide.
TAILS = (0.0, 1 / 4, 1 / 2, 1.0, 0.0, 1 / 8, 1 / 3, 2 / 3)
CORE = 7.0  # Sigmas beyond the mode that always take part: room to measure the background beside Gaussian noise.
MAX_CUT = 16.0  # In typical residuals. Tails reach no further, or blunders would pass for them.
RISE = 3.0  # Standard deviations by which a rise is real.
# Blunders expected in each e-fold of distance, however few are seen. It is about the size of the test that rejects one.
BLUNDERS = 0.02
SURPRISE = 3.5  # Nats by which tails, or a background, must be likelier than none: the 1% level for one parameter.
MAX_GROWTH = 5.0  # Of the noise, from the scale that the search saw. Beyond it the fit would be of another structure.
SHOWS_TAILS = 400  # Inliers at which real keypoints' tails are surprising by themselves.
MAX_STEPS = 20


class Noise(NamedTuple):
    sigma: float  # Of Gaussian noise with the same median.
    scale: float  # Student's.
    tails: float
    freedom: float  # The residuals' degrees of freedom.
    support: float  # The expected number of inliers.
    odds: float  # Against being an inlier, for a row with no residual.
    cut: float  # Where the odds are even.


PlainNoise: TypeAlias = tuple[float, float, float, float, float, float, float]


@shared
def gaussian(sigma: float) -> Noise:
    """A start for the fit."""
    return Noise(sigma, sigma, 0.0, math.inf, 0.0, 1e-4, 4.0 * sigma)


@shared
def median_square(dim: int) -> float:
    """Of unit Gaussian noise, to within 5%."""
    return dim - 0.55


@shared
def predictive_tails(noise: Noise) -> float:
    """A scale from few rows is itself uncertain, which lengthens the tails for a new row."""
    return noise.tails + 1.0 / noise.freedom


@shared
def log_peak(tails: float, dim: int) -> float:
    """The log density of unit noise at zero, over a Gaussian's."""
    if tails < 1e-9:
        return 0.0
    half = 0.5 / tails
    return math.lgamma(half + 0.5 * dim) - math.lgamma(half) - 0.5 * dim * math.log(half)


@inlined
def falloff(x: Lanes, tails: Lanes, dim: int) -> Lanes:
    """The density at a squared residual of `x` variances, over that at zero."""
    return decay(where(tails > 1e-4, log(1.0 + tails * x) * (0.5 / tails + 0.5 * dim), 0.5 * x))


@inlined
def _root_power(x: Lanes, dim: int) -> Lanes:
    power = sqrt(x) if dim & 1 else splat(1.0)
    for _ in range(dim // 2):
        power *= x
    return power


@helper
def _histogram(squares: Vector, counts: Vector, first: int, sizes: Vector, sums: Vector) -> None:
    fill(sizes, 0.0)
    fill(sums, 0.0)
    top = bits_float((first + len(sizes)) << BIN_SHIFT)
    for i in range(len(squares)):
        if squares[i] < top:
            place = max((float_bits(squares[i]) >> BIN_SHIFT) - first, 0)
            sizes[place] += counts[i]
            sums[place] += counts[i] * squares[i]


@helper
def _next_population(sizes: Vector) -> int:
    """The bin at which the counts, having fallen, clearly rise again."""
    valley = math.inf
    for start in range(BINS_BELOW, BINS):
        count = 0.0
        for k in range(OCTAVE):
            count += sizes[start + k]
        if count - valley > RISE * math.sqrt(count + valley + 1.0):
            return start
        valley = minimum(count, valley)
    return BINS


@helper
def _likeliest(
    sizes: Vector,
    means: Vector,
    total: float,
    dim: int,
    dof: int,
    start: float,
    median: float,
    least: float,
    most: float,
) -> Noise:
    """From the filled bins, whose mean squares rise. The other arguments are variances."""
    values, rows, core = stack_floats(3, WIDTH), 0.0, (CORE + math.sqrt(dim)) ** 2
    for k in range(WIDTH):
        # Rounding that shows in the residuals hides the shape of the noise.
        values[0, k] = TAILS[k] if 16.0 * least < start else 0.0
        values[1, k] = math.exp(
            log_peak(values[0, k], dim) + (1.0 - 0.5 * dim) * math.log(2.0) - math.lgamma(0.5 * dim)
        )
        values[2, k] = maximum(median, least) if k < 4 else 4.0 * start
    for i in range(len(sizes)):
        rows += sizes[i]
    tails, peak, variance = packs(values)[0, 0], packs(values)[1, 0], minimum(packs(values)[2, 0], most)
    support, outliers = splat(0.8 * rows), splat(0.2 * rows)
    likelihood = background = splat(0.0)
    settled = False
    for step in range(MAX_STEPS):
        # Densities are per e-fold of distance, over the power of the residual that they all share.
        inverse, last = 1.0 / variance, settled or step == MAX_STEPS - 1
        background = outliers * dim / _root_power(maximum(means[len(means) - 1] * inverse, core), dim)
        members = strays = spread = splat(0.0)
        for i in range(len(sizes)):
            x = means[i] * inverse
            inside = support * peak * falloff(x, tails, dim)
            density = inside + background + BLUNDERS / _root_power(x + 9.0, dim)
            share = sizes[i] / density
            members += share * inside
            strays += share * background
            spread += share * inside * x / (1.0 + tails * x)
            if last:
                likelihood += sizes[i] * log(density)
        if last:
            # Integrating the model's parameters out gives back one residual for each (Patterson and Thompson 1971).
            likelihood -= 0.5 * (rows * dim - dof) * log(variance) + support + outliers
        # Dividing by the weights' sum, not by their number, has the same fixed point and gets there sooner.
        change = spread * members / (maximum(members - tails * spread, 1e-3) * maximum(members * dim - dof, 0.5))
        before, moved = variance, abs(strays - outliers)
        support, outliers = maximum(members, 1e-3), strays
        variance = maximum(minimum(variance * change, most), least)
        if last:
            break
        settled = step > 0 and not bits((abs(variance - before) > 0.015 * before) | (moved > 0.3 + 0.05 * outliers))
    # Among outliers, long tails are the rule, and a few rows cannot rule them out.
    clean = lane(support, 0) > 0.9 * total
    doubt = 1.0 if clean else minimum(0.1 + lane(support, 0) / SHOWS_TAILS, 1.0)
    likelihood -= SURPRISE * (where(tails > 0.0, doubt, 0.0) + minimum(outliers, 1.0))
    # Rows that the model can fit exactly say nothing of the noise.
    likelihood = where(support * dim - dof > 0.9, likelihood, -math.inf)
    best = 0
    for k in range(WIDTH):
        best = k if lane(likelihood, k) > lane(likelihood, best) else best
    if not lane(likelihood, best) > -math.inf:
        return gaussian(math.sqrt(start))
    count, length = lane(support, best), lane(tails, best)
    # The median of a t lies this far beyond a Gaussian's, to within 2%.
    sigma = math.sqrt(maximum(lane(variance, best) - least, least)) * (
        1.0 + (0.34 + 0.13 * length) * length * dim**-0.2
    )
    height = count * lane(peak, best)
    return Noise(
        sigma,
        math.sqrt(lane(variance, best)),
        length,
        count * dim - dof,
        count,
        lane(background, best) / height,
        BLUNDERS / height,
    )


@helper
def _with_cut(found: Noise, dim: int, farthest: float) -> Noise:
    """`found` has the background's odds, and in place of a cut those of a blunder."""
    tails, x = maximum(predictive_tails(found), 1e-6), 9.0
    power = 0.5 / tails + 0.5 * dim
    for _ in range(8):
        odds = found.odds + found.cut / (x + 9.0) ** (0.5 * dim)
        x = minimum(maximum(math.expm1(-math.log(odds) / power) / tails, 1.0 * dim), farthest / found.scale**2)
    odds = maximum(odds, math.exp(-power * math.log1p(tails * x)))
    return Noise(found.sigma, found.scale, found.tails, found.freedom, found.support, odds, found.scale * math.sqrt(x))


@helper
def fit_noise(squares: Vector, counts: Vector, dim: int, dof: int, scale: float, least: float, most: float) -> Noise:
    """From a rough `scale`. Each row stands for `counts` of them. Rounding alone would give a sigma of `least`."""
    sizes, sums = stack_floats(56), stack_floats(56)
    scale, total = maximum(scale, least), 0.0
    for i in range(len(counts)):
        total += counts[i]
    for _ in range(8):
        variance = scale * scale
        first = (float_bits(variance * dim) >> BIN_SHIFT) - BINS_BELOW
        _histogram(squares, counts, first, sizes, sums)
        stop = max(_next_population(sizes), (float_bits(variance * (CORE + math.sqrt(dim)) ** 2) >> BIN_SHIFT) - first)
        filled, near, median = 0, 0.0, variance
        for place in range(stop):
            # Near zero the density hardly changes, so those bins are merged.
            if filled and sums[place] < sizes[place] * 0.1 * variance:
                sizes[filled - 1] += sizes[place]
                sums[filled - 1] += sums[place]
            elif sizes[place] > 0.0:
                sums[filled], sizes[filled] = sums[place], sizes[place]
                filled += 1
        for place in range(filled):
            sums[place] = sums[place] / sizes[place] + dim * least * least
            near += sizes[place] * (sums[place] < 9.0 * dim * variance)
        if not filled:
            return gaussian(scale)
        # The rows that the model can fit exactly do not count.
        below = 0.5 * (near + dof / dim)
        for place in range(filled):
            median = sums[place] / median_square(dim) if below > 0.0 else median
            below -= sizes[place]
        found = _likeliest(
            sizes[:filled],
            sums[:filled],
            total,
            dim,
            dof,
            variance,
            median,
            least * least,
            maximum(most, 2.0 * least) ** 2,
        )
        if found.freedom == math.inf:
            return found
        if 0.7 * scale < found.scale < 1.4 * scale:
            break
        scale = found.scale
    return _with_cut(found, dim, minimum(bits_float((first + stop) << BIN_SHIFT), dim * (MAX_CUT * found.sigma) ** 2))


@stage
def _noise_of(squares: Vector, counts: Vector, dim: int, dof: int, scale: float, least: float) -> PlainNoise:
    return fit_noise(squares, counts, dim, dof, scale, least, MAX_GROWTH * scale)[:]


def noise_of(squares: Vector, dim: int, dof: int, scale: float, least: float) -> Noise:
    return Noise(*_noise_of.run(squares, np.ones(len(squares)), dim, dof, scale, least))
