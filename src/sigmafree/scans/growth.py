"""Growing a surface from a seed, over the points that lie near its model and along it (Besl and Jain 1988)."""

import math
from typing import NamedTuple

import numpy as np

from sigmafree.core.interfaces import Geometry, Rows, squared_residuals
from sigmafree.core.loss import round_loss
from sigmafree.core.rows import take
from sigmafree.engine.least_squares import minimise
from sigmafree.engine.subsets import Room, room_for
from sigmafree.jit.algebra import copy, pack_count
from sigmafree.jit.arrays import IndexMatrix, Indices, Mask, Matrix, Vector
from sigmafree.jit.compile import helper, inlined, stage
from sigmafree.jit.lanes import WIDTH, maximum, minimum, packs
from sigmafree.jit.sorting import select

BAND = 3.5  # Sigmas.
# Times a surface's typical patch. A thicker one widens the band no more, and a far thicker one is a bush upon it.
NOISIEST, ROUGHEST = 2.0, 6.0
SMOOTH = 2.0  # The most factor that noise explains: a half, but the flattest patch is thinner than most.
MEDIAN_SQUARE = 0.455  # Of Gaussian noise, in variances.
NUDGE = 1e-5  # Of the radius of the data.
FITTED, MAX_ROUNDS = 192, 16  # Rows that a refit sees. They place a surface to an eighth of its noise.


class Cloud(NamedTuple):
    rows: Rows  # Points and their normals.
    nudged: Matrix  # Each pack of points, then the same moved each way along the normals.
    graph: IndexMatrix
    variances: Vector  # Of each point's patch.
    sheer: Mask  # Whether that is too thin for its width to be a bush, however thick it is.
    # Scratch space, so that a small surface costs little however large the cloud.
    measured: Vector
    visits: Indices  # When each point, then each pack, was last seen; then the number of visits so far.
    queue: Indices


