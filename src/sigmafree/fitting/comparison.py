"""Which of two structures is the answer: the one population with the most rows."""

import math
from typing import NamedTuple

import numpy as np

from sigmafree.core.loss import LEAST_SQUARES, Loss
from sigmafree.core.rows import at_most, squares_of, subset
from sigmafree.core.spec import one
from sigmafree.engine.polish import refined
from sigmafree.fitting.doubts import FEW, NEARLY_ALL, fills_the_space
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Indices, Vector
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.chance import beats_chance, outlasts_rounding
from sigmafree.verdict.evidence import evidence_for_core, evidence_for_proportion
from sigmafree.verdict.flats import NO_CURVATURE, Flat, flat_inliers
from sigmafree.verdict.lopsided import signed_residuals
from sigmafree.verdict.noise import SURPRISE
from sigmafree.verdict.resolution import EXACT, is_exact, is_layer, quantisation_step
from sigmafree.verdict.shared_errors import serial_correlation

LIMIT_ROWS = 2048  # They show a departure from a simpler shape of a tenth of the noise.
PER_SHARE = 7.0  # Nats for dropping all rows. With it, 1 to 2% of small clean sets lose over a tenth of theirs.
CLUTTERED = 0.12  # Rows from 3 to 6 sigmas, for each one within: under 0.05 for noise, and 0.2 or more for clutter.
STRETCH = 0.5  # Of the spread of a feature: the most that a minority of the rows fill, if they lie side by side.
SMOOTH, SKEWED = (
    0.7,
    0.5,
)  # A wave of any period has this correlation within 7 rows, and peaks on half a baseline this skew.
SHARP = 1 / 100  # Of the extent: about two pixels. The near misses of real matches lie further out.


class Finding(NamedTuple):
    """A candidate, and what the tests of chance and of degeneracy say of it."""

    candidate: Candidate
    significant: bool
    flat: Flat | None  # Why its inliers do not determine it.
    rival: Vector | None = None  # Another model that fits about as well.

    @property
    def exists(self) -> bool:
        return self.significant or not self.candidate.data.spec.tested_for_significance

    @property
    def sound(self) -> bool:
        return self.exists and self.flat is None


