"""Where a better answer than the search's may hide: around it, among the rows that it leaves, or inside it."""

import math
from collections.abc import Iterator

import numpy as np

from sigmafree.core.interfaces import Rows, Scoring
from sigmafree.core.loss import LEAST_SQUARES
from sigmafree.core.rows import at_most, subset
from sigmafree.core.spec import Frame
from sigmafree.core.stopping import draws_needed
from sigmafree.data.working_set import AnyData, Data, FlatData, part_of
from sigmafree.engine.polish import refined
from sigmafree.fitting.comparison import (
    CLUTTERED,
    PER_SHARE,
    Finding,
    assess,
    choose,
    clutter_around,
    is_within,
)
from sigmafree.fitting.constraints import allows
from sigmafree.fitting.doubts import FEW, NEARLY_ALL
from sigmafree.fitting.search import (
    PROBE_DRAWS,
    budget_of,
    is_dear,
    narrowed,
    optimised,
    polished,
    probe,
)
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Indices, Vector
from sigmafree.jit.compile import shared_stage
from sigmafree.scores.scale_free import fixed_scoring
from sigmafree.verdict.candidate import AnyCandidate, Candidate
from sigmafree.verdict.chance import LOG_NFA_CUT, scrambled, significance_of
from sigmafree.verdict.evidence import are_one_sided, evidence_for_core
from sigmafree.verdict.field import Field, proportional_field
from sigmafree.verdict.noise import MAX_CUT
from sigmafree.verdict.resolution import is_layer

PROBE_ROWS = 512  # A challenger holds many of the rows that are searched, so a few of them show it.
COARSE = 0.2  # In radii of the data: the half-width at which rows count and tightness hardly does.
SURE = 20  # Degrees of freedom. With more, a minority is seldom so tight by luck that a dear model should look.
TIGHTER = 4.0  # How many times less noise a structure has than a slab around it. Two layers 8 sigmas apart give it.
APART = 1.5  # And how many times less one level has than a model that tilts through another, 6 sigmas off.


def widened(task: Task, leader: Candidate) -> Iterator[Candidate]:
    """Least squares on the rows near it, and then on all: a few rows may be tight by luck, or some may be noisier."""
    data, spec, last = leader.data, leader.data.spec, leader.size
    thickest = COARSE * data.frame.extent if spec.tested_for_significance and spec.response is None else math.inf
    for reach in (MAX_CUT * leader.noise.cut, math.inf):
        near = np.flatnonzero(leader.squares < reach * reach)
        if is_dear(data) and thickest < math.inf and leader.noise.freedom > SURE and 2 * leader.size < len(near):
            return
        if len(near) > last:
            last, rows = len(near), subset(data.rows, near)
            vector = refined(data.geometry, rows, leader.vector, LEAST_SQUARES, 10)
            freedom = max(len(near) * data.geometry.dim - data.geometry.dof, 1)
            scale = math.sqrt(data.squares(vector)[near] @ rows.precisions[: len(near)] / freedom)
            if not scale < thickest:
                return
            yield polished(task, data, vector, scale, wide=True)


def _in_proportion(data: Data, vector: Vector) -> tuple[Field, Rows] | None:
    """The field of noise in proportion to this model's values, and the rows under it."""
    field = proportional_field(data, vector)
    return field and (field, data.rows._replace(precisions=field.precisions(data.rows.values)))


def proportional(task: Task, leader: Candidate, afresh: bool = False) -> Iterator[Candidate]:
    """Noise in proportion to the value or the range, as in a calibration. Over decades, no even noise leads there.

    The leader may be right only where the values are small, or only where they are large. So `afresh`, least squares
    on all the rows gives a second start.
    """
    data = leader.data
    if not (data.spec.response is not None or data.spec.keeps_lengths) or task.problem.noise is not None:
        return
    if not (first := _in_proportion(data, leader.vector)):
        return
    if afresh:
        vector = refined(data.geometry, first[1], leader.vector, LEAST_SQUARES, 10)
        if second := _in_proportion(data, vector):
            vector = refined(data.geometry, second[1], vector, LEAST_SQUARES, 10)
            squares = data.squares(vector) @ second[1].precisions[: data.length]
            scale = math.sqrt(squares / max(data.length - data.geometry.dof, 1))
            if scale < math.inf and (third := _in_proportion(data, vector)):
                yield polished(task, data, vector, scale, field=third[0])
    vector, scale = narrowed(data, first[1], leader.vector, 2)
    if scale < math.inf:
        yield polished(task, data, vector, scale, field=(_in_proportion(data, vector) or first)[0])


@shared_stage
def is_promising(part: AnyData, vector: Vector, least: float, most: float) -> bool:
    """Usually there is nothing, which the best sample shows before any is optimised."""
    rough = significance_of(part, vector, np.empty((0, 0)))
    lucky = most < math.inf and rough.log_nfa > 1.0  # Optimising so tight a model gains it hardly any rows.
    return rough.support >= max(least * part.rows.length / 2, 1) and rough.scale <= most and not lucky


def found_in(
    task: Task, part: Data, scoring: Scoring, draws: int, least: float = 0.0, most: float = math.inf
) -> tuple[Vector, float] | None:
    """A model that is unlikely to be chance, and its scale. It has over `least` of the rows, and up to `most` noise."""
    if part.length <= part.geometry.sample_size:
        return None
    if (vector := probe(task, part, scoring, draws).vector) is None or not is_promising(part, vector, least, most):
        return None
    vector = optimised(task, part, scoring, vector)
    band = significance_of(part, vector, scrambled(part, task.random) if least else np.empty((0, 0)))
    # Among few rows no test is strong. There a large part goes on to the comparison of evidence.
    likely = band.log_nfa < (-LOG_NFA_CUT if 2.5 * band.support > part.length else LOG_NFA_CUT)
    return (vector, band.scale) if likely and band.support >= least * part.length else None


