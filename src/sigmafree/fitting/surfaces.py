"""Fits to the surfaces of a scan. Its neighbourhoods say which rows are on each, and the usual final fit follows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sigmafree.core.problem import Problem
from sigmafree.core.spec import Frame
from sigmafree.data.working_set import MAX_ROWS, Data
from sigmafree.engine.driver import SearchResult
from sigmafree.fitting.comparison import NEARLY_ALL
from sigmafree.fitting.constraints import allows
from sigmafree.fitting.judgement import Verdict
from sigmafree.fitting.options import DEFAULT_SAMPLER
from sigmafree.fitting.report import report
from sigmafree.fitting.search import budget_of, candidate_of, polished, search
from sigmafree.fitting.task import Task, gather
from sigmafree.jit.arrays import Indices, Matrix
from sigmafree.models.cylinder import Cylinder
from sigmafree.models.plane import Plane
from sigmafree.models.sphere import Sphere
from sigmafree.result import Fit
from sigmafree.scans.patches import WIDE
from sigmafree.scans.scan import Scan, scan_of
from sigmafree.scans.segment import MIN_POINTS, Segment
from sigmafree.verdict.candidate import Candidate

MIN_ROWS = 2048  # With fewer, a room's walls hold a few patches each.
POLISHED, DRAWS = 2048, 64  # Rows that show a surface's noise. The last refinement sees them all.
# These are always sought, so that a pillar is never cut into planes, nor a table taken for a cylinder.
USUAL = [kind.pack(np.empty((0, 3))).spec for kind in (Plane, Sphere, Cylinder)]
MEDIAN_SIGMAS = 0.6745
THIN = 0.1  # Of its neighbourhoods' width: the most noise of a surface that scatter hides from them.


class Survey(NamedTuple):
    """A scan, with every row of the problem labelled."""

    scan: Scan
    tasks: list[Task | None]  # The one that asks for each kind of segment.
    frame: Frame
    table: Matrix
    labels: Indices
    places: Indices

    def scattered(self) -> Indices:
        """The rows that are on no surface, and not beside one."""
        open_space = self.scan.patches.rough & (self.scan.outlook.choices[:, 0] < 0)
        return np.flatnonzero(open_space[self.places] & (self.labels < 0))

    def hid(self, fit: Fit[Any]) -> bool:
        """Whether a fit to the scattered rows is a surface, and no slab through clutter nor one sweep of the scanner."""
        widths = self.scan.patches.table[WIDE, self.places[fit.inliers]]
        least, sigma = 2 * THIN * math.sqrt(self.scan.segments[0].band.typical), fit.sigma / self.frame.unit
        return bool(len(widths) >= MIN_POINTS and least < sigma < THIN * np.median(widths))


def may_be_scan(task: Task) -> bool:
    """A caller who sets the threshold, the sampler or a start gets the search that they asked for."""
    usual = task.adapts and task.options.sampler == DEFAULT_SAMPLER and task.options.initial is None
    return usual and task.problem.spec.is_surface and task.problem.length >= MIN_ROWS


def survey_of(
    tasks: Sequence[Task], rows: int = MAX_ROWS, connected: bool = False, frame: Frame | None = None
) -> Survey | None:
    """For tasks on the same points, from so many of them. None if they are no scan."""
    data, asked = gather(tasks[0], rows, frame), {task.problem.spec.noun: task for task in tasks}
    if data.length < MIN_ROWS // 2:
        return None
    specs = {spec.noun: spec for spec in (*(task.problem.spec for task in tasks), *USUAL)}.values()
    ordered = sorted(specs, key=lambda spec: spec.kernels.dof)
    if (scan := scan_of(data, [spec.geometry(data.frame) for spec in ordered], tasks[0].random, connected)) is None:
        return None
    table = tasks[0].problem.table(frame=data.frame)
    labels, places = scan.labels(table, tasks[0].problem.length)
    return Survey(scan, [asked.get(spec.noun) for spec in ordered], data.frame, table, labels, places)


def _candidate(
    task: Task, data: Data, segment: Segment, found: SearchResult, known: Candidate | None
) -> Candidate | None:
    """The model follows the smoothest part, as the road among its verges, if it still suits the whole.

    None if no model within the caller's constraints fits the segment about as well as its own.
    """
    squares = data.squares(segment.vector).mean()
    if known is not None and data.squares(known.vector).mean() < 2 * squares:
        return polished(task, data, known.vector, known.noise.scale)
    core = candidate_of(task, data, found)
    if core and data.squares(core.vector).mean() < 2 * squares + data.frame.resolution**2:
        return core
    return polished(task, data, segment.vector, segment.noise, wide=True) if allows(data, segment.vector) else None


def _among_all(fit: Fit[Any], problem: Problem, survey: Survey, rows: Indices) -> Fit[Any]:
    """A fit to a surface's own rows, as one to the whole problem. Its noise is widened to cover them all."""
    inliers, scales, sigmas = np.zeros(problem.length, bool), None, fit.residuals / fit.noise
    inliers[rows] = True
    if fit._scales is not None:
        scales = np.ones(problem.length) if problem.noise is None else problem.noise.copy()
        scales[rows] = fit._scales
    wider = 1.0 if fit.inliers.mean() > NEARLY_ALL else max(np.median(sigmas) / MEDIAN_SIGMAS, 1.0)
    return replace(
        fit,
        inliers=inliers,
        residuals=problem.distances(problem.spec.encode(fit.model, survey.frame), survey.frame, survey.table),
        sigma=fit.sigma * wider,
        threshold=max(fit.threshold, fit.residuals.max()),
        _law=fit._law.reaching(sigmas.max() / wider),
        _scales=scales,
    )


def surface_fits(survey: Survey, known: Candidate | None = None) -> Iterator[Fit[Any]]:
    """Of the kinds that were asked for and within the constraints, the largest first. One may be `known` already."""
    sizes = np.bincount(survey.labels + 1, minlength=len(survey.scan.segments) + 1)[1:]
    for index in (-sizes).argsort(kind="stable"):
        segment = survey.scan.segments[index]
        if (task := survey.tasks[segment.kind]) and sizes[index] >= max(task.options.min_inliers or 0, MIN_POINTS):
            rows = np.flatnonzero(survey.labels == index)
            own = task._replace(problem=task.problem.subset(rows), options=task.options._replace(min_inliers=None))
            data = gather(own, POLISHED, survey.frame)
            if data.length < MIN_POINTS:
                continue
            found = search(own, data, min(DRAWS, budget_of(task)), [segment.vector])
            if (candidate := _candidate(own, data, segment, found, known)) is not None:
                yield _among_all(
                    report(own, candidate, Verdict(), found._replace(stopped_by="confidence")),
                    task.problem,
                    survey,
                    rows,
                )
