"""The steps of a fit, in order."""

from sigmafree.fitting.options import DEFAULT_SAMPLER, Options
from sigmafree.fitting.report import refuse, report
from sigmafree.fitting.run import NARROW_DRAWS, Run
from sigmafree.fitting.second_look import beside_the_flat, looser, unround
from sigmafree.models.problem import Problem
from sigmafree.result import Fit
from sigmafree.verdict.degeneracy import Degeneracy
from sigmafree.verdict.flats import flat_inliers, flat_rows
from sigmafree.verdict.scramble import beats_chance

# Many rows first get a glance: a short search on a subset.
GLANCE_ROWS, GLANCE_DRAWS = 1024, 256
# It suffices if this share are inliers, with no more than this noise, in radii of the data. A subset is too sparse to
# show thin surfaces within a thicker one.
PLAIN_SHARE, PLAIN_NOISE = 0.15, 0.02
FEW_TO_JUDGE = 16


def _is_chance(run: Run) -> bool:
    return run.problem.judged and not beats_chance(run)


def _too_few(run: Run) -> str | Degeneracy:
    counts, needed = run.working.counts, run.geometry.sample_size
    if counts.sum() >= needed:
        return Degeneracy(f"The rows coincide: {len(counts)} are distinct, and a {run.problem.noun} needs {needed}.")
    return f"There are {counts.sum():.0f} finite rows, and a {run.problem.noun} needs {needed}."


def _why_nothing(run: Run) -> str | Degeneracy:
    if run.options.verdict and (degeneracy := flat_rows(run) or run.problem.explain_failure(run)):
        return degeneracy
    budget = {"iterations": " in max_iterations", "time": " in time_limit"}.get(run.stopped_by or "", "")
    if run.vector is None:
        return f"No sample gave a {run.problem.noun}{' within the constraints' * bool(run.constraints)}{budget}."
    few = " So few rows can prove little; verdict=False gives the best fit anyway." * (run.rows.length < FEW_TO_JUDGE)
    return f"No {run.problem.noun} found{budget} fits the rows better than chance.{few}"


def _glance(problem: Problem, options: Options) -> Run | None:
    rows = GLANCE_ROWS * (3 if problem.compact or problem.geometry.supple else 1)
    usual = problem.judged and options.refine == "full" and options.sampler in (None, DEFAULT_SAMPLER)
    if problem.length < 1.5 * rows or not usual:
        return None
    run = Run(problem, options, rows)
    if len(run.working.chosen) > max(rows // 2, run.geometry.sample_size):
        run.arrange()
        run.explore(min(run.allowance // 2, 2 * NARROW_DRAWS if problem.compact else GLANCE_DRAWS))
        unround(run)
    return run


def _is_plain(run: Run) -> bool:
    if run.vector is None or run.stopped_by != "confidence" or run.sigma > PLAIN_NOISE * run.extent:
        return False
    if len(run.inliers()) < PLAIN_SHARE * run.rows.length:
        return False
    return not (run.options.verdict and (_is_chance(run) or flat_inliers(run) or run.problem.examine(run)))


def fit_problem(problem: Problem, options: Options) -> Fit:
    if options.initial is not None:
        problem.check_initial(options.initial)
    glance = _glance(problem, options)
    if glance is not None and _is_plain(glance) and not looser(glance, True):
        return report(glance)
    run = Run(problem, options, earlier=glance)
    if len(run.working.chosen) < run.geometry.sample_size:
        return refuse(run, _too_few(run))
    run.arrange()
    if options.verdict and (degeneracy := problem.unfit(run)):
        return refuse(run, degeneracy)
    run.explore(run.allowance)
    unround(run)
    significant = run.vector is not None and not (options.verdict and _is_chance(run))
    if second := looser(run, significant):
        run = second
    elif not significant:
        return refuse(run, _why_nothing(run))
    if not options.verdict:
        return report(run)
    if flat := flat_inliers(run):
        proper = beside_the_flat(run)
        return report(run, flat) if proper is None else report(proper, problem.examine(proper))
    return report(run, problem.examine(run))
