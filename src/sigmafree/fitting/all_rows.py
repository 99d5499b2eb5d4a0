"""The last refinement, on rows that the working set left out: those beyond its size, and a regression's replicates."""

import numpy as np

from sigmafree.core.interfaces import Rows
from sigmafree.engine.polish import refined
from sigmafree.fitting.strays import REMOTE, leverages
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Matrix, Vector
from sigmafree.verdict.candidate import Candidate

STEPS = 2  # It starts within the subset's standard error of the optimum.
HEAVILY_REPEATED = 16  # Times as often as a usual inlier. On a coarse grid, they all repeat.


def all_precisions(task: Task, candidate: Candidate, table: Matrix) -> Vector | None:
    """Of every row of the table, unless they are all 1."""
    given, precisions = task.problem.noise, None
    if candidate.field is not None:
        precisions = candidate.field.precisions(table)
    if given is not None:
        precisions = np.ones(table.shape[1]) if precisions is None else precisions
        precisions[: len(given)] /= np.square(given)
    return precisions


def _weights(task: Task, candidate: Candidate, table: Matrix) -> Vector:
    """1 for each row that may be fitted; but 0 for those that repeat on and on, as a scanner's value for no return."""
    data, weights = candidate.data, np.full(table.shape[1], float(task.among is None))
    if task.among is not None:
        weights[task.among] = 1.0
    if data.foreign:
        weights[data.foreign(task.problem)] = 0.0
    if data.spec.replicated or data.counts.max() < HEAVILY_REPEATED:
        return weights
    usual = np.median(data.counts[candidate.inliers]) if candidate.size else 1.0
    heavy = data.source[data.counts >= HEAVILY_REPEATED * usual]
    if len(heavy):
        repeats = np.flatnonzero(np.isin(table[0], table[0, heavy]))
        for column in table[1:]:
            repeats = repeats[np.isin(column[repeats], column[heavy])]
        weights[repeats] = 0.0
    return weights


def refined_on_all_rows(task: Task, candidate: Candidate, table: Matrix, precisions: Vector | None) -> Candidate:
    data = candidate.data
    if not task.refines:
        return candidate._replace(data=data._replace(share=1.0))
    if data.share == 1 and not (data.spec.replicated and data.counts.max() > 1):
        return candidate
    weights = _weights(task, candidate, table)
    # A precision of 0 is as good as any where the weight is 0 too, and spares a copy.
    rows = Rows(table, weights, weights if precisions is None else precisions, task.problem.length)
    if data.spec.area_factor != 1 and not data.rows.weights[: data.length].all():  # Strays were left out of it.
        held = np.zeros(rows.length, bool)
        held[data.source[data.rows.weights[: data.length] > 0]] = True
        weights[: rows.length] *= leverages.run(data.geometry, rows, candidate.vector, candidate.loss, held) < REMOTE
    return candidate._replace(vector=refined(data.geometry, rows, candidate.vector, candidate.loss, STEPS))
