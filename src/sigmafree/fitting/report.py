"""From a verdict and its model to the result that the caller gets."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sigmafree.core.problem import Problem
from sigmafree.core.rows import at_most
from sigmafree.core.spec import Frame
from sigmafree.data.working_set import MAX_ROWS
from sigmafree.engine.driver import SearchResult
from sigmafree.fitting.all_rows import all_precisions, refined_on_all_rows
from sigmafree.fitting.bounds import bounded
from sigmafree.fitting.doubts import NEARLY_ALL
from sigmafree.fitting.judgement import Verdict
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Mask, Matrix, Vector
from sigmafree.models.base import Model
from sigmafree.models.extent import OUTLINED
from sigmafree.result import Fit, Status
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.covariance import Uncertainty
from sigmafree.verdict.noise import Noise, predictive_tails
from sigmafree.verdict.probabilities import NoiseLaw
from sigmafree.verdict.regression import regression_of

MEDIAN_SIGMAS = 0.6745


def _effort(found: SearchResult | None) -> tuple[float, int, str | None]:
    return (-math.inf, 0, None) if found is None else (found.evaluation.value, found.iterations, found.stopped_by)


def _of_a_row(candidate: Candidate) -> Noise:
    """A replicate has its own noise besides that of its site's mean."""
    noise = candidate.noise
    if not (scatter := candidate.data.scatter):
        return noise
    wider = math.hypot(noise.sigma, scatter) / noise.sigma
    return noise._replace(sigma=wider * noise.sigma, scale=wider * noise.scale, cut=wider * noise.cut)


def refuse(task: Task, verdict: Verdict, found: SearchResult | None) -> Fit[Any]:
    fit = Fit.empty(verdict.status, verdict.reason, task.problem.length, simpler=verdict.simpler)
    fit.score, fit.iterations, fit.stopped_by = _effort(found)
    return fit


def report(
    task: Task, candidate: Candidate, verdict: Verdict, found: SearchResult | None, table: Matrix | None = None
) -> Fit[Any]:
    """`table` holds all the rows in the candidate's frame, if they are packed already."""
    verdict = bounded(candidate, verdict) if task.options.verdict and task.refines else verdict
    problem, frame, noise = task.problem, candidate.data.frame, _of_a_row(candidate)
    residuals, precisions = candidate.distances, None
    if residuals is None or candidate.field or problem.noise is not None:
        table = problem.table(frame=frame) if table is None else table
        precisions = all_precisions(task, candidate, table)
    if residuals is None:
        assert table is not None
        candidate = refined_on_all_rows(task, candidate, table, precisions)
        residuals = problem.distances(candidate.vector, frame, table)
    scales = None if precisions is None else 1 / np.sqrt(precisions[: problem.length])
    threshold = frame.unit * noise.cut if (given := task.threshold) == math.inf else given
    if scales is None or given < math.inf:
        inliers = residuals <= threshold
    else:
        cuts = threshold * scales
        inliers = residuals <= cuts
        threshold = float(cuts.max(where=inliers, initial=0.0)) or threshold
    if (least := task.options.min_inliers) is not None and np.count_nonzero(inliers) < least:
        reason = f"The best {problem.spec.noun} has {inliers.sum()} inliers, and min_inliers is {least}."
        return refuse(task, Verdict(Status.NO_MODEL, reason), found)
    return Fit(
        verdict.status,
        verdict.reason,
        problem.spec.decode(candidate.vector, frame),
        inliers,
        residuals,
        noise.sigma * frame.unit,
        threshold,
        NoiseLaw(noise.odds, predictive_tails(noise), noise.scale / noise.sigma, candidate.data.geometry.dim),
        scales,
        Uncertainty(candidate, held=verdict.held) if verdict.status is Status.OK or verdict.loose else None,
        verdict.simpler,
        verdict.alternative,
        *_effort(found),
        _regression=regression_of(problem, noise, scales, inliers, residuals),
        _sites=0 if candidate.data.scatter is None else candidate.size,
    )


def covering(fit: Fit[Any], inliers: Mask) -> Fit[Any]:
    """With inliers that neighbourhoods chose, and noise that is wide enough for them."""
    distances = fit.residuals[inliers]
    sigmas = distances / (fit.sigma if fit._scales is None else fit.sigma * fit._scales[inliers])
    some = sigmas[:: len(sigmas) // MAX_ROWS + 1]
    rough = fit._law.dim == 1 and np.mean(fit._law.probabilities(some) > 0.5) < NEARLY_ALL
    wider = max(float(np.median(some)) / MEDIAN_SIGMAS, 1.0) if rough else 1.0
    law, threshold = fit._law.reaching(sigmas.max() / wider), max(fit.threshold, float(distances.max()))
    return replace(fit, inliers=inliers, sigma=fit.sigma * wider, threshold=threshold, _law=law, _exclusive=True)


def _scales_among(problem: Problem, inliers: Mask, own: Vector) -> Vector:
    scales = np.ones(problem.length) if problem.noise is None else problem.noise.copy()
    scales[inliers] = own
    return scales


def lifted(own: Fit[Any], problem: Problem, inliers: Mask, frame: Frame, table: Matrix) -> Fit[Any]:
    """A fit to the inliers alone, as one to all the rows. A large scan has no room for every surface's residuals, so
    they wait until they are read."""
    own = covering(own, np.ones(len(own.inliers), bool))
    residuals: Any = partial(problem.distances, problem.spec.encode(own.model, frame), frame, table)
    scales: Any = None if own._scales is None else partial(_scales_among, problem, inliers.copy(), own._scales)
    return replace(own, inliers=inliers, residuals=residuals, _scales=scales)


def with_extent(fit: Fit[Any], problem: Problem) -> Fit[Any]:
    """A shape keeps a copy of some inliers, as the caller may overwrite them before its extent is read."""
    if problem.spec.spatially_local and isinstance(fit.model, Model) and len(rows := fit.inliers.nonzero()[0]):
        fit.extent = partial(fit.model.extent, problem.blocks[0].take(at_most(rows, OUTLINED), 0))  # type: ignore[assignment]
    return fit
