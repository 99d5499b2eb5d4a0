"""Choosing among structures. The score rewards tightness; the answer is the one population with the most rows.

So the search's best meets three kinds of challenger: itself with more rows, a structure among the rows that it leaves
over, and a tighter one inside it.
"""

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from sigmafree.core.interfaces import Scoring
from sigmafree.core.loss import LEAST_SQUARES
from sigmafree.core.rows import subset
from sigmafree.data.working_set import Data
from sigmafree.engine.polish import CROWDED, refined
from sigmafree.fitting.constraints import allows
from sigmafree.fitting.search import budget_of, candidate_of, narrowed, optimised, polished, probe, search
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Vector
from sigmafree.scores.scale_free import ROUNDING, fixed_scoring
from sigmafree.core.spec import MIN_WIDTH
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.chance import LOG_NFA_CUT, beats_chance, scrambled, significance
from sigmafree.verdict.evidence import evidence_for_core
from sigmafree.verdict.field import even_field, precisions_under, proportional_field
from sigmafree.verdict.flats import Flat, flat_inliers
from sigmafree.verdict.noise import MAX_CUT
from sigmafree.verdict.resolution import is_layer, quantisation_step

PROBE_ROWS, PROBE_DRAWS = 512, 256  # A challenger holds many of the rows that are searched, so few draws find it.
FEW = 40  # Degrees of freedom. With more, no subset is much tighter than the rest by luck.
MOST = 0.9  # "Nearly all" of some rows.
COARSE = 0.2  # In radii of the data: the half-width at which rows count and tightness hardly does.
SURROUNDINGS = 0.12  # Rows from 3 to 6 sigmas, for each one within: under 0.05 for noise, and 0.2 or more for clutter.
MAX_FLATS = 3  # A corner of a room.
PER_SHARE = 7.0  # Nats for dropping all rows. Then 1 to 2% of small clean sets lose over a tenth of theirs.
TIGHTER = 4.0  # How many times less noise a structure must have than a slab around it, to be no part of its noise.


class Finding(NamedTuple):
    candidate: Candidate
    significant: bool
    flat: Flat | None  # Why its inliers do not determine it.

    @property
    def standing(self) -> int:
        return (self.significant or not self.candidate.data.spec.tested_for_significance) * (1 + (self.flat is None))


def assess(task: Task, candidate: Candidate) -> Finding:
    data = candidate.data
    enough = candidate.size * data.geometry.dim > data.geometry.dof
    significant = enough and beats_chance(data, candidate.vector, task.random)
    if data.spec.undetermined is not None and candidate.size:
        reason = data.spec.undetermined(data.rows.values[:, candidate.members])
        return Finding(candidate, significant, None if reason is None else Flat(reason, candidate.inliers))
    return Finding(candidate, significant, flat_inliers(candidate, task.random) if significant else None)


def _is_within(core: Candidate, band: Candidate) -> bool:
    return core.mass_of(core.inliers & band.inliers) >= MOST * core.support


def _fills_the_space(candidate: Candidate) -> bool:
    return bool(np.count_nonzero(candidate.squares < (8 * candidate.noise.cut) ** 2) >= MOST * candidate.data.length)


def _surrounds(wide: Finding, tight: Finding) -> bool:
    """Whether it is a larger structure in its own right, even if the tight one lies within its noise."""
    band, core = wide.candidate, tight.candidate
    if band.data.geometry.high_leverage or not wide.significant or wide.flat:
        return False
    # The box that a shape's outliers fill passes for a thick shape. That of matches does not beat chance.
    box = len(band.data.spec.sides) == 1 and _fills_the_space(band)
    return band.mass_of(band.inliers & ~core.inliers) > core.support and not box


def _choose(leader: Finding, challenger: Finding) -> Finding:
    tight, wide = sorted((leader, challenger), key=lambda finding: finding.candidate.noise.sigma)
    core, band = tight.candidate, wide.candidate
    if not (tight.standing and core.size):
        return wide if wide.standing or core.size < band.size else tight
    shared = core.mass_of(core.inliers & band.inliers)
    if not _is_within(core, band) or (tight.flat and not core.data.spec.tested_for_significance):
        own = challenger.candidate.support - shared  # Rows that fit both go to the one that was found first.
        return challenger if (challenger.standing, own) > (leader.standing, leader.candidate.support) else leader
    minority = core.support < band.support - shared
    if minority and not wide.standing:
        return tight
    if minority and (is_layer(core) or not tight.significant):
        return wide
    # To call rows outliers takes evidence, and more the more they are. Where most rows are anyway, the likelier wins.
    wanted = 0.5 + PER_SHARE * (1 - core.size / max(band.size, 1)) 
    if tight is leader and 2 * band.size < band.data.length:
        wanted = 0.0
    if (evidence := evidence_for_core(core, band)) > wanted:
        return tight
    return wide if band.size > core.size or evidence < -wanted else leader


