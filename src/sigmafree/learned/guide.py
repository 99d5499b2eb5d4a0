"""A policy at work in one fit. It fills a queue of sets, which the engine empties."""

import itertools
import time
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

import numpy as np
from numba import objmode

from sigmafree.engine.interfaces import Drawing
from sigmafree.engine.stopping import clean_chance
from sigmafree.fitting.callbacks import call, handle_of
from sigmafree.jit.arrays import Array, IndexMatrix, Indices, RandomState, Vector
from sigmafree.jit.compile import callback, kernel
from sigmafree.learned.description import describe
from sigmafree.learned.episode import MEMORY, MOST_STEPS, Episode, Task, assess
from sigmafree.learned.policy import Policy
from sigmafree.learned.proposals import Tried, chances_of
from sigmafree.models.problem import Problem, WorkingSet
from sigmafree.samplers.base import Sampler

if TYPE_CHECKING:
    from sigmafree.fitting.run import Run

HANDLE, NEXT, END, CHANCES = range(4)  # Places in the settings.
WATCHED = 32  # An episode learns from this many of a pass's sets; the engine alone tries the rest.
QUEUE = 2048
# One set in this many ignores the episode, so that a wrong model cannot hold the search. Only those count for stopping.
FREE = 4
LEAST_PASS, ROWS_SQUARED_PER_SET, MOST_SETS_PER_ROW = 8, 1250, 32
LEAST_PRIOR = 1e-4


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
    quota = max(rows * rows // ROWS_SQUARED_PER_SET, budget // (1 + MOST_STEPS), LEAST_PASS)
    while True:
        quota = min(quota, MOST_SETS_PER_ROW * rows)
        yield quota
        quota += quota // 2


class Guide(Sampler):
    def __init__(self, policy: Policy, run: "Run", episodes: int, per_pass: int | None, weigh: bool) -> None:
        features = run.working.features
        policy.check_model(run.problem.noun, 0 if features is None else features.shape[1])
        self.policy, self.run = policy, weakref.proxy(run)
        self.episodes, self.per_pass, self.weigh = episodes, per_pass, weigh
        self.description = describe(run.problem, run.working)
        (self.logits,), (belief,) = policy(self.description, [np.zeros((len(run.working.chosen), MEMORY), np.float32)])
        self.log_belief = -np.logaddexp(0.0, -belief, dtype=float)

    def priors(self, problem: Problem, working: WorkingSet) -> Vector:
        # A match can be judged by its neighbours before any model is known. A point on a shape cannot.
        if self.weigh and (problem.second is not None or working.quality is not None):
            return np.exp(self.log_belief).clip(LEAST_PRIOR, None)
        return super().priors(problem, working)

    def drawing(self, problem: Problem, working: WorkingSet, order: Indices, masses: Vector) -> Drawing:
        run, m = self.run, self.run.geometry.sample_size
        self.description, self.logits = self.description.reordered(order), self.logits[order]
        self.task, self.free = Task(run.geometry, run.rows, run.scoring), chances_of(self.log_belief[order])
        self.queue, self.settings = np.empty(QUEUE * m, np.int64), np.r_[handle_of(self), 0, 0, self.free]
        self.tried = Tried(len(order), m, run.allowance + QUEUE)
        self.batches = Guide._batches(weakref.proxy(self))
        mixed = self.per_pass is None or self.per_pass >= FREE
        return Drawing(draw.address, chance.address if mixed else 0, self.queue, self.settings)

    def refill(self) -> None:
        sets = next(self.batches)
        self.queue[: sets.size], self.settings[NEXT], self.settings[END] = sets.ravel(), 0, sets.size

    def _propose(self, chances: Vector, count: int, lead: Literal["uniform", "top", "drawn"]) -> IndexMatrix:
        free, random = np.arange(count) % FREE == FREE - 1, self.run.random
        sets = np.empty((count, self.tried.sample_size), np.int64)
        sets[~free] = self.tried.propose(chances, count - count // FREE, random, lead)
        sets[free] = self.tried.propose(self.free, count // FREE, random)
        return sets

    def _pass(self, episodes: list[Episode], watched: list[IndexMatrix]) -> Array:
        """Step each episode, show it the engine's best model, and ask the policy about all of them at once."""
        search, scoring = self.run.search, self.task.scoring
        task = self.task._replace(scoring=scoring._replace(width=search.progress.width))
        for episode, sets in zip(episodes, watched, strict=True):
            episode.task = task
            episode.step(sets)
        # Only a model found during these episodes: new ones must be free to look elsewhere.
        if not np.array_equal(search.kept[0], self.inherited):
            squares = self.run.squares(search.kept[0], padded=True)
            episodes[0].offer(squares, assess.run(task, squares).value)
        return self.policy(self.description, [episode.memory for episode in episodes])[0]

    def _batches(self) -> Iterator[IndexMatrix]:
        """Nothing is computed until the engine has tried all that came before."""
        quotas = (
            _quotas(len(self.logits), self.run.allowance) if self.per_pass is None else itertools.repeat(self.per_pass)
        )
        while True:
            episodes = [Episode(self.task) for _ in range(self.episodes)]
            self.inherited = self.run.search.kept[0].copy()
            watched: list[IndexMatrix] = []
            for step, quota in zip(range(1 + MOST_STEPS), quotas, strict=False):
                # The engine looks at the clock only now and then, and does not know what a pass costs.
                asks = step and time.perf_counter() < self.run.deadline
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
