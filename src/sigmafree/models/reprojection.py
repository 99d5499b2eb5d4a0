"""The error of 3D points that are moved by R and t, and projected into a camera.

Columns 0 and 1 hold the ray of a pixel, and 2 to 4 its point. With lens distortion, 5 to 7 hold each row's metric.
The vector ends in a radial coefficient and the log of the focal length over its guess. If they are free, so do the
directions; the last of them moves the camera back as it zooms in, which keeps the image nearly as it is.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from sigmafree.core.problem import Problem
from sigmafree.core.spec import Frame, Kernels, ModelSpec
from sigmafree.jit.algebra import along, apply, cross, flat, matrix_at, put, rotated, triple_at
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import inlined, kernel
from sigmafree.jit.lanes import packs, splat, where
from sigmafree.models import sight_lines
from sigmafree.models.epipolar import metric_at
from sigmafree.models.viewing import Eye
from sigmafree.solvers.rays import ACROSS, FIRST_METRIC, ORIGIN, TURNING, zoom_of

RADIAL, LOG_ZOOM, POSE_SIZE = 12, 13, 14
POINT_COLUMNS = np.array([0, 0, 1, 1, 1] + [0] * 12)


@inlined
def _project(model: Vector, zoom: float, constants: Vector, lanes: Any, j: int) -> Any:
    """The rotated point; its image and inverse depth; the metric; and the residual, NaN where the camera is blind."""
    turned = apply(matrix_at(model, 0), (lanes[2, j], lanes[3, j], splat(zoom) if constants[TURNING] else lanes[4, j]))
    inverse = 1.0 / (turned[2] + model[11])
    x, y = (turned[0] + model[9]) * inverse, (turned[1] + model[10]) * inverse
    factor, seen = splat(zoom), inverse > 0.0
    if model[RADIAL]:
        bend = (x * x + y * y) * model[RADIAL]
        factor, seen = factor + factor * bend, seen & (bend > -1 / 3)  # Beyond that the lens folds back.
    dx, dy = x * factor - lanes[0, j], where(seen, y * factor - lanes[1, j], math.nan)
    metric = metric_at(constants, FIRST_METRIC, lanes, 5, j)
    return turned, (x, y, inverse, factor), metric, (metric[0] * dx + metric[1] * dy, metric[2] * dy)


@kernel
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    lanes, out, zoom = packs(rows), packs(squares), zoom_of(model[LOG_ZOOM])
    for j in range(start, stop):
        du, dv = _project(model, zoom, constants, lanes, j)[3]
        out[j] = du * du + dv * dv


@kernel
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    lanes, terms, zoom, last = packs(rows), packs(out), zoom_of(model[LOG_ZOOM]), len(out) - 1
    # Where a zoom moves the point: back with the camera, or, if it is a ray, along the first camera's axis.
    pushed = (model[2] * zoom, model[5] * zoom, model[8] * zoom) if constants[TURNING] else (0.0, 0.0, model[11])
    for j in range(stop - start):
        turned, (x, y, inverse, factor), (a, b, c), residual = _project(model, zoom, constants, lanes, start + j)
        metric = (a, b), (splat(0.0), c)
        for component in range(2):
            mx, my = metric[component]
            outward = mx * x + my * y
            bend = outward * (2.0 * zoom * model[RADIAL])
            gx, gy = (mx * factor + bend * x) * inverse, (my * factor + bend * y) * inverse
            by_point = gx, gy, -gx * x - gy * y
            by_angle = cross(turned, by_point)
            terms[0, component, j] = residual[component]
            for k in range(3):
                terms[1 + k, component, j], terms[4 + k, component, j] = by_angle[k], by_point[k]
            if last > 7:
                terms[7, component, j] = outward * (x * x + y * y) * zoom
            if last > 6:
                terms[last, component, j] = outward * factor + gx * pushed[0] + gy * pushed[1] + by_point[2] * pushed[2]


@kernel
def retract(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    R, t = rotated(matrix_at(model, 0), triple_at(delta, 0)), along(triple_at(model, 9), triple_at(delta, 3), 1.0)
    bend, step = delta[6] if len(delta) > 7 else 0.0, delta[-1] if len(delta) > 6 else 0.0
    put(moved, 0, flat(R) + (t[0], t[1], t[2] * zoom_of(step), model[RADIAL] + bend, model[LOG_ZOOM] + step))


@cache
def along_sight_lines(kernels: Kernels) -> Kernels:
    return kernels._replace(squared_residuals=sight_lines.squared_residuals, jacobian=sight_lines.jacobian)


def seen_by(eye: Eye, pixels: Array, points: Array, spec: ModelSpec, constants: Vector) -> Problem:
    """It completes `constants`."""
    focal = eye.focal
    spec = spec._replace(unit=focal, constants=constants)
    if not eye.distorts:
        rays = eye.chart(pixels, False)
        constants[FIRST_METRIC : FIRST_METRIC + 3] = [entry / focal for entry in eye.pixel_metric(rays, False)]
        return Problem(spec, {0: rays, 2: points})

    @np.errstate(all="ignore")
    def distances(vector: Vector, frame: Frame, table: Array) -> Vector:
        # The kernels take the lens as linear about each pixel, which holds only for small residuals.
        zoom = math.exp(vector[LOG_ZOOM])
        moved = table[2:5].T * (1, 1, zoom if constants[TURNING] else 1) @ vector[:9].reshape(3, 3).T + vector[9:12]
        gaps = eye.gaps(moved * (zoom, zoom, 1), pixels)
        return np.where(np.isnan(gaps + table[0]), np.inf, gaps)

    if eye.wide:
        chart, sights = sight_lines.sight_lines(eye, pixels, focal)
        spec = spec._replace(kernels=along_sight_lines(spec.kernels), columns=ORIGIN, distances=distances)
        return Problem(spec, {0: chart, 2: points, ACROSS: sights.reshape(9, -1).T})
    rays = eye.chart(pixels, False)
    metric = np.column_stack(eye.pixel_metric(rays, False)) / focal
    return Problem(spec._replace(columns=8, distances=distances), {0: rays, 2: points, 5: metric})
