"""Several structures by distance alone: find one, take its rows away, and go on until the rest is noise."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sigmafree.engine.width import MAX_NOISE
from sigmafree.fitting.pipeline import result_of, solve
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Indices, Mask
from sigmafree.result import Fit

MAX_STRUCTURES = 100
NARROWER = 0.25  # Than the half-width for one structure: neighbouring ones differ by little more than their noise.
# In sigmas. Rows within the first go with a structure, and another that lies mostly within the second is only its
# roughness. Set on the Adelaide pairs and on scans of rooms.
TAILS, ROUGHNESS = 5.5, 9.0
EDGE = 0.01  # Of its inliers. With fewer rows just beyond them, a structure is not rough.
CLUTTER = 4.0  # Times the noise of the structures before it; set on scans of rooms.
THRIFT = 0.98  # What a structure's rows count for with each parameter: real ones always bend a little.


class Structure(NamedTuple):
    task: Task
    fit: Fit[Any]
    extent: float

    @property
    def exists(self) -> bool:
        """A planar object's motion is degenerate, but is a motion all the same."""
        fit = self.fit
        return bool(fit) or (fit.model is not None and (fit.simpler is not None or fit.alternative is not None))

    def refitted(self, rows: Mask, start: Any = None) -> "Structure":
        task = self.task._replace(sigma=self.fit.sigma) if start is None else self.task
        again = structure_among(task, rows, initial=self.fit.model if start is None else start, max_iterations=0)
        again.fit.iterations, again.fit.stopped_by = self.fit.iterations, self.fit.stopped_by
        return again._replace(task=self.task)


def one_of_many(task: Task) -> Task:
    spec = task.problem.spec
    widths = NARROWER * spec.widths[0], NARROWER * spec.widths[1]
    spec = spec._replace(spatially_local=True, tested_for_significance=True, widths=widths)
    return task._replace(problem=task.problem._replace(spec=spec))


def structure_among(task: Task, free: Mask, **changes: Any) -> Structure:
    """A fit to the free rows, with residuals for all."""
    deadline = task.deadline if task.options.time_limit is None else time.perf_counter() + task.options.time_limit
    among = None if free.all() else np.flatnonzero(free)
    own = task._replace(options=task.options._replace(**changes), among=among, deadline=deadline)
    outcome = solve(own, several=True)
    fit, best = result_of(own, outcome), outcome.candidate
    fit.inliers &= free
    return Structure(task, fit, 0.0 if best is None else best.data.frame.extent * best.data.frame.unit)


def _evidence(structure: Structure) -> tuple[bool, float]:
    """The nats by which it shortens the rows, less the cost of its parameters: of two that fit, the simpler wins."""
    fit, kernels = structure.fit, structure.task.problem.spec.kernels
    if not fit.n_inliers:
        return False, -math.inf
    gain = math.log(structure.extent / (3 * fit.sigma))
    return structure.exists, (THRIFT**kernels.dof * fit.n_inliers * kernels.dim - kernels.dof) * gain


def peel(
    tasks: Sequence[Task], most: int, free: Mask, wanted: Callable[[Fit[Any]], bool] | None = None
) -> list[Structure]:
    """Each of the kind that suits it. It ends at the first that is not `wanted`."""
    found: list[Structure] = []
    free, rough, threshold = free.copy(), np.zeros(len(free), bool), tasks[0].threshold
    for attempt in range(2 * MAX_STRUCTURES):
        if len(found) == most:
            break
        best = max(
            (structure_among(task, free, **{"initial": None} if attempt else {}) for task in tasks), key=_evidence
        )
        fit = best.fit
        if fit.model is None or not fit.inliers.any() or (wanted and not wanted(fit)):
            break
        if found and fit.sigma > max(MAX_NOISE * best.extent, CLUTTER * max(other.fit.sigma for other in found)):
            break  # What is left is clutter, which happens to be flatter one way than the others.
        sigmas = fit.residuals / (fit.noise if threshold == math.inf else threshold / 3.6)
        free &= ~fit.inliers & (sigmas > TAILS)
        if best.exists and rough[fit.inliers].mean() < 0.5:
            has_edge = np.count_nonzero((sigmas > 3.5) & (sigmas < 5)) < EDGE * fit.n_inliers
            rough |= fit.inliers | (sigmas < (TAILS if has_edge else ROUGHNESS))
            found.append(best)
    return found


def owners_of(structures: Sequence[Structure]) -> Indices:
    """For each row the structure under which it is likeliest, or -1."""
    length = structures[0].task.problem.length
    owners, best = np.full(length, -1), np.full(length, -math.inf)
    for index, (task, fit, _) in enumerate(structures):
        near = np.flatnonzero(fit.residuals <= fit.threshold)
        noise = fit.noise[near]
        sigmas = fit.residuals[near] / noise
        density = fit._law.log_densities(sigmas) - task.problem.spec.kernels.dim * np.log(noise / structures[0].extent)
        won = (density > best[near]) & ((fit._law.probabilities(sigmas) >= 0.5) | (task.threshold < math.inf))
        owners[near[won]], best[near[won]] = index, density[won]
    return owners


def shared_out(structures: list[Structure]) -> list[Structure]:
    """The first structures took rows that fit later ones better."""
    if not structures:
        return []
    if len(structures) > 1:
        owners = owners_of(structures)
        refits = [each.refitted((owners == index) | (owners < 0)) for index, each in enumerate(structures)]
        structures = [again if again.exists else first for first, again in zip(structures, refits, strict=True)]
    owners = owners_of(structures)
    for index, structure in enumerate(structures):
        structure.fit.inliers = owners == index
    return structures
