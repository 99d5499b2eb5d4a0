"""The tests by which a compiled call knows that no challenger and no rival would change its candidate.

Each makes the calls that the pipeline would, in its order, so that both draw the same random numbers.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from sigmafree.core.interfaces import Drawing, Geometry, Scoring, foreground
from sigmafree.core.progress import Progress, as_progress
from sigmafree.core.rows import typical_error
from sigmafree.core.spec import NO_ROWS, NO_VALUES, Kernels, ModelSpec
from sigmafree.data.dense import dense_rows
from sigmafree.data.sites import REACH, sites_of
from sigmafree.data.working_set import FlatData
from sigmafree.engine.by_address import Engine, engine, search_at, short_search
from sigmafree.engine.driver import SLICE
from sigmafree.engine.search import Budget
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
from sigmafree.fitting.options import DEFAULT_SCORE
from sigmafree.fitting.rare import is_common
from sigmafree.fitting.relief import ON_PLANE, PlaneSearch, plane_search, plane_through, readings_of, twin_of
from sigmafree.fitting.rivals import are_left_out, faces_backward, ranked_poses, strict_geometry
from sigmafree.fitting.search import PROBE_CONFIDENCE
from sigmafree.fitting.second_part import second_part
from sigmafree.fitting.strays import has_remote_rows
from sigmafree.jit.algebra import copy, put
from sigmafree.jit.arrays import RandomState, Vector
from sigmafree.jit.compile import Kernel, allocating
from sigmafree.jit.lanes import WIDTH
from sigmafree.jit.pointers import address_of, slot
from sigmafree.samplers.guided import guided_by, guided_kernels
from sigmafree.scores.scale_free import COARSE_SETTINGS
from sigmafree.solvers.rays import CURVED
from sigmafree.verdict.candidate import FlatCandidate, core_of
from sigmafree.verdict.chance import scrambled, significance_of, stands_out
from sigmafree.verdict.flats import near_a_flat
from sigmafree.verdict.lopsided import hiding_step
from sigmafree.verdict.parallax import is_deep
from sigmafree.verdict.resolution import may_be_rounded

NO_GEOMETRY = Geometry._make((0,) * 13 + (NO_ROWS, NO_VALUES, NO_VALUES, False, 0, NO_VALUES))
NO_DRAWING = Drawing(0, 0, NO_ROWS, NO_VALUES)
plane_at, readings_at, ranked_at = slot(plane_through.function), slot(readings_of.function), slot(ranked_poses.function)


class Rivals(NamedTuple):
    """Addresses of the stages that a pose needs, each 0 if it does not."""

    foreground: int
    ranked: int
    plane: int
    readings: int
    stepwise: bool  # Whether it has rivals that only Python weighs, as unknown focal lengths bring.


class Plan(NamedTuple):
    """What follows from the model alone."""

    engine: Engine
    scoring: Scoring  # For rows with an extent of 1.
    guided: tuple[int, int]
    batch: int
    reliability: float
    rivals: Rivals
    planes: PlaneSearch


def plan_for(spec: ModelSpec, geometry: Geometry) -> Plan:
    curved = bool(geometry.constants[CURVED]) if spec.submodel else None
    return _plan(spec.kernels, spec.widths, spec.foreground, bool(spec.angular), curved)


@cache
def _plan(
    kernels: Kernels, widths: tuple[float, float], near: Kernel[Any, Any] | None, is_pose: bool, curved: bool | None
) -> Plan:
    """`curved` is None unless a plane can explain the matches."""
    scoring, solver = DEFAULT_SCORE.scoring(1.0, 1.0, kernels.dim, widths), kernels.solver
    stepwise = is_pose and bool(kernels.spreads)
    ranks, flattens = is_pose and not stepwise, curved is not None and not stepwise
    rivals = Rivals(
        address_of(near, foreground) if ranks and near else 0,
        address_of(ranked_poses, ranked_at) if ranks else 0,
        address_of(plane_through, plane_at) if flattens else 0,
        address_of(readings_of, readings_at) if ranks and flattens else 0,
        stepwise,
    )
    planes = plane_search(curved) if flattens else PlaneSearch(NO_GEOMETRY, scoring, NO_DRAWING)
    return Plan(engine(), scoring, guided_kernels(), solver.batch, solver.reliability, rivals, planes)


@allocating
def _promises(
    plan: Plan, part: FlatData, scoring: Scoring, terms: tuple[int, float, float], random: RandomState
) -> bool:
    """Whether a challenger's probe finds something. `terms` are its draws, and what `is_promising` asks."""
    if part.rows.length <= part.geometry.sample_size:
        return False
    draws, least, most = terms
    budget = Budget(draws, PROBE_CONFIDENCE, True, False, plan.batch, plan.reliability, False)
    vector, found = short_search(
        plan.engine, part.geometry, part.rows, scoring, guided_by(plan.guided, part, False), budget, random
    )
    return found.value > -math.inf and is_promising(part, vector, least, most)


