"""One usual camera that may have taken both views, as a vector in the rows' frame: its principal point in each image,
and its focal length."""

import math

import numpy as np

from sigmafree.core.interfaces import Rows
from sigmafree.core.spec import Frame
from sigmafree.jit.algebra import (
    Triple,
    apply,
    cofactors,
    crossed,
    dot,
    flat,
    matrix_at,
    product,
    put,
    times,
    transposed,
    triple_at,
    unit,
)
from sigmafree.jit.arrays import Vector
from sigmafree.jit.compile import helper, kernel, stage

FOCAL = 4
SQUARED_ZOOMS = np.exp(np.linspace(-3.0, 3.0, 101))  # The guess may be 4.5 times off either way.


@stage
def usual_camera(frame: Frame, rows: Rows) -> Vector:
    """It looks at the middle of the box around both images' points, from as far as that is wide."""
    camera = np.zeros(FOCAL + 1)
    for axis in range(2):
        low, high = math.inf, -math.inf
        for column in (axis, axis + 2):
            origin = frame.shift[column] / frame.scale[column]
            for value in rows.values[column, : rows.length]:
                low, high = min(low, value + origin), max(high, value + origin)
        for column in (axis, axis + 2):
            camera[column] = (low + high) / 2 - frame.shift[column] / frame.scale[column]
        camera[FOCAL] = max(camera[FOCAL], high - low)
    return camera


@helper
def _matrix(camera: Vector, view: int, log_zoom: float) -> Triple:
    focal = camera[FOCAL] * math.exp(log_zoom)
    return (focal, 0.0, camera[2 * view]), (0.0, focal, camera[2 * view + 1]), (0.0, 0.0, 1.0)


@helper
def _block_squares(M: Triple) -> Triple:
    """Summed over the upper left block, its border, and the corner."""
    (a, b, c), (d, e, f), (g, h, corner) = M
    return a * a + b * b + d * d + e * e, c * c + f * f + g * g + h * h, corner * corner


@kernel
def imbalance(camera: Vector, fundamental: Vector) -> float:
    """Of the two singular values of its essential matrix, at the best focal length: 0 for a true one, and up to 1."""
    E = product(transposed(_matrix(camera, 1, 0.0)), product(matrix_at(fundamental, 0), _matrix(camera, 0, 0.0)))
    own, minors, balance = _block_squares(E), _block_squares(cofactors(E)), 0.0
    for z in SQUARED_ZOOMS:
        balance = max(balance, 4 * dot(minors, (z * z, z, 1.0)) / dot(own, (1.0, z, z * z)) ** 2)
    return math.sqrt(max(1 - balance, 0.0))


@stage
def as_fundamental(camera: Vector, pose: Vector) -> Vector:
    """From a relative pose whose last entry is the log of its zoom."""
    first, second = _matrix(camera, 0, pose[12]), _matrix(camera, 1, pose[12])
    epipole = apply(second, triple_at(pose, 9))
    a, b, c = crossed(epipole, product(second, product(matrix_at(pose, 0), transposed(cofactors(first)))))
    size, vector = math.sqrt(dot(a, a) + dot(b, b) + dot(c, c)), np.empty(12)
    put(vector, 0, flat((times(a, 1 / size), times(b, 1 / size), times(c, 1 / size))) + unit(epipole))
    return vector
