"""Inliers that are coincident, collinear or coplanar where the model needs them spread."""

import math
from typing import TYPE_CHECKING

import numpy as np

from sigmafree.jit.arrays import Array, Indices, Matrix, RandomState, Vector
from sigmafree.jit.compile import helper, stage
from sigmafree.jit.random import below
from sigmafree.models.problem import Flat
from sigmafree.verdict.degeneracy import Degeneracy
from sigmafree.verdict.scramble import LOG_NFA_CUT, log_false_alarms

if TYPE_CHECKING:
    from sigmafree.fitting.run import Run

SHAPES = "coincident", "collinear", "coplanar"
DOMINANT = 0.4  # A significant model's inliers are more than this share real, the rest being there by chance.
TRIALS, WITNESSES = 12, 24
TOLERANCE = 4.0  # In sigmas.
# A curve is flat if straightening it adds less than this to the sum of squares, in variances: 99.9% of chi-squared.
NO_CURVATURE = 14.0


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


def _side(run: "Run", flat: Flat) -> tuple[Matrix, float]:
    first, stop, _ = run.problem.sides[flat.side].tolist()
    return run.rows.values[first:stop], float(run.problem.frame[3, first])


def _undetermined(run: "Run", flat: Flat, which: str) -> Degeneracy:
    side = "" if len(run.problem.sides) == 1 else f" in the {('first', 'second')[flat.side]} set"
    return Degeneracy(f"The {which} are {SHAPES[flat.rank]}{side}, so they do not determine a {run.problem.noun}.")


def flat_inliers(run: "Run") -> Degeneracy | None:
    """Whether the answer's support is a flat and a few rows off it that chance explains."""
    inliers = run.inliers()
    for flat in run.problem.flats:
        columns, radius = _side(run, flat)
        sigma = run.sigma * radius / run.extent
        members = _near_a_flat.run(columns, inliers, flat.rank, TOLERANCE * sigma, run.random)
        if not len(members):
            continue
        with np.errstate(all="ignore"):
            for _ in range(3):
                squares = _squares_from_flat(columns[:, : run.rows.length], members, flat.rank)
                near = inliers[squares[inliers] <= (TOLERANCE * sigma) ** 2]
                members = near if len(near) else members
        if run.problem.radius is not None:
            thin = (squares - run.squares())[members].sum() < NO_CURVATURE * sigma**2
        else:
            thin = (
                squares[members].mean()
                < (1.1 + 4 / math.sqrt(len(members))) * flat.noise_share * (len(columns) - flat.rank) * sigma**2
            )
        if thin and log_false_alarms(run, (squares > (TOLERANCE * sigma) ** 2).nonzero()[0], flat.slack) > LOG_NFA_CUT:
            return _undetermined(run, flat, "inliers")
    return None


def flat_rows(run: "Run") -> Degeneracy | None:
    """Whether a search found nothing because all the rows lie in a flat."""
    for flat in run.problem.flats:
        columns, radius = _side(run, flat)
        with np.errstate(all="ignore"):
            squares = _squares_from_flat(columns[:, : run.rows.length], np.arange(run.rows.length), flat.rank)
        if run.rows.length > flat.rank + 1 and squares.max() < (1e-6 * radius) ** 2:
            return _undetermined(run, flat, "points")
    return None
