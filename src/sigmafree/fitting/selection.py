"""Choosing among structures. The score rewards tightness, so the search's best must meet its challengers."""

from collections.abc import Iterable
from functools import partial
from itertools import chain, islice

from sigmafree.core.spec import MIN_WIDTH
from sigmafree.engine.polish import CROWDED
from sigmafree.fitting.buried import buried_in
from sigmafree.fitting.challengers import beside_flats, inside, outside, proportional, widened
from sigmafree.fitting.comparison import CLUTTERED, Finding, assess, choose, clutter_around, fills_the_space, surrounds
from sigmafree.fitting.features import contested
from sigmafree.fitting.optima import converged, has_no_noisier_part, holds_only_small_values
from sigmafree.fitting.search import polished
from sigmafree.fitting.strays import near_its_rows, without_strays
from sigmafree.fitting.task import Task
from sigmafree.scores.scale_free import ROUNDING
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.lopsided import hiding_step
from sigmafree.verdict.resolution import is_layer, quantisation_step

FEW = 40  # Degrees of freedom. With more, no subset is much tighter than the rest by luck.


def _has_company(candidate: Candidate) -> bool:
    """Whether many other rows lie just beyond its own."""
    return candidate.noise.odds > CROWDED / 5


def _wider(task: Task, leader: Finding, few: bool) -> Iterable[Candidate]:
    """The same structure with more rows, wherever it may have them."""
    best, spec = leader.candidate, leader.candidate.data.spec
    settled = spec.tested_for_significance or (spec.nonlinear and not few and has_no_noisier_part(best))
    if few or not (leader.significant and settled):
        return chain(proportional(task, best, True), widened(task, best))
    afresh = bool(spec.nonlinear) and holds_only_small_values(best)
    uneven = proportional(task, best, afresh) if afresh or best.noise.tails or best.field else ()
    if spec.second is not None or not _has_company(best):
        return uneven
    # Rows beside a sound structure join it only if together they have an edge.
    parts = (wide for wide in islice(widened(task, best), 1) if clutter_around(wide) < CLUTTERED / 2)
    return chain(parts, uneven)


def _may_hide_others(leader: Finding, several: bool) -> bool:
    """Whether it could be a compromise between structures, or no more than the space that the rows fill."""
    best, spec = leader.candidate, leader.candidate.data.spec
    if spec.second is not None:  # Maps of the plane bend towards a second motion nearby. Poses cannot.
        planar = spec.coherent is not None and spec.submodel is None and not spec.angular
        return planar and 2 * best.size > best.data.length
    if spec.nonlinear:  # Its search went on for as long as its residuals left a doubt.
        return False
    too_thin_to_see = best.noise.sigma < ROUNDING * MIN_WIDTH * best.data.frame.extent and _has_company(best)
    return several or too_thin_to_see or not leader.significant or fills_the_space(best)


def _may_be_outnumbered(leader: Finding, several: bool) -> bool:
    best = leader.candidate
    if not leader.sound:
        return True
    if best.mass_of(~best.inliers) <= best.support or (several and not is_layer(best)):
        return False
    # The matches of a larger structure would agree with their neighbours, and hold a fair share of the prior.
    masses = best.data.masses
    return best.data.spec.coherent is None or bool(masses.sum() > 1.5 * (masses @ best.inliers))


def _may_be_lopsided(best: Candidate) -> bool:
    """It looks like long tails. Real matches nearly always have those, so there it must also seem to lose rows."""
    if best.data.geometry.dim == 1:
        return False
    return bool(best.noise.tails) if best.data.spec.second is None else best.noise.odds > CROWDED / 20


def select(task: Task, candidate: Candidate, several: bool = False) -> Finding:
    """With `several`, the other structures will have their turn, so only slabs and lucky cores are challenged."""
    leader = assess(task, candidate)
    if task.adapts:
        few = min(candidate.noise.freedom, candidate.size * candidate.data.geometry.dim) < FEW
        size = -1
        while size < leader.candidate.size:  # From a few rows, the next come into reach only step by step.
            size = leader.candidate.size if few else candidate.data.length
            for wide in _wider(task, leader, few):
                leader = choose(leader, assess(task, wide))
        if leader.exists and (few or _may_hide_others(leader, several)):
            leader = inside(task, leader)
        if _may_be_outnumbered(leader, several) and (other := outside(task, leader)) is not None:
            challenger = assess(task, other)
            leader = challenger if surrounds(challenger, leader) else choose(leader, challenger)
        if candidate.data.spec.linear and not leader.significant and (found := buried_in(leader.candidate)):
            leader = assess(task, polished(task, leader.candidate.data, *found, growth=1.0))
        if _may_be_lopsided(leader.candidate) and (step := hiding_step(best := leader.candidate)):
            leader = choose(assess(task, polished(task, best.data, best.vector, step, step=step)), leader)
    if leader.flat and candidate.data.spec.spatially_local and task.searches:
        leader = beside_flats(task, leader)
    best = leader.candidate
    if task.refines and leader.sound and (near := near_its_rows(best)) is not None:
        leader = leader._replace(candidate=(best := without_strays(task, best, near)))
    if step := quantisation_step(best):
        leader = leader._replace(candidate=polished(task, best.data, best.vector, best.noise.scale, step=step))
    if best.data.spec.nonlinear and task.refines:
        polish = partial(polished, task, best.data, scale=best.noise.scale, step=step, field=leader.candidate.field)
        if task.adapts and task.searches and not several:
            leader = contested(leader, polish, int(task.random[0]))
        return converged(leader, polish)
    return leader
