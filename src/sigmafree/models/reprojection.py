"""The error of 3D points that are moved by R and t, and projected into a camera.

Columns 0 and 1 hold the ray of a pixel, and 2 to 4 its point. With lens distortion, 5 to 7 hold each row's metric.
"""

import math
from typing import Any

import numpy as np

from sigmafree.camera import Camera
from sigmafree.core.problem import Problem
from sigmafree.core.spec import Frame, ModelSpec
from sigmafree.jit.algebra import Triple, along, apply, cross, flat, matrix_at, put, rotated, times, triple_at
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import inlined, kernel
from sigmafree.jit.lanes import packs, splat, where
from sigmafree.models.epipolar import metric_at

POINT_COLUMNS = np.array([0, 0, 1, 1, 1, 0, 0, 0])


@inlined
def _project(model: Vector, constants: Vector, lanes: Any, j: int) -> tuple[Triple, Triple, Triple, Triple]:
    """The rotated point; its image and inverse depth; the metric; and the residual, NaN behind the camera."""
    turned = apply(matrix_at(model, 0), (lanes[2, j], lanes[3, j], lanes[4, j]))
    inverse = 1.0 / (turned[2] + model[11])
    x, y = (turned[0] + model[9]) * inverse, (turned[1] + model[10]) * inverse
    dx, dy = x - lanes[0, j], where(inverse > 0.0, y - lanes[1, j], math.nan)
    metric = metric_at(constants, 0, lanes, 5, j)
    return turned, (x, y, inverse), metric, (metric[0] * dx + metric[1] * dy, metric[2] * dy, splat(0.0))


@kernel
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    lanes, out = packs(rows), packs(squares)
    for j in range(start, stop):
        du, dv, _ = _project(model, constants, lanes, j)[3]
        out[j] = du * du + dv * dv


@kernel
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    lanes, terms = packs(rows), packs(out)
    for j in range(stop - start):
        turned, (x, y, inverse), (a, b, c), residual = _project(model, constants, lanes, start + j)
        gradients = (a, b, -a * x - b * y), (splat(0.0), c, -c * y)
        for component in range(2):
            by_point = times(gradients[component], inverse)
            by_angle = cross(turned, by_point)
            terms[0, component, j] = residual[component]
            for k in range(3):
                terms[1 + k, component, j], terms[4 + k, component, j] = by_angle[k], by_point[k]


@kernel
def retract(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    R, t = rotated(matrix_at(model, 0), triple_at(delta, 0)), along(triple_at(model, 9), triple_at(delta, 3), 1.0)
    put(moved, 0, flat(R) + t)


def seen_by(camera: Camera, pixels: Array, points: Array, spec: ModelSpec, decode: Any) -> Problem:
    rays, focal = camera.normalise(pixels), float(camera.K[0, 0])
    metric = [entry / focal for entry in camera.pixel_metric(rays)]
    if not camera.distorts:
        constants = np.array(metric)
        return Problem(
            spec._replace(decode=decode, unit=focal, constants=lambda frame: constants), {0: rays, 2: points}
        )

    @np.errstate(all="ignore")
    def distances(vector: Vector, frame: Frame, table: Array) -> Vector:
        # The kernels take the lens as linear about each pixel, which holds only for small residuals.
        gaps = np.hypot(*(camera.project(table[2:5].T @ vector[:9].reshape(3, 3).T + vector[9:]) - pixels).T)
        return np.where(np.isnan(gaps), np.inf, gaps)

    spec = spec._replace(decode=decode, unit=focal, columns=8, distances=distances)
    return Problem(spec, {0: rays, 2: points, 5: np.column_stack(metric)})
