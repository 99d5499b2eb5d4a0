"""What the stages of one fit share, and the rows that they start from."""

import math
import time
from typing import NamedTuple

import numpy as np

from sigmafree.checks import as_rows, require_length
from sigmafree.core.problem import Problem
from sigmafree.core.spec import Frame
from sigmafree.data.ranking import ranked
from sigmafree.data.working_set import MAX_ROWS, Data, reframed, working_set
from sigmafree.fitting.constraints import constrained
from sigmafree.fitting.options import DEFAULT_SAMPLER, DEFAULT_SCORE, Options
from sigmafree.jit.arrays import Array, Indices, RandomState, Vector
from sigmafree.scores.base import ThresholdScore


class Task(NamedTuple):
    problem: Problem
    options: Options
    random: RandomState  # The one value that the stages change.
    deadline: float
    among: Indices | None = None  # The rows that may be fitted, if not all.
    sigma: float = 0.0  # For a refit: the noise that is known already. No challenger would undo a tighter start.

    @property
    def refines(self) -> bool:
        return self.options.refine == "full"

    @property
    def searches(self) -> bool:
        """Whether we may look for other models than the search's."""
        return self.refines and self.options.max_iterations != 0

    @property
    def adapts(self) -> bool:
        """Whether the scale is ours to find, so that a structure of another scale can be the answer."""
        return self.searches and self.options.score == DEFAULT_SCORE

    def internal(self) -> "Task":
        """For a further search of some rows, which the caller's sampler and initial model know nothing of."""
        return self._replace(options=self.options._replace(sampler=DEFAULT_SAMPLER, initial=None))

    @property
    def threshold(self) -> float:
        """The caller's own, in the caller's units."""
        score = self.options.score
        return score.threshold if score is not DEFAULT_SCORE and isinstance(score, ThresholdScore) else math.inf


def _per_row(values: object, name: str, widths: tuple[int, ...] | None, length: int) -> Array:
    array = as_rows(values, name, widths)
    require_length(array, name, length, "the data")
    return array


def _relative(noise: Vector, problem: Problem) -> Vector:
    """Over its median. A row that lacks a value of its own need have no noise."""
    usable = (noise > 0) & (noise < math.inf)
    if not usable.all():
        whole = np.logical_and.reduce([np.isfinite(block).all(1) for block in problem.blocks.values()])
        if len(wrong := np.flatnonzero(whole & ~usable)):
            raise ValueError(f"noise must be positive and finite, but is {noise[wrong[0]]:g} at index {wrong[0]}")
    typical = np.median(noise[usable]) if usable.any() else 1.0
    return np.where(usable, noise / typical, 1.0).clip(1e-50, 1e50)


def make_task(problem: Problem, options: Options) -> Task:
    deadline = math.inf if options.time_limit is None else time.perf_counter() + options.time_limit
    if options.quality is not None:  # NaN ranks last.
        quality = _per_row(options.quality, "quality", (1,), problem.length)[:, 0]
        problem = problem._replace(quality=np.fmax(quality, -math.inf, dtype=float))
    if options.features is not None:
        problem = problem._replace(features=_per_row(options.features, "features", None, problem.length))
    if options.noise is not None:
        noise = _per_row(options.noise, "noise", (1,), problem.length)[:, 0].astype(float)
        problem = problem._replace(noise=_relative(noise, problem))
    return Task(problem, options, options.random_state(), deadline)


def gather(task: Task, most: int = MAX_ROWS, frame: Frame | None = None) -> Data:
    """The working set, in random order and with equal weights."""
    data = working_set(task.problem, task.random, task.among, most, bool(task.options.merge_repeats), frame)
    return constrained(data, task.options)


def weigh(task: Task, data: Data) -> Data:
    """A working set, weighed and ordered by its prior. It must hold a sample at least."""
    probabilities, by_product = task.options.prior.belief(data)
    flat, order = ranked(data, probabilities)
    data = data.holding(flat, order)
    return data if by_product is None else data._replace(by_product=by_product.reordered(order))


def centred_on(task: Task, data: Data, rows: Indices) -> Data:
    return constrained(reframed(task.problem, data, rows), task.options)
