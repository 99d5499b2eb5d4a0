"""Where a search stands."""

import math
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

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


PlainProgress: TypeAlias = tuple[int, float, float, float, tuple[float, float, float], int]


@shared
def as_progress(plain: PlainProgress) -> Progress:
    return Progress(plain[0], plain[1], plain[2], plain[3], Evaluation(*plain[4]), plain[5])


@shared
def unstarted(width: float, narrow: int) -> Progress:
    return Progress(0, math.inf, width, 0.0, Evaluation(-math.inf, 0.0, 0.0), narrow)


@dataclass
class SearchState:
    """Only the search writes it. A sampler that learns reads it between draws."""

    kept: Matrix  # The best model, and the best before optimisation.
    progress: Progress
