"""Runs the search in slices, so that a time limit and Ctrl-C take effect."""

import math
import time

import numpy as np

from sigmafree.engine.interfaces import Drawing, Evaluation, Geometry, Rows, Scoring
from sigmafree.engine.search import Budget, Progress, search
from sigmafree.jit.arrays import RandomState, Vector

NOTHING = Evaluation(-math.inf, 0.0, 0.0)
SLICE = 4_000_000  # Work between returns to Python, in rows measured: a few milliseconds.
QUICK = 0.002  # Seconds.


class Search:
    def __init__(self, geometry: Geometry, rows: Rows, scoring: Scoring, drawing: Drawing, random: RandomState) -> None:
        self.parts, self.random = (geometry, rows, scoring, drawing), random
        self.kept = np.zeros((2, geometry.size))
        self.progress = Progress(0, math.inf, scoring.width, 0.0, NOTHING)

    @property
    def best(self) -> Vector | None:
        return None if self.progress.best.value == -math.inf else self.kept[0].copy()

    def rescore(self, scoring: Scoring) -> list[Vector]:
        """Go on with another scoring. Returns the best model so far, which must be tried again."""
        geometry, rows, _, drawing = self.parts
        best, self.parts = self.best, (geometry, rows, scoring, drawing)
        self.progress = self.progress._replace(needed=math.inf, best=NOTHING)
        return [] if best is None else [best]

    def run(self, budget: Budget, guesses: list[Vector], deadline: float = math.inf) -> str:
        """Try `guesses`, then draw until the budget ends. Returns what ended it."""
        first = np.array(guesses, float) if guesses else self.kept[:0]
        # The cost of a user's code is unknown, so under a time limit slices start small, and grow while quick.
        work, before = SLICE if deadline == math.inf else 1, time.perf_counter()
        while True:
            *state, value, cut, scale = search.run(
                *self.parts, budget, self.progress, self.random, first, self.kept, work
            )
            self.progress = progress = Progress(*state, Evaluation(value, cut, scale))  # type: ignore[call-arg, arg-type]
            if progress.iterations >= max(progress.needed, budget.least):
                return "confidence"
            if progress.iterations >= budget.iterations:
                return "iterations"
            if (now := time.perf_counter()) >= deadline:
                return "time"
            first, work, before = self.kept[:0], min(4 * work, SLICE) if now - before < QUICK else work, now
