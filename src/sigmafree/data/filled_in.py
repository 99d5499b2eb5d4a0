"""Responses that were filled in and not measured: zeros for no reading, an imputed mean, a sensor's limit."""

import numpy as np

from sigmafree.core.problem import Problem
from sigmafree.jit.arrays import Indices

SAMPLE = 4096
MIN_SHARE, MIN_COUNT = 0.05, 5
STANDS_OUT = 10  # Times as often as a usual value occurs. The levels of a rating or a count do not.


def measured_rows(problem: Problem) -> Indices | None:
    """The rows of a regression that hold no such value, or None for all. A value that most rows hold is their model."""
    response = problem.blocks[max(problem.blocks)]
    if problem.spec.response is None or response.shape[1] > 1 or len(response) < 2 * MIN_COUNT:
        return None
    if problem.spec.nonlinear:  # A curve can level off, and counts then repeat.
        return None
    some = response[:: len(response) // SAMPLE + 1, 0]
    values, counts = np.unique(some[np.isfinite(some)], return_counts=True)
    if counts.max(initial=0) < MIN_COUNT:
        return None
    filled = counts >= max(MIN_SHARE * counts.sum(), MIN_COUNT, STANDS_OUT * np.median(counts))
    if not 0 < 2 * counts[filled].sum() < counts.sum():
        return None
    return np.flatnonzero(~np.isin(response[:, 0], values[filled]))
