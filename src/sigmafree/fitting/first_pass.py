"""The usual path of a fit as one compiled call, which leaves other threads free: from a table to a polished candidate,
and the signs that would call for a challenger. It runs the functions that the pipeline does, and gives the same result.
"""

import math
from itertools import count
from typing import NamedTuple

import numpy as np

from sigmafree.core.interfaces import Geometry, PlainRows, Rows, Scoring
from sigmafree.core.loss import Loss
from sigmafree.core.problem import normalise, to_distances
from sigmafree.core.progress import PlainProgress, SearchState, as_progress, unstarted
from sigmafree.core.rows import squares_of
from sigmafree.core.spec import NO_ROWS, SLACK, Facts, Frame, ModelSpec, PlainFrame
from sigmafree.data.dense import dense_rows
from sigmafree.data.ranking import ranked
from sigmafree.data.sites import REACH, sites_of
from sigmafree.data.working_set import MOSTLY_USABLE, NO_FRAME, Data, FlatData, data_of, gathered, per_row, picked_rows
from sigmafree.engine import by_address, polish
from sigmafree.engine.by_address import Engine, polish_at, search_at, short_search
from sigmafree.engine.driver import SLICE, SearchResult, result_in, why_stopped
from sigmafree.engine.polish import Polished
from sigmafree.engine.search import Budget
from sigmafree.fitting import search as stepwise
from sigmafree.fitting.challengers import is_promising, probe_inside, probe_outside
from sigmafree.fitting.doubts import (
    has_company,
    has_few_rows,
    has_noisier_part,
    may_be_lopsided,
    may_be_outnumbered,
    may_hide_others,
    may_miss_smoothly,
    may_touch_walls,
)
from sigmafree.fitting.options import DEFAULT_PRIOR, DEFAULT_SAMPLER, DEFAULT_SCORE, Options
from sigmafree.fitting.rare import is_common
from sigmafree.fitting.second_motion import second_motion
from sigmafree.fitting.strays import has_remote_rows
from sigmafree.fitting.task import Task
from sigmafree.jit.algebra import copy, fill, put
from sigmafree.jit.arrays import IndexMatrix, Indices, Matrix, RandomState, Vector
from sigmafree.jit.compile import allocating, stage
from sigmafree.priors.agreement import agreement
from sigmafree.samplers.guided import guided_by, guided_kernels
from sigmafree.scores.scale_free import COARSE_SETTINGS
from sigmafree.verdict.candidate import Candidate, FlatCandidate
from sigmafree.verdict.chance import scrambled, significance_of, stands_out
from sigmafree.verdict.field import HIGHEST, SLOPES, even_field, places_of
from sigmafree.verdict.flats import near_a_flat
from sigmafree.verdict.lopsided import hiding_step
from sigmafree.verdict.noise import MAX_GROWTH, Noise, gaussian
from sigmafree.verdict.resolution import may_be_rounded

USUAL = DEFAULT_SCORE, DEFAULT_SAMPLER, DEFAULT_PRIOR, "full"
# Compiling it would double the wait for a first fit. So unless `sigmafree warmup` has, that waits for so many fits that
# it would have saved about as long.
WORTH_COMPILING = 50_000
_fits_so_far = count()


class Plan(NamedTuple):
    scoring: Scoring  # For rows with an extent of 1.
    guided: tuple[int, int]
    budget: Budget
    narrow: int
    merge: bool
    most: int
    whole: bool  # Whether the table holds all the rows.


@allocating
def _quality_of(quality: Vector, order: Indices, chosen: Indices) -> tuple[Vector, Indices]:
    """Of the chosen rows, and its rising order, from the `order` of all."""
    n = len(chosen) if len(quality) else 0
    own, ranking, places, filled = np.empty(n), np.empty(n, np.int64), np.zeros(len(quality), np.int64), 0
    for i in range(n):
        own[i], places[chosen[i]] = quality[chosen[i]], i + 1
    for row in order:
        if places[row]:
            ranking[filled] = places[row] - 1
            filled += 1
    return own, ranking


@allocating
def _promises(
    engine: Engine, plan: Plan, part: FlatData, scoring: Scoring, terms: tuple[int, float, float], random: RandomState
) -> bool:
    """Whether a challenger's probe finds something. `terms` are its draws, and what `is_promising` asks."""
    if part.rows.length <= part.geometry.sample_size:
        return False
    (draws, least, most), batch, reliability = terms, plan.budget.batch, plan.budget.reliability
    budget = Budget(
        min(draws, plan.budget.iterations), stepwise.PROBE_CONFIDENCE, True, False, batch, reliability, False
    )
    vector, found = short_search(
        engine, part.geometry, part.rows, scoring, guided_by(plan.guided, part, False), budget, random
    )
    return found.value > -math.inf and is_promising(part, vector, least, most)