def _widened(task: Task, leader: Candidate, steps: int = 2) -> Iterator[Candidate]:
    """Least squares on the rows near it, and on all: a few rows may be tight by luck, or some may be noisier."""
    data, last = leader.data, leader.size
    for reach in (MAX_CUT * leader.noise.cut, math.inf)[:steps]:
        near = np.flatnonzero(leader.squares < reach**2)
        if len(near) > last:
            last, rows = len(near), subset(data.rows, near)
            vector = refined(data.geometry, rows, leader.vector, LEAST_SQUARES, 10)
            freedom = max(len(near) * data.geometry.dim - data.geometry.dof, 1)
            scale = math.sqrt(data.squares(vector)[near] @ rows.precisions[: len(near)] / freedom)
            if scale < (
                math.inf
                if data.spec.response is not None or not data.spec.tested_for_significance
                else COARSE * data.frame.extent
            ):
                yield polished(task, data, vector, scale, wide=True)


def _proportional(task: Task, leader: Candidate) -> Iterator[Candidate]:
    """A function with noise in proportion to its value, as a calibration has: over decades, no even noise leads there."""
    data, vector = leader.data, leader.vector
    if data.spec.response is None or task.problem.noise is not None:
        return
    if (field := proportional_field(even_field(data.spec, data.frame, vector), data.rows.values, data.length)) is None:
        return
    rows = data.rows._replace(precisions=precisions_under.run(field.places, data.rows.values, field.vector))
    vector, scale = narrowed(data, rows, vector, 2)
    if scale < math.inf:
        yield polished(task, data, vector, scale, field=field)


def _found_in(task: Task, part: Data, scoring: Scoring, draws: int, least: float = 0.0) -> tuple[Vector, float] | None:
    """A model that is unlikely to be chance and has over `least` of the rows, and the scale of its noise."""
    if part.length <= part.geometry.sample_size:
        return None
    vector = probe(task, part, scoring, draws).vector
    # Usually there is nothing, which the best sample shows before any is optimised.
    if vector is None or significance(part, vector, None).support < max(least * part.length / 2, 1):
        return None
    vector = optimised(task, part, scoring, vector)
    band = significance(part, vector, scrambled(part, task.random) if least else None)
    # Among few rows no test is strong. There a majority goes on to the comparison of evidence.
    likely = band.log_nfa < (0.0 if 2 * band.support > part.length else LOG_NFA_CUT)
    return (vector, band.scale) if likely and band.support >= least * part.length else None


def _stands_apart(candidate: Candidate) -> bool:
    """Whether its rows end somewhere, as one population's do. Clutter thins out only slowly."""
    core = 9 * candidate.data.geometry.dim * candidate.noise.sigma**2
    within, around = (np.count_nonzero(candidate.squares < reach * core) for reach in (1, 4))
    return bool(around - within < SURROUNDINGS * within)


