"""One episode of the decision process: trying sets with the engine's own kernels, and remembering how they did."""

import math
from typing import NamedTuple

import numpy as np

from sigmafree.core.interfaces import Geometry, Rows, Scoring, admits, score_of, solve, squared_residuals
from sigmafree.jit.algebra import copy, fill
from sigmafree.jit.arrays import Array, IndexMatrix, Vector
from sigmafree.jit.compile import stage
from sigmafree.jit.lanes import WIDTH

MAX_STEPS = 15
# The memory's columns. A residual takes two.
MEMBER, TIMES, LAST, BEST, MEMORY = 0, 1, 2, 4, 6
NEAR = 0.01  # In radii of the data.


class Task(NamedTuple):
    geometry: Geometry
    rows: Rows
    scoring: Scoring


@stage
def assess(task: Task, squares: Vector) -> float:
    return score_of(
        task.geometry, task.rows, task.scoring, task.scoring.width, squares, np.empty((2, len(squares)))
    ).value


@stage
def _try_sets(task: Task, sets: IndexMatrix) -> tuple[Vector, Vector, float]:
    """Each set's best score; and the squared residuals and the cut of the best of all."""
    geometry, rows, scoring = task
    m, padded = geometry.sample_size, rows.values.shape[1]
    models, solver_work = np.empty((WIDTH * geometry.solutions, geometry.size)), np.empty((m, (m + 1) * WIDTH))
    values, squares, kept, work = np.empty(len(sets)), np.empty(padded), np.empty(padded), np.empty((2, padded))
    fill(values, -math.inf)
    fill(kept, math.inf)
    best, cut = -math.inf, 0.0
    for i in range(len(sets)):
        for h in range(solve(geometry.solve, rows.values, sets[i : i + 1], geometry.constants, solver_work, models)):
            if geometry.admits and not admits(geometry.admits, models[h], geometry.limits):
                continue
            squared_residuals(
                geometry.squared_residuals, models[h], geometry.constants, rows.values, 0, padded // WIDTH, squares
            )
            found = score_of(geometry, rows, scoring, scoring.width, squares, work)
            values[i] = max(values[i], found.value)
            if found.value > best:
                best, cut = found.value, found.cut
                copy(squares, kept)
    return values, kept, cut


class Episode:
    """`memory` holds, for each row: whether it was in the last set, how often it was sampled, and its residuals under
    the last model and the best. It is zero before the first step. Of several sets in one step, the best is the last.
    """

    def __init__(self, task: Task) -> None:
        self.task, self.best, self.inliers = task, -math.inf, 0
        self.memory = np.zeros((task.rows.length, MEMORY), np.float32)
        self.times, self.sets = np.zeros(task.rows.length), 0

    def step(self, sets: IndexMatrix) -> Vector:
        """Try the sets, and return their scores."""
        values, squares, cut = _try_sets.run(self.task, sets)
        self.times += np.bincount(sets.ravel(), minlength=len(self.times))
        self.sets += len(sets)
        self.memory[:, TIMES] = np.log1p(self.times) / math.log1p(max(self.sets, 1))
        self.memory[:, MEMBER] = -1.0
        if len(sets):
            self.memory[sets[values.argmax()], MEMBER] = 1.0
        self.memory[:, LAST:BEST] = self._residuals(squares)
        self.inliers = int(np.count_nonzero(squares < cut * cut))
        self.offer(squares, values.max(initial=-math.inf))
        return values

    def offer(self, squares: Vector, value: float) -> None:
        """Remember a model's residuals, if it is the best so far."""
        if value > self.best:
            self.best, self.memory[:, BEST:] = value, self._residuals(squares)

    def _residuals(self, squares: Vector) -> Array:
        near = (NEAR * self.task.scoring.extent) ** 2
        relative = np.fmin(squares[: len(self.memory)], 1e4 * near) / near
        return np.column_stack((np.log(relative + 1e-4) / -4, 2 / (1 + relative)))
