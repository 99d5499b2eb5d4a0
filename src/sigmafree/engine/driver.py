"""Runs the search in slices, so that a time limit and Ctrl-C take effect."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sigmafree.core.interfaces import Drawing, Evaluation, Geometry, Rows, Scoring
from sigmafree.core.progress import Progress, SearchState, as_progress, unstarted
from sigmafree.engine.search import Budget, search
from sigmafree.jit.arrays import Matrix, RandomState, Vector

SLICE = 4_000_000  # Work between returns to Python, in rows measured: a few milliseconds.
QUICK = 0.002  # Seconds.


class SearchResult(NamedTuple):
    vector: Vector | None
    evaluation: Evaluation
    width: float
    iterations: int
    stopped_by: str


def new_state(geometry: Geometry, width: float, narrow: int = 0) -> SearchState:
    return SearchState(np.zeros((2, geometry.size)), unstarted(width, narrow))


def why_stopped(progress: Progress, iterations: int) -> str | None:
    if progress.iterations >= progress.needed:
        return "confidence"
    return "iterations" if progress.iterations >= iterations else None


def result_in(kept: Matrix, progress: Progress, stopped_by: str) -> SearchResult:
    vector = None if progress.best.value == -math.inf else kept[0].copy()
    return SearchResult(vector, progress.best, progress.width, progress.iterations, stopped_by)


def run_search(
    geometry: Geometry,
    rows: Rows,
    scoring: Scoring,
    drawing: Drawing,
    budget: Budget,
    random: RandomState,
    guesses: Sequence[Vector] = (),
    deadline: float = math.inf,
    state: SearchState | None = None,
) -> SearchResult:
    """Try `guesses`, then draw until the budget ends. It goes on from `state`, and keeps that current."""
    state = state or new_state(geometry, scoring.width)
    first = np.array(guesses, float) if guesses else state.kept[:0]
    # The cost of a user's code is unknown, so under a time limit slices start small, and grow while quick.
    work, before = SLICE if deadline == math.inf else 1, time.perf_counter()
    while True:
        plain = search.run(geometry, rows, scoring, drawing, budget, state.progress, random, first, state.kept, work)
        state.progress = as_progress(plain)
        if stopped_by := why_stopped(state.progress, budget.iterations):
            return result_in(state.kept, state.progress, stopped_by)
        if (now := time.perf_counter()) >= deadline:
            return result_in(state.kept, state.progress, "time")
        first, work, before = state.kept[:0], min(4 * work, SLICE) if now - before < QUICK else work, now
