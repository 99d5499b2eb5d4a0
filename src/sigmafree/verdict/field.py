"""Noise that varies from place to place.

The log of a row's scale is linear in a few covariates: each coordinate, its distance from the middle, and the row's
distance from the middle; and, for noise in proportion to a range or a value, the log of that above a floor.
A field may also be given a band of the space, in which the noise is another.
A covariate enters only if the score test of Breusch and Pagan 1979 is clear about it, so even noise stays even.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from sigmafree.core.spec import NO_VALUES, Facts, Frame
from sigmafree.data.working_set import Data
from sigmafree.jit.algebra import decay, log
from sigmafree.jit.arrays import Matrix, Vector
from sigmafree.jit.compile import helper, inlined, shared_stage, stage
from sigmafree.jit.lanes import WIDTH, Lanes, lane, maximum, minimum, packs, splat, sqrt, total, where
from sigmafree.verdict.noise import SHOWS_TAILS, SURPRISE, Noise, falloff

OFFSET, LOWEST, HIGHEST, SLOPES = range(4)  # Places in a field's vector.
ENTERS, MOVES = 4.0, 2.0  # Standard deviations. Under even noise, about one fit in 200 gets a field.
SQUASH = 3.0  # Radii at which a covariate is half saturated, so that a far row cannot decide its slope.
ROBUST_TAILS = 0.25
MIN_UNEVENNESS = 0.15  # The least standard deviation of the log scale that is worth a field.
LARGEST_LOG = 15.0  # Precisions stay within what `decay` resolves.
MAX_STEPS = 10
E_FOLDS = 5  # Of distance, over which outliers spread on either side.
NO_FLOOR = 1e-3  # In radii: it only keeps the log finite.
FLOORS = 3.0 ** -np.arange(1, 8)  # As shares of the largest value. The likelihood hardly changes between them.


class Places(NamedTuple):
    """The columns of the table along which noise may vary."""

    first: int
    centre: Vector
    radius: Vector
    zero: Vector  # Where the caller's origin lies.
    blur: float  # How far a residual of 1 moves a row along them, in radii: for a shape, they hold the noise too.
    level: Vector  # For a regression: the fitted value's slopes along them, and its offset from zero.
    covariates: int
    floor: float  # Below this value or range, noise no longer falls with it.
    band: Vector  # A direction and two edges along it, at which the noise changes at once; or nothing.


class Field(NamedTuple):
    places: Places
    vector: Vector
    # For a curve: a table's variables, and after them the fitted value, which is not linear in them.
    with_level: Callable[[Matrix], Matrix] | None = None

    @property
    def is_proportional(self) -> bool:
        """Whether the noise is about in proportion to a regression's value."""
        return len(self.places.level) > len(self.places.band) == 0 and abs(self.vector.item(-1) / SQUASH - 1) < 0.25

    def located(self, values: Matrix) -> Matrix:
        return values if self.with_level is None else self.with_level(values)

    def precisions(self, values: Matrix) -> Vector:
        return precisions_under.run(self.places, self.located(values), self.vector)


def _with_level(predict: Callable[[Vector, Matrix], Vector], model: Vector, stop: int, values: Matrix) -> Matrix:
    located = values[: stop + 1].copy()
    located[stop] = predict(model, values)
    return located


@shared_stage
def places_of(facts: Facts, frame: Frame, level: Vector) -> Places:
    first, stop = facts.place
    ranged = not facts.paired or stop - first == 3  # A pixel's distance from zero means nothing.
    centre, radius = frame.centre[first:stop], frame.radius[first:stop]
    zero = -frame.shift[first:stop] / frame.scale[first:stop] if ranged else centre
    covariates = 2 * (stop - first) + 1 + ranged + (len(level) > 0)
    return Places(
        first, centre, radius, zero, (len(facts.sides) == 1) / radius[0], level, covariates, NO_FLOOR, centre[:0]
    )


def even_field(data: Data, model: Vector) -> Field:
    spec, frame, stop, with_level = data.spec, data.frame, data.facts.place[1], None
    level = np.append(model[:-1], model[-1] + frame.shift[-1] / frame.scale[-1]) if spec.linear else NO_VALUES
    if spec.nonlinear:
        level, with_level = np.zeros(stop + 2), partial(_with_level, spec.nonlinear.predict, model.copy(), stop)
        level[stop] = 1 / frame.radius[-1]
    places = places_of(data.facts, frame, level)
    return Field(places, np.zeros(SLOPES + places.covariates), with_level)


