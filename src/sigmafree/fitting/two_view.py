"""The simplest kind of model that explains two views. One kind is searched in full, and the others start from it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sigmafree.data.working_set import Data
from sigmafree.fitting.pipeline import Outcome, conclude, result_of, solve
from sigmafree.fitting.planes import PLANE_DRAWS, WITNESSES
from sigmafree.fitting.search import PROBE_DRAWS, budget_of, probe, search
from sigmafree.fitting.task import Task, centred_on
from sigmafree.jit.arrays import Vector
from sigmafree.models.fundamental import Fundamental
from sigmafree.result import Fit
from sigmafree.scores import Msac
from sigmafree.verdict.candidate import Candidate


def _guesses(task: Task, data: Data, leader: Candidate) -> list[Vector]:
    """From the leader's own matrix, or else from a few of its inliers."""
    spec, frame = data.spec, data.frame
    if spec.submodel is not None:
        matrix = leader.data.spec.decode(leader.vector, leader.data.frame).pixel_fundamental()
        if matrix is not None:
            return spec.variants(spec.encode(Fundamental(matrix), frame))
    if leader.size <= data.geometry.sample_size:
        return []
    scoring = Msac(4 * leader.core_cut * leader.data.frame.unit).scoring(frame.unit, frame.extent, data.geometry.dim, spec.widths)
    best = probe(task, data.thinned(leader.members, WITNESSES), scoring, PLANE_DRAWS).vector
    return [] if best is None else [best]


def _following(task: Task, first: Outcome) -> Outcome:
    """On the rows and the priors of the first."""
    if first.data is None or first.data.length <= task.problem.spec.kernels.solver.sample_size:
        return solve(task)
    task = task._replace(options=task.internal().options._replace(initial=task.options.initial))
    data = centred_on(task, first.data._replace(spec=task.problem.spec), np.arange(first.data.length))
    if (leader := first.candidate) is None or leader.data.source is not data.source:
        return conclude(task, data, search(task, data, budget_of(task)))
    return conclude(task, data, search(task, data, min(PROBE_DRAWS, budget_of(task)), _guesses(task, data, leader)))


def outcomes_of(tasks):
    lead = "RelativePose" if "RelativePose" in tasks else "Fundamental"
    first = solve(tasks[lead])
    return {kind: first if kind == lead else _following(task, first) for kind, task in tasks.items()}
