"""The rotation that best aligns the two rays of many matches (Wahba's problem)."""

import math

import numpy as np

from sigmafree.core.interfaces import Rows
from sigmafree.core.rows import copied
from sigmafree.jit.algebra import Triple, along, cofactors, dot, fill, flat, frame, matrix_at, put, times, unit
from sigmafree.jit.arrays import Indices, Matrix, Vector
from sigmafree.jit.compile import helper, inlined, stage
from sigmafree.jit.lanes import packs, splat, stack_lanes, total, where
from sigmafree.solvers.rays import ray_at

STEPS = 10  # Of Newton's method for the polar factor. With scaling it needs few, however narrow the view.


@inlined
def _norm(M: Triple) -> float:
    return math.sqrt(dot(M[0], M[0]) + dot(M[1], M[1]) + dot(M[2], M[2]))


@inlined
def _towards_rotation(M: Triple) -> Triple:
    """It keeps the singular vectors. Values (a, b, c) give cofactors with (bc, ac, ab), so a rank of 2 is enough."""
    C = cofactors(M)
    own, other = 1.0 / _norm(M), 1.0 / _norm(C)
    return (
        along(times(M[0], own), C[0], other),
        along(times(M[1], own), C[1], other),
        along(times(M[2], own), C[2], other),
    )


@helper
def _correlate(values: Matrix, curved: bool, moments: Vector) -> None:
    """Sum the second rays times the first. It is a call of its own, as a view from `packs` keeps no array alive."""
    lanes, sums = packs(values), stack_lanes(9)
    fill(sums, splat(0.0))
    for j in range(lanes.shape[1]):
        first, second = (
            unit(ray_at(lanes[0, j], lanes[1, j], curved)),
            unit(ray_at(lanes[2, j], lanes[3, j], curved)),
        )
        for a in range(3):
            for b in range(3):
                term = second[a] * first[b]
                sums[3 * a + b] += where(term < math.inf, term, 0.0)
    for k in range(9):
        moments[k] = total(sums[k])


@stage
def aligned(rows: Rows, members: Indices, curved: bool) -> Vector:
    """Of some matches, which fill the first four columns. NaN if their rays are all alike."""
    R = np.empty(9)
    _correlate(copied(rows, members).values, curved, R)
    M = matrix_at(R, 0)
    for _ in range(STEPS):
        M = _towards_rotation(M)
    put(R, 0, flat(frame(M[0], M[1])))
    return R
