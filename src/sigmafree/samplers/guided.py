"""The default sampler: likely inliers more often, and near points together."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from sigmafree.core import interfaces
from sigmafree.core.interfaces import Drawing
from sigmafree.core.stopping import clean_chance
from sigmafree.data.curve import curve_order
from sigmafree.data.working_set import AnyData, Data
from sigmafree.jit.arrays import IndexMatrix, Indices, RandomState, Vector
from sigmafree.jit.compile import kernel, shared_stage, stage
from sigmafree.jit.lanes import maximum, minimum, stack_floats
from sigmafree.jit.pointers import address_of
from sigmafree.jit.random import below
from sigmafree.samplers.base import Draws, Sampler, SearchView, draw_distinct

POOLS = 4  # Pools of the likeliest rows take turns. The first holds them all, each next half the mass.
MIN_POOL = 4  # In samples.
ENTRIES = 4  # In the sampling table, for a row of average mass.
# The most that stopping credits a pool, as a multiple of the first pool's chance. A model of high leverage has many
# optima, and not every clean sample leads to the best.
CREDIT, HIGH_LEVERAGE_CREDIT = 4.0, 0.5
GUESSED_WELL = 0.2  # A solver that guesses some parameters is near them in about this share of its samples.


@stage
def _sampling_table(masses: Vector, sample_size: int, curve: Indices) -> tuple[Indices, Vector]:
    """Rows, repeated in proportion to the masses, then the rows along `curve`; and where each pool ends."""
    n, mass = len(masses), 0.0
    for i in range(n):
        mass += masses[i]
    table, ends = np.empty((ENTRIES + 1) * n + len(curve) + 1, np.int64), np.empty(POOLS + 1)
    least = min(MIN_POOL * sample_size, n)
    rate, issued, pool, so_far = ENTRIES * n / mass, 0, POOLS - 1, 0.0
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
    for i in range(len(curve)):
        table[issued + i] = curve[i]
    return table[: issued + len(curve)], ends


@kernel
def draw(table: Indices, settings: Vector, length: int, drawn: int, random: RandomState, samples: IndexMatrix) -> None:
    entries, least = int(settings[0]), MIN_POOL * samples.shape[1]
    sizes = int(math.log2(maximum(length / least, 1.0))) if len(table) > entries else 0
    for i in range(len(samples)):
        if sizes and (drawn + i) // POOLS % 2:
            # A stretch of the curve, of any size alike: a small structure fills one of them.
            span = length >> 1 + below(random, sizes)
            draw_distinct(table, entries + below(random, length - span + 1), span, random, samples[i])
        else:
            draw_distinct(table, 0, int(settings[(drawn + i) % POOLS]), random, samples[i])


@kernel
def chance(table: Indices, settings: Vector, squares: Vector, cut: float, sample_size: int) -> float:
    """A better model than the best so far may have less likely rows, so the sharper pools get limited credit."""
    chances, hits, inliers, start = stack_floats(POOLS), 0, 0, 0
    for pool in range(POOLS - 1, -1, -1):
        for entry in range(start, int(settings[pool])):
            hit = squares[table[entry]] < cut * cut
            hits += hit
            inliers += hit & (entry == 0 or table[entry] != table[entry - 1])
        start = int(settings[pool])
        # Without replacement, as if every row had an inlier's average number of entries.
        chances[pool] = clean_chance(inliers + 0.0, start * inliers / hits, sample_size) if inliers else 0.0
    clean = 0.0
    for pool in range(POOLS):
        clean += minimum(chances[pool], settings[POOLS] * chances[0]) / POOLS
    return 0.5 * clean if len(table) > start else clean


@shared_stage
def guided_by(kernels: tuple[int, int], data: AnyData, local: bool) -> Drawing:
    curve = curve_order(data) if local else np.empty(0, np.int64)
    table, settings = _sampling_table(data.masses, data.geometry.sample_size, curve)
    usual = HIGH_LEVERAGE_CREDIT if data.geometry.high_leverage else CREDIT
    settings[POOLS] = usual * (GUESSED_WELL if len(data.geometry.spreads) else 1.0)
    return Drawing(kernels[0], kernels[1], table, settings)


@cache
def guided_kernels() -> tuple[int, int]:
    return address_of(draw, interfaces.draw), address_of(chance, interfaces.chance)


def guided_drawing(data: Data, local: bool = False) -> Drawing:
    """With `local`, half the samples come from stretches of a space-filling curve."""
    return guided_by(guided_kernels(), data, local)


@dataclass(frozen=True)
class Guided(Sampler):
    """Draws rows in proportion to their priors, and for shapes often near each other."""

    def draws(self, data: Data, search: SearchView) -> Draws:
        return Draws(guided_drawing(data, data.spec.spatially_local))
