"""From a run to the result that the caller gets."""

import math
from typing import Any

import numpy as np

from sigmafree.fitting.all_rows import refine_on_all_rows
from sigmafree.fitting.run import Run
from sigmafree.result import Fit, Status
from sigmafree.verdict.covariance import Uncertainty
from sigmafree.verdict.degeneracy import Degeneracy


def _effort(run: Run) -> dict[str, Any]:
    if run.stopped_by is None:
        return {}
    return {"score": run.search.progress.best.value, "iterations": run.iterations, "stopped_by": run.stopped_by}


def refuse(run: Run, cause: str | Degeneracy) -> Fit:
    """A result with no model. A plain reason is NO_MODEL."""
    if isinstance(cause, str):
        return Fit.empty(Status.NO_MODEL, cause, run.problem.length, **_effort(run))
    return Fit.empty(Status.DEGENERATE, cause.reason, run.problem.length, simpler=cause.simpler, **_effort(run))


def report(run: Run, degeneracy: Degeneracy | None = None) -> Fit:
    problem, least, share = run.problem, run.options.min_inliers, refine_on_all_rows(run)
    residuals = problem.residuals(run.answer)
    threshold = run.unit * (run.cut if run.threshold == math.inf else run.threshold)
    inliers = residuals <= threshold
    if least is not None and np.count_nonzero(inliers) < least:
        return refuse(run, f"The best {problem.noun} has {inliers.sum()} inliers, and min_inliers is {least}.")
    model, sigma = problem.decode(run.answer), run.sigma * run.unit
    fit = Fit(Status.OK, "", model, inliers, residuals, sigma, threshold, run.odds, **_effort(run))
    if degeneracy is None:
        fit._uncertainty = Uncertainty(run, share)
    else:
        fit.status, (fit.reason, fit.simpler, fit.alternative) = Status.DEGENERATE, degeneracy
    return fit
