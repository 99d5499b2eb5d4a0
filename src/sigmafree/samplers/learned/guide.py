"""A policy at work in one fit. It fills a queue of sets, which the engine empties."""

import itertools
import time
import weakref
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from numba import objmode

from sigmafree.core import interfaces
from sigmafree.core.callbacks import call, handle_of
from sigmafree.core.interfaces import Drawing
from sigmafree.core.rows import squares_of
from sigmafree.core.stopping import clean_chance
from sigmafree.data.working_set import Data
from sigmafree.jit.arrays import Array, IndexMatrix, Indices, RandomState, Vector
from sigmafree.jit.compile import callback, kernel
from sigmafree.jit.pointers import address_of
from sigmafree.samplers.base import SearchView
from sigmafree.samplers.learned.description import Description, describe
from sigmafree.samplers.learned.episode import MAX_STEPS, MEMORY, Episode, Task, assess
from sigmafree.samplers.learned.policy import Policy
from sigmafree.samplers.learned.proposals import Tried, chances_of

HANDLE, NEXT, END, CHANCES = range(4)  # Places in the settings.
WATCHED = 32  # An episode learns from this many of a pass's sets; the engine alone tries the rest.
QUEUE = 2048
# One set in this many ignores the episode, so that a wrong model cannot hold the search. Only those count for stopping.
FREE = 4
MIN_PASS, ROWS_SQUARED_PER_SET, MAX_SETS_PER_ROW = 8, 1250, 32


@callback
def draw(table: Indices, settings: Vector, length: int, drawn: int, random: RandomState, samples: IndexMatrix) -> None:
    handle = settings[HANDLE]
    for i in range(len(samples)):
        if settings[NEXT] == settings[END]:
            with objmode():
                call(handle, "refill")
        for k in range(samples.shape[1]):
            samples[i, k] = table[int(settings[NEXT]) + k]
        settings[NEXT] += samples.shape[1]


@kernel
def chance(table: Indices, settings: Vector, squares: Vector, cut: float, sample_size: int) -> float:
    mass = spread = 0.0
    for i in range(len(squares)):
        if squares[i] < cut * cut:
            mass += settings[CHANCES + i]
            spread += settings[CHANCES + i] ** 2
    # Without replacement, as if from that many inliers of equal chance.
    return clean_chance(mass * mass / spread, mass / spread, sample_size) / FREE if mass else 0.0


def _quotas(rows: int, budget: int) -> Iterator[int]:
    """Sets for each pass, growing as the search goes on. A pass costs as much as several sets for each row, so it
    comes often only when the rows are few and the caller allows few samples.
    """
    quota = max(rows * rows // ROWS_SQUARED_PER_SET, budget // (1 + MAX_STEPS), MIN_PASS)
    while True:
        quota = min(quota, MAX_SETS_PER_ROW * rows)
        yield quota
        quota += quota // 2


class Reading(NamedTuple):
    """What a policy makes of the rows before any sample."""

    policy: Policy
    description: Description
    logits: Array
    log_belief: Vector

    def reordered(self, order: Indices) -> "Reading":
        return Reading(self.policy, self.description.reordered(order), self.logits[order], self.log_belief[order])


def first_reading(policy: Policy, data: Data) -> Reading:
    policy.check_model(data.spec.noun, 0 if data.features is None else data.features.shape[1])
    description = describe(data)
    (logits,), (belief,) = policy(description, [np.zeros((data.length, MEMORY), np.float32)])
    return Reading(policy, description, logits, -np.logaddexp(0.0, -belief, dtype=float))


class Guide:
    def __init__(self, reading: Reading, data: Data, search: SearchView, episodes: int, per_pass: int | None) -> None:
        self.policy, self.description, self.logits, log_belief = reading
        self.search, self.episodes, self.per_pass, m = search, episodes, per_pass, data.geometry.sample_size
        self.task, self.free = Task(data.geometry, data.rows, search.scoring), chances_of(log_belief)
        self.queue, self.settings = np.empty(QUEUE * m, np.int64), np.r_[handle_of(self), 0, 0, self.free]
        self.tried = Tried(data.length, m, search.iterations + QUEUE)
        self.batches = Guide._batches(weakref.proxy(self))
        stops = address_of(chance, interfaces.chance) if per_pass is None or per_pass >= FREE else 0
        self.drawing = Drawing(address_of(draw, interfaces.draw), stops, self.queue, self.settings)

    def refill(self) -> None:
        sets = next(self.batches)
        self.queue[: sets.size], self.settings[NEXT], self.settings[END] = sets.ravel(), 0, sets.size

    def _propose(self, chances: Vector, count: int, lead: Literal["uniform", "top", "drawn"]) -> IndexMatrix:
        free, random = np.arange(count) % FREE == FREE - 1, self.search.random
        sets = np.empty((count, self.tried.sample_size), np.int64)
        sets[~free] = self.tried.propose(chances, count - count // FREE, random, lead)
        sets[free] = self.tried.propose(self.free, count // FREE, random)
        return sets

    def _pass(self, episodes: list[Episode], watched: list[IndexMatrix]) -> Array:
        """Step each episode, show it the engine's best model, and ask the policy about all of them at once."""
        search, scoring = self.search.state, self.task.scoring
        task = self.task._replace(scoring=scoring._replace(width=search.progress.width))
        for episode, sets in zip(episodes, watched, strict=True):
            episode.task = task
            episode.step(sets)
        # Only a model found during these episodes: new ones must be free to look elsewhere.
        if not np.array_equal(search.kept[0], self.inherited):
            squares = squares_of(task.geometry, search.kept[0], task.rows.values)
            episodes[0].offer(squares, assess.run(task, squares))
        return self.policy(self.description, [episode.memory for episode in episodes])[0]

    def _batches(self) -> Iterator[IndexMatrix]:
        """Nothing is computed until the engine has tried all that came before."""
        quotas = (
            _quotas(len(self.logits), self.search.iterations)
            if self.per_pass is None
            else itertools.repeat(self.per_pass)
        )
        while True:
            episodes = [Episode(self.task) for _ in range(self.episodes)]
            self.inherited = self.search.state.kept[0].copy()
            watched: list[IndexMatrix] = []
            for step, quota in zip(range(1 + MAX_STEPS), quotas, strict=False):
                # The engine looks at the clock only now and then, and does not know what a pass costs.
                asks = step and time.perf_counter() < self.search.deadline
                rows_logits = self._pass(episodes, watched) if asks else [self.logits] * self.episodes
                watched = []
                for logits in rows_logits:
                    chances = chances_of(logits)
                    watched.append(self._propose(chances, min(quota, WATCHED), "top" if step else "uniform"))
                    yield watched[-1]
                    done = WATCHED
                    while done < quota:
                        count = min(quota - done, 8 * done, QUEUE)
                        yield self._propose(chances, count, "drawn")
                        done += count
