"""The last refinement, on rows that the working set left out: those beyond its size, and a regression's replicates."""

import numpy as np

from sigmafree.engine.interfaces import Rows
from sigmafree.engine.polish import refine
from sigmafree.fitting.run import Run
from sigmafree.jit.arrays import Vector

STEPS = 2  # It starts within the subset's standard error of the optimum.
HEAVILY_REPEATED = 16


def _weights(run: Run) -> Vector:
    """1 for each row; but 0 for those that repeat on and on, such as a scanner's value for no return."""
    table, working = run.problem.table, run.working
    weights, heavy = np.ones(table.shape[1]), working.chosen[working.counts >= HEAVILY_REPEATED]
    if len(heavy) and not run.problem.replicated:
        repeats = np.flatnonzero(np.isin(table[0], table[0, heavy]))
        for column in table[1:]:
            repeats = repeats[np.isin(column[repeats], column[heavy])]
        weights[repeats] = 0.0
    return weights


def refine_on_all_rows(run: Run) -> float:
    """Returns the share of the rows that the working set stands for, by which its covariance shrinks."""
    problem, seen = run.problem, run.working.counts.sum()
    truncated, replicates = seen == run.most < problem.length, problem.replicated and seen > run.rows.length
    if run.options.refine != "full" or not (truncated or replicates):
        return 1.0
    refine.run(run.geometry, Rows(problem.table, _weights(run), problem.length), run.answer, run.loss, STEPS)
    return float(seen / max(np.count_nonzero(np.isfinite(problem.table[0])), seen))