def cloud_of(values: Matrix, graph: IndexMatrix, variances: Vector, sheer: Mask) -> Cloud:
    points, steps = values[:3].reshape(3, -1, 1, WIDTH), NUDGE * values[3:].reshape(3, -1, 1, WIDTH)
    nudged, n = np.concatenate((points, points + steps, points - steps), axis=2).reshape(3, -1), len(variances)
    scratch = np.empty(3 * n), np.zeros(n + n // WIDTH + 1, np.int64), np.empty(n, np.int64)
    return Cloud(Rows(values, np.ones(n), np.ones(n), len(graph)), nudged, graph, variances, sheer, *scratch)


class Band(NamedTuple):
    """A point's variance about a surface is `factor` times the sum of its patch's and the `typical` one."""

    factor: float
    typical: float


class Scope(NamedTuple):
    """The points that a surface may take."""

    prices: Vector  # Only those over `least`.
    least: float
    parallel: float  # The least squared cosine between a point's normal and the surface's.
    spread: bool  # Whether it goes on from the seeds to their neighbours.
    roughest: float = math.inf  # The most that its band's factor may be.


@helper
def _measure(geometry: Geometry, model: Vector, cloud: Cloud, j: int) -> None:
    """The squared residuals of a pack, then the squared cosines of its normals: the second differences along them."""
    address, lanes = geometry.squared_residuals, packs(cloud.measured)
    squared_residuals(address, model, geometry.constants, cloud.nudged, 3 * j, 3 * j + 3, cloud.measured)
    lanes[3 * j + 1] = (lanes[3 * j + 1] + lanes[3 * j + 2] - 2.0 * lanes[3 * j]) * (0.5 / NUDGE**2)


@inlined
def _variance(cloud: Cloud, i: int, typical: float) -> float:
    return float(minimum(cloud.variances[i], NOISIEST**2 * typical) + typical)


@helper
def _flood(geometry: Geometry, model: Vector, cloud: Cloud, band: Band, scope: Scope, count: int) -> int:
    """Keep those of the first `count` in the queue that lie on the surface, and add all that they lead to."""
    visits, queue, n, found, head = cloud.visits, cloud.queue, len(cloud.variances), 0, 0
    visits[-1] += 1
    visit, seeds, factor = visits[-1], queue[:count], minimum(band.factor, scope.roughest)
    while True:
        for i in seeds:
            if visits[np.uint64(i)] != visit:
                visits[np.uint64(i)], place = visit, i + 2 * (i & -WIDTH)
                if visits[n + i // WIDTH] != visit:
                    visits[n + i // WIDTH] = visit
                    _measure(geometry, model, cloud, i // WIDTH)
                near = cloud.measured[place] < BAND**2 * factor * _variance(cloud, i, band.typical)
                like = cloud.sheer[i] | (cloud.variances[i] < ROUGHEST**2 * band.typical)
                if near & like & (scope.prices[i] > scope.least) & (cloud.measured[place + WIDTH] > scope.parallel):
                    queue[found] = i
                    found += 1
        if head == found or not scope.spread:
            return found
        seeds, head = cloud.graph[queue[head]], head + 1


@stage
def on_surface(geometry: Geometry, model: Vector, cloud: Cloud, band: Band, scope: Scope, seeds: Indices) -> Indices:
    copy(seeds, cloud.queue)
    return cloud.queue[: _flood(geometry, model, cloud, band, scope, len(seeds))].copy()


@helper
def _factor(geometry: Geometry, model: Vector, near: Rows, squares: Vector) -> tuple[float, float]:
    """Of the rows' band, and their variance.

    If most are as near as their patches are thick, the rest are another surface that crosses at a low angle. Counting
    them would widen the band, which would let in more of them. Otherwise the surface is rough, and all count.
    """
    n, total, variance = near.length, 0.0, 0.0
    squared_residuals(geometry.squared_residuals, model, geometry.constants, near.values, 0, pack_count(n), squares)
    for i in range(n):
        variance, squares[i] = variance + squares[i], minimum(squares[i] * near.precisions[i], 1e100)
        total += squares[i]
    spare = n / maximum(n - geometry.dof, 1.0)
    mean, median = total / n, select(squares[:n], n // 2) / MEDIAN_SQUARE
    share = minimum(median / mean, 1.0) if median < SMOOTH else 1.0
    return maximum(spare * share * mean, 0.5), spare * share * variance / n


@helper
def _usual_sine(cloud: Cloud, count: int, sines: Vector) -> float:
    """Squared, between the normals of the queue's points and their surface's, as the last flood measured them."""
    for k in range(min(count, len(sines))):
        i = cloud.queue[k * count // min(count, len(sines))]
        sines[k] = maximum(1.0 - cloud.measured[i + 2 * (i & -WIDTH) + WIDTH], 0.0)
    return select(sines[: min(count, len(sines))], min(count, len(sines)) // 2)


@helper
def _refit(geometry: Geometry, model: Vector, cloud: Cloud, count: int, room: Room) -> tuple[Band, float]:
    """To some of the first `count` points in the queue. Returns their band and their variance."""
    chosen, typical = room.chosen[: min(count, FITTED)], 0.0
    for i in range(len(chosen)):
        chosen[i] = cloud.queue[i * count // len(chosen)]
        typical += math.log(cloud.variances[chosen[i]]) / len(chosen)
    typical, near = math.exp(typical), Rows(room.rows.values, room.rows.weights, room.rows.precisions, len(chosen))
    take(cloud.rows, chosen, near)
    for i in range(len(chosen)):
        near.precisions[i] = 1.0 / _variance(cloud, chosen[i], typical)
    sigma = math.sqrt(_factor(geometry, model, near, cloud.measured)[0])
    minimise(geometry, near, model, round_loss(2.0 * sigma, 20.0 * sigma), 5 if geometry.dof <= 5 else 20, room.work)
    factor, variance = _factor(geometry, model, near, cloud.measured)
    return Band(factor, typical), variance


@stage
def grow(
    geometry: Geometry, model: Vector, cloud: Cloud, scope: Scope, seeds: Indices
) -> tuple[Indices, float, float, float]:
    """Refit `model` and gather its points in turn. Returns them, their band, and their root mean square residual."""
    room, count, band, variance = room_for(geometry, cloud.rows, FITTED), len(seeds), Band(0.0, 0.0), 0.0
    copy(seeds, cloud.queue)
    parallel = scope.parallel
    for _ in range(MAX_ROUNDS):
        before, (band, variance) = band, _refit(geometry, model, cloud, count, room)
        usual = parallel if band.factor < SMOOTH else scope.parallel
        narrow = Scope(scope.prices, scope.least, usual, scope.spread, scope.roughest)
        last, count = count, _flood(geometry, model, cloud, band, narrow, count)
        if scope.spread and count:
            parallel = maximum(1.0 - 0.03 - 8.0 * _usual_sine(cloud, count, room.rows.precisions), scope.parallel)
        if count <= 2 * geometry.dof or (count < 1.02 * last and band.factor < 1.1 * before.factor):
            break
    return cloud.queue[:count].copy(), band.factor, band.typical, math.sqrt(variance)