@allocating
def _hides_another(engine: Engine, plan: Plan, best: FlatCandidate, random: RandomState) -> bool:
    (part, _, reach, draws, least, most), usual = probe_inside(best, True, False, 0), plan.scoring
    scoring = Scoring(usual.evaluate, usual.settings, reach / 4, 0.0, usual.reach, reach)
    return _promises(engine, plan, part, scoring, (draws, least, most), random)


@allocating
def _leaves_another(engine: Engine, plan: Plan, best: FlatCandidate, random: RandomState) -> bool:
    (part, _, width, draws, least), usual, coarse = probe_outside(best, True, False), plan.scoring, np.empty(4)
    put(coarse, 0, COARSE_SETTINGS)
    scoring = Scoring(usual.evaluate, coarse, width, 0.0, usual.reach, best.data.frame.extent)
    return _promises(engine, plan, part, scoring, (draws, least, math.inf), random)


@allocating
def _is_settled(engine: Engine, plan: Plan, best: FlatCandidate, random: RandomState) -> bool:
    """Whether it beats chance, and no stage up to the rivals would find cause to look further."""
    data, hides = best.data, may_hide_others(best)
    if has_few_rows(best) or may_be_rounded(best) or may_miss_smoothly(best) or has_noisier_part(best):
        return False
    if not data.facts.paired and (hides or has_company(best) or may_touch_walls(best)):
        return False
    if (
        len(dense_rows(data)[0])
        or len(sites_of(data, best.inliers, REACH))
        or not stands_out(data, best.vector, scrambled(data, random))
    ):
        return False
    for flat in range(len(data.facts.flats)):
        if len(near_a_flat(best, flat, random)[0]):
            return False
    if (hides and _hides_another(engine, plan, best, random)) or second_motion(best)[1]:
        return False
    if may_be_outnumbered(best) and _leaves_another(engine, plan, best, random):
        return False
    return not data.facts.keeps_lengths or is_common(data, significance_of(data, best.vector, scrambled(data, random)))


@allocating
def _distances(data: FlatData, vector: Vector, table: Matrix) -> Vector:
    constants = data.geometry.constants[: int(data.facts.oriented)]
    slack = constants.copy()
    fill(constants, math.inf)
    normalise(table, data.frame.shift, data.frame.scale)
    squares = squares_of(data.geometry, vector, table)
    copy(slack, constants)
    to_distances(squares, data.frame.unit)
    return squares


@stage
def _run(
    engine: Engine,
    plan: Plan,
    facts: Facts,
    geometry: Geometry,
    table: Matrix,
    noise: Vector,
    quality: Vector,
    order: Indices,
    random: RandomState,
) -> tuple[
    tuple[PlainFrame, PlainRows, Indices, Vector, IndexMatrix, Vector, int],
    tuple[Matrix, PlainProgress],
    tuple[Vector, Vector, Polished],
    Vector,
    bool,
]:
    """The rows, the search's state, a candidate, its distances, and whether it is settled. It ends early on too few
    rows and on a long search. `random` has room for two more states: after the search, and after the tests."""
    now, nothing = random[1:2], np.empty(0)
    copy(random[:1], now)
    blank = Frame(nothing, nothing, nothing, nothing, 1.0, 1.0, 0.0)
    own, some, chosen, counts, points, usable = gathered(facts, table, noise, plan.merge, plan.most, now, blank)
    frame, rows = Frame(*own), Rows(*some)
    if facts.slack:
        geometry.constants[SLACK] = facts.slack * frame.extent
    data = FlatData(facts, frame, geometry, rows, chosen, counts, points, rows.weights[: rows.length])
    usual, extent, kept = plan.scoring, frame.extent, np.zeros((2, geometry.size))
    widths = usual.width * extent, usual.least_width * extent
    scoring = Scoring(usual.evaluate, usual.settings, widths[0], widths[1], usual.reach, extent / facts.area_factor)
    progress, budget, distances, settled = unstarted(scoring.width, plan.narrow), plan.budget, nothing, False
    vector, field, polished = (
        nothing,
        nothing,
        (gaussian(1.0)[:], (0.0, 0.0, 0.0, 0.0), some, nothing, np.empty(0, np.bool_), 0),
    )
    if rows.length > geometry.sample_size:
        quality, ranking = _quality_of(quality, order, chosen)
        data = ranked(data, agreement(data, quality, ranking))[0]
        drawing = guided_by(plan.guided, data, facts.spatially_local)
        progress = as_progress(
            search_at(
                engine.search, geometry, data.rows, scoring, drawing, budget, progress, now, kept[:0], kept, SLICE
            )
        )
    ended = progress.iterations >= progress.needed or (plan.whole and progress.iterations >= budget.iterations)
    if ended and progress.best.value > -math.inf:
        vector, places = kept[0].copy(), places_of(facts, frame, nothing)
        start = stepwise.start_at(frame, progress.best.scale, 0.0, MAX_GROWTH, math.inf, True, False)
        field = np.zeros(SLOPES + places.covariates)
        polished = polish_at(
            engine.polish, geometry, data.rows, data.counts, False, places, data.rows.values, start, vector, field
        )
        copy(now, random[2:])
        law, loss, some, squares, inliers, size = polished
        best = FlatCandidate(data, vector, Noise(*law), Loss(*loss), Rows(*some), squares, inliers, size)
        ranged = facts.keeps_lengths and (best.noise.tails > 0 or field[HIGHEST] > 0)  # Noise may follow the range.
        settled = not ranged and _is_settled(engine, plan, best, random[2:])
        if plan.whole:
            distances = _distances(data, vector, table)
    flat = own, data.rows[:], data.source, data.counts, data.points, data.masses, usable
    state = progress[:4] + (progress.best[:], progress.narrow)
    return flat, (kept, state), (vector, field, polished), distances, settled


