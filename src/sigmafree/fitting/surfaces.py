"""Fits to the surfaces of a scan. Its neighbourhoods say which rows are on each, and the usual final fit follows."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sigmafree.core.rows import at_most
from sigmafree.core.spec import Frame, ModelSpec
from sigmafree.data.tree import proxies
from sigmafree.data.working_set import MAX_ROWS, Data
from sigmafree.fitting.challengers import TIGHTER
from sigmafree.fitting.comparison import assess
from sigmafree.fitting.constraints import allows
from sigmafree.fitting.doubts import NEARLY_ALL
from sigmafree.fitting.judgement import Verdict
from sigmafree.fitting.options import DEFAULT_SAMPLER
from sigmafree.fitting.peeling import MAX_STRUCTURES, one_of_many, peel
from sigmafree.fitting.pipeline import Outcome
from sigmafree.fitting.report import covering, lifted, report
from sigmafree.fitting.search import budget_of, candidate_of, polished, search
from sigmafree.fitting.task import Task, gather
from sigmafree.jit.arrays import Array, Mask, Matrix, Vector
from sigmafree.models.cylinder import Cylinder
from sigmafree.models.plane import Plane
from sigmafree.models.sphere import Sphere
from sigmafree.result import Fit
from sigmafree.scans.scan import CHUNK, GLANCE, Scan, scan_of
from sigmafree.scans.segment import MIN_POINTS, Segment
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.resolution import EXACT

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
        """Whether a fit to the scattered rows is a surface: no slab through clutter, nor one sweep of the scanner."""
        widths = self.scan.widths(self.table[:3, at_most(np.flatnonzero(fit.inliers), POLISHED)])
        least, sigma = 2 * THIN * math.sqrt(self.scan.segments[0].band.typical), fit.sigma / self.frame.unit
        return bool(len(widths) >= MIN_POINTS and least < sigma < THIN * np.median(widths))

    def is_sharp(self, fit: Fit[Any]) -> bool:
        """Whether its inliers' own patches are mostly flat. Wider ones blur whatever stands near a surface."""
        points = np.ascontiguousarray(self.table[:3, at_most(np.flatnonzero(fit.inliers), GLANCE)])
        return bool(self.scan.patches.rough[proxies.run(self.scan.tree, points, points.shape[1])].mean() < 2 / 3)

    def holds_whole(self, fit: Fit[Any]) -> bool:
        """Whether most inliers are on segments that it holds nearly whole, and as closely as their own kinds do."""
        rows = slice(None, None, len(self.labels) // MAX_ROWS + 1)
        labels, inliers = self.labels[rows].clip(-1) + 1, fit.inliers[rows]
        held = np.bincount(labels, inliers)
        close = [NEARLY_ALL * fit.sigma / self.frame.unit < each.noise for each in self.scan.segments][: len(held) - 1]
        return bool(held[1:] @ ((held > NEARLY_ALL * np.bincount(labels))[1:] & close) > inliers.sum() / 2)


def may_be_scan(task: Task) -> bool:
    """A caller who sets the threshold, the sampler or a start gets the search that they asked for."""
    many = task.problem.spec.is_surface and task.problem.length >= MIN_ROWS
    return many and task.adapts and task.options.sampler == DEFAULT_SAMPLER and task.options.initial is None


def _searched(spec: ModelSpec) -> ModelSpec:
    """A scan's normals are rough, but better than a descent that a narrow piece leads astray."""
    return spec.on_normals() if spec.kernels.solver.reliability < 1 else spec


def survey_of(
    tasks: Sequence[Task], rows: int = MAX_ROWS, connected: bool = False, frame: Frame | None = None
) -> Survey | None:
    """For tasks on the same points, from so many of them. None if they are no scan."""
    data, asked = gather(tasks[0], rows, frame), {task.problem.spec.noun: task for task in tasks}
    if data.length < MIN_ROWS // 2:
        return None
    specs = {spec.noun: spec for spec in (*(task.problem.spec for task in tasks), *USUAL)}.values()
    ordered = sorted(specs, key=lambda spec: spec.kernels.dof)
    if (
        scan := scan_of(data, [_searched(spec).geometry(data.frame) for spec in ordered], tasks[0].random, connected)
    ) is None:
        return None
    table = tasks[0].problem.table(frame=data.frame)
    labels = scan.labels(table, tasks[0].problem.length)
    return Survey(scan, [asked.get(spec.noun) for spec in ordered], data.frame, table, labels)


def _suits(vector: Vector, segment: Segment, data: Data) -> bool:
    """Whether a model that may follow only the smoothest part, as the road among its verges, fits the whole."""
    return bool(data.squares(vector).mean() < 4 * data.squares(segment.vector).mean() + data.frame.resolution**2)


def _is_within(candidate: Candidate, segment: Segment) -> bool:
    """Whether it is far thinner than the patches of its segment."""
    return segment.is_smooth and TIGHTER * candidate.noise.sigma < segment.noise


def _sheets(task: Task, segment: Segment, inliers: Mask, unit: float) -> list[Fit[Any]]:
    """Thin surfaces that lie closer than their points do, and so passed for one noisy one. A depth camera's layers are
    exact, and are not."""
    found = peel(
        [one_of_many(task)], MAX_STRUCTURES, inliers, lambda fit: EXACT < fit.sigma / unit < segment.noise / TIGHTER
    )
    whole = sum(each.fit.n_inliers for each in found) > NEARLY_ALL * np.count_nonzero(inliers)
    return sorted((each.fit for each in found if whole), key=lambda fit: -fit.n_inliers)


def _fits_to(task: Task, survey: Survey, index: int, known: Outcome | None) -> list[Fit[Any]]:
    """Usually one. None if its rows do not determine it, or no model within the caller's constraints suits them."""
    inliers, segment = survey.labels == index, survey.scan.segments[index]
    rows, task = np.flatnonzero(inliers), task._replace(options=task.options._replace(min_inliers=None))
    if (
        known
        and (best := known.candidate)
        and not _is_within(best, segment)
        and _suits(best.vector, segment, gather(task._replace(among=rows), GLANCE, survey.frame))
    ):
        return [covering(report(task, best, known.verdict, known.found, survey.table), inliers)]
    own = task._replace(problem=task.problem.subset(rows))
    if (data := gather(own, POLISHED, survey.frame)).length < MIN_POINTS:
        return []
    found = search(own, data, min(DRAWS, budget_of(task)), [segment.vector])._replace(stopped_by="confidence")
    best = candidate_of(own, data, found)
    tight = best is not None and _is_within(best, segment)
    if tight and (sheets := _sheets(task, segment, inliers, survey.frame.unit)):
        return sheets
    if best is None or tight or not _suits(best.vector, segment, data):
        best = polished(own, data, segment.vector, segment.noise, wide=True) if allows(data, segment.vector) else None
    if best is None or assess(own, best).flat:
        return []
    return [lifted(report(own, best, Verdict(), found), task.problem, inliers, survey.frame, survey.table)]


def surface_fits(survey: Survey, known: Outcome | None = None) -> Iterator[Fit[Any]]:
    """Of the kinds that were asked for and within the constraints, the largest first. One may be `known` already."""
    parts = np.array_split(survey.labels, len(survey.labels) // CHUNK + 1)  # Counting would widen them all at once.
    sizes = np.sum([np.bincount(part[part >= 0], minlength=len(survey.scan.segments)) for part in parts], 0)
    for index in np.argsort(-sizes, kind="stable"):
        task = survey.tasks[survey.scan.segments[index].kind]
        if task and sizes[index] >= (least := max(task.options.min_inliers or 0, MIN_POINTS)):
            yield from (fit for fit in _fits_to(task, survey, index, known) if fit and fit.n_inliers >= least)
