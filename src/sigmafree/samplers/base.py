"""What all samplers share."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from sigmafree.core.interfaces import Drawing, Scoring
from sigmafree.core.progress import SearchState
from sigmafree.data.working_set import Data
from sigmafree.jit.arrays import Indices, RandomState
from sigmafree.jit.compile import inlined
from sigmafree.jit.random import below
from sigmafree.priors import Prior


class SearchView(NamedTuple):
    """What a sampler may know of the search that it serves."""

    scoring: Scoring
    state: SearchState
    iterations: int
    random: RandomState
    deadline: float


class Draws(NamedTuple):
    drawing: Drawing
    owner: Any = None  # What the kernels call into, which must live as long as they draw.


class Sampler(ABC):
    """Chooses the minimal samples."""

    @property
    def prior(self) -> Prior | None:
        """A prior of its own, which then is the default."""
        return None

    @abstractmethod
    def draws(self, data: Data, search: SearchView) -> Draws:
        """The kernels that draw from `data`, whose masses fall from row to row."""


@inlined
def draw_distinct(table: Indices, start: int, span: int, random: RandomState, sample: Indices) -> None:
    """Fill `sample` with distinct entries of table[start : start + span], or of that range if the table is empty."""
    filled = 0
    while filled < len(sample):
        row = start + below(random, span)
        sample[filled] = row = table[row] if len(table) else row
        fresh = True
        for earlier in range(filled):
            fresh &= sample[earlier] != row
        filled += fresh
