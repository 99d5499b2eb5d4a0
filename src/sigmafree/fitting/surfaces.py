"""Fits to the surfaces of a scan. Its neighbourhoods say which rows are on each, and the usual final fit follows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sigmafree.core.problem import Problem
from sigmafree.core.rows import at_most
from sigmafree.core.spec import Frame
from sigmafree.data.working_set import MAX_ROWS, Data
from sigmafree.fitting.constraints import allows
from sigmafree.fitting.judgement import Verdict
from sigmafree.fitting.options import DEFAULT_SAMPLER
from sigmafree.fitting.pipeline import Outcome
from sigmafree.fitting.report import covering, report
from sigmafree.fitting.search import budget_of, candidate_of, polished, search
from sigmafree.fitting.task import Task, gather
from sigmafree.jit.arrays import Array, Indices, Matrix, Vector
from sigmafree.models.cylinder import Cylinder
from sigmafree.models.plane import Plane
from sigmafree.models.sphere import Sphere
from sigmafree.result import Fit
from sigmafree.scans.scan import CHUNK, GLANCE, Scan, scan_of
from sigmafree.scans.segment import MIN_POINTS, Segment

MIN_ROWS = 4096  # With fewer, a room's walls hold a few patches each.
POLISHED, DRAWS = 2048, 64  # Rows that show a surface's noise. The last refinement sees them all.
# These are always sought, so that a pillar is never cut into planes, nor a table taken for a cylinder.
USUAL = [kind.pack(np.empty((0, 3))).spec for kind in (Plane, Sphere, Cylinder)]
THIN = 0.1  # Of its neighbourhoods' width: the most noise of a surface that scatter hides from them.


class Survey(NamedTuple):
    """A scan, with every row of the problem labelled."""

    scan: Scan
    tasks: list[Task | None]  # The one that asks for each kind of segment.
    frame: Frame
    table: Matrix
    labels: Array

    def hid(self, fit: Fit[Any]) -> bool:
        """Whether a fit to the scattered rows is a surface, and no slab through clutter nor one sweep of the scanner."""
        widths = self.scan.widths(self.table[:3, at_most(np.flatnonzero(fit.inliers), POLISHED)])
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
    labels = scan.labels(table, tasks[0].problem.length)
    return Survey(scan, [asked.get(spec.noun) for spec in ordered], data.frame, table, labels)


def _suits(vector: Vector, segment: Segment, data: Data) -> bool:
    """Whether a model that may follow only the smoothest part, as the road among its verges, fits the whole."""
    return bool(data.squares(vector).mean() < 4 * data.squares(segment.vector).mean() + data.frame.resolution**2)


def _own_fit(task: Task, data: Data, segment: Segment) -> Fit[Any] | None:
    """To the segment's rows alone. None if no model within the caller's constraints suits them."""
    found = search(task, data, min(DRAWS, budget_of(task)), [segment.vector])
    candidate = candidate_of(task, data, found)
    if candidate is None or not _suits(candidate.vector, segment, data):
        if not allows(data, segment.vector):
            return None
        candidate = polished(task, data, segment.vector, segment.noise, wide=True)
    return report(task, candidate, Verdict(), found._replace(stopped_by="confidence"))


def _among_all(fit: Fit[Any], problem: Problem, survey: Survey, rows: Indices) -> Fit[Any]:
    """A fit to some rows, as one to the whole problem."""
    scales = None
    if fit._scales is not None:
        scales = np.ones(problem.length) if problem.noise is None else problem.noise.copy()
        scales[rows] = fit._scales
    residuals = problem.distances(problem.spec.encode(fit.model, survey.frame), survey.frame, survey.table)
    return replace(fit, residuals=residuals, _scales=scales)


def _surface_fit(task: Task, survey: Survey, index: int, known: Outcome | None) -> Fit[Any] | None:
    inliers, segment = survey.labels == index, survey.scan.segments[index]
    rows, task = np.flatnonzero(inliers), task._replace(options=task.options._replace(min_inliers=None))
    if (
        known
        and known.candidate
        and _suits(known.candidate.vector, segment, gather(task._replace(among=rows), GLANCE, survey.frame))
    ):
        return covering(report(task, known.candidate, known.verdict, known.found, survey.table), inliers)
    own = task._replace(problem=task.problem.subset(rows))
    data = gather(own, POLISHED, survey.frame)
    if data.length < MIN_POINTS or (fit := _own_fit(own, data, segment)) is None:
        return None
    return covering(_among_all(fit, task.problem, survey, rows), inliers, fit)


def surface_fits(survey: Survey, known: Outcome | None = None) -> Iterator[Fit[Any]]:
    """Of the kinds that were asked for and within the constraints, the largest first. One may be `known` already."""
    parts = np.array_split(survey.labels, len(survey.labels) // CHUNK + 1)  # Counting would widen them all at once.
    sizes = sum(np.bincount(part[part >= 0], minlength=len(survey.scan.segments)) for part in parts)
    for index in np.argsort(-sizes, kind="stable"):
        task = survey.tasks[survey.scan.segments[index].kind]
        enough = task and sizes[index] >= max(task.options.min_inliers or 0, MIN_POINTS)
        if task and enough and (fit := _surface_fit(task, survey, index, known)) is not None:
            yield fit