@np.errstate(all="ignore")
def _likeliest_floor(levels: Vector, squares: Vector) -> float:
    """For Gaussian noise of a floor plus a share of each level, among outliers that are alike at any scale."""
    floors = np.append(NO_FLOOR, np.maximum(FLOORS * levels.max(), NO_FLOOR))
    precisions = (levels + floors[:, None]) ** -2.0
    x = np.fmin(squares, 1e100) * precisions
    variances, share = 3 * np.sort(x)[:, len(levels) // 2, None] + 1e-300, np.full((len(floors), 1), 0.9)
    strays = 1 / (2 * E_FOLDS * np.sqrt(squares + variances / precisions))
    for _ in range(4):
        inside = share * np.sqrt(precisions / (2 * math.pi * variances)) * np.exp(-0.5 * x / variances)
        densities = inside + (1 - share) * strays
        members = inside / densities
        count = members.sum(1, keepdims=True)
        variances, share = (members * x).sum(1, keepdims=True) / count + 1e-300, count / (len(levels) + 1)
    nats = np.nan_to_num(np.log(densities).sum(1), nan=-np.inf)
    nats[0] += SURPRISE / 2
    return floors.item(nats.argmax())


def proportional_field(data: Data, model: Vector) -> Field | None:
    """Noise in proportion to the fitted value, or else to the range; None if that would be nearly even."""
    field, length = even_field(data, model), data.length
    vector = field.vector
    vector[LOWEST], vector[HIGHEST], vector[-1] = -LARGEST_LOG, LARGEST_LOG, SQUASH
    levels = field.precisions(data.rows.values)[:length] ** -0.5 - NO_FLOOR
    if not np.log(levels + NO_FLOOR).std() > 4 * MIN_UNEVENNESS:
        return None
    some = slice(None, None, length // SHOWS_TAILS + 1)
    floor = _likeliest_floor(levels[some], data.squares(model)[some]) if data.geometry.dim == 1 else NO_FLOOR
    log_scales = np.log(levels + floor)
    vector[OFFSET] = -log_scales.mean()
    vector[LOWEST], vector[HIGHEST] = log_scales.min() + vector[OFFSET], log_scales.max() + vector[OFFSET]
    uneven = vector[HIGHEST] - vector[LOWEST] > 8 * MIN_UNEVENNESS
    return field._replace(places=field.places._replace(floor=floor)) if uneven else None


def banded_field(data: Data, model: Vector, band: Vector, ratio: float) -> Field:
    """Noise that is `ratio` times as wide within a band as outside it."""
    field, step = even_field(data, model), min(max(math.log(ratio), -LARGEST_LOG), LARGEST_LOG)
    vector = np.append(field.vector, step)
    vector[OFFSET], vector[LOWEST], vector[HIGHEST] = -step / 2, -abs(step) / 2, abs(step) / 2
    return Field(field.places._replace(covariates=field.places.covariates + 1, band=band), vector, field.with_level)


@inlined
def _distance(places: Places, values: Matrix, origin: Vector, j: int) -> Lanes:
    square = splat(0.0)
    for c in range(len(origin)):
        gap = (packs(values)[places.first + c, j] - origin[c]) * (1.0 / places.radius[c])
        square += gap * gap
    return sqrt(square)


@inlined
def _covariate(places: Places, values: Matrix, k: int, j: int) -> Lanes:
    columns = len(places.centre)
    if len(places.band) and k == places.covariates - 1:
        u = splat(0.0)
        for c in range(columns):
            u += places.band[c] * packs(values)[places.first + c, j]
        return where((u > places.band[columns]) & (u < places.band[columns + 1]), 1.0, 0.0)
    if k > 2 * columns:
        if k == 2 * columns + 1:
            u = _distance(places, values, places.zero, j)
        else:
            u = splat(places.level[len(places.level) - 1])
            for c in range(len(places.level) - 1):
                u += places.level[c] * packs(values)[places.first + c, j]
        return log(minimum(abs(u) + places.floor, 1e5)) * (1.0 / SQUASH)
    if k == 2 * columns:
        u = _distance(places, values, places.centre, j)
    else:
        u = (packs(values)[places.first + k // 2, j] - places.centre[k // 2]) * (1.0 / places.radius[k // 2])
        u = abs(u) if k & 1 else u
    return maximum(u / (SQUASH + abs(u)), -1.0)


@helper
def _log_scale(places: Places, values: Matrix, field: Vector, j: int) -> Lanes:
    log_scale = splat(field[OFFSET])
    for k in range(len(field) - SLOPES):
        if field[SLOPES + k]:
            log_scale += field[SLOPES + k] * _covariate(places, values, k, j)
    return log_scale


@helper
def apply_field(places: Places, values: Matrix, field: Vector, given: Vector, precisions: Vector) -> None:
    """The `given` precisions times the field's. Beyond the inliers' range it is not extrapolated."""
    before, after = packs(given), packs(precisions)
    for j in range(len(after)):
        power = 2.0 * maximum(minimum(_log_scale(places, values, field, j), field[HIGHEST]), field[LOWEST])
        fall = decay(abs(power))
        after[j] = before[j] * where(power > 0.0, fall, 1.0 / fall)


@stage
def precisions_under(places: Places, values: Matrix, field: Vector) -> Vector:
    precisions = np.empty(values.shape[1])
    for i in range(len(precisions)):
        precisions[i] = 1.0
    apply_field(places, values, field, precisions, precisions)
    return precisions


@helper
def _bound(places: Places, values: Matrix, members: Vector, field: Vector) -> None:
    lowest, highest = splat(0.0), splat(0.0)
    for j in range(len(packs(members))):
        log_scale = where(packs(members)[j] > 0.5, _log_scale(places, values, field, j), 0.0)
        lowest, highest = minimum(log_scale, lowest), maximum(log_scale, highest)
    field[LOWEST] = field[HIGHEST] = 0.0
    for k in range(WIDTH):
        field[LOWEST] = maximum(minimum(lane(lowest, k), field[LOWEST]), -LARGEST_LOG)
        field[HIGHEST] = minimum(maximum(lane(highest, k), field[HIGHEST]), LARGEST_LOG)


@helper
def fit_field(
    places: Places,
    values: Matrix,
    squares: Vector,
    counts: Vector,
    given: Vector,
    dim: int,
    noise: Noise,
    field: Vector,
    precisions: Vector,
    work: Matrix,
) -> bool:
    """Move `field` and `precisions` by Fisher scoring, one covariate at a time. Returns whether they moved.

    `squares` are not standardised. `work` has two lines as long as they are. The inliers stay those of `noise`: were
    they to follow the field, any clutter beside the structure would pass for a noisier part of it.
    """
    members, scores, factors = packs(work[0]), packs(work[1]), packs(precisions)
    weight = spread = splat(0.0)
    for j in range(len(members)):
        square = packs(squares)[j] * factors[j]
        inside = falloff(square * (1.0 / noise.scale**2), splat(noise.tails), dim)
        members[j] = where(square < noise.cut**2, packs(counts)[j] * inside / (inside + noise.odds), 0.0)
        weight, spread = weight + members[j], spread + where(members[j] > 0.0, members[j] * packs(squares)[j], 0.0)
    support, scale, tails, moved = total(weight), noise.scale, maximum(noise.tails, ROBUST_TAILS), False
    # A covariate that varies little more than the residuals do may be the residual itself.
    least_variance = maximum(total(spread) / support * (3.0 * places.blur / SQUASH) ** 2, 1e-9)
    information = 2.0 * dim * (1.0 + tails * dim) / (1.0 + tails * (dim + 2))
    for _ in range(MAX_STEPS):
        pull = spread = splat(0.0)
        for j in range(len(members)):
            x = minimum(packs(squares)[j] * factors[j] * (1.0 / (scale * scale)), 1e6)
            score = x * (1.0 + tails * dim) / (1.0 + tails * x) - dim
            scores[j] = members[j] * score
            pull, spread = pull + scores[j], spread + scores[j] * score
        mean = total(pull) / support
        variance = maximum(total(spread) / support - mean * mean, 0.25 * information)
        best, clearest, step, middle = -1, 1.0, 0.0, 0.0
        for k in range(len(field) - SLOPES):
            first = second = product = splat(0.0)
            for j in range(len(members)):
                u = _covariate(places, values, k, j)
                first, second = first + members[j] * u, second + members[j] * u * u
                product += scores[j] * u
            slope, squared = total(product) - mean * total(first), total(second) - total(first) ** 2 / support
            clarity = abs(slope) / math.sqrt(variance * squared) / (MOVES if field[SLOPES + k] else ENTERS)
            size = slope / (information * math.sqrt(squared * support))  # In the log scale's standard deviation.
            worthwhile = abs(size) > (0.3 * MIN_UNEVENNESS if field[HIGHEST] else MIN_UNEVENNESS)
            if squared > least_variance * support and worthwhile and clarity > clearest:
                best, clearest, middle = k, clarity, total(first) / support
                step = maximum(minimum(size, 0.7), -0.7) * math.sqrt(support / squared)
        if best < 0:
            break
        field[SLOPES + best] += step
        field[OFFSET] -= step * middle
        scale *= math.exp(maximum(minimum(mean / information, 0.7), -0.7))
        _bound(places, values, work[0], field)
        apply_field(places, values, field, given, precisions)
        moved = True
    return moved
