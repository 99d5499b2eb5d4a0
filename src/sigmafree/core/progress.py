"""Where a search stands."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from sigmafree.core.interfaces import Evaluation
from sigmafree.jit.arrays import Matrix
from sigmafree.jit.compile import shared


class Progress(NamedTuple):
    """A search resumes from here with the same result as if it had not paused."""

    iterations: int
    needed: float
    width: float
    best_preemptive: float  # The highest preemptive score of an unoptimised model.
    best: Evaluation
    narrow: int = 0  # Until so many samples, or confidence, the width may not grow.


@shared
def unstarted(width: float, narrow: int) -> Progress:
    return Progress(0, math.inf, width, 0.0, Evaluation(-math.inf, 0.0, 0.0), narrow)


@dataclass
class SearchState:
    """Only the search writes it. A sampler that learns reads it between draws."""

    kept: Matrix  # The best model, and the best before optimisation.
    progress: Progress
