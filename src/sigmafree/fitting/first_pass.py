"""The usual path of a fit as one compiled call, which leaves other threads free: from a table to a polished candidate
that has met its rivals.

It runs the functions that the pipeline does, and gives the same result.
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
from sigmafree.core.spec import NO_ROWS, Facts, Frame, ModelSpec, PlainFrame, with_slack
from sigmafree.data.ranking import ranked
from sigmafree.data.working_set import MOSTLY_USABLE, NO_FRAME, Data, FlatData, data_of, gathered, per_row, picked_rows
from sigmafree.engine import polish
from sigmafree.engine.by_address import polish_at, search_at
from sigmafree.engine.driver import SLICE, SearchResult, result_in, why_stopped
from sigmafree.engine.polish import Polished
from sigmafree.engine.search import Budget
from sigmafree.fitting import search as stepwise
from sigmafree.fitting.options import DEFAULT_PRIOR, DEFAULT_SAMPLER, DEFAULT_SCORE, Options
from sigmafree.fitting.settled import Plan, is_settled, is_unrivalled, plan_for
from sigmafree.fitting.task import Task
from sigmafree.jit.algebra import copy
from sigmafree.jit.arrays import IndexMatrix, Indices, Matrix, RandomState, Vector
from sigmafree.jit.compile import allocating, stage
from sigmafree.priors.agreement import agreement
from sigmafree.samplers.guided import guided_by
from sigmafree.verdict.candidate import Candidate, FlatCandidate
from sigmafree.verdict.field import HIGHEST, SLOPES, even_field, places_of
from sigmafree.verdict.noise import MAX_GROWTH, Noise, gaussian

USUAL = DEFAULT_SCORE, DEFAULT_SAMPLER, DEFAULT_PRIOR, "full"
SELECTION_LEFT, RIVALS_LEFT, NOTHING_LEFT = range(3)  # For Python to do.
# Compiling it would double the wait for a first fit. So unless `sigmafree warmup` has, that waits for so many fits that
# it would have saved about as long.
WORTH_COMPILING = 50_000
_fits_so_far = count()
_last_routes: dict[str, tuple[ModelSpec, tuple[Plan, Facts, Geometry]]] = {}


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
def _distances(data: FlatData, vector: Vector, table: Matrix) -> Vector:
    normalise(table, data.frame.shift, data.frame.scale)
    squares = squares_of(with_slack(data.geometry, math.inf) if data.facts.oriented else data.geometry, vector, table)
    to_distances(squares, data.frame.unit)
    return squares


@stage
def _run(
    plan: Plan,
    facts: Facts,
    geometry: Geometry,
    call: tuple[int, float, int, bool, int, bool],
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
    int,
]:
    """The rows, the search's state, a candidate, its distances, and what is left to do. It ends early on too few rows
    and on a long search. `whole` says that the table holds all the rows. `random` has room for three more states: after
    the search, after the selection and after the rivals."""
    iterations, confidence, narrow, merge, most, whole = call
    now, nothing, budget = (
        random[1:2],
        np.empty(0),
        Budget(iterations, confidence, True, True, plan.batch, plan.reliability, False),
    )
    copy(random[:1], now)
    blank = Frame(nothing, nothing, nothing, nothing, 1.0, 1.0, 0.0)
    own, some, chosen, counts, points, usable = gathered(facts, table, noise, merge, most, now, blank)
    frame, rows = Frame(*own), Rows(*some)
    if facts.slack:
        geometry = with_slack(geometry, facts.slack * frame.extent)
    data = FlatData(facts, frame, geometry, rows, chosen, counts, points, rows.weights[: rows.length])
    usual, extent, kept = plan.scoring, frame.extent, np.zeros((2, geometry.size))
    widths = usual.width * extent, usual.least_width * extent
    scoring = Scoring(usual.evaluate, usual.settings, widths[0], widths[1], usual.reach, extent / facts.area_factor)
    progress, distances, left = unstarted(scoring.width, narrow), nothing, SELECTION_LEFT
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
                plan.engine.search, geometry, data.rows, scoring, drawing, budget, progress, now, kept[:0], kept, SLICE
            )
        )
    ended = progress.iterations >= progress.needed or (whole and progress.iterations >= iterations)
    if ended and progress.best.value > -math.inf:
        vector, places = kept[0].copy(), places_of(facts, frame, nothing)
        start = stepwise.start_at(frame, progress.best.scale, 0.0, MAX_GROWTH, math.inf, True, False)
        field = np.zeros(SLOPES + places.covariates)
        polished = polish_at(
            plan.engine.polish, geometry, data.rows, data.counts, False, places, data.rows.values, start, vector, field
        )
        law, loss, some, squares, inliers, size = polished
        best = FlatCandidate(data, vector, Noise(*law), Loss(*loss), Rows(*some), squares, inliers, size)
        ranged = facts.keeps_lengths and (best.noise.tails > 0 or field[HIGHEST] > 0)  # Noise may follow the range.
        selected, rivalled = random[2:3], random[3:]
        copy(now, selected)
        if not ranged and is_settled(plan, best, iterations, selected):
            copy(selected, rivalled)
            left = NOTHING_LEFT if is_unrivalled(plan, best, scoring, progress, rivalled) else RIVALS_LEFT
        if whole:
            distances = _distances(data, vector, table)
    flat = own, data.rows[:], data.source, data.counts, data.points, data.masses, usable
    state = progress[:4] + (progress.best[:], progress.narrow)
    return flat, (kept, state), (vector, field, polished), distances, left


def _is_usual(options: Options, spec: ModelSpec) -> bool:
    plain = spec.response is None and spec.tested_for_significance and spec.kernels.solver.kernel.options["nogil"]
    hooks = callable(spec.constants) or spec.limits or spec.validity or spec.undetermined or spec.distances
    extras = options.initial, options.direction, options.max_angle, options.radius, options.accept, options.time_limit
    defaults = (options.score, options.sampler, options.prior, options.refine) == USUAL
    return bool(plain and defaults and not hooks and all(each is None for each in extras))


def _route_of(spec: ModelSpec) -> tuple[Plan, Facts, Geometry]:
    """Most models have one spec for all their fits. Those with cameras make a new one each time."""
    last, route = _last_routes.get(spec.noun, (None, None))
    if route is None or last is not spec:
        geometry = spec.geometry(NO_FRAME)
        _last_routes[spec.noun] = spec, (route := (plan_for(spec, geometry), spec.facts, geometry))
    return route


class Searched(NamedTuple):
    data: Data
    found: SearchResult
    candidate: Candidate | None = None  # If it is polished already.
    left: int = SELECTION_LEFT
    random: int = 0  # The random state at the start of what is left.


def first_pass(task: Task, most: int, iterations: int) -> Searched | None:
    """A search of so many rows. None, with nothing changed, unless the options and the rows are usual."""
    problem, options, spec = task.problem, task.options, task.problem.spec
    if not (iterations and task.among is None and _is_usual(options, spec)):
        return None
    if not _run.is_ready and next(_fits_so_far) < WORTH_COMPILING:
        return None
    random, length, (plan, facts, geometry) = task.random.repeat(4), problem.length, _route_of(spec)
    picked = picked_rows(problem, random, None, most)
    quality, narrow = per_row(problem.quality, picked), stepwise.narrow_draws(spec, plan.scoring, iterations)
    call = iterations, float(options.confidence), narrow, bool(options.merge_repeats), most, picked is None
    order = quality.argsort() if len(quality) else NO_ROWS
    flat, (kept, progress), (vector, slopes, polished), distances, left = _run.unchecked(
        plan, facts, geometry, call, problem.table(picked), per_row(problem.noise, picked), quality, order, random
    )
    frame, rows = Frame(*flat[0]), Rows(*flat[1])
    if rows.length <= geometry.sample_size or (picked is not None and flat[-1] < MOSTLY_USABLE * most):
        return None
    task.random[0], geometry = random[1], spec.geometry(frame) if spec.slack else geometry
    data = data_of(problem, FlatData(facts, frame, geometry, rows, *flat[2:-1]), picked, min(most / length, 1.0))
    now = as_progress(progress)
    if (stopped_by := why_stopped(now, iterations)) is None:
        return Searched(data, stepwise.search(task, data, iterations, state=SearchState(kept, now)))
    found = result_in(kept, now, stopped_by)
    if not len(vector):
        return Searched(data, found)
    field = even_field(data, vector)._replace(vector=slopes) if slopes[HIGHEST] else None
    known = (vector, distances[:length]) if picked is None else None
    candidate = polish.as_candidate(data, vector, field, polished, (found.evaluation, found.width), known)
    return Searched(data, found, candidate, left, random.item(1 + left))
