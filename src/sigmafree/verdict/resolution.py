"""Rounded rows. A model can fit one layer of them exactly, and that layer then hides the noise."""

import math

import numpy as np

from sigmafree.data.working_set import Data
from sigmafree.jit.arrays import Vector
from sigmafree.jit.compile import shared_stage
from sigmafree.verdict.candidate import AnyCandidate, Candidate

EXACT = 1e-6  # Of the extent: a little over what float32 resolves.
FINE = 3e-4  # Of the extent: a tenth of a pixel in a usual image, which rounded keypoints do not reach.
NEXT_LAYER = 0.1  # Of the exact rows. Fewer than this, one step away, are outliers.
MAX_UNEVEN_STEP = 1 / 30  # Of the extent. A layer further off is a structure of its own, unless the rows are a lattice.
ON_LAYER = 0.1  # In steps.
GAPS, TIES = 64, 512
GRIDS = 4.0  # Keypoints from the levels of an image pyramid tie about this many times less often than on one grid.


@shared_stage
def is_exact(candidate: AnyCandidate) -> bool:
    return candidate.noise.sigma < EXACT * candidate.data.frame.extent


def is_layer(candidate: Candidate) -> bool:
    """Whether it is exact only because a coordinate repeats: a level of a lattice, a replicate or a filled-in value."""
    if not (candidate.size and is_exact(candidate)):
        return False
    first, stop, _ = candidate.data.spec.sides[candidate.data.spec.residual_side]
    return bool(np.ptp(candidate.rows.values[first:stop, candidate.members], axis=1).min() == 0)


def _lattice_step(values: Vector, tolerance: float) -> float:
    """The greatest common divisor of the values' differences, or 0."""
    step, gaps = 0.0, np.diff(np.sort(values[:GAPS]))
    for gap in gaps[gaps > tolerance].tolist():
        while gap > tolerance:
            step, gap = gap, abs(math.remainder(step, gap))
        if step < 100 * tolerance:
            return 0.0
    return step


def _step_of_grids(values: Vector, others: Vector, tolerance: float) -> float:
    """For points that lie on several grids, from how often distinct ones share this coordinate."""
    order = values.argsort()
    gaps, apart = np.diff(values[order]), np.abs(np.diff(others[order])) > tolerance
    ties, gaps = np.count_nonzero((gaps <= tolerance) & apart), gaps[gaps > tolerance]
    if ties < 3 or not len(gaps):
        return 0.0
    return GRIDS * float(np.median(gaps)) * min(2 * ties / len(values) / math.log(2), 1.0)


def _lattice_steps(data: Data) -> list[float]:
    """Of each column in which the residual is measured, in the residual's units."""
    first, stop, _ = data.spec.sides[data.spec.residual_side]
    radius, columns = data.frame.radius[first], data.rows.values[first:stop, : data.length]
    steps = [_lattice_step(column, EXACT * radius) for column in columns]
    if data.spec.coherent is not None and len(columns) == 2 and not any(steps):
        x, y = columns[:, :TIES]
        steps = [_step_of_grids(x, y, EXACT * radius), _step_of_grids(y, x, EXACT * radius)]
    return [step * data.frame.extent / radius for step in steps]


def rounding_of(data: Data) -> float:
    """The step to which every coordinate of the residual's side is rounded, or 0."""
    return min(_lattice_steps(data))


@shared_stage
def may_be_rounded(candidate: AnyCandidate) -> bool:
    """A model can also bend through a few layers or points of a lattice, and nearly fit them all."""
    return candidate.noise.sigma < FINE * candidate.data.frame.extent


def rounding_sigma(candidate: Candidate) -> float:
    """The noise that its rows' rounding alone gives them, if its own hides that; or 0."""
    sigma = rounding_of(candidate.data) / math.sqrt(12) if may_be_rounded(candidate) else 0.0
    return sigma if candidate.noise.sigma < sigma / 2 else 0.0


def credited(candidate: Candidate) -> Candidate:
    """No tighter than the rows' rounding can vouch for: a few rounded rows fit exactly by luck."""
    if not is_exact(candidate):
        return candidate
    scale = max(candidate.noise.scale, ON_LAYER * rounding_of(candidate.data))
    return candidate._replace(noise=candidate.noise._replace(scale=scale))


def _tied_layer(distances: Vector, wanted: int) -> float:
    """The least distance that `wanted` rows share, or 0. A depth camera's steps are of this kind: they grow."""
    distances = np.sort(distances)
    tied = np.flatnonzero(distances[wanted - 1 :] < 1.001 * distances[: max(len(distances) - wanted + 1, 0)])
    return float(distances[tied[0]]) if len(tied) else 0.0


def quantisation_step(candidate: Candidate) -> float:
    """The step to which the rows are rounded, if the candidate's noise is less than that step would give; or 0."""
    data, exact = candidate.data, is_exact(candidate)
    # Only a response is often so coarse that one level of it is a majority.
    if not (may_be_rounded(candidate) or data.spec.replicated):
        return 0.0
    step, distances = min(filter(None, _lattice_steps(data)), default=0.0), np.sqrt(data.squares(candidate.vector))
    counts = data.counts if data.spec.replicated else np.ones(data.length)
    if candidate.noise.sigma < step / 2:
        on, beside = counts[distances <= ON_LAYER * step].sum(), counts[distances <= 1.2 * step].sum()
        if beside - on >= max(2, NEXT_LAYER * on):
            return step
    if not exact:
        return 0.0
    near = distances[~candidate.inliers & (distances < MAX_UNEVEN_STEP * data.frame.extent)]
    return _tied_layer(near, max(4, round(NEXT_LAYER * candidate.size / 2)))
