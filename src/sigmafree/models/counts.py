"""A response in whole steps that often repeats one of them, as counts do where a curve has died away.

A flat curve would fit that level exactly, and win. So the search sees each value spread over its step.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sigmafree.core.spec import Nonlinear
from sigmafree.jit.arrays import Array, Vector
from sigmafree.jit.compile import stage
from sigmafree.jit.sorting import sort_pairs

OFTEN, MIN_COUNT = 0.08, 4  # Of the rows, and in all.
MAX_GAP = 5  # In steps. The few counts of a narrow peak need not hold two that are one step apart.
NEIGHBOURS = 3  # On each side: their median outlasts two outliers.
GOLDEN = (math.sqrt(5) - 1) / 2  # Its multiples cover the unit interval evenly.


class Counting(Nonlinear):
    """A curve whose response counts events."""


class Steps(NamedTuple):
    level: float
    step: float

    def spread(self, y: Array) -> Array:
        shares = (np.arange(len(y)) ** 2 * GOLDEN % 1.0 - 0.5) * 0.999
        return y + self.step * shares.reshape(y.shape)

    def rounded(self, y: Array) -> Array:
        return self.level + self.step * np.round((y - self.level) / self.step)


@stage
def _commonest(y: Vector) -> tuple[float, float]:
    """If a value is common: it, and the least gap between values. Otherwise the gap is infinite."""
    values, count = np.empty((2, len(y))), 0
    for value in y:
        values[0, count] = values[1, count] = value
        count += abs(value) < math.inf
    sort_pairs(values[0, :count], values[1])
    level, gap, run, longest = 0.0, math.inf, 1, 0
    for i in range(1, count):
        apart = values[0, i] - values[0, i - 1]
        run, gap = (1, min(apart, gap)) if apart else (run + 1, gap)
        if run > longest:
            level, longest = values[0, i], run
    return level, gap if longest >= max(OFTEN * count, MIN_COUNT) else math.inf


def steps_of(y: Array, some: slice) -> Steps | None:
    """`some` of the rows show it."""
    level, gap = _commonest.run(np.array(y[some], float))
    if gap == math.inf:
        return None
    with np.errstate(all="ignore"):
        lattices = (Steps(level, gap / parts) for parts in range(1, MAX_GAP + 1))
        return next((each for each in lattices if not (np.abs(each.rounded(y) - y) > 1e-6 * each.step).any()), None)


def counting_noise(x: Vector, y: Vector) -> Vector | None:
    """If y counts events, from 0 up: each row's noise is the root of what its neighbours along x count.

    Its own count is left out, or the rows that fell short would weigh more.
    """
    order = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if len(order) <= 2 * NEIGHBOURS or y[order].min() != 0:
        return None
    order, noise = order[x[order].argsort()], np.ones(len(y))
    around = sliding_window_view(np.pad(y[order], NEIGHBOURS, "reflect"), 2 * NEIGHBOURS + 1)
    others = np.delete(around, NEIGHBOURS, 1)
    capped = np.minimum(others, 3 * (np.median(others, 1, keepdims=True) + 1))
    noise[order] = np.sqrt(capped.mean(1) + 1 / (2 * NEIGHBOURS))
    return noise / np.median(noise[order])
