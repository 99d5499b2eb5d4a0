"""Whether matches leave a plane as depth makes them, or only as noise and lenses do."""

import math
from typing import NamedTuple

import numpy as np

from sigmafree.camera.charts import chart_of, ray_of
from sigmafree.core.rows import subset
from sigmafree.data.neighbours import FEW, neighbour_graph
from sigmafree.data.working_set import Data
from sigmafree.jit.arrays import Array, Indices, Vector
from sigmafree.jit.compile import stage
from sigmafree.jit.lanes import WIDTH
from sigmafree.jit.sorting import select
from sigmafree.solvers.rays import CURVED
from sigmafree.verdict.candidate import Candidate, FlatCandidate
from sigmafree.verdict.chance import LOG_NFA_CUT, MIN_SCRAMBLED, significance_among
from sigmafree.verdict.evidence import largest_square
from sigmafree.verdict.noise import noise_of
from sigmafree.verdict.resolution import rounding_of

# Noise is up to four times as wide one way as the other, and epipolar lines will lie along that way.
LOPSIDED = 5.2
# But no noise reaches this far, in radii of the data. There it is enough to be well beyond noise that is round.
BEYOND_NOISE, ROUND = 0.1, 2.5
LENS_ERROR = 1 / 300  # In radii of the data: about what a usual lens leaves of its distortion.
SHARED = 0.1  # Of the inliers. With the last, it best told real pairs with depth from those without.
PARALLAX_LOG_NFA = -0.9  # More lenient than for a model: a scene that is only nearly flat should not be refused.
# Mismatches along a facade have a quarter of an inlier's prior, and are up to 0.3 of the rows off its plane.
TRUE_MATCHES = 0.42
ALIGNED_SHARE, MAX_ALIGNED = 0.025, 12  # Of the inliers, and in all: so few can be mismatches, whatever their priors.
CLEAR = 6.0  # Sigmas. A transfer error holds the noise of both images, and passes it once in 10,000.
GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))  # Its multiples cover the circle evenly.
ROUNDED = 5.0  # Steps. The coarsest level of a pyramid errs by as much, and all its errors may lie one way.


class Plane(NamedTuple):
    H: Array
    squares: Vector  # Every working row's squared transfer error.
    noise: float  # What the epipolar residuals lead one to expect of it.


def is_curved(data: Data) -> bool:
    return bool(data.geometry.constants[CURVED])


@np.errstate(all="ignore")
def _feet(data: Data, plane: Plane, values: Array) -> Array:
    """Where the plane puts the matches in the second image, as complex numbers."""
    if is_curved(data):
        u, v, w = plane.H @ ray_of(values[0], values[1], True)
        return chart_of(u, v, w, True) @ (1, 1j)
    u, v, w = plane.H[:, :2] @ values[:2] + plane.H[:, 2:]
    return (u + 1j * v) / w


