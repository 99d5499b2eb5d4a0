"""The poses of a calibrated homography, and of an essential matrix."""

import math

import numpy as np

from sigmafree.jit.arrays import Array, Vector

EDGE_ON, STILL = 0.01, 0.03  # They keep the prior finite for a plane seen edge-on, and for no rotation.


def plane_poses(H: Array, ray: Array) -> list[tuple[Vector, float]]:
    """The two poses with H ~ R + t n' that put the plane ahead along `ray` (Ma, Soatto, Kosecka and Sastry 2004).

    Each comes with its log prior. Features lie on a plane in proportion to the area that it shows each camera, and
    small rotations are more common than large ones.
    """
    _, (large, middle, small), (v1, v2, v3) = np.linalg.svd(H)
    if not 0 < small < large:
        return []
    H, first, third = H / middle, math.sqrt(1 - (small / middle) ** 2), math.sqrt((large / middle) ** 2 - 1)
    length, poses = math.hypot(first, third), []
    for sign in (1, -1):
        kept, normal = (first * v1 + sign * third * v3) / length, (first * v3 - sign * third * v1) / length
        before = np.array((v2, kept, normal))
        (a0, a1, a2), (b0, b1, b2) = (before[:2] @ H.T).tolist()
        after = np.array(((a0, a1, a2), (b0, b1, b2), (a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0)))
        after[2] *= np.linalg.det(before)
        R = after.T @ before
        t, facing = (H - R) @ normal, normal @ ray
        angle = math.acos(min(max((R.trace() - 1) / 2, -1), 1))
        log_prior = math.log(abs(facing * (R @ normal) @ (H @ ray)) + EDGE_ON) - 0.5 * math.log(angle + STILL)
        poses.append(
            (np.concatenate((R.ravel(), t * math.copysign(1 / math.hypot(*t), facing), (0.0, 0.0))), log_prior)
        )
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
