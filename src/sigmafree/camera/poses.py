"""Poses and lists of cameras, as people have them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sigmafree.camera import Camera, as_camera
from sigmafree.checks import ROUNDED, as_real
from sigmafree.jit.algebra import along, cofactors, cross, dot, flat, matrix_at, minus, put, times
from sigmafree.jit.arrays import Array, Matrix
from sigmafree.jit.compile import kernel

ORTHONORMAL_STEPS = 4  # Of Newton's, towards the nearest rotation. Each squares the error, and an SVD takes longer.


def _matrix(pose: Any) -> Array:
    if isinstance(pose, Mapping):
        pose = pose["R"], pose["t"]
    elif hasattr(pose, "R"):  # Ours, or PoseLib's.
        pose = getattr(pose, "scale", 1.0) * pose.R, pose.t
    elif callable(getattr(pose, "matrix", None)):  # pycolmap's.
        pose = pose.matrix()
    matrix = np.column_stack(pose) if len(pose) == 2 else as_real(pose, "a pose")
    homogeneous = matrix.shape == (4, 4) and np.abs(matrix[3, :3]).max() < 1e-6
    return matrix[:3] if homogeneous else matrix


@kernel
def _orthonormalise(rotations: Matrix) -> int:
    """In place, one to a line. Returns the first that is no rotation, even allowing for rounding; or -1."""
    for k, entries in enumerate(rotations):
        given = R = matrix_at(entries, 0)
        for _ in range(ORTHONORMAL_STEPS):
            inverse = cofactors(R)
            factor = 0.5 / dot(R[0], inverse[0])
            R = (
                along(times(R[0], 0.5), inverse[0], factor),
                along(times(R[1], 0.5), inverse[1], factor),
                along(times(R[2], 0.5), inverse[2], factor),
            )
        a, b, c = minus(R[0], given[0]), minus(R[1], given[1]), minus(R[2], given[2])
        if not (dot(a, a) + dot(b, b) + dot(c, c) <= ROUNDED**2 and dot(R[0], cross(R[1], R[2])) > 0.5):
            return k
        put(entries, 0, flat(R))
    return -1


@np.errstate(all="ignore")
def as_poses(poses: Any, name: str) -> tuple[Array, Array]:
    """The (N, 3, 3) rotations and (N, 3) translations of a list of poses."""
    form = f"{name} must be a list of poses, each (R, t), an object with R and t, or a matrix [R | t]"
    form += ", whose fourth row, if any, is 0, 0, 0, 1"
    try:
        stacked = isinstance(poses, np.ndarray) and poses.shape[1:] == (3, 4)
        listed = poses if stacked else [_matrix(pose) for pose in poses] or np.empty((0, 3, 4))
        matrices = as_real(listed, name).astype(float)
    except (LookupError, TypeError, ValueError) as cause:
        raise ValueError(form) from cause
    if matrices.shape[1:] != (3, 4) or not np.isfinite(matrices).all():
        raise ValueError(f"{form}, with finite entries")
    rotations = matrices[:, :, :3].copy()
    if (wrong := _orthonormalise.run(rotations.reshape(-1, 9))) >= 0:
        raise ValueError(f"{name}[{wrong}] has an R that is no rotation matrix")
    return rotations, matrices[:, :, 3].copy()


def as_cameras(cameras: Any, count: int, name: str) -> list[Camera]:
    """From a list of `count` cameras, or from one that stands for all."""
    try:
        listed = not isinstance(cameras, Mapping | str) and (np.ndim(cameras[0]) > 1 or not np.size(cameras[0]) > 1)
    except (LookupError, TypeError, ValueError):
        listed = isinstance(cameras, list | tuple)
    if not listed:
        return [as_camera(cameras, name)] * count
    if len(cameras) != count:
        raise ValueError(f"{name} has {len(cameras)} cameras, but there are {count} poses")
    given, known = list(cameras), {}
    for k, camera in enumerate(given):
        if id(camera) not in known:
            known[id(camera)] = as_camera(camera, f"{name}[{k}]")
    return [known[id(camera)] for camera in given]
