"""Inliers that are coincident, collinear or coplanar where the model needs them spread."""

import math
from typing import NamedTuple

import numpy as np

from sigmafree.core.spec import AffineDegeneracy, one
from sigmafree.data.working_set import Data
from sigmafree.jit.arrays import Array, Indices, Mask, Matrix, RandomState, Vector
from sigmafree.jit.compile import helper, shared_stage, stage
from sigmafree.jit.random import below
from sigmafree.verdict.candidate import AnyCandidate, Candidate
from sigmafree.verdict.chance import LOG_NFA_CUT, scrambled, significance_among
from sigmafree.verdict.evidence import largest_square
from sigmafree.verdict.resolution import EXACT

SHAPES = "coincident", "collinear", "coplanar"
DOMINANT = 0.4  # A significant model's inliers are more than this share real, the rest being there by chance.
TRIALS, WITNESSES = 12, 24
TOLERANCE = 4.0  # In sigmas.
# A curve is flat if straightening it adds less than this to the sum of squares, in variances: 99.9% of chi-squared.
NO_CURVATURE = 14.0
WAVY = 0.3  # Or less than this for each row: no real wall is quite flat.


class Flat(NamedTuple):
    reason: str
    rows: Mask  # All that lie in it, inliers or not.


@helper
def _beyond(columns: Matrix, row: int, origin: int, basis: Matrix, offset: Vector) -> float:
    """The squared distance of a row from the flat through `origin`; `offset` gets the vector."""
    for c in range(len(columns)):
        offset[c] = columns[c, row] - columns[c, origin]
    for k in range(len(basis)):
        overlap = 0.0
        for c in range(len(columns)):
            overlap += offset[c] * basis[k, c]
        for c in range(len(columns)):
            offset[c] -= overlap * basis[k, c]
    square = 0.0
    for c in range(len(columns)):
        square += offset[c] * offset[c]
    return square


