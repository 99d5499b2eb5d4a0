"""RLSAC's decision process (Nie et al. 2023, arXiv 2308.05318) as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from sigmafree.api import fit
from sigmafree.arguments import task_of
from sigmafree.checks import require_count
from sigmafree.core.interfaces import Scoring
from sigmafree.fitting.search import scoring_for
from sigmafree.fitting.task import gather
from sigmafree.jit.arrays import Array, IndexMatrix
from sigmafree.samplers.learned.description import LARGEST_INPUT, describe
from sigmafree.samplers.learned.episode import MAX_STEPS, MEMORY, Episode, Task, assess
from sigmafree.samplers.learned.proposals import Tried
from sigmafree.scores import Ransac

MAX_UNCHANGED, MAX_WITHOUT_BEST = 2, 3
WIDTH_IN_SIGMAS = 14.0


class NoConsensusError(ValueError):
    """The problem has no model, so no set deserves a reward."""


class SamplingEnv(gymnasium.Env[Any, Array]):
    """Choosing minimal sets for one problem, which is given as to `sigmafree.fit`.

    An observation has `state`, a line for each of `rows`, and the graph's `neighbours` and `landmarks`. An action is
    `sets` lines of places in `state`. A set that repeats a row, or was tried in this episode, earns nothing.

    Parameters
    ----------
    sets
        How many sets one step tries. The reward is their mean, and `info["rewards"]` has each one's.
    threshold
        Reward the inlier ratio at this threshold, as the paper does. By default the reward is the scale-free score, as
        a share of that of the library's own fit.
    bonus
        Added for a set that beats the episode's best.
    hide_quality
        Keep `quality` out of the state. The library's own fit still uses it.
    sizes
        Keep a random subset of the rows: the largest of these sizes that there are rows for.
    """

    def __init__(
        self,
        model: Any,
        *arrays: Any,
        sets: int = 1,
        threshold: float | None = None,
        bonus: float = 0.5,
        hide_quality: bool = False,
        sizes: tuple[int, ...] = (),
        **options: Any,
    ) -> None:
        require_count(sets, "sets")
        reference = fit(model, *arrays, **options)
        if reference.model is None:
            raise NoConsensusError(reference.reason)
        own = {"score": None if threshold is None else Ransac(threshold)} | ({"quality": None} if hide_quality else {})
        task = task_of("SamplingEnv", model, arrays, options | own)
        data = gather(task)
        if fitting := [size for size in sizes if 2 * data.geometry.sample_size <= size <= data.length]:
            data = data.subset(np.arange(max(fitting)))  # The rows are in random order.
        self._data = data  # Kernels that call into Python do not keep their owners alive.
        self.noun, self.rows, self.sets, self.bonus = data.spec.noun, data.source, sets, bonus
        self.description = describe(data)
        # The library's own fit, in hindsight: no label, but what an episode could have found.
        self.consensus = reference.inliers[self.rows]
        self.task, self.full_marks = self._task(
            scoring_for(task, data), reference.residuals[self.rows], reference.sigma, threshold
        )

        n, description = len(self.rows), self.description
        self.action_space = spaces.MultiDiscrete(np.full((sets, data.geometry.sample_size), n))
        self.observation_space = spaces.Dict(
            state=spaces.Box(-LARGEST_INPUT, LARGEST_INPUT, (n, description.features.shape[1] + MEMORY)),
            neighbours=spaces.Box(0, n - 1, description.neighbours.shape, np.int64),
            landmarks=spaces.Box(0, n - 1, description.landmarks.shape, np.int64),
        )

    def _task(self, scoring: Scoring, residuals: Array, sigma: float, threshold: float | None) -> tuple[Task, float]:
        """The rows in the state's order, how they are scored, and the score that earns a reward of 1."""
        data, n = self._data, len(self.rows)
        if threshold is not None:
            return Task(data.geometry, data.rows, scoring), float(n)
        weights, squares = data.rows.weights.copy(), np.full(len(data.rows.weights), np.inf)
        squares[:n] = np.square(np.minimum(residuals / data.frame.unit, 1e100))
        for names in data.points:  # Matches that share a point share a vote.
            weights[:n] = np.minimum(weights[:n], 1 / np.bincount(names)[names])
        scoring = scoring._replace(width=max(scoring.width, WIDTH_IN_SIGMAS * sigma / data.frame.unit))
        task = Task(data.geometry, data.rows._replace(weights=weights), scoring)
        return task, max(assess.run(task, squares), 1.0)

    def _observe(self) -> dict[str, Array]:
        features, neighbours, landmarks = self.description
        state = np.hstack((features, self.episode.memory))
        return {"state": state, "neighbours": neighbours.copy(), "landmarks": landmarks.copy()}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict[str, Array], dict[str, Any]]:
        """Open an episode with one uniform sample, `info["sample"]`."""
        super().reset(seed=seed)
        n, m = len(self.rows), self.task.geometry.sample_size
        sample = self.np_random.choice(n, (1, m), replace=False)
        self.episode, self.tried = Episode(self.task), Tried(n, m, self.sets * MAX_STEPS + 1)
        self.steps = self.unchanged = self.without_best = 0
        self.tried.claim(sample)
        self.episode.step(sample)
        return self._observe(), {"sample": sample}

    def _allowed(self, sets: IndexMatrix) -> Array:
        if sets.min() < 0 or sets.max() >= len(self.rows):
            raise ValueError(f"action must hold rows from 0 to {len(self.rows) - 1}")
        allowed = np.count_nonzero(np.diff(np.sort(sets)) == 0, axis=1) == 0
        allowed[allowed] = self.tried.claim(sets[allowed])
        return allowed

    def step(self, action: Array) -> tuple[dict[str, Array], float, bool, bool, dict[str, Any]]:
        sets = np.array(action, np.int64, order="C").reshape(self.sets, self.task.geometry.sample_size)
        episode, values = self.episode, np.full(self.sets, -np.inf)
        allowed, best, inliers = self._allowed(sets), episode.best, episode.inliers
        values[allowed] = episode.step(sets[allowed])
        shares = (values / self.full_marks).clip(0.0, 2.0)
        rewards = shares + self.bonus * (values > best)
        self.steps += 1
        self.unchanged = self.unchanged + 1 if episode.inliers == inliers else 0
        self.without_best = 0 if episode.best > best else self.without_best + 1
        stalled = self.unchanged >= MAX_UNCHANGED or self.without_best >= MAX_WITHOUT_BEST
        info = {"rewards": rewards, "shares": shares, "inliers": episode.inliers}
        return self._observe(), float(rewards.mean()), stalled, self.steps >= MAX_STEPS, info
