"""Every sample equally likely (Fischler and Bolles 1981)."""

from dataclasses import dataclass

from sigmafree.core import interfaces
from sigmafree.core.interfaces import Drawing
from sigmafree.core.spec import NO_ROWS, NO_VALUES
from sigmafree.data.working_set import Data
from sigmafree.jit.arrays import IndexMatrix, Indices, RandomState, Vector
from sigmafree.jit.compile import kernel
from sigmafree.jit.pointers import address_of
from sigmafree.samplers.base import Draws, Sampler, SearchView, draw_distinct


@kernel
def draw(table: Indices, settings: Vector, length: int, drawn: int, random: RandomState, samples: IndexMatrix) -> None:
    """Each row alike; or each entry of `table`, if it has any."""
    for i in range(len(samples)):
        draw_distinct(table, 0, len(table) or length, random, samples[i])


def uniform_drawing() -> Drawing:
    return Drawing(address_of(draw, interfaces.draw), 0, NO_ROWS, NO_VALUES)


@dataclass(frozen=True)
class Uniform(Sampler):
    """Draws every row alike, whatever its prior."""

    def draws(self, data: Data, search: SearchView) -> Draws:
        return Draws(uniform_drawing())
