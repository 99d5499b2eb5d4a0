"""Ellipses in 2D. The vector is the centre, the half-axes with the longer first, then that one's unit direction."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sigmafree.core.problem import Problem
from sigmafree.core.spec import AffineDegeneracy, Frame, Kernels, Limit, Solver
from sigmafree.jit.algebra import copy, put
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import inlined, kernel
from sigmafree.jit.lanes import Lanes, maximum, packs, sqrt, where
from sigmafree.models.base import FLAT_HEADERS, Input, Model
from sigmafree.models.line import Line
from sigmafree.models.points import ROUND_AREA_FACTOR, from_frame, ring, shape_spec, to_frame
from sigmafree.models.revolution import FOLDED
from sigmafree.solvers.batch import LARGEST_MODEL
from sigmafree.solvers.ellipse import ellipse_through

STEPS = 3  # They leave under 1e-6 of a distance, for axes up to 10 to 1, but deep inside.


@inlined
def _unit(x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    inverse = 1.0 / sqrt(x * x + y * y)
    return x * inverse, y * inverse


@inlined
def _nearest(model: Vector, lanes: Any, j: int) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """The signed distance; the cosine and sine of the nearest point's parameter; and the normal there.

    Each step takes the nearest point of the osculating circle, in the first quadrant of the ellipse's own axes.
    """
    a, b, x, y = model[2], model[3], lanes[0, j] - model[0], lanes[1, j] - model[1]
    u, v = model[4] * x + model[5] * y, model[4] * y - model[5] * x
    x, y, focal, over_a, over_b = abs(u), abs(v), a * a - b * b, 1.0 / a, 1.0 / b
    c, s = x * over_a, y * over_b
    c, s = _unit(c, sqrt(maximum(1.0 - c * c, s * s)))
    for _ in range(STEPS):
        cx, cy = focal * over_a * c * c * c, -focal * over_b * s * s * s
        radius, dx, dy = (a * c - cx) * (a * c - cx) + (b * s - cy) * (b * s - cy), x - cx, y - cy
        ratio = sqrt(radius / (dx * dx + dy * dy + 1e-300))
        c, s = _unit(maximum((cx + dx * ratio) * over_a, 0.0), maximum((cy + dy * ratio) * over_b, 1e-100))
    c, s = where(u < 0.0, -c, c), where(v < 0.0, -s, s)
    nu, nv = _unit(b * c, a * s)
    return nu * (u - a * c) + nv * (v - b * s), c, s, nu, nv


@kernel
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    lanes, out = packs(rows), packs(squares)
    for j in range(start, stop):
        distance = _nearest(model, lanes, j)[0]
        out[j] = distance * distance


@kernel
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    """The directions are a shift and a stretch along each axis, and a shear: unlike a turn, it also moves a circle."""
    lanes, terms = packs(rows), packs(out)
    for j in range(stop - start):
        distance, c, s, nu, nv = _nearest(model, lanes, start + j)
        put(terms[:, 0, j], 0, (distance, -nu, -nv, -nu * c, -nv * s, -nu * s - nv * c))


@kernel
def retract(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    a, b, c, s = model[2] + delta[2], model[3] + delta[3], model[4], model[5]
    mean, root = 0.5 * (a + b), math.hypot(0.5 * (a - b), delta[4])
    angle = math.atan2(s, c) + 0.5 * math.atan2(delta[4], 0.5 * (a - b))
    copy(model, moved)
    if root < mean < LARGEST_MODEL:
        x, y = model[0] + c * delta[0] - s * delta[1], model[1] + s * delta[0] + c * delta[1]
        put(moved, 0, (x, y, mean + root, mean - root, math.cos(angle), math.sin(angle)))


def _encode(model: "Ellipse", frame: Frame) -> Vector:
    angle = model.angle + math.pi / 2 * (model.axes[0] < model.axes[1])
    return np.r_[
        to_frame(model.center, frame)[:2], np.sort(model.axes)[::-1] / frame.unit, np.cos(angle), np.sin(angle)
    ]


def _decode(vector: Vector, frame: Frame) -> "Ellipse":
    return Ellipse(from_frame(vector, frame, 2), vector[2:4] * frame.unit, math.atan2(vector[5], vector[4]) % math.pi)


SPEC = shape_spec(
    "ellipse",
    Kernels(Solver(ellipse_through, 5), squared_residuals, jacobian, retract, size=6, dim=1, dof=5),
    _encode,
    _decode,
    2,
    radius=2,
    iterations=30_000,
    area_factor=ROUND_AREA_FACTOR,
    affine_degeneracies=[AffineDegeneracy(0, 1, 3)],
    limits=[Limit(Line.pack(np.empty((0, 2))).spec, lambda v, _: np.array((*v[:2], 0, *v[4:], 0)), FOLDED)],
)


@dataclass(frozen=True, eq=False)
class Ellipse(Model):
    """`axes` are half-lengths, the longer first. That one is turned by `angle` from x towards y: from 0 up to pi."""

    center: Array
    axes: Array
    angle: float
    inputs = (Input("points", (2,), "points"),)
    headers = FLAT_HEADERS
    parameters = ("center", "axes", "angle")

    @classmethod
    def pack(cls, points: Array) -> Problem:
        return Problem(SPEC, {0: points})

    def offsets_from(self, other: Any) -> dict[str, Any]:
        return super().offsets_from(other) | {"angle": np.float64(math.remainder(self.angle - other.angle, math.pi))}

    def outline(self, inliers: Array) -> list[Array]:
        c, s = math.cos(self.angle), math.sin(self.angle)
        return [ring(self.center, 1.0, np.reshape(self.axes, (2, 1)) * ((c, s), (-s, c)))]