def _outside(task: Task, leader: Finding, several: bool) -> Candidate | None:
    """A larger structure among the rows that are left over."""
    best, sound = leader.candidate, leader.standing == 2
    if sound and (best.mass_of(~best.inliers) <= best.support or (several and not is_layer(best))):
        return None
    data, left = best.data, np.flatnonzero(~best.inliers)
    scoring = fixed_scoring(COARSE * data.frame.extent, data.frame.extent, data.geometry.dim, coarse=True)
    least = MOST * max(best.size * sound, 1) / max(len(left), 1)
    # A noisy structure that lost to a tight one holds half of what is left. Beside a lattice's layer it may hold less.
    draws = 4 * PROBE_DRAWS if is_layer(best) else min(10 << data.geometry.sample_size, PROBE_DRAWS)
    part = data.thinned(left, PROBE_ROWS // 2)
    if not (found := _found_in(task, part, scoring, draws, least)):
        return None
    # It may be a slab around smaller structures, or the edge of one that the caller's constraints rule out.
    free = part._replace(geometry=part.geometry._replace(admits=0))
    slab = polished(task, part, *found, wide=True)
    rough = _inside(task, Finding(slab._replace(data=free), True, None)).candidate
    if rough.size < least * part.length or not allows(data, rough.vector) or (sound and not _stands_apart(rough)):
        return None
    # The leader's rows would pass for the new structure's tails.
    weights = data.rows.weights.copy()
    weights[best.members] = 0.0
    other = polished(
        task, data._replace(rows=data.rows._replace(weights=weights)), rough.vector, rough.noise.scale, wide=True
    )
    if _is_within(best, other) and evidence_for_core(best, other._replace(data=data)) < PER_SHARE:  # It is a lucky core.
        return polished(task, data, other.vector, other.noise.scale, wide=True)
    return other._replace(data=data)


def _may_hide_others(leader: Finding) -> bool:
    """Whether it could be a compromise between structures, or no more than the space that the rows fill."""
    best, spec = leader.candidate, leader.candidate.data.spec
    if spec.second is not None:  # Maps of the plane bend towards a second motion nearby. Poses cannot.
        return spec.coherent is not None and spec.submodel is None and not spec.angular and 2 * best.size > best.data.length
    unseen = best.noise.sigma < ROUNDING * MIN_WIDTH * best.data.frame.extent and best.noise.odds > CROWDED / 5
    return unseen or not leader.significant or _fills_the_space(best)


def _inside(task: Task, slab: Finding) -> Finding:
    """The slab, or the structure of which it is only the surroundings."""
    wide, data = slab.candidate, slab.candidate.data
    sigma, dim = wide.noise.sigma, data.geometry.dim
    if sigma < 100 * data.frame.resolution:
        return slab
    part = data.thinned(wide.members, PROBE_ROWS if data.spec.second is None else PROBE_ROWS // 8)
    part = part._replace(frame=data.frame._replace(extent=2.5 * sigma * math.sqrt(dim) * data.spec.area_factor))
    # What is not significant itself may be nothing but outliers, among which a structure can be rare.
    draws = budget_of(task) if not slab.significant else PROBE_DRAWS if data.spec.second is None else PROBE_DRAWS // 4
    if not (found := _found_in(task, part, fixed_scoring(0.6 * sigma, 2.5 * sigma, dim), draws)):
        return slab
    core = polished(task, data, *found)
    return slab if TIGHTER * core.noise.sigma > sigma else _choose(slab, assess(task, core))


def _beside_flats(task: Task, leader: Finding) -> Finding:
    """A shape among the rows that lie in no flat: any large sphere or cylinder can touch a wall."""
    found, task = leader, task.internal()
    for _ in range(MAX_FLATS):
        if found.flat is None:
            return found if found.significant else leader
        data = found.candidate.data.subset(np.flatnonzero(~found.flat.rows))
        if data.length <= data.geometry.sample_size or not (
            best := candidate_of(task, data, search(task, data, budget_of(task)))
        ):
            break
        found = assess(task, best)
    return found if found.standing == 2 else leader


def select(task: Task, candidate: Candidate, several: bool = False) -> Finding:
    """With `several`, the other structures will have their turn, so only slabs and lucky cores are challenged."""
    leader, data = assess(task, candidate), candidate.data
    if task.adapts:
        few = candidate.noise.freedom < FEW or candidate.size * data.geometry.dim < FEW
        if few or not (leader.significant and data.spec.tested_for_significance):
            for wide in chain(_widened(task, candidate), _proportional(task, candidate)):
                leader = _choose(leader, assess(task, wide))
        elif data.spec.second is None and candidate.noise.odds > CROWDED / 5:
            for wide in _widened(task, candidate, 1):  # The rows beside it may be a noisier part of it.
                if wide.field is not None and _stands_apart(wide):
                    leader = _choose(leader, assess(task, wide))
        if leader.standing and (few or (several and data.spec.second is None) or _may_hide_others(leader)):
            leader = _inside(task, leader)
    if task.adapts and (other := _outside(task, leader, several)) is not None:
        challenger = assess(task, other)
        leader = challenger if _surrounds(challenger, leader) else _choose(leader, challenger)
    if leader.flat and data.spec.spatially_local and task.refines and task.options.max_iterations != 0:
        leader = _beside_flats(task, leader)
    best = leader.candidate
    if step := quantisation_step(best):
        return leader._replace(candidate=polished(task, best.data, best.vector, best.noise.scale, step=step))
    return leader
