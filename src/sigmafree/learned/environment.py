"""RLSAC's decision process (Nie et al. 2023, arXiv 2308.05318) as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from sigmafree.api import fit, pose_problem
from sigmafree.checks import require_count
from sigmafree.fitting.run import Run
from sigmafree.jit.arrays import Array, IndexMatrix
from sigmafree.learned.description import LARGEST_INPUT, describe
from sigmafree.learned.episode import MEMORY, MOST_STEPS, Episode, Task, assess
from sigmafree.learned.proposals import Tried
from sigmafree.models.problem import WorkingSet
from sigmafree.samplers.uniform import Uniform
from sigmafree.scores import Ransac

MOST_UNCHANGED, MOST_WITHOUT_BEST = 2, 3
WIDTH_IN_SIGMAS = 14.0


class NoConsensusError(ValueError):
    """The problem has no model, so no set deserves a reward."""


def _trimmed(working: WorkingSet, length: int) -> WorkingSet:
    """The first rows, which are a random subset."""
    chosen, counts, points, *optional = working
    names = np.array([np.unique(side[:length], return_inverse=True)[1] for side in points], np.int64)
    quality, features = (None if column is None else column[:length] for column in optional)
    return WorkingSet(chosen[:length], counts[:length], names.reshape(len(points), length), quality, features)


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
        own = {"sampler": Uniform(), "score": None if threshold is None else Ransac(threshold)}
        run = Run(*pose_problem(model, arrays, options | own | ({"quality": None} if hide_quality else {})))
        fitting = [size for size in sizes if 2 * run.geometry.sample_size <= size <= len(run.working.chosen)]
        if fitting:
            run.working = _trimmed(run.working, max(fitting))
        run.arrange()
        self._run = run  # Kernels that call into Python do not keep their owners alive.
        self.noun, self.rows, self.sets, self.bonus = run.problem.noun, run.working.chosen, sets, bonus
        self.description = describe(run.problem, run.working)
        # The library's own fit, in hindsight: no label, but what an episode could have found.
        self.consensus = reference.inliers[self.rows]
        self.task, self.full_marks = self._task(run, reference.residuals[self.rows], reference.sigma, threshold)

        n, description = len(self.rows), self.description
        self.action_space = spaces.MultiDiscrete(np.full((sets, run.geometry.sample_size), n))
        self.observation_space = spaces.Dict(
            state=spaces.Box(-LARGEST_INPUT, LARGEST_INPUT, (n, description.features.shape[1] + MEMORY)),
            neighbours=spaces.Box(0, n - 1, description.neighbours.shape, np.int64),
            landmarks=spaces.Box(0, n - 1, description.landmarks.shape, np.int64),
        )

    def _task(self, run: Run, residuals: Array, sigma: float, threshold: float | None) -> tuple[Task, float]:
        """The rows in the state's order, how they are scored, and the score that earns a reward of 1."""
        n, values, scoring = len(self.rows), run.rows.values.copy(), run.scoring
        values[:, :n] = run.problem.table[:, self.rows]
        weights, squares = np.zeros(values.shape[1]), np.full(values.shape[1], np.inf)
        weights[:n], squares[:n] = 1.0, np.square(np.minimum(residuals / run.unit, 1e100))
        if threshold is not None:
            return Task(run.geometry, run.rows._replace(values=values, weights=weights), scoring), float(n)
        for names in run.working.points:  # Matches that share a point share a vote.
            weights[:n] = np.minimum(weights[:n], 1 / np.bincount(names)[names])
        scoring = scoring._replace(width=max(scoring.width, WIDTH_IN_SIGMAS * sigma / run.unit))
        task = Task(run.geometry, run.rows._replace(values=values, weights=weights), scoring)
        return task, max(assess.run(task, squares).value, 1.0)

    def _observe(self) -> dict[str, Array]:
        features, neighbours, landmarks = self.description
        state = np.hstack((features, self.episode.memory))
        return {"state": state, "neighbours": neighbours.copy(), "landmarks": landmarks.copy()}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict[str, Array], dict[str, Any]]:
        """Open an episode with one uniform sample, `info["sample"]`."""
        super().reset(seed=seed)
        n, m = len(self.rows), self.task.geometry.sample_size
        sample = self.np_random.choice(n, (1, m), replace=False)
        self.episode, self.tried = Episode(self.task), Tried(n, m, self.sets * MOST_STEPS + 1)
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
        stalled = self.unchanged >= MOST_UNCHANGED or self.without_best >= MOST_WITHOUT_BEST
        info = {"rewards": rewards, "shares": shares, "inliers": episode.inliers}
        return self._observe(), float(rewards.mean()), stalled, self.steps >= MOST_STEPS, info
