"""One structure: the search's answer, or in a scan the largest surface."""

import time
from typing import Any

import numpy as np

from sigmafree.core.rows import at_most, subset
from sigmafree.core.spec import one
from sigmafree.data.filled_in import measured_rows
from sigmafree.data.tree import graph_of, tree_of
from sigmafree.data.working_set import MAX_ROWS
from sigmafree.fitting.doubts import WAVY
from sigmafree.fitting.judgement import Verdict
from sigmafree.fitting.pipeline import Outcome, result_of, solve, subsample_pass
from sigmafree.fitting.report import refuse
from sigmafree.fitting.surfaces import Survey, may_be_scan, surface_fits, survey_of
from sigmafree.fitting.task import Task, gather
from sigmafree.result import Fit, Status
from sigmafree.scans.scan import GLANCE, SCATTERED, lie_on_surfaces
from sigmafree.scans.segment import MIN_POINTS
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.lopsided import signed_residuals
from sigmafree.verdict.resolution import is_exact

FIRST_ROWS, SHOWN = MAX_ROWS // 4, 0.1  # They suffice for a surface with this share of the points.


def _is_wavy(candidate: Candidate) -> bool:
    """Whether neighbours share their residuals, as in a slab through stairs or a stripe across pipes."""
    rows = at_most(candidate.members, GLANCE // 2)
    if len(rows) < 2 * MIN_POINTS:
        return False
    tree = tree_of(subset(candidate.rows, rows).values[:3], len(rows))
    signs = np.sign(signed_residuals(candidate, rows[tree.order])[0])
    return bool(np.mean(signs * signs[graph_of(tree, 2)[:, 1]]) > WAVY and not is_exact(candidate))


def _shows_surfaces(task: Task, known: Candidate | None) -> bool:
    """Among mere scatter, distance alone tells which rows are a structure's."""
    if known is not None:
        return lie_on_surfaces(known.data, np.flatnonzero(~known.inliers)) or _is_wavy(known)
    data = gather(task, GLANCE)
    return lie_on_surfaces(data, np.arange(data.length))


def _largest_surface(task: Task, known: Outcome | None) -> tuple[Survey | None, Fit[Any] | None]:
    for rows in (FIRST_ROWS, MAX_ROWS):
        if (survey := survey_of([task], rows, frame=known and known.candidate and known.candidate.data.frame)) is None:
            return None, None
        fit = next(surface_fits(survey, known), None)
        size = 0 if fit is None else fit.n_inliers
        if rows >= task.problem.length or (size >= SHOWN * task.problem.length and fit and survey.is_sharp(fit)):
            break
    assert survey is not None
    if np.count_nonzero(scattered := survey.labels == SCATTERED) > size:
        among = task._replace(among=np.flatnonzero(scattered))
        hidden = result_of(among, solve(among))
        hidden.inliers &= survey.labels < 0
        if hidden and hidden.n_inliers > size and survey.hid(hidden):
            return survey, hidden
    return survey, fit


def _fit_scan(task: Task) -> Fit[Any]:
    first = subsample_pass(task)
    outcome = None if first and not first.answer else solve(task, first=first)
    known = outcome if outcome and outcome.verdict.status is Status.OK else None
    scanned = time.perf_counter() < task.deadline and _shows_surfaces(task, known and known.candidate)
    survey, fit = _largest_surface(task, known) if scanned else (None, None)
    if fit is not None:
        return fit
    if outcome is None:
        outcome = solve(task, first=first)
        if not scanned and outcome.candidate and _is_wavy(outcome.candidate):
            survey, fit = _largest_surface(task, None)
    plain = fit or result_of(task, outcome)
    if fit or not (survey and outcome.candidate and outcome.verdict.status is Status.OK and task.options.verdict):
        return plain
    if plain and survey.holds_whole(plain):  # A simpler kind came near enough to pass.
        return plain
    within = " within the constraints" * bool(outcome.candidate.data.geometry.admits)
    enough = " with min_inliers" * (task.options.min_inliers is not None)
    reason = f"None of the scan's surfaces is {one(task.problem.spec.noun)}{within}{enough}."
    return refuse(task, Verdict(Status.NO_MODEL, reason), outcome.found)


def fit_one(task: Task) -> Fit[Any]:
    if may_be_scan(task):
        return _fit_scan(task)
    if task.adapts and (measured := measured_rows(task.problem)) is not None:
        task = task._replace(among=measured)
    return result_of(task, solve(task))
