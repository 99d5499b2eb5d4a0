"""The engine's stages take long to compile, so other stages call them by address and do not link them a second time."""

from functools import cache
from typing import NamedTuple

import numpy as np

from sigmafree.core.interfaces import Drawing, Evaluation, Geometry, Rows, Scoring
from sigmafree.core.progress import as_progress, unstarted
from sigmafree.engine.driver import SLICE
from sigmafree.engine.polish import alternate, refine
from sigmafree.engine.search import Budget, search
from sigmafree.jit.arrays import RandomState, Vector
from sigmafree.jit.compile import allocating
from sigmafree.jit.pointers import address_of, slot

search_at, polish_at, refine_at = slot(search.function), slot(alternate.function), slot(refine.function)


class Engine(NamedTuple):
    search: int
    polish: int
    refine: int


@cache
def engine() -> Engine:
    return Engine(address_of(search, search_at), address_of(alternate, polish_at), address_of(refine, refine_at))


@allocating
def short_search(
    at: Engine, geometry: Geometry, rows: Rows, scoring: Scoring, drawing: Drawing, budget: Budget, random: RandomState
) -> tuple[Vector, Evaluation]:
    """The best of one slice. Its score is minus infinity if no sample gave a model."""
    kept, start = np.zeros((2, geometry.size)), unstarted(scoring.width, 0)
    end = search_at(at.search, geometry, rows, scoring, drawing, budget, start, random, kept[:0], kept, SLICE)
    return kept[0], as_progress(end).best
