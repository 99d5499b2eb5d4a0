"""Whether matches leave a plane as depth makes them, or only as noise and lenses do."""

import math
from typing import NamedTuple

import numpy as np

from sigmafree.data.neighbours import FEW, neighbour_graph
from sigmafree.jit.arrays import Array, Indices, Vector
from sigmafree.jit.lanes import WIDTH
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.chance import significance
from sigmafree.verdict.noise import noise_of

# Noise is up to four times as wide one way as the other, and epipolar lines will lie along that way.
LOPSIDED = 6.0
LENS_ERROR = 1 / 300  # In radii of the data: about what a usual lens leaves of its distortion.
SHARED = 0.1  # Of the inliers. With the last, it best told real pairs with depth from those without.
PARALLAX_LOG_NFA = -0.9  # More lenient than for a model: a scene that is only nearly flat should not be refused.
GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))  # Its multiples cover the circle evenly.


class Plane(NamedTuple):
    H: Array
    squares: Vector  # Every working row's squared transfer error.
    noise: float  # What the epipolar residuals lead one to expect of it.


@np.errstate(all="ignore")
def _feet(plane: Plane, values: Array) -> Array:
    """Where the plane puts the matches in the second image, as complex numbers."""
    u, v, w = plane.H[:, :2] @ values[:2] + plane.H[:, 2:]
    return (u + 1j * v) / w


def _is_large(candidate: Candidate, plane: Plane, members: Indices) -> bool:
    """Whether a quarter of the inliers lie further along their epipolar lines than lopsided noise would put them."""
    rank, freedom = min(len(members) * 3 // 4, len(members) - 3), candidate.noise.freedom
    along = np.partition(plane.squares[members] * candidate.rows.precisions[members], rank)[rank]
    across = max(2 * np.partition(candidate.squares[members], rank)[rank], plane.noise**2)
    return bool(along > (LOPSIDED * (1 + 4 / freedom)) ** 2 * across)


def _is_shared(candidate: Candidate, plane: Plane, members: Indices) -> bool:
    """Whether many leave the plane as their neighbours do, and by more than a lens would explain."""
    least = max(LENS_ERROR * candidate.data.frame.extent, 2 * plane.noise)
    if np.mean(plane.squares[members] > least**2) < SHARED:
        return False
    inliers = candidate.data.subset(members)
    values, graph = inliers.rows.values[:, : len(members)], neighbour_graph(inliers, np.arange(2), 0, FEW, 1.0)
    offsets = values[2] + 1j * values[3] - _feet(plane, values)
    with np.errstate(all="ignore"):
        followed = np.median((offsets[graph] / offsets[:, None]).real, axis=1) > 0.5
    return bool(np.count_nonzero(followed & (np.abs(offsets) > least)) >= max(SHARED * len(members), FEW))


def has_points_off(candidate: Candidate, plane: Plane, vector: Vector) -> bool:
    """Whether the rows beyond the plane's own noise leave it along their epipolar lines more than in other ways."""
    data = candidate.data
    cut = max(noise_of(plane.squares, 2, 8, plane.noise, data.frame.resolution).cut, 4 * plane.noise)
    for margin in (cut, 4 * cut):
        off = (plane.squares > margin**2).nonzero()[0]
        if len(off) < 3:
            break
        count = -(-max(len(off), 256) // WIDTH) * WIDTH
        turned = data.rows.values.take(np.resize(off, count), axis=1)
        foot = _feet(plane, turned)
        with np.errstate(all="ignore"):
            moved = foot + (turned[2] + 1j * turned[3] - foot) * np.exp(1j * GOLDEN_ANGLE * np.arange(1, count + 1))
        turned[2], turned[3] = moved.real, moved.imag
        if significance(data, vector, turned, off, 2).log_nfa < PARALLAX_LOG_NFA:
            return True
    return False


def has_parallax(candidate: Candidate, plane: Plane) -> bool:
    members = candidate.members
    if len(members) < 4:
        return False
    return (
        _is_large(candidate, plane, members)
        or has_points_off(candidate, plane, candidate.vector)
        or _is_shared(candidate, plane, members)
    )
