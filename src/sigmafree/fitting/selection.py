"""Choosing among structures. The score rewards tightness, so the search's best must meet its challengers."""

from collections.abc import Iterable
from functools import partial
from itertools import chain, islice

import numpy as np

from sigmafree.fitting.blunder import without_blunder
from sigmafree.fitting.buried import buried_in
from sigmafree.fitting.challengers import inside, outside, proportional, widened
from sigmafree.fitting.comparison import CLUTTERED, Finding, assess, choose, clutter_around, may_be_filled_in, surrounds
from sigmafree.fitting.doubts import (
    has_company,
    has_few_rows,
    may_be_lopsided,
    may_be_outnumbered,
    may_hide_others,
)
from sigmafree.fitting.features import contested
from sigmafree.fitting.misfit import whole_of
from sigmafree.fitting.noisy_band import with_noisy_band, with_sharper_field
from sigmafree.fitting.optima import WEAK, converged, has_no_noisier_part, holds_only_small_values
from sigmafree.fitting.runs import clear_of_noisy_run
from sigmafree.fitting.search import PROBE_DRAWS, budget_of, candidate_of, polished, search
from sigmafree.fitting.second_part import unbent
from sigmafree.fitting.strays import near_its_rows, without_strays
from sigmafree.fitting.task import Task
from sigmafree.fitting.walls import among_walls, beside_flats
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.chance import outlasts_rounding
from sigmafree.verdict.lopsided import hiding_step
from sigmafree.verdict.resolution import is_exact, is_layer, quantisation_step


def _wider(task: Task, leader: Finding, few: bool) -> Iterable[Candidate]:
    """The same structure with more rows, wherever it may have them."""
    best, spec = leader.candidate, leader.candidate.data.spec
    plain = spec.nonlinear or (spec.linear and not (best.noise.tails or best.field or has_company(best)))
    settled = spec.tested_for_significance or (plain and not few and has_no_noisier_part(best))
    if few or not (leader.significant and settled):
        return chain(proportional(task, best, True), widened(task, best))
    afresh = bool(spec.linear or spec.nonlinear) and holds_only_small_values(best)
    uneven = proportional(task, best, afresh) if afresh or best.noise.tails or best.field else ()
    if spec.second is not None or not has_company(best):
        return uneven
    # Rows beside a sound structure join it only if together they have an edge.
    parts = (wide for wide in islice(widened(task, best), 1) if clutter_around(wide) < CLUTTERED / 2)
    return chain(parts, uneven)


def _may_hide_others(leader: Finding, several: bool) -> bool:
    data = leader.candidate.data
    if data.spec.nonlinear:  # Its search went on for as long as its residuals left a doubt, but at one wide scale.
        return leader.candidate.noise.sigma > WEAK * data.frame.extent
    return (not data.facts.paired and (several or not leader.significant)) or may_hide_others(leader.candidate)


def _may_be_outnumbered(leader: Finding, several: bool) -> bool:
    return not leader.sound or (may_be_outnumbered(leader.candidate) and (not several or is_layer(leader.candidate)))


def _as_misfit(task: Task, candidate: Candidate) -> Finding | None:
    smooth = (whole := whole_of(task, candidate)) and assess(task, whole)
    return smooth if smooth and smooth.sound else None


def _among_the_measured(task: Task, tight: Candidate) -> Finding | None:
    """A larger regression without its rows. With them, the noise would seem to vanish towards a filled-in stretch."""
    data, left = tight.data, np.flatnonzero(~tight.inliers)
    if len(left) <= max(tight.size, data.geometry.sample_size) or not may_be_filled_in(tight, np.arange(data.length)):
        return None
    task, rest = task.internal(), data.subset(left)
    candidate = candidate_of(task, rest, search(task, rest, min(PROBE_DRAWS, budget_of(task))))
    found = candidate and _challenged(task, candidate, False)
    if not (found and found.significant and found.sound and found.candidate.size > tight.size):
        return None
    if smooth := _as_misfit(task, polished(task, data, found.candidate.vector, found.candidate.noise.scale)):
        return smooth
    # But where the noise falls with the value, the lowest stretch is tight by nature.
    return None if found.candidate.field and not is_exact(tight) and holds_only_small_values(tight) else found


def select(task: Task, candidate: Candidate, several: bool = False) -> Finding:
    """With `several`, the other structures will have their turn, so only slabs and lucky cores are challenged."""
    spec = candidate.data.spec
    alone = (spec.linear or (spec.nonlinear and is_layer(candidate))) and task.adapts and not several
    return (_among_the_measured(task, candidate) if alone else None) or _challenged(task, candidate, several)


def _challenged(task: Task, candidate: Candidate, several: bool) -> Finding:
    leader = assess(task, candidate)
    if task.adapts:
        few = has_few_rows(candidate)
        size = -1
        while size < leader.candidate.size:  # From a few rows, the next come into reach only step by step.
            size = leader.candidate.size if few else candidate.data.length
            for wide in _wider(task, leader, few):
                leader = choose(leader, assess(task, wide))
        if leader.exists and (banded := with_noisy_band(task, leader.candidate)):
            leader = choose(leader, assess(task, banded))
        if few and leader.exists and (cleaner := without_blunder(task, leader.candidate)):
            leader = choose(leader, assess(task, cleaner))
        if (leader.exists or candidate.data.spec.linear) and (few or _may_hide_others(leader, several)):
            leader = inside(task, leader)
        if _may_be_outnumbered(leader, several) and (other := outside(task, leader)) is not None:
            challenger = assess(task, other)
            leader = challenger if surrounds(challenger, leader) else choose(leader, challenger)
        if candidate.data.spec.linear and not leader.significant and (found := buried_in(leader.candidate)):
            leader = assess(task, polished(task, leader.candidate.data, *found, growth=1.0))
        if may_be_lopsided(leader.candidate) and (step := hiding_step(best := leader.candidate)):
            leader = choose(assess(task, polished(task, best.data, best.vector, step, step=step)), leader)
        elif leader.sound and (first := unbent(task, leader.candidate)) and (straight := assess(task, first)).sound:
            leader = straight
        leader = _as_misfit(task, leader.candidate) or leader
        leader = leader._replace(candidate=with_sharper_field(task, leader.candidate))
    leader = among_walls(task, leader)
    if leader.flat and candidate.data.spec.spatially_local and task.searches:
        leader = beside_flats(task, leader)
    best = leader.candidate
    if task.refines and leader.sound and (near := near_its_rows(best)) is not None:
        leader = leader._replace(candidate=(best := without_strays(task, best, near)))
    if step := quantisation_step(best):
        whole = polished(task, best.data, best.vector, best.noise.scale, step=step)
        leader = leader._replace(candidate=whole)
        if not leader.exists and outlasts_rounding(whole.data, whole.vector, step):  # One layer alone did not.
            leader = assess(task, whole)
    if best.data.spec.nonlinear and task.refines:
        alone = task.adapts and task.searches and not several
        if alone and best.field and not step:
            leader = clear_of_noisy_run(task, leader, (candidate.vector, best.data.spec.nonlinear.start))
            best = leader.candidate
        polish = partial(polished, task, best.data, scale=best.noise.scale, step=step, field=leader.candidate.field)
        if alone and leader.rival is None:
            leader = contested(leader, polish, int(task.random[0]))
        return converged(leader, polish, task.adapts)
    return leader