def _is_usual(options: Options, spec: ModelSpec) -> bool:
    plain = spec.response is None and spec.tested_for_significance and spec.kernels.solver.kernel.options["nogil"]
    hooks = callable(spec.constants) or spec.limits or spec.validity or spec.undetermined or spec.distances
    extras = options.initial, options.direction, options.max_angle, options.radius, options.accept, options.time_limit
    defaults = (options.score, options.sampler, options.prior, options.refine) == USUAL
    return bool(plain and defaults and not hooks and all(each is None for each in extras))


class Searched(NamedTuple):
    data: Data
    found: SearchResult
    candidate: Candidate | None = None  # If it is polished already.
    settled: RandomState | None = None  # If it needs no challenger: the random state after the tests that showed so.


def first_pass(task: Task, most: int, iterations: int) -> Searched | None:
    """A search of so many rows. None, with nothing changed, unless the options and the rows are usual."""
    problem, options, spec = task.problem, task.options, task.problem.spec
    if not (iterations and task.among is None and _is_usual(options, spec)):
        return None
    if not _run.is_ready and next(_fits_so_far) < WORTH_COMPILING:
        return None
    random, facts, geometry = task.random.repeat(3), spec.facts, spec.geometry(NO_FRAME)
    if spec.oriented:  # The call writes them.
        geometry = geometry._replace(constants=geometry.constants.copy())
    picked = picked_rows(problem, random, None, most)
    scoring, quality = options.score.scoring(1.0, 1.0, geometry.dim, spec.widths), per_row(problem.quality, picked)
    solver, narrow = spec.kernels.solver, stepwise.narrow_draws(spec, scoring, iterations)
    budget = Budget(iterations, float(options.confidence), True, True, solver.batch, solver.reliability)
    plan = Plan(scoring, guided_kernels(), budget, narrow, bool(options.merge_repeats), most, picked is None)
    (
        (own, some, source, counts, points, masses, usable),
        (kept, progress),
        (vector, slopes, polished),
        distances,
        settled,
    ) = _run.run(
        by_address.engine(),
        plan,
        facts,
        geometry,
        problem.table(picked),
        per_row(problem.noise, picked),
        quality,
        quality.argsort() if len(quality) else NO_ROWS,
        random,
    )
    frame, rows = Frame(*own), Rows(*some)
    if rows.length <= geometry.sample_size or (picked is not None and usable < MOSTLY_USABLE * most):
        return None
    task.random[0] = random[1]
    share = 1.0 if picked is None else most / problem.length
    data = data_of(problem, FlatData(facts, frame, geometry, rows, source, counts, points, masses), picked, share)
    state = SearchState(kept, as_progress(progress))
    if (stopped_by := why_stopped(state.progress, budget)) is None:
        return Searched(data, stepwise.search(task, data, iterations, state=state))
    found = result_in(state, stopped_by)
    if not len(vector):
        return Searched(data, found)
    field = even_field(data, vector)._replace(vector=slopes) if slopes[HIGHEST] else None
    known = (vector, distances[: problem.length]) if picked is None else None
    candidate = polish.as_candidate(data, vector, field, polished, (found.evaluation, found.width), known)
    settled = settled and not (has_remote_rows(candidate) or (may_be_lopsided(candidate) and hiding_step(candidate)))
    return Searched(data, found, candidate, random[2:] if settled else None)
