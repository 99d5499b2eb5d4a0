"""The steps of a fit, in order."""

import math
from typing import Any

import numpy as np

from sigmafree.fitting.options import DEFAULT_SAMPLER, Options
from sigmafree.fitting.run import NARROW_DRAWS, Run
from sigmafree.models.problem import Problem
from sigmafree.result import Fit, Status
from sigmafree.verdict.covariance import Uncertainty
from sigmafree.verdict.degeneracy import Degeneracy
from sigmafree.verdict.flats import flat_inliers, flat_rows
from sigmafree.verdict.scramble import LOG_NFA_CUT, log_false_alarms

# A glance is at this many rows, with this many draws. It suffices if this share are inliers, with no more than this
# noise, in radii of the data.
GLANCE_ROWS, GLANCE_DRAWS, PLAIN_SHARE, PLAIN_NOISE = 1024, 256, 0.15, 0.02


def _effort(run: Run) -> dict[str, Any]:
    if run.search is None:
        return {}
    return {"score": run.search.progress.best.value, "iterations": run.iterations, "stopped_by": run.stopped_by}


def _refuse(run: Run, cause: str | Degeneracy) -> Fit:
    status, reason = (Status.NO_MODEL, cause) if isinstance(cause, str) else (Status.DEGENERATE, cause.reason)
    return Fit.empty(status, reason, run.problem.length, **_effort(run))


def _report(run: Run, degeneracy: Degeneracy | None) -> Fit:
    assert run.vector is not None
    problem, least = run.problem, run.options.min_inliers
    run.use_all_rows()
    residuals = problem.residuals(run.vector)
    threshold = run.unit * (run.cut if run.threshold == math.inf else run.threshold)
    inliers = residuals <= threshold
    if least is not None and np.count_nonzero(inliers) < least:
        return _refuse(run, f"The best {problem.noun} has {inliers.sum()} inliers, and min_inliers is {least}.")
    model, sigma = problem.decode(run.vector), run.sigma * run.unit
    if degeneracy is None:
        return Fit(
            Status.OK, "", model, inliers, residuals, sigma, threshold, run.odds, Uncertainty(run), **_effort(run)
        )
    offers = {"simpler": degeneracy.simpler, "alternative": degeneracy.alternative}
    return Fit(
        Status.DEGENERATE,
        degeneracy.reason,
        model,
        inliers,
        residuals,
        sigma,
        threshold,
        run.odds,
        **offers,
        **_effort(run),
    )


def _too_few(run: Run) -> str | Degeneracy:
    counts, needed = run.working.counts, run.geometry.sample_size
    if counts.sum() >= needed:
        return Degeneracy(f"The rows coincide: {len(counts)} are distinct, and a {run.problem.noun} needs {needed}.")
    return f"There are {counts.sum():.0f} finite rows, and a {run.problem.noun} needs {needed}."


def _nothing_found(run: Run) -> Fit:
    problem, spent = (
        run.problem,
        {"iterations": " in max_iterations", "time": " in time_limit"}.get(run.stopped_by or "", ""),
    )
    if run.options.verdict and (degeneracy := flat_rows(run)):
        return _refuse(run, degeneracy)
    if run.vector is None:
        return _refuse(
            run, f"No sample gave a {problem.noun}{' within the constraints' * bool(run.constraints)}{spent}."
        )
    return _refuse(run, f"No {problem.noun} found{spent} fits the rows better than chance.")


def _glance(run: Run) -> Fit | None:
    """The answer from a small subset of many rows, if it is plain there: then only the last refinement needs them all."""
    problem = run.problem
    if len(run.working.chosen) < run.most // 2:
        return None
    run.arrange()
    run.explore(min(run.allowance // 2, 2 * NARROW_DRAWS if problem.compact else GLANCE_DRAWS))
    if run.vector is None or run.stopped_by != "confidence" or len(run.inliers()) < PLAIN_SHARE * run.rows.length:
        return None
    if run.sigma > PLAIN_NOISE * run.extent:  # A subset is too sparse to show thin surfaces within a thick one.
        return None
    if run.options.verdict and (_is_chance(run) or flat_inliers(run) or problem.examine(run)):
        return None
    return _report(run, None)


def _is_chance(run: Run) -> bool:
    return run.problem.judged and log_false_alarms(run) > LOG_NFA_CUT


def fit_problem(problem: Problem, options: Options) -> Fit:
    if options.initial is not None:
        problem.check_initial(options.initial)
    glance, few = None, GLANCE_ROWS * (3 if problem.compact or problem.geometry.supple else 1)
    if (
        problem.length > 1.5 * few
        and problem.judged
        and options.refine == "full"
        and options.sampler in (None, DEFAULT_SAMPLER)
    ):
        glance = Run(problem, options, few)
        if (fit := _glance(glance)) is not None:
            return fit
    run = Run(problem, options, earlier=glance)
    if len(run.working.chosen) < run.geometry.sample_size:
        return _refuse(run, _too_few(run))
    run.arrange()
    if options.verdict and (degeneracy := problem.unfit(run)):
        return _refuse(run, degeneracy)
    run.explore(run.allowance)
    if not options.verdict:
        return _nothing_found(run) if run.vector is None else _report(run, None)
    if run.vector is None or _is_chance(run):
        if degeneracy := problem.explain_failure(run):
            return Fit.empty(
                Status.DEGENERATE, degeneracy.reason, problem.length, simpler=degeneracy.simpler, **_effort(run)
            )
        return _nothing_found(run)
    return _report(run, flat_inliers(run) or problem.examine(run))
