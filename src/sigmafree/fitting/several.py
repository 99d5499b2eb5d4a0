"""Several structures in one set of rows: find one, take its rows away, and go on until the rest is noise."""

import math
import time
from typing import Any, NamedTuple

import numpy as np

from sigmafree.engine.width import MAX_NOISE
from sigmafree.fitting.pipeline import Outcome, result_of, solve
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Indices, Mask
from sigmafree.result import Fit

MAX_STRUCTURES = 100
NARROWER = 0.25  # Than the half-width for one structure: neighbouring ones differ by little more than their noise.
# In sigmas. Rows within the first go with a structure, and another that lies mostly within the second is only its
# roughness. Set on the Adelaide pairs and on scans of rooms.
TAILS, ROUGHNESS = 5.5, 9.0
CLUTTER = 4.0  # Times the noise of the structures before it; set on scans of rooms.


class Structure(NamedTuple):
    fit: Fit[Any]
    extent: float


def _fit(task: Task, free: Mask, **changes: Any) -> Structure:
    """A fit to the free rows, with residuals for all."""
    deadline = task.deadline if task.options.time_limit is None else time.perf_counter() + task.options.time_limit
    task = task._replace(
        options=task.options._replace(**changes), among=None if free.all() else np.flatnonzero(free), deadline=deadline
    )
    outcome: Outcome = solve(task, several=True)
    fit = result_of(task, outcome)
    fit.inliers &= free
    return Structure(
        fit,
        0.0 if outcome.candidate is None else outcome.candidate.data.frame.extent * outcome.candidate.data.frame.unit,
    )


def _is_structure(fit: Fit[Any]) -> bool:
    """A planar object's motion is degenerate, but is a motion all the same."""
    return bool(fit) or (fit.model is not None and (fit.simpler is not None or fit.alternative is not None))


def _peel(task: Task, most: int) -> list[Fit[Any]]:
    fits: list[Fit[Any]] = []
    free, rough = np.ones(task.problem.length, bool), np.zeros(task.problem.length, bool)
    for attempt in range(2 * MAX_STRUCTURES):
        if len(fits) == most:
            break
        fit, extent = _fit(task, free, **{"initial": None} if attempt else {})
        if fit.model is None or not fit.inliers.any():
            break
        if fits and fit.sigma > max(MAX_NOISE * extent, CLUTTER * max(other.sigma for other in fits)):
            break  # What is left is clutter, which happens to be flatter one way than the others.
        sigmas = fit.residuals / (fit.noise if task.threshold == math.inf else task.threshold / 3.6)
        free &= ~fit.inliers & (sigmas > TAILS)
        if _is_structure(fit) and rough[fit.inliers].mean() < 0.5:
            rough |= fit.inliers | (sigmas < ROUGHNESS)
            fits.append(fit)
    return fits


def _owners(fits: list[Fit[Any]], dim: int, threshold: float) -> Indices:
    """For each row the structure under which it is likeliest, or -1."""
    owners, best = np.full(len(fits[0].residuals), -1), np.full(len(fits[0].residuals), -math.inf)
    for index, fit in enumerate(fits):
        near = np.flatnonzero(fit.residuals <= fit.threshold)
        noise = fit.noise[near]
        sigmas = fit.residuals[near] / noise
        density = fit._law.log_densities(sigmas) - dim * np.log(noise)
        won = (density > best[near]) & ((fit._law.probabilities(sigmas) >= 0.5) | (threshold < math.inf))
        owners[near[won]], best[near[won]] = index, density[won]
    return owners


def find_structures(task: Task, most: int) -> list[Fit[Any]]:
    spec = task.problem.spec
    widths = NARROWER * spec.widths[0], NARROWER * spec.widths[1]
    task = task._replace(
        problem=task.problem._replace(
            spec=spec._replace(spatially_local=True, tested_for_significance=True, widths=widths)
        )
    )
    if not (fits := _peel(task, most)):
        return []
    # The first structures took rows that fit later ones better.
    owners = _owners(fits, spec.kernels.dim, task.threshold)
    for index, fit in enumerate(fits if len(fits) > 1 else ()):
        again = _fit(task, (owners == index) | (owners < 0), initial=fit.model, max_iterations=0).fit
        if _is_structure(again):
            again.iterations, again.stopped_by = fit.iterations, fit.stopped_by
            fits[index] = again
    owners = _owners(fits, spec.kernels.dim, task.threshold)
    for index, fit in enumerate(fits):
        fit.inliers = owners == index
    return sorted((fit for fit in fits if fit.n_inliers), key=lambda fit: -fit.n_inliers)
