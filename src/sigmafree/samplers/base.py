"""What all samplers share."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from sigmafree.engine.interfaces import Drawing
from sigmafree.jit.arrays import Indices, RandomState, Vector
from sigmafree.jit.compile import inlined
from sigmafree.jit.random import below
from sigmafree.models.problem import Problem, WorkingSet

if TYPE_CHECKING:
    from sigmafree.fitting.run import Run


class Sampler(ABC):
    """Chooses the minimal samples."""

    def for_run(self, run: "Run") -> "Sampler":
        """The sampler that serves this run, which keeps it. One with state returns a new object."""
        return self

    def priors(self, problem: Problem, working: WorkingSet) -> Vector:
        """How likely each row of the working set is to be an inlier. The score and the final fit weigh rows by it."""
        return np.ones(len(working.chosen))

    @abstractmethod
    def drawing(self, problem: Problem, working: WorkingSet, order: Indices, masses: Vector) -> Drawing:
        """The kernels that draw. Row i of the search is row `order[i]` of the working set; `masses` fall with i."""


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