@stage
def is_deep(candidate: FlatCandidate, transfers: Vector, noise: float) -> bool:
    """Whether a quarter of the inliers lie further along their epipolar lines than lopsided noise would put them.
    `transfers` and `noise` are a plane's."""
    members, masses = candidate.inliers.nonzero()[0], candidate.data.masses
    squares = np.empty(len(members))
    for k, i in enumerate(members):
        squares[k] = candidate.squares[i]
    across = max(2 * select(squares, len(members) * 3 // 4), noise**2) * (1 + 4 / candidate.noise.freedom) ** 2
    limit = min(LOPSIDED**2 * across, max(ROUND**2 * across, (BEYOND_NOISE * candidate.data.frame.extent) ** 2))
    count = beyond = total = 0.0
    for i in members:
        is_beyond = transfers[i] * candidate.rows.precisions[i] > limit
        count, beyond, total = count + is_beyond, beyond + is_beyond * masses[i], total + masses[i]
    return count > 2 and beyond > total / 4


def _is_shared(candidate: Candidate, plane: Plane, members: Indices) -> bool:
    """Whether many leave the plane as their neighbours do, and by more than a lens would explain."""
    least = max(LENS_ERROR * candidate.data.frame.extent, 2 * plane.noise)
    if np.mean(plane.squares[members] > least**2) < SHARED:
        return False
    inliers = candidate.data.subset(members)
    values, graph = inliers.rows.values[:, : len(members)], neighbour_graph(inliers, np.arange(2), 0, FEW, 1.0)
    offsets = values[2] + 1j * values[3] - _feet(inliers, plane, values)
    with np.errstate(all="ignore"):
        followed = np.median((offsets[graph] / offsets[:, None]).real, axis=1) > 0.5
    return bool(np.count_nonzero(followed & (np.abs(offsets) > least)) >= max(SHARED * len(members), FEW))


@np.errstate(all="ignore")
def _turned(data: Data, values: Array, plane: Plane, angles: Array | float) -> Array:
    """Matches that leave the plane by as much as these, in other directions."""
    foot = _feet(data, plane, values)
    moved = foot + (values[2] + 1j * values[3] - foot) * np.exp(1j * angles)
    return np.vstack((values[:2], moved.real, moved.imag, values[4:]))


def _are_true_matches(candidate: Candidate, off: Indices, squares: Vector) -> bool:
    """Windows and bricks are mismatched along their rows, which looks like depth. But such matches disagree with their
    neighbours, and are a small part of all the mismatches."""
    on, around = (off[squares < (sigmas * candidate.noise.sigma) ** 2] for sigmas in (2.5, 10))
    belief = candidate.data.masses[on].sum() * candidate.size / max(len(on) * candidate.support, 1e-300)
    if np.count_nonzero(squares < largest_square(candidate)) < 3:
        return False
    share = len(on) / len(off)
    if share <= 0.5 and len(on) < min(ALIGNED_SHARE * candidate.size, MAX_ALIGNED):
        return False
    return bool((belief + share) * len(on) > TRUE_MATCHES * len(around))


def has_points_off(candidate: Candidate, plane: Plane, vector: Vector) -> bool:
    """Whether the rows beyond the plane's own noise leave it along their epipolar lines more than in other ways."""
    data = candidate.data
    cut = max(
        noise_of(plane.squares, 2, 8, plane.noise, data.frame.resolution).cut,
        4 * plane.noise,
        4 * LENS_ERROR * data.frame.extent,
    )
    for margin in (cut, 4 * cut):
        off = (plane.squares > margin**2).nonzero()[0]
        if len(off) < 3:
            break
        count = -(-max(len(off), MIN_SCRAMBLED) // WIDTH) * WIDTH
        anyhow = _turned(
            data, data.rows.values.take(np.resize(off, count), axis=1), plane, GOLDEN_ANGLE * np.arange(1, count + 1)
        )
        band = significance_among(data, vector, anyhow, off, 2)
        # Any two rows give an epipole, and a third of a few often lines up with it.
        if band.log_nfa < (PARALLAX_LOG_NFA if band.support > 3 else LOG_NFA_CUT):
            # Whole pixels line up as well one way as at a right angle to it.
            across = _turned(data, subset(data.rows, off).values, plane, math.pi / 2)
            if (
                significance_among(data, vector, across, off, 2).log_nfa < 0
                and _are_true_matches(candidate, off, data.squares(vector)[off])
                and margin > ROUNDED * rounding_of(data)
            ):
                return True
    return False


def has_parallax(candidate: Candidate, plane: Plane) -> bool:
    members = candidate.members
    if len(members) < 4:
        return False
    return (
        is_deep.run(candidate.flat, plane.squares, plane.noise)
        or has_points_off(candidate, plane, candidate.vector)
        or _is_shared(candidate, plane, members)
    )


def share_left_out(candidate: Candidate, squares: Vector, least: float) -> float:
    """Of its inliers, by their priors: those that a simpler model misses by more than noise and `least` radii."""
    data = candidate.data
    missed = ~(squares < max(CLEAR * candidate.noise.sigma, least * data.frame.extent) ** 2)
    return candidate.mass_of(candidate.inliers & missed) / max(candidate.support, 1e-300)


def has_depth(candidate: Candidate, plane: Plane, share: float, least: float) -> bool:
    """As `has_parallax`, but a smooth departure from the plane must reach `least` radii in a `share` of inliers."""
    return candidate.size >= 4 and (
        share_left_out(candidate, plane.squares, least) >= share
        or is_deep.run(candidate.flat, plane.squares, plane.noise)
        or has_points_off(candidate, plane, candidate.vector)
    )
