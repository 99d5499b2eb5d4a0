"""A map of the plane that has bent towards a second motion, which holds one side of the image.

Its noise is then hardly wider than the true one, but its residuals jump along a line. A lens or a relief also moves
neighbours alike. It does so smoothly and everywhere, and then the fit to all the rows is the right one.
"""

import math

import numpy as np

from sigmafree.core.interfaces import Geometry, Rows
from sigmafree.core.loss import round_loss
from sigmafree.core.rows import at_most, copied, squares_of, typical_error
from sigmafree.engine.least_squares import minimise, workspace
from sigmafree.engine.polish import STEPS
from sigmafree.fitting.search import polished
from sigmafree.fitting.task import Task
from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import Indices, Mask, Vector
from sigmafree.jit.compile import allocating, shared_stage, stage
from sigmafree.jit.lanes import maximum, minimum
from sigmafree.verdict.candidate import CORE_SIGMAS, AnyCandidate, Candidate
from sigmafree.verdict.lopsided import standardised_errors

ROWS, STRIPS = 256, 16  # The image is cut into so many strips, in as many directions.
WINDOW = 3  # Strips on each side of a line. The fit takes up the jump further off.
APART = 3.0  # Sigmas, midway to a motion that is 6 off. A nearer one cannot be told from the first.
MEDIAN_SQUARE = math.log(4.0)  # In variances, for Gaussian noise in the plane.
JUMP = 20.0  # Chi-squared. White noise has so clear a jump somewhere in about 1% of images.


@allocating
def _unweighted(rows: Rows, chosen: Indices) -> Rows:
    some = copied(rows, chosen)
    fill(some.weights[: len(chosen)], 1.0)
    return some


@allocating
def _clearest_jump(geometry: Geometry, rows: Rows, model: Vector) -> tuple[float, float, float, float]:
    """Its chi-squared, and the line a x + b y + c: in strips, and positive on the side with fewer rows."""
    n, x, y = rows.length, rows.values[0], rows.values[1]
    errors, sums, variance = standardised_errors(geometry, rows, model), np.empty((STRIPS + 1, 3)), 0.0
    for i in range(n):
        variance += (errors[0, i] ** 2 + errors[1, i] ** 2) / (2 * n)
    best = 0.0, 0.0, 0.0, 0.0
    for turn in range(STRIPS):
        a, b, low, high = math.cos(math.pi * turn / STRIPS), math.sin(math.pi * turn / STRIPS), math.inf, -math.inf
        for i in range(n):
            low, high = minimum(a * x[i] + b * y[i], low), maximum(a * x[i] + b * y[i], high)
        if not (low + 1e-9 < high < math.inf and variance > 0.0):
            continue
        rate = STRIPS / (high - low)
        fill(sums.reshape(-1), 0.0)
        for i in range(n):
            strip = 1 + min(int((a * x[i] + b * y[i] - low) * rate), STRIPS - 1)
            sums[strip, 0] += errors[0, i]
            sums[strip, 1] += errors[1, i]
            sums[strip, 2] += 1.0
        for strip in range(STRIPS):
            for k in range(3):
                sums[strip + 1, k] += sums[strip, k]
        for line in range(1, STRIPS):
            first, stop, square = max(line - WINDOW, 0), min(line + WINDOW, STRIPS), 0.0
            before, after = sums[line, 2] - sums[first, 2], sums[stop, 2] - sums[line, 2]
            for k in range(2 if before and after else 0):
                gap = (sums[line, k] - sums[first, k]) / before - (sums[stop, k] - sums[line, k]) / after
                square += gap * gap * before * after / ((before + after) * variance)
            if square > best[0]:
                sign = 1.0 if 2 * sums[line, 2] > n else -1.0
                best = square, sign * a * rate, sign * b * rate, -sign * (low * rate + line)
    return best


@allocating
def _move_apart(geometry: Geometry, some: Rows, core: Indices, beyond: Indices, model: Vector) -> bool:
    """Whether the rows beyond the line lie one way from the core, and clear of its noise that way. A noisier side of
    the image has no such direction, and lopsided noise is wide along it."""
    errors, x, y, squares, along = standardised_errors(geometry, some, model), 0.0, 0.0, 0.0, 0.0
    for i in beyond:
        x, y = x + errors[0, i] / len(beyond), y + errors[1, i] / len(beyond)
        squares += (errors[0, i] ** 2 + errors[1, i] ** 2) / len(beyond)
    for i in core:
        along += (x * errors[0, i] + y * errors[1, i]) ** 2 / (len(core) - 0.5 * geometry.dof)
    return 3 * (x * x + y * y) > squares and (x * x + y * y) ** 2 > APART * APART * along


@stage
def _split(geometry: Geometry, rows: Rows, members: Indices, bent: Vector) -> tuple[Vector, float, Mask]:
    some, model, none = _unweighted(rows, members), bent.copy(), np.empty(0, np.bool_)
    jump, a, b, c = _clearest_jump(geometry, some, model)
    if jump < JUMP:
        return model, 0.0, none
    n, sigma, work = some.length, math.inf, workspace(geometry, some.length)
    sides, held, across = np.empty(n), np.empty(n, np.bool_), np.empty(n, np.bool_)
    for i in range(n):
        sides[i] = a * some.values[0, i] + b * some.values[1, i] + c
        held[i], across[i] = sides[i] < -1.0, sides[i] > 0.0
    core = held.nonzero()[0]
    for _ in range(4):  # The line is only roughly right, so the rows come to choose their own side.
        if len(core) < 2 * geometry.dof:
            return model, 0.0, none
        minimise(geometry, _unweighted(some, core), model, round_loss(3.0 * sigma, math.inf), STEPS, work)
        squares = squares_of(geometry, model, some.values)
        for i in range(n):
            squares[i] *= some.precisions[i]
        sigma = typical_error(squares, core) * math.sqrt(len(core) / (len(core) - 0.5 * geometry.dof) / MEDIAN_SQUARE)
        for i in range(n):
            held[i] = squares[i] < ((CORE_SIGMAS if sides[i] < -1.0 else APART) * sigma) ** 2
        core = held.nonzero()[0]
    if 2 * len(core) <= n or not _move_apart(geometry, some, core, across.nonzero()[0], model):
        return model, 0.0, none
    if _clearest_jump(geometry, _unweighted(some, core), model)[0] > JUMP:
        return model, 0.0, none
    squares, second = squares_of(geometry, model, rows.values), np.empty(len(rows.weights), np.bool_)
    for i in range(len(second)):
        near = a * rows.values[0, i] + b * rows.values[1, i] + c > -WINDOW
        second[i] = near and not squares[i] * rows.precisions[i] < (APART * sigma) ** 2
    return model, sigma, second


@shared_stage
def second_motion(best: AnyCandidate) -> tuple[Vector, float, Mask]:
    """The first motion, its noise, and the rows that may be the second's. Usually there is none, and the noise is 0."""
    data = best.data
    if not data.facts.bends or best.noise.sigma < 100 * data.frame.resolution:
        return best.vector, 0.0, best.inliers
    return _split(data.geometry, data.rows, at_most(best.inliers.nonzero()[0], ROWS).copy(), best.vector)


def unbent(task: Task, best: Candidate) -> Candidate | None:
    vector, sigma, second = second_motion(best)
    if not sigma:
        return None
    # So near, the second motion's rows would pass for the first one's tails.
    rows = best.data.rows._replace(weights=np.where(second, 0.0, best.data.rows.weights))
    return polished(task, best.data._replace(rows=rows), vector, sigma)
