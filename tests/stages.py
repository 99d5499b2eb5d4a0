"""The first stages of a fit, for tests that look inside."""

import numpy as np

from sigmafree.arguments import task_of
from sigmafree.core.interfaces import Geometry, solve
from sigmafree.fitting.task import gather, weigh
from sigmafree.jit.arrays import IndexMatrix, Matrix
from sigmafree.jit.compile import stage


def working_set(model, *arrays, **options):
    return gather(task_of("fit", model, arrays, options))


def weighed(model, *arrays, **options):
    task = task_of("fit", model, arrays, options)
    return task, weigh(task, gather(task))


@stage
def solutions(geometry: Geometry, rows: Matrix, samples: IndexMatrix) -> Matrix:
    m = geometry.sample_size
    models, work = np.empty((8 * geometry.solutions, geometry.size)), np.empty((m, 8 * (m + 1)))
    return models[: solve(geometry.solve, rows, samples, geometry.constants, work, models)]
