"""The final fit: the model and its noise in turn, on the loss that suits the residuals."""

import math

import numpy as np

from sigmafree.engine.interfaces import Geometry, Rows, measure
from sigmafree.engine.least_squares import Loss, limit_leverage, minimise, penalise, workspace
from sigmafree.engine.subsets import gather_near, room_for
from sigmafree.jit.algebra import pack_count
from sigmafree.jit.arrays import Vector
from sigmafree.jit.compile import helper, stage
from sigmafree.jit.lanes import maximum, minimum, packs, splat, total
from sigmafree.verdict.noise import Noise, estimate_noise, quantum

MOST_ROUNDS, STEPS = 10, 15
MOST_LEVERAGE = 2.5
# The losses on offer, in sigmas: each is half as wide as the last, and reaches further.
WIDEST, NARROWEST, NEAREST_CUT, CUT_GROWTH = 6.4, 0.7, 4.5, 1.4
# In units of the scale that the search saw, which is of the noise's core: the most that sigma can be, and the most
# that the loss follows it, as heavy tails inflate sigma.
MOST_NOISE, MOST_CORE = 5.0, 1.5


@helper
def _best_loss(squares: Vector, weights: Vector, dim: int, dof: int, sigma: float, threshold: float) -> Loss:
    """The loss whose estimate has the least variance: trimmed squares for Gaussian noise, long tails for real noise."""
    residuals, priors = packs(squares), packs(weights)
    best, least = Loss(0.0, 0.0), math.inf
    width, cut = WIDEST * sigma, NEAREST_CUT * sigma
    while width > NARROWEST * sigma:
        loss = Loss(width, minimum(cut, threshold))
        support = spread = curvature = splat(0.0)
        for j in range(len(residuals)):
            _, w, bent, square = penalise(loss, residuals[j], dim)
            support += priors[j] * w
            spread += priors[j] * priors[j] * w * w * square
            curvature += priors[j] * bent
        variance = total(spread) / maximum(total(curvature), 0.0) ** 2
        variance *= total(support) / maximum(total(support) - dof / dim, 0.0)
        # A narrower loss must win by more than the luck of a small sample. Once one has, near ties go to the next.
        margin = (1.0 if best.width == WIDEST * sigma else 0.85) + 1.0 / math.sqrt(total(support))
        if not best.width or variance * margin < least:
            best, least = loss, variance
        width, cut = 0.5 * width, CUT_GROWTH * cut
    return best


@stage
def polish(
    geometry: Geometry,
    rows: Rows,
    counts: Vector,
    model: Vector,
    scale: float,
    least: float,
    extent: float,
    threshold: float,
    refine: bool,
) -> tuple[float, float, float, float]:
    """Refine `model` in place, from the noise `scale` that the search saw. Returns sigma, the odds and the loss.

    `least` is the smallest noise that the numbers can resolve. No row beyond `threshold` takes part.
    """
    squares, room = np.empty(len(counts)), room_for(geometry, rows, rows.length)
    noise, most, loss = Noise(scale, 0.01), MOST_NOISE * scale, Loss(0.0, 0.0)
    for attempt in range(MOST_ROUNDS):
        measure(geometry.measure, model, geometry.constants, rows.values, 0, pack_count(rows.length), squares)
        last = noise.sigma
        noise = estimate_noise(squares, counts, geometry.dim, geometry.dof, noise, least, most, extent)
        step = quantum(squares, noise.sigma, extent, room.rows.weights)
        if step:
            least, most, scale = step / math.sqrt(12.0), 5.0 * step, 2.0 * step
            noise = estimate_noise(squares, counts, geometry.dim, geometry.dof, Noise(step, 0.01), least, most, extent)
        if not refine or attempt == MOST_ROUNDS - 1 or (attempt >= 1 and abs(noise.sigma - last) < 0.1 * last):
            break
        core = maximum(minimum(noise.sigma, MOST_CORE * scale), least)
        loss = _best_loss(squares, rows.weights, geometry.dim, geometry.dof, core, threshold)
        near = Rows(room.rows.values, room.rows.weights, gather_near(rows, squares, loss.cut, room))
        if geometry.supple:  # Or it bends to reach one outlier that lies near by chance.
            limit_leverage(geometry, near, model, loss, MOST_LEVERAGE, room.work)
        minimise(geometry, near, model, loss, STEPS, room.work)
    return noise.sigma, noise.odds, loss.width, loss.cut


@stage
def refine(geometry: Geometry, rows: Rows, model: Vector, loss: Loss, iterations: int) -> None:
    """Improve `model` in place on a given loss, with no copy of the rows."""
    minimise(geometry, rows, model, loss, iterations, workspace(geometry, rows.length))