def _at_a_limit(candidate: Candidate) -> Flat | None:
    """If a simpler shape fits the inliers about as well, as a cylinder does those of a cone with no taper."""
    data, members = candidate.data, at_most(candidate.core, LIMIT_ROWS)
    if not len(members):
        return None
    rows, count = subset(candidate.rows, members), len(members)
    for limit in data.spec.limits:
        geometry, start = limit.spec.geometry(data.frame), limit.start(candidate.vector, rows.values[:, :count])
        vector = refined(geometry, rows, start, LEAST_SQUARES, 10)
        vector = refined(geometry, rows, vector, Loss(candidate.core_cut, 100 * candidate.core_cut), 5)
        gains = squares_of(geometry, vector, rows.values)[:count] * rows.precisions[:count] - candidate.squares[members]
        added = np.sort(gains)[: count - data.geometry.dof // 2].sum()  # Its freedom lets it reach a few outliers.
        if added < (NO_CURVATURE + limit.slack * count) * candidate.noise.sigma**2:
            how = "are collinear" if limit.spec.noun == "line" else f"lie on {one(limit.spec.noun)}"
            return Flat(f"The inliers {how}, so they determine no {data.spec.noun}.", candidate.inliers)
    return None


def assess(task: Task, candidate: Candidate) -> Finding:
    data = candidate.data
    enough = candidate.size * data.geometry.dim > data.geometry.dof
    significant = enough and beats_chance(data, candidate.vector, task.random)
    crowded = len(data.spec.sides) == 1 and 4 * candidate.size < data.length
    if significant and crowded and (step := quantisation_step(candidate)):
        significant = outlasts_rounding(data, candidate.vector, step)
    if data.spec.undetermined is not None and candidate.size:
        reason = data.spec.undetermined(data.rows.values.take(candidate.members, axis=1))
        return Finding(candidate, significant, None if reason is None else Flat(reason, candidate.inliers))
    flat = flat_inliers(candidate, task.random) if significant else None
    return Finding(
        candidate, significant, flat or (_at_a_limit(candidate) if significant and data.spec.limits else None)
    )


def is_within(core: Candidate, band: Candidate) -> bool:
    return core.mass_of(core.inliers & band.inliers) >= NEARLY_ALL * core.support


def clutter_around(candidate: Candidate) -> float:
    """One population's rows end somewhere; clutter thins out only slowly."""
    core = 9 * candidate.data.geometry.dim * candidate.noise.sigma**2
    within, around = (int(np.count_nonzero(candidate.squares < reach * core)) for reach in (1, 4))
    return (around - within) / max(within, 1)


def surrounds(wide: Finding, tight: Finding) -> bool:
    """Whether it is a larger structure in its own right, even if the tight one lies within its noise."""
    band, core = wide.candidate, tight.candidate
    if band.data.geometry.high_leverage or not wide.significant or wide.flat:
        return False
    own = band.inliers & ~core.inliers
    if band.mass_of(own) <= core.support or (len(band.data.spec.sides) == 1 and fills_the_space(band)):
        return False
    # Near misses gather round the tight model, and fit no other much better.
    theirs, mine = (np.median(band.data.squares(each.vector)[own]) for each in (core, band))
    return bool(theirs > 4 * mine)


def may_be_filled_in(core: Candidate, rows: Indices) -> bool:
    """Whether a regression is exact, as imputed rows are, or holds one stretch of the `rows`, as a filled gap."""
    if is_exact(core) or not core.size:
        return bool(core.size)
    places = core.data.rows.values[slice(*core.data.spec.place_columns)]
    own, whole = (np.ptp(np.percentile(places[:, each], (25, 75), axis=1), axis=0) for each in (core.members, rows))
    return bool((own < STRETCH * whole).any())


def _is_a_quiet_part(core: Candidate, band: Candidate) -> bool:
    """Whether a tight minority belongs to the wider structure, as the keypoints of one level of a pyramid do. Otherwise
    the wider one is only the near misses around it."""
    data, sigma = band.data, band.noise.sigma
    if data.spec.response is not None:
        return may_be_filled_in(core, band.members)
    if is_exact(core) and core.noise.sigma < math.sqrt(EXACT) * sigma:
        return True
    return data.facts.paired and sigma < SHARP * data.frame.extent and clutter_around(band) < CLUTTERED / 2


def _is_a_crest(core: Candidate, band: Candidate) -> bool:
    """Whether a regression only touches a wave that its model lacks, as it can the summers of a trend. The troughs
    would do as well. A baseline has peaks to one side only, and a level does not come back."""
    data, rows = band.data, band.members
    if not data.spec.linear or band.size < FEW:
        return False
    errors = signed_residuals(band, rows)[0]
    errors = (errors - errors.mean()) / (errors.std() + 1e-300)
    order = serial_correlation(errors, data.rows.values[:-1, rows])[1]
    series = errors[order]
    if max(np.mean(series[lag:] * series[:-lag]) for lag in range(1, 8)) < SMOOTH or abs(np.mean(errors**3)) > SKEWED:
        return False
    held = np.flatnonzero(core.inliers[rows[order]])
    return bool(len(held) and np.ptp(held) > 2 * len(held))


def _by_law_of_noise(leader: Finding, challenger: Finding) -> Finding | None:
    """The likelier, if they are one regression under two laws, of which one is noise in proportion to its value."""
    first, second = (
        bool(each.candidate.field and each.candidate.field.is_proportional) for each in (leader, challenger)
    )
    if first == second or not (leader.sound and challenger.sound):
        return None
    relative, other = (leader, challenger) if first else (challenger, leader)
    if is_layer(other.candidate):
        return None
    evidence = evidence_for_proportion(relative.candidate, other.candidate)
    if evidence > 0 and relative.candidate.size >= other.candidate.size:  # To drop rows, it must prove itself a core.
        return relative
    return other if evidence <= 0 else None


def choose(leader: Finding, challenger: Finding) -> Finding:
    """Of two that lie apart, the larger. Of one within the other, the tight one if it is more than luck."""
    if likelier := _by_law_of_noise(leader, challenger):
        return likelier
    tight, wide = sorted((leader, challenger), key=lambda finding: finding.candidate.noise.sigma)
    core, band = tight.candidate, wide.candidate
    if not (tight.exists and core.size):
        return wide if wide.exists or core.size < band.size else tight
    shared = core.mass_of(core.inliers & band.inliers)
    # A challenger that takes in most of a thinner wall is a slab around it, as a tube is around the faces of a box.
    wall = tight is leader and tight.flat and core.data.spec.spatially_local
    within = is_within(core, band) or (wall and 2 * shared > core.support)
    if not within or (tight.flat and not core.data.spec.tested_for_significance):
        own = challenger.candidate.support - shared  # Rows that fit both go to the one that was found first.
        wins = (challenger.sound, challenger.exists, own) > (leader.sound, leader.exists, leader.candidate.support)
        return challenger if wins else leader
    if core.support < band.support - shared:
        if not wide.exists:
            return tight
        if is_layer(core) or not tight.significant or (wide.significant and _is_a_quiet_part(core, band)):
            return wide
        if _is_a_crest(core, band):
            return wide
    # To call rows outliers takes evidence, and more the more they are. Among outliers, the likelier wins.
    wanted = 0.5 + PER_SHARE * (1 - core.size / max(band.size, 1))
    alone = not band.data.facts.paired and clutter_around(band) < CLUTTERED / 2
    if tight is leader and 2 * band.size < band.data.length and not alone:
        wanted = 0.0
    if wide.flat and not tight.flat and core.data.spec.spatially_local:  # Some rows of any wall look curved.
        wanted += SURPRISE
    if (evidence := evidence_for_core(core, band)) > wanted:
        return tight
    return wide if band.size > core.size or evidence < -wanted else leader
