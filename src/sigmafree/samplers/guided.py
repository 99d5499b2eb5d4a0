"""The default sampler: likely inliers more often, and near points together."""

import math
from dataclasses import dataclass

import numpy as np

from sigmafree.engine.interfaces import Drawing
from sigmafree.engine.stopping import clean_chance
from sigmafree.jit.arrays import IndexMatrix, Indices, RandomState, Vector
from sigmafree.jit.compile import kernel, stage
from sigmafree.jit.lanes import maximum, minimum
from sigmafree.jit.random import below
from sigmafree.jit.tune import T
from sigmafree.models.problem import Problem, WorkingSet
from sigmafree.rows.curve import curve_order
from sigmafree.samplers.base import Sampler, draw_distinct
from sigmafree.samplers.neighbours import agreement
from sigmafree.samplers.priors import combine

POOLS = 4  # Draws take turns among this many pools of the likeliest rows. The first holds every row.
TICKETS = 4  # For a row of average mass.
NO_VALUES, NO_ROWS = np.empty(0), np.empty(0, np.int64)


@stage
def _lottery(masses: Vector, sample_size: int, curve: Indices, order: Indices) -> tuple[Indices, Vector]:
    """Tickets in proportion to the masses, then the rows along `curve`; and where each pool's tickets end."""
    n, mass = len(masses), 0.0
    for i in range(n):
        mass += masses[i]
    table, ends = np.empty((TICKETS + 1) * n + len(curve) + 1, np.int64), np.empty(POOLS)
    least = min(int(T(50, 4.0) * sample_size), n)
    rate, issued, pool, so_far = TICKETS * n / mass, 0, POOLS - 1, 0.0
    for i in range(n):
        for _ in range(max(int(masses[i] * rate + 0.5), 1)):
            table[issued] = i
            issued += 1
        so_far += masses[i]
        # Rows of equal mass are never split: nothing ranks them.
        if i + 1 >= least and (i + 1 == n or masses[i + 1] != masses[i]):
            while pool >= 0 and (i + 1 == n or (pool and so_far >= mass * T(51, 0.5) ** pool)):
                ends[pool] = issued
                pool -= 1
    if len(curve):
        position = np.empty(n, np.int64)
        for i in range(n):
            position[order[i]] = i
        for i in range(n):
            table[issued + i] = position[curve[i]]
    return table[: issued + len(curve)], ends


@kernel
def draw(table: Indices, settings: Vector, length: int, drawn: int, random: RandomState, samples: IndexMatrix) -> None:
    tickets, least = int(settings[0]), 4 * samples.shape[1]
    sizes = int(math.log2(maximum(length / least, 1.0))) if len(table) > tickets else 0
    for i in range(len(samples)):
        if sizes and (drawn + i) // POOLS % 2:
            # A stretch of the curve, of any size alike: a small structure fills one of them.
            span = length >> 1 + below(random, sizes)
            draw_distinct(table, tickets + below(random, length - span + 1), span, random, samples[i])
        else:
            draw_distinct(table, 0, int(settings[(drawn + i) % POOLS]), random, samples[i])


@kernel
def chance(table: Indices, settings: Vector, squares: Vector, cut: float, sample_size: int) -> float:
    clean, hits, inliers, start = 0.0, 0, 0, 0
    for pool in range(POOLS - 1, -1, -1):
        for ticket in range(start, int(settings[pool])):
            hit = squares[table[ticket]] < cut * cut
            hits += hit
            inliers += hit & (ticket == 0 or table[ticket] != table[ticket - 1])
        start = int(settings[pool])
        if inliers and pool < T(52, 2):
            # Without replacement, as if every row had an inlier's average number of tickets.
            clean += clean_chance(inliers + 0.0, start * inliers / hits, sample_size)
    return float(minimum(clean / POOLS * (0.5 if len(table) > start else 1.0), T(53, 1.0)))


def _curve(problem: Problem, working: WorkingSet) -> Indices:
    first, stop = problem.sides[0, :2]
    centre, radius = problem.frame[2, first:stop], problem.frame[3, first]
    return curve_order.run(problem.table[first:stop], working.chosen, centre, radius)


@dataclass(frozen=True)
class Guided(Sampler):
    """Draws by each row's `quality`, if given, and by how well a match agrees with its neighbours."""

    def priors(self, problem: Problem, working: WorkingSet) -> Vector:
        votes, quality, ranking = NO_VALUES, NO_VALUES, NO_ROWS
        if problem.coherent is not None:
            curve = _curve(problem, working)
            votes = agreement.run(problem.table, working.chosen, curve, problem.coherent, problem.frame[3])
        if working.quality is not None:
            quality, ranking = working.quality, working.quality.argsort()
        return combine.run(len(working.chosen), votes, quality, ranking)

    def drawing(self, problem: Problem, working: WorkingSet, order: Indices, masses: Vector) -> Drawing:
        curve = _curve(problem, working) if problem.compact else NO_ROWS
        return Drawing(draw.address, chance.address, *_lottery.run(masses, problem.geometry.sample_size, curve, order))