@allocating
def _hides_another(plan: Plan, best: FlatCandidate, budget: int, random: RandomState) -> bool:
    (part, _, reach, draws, least, most), usual = probe_inside(best, True, False, 0), plan.scoring
    scoring = Scoring(usual.evaluate, usual.settings, reach / 4, 0.0, usual.reach, reach)
    return _promises(plan, part, scoring, (min(draws, budget), least, most), random)


@allocating
def _leaves_another(plan: Plan, best: FlatCandidate, budget: int, random: RandomState) -> bool:
    (part, _, width, draws, least), usual, coarse = probe_outside(best, True, False), plan.scoring, np.empty(4)
    put(coarse, 0, COARSE_SETTINGS)
    scoring = Scoring(usual.evaluate, coarse, width, 0.0, usual.reach, best.data.frame.extent)
    return _promises(plan, part, scoring, (min(draws, budget), least, math.inf), random)


@allocating
def is_settled(plan: Plan, best: FlatCandidate, budget: int, random: RandomState) -> bool:
    """Whether it beats chance, and no stage up to the rivals would find cause to look further."""
    data, hides = best.data, may_hide_others(best)
    if has_few_rows(best) or may_be_rounded(best) or may_miss_smoothly(best) or has_noisier_part(best):
        return False
    if has_remote_rows(best) or (may_be_lopsided(best) and hiding_step(best) > 0.0):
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
    if (hides and _hides_another(plan, best, budget, random)) or second_part(best)[1]:
        return False
    if may_be_outnumbered(best) and _leaves_another(plan, best, budget, random):
        return False
    return not data.facts.keeps_lengths or is_common(data, significance_of(data, best.vector, scrambled(data, random)))


@allocating
def _beyond_its_plane(
    plan: Plan, best: FlatCandidate, scoring: Scoring, found: Progress, random: RandomState
) -> tuple[bool, Vector]:
    """Whether no plane explains its rows or offers a better reading of them, and that plane's twin."""
    data, core, noise, none = best.data, core_of(best), math.sqrt(2) * best.noise.sigma, np.empty(0)
    H, squares = plane_at(
        plan.rivals.plane, plan.engine, plan.planes, data.rows, core, noise, data.frame.extent, random
    )
    if not len(squares):
        return True, none
    typical, geometry = typical_error(squares, core), data.geometry
    if not plan.rivals.readings:
        return not typical < ON_PLANE * noise and is_deep(best, squares, noise), none
    _, turned, poses = readings_at(
        plan.rivals.readings,
        plan.planes.geometry,
        data.rows,
        geometry.constants,
        H,
        squares,
        typical,
        noise,
        data.frame.extent,
    )
    if len(turned) or not len(poses):
        return not len(turned), none
    kept, budget = np.zeros((2, geometry.size)), Budget(0, 1.0, True, True, WIDTH, 1.0, False)
    copy(best.vector, kept[0])
    start, guesses = Progress(0, math.inf, found.width, 0.0, found.best, 0), poses[:, :-1].copy()
    end = search_at(
        plan.engine.search,
        geometry,
        data.rows,
        scoring,
        plan.planes.drawing,
        budget,
        start,
        random,
        guesses,
        kept,
        SLICE,
    )
    return as_progress(end).best == found.best, twin_of(poses, best.vector)


@allocating
def is_unrivalled(plan: Plan, best: FlatCandidate, scoring: Scoring, found: Progress, random: RandomState) -> bool:
    """Whether no other pose is better or as good as the one that the search `found`."""
    data, rivals, twin = best.data, plan.rivals, np.empty(0)
    if rivals.stepwise:
        return False
    if rivals.foreground and are_left_out(
        best, foreground(rivals.foreground, best.vector, data.rows.values, best.inliers)
    ):
        return False
    if rivals.plane:
        deep, twin = _beyond_its_plane(plan, best, scoring, found, random)
        if not deep:
            return False
    if not rivals.ranked:
        return True
    strict = strict_geometry(data)
    if data.facts.slack and faces_backward(strict, data.rows.values, best.vector, best.inliers):
        return False
    data = FlatData(data.facts, data.frame, strict, data.rows, data.source, data.counts, data.points, data.masses)
    best = FlatCandidate(data, best.vector, best.noise, best.loss, best.rows, best.squares, best.inliers, best.size)
    _, first, second = ranked_at(rivals.ranked, plan.engine, best, twin, random)
    return first == 0 and second < 0
