"""PROSAC (Chum and Matas 2005): samples from a pool of the best rows that grows to hold them all."""

import math
from dataclasses import dataclass

import numpy as np

from sigmafree.core import interfaces
from sigmafree.core.interfaces import Drawing
from sigmafree.core.stopping import clean_chance
from sigmafree.data.working_set import Data
from sigmafree.jit.arrays import IndexMatrix, Indices, RandomState, Vector
from sigmafree.jit.compile import kernel
from sigmafree.jit.pointers import address_of
from sigmafree.samplers.base import Draws, Sampler, SearchView, draw_distinct

DRAWS_TO_UNIFORM = 200_000  # The paper's T_N.


@kernel
def draw(table: Indices, settings: Vector, length: int, drawn: int, random: RandomState, samples: IndexMatrix) -> None:
    """`settings` hold the pool's size, and the draw at which it next grows."""
    m = samples.shape[1]
    for i in range(len(samples)):
        pool = int(settings[0])
        if drawn + i >= settings[1] and pool <= length:
            settings[0] = pool = pool + 1
            growth = clean_chance(pool + 0.0, length + 0.0, m) - clean_chance(pool - 1.0, length + 0.0, m)
            # The paper's pace, but never more draws than the new row has distinct samples.
            settings[1] += math.ceil(growth * min(DRAWS_TO_UNIFORM, 1.0 / clean_chance(m + 0.0, length + 0.0, m)))
        if pool > length:
            draw_distinct(table, 0, length, random, samples[i])
        else:
            samples[i, m - 1] = table[pool - 1]
            draw_distinct(table, 0, pool - 1, random, samples[i, : m - 1])


@dataclass(frozen=True)
class Prosac(Sampler):
    """Draws the rows of highest `quality` first. It stops by the uniform rule."""

    def draws(self, data: Data, search: SearchView) -> Draws:
        if data.quality is None:
            raise ValueError("quality must be given with the Prosac sampler")
        ranking, settings = np.argsort(-data.quality, kind="stable"), np.array((data.geometry.sample_size, 1.0))
        return Draws(Drawing(address_of(draw, interfaces.draw), 0, ranking, settings))
