"""Every sample equally likely (Fischler and Bolles 1981)."""

from dataclasses import dataclass

import numpy as np

from sigmafree.engine.interfaces import Drawing
from sigmafree.jit.arrays import IndexMatrix, Indices, RandomState, Vector
from sigmafree.jit.compile import kernel
from sigmafree.models.problem import Problem, WorkingSet
from sigmafree.samplers.base import Sampler, draw_distinct


@kernel
def draw(table: Indices, settings: Vector, length: int, drawn: int, random: RandomState, samples: IndexMatrix) -> None:
    """Each row alike; or each entry of `table`, if it has any."""
    for i in range(len(samples)):
        draw_distinct(table, 0, len(table) or length, random, samples[i])


def uniform_drawing() -> Drawing:
    return Drawing(draw.address, 0, np.empty(0, np.int64), np.empty(0))


@dataclass(frozen=True)
class Uniform(Sampler):
    """Draws blindly, and ignores `quality`."""

    def drawing(self, problem: Problem, working: WorkingSet, order: Indices, masses: Vector) -> Drawing:
        return uniform_drawing()
