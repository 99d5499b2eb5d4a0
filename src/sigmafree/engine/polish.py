"""The final fit: the noise and the model in turn, on the loss that the noise calls for."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sigmafree.core.interfaces import Geometry, PlainRows, Rows, squared_residuals
from sigmafree.core.loss import LOSS_CUT, LOSS_WIDTH, Loss, round_loss
from sigmafree.data.working_set import Data
from sigmafree.engine.elongation import elongation
from sigmafree.engine.least_squares import limit_leverage, minimise, workspace
from sigmafree.engine.subsets import gather_near, room_for
from sigmafree.jit.algebra import copy, pack_count
from sigmafree.jit.arrays import Mask, Matrix, Vector
from sigmafree.jit.compile import helper, stage
from sigmafree.jit.lanes import maximum, minimum
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.field import HIGHEST, Field, Places, apply_field, even_field, fit_field
from sigmafree.verdict.noise import Noise, PlainNoise, fit_noise, gaussian

MAX_ROUNDS, STEPS, FIELD_ROUNDS = 10, 15, 1
MAX_LEVERAGE = 2.5  # Times the average; set by AUC on real matches.
TAILS_WIDTH = 0.5**0.5  # Of the width of Student's weights, as real tails also pull one way. Set likewise.
CROWDED = 0.05  # The odds at which a background is a twentieth as dense as the structure's middle.


class Start(NamedTuple):
    scale: float  # Of the noise, roughly.
    least: float  # The sigma that rounding alone would give.
    most: float
    threshold: float  # No row beyond it takes part.
    refine: bool  # Without it the model stays as it is.
    wide: bool  # Whether the scale covers all the noise, so that its unevenness can be seen at once.


Polished: TypeAlias = tuple[PlainNoise, tuple[float, float, float, float], PlainRows, Vector, Mask, int]


def as_candidate(data: Data, vector: Vector, field: Field | None, polished: Polished, *known: Any) -> Candidate:
    noise, loss, rows, squares, inliers, size = polished
    return Candidate(data, vector, Noise(*noise), field, Loss(*loss), Rows(*rows), squares, inliers, size, *known)


@helper
def _loss_for(noise: Noise, start: Start) -> Loss:
    """The nearest to the noise's own weights: Student's, times the probability of being an inlier."""
    threshold, rough = start.threshold, maximum(start.scale, noise.sigma)
    if noise.odds > CROWDED:  # The background may be the structure's own shoulders, so stay as wide as the search was.
        return round_loss(LOSS_WIDTH * rough, minimum(LOSS_CUT * rough, threshold))
    if noise.tails:
        return round_loss(
            TAILS_WIDTH * noise.scale / math.sqrt(noise.tails),
            minimum(maximum(1.2 * noise.cut, 9.0 * noise.sigma), threshold),
        )
    if noise.odds < 0.003:  # The probability falls where there are hardly any rows.
        return round_loss(math.inf, minimum(noise.cut, threshold))
    return round_loss(6.0 * noise.scale, minimum(1.4 * noise.cut, threshold))


@stage
def alternate(
    geometry: Geometry,
    given: Rows,
    counts: Vector,
    replicated: bool,
    places: Places,
    located: Matrix,
    start: Start,
    model: Vector,
    field: Vector,
) -> Polished:
    """Refine `model` and `field` in place. Returns the other fields of a `Candidate`."""
    n, padded, dim = given.length, len(given.weights), geometry.dim
    rows = Rows(given.values, np.empty(padded), np.empty(padded), n)
    raw, squares, copies, work = np.empty(padded), np.empty(padded), np.empty(padded), np.empty((2, padded))
    room = room_for(geometry, rows, n)
    copy(given.precisions, rows.precisions)
    if field[HIGHEST]:
        apply_field(places, located, field, given.precisions, rows.precisions)
    for i in range(padded):
        # The priors choose the model. In the final fit, a row's own residual says more than they do.
        rows.weights[i] = math.sqrt(math.sqrt(given.weights[i]))
        copies[i] = 0.0 if not given.weights[i] else counts[i] if replicated else 1.0
    noise, stretch, shear = gaussian(start.scale), 0.0, 0.0
    for attempt in range(MAX_ROUNDS):
        squared_residuals(geometry.squared_residuals, model, geometry.constants, rows.values, 0, pack_count(n), raw)
        last = noise.scale
        # Until the model is refined, its own error looks like uneven noise.
        uneven = (start.wide or attempt > 0) and attempt <= FIELD_ROUNDS and noise.scale > 4.0 * start.least
        uneven = uneven and fit_field(
            places, located, raw, copies, given.precisions, dim, noise, field, rows.precisions, work
        )
        for i in range(padded):
            squares[i] = raw[i] * rows.precisions[i]
        noise = fit_noise(squares, copies, dim, geometry.dof, last, start.least, start.most)
        loss = _loss_for(noise, start)
        loss = Loss(loss.width, loss.cut, stretch, shear)
        if (
            not start.refine
            or attempt == MAX_ROUNDS - 1
            or (attempt and not uneven and abs(noise.scale - last) < 0.1 * last)
        ):
            break
        near = Rows(
            room.rows.values, room.rows.weights, room.rows.precisions, gather_near(rows, squares, loss.cut, room)
        )
        if geometry.high_leverage:  # Or it bends to reach one outlier that lies near by chance.
            limit_leverage(geometry, near, model, loss, MAX_LEVERAGE, room.work)
        if dim == 2 and not (places.blur or geometry.refit):  # Only matches have residuals along fixed axes.
            stretch, shear = elongation(geometry, near, model, loss, room.work.terms)
            loss = Loss(loss.width, loss.cut, stretch, shear)
        minimise(geometry, near, model, loss, STEPS, room.work)
    inliers, size = np.empty(n, np.bool_), 0
    for i in range(n):
        inliers[i] = squares[i] <= noise.cut * noise.cut
        size += inliers[i]
    return noise[:], loss[:], rows[:], squares[:n], inliers, size


def polish(data: Data, vector: Vector, start: Start, first: Field | None = None) -> Candidate:
    """From even noise, or from a `first` field."""
    vector, field = vector.copy(), first._replace(vector=first.vector.copy()) if first else even_field(data, vector)
    located = field.located(data.rows.values)
    polished = alternate.run(
        data.geometry, data.rows, data.counts, data.spec.replicated, field.places, located, start, vector, field.vector
    )
    return as_candidate(data, vector, field if field.vector[HIGHEST] else None, polished)


@stage
def refine(geometry: Geometry, rows: Rows, model: Vector, loss: Loss, iterations: int) -> None:
    minimise(geometry, rows, model, loss, iterations, workspace(geometry, rows.length))


def refined(geometry: Geometry, rows: Rows, vector: Vector, loss: Loss, iterations: int) -> Vector:
    """A better model on a given loss, with no copy of the rows."""
    vector = vector.copy()
    refine.run(geometry, rows, vector, loss, iterations)
    return vector