@stage
def _near_a_flat(columns: Matrix, members: Indices, rank: int, tolerance: float, random: RandomState) -> Indices:
    """The members near a flat that holds a dominant share of a few of them; none if no such flat turns up."""
    basis, offset, n = np.empty((rank + 1, len(columns))), np.empty(len(columns)), len(members)
    near, best = np.empty(n, np.int64), 0
    for _ in range(TRIALS if n else 0):
        origin = members[below(random, n)]
        for k in range(rank):
            length = math.sqrt(_beyond(columns, members[below(random, n)], origin, basis[:k], offset))
            for c in range(len(columns)):
                basis[k, c] = offset[c] / length if length else 0.0
        hits, witnesses = 0, min(n, WITNESSES)
        for i in range(witnesses):
            hits += _beyond(columns, members[i * n // witnesses], origin, basis[:rank], offset) <= tolerance**2
        if hits >= DOMINANT * witnesses and hits * n > best * witnesses:
            best = 0
            for i in range(n):
                near[best] = members[i]
                best += _beyond(columns, members[i], origin, basis[:rank], offset) <= tolerance**2
    return near[:best]


def _squares_from_flat(columns: Array, members: Indices, rank: int) -> Vector:
    """Every row's squared distance from the least-squares flat of the members."""
    centred = columns - columns[:, members].mean(1, keepdims=True)
    normals = np.linalg.eigh(centred[:, members] @ centred[:, members].T)[1][:, : len(columns) - rank]
    return np.square(normals.T @ centred).sum(0)


def _side(data: Data, flat: AffineDegeneracy) -> tuple[Matrix, float]:
    first = data.spec.sides[flat.side].first
    return data.rows.values[first : data.spec.sides[flat.side].stop], data.frame.radius.item(first)


def _undetermined(data: Data, flat: AffineDegeneracy, which: str) -> str:
    side = "" if len(data.spec.sides) == 1 else f" in the {('first', 'second')[flat.side]} set"
    return f"The {which} are {SHAPES[flat.rank]}{side}, so they do not determine {one(data.spec.noun)}."


def on_walls(data: Data, rows: Mask) -> Flat:
    walls = "flat faces" if data.spec.is_surface else "straight sides"
    return Flat(f"The inliers lie on {walls}, so they determine no {data.spec.noun}.", rows)


@shared_stage
def near_a_flat(candidate: AnyCandidate, index: int, random: RandomState) -> tuple[Indices, float]:
    """For one of its affine degeneracies: inliers that may lie in such a flat, and the noise on that side."""
    data = candidate.data
    first, stop, _ = data.facts.sides[data.facts.flats[index, 0]]
    sigma, rank = candidate.noise.sigma * data.frame.radius[first] / data.frame.extent, data.facts.flats[index, 1]
    return _near_a_flat(
        data.rows.values[first:stop], candidate.inliers.nonzero()[0], rank, TOLERANCE * sigma, random
    ), sigma


def is_held_by(candidate: Candidate, rows: Indices, freedom: int, random: RandomState) -> bool:
    """Whether more of them fit it than chance explains. A parallel sheet is nearer than chance, but is no fit."""
    band = significance_among(candidate.data, candidate.vector, scrambled(candidate.data, random), rows, freedom)
    return band.log_nfa <= LOG_NFA_CUT and 2 * int(np.count_nonzero(candidate.inliers[rows])) >= band.support


def _rows_in_a_flat(candidate: Candidate, index: int, random: RandomState) -> Mask | None:
    """All the rows in a flat that holds many of its inliers, if they show nothing of the model beyond that flat."""
    members, sigma = near_a_flat(candidate, index, random)
    if not len(members):
        return None
    data, inliers, flat = candidate.data, candidate.members, candidate.data.spec.affine_degeneracies[index]
    columns = _side(data, flat)[0]
    with np.errstate(all="ignore"):
        for _ in range(3):
            squares = _squares_from_flat(columns[:, : data.length], members, flat.rank)
            near = inliers[squares[inliers] <= (TOLERANCE * sigma) ** 2]
            members = near if len(near) else members
    if data.spec.radius is not None:
        if len(inliers) == data.length and squares.max() < (3 * TOLERANCE * sigma) ** 2:
            # With no outliers about, the few rows just off the flat are the ends of an arc.
            members, squares = inliers, _squares_from_flat(columns[:, : data.length], inliers, flat.rank)
        allowed = max(NO_CURVATURE * largest_square(candidate) / candidate.core_cut**2, WAVY * len(members))
        thin = (squares - data.squares(candidate.vector))[members].sum() < allowed * sigma**2
    else:
        noise = flat.noise_share * (len(columns) - flat.rank) * sigma**2
        thin = squares[members].mean() < (1.1 + 4 / math.sqrt(len(members))) * noise
    return squares <= (TOLERANCE * sigma) ** 2 if thin else None


def flat_inliers(candidate: Candidate, random: RandomState) -> Flat | None:
    """The flat, if its support is one and a few rows off it that chance explains."""
    data = candidate.data
    for index, flat in enumerate(data.spec.affine_degeneracies):
        if (rows := _rows_in_a_flat(candidate, index, random)) is None:
            continue
        if not is_held_by(candidate, np.flatnonzero(~rows), flat.freedom, random):
            return Flat(_undetermined(data, flat, "inliers"), rows)
        # A second flat can leave a shape loose still, as two sides of a rectangle do an ellipse.
        if data.spec.spatially_local and (freedom := flat.freedom - flat.rank - 1) > 0:
            second = _rows_in_a_flat(candidate._replace(inliers=candidate.inliers & ~rows), index, random)
            if second is not None and not is_held_by(candidate, np.flatnonzero(~(rows | second)), freedom, random):
                return on_walls(data, rows | second)
    return None


def flat_rows(data: Data) -> str | None:
    """The reason, if a search found nothing because all the rows lie in a flat."""
    for flat in data.spec.affine_degeneracies:
        columns, radius = _side(data, flat)
        with np.errstate(all="ignore"):
            squares = _squares_from_flat(columns[:, : data.length], np.arange(data.length), flat.rank)
        if data.length > flat.rank + 1 and squares.max() < (EXACT * radius) ** 2:
            return _undetermined(data, flat, "points")
    return None
