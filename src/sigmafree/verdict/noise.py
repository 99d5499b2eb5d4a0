"""The noise scale of a fitted model: a Gaussian over a flat background, fitted by expectation-maximisation.

It owes nothing to the score's prior, and is not biased by any cut.
"""

import math
from typing import NamedTuple

from sigmafree.jit.algebra import decay
from sigmafree.jit.arrays import Vector
from sigmafree.jit.compile import helper, inlined
from sigmafree.jit.lanes import maximum, minimum, packs, splat, total, where
from sigmafree.jit.sorting import select

# The background is counted between these many sigmas, where inliers no longer reach.
RING_START, RING_END = 4.5, 12.0
MOST_STEPS = 40
# The second layer of quantised residuals: far beyond the first, near the model, and thin.
LAYER_GAP, LAYER_REACH, LAYER_THICKNESS = 20.0, 1 / 30, 0.002


class Noise(NamedTuple):
    sigma: float
    odds: float  # Against being an inlier, for a row with no residual.


@inlined
def _ball(radius: float, dim: int) -> float:
    """Its volume, over the Gaussian's normalising constant, for a radius in sigmas."""
    return math.exp(dim * math.log(radius / math.sqrt(2.0)) - math.lgamma(0.5 * dim + 1.0))


@helper
def estimate_noise(
    squares: Vector, counts: Vector, dim: int, dof: int, start: Noise, least: float, most: float, extent: float
) -> Noise:
    """Each row stands for `counts` of them. Sigma stays between `least` and `most`."""
    residuals, copies = packs(squares), packs(counts)
    sigma, odds = maximum(start.sigma, least), start.odds
    last, last_odds = sigma, odds
    ring_volume = _ball(RING_END, dim) - _ball(RING_START, dim)
    for _ in range(MOST_STEPS):
        rate = 0.5 / (sigma * sigma)
        rows = inliers = spread = ring = splat(0.0)
        for j in range(len(residuals)):
            x = minimum(residuals[j] * rate, RING_END**2)
            peak = decay(x)
            share = copies[j] * peak / (peak + odds)
            rows += copies[j]
            inliers += share
            spread += share * x
            ring += where((x > 0.5 * RING_START**2) & (x < 0.5 * RING_END**2), copies[j], 0.0)
        support = maximum(total(inliers), 1e-3)
        if support * dim - dof < 0.9 and sigma < start.sigma:
            return Noise(last, last_odds)  # Rows that the model can fit exactly say nothing of the noise.
        # The ring holds few rows, so the outliers at large act as a prior worth one more.
        overall = (maximum(total(rows) - support, 0.0) + 0.5) / _ball(maximum(extent / sigma, RING_END), dim)
        last, last_odds = sigma, odds
        odds = maximum((total(ring) + 1.0) / (ring_volume + 1.0 / overall) / support, 1e-25)
        sigma *= math.sqrt(2.0 * total(spread) / maximum(support * dim - dof, 0.5))
        sigma = maximum(minimum(sigma, most), least)
        if abs(sigma - last) < 0.003 * last and abs(odds - last_odds) < 0.1 * odds:
            break
    return Noise(sigma, odds)


@helper
def quantum(squares: Vector, sigma: float, extent: float, spare: Vector) -> float:
    """The step of quantised residuals whose first layer is exact, or 0. Rounding hides their noise in that layer."""
    gap, reach = (LAYER_GAP * sigma) ** 2, (LAYER_REACH * extent) ** 2
    if gap > reach:
        return 0.0
    exact, near = 0, 0
    for i in range(len(squares)):
        spare[near] = squares[i]
        exact += squares[i] <= gap
        near += (squares[i] > gap) & (squares[i] < reach)
    # A thick second layer may lie behind a few outliers, a thin one must come first.
    for rank in (exact // 20, 1):
        if rank < near:
            layer, tied = select(spare[:near], rank), 0
            for i in range(near):
                tied += abs(spare[i] - layer) < LAYER_THICKNESS * layer
            if tied >= max(4, rank):
                return math.sqrt(layer)
    return 0.0
