"""The error of a point seen along a line: for wide lenses, rays, rigs, and one point in many views.

Each row has three vectors. A point p, taken from the camera's centre, is off by (across . p, down . p) / (ahead . p).
That is exact for a pinhole, and otherwise takes the lens as linear about the pixel.
"""

import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from sigmafree.camera import Camera
from sigmafree.camera.charts import unit_rays
from sigmafree.camera.poses import as_cameras
from sigmafree.checks import as_rows
from sigmafree.jit.algebra import Triple, along, apply, cross, dot, matrix_at, minus, put, times, transposed, triple_at
from sigmafree.jit.arrays import Array, Indices, Matrix, Tensor, Vector
from sigmafree.jit.compile import inlined, kernel
from sigmafree.jit.lanes import Lanes, packs, splat, where
from sigmafree.models.viewing import DIRECTIONS, Eye
from sigmafree.solvers.rays import ACROSS, AHEAD, DOWN, ORIGIN


@inlined
def columns_at(lanes: Any, first: int, j: int) -> Triple:
    return lanes[first, j], lanes[first + 1, j], lanes[first + 2, j]


@inlined
def sight_at(lanes: Any, j: int) -> Triple:
    return columns_at(lanes, ACROSS, j), columns_at(lanes, DOWN, j), columns_at(lanes, AHEAD, j)


@inlined
def sighted(sight: Triple, point: Triple) -> tuple[tuple[Lanes, Lanes], tuple[Triple, Triple]]:
    """The residual, NaN behind the camera; and each component's gradient by the point."""
    depth = dot(sight[2], point)
    inverse = where(depth > 0.0, 1.0 / depth, math.nan)
    x, y = dot(sight[0], point) * inverse, dot(sight[1], point) * inverse
    return (x, y), (times(along(sight[0], sight[2], -x), inverse), times(along(sight[1], sight[2], -y), inverse))


@inlined
def _moved(model: Vector, lanes: Any, j: int) -> tuple[Triple, Triple]:
    """The point turned; and moved, and taken from its camera's centre."""
    turned = apply(matrix_at(model, 0), columns_at(lanes, 2, j))
    point = along(turned, triple_at(model, 9), splat(1.0))
    if len(lanes) > ORIGIN:
        point = minus(point, columns_at(lanes, ORIGIN, j))
    return turned, point


@kernel
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    lanes, out = packs(rows), packs(squares)
    for j in range(start, stop):
        x, y = sighted(sight_at(lanes, j), _moved(model, lanes, j)[1])[0]
        out[j] = x * x + y * y


@kernel
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    lanes, terms = packs(rows), packs(out)
    for j in range(stop - start):
        turned, point = _moved(model, lanes, start + j)
        residual, gradients = sighted(sight_at(lanes, start + j), point)
        for c in range(2):
            terms[0, c, j], by_angle = residual[c], cross(turned, gradients[c])
            for k in range(3):
                terms[1 + k, c, j], terms[4 + k, c, j] = by_angle[k], gradients[c][k]


@np.errstate(all="ignore")
def sight_lines(eye: Eye, pixels: Array, unit: float) -> tuple[Array, Array]:
    """The pixels on the eye's chart, and their three vectors as (3, 3, N), for residuals in `unit` pixels."""
    chart = eye.chart(pixels, eye.wide)
    (x, y), sights = chart.T, np.zeros((3, 3, len(chart)))
    across, down, ahead = sights
    if eye.wide:
        stretch, normal = 1 + 0.25 * (x * x + y * y), np.array((x / 2, y / 2, np.ones(len(x))))
        across[:], down[:], ahead[:] = -x * normal, -y * normal, unit_rays(chart, True).T
        across[0] += stretch
        down[1] += stretch
    else:
        across[0], across[2], down[1], down[2], ahead[2] = 1.0, -x, 1.0, -y, 1.0
    a, b, c = eye.pixel_metric(chart, eye.wide)
    across *= a / unit
    across += b / unit * down
    down *= c / unit
    return chart, sights


class Views(NamedTuple):
    """Cameras, or None for rays, and their poses."""

    cameras: list[Camera] | list[None]
    rotations: Array
    translations: Array
    unit: float  # Their mean focal length.


def views_of(x: Any, cameras: Any, rotations: Array, translations: Array) -> tuple[Array, Views]:
    """The checked pixels or rays, and their views."""
    x, count = as_rows(x, "x", (2, 3) if cameras is None else (2,)), len(rotations)
    cameras = [None] * count if x.shape[1] == 3 else as_cameras(cameras, count, "cameras")
    focals = sum(views * (camera or DIRECTIONS).focal for camera, views in Counter(cameras).items())
    return x, Views(cameras, rotations, translations, focals / max(count, 1) or 1.0)


@kernel
def _to_common_frame(own: Tensor, rows: Indices, index: Indices, R: Matrix, t: Matrix, lines: Matrix) -> None:
    """Fill in the `rows` of `lines`: their three vectors, which are `own` in their views, and their origins."""
    for k, row in enumerate(rows):
        back = transposed(matrix_at(R[index[row]], 0))
        for axis in range(3):
            put(lines[row], 3 * axis, apply(back, (own[axis, 0, k], own[axis, 1, k], own[axis, 2, k])))
        put(lines[row], 9, times(apply(back, triple_at(t[index[row]], 0)), -1.0))


def sight_table(x: Array, index: Indices, views: Views) -> tuple[Array, Array, Array]:
    """For pixels in the views that `index` names: their charts, and sight lines and origins in the common frame."""
    chart, lines = np.empty((len(x), 2)), np.empty((len(x), 12))
    names = {camera: name for name, camera in enumerate(dict.fromkeys(views.cameras))}  # Views often share a camera.
    lenses = np.fromiter(map(names.get, views.cameras), np.int64)[index]
    for camera, name in names.items():
        rows = (lenses == name).nonzero()[0]
        chart[rows], own = sight_lines(camera or DIRECTIONS, x.take(rows, 0), views.unit)
        _to_common_frame.run(own, rows, index, views.rotations.reshape(-1, 9), views.translations, lines)
    return chart, lines[:, :9], lines[:, 9:]