@shared_stage
def probe_inside(
    wide: AnyCandidate, significant: bool, dear: bool, budget: int
) -> tuple[FlatData, Indices, float, int, float, float]:
    """Some of its inliers, and which; how far they reach; the draws; and a core's least share and most noise."""
    data, sigma, rows, least, most = wide.data, wide.noise.sigma, PROBE_ROWS, 0.0, math.inf
    draws = PROBE_DRAWS // (4 if dear else 1) if significant else budget  # Otherwise it may hide a rare structure.
    if data.facts.paired:  # Only a motion with a tenth of the matches can bend the fit.
        rows //= 8
        if significant:
            draws, least, most = draws // 4, 1 / 10, 2 * sigma / TIGHTER
    chosen, reach, whole = at_most(wide.inliers.nonzero()[0], rows).copy(), 2.5 * sigma, data.frame
    extent = reach * math.sqrt(data.geometry.dim) * data.facts.area_factor
    frame = Frame(whole.shift, whole.scale, whole.centre, whole.radius, whole.unit, extent, whole.resolution)
    return part_of(data, frame, data.rows, data.masses, chosen), chosen, reach, draws, least, most


def inside(task: Task, slab: Finding) -> Finding:
    """The slab, or the structure of which it is only the surroundings."""
    wide, data, sigma = slab.candidate, slab.candidate.data, slab.candidate.noise.sigma
    if sigma < 100 * data.frame.resolution:
        return slab
    part, chosen, reach, *terms = probe_inside(wide, slab.significant, is_dear(data), budget_of(task))
    few = wide.size < 2 * FEW  # Among them, a narrow score would prefer a handful that is tight by luck.
    scoring = fixed_scoring(reach if few else reach / 4, reach, data.geometry.dim)
    if not (found := found_in(task, data.holding(part, chosen), scoring, *terms)):  # type: ignore[arg-type]
        return slab
    core = polished(task, data, *found)
    if wide.field and data.spec.response is not None:  # A run of outliers passes for its noisier part.
        sigma *= math.sqrt(np.mean(1 / wide.rows.precisions[wide.members]))
    if TIGHTER * core.noise.sigma > sigma and not slab.significant:
        # In dense clutter the noise grows back to the slab's. Clutter lies on both sides, and skewed noise on one.
        held = polished(task, data, *found, growth=1.0)
        core = core if are_one_sided(held, np.flatnonzero(~held.inliers), 0.75) else held
    elif APART * core.noise.sigma > sigma and few:  # Too few rows show no gap, so it grows back too.
        core = polished(task, data, *found, growth=APART)
    # A model that tilts through two levels is not much thicker than one. Its core then ends at a gap.
    tighter = APART if clutter_around(core) < CLUTTERED / 2 else TIGHTER
    return slab if tighter * core.noise.sigma > sigma else choose(slab, assess(task, core))


@shared_stage
def probe_outside(best: AnyCandidate, sound: bool, layer: bool) -> tuple[FlatData, Indices, float, int, float]:
    """Some of the rows that it leaves, and which; the score's half-width; the draws; and a rival's least share."""
    data, left = best.data, np.logical_not(best.inliers).nonzero()[0]
    chosen, least = at_most(left, PROBE_ROWS // 2).copy(), NEARLY_ALL * max(best.size * sound, 1) / max(len(left), 1)
    width = COARSE * (1.5 if layer else 1.0)  # The next layer is exact too, and would beat a rough sample.
    # A noisy structure that lost to a tight one holds half of what is left. Beside a lattice's layer it may hold less.
    draws = 4 * PROBE_DRAWS if layer else min(10 << data.geometry.sample_size, PROBE_DRAWS)
    return part_of(data, data.frame, data.rows, data.masses, chosen), chosen, width * data.frame.extent, draws, least


def outside(task: Task, leader: Finding) -> Candidate | None:
    """A larger structure among the rows that are left over."""
    best, data, layer = leader.candidate, leader.candidate.data, is_layer(leader.candidate)
    some, chosen, width, draws, least = probe_outside(best, leader.sound, layer)
    part, scoring = data.holding(some, chosen), fixed_scoring(width, data.frame.extent, data.geometry.dim, coarse=True)
    if is_dear(data) and not layer:
        draws = min(draws, math.ceil(draws_needed(min(max(least, 0.5), 0.9) ** data.geometry.sample_size, 0.99)))
    if not (found := found_in(task, part, scoring, draws, least)):
        return None
    # It may be a slab around smaller structures, or the edge of one that the caller's constraints rule out.
    free = part._replace(geometry=part.geometry._replace(admits=0))
    rough = inside(task, Finding(polished(task, part, *found, wide=True)._replace(data=free), True, None)).candidate
    if (
        rough.size < least * part.length
        or not allows(data, rough.vector)
        or (leader.sound and not data.facts.paired and clutter_around(rough) > CLUTTERED * (1 + layer))
    ):
        return None
    # The leader's rows would pass for the new structure's tails.
    weights = data.rows.weights.copy()
    weights[best.members] = 0.0
    without = data._replace(rows=data.rows._replace(weights=weights))
    other = polished(task, without, rough.vector, rough.noise.scale, wide=True)._replace(data=data)
    lucky = is_within(best, other) and evidence_for_core(best, other) < PER_SHARE
    return polished(task, data, other.vector, other.noise.scale, wide=True) if lucky else other
