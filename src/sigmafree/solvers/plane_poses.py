"""The poses of a calibrated homography, and of an essential matrix."""

import math

import numpy as np

from sigmafree.jit.algebra import (
    Triple,
    along,
    apply,
    cross,
    dot,
    flat,
    matrix_at,
    minus,
    product,
    put,
    times,
    transposed,
    triple_at,
    unit,
)
from sigmafree.jit.arrays import Matrix, Vector
from sigmafree.jit.compile import allocating
from sigmafree.jit.eigen import diagonalise
from sigmafree.solvers.rays import FIRST_LEVEL, SECOND_LEVEL

EDGE_ON, STILL = 0.01, 0.03  # They keep the prior finite for a plane seen edge-on, and for no rotation.
TILT = math.radians(3)  # How far a measured vertical may be off.
POSE_AND_PRIOR = 15


@allocating
def plane_poses(matrix: Vector, ray: Triple, constants: Vector) -> Matrix:
    """The two poses with H ~ R + t n' that put the plane ahead along `ray` (Ma, Soatto, Kosecka and Sastry 2004).

    Each ends in its log prior. Features lie on a plane in proportion to the area that it shows each camera, small
    rotations are more common than large ones, and the verticals agree if the constants have any.
    """
    H, gram, poses = matrix_at(matrix, 0), np.empty(9), np.empty((2, POSE_AND_PRIOR))
    put(gram, 0, flat(product(transposed(H), H)))
    least, level, most = matrix_at(diagonalise(gram.reshape(3, 3)).reshape(9), 0)
    if not 0.0 < gram[0] < gram[8]:
        return poses[:0]
    shrink, first, third = gram[4] ** -0.5, math.sqrt(1.0 - gram[0] / gram[4]), math.sqrt(gram[8] / gram[4] - 1.0)
    H = times(H[0], shrink), times(H[1], shrink), times(H[2], shrink)
    for k in range(2):
        kept = unit(along(times(most, first), least, (1 - 2 * k) * third))
        normal, a, b = cross(level, kept), apply(H, level), apply(H, kept)
        R = product(transposed((a, b, cross(a, b))), (level, kept, normal))
        t, facing = minus(apply(H, normal), apply(R, normal)), dot(normal, ray)
        angle = math.acos(min(max((R[0][0] + R[1][1] + R[2][2] - 1.0) / 2, -1.0), 1.0))
        tilt = minus(apply(R, triple_at(constants, FIRST_LEVEL + 6)), triple_at(constants, SECOND_LEVEL + 6))
        shown = abs(facing * dot(apply(R, normal), apply(H, ray)))
        log_prior = math.log(shown + EDGE_ON) - 0.5 * math.log(angle + STILL) - 0.5 * dot(tilt, tilt) / TILT**2
        put(poses[k], 0, flat(R) + times(unit(t), math.copysign(1.0, facing)) + (0.0, 0.0, log_prior))
    return poses


def essential_poses(fundamental: Vector) -> list[Vector]:
    """The two poses nearest to an oriented fundamental matrix between rays: F, then its epipole.

    Its orientation settles the half turn about the baseline, and leaves the sign of t open.
    """
    U, _, Vt = np.linalg.svd(fundamental[:9].reshape(3, 3))
    t = fundamental[9:12]
    across = np.cross(U[:, :2].T, t).T @ Vt[:2]  # -[t]x E, which is R less its part along t.
    R = across + np.outer(t, Vt[2])
    R = R if np.linalg.det(R) > 0 else 2 * across - R
    return [np.concatenate((R.ravel(), sign * t, (0.0, 0.0))) for sign in (1, -1)]
