"""The default sampler: likely inliers more often, and near points together."""

import math
from dataclasses import dataclass

import numpy as np

from sigmafree.engine.interfaces import Drawing
from sigmafree.engine.stopping import clean_chance
from sigmafree.jit.arrays import IndexMatrix, Indices, RandomState, Vector
from sigmafree.jit.compile import kernel, stage
from sigmafree.jit.lanes import maximum, minimum, stack_floats
from sigmafree.jit.random import below
from sigmafree.models.problem import NO_VALUES, Problem, WorkingSet
from sigmafree.rows.curve import curve_order
from sigmafree.samplers.base import Sampler, draw_distinct
from sigmafree.samplers.neighbours import agreement
from sigmafree.samplers.priors import combine

POOLS = 4  # Pools of the likeliest rows take turns. The first holds them all, each next half the mass.
LEAST_POOL = 4  # In samples.
TICKETS = 4  # For a row of average mass.
# The most that stopping credits a pool, as a multiple of the first pool's chance. A supple model has many optima, and
# not every clean sample leads to the best.
CREDIT, SUPPLE_CREDIT = 4.0, 0.5
# Neighbours are sought among this many times the root of the number of rows: a few true matches even if they are rare.
REACH, SUPPLE_REACH = 1.2, 3.0
NO_ROWS = np.empty(0, np.int64)


@stage
def _lottery(masses: Vector, sample_size: int, curve: Indices, order: Indices) -> tuple[Indices, Vector]:
    """Tickets in proportion to the masses, then the rows along `curve`; and where each pool's tickets end."""
    n, mass = len(masses), 0.0
    for i in range(n):
        mass += masses[i]
    table, ends = np.empty((TICKETS + 1) * n + len(curve) + 1, np.int64), np.empty(POOLS + 1)
    least = min(LEAST_POOL * sample_size, n)
    rate, issued, pool, so_far = TICKETS * n / mass, 0, POOLS - 1, 0.0
    for i in range(n):
        for _ in range(max(int(masses[i] * rate + 0.5), 1)):
            table[issued] = i
            issued += 1
        so_far += masses[i]
        # Rows of equal mass are never split: nothing ranks them.
        if i + 1 >= least and (i + 1 == n or masses[i + 1] != masses[i]):
            while pool >= 0 and (i + 1 == n or (pool and so_far >= mass * 0.5**pool)):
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
    tickets, least = int(settings[0]), LEAST_POOL * samples.shape[1]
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
    """A better model than the best so far may have less likely rows, so the sharper pools get limited credit."""
    chances, hits, inliers, start = stack_floats(POOLS), 0, 0, 0
    for pool in range(POOLS - 1, -1, -1):
        for ticket in range(start, int(settings[pool])):
            hit = squares[table[ticket]] < cut * cut
            hits += hit
            inliers += hit & (ticket == 0 or table[ticket] != table[ticket - 1])
        start = int(settings[pool])
        # Without replacement, as if every row had an inlier's average number of tickets.
        chances[pool] = clean_chance(inliers + 0.0, start * inliers / hits, sample_size) if inliers else 0.0
    clean = 0.0
    for pool in range(POOLS):
        clean += minimum(chances[pool], settings[POOLS] * chances[0]) / POOLS
    return 0.5 * clean if len(table) > start else clean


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
            curve, reach = _curve(problem, working), SUPPLE_REACH if problem.geometry.supple else REACH
            votes = agreement.run(problem.table, working.chosen, curve, problem.coherent, problem.frame[3], reach)
        if working.quality is not None:
            quality, ranking = working.quality, working.quality.argsort()
        return combine.run(len(working.chosen), votes, quality, ranking)

    def drawing(self, problem: Problem, working: WorkingSet, order: Indices, masses: Vector) -> Drawing:
        curve = _curve(problem, working) if problem.compact else NO_ROWS
        table, settings = _lottery.run(masses, problem.geometry.sample_size, curve, order)
        settings[POOLS] = SUPPLE_CREDIT if problem.geometry.supple else CREDIT
        return Drawing(draw.address, chance.address, table, settings)
