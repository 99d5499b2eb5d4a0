"""Lines in 2D and 3D. The vector is a point, then the unit direction."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from sigmafree.core.problem import Problem
from sigmafree.core.spec import AffineDegeneracy, Frame, Kernels, ModelSpec, Solver
from sigmafree.jit.algebra import Triple, along, apply, minus, perpendiculars, put, tilted, triple_at
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import helper, inlined, kernel
from sigmafree.jit.lanes import packs, splat
from sigmafree.models.base import FLAT_HEADERS, SOLID_HEADERS, Input, Model, leading_positive
from sigmafree.models.extent import Extent, along_axis
from sigmafree.models.points import from_frame, in_three, point_at, shape_spec, to_frame
from sigmafree.solvers.shapes import line_through


@helper
def axes_of(model: Vector) -> Triple:
    """Two directions across the line, and the one along it."""
    direction = triple_at(model, 3)
    return perpendiculars(direction) + (direction,)


@inlined
def about_axis(model: Vector, axes: Triple, lanes: Any, j: int) -> Triple:
    return apply(axes, minus(point_at(lanes, j), triple_at(model, 0)))


@helper
def move_axis(model: Vector, delta: Vector, moved: Vector) -> None:
    """The directions are a shift and a tilt along the first perpendicular, then along the second."""
    a, b, direction = axes_of(model)
    put(moved, 0, along(along(triple_at(model, 0), a, delta[0]), b, delta[2]))
    put(moved, 3, tilted(direction, delta[1], delta[3]))


@kernel
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    axes, lanes, out = axes_of(model), packs(rows), packs(squares)
    for j in range(start, stop):
        u, v, _ = about_axis(model, axes, lanes, j)
        out[j] = u * u + v * v


@kernel
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    axes, lanes, terms = axes_of(model), packs(rows), packs(out)
    for j in range(stop - start):
        local = about_axis(model, axes, lanes, start + j)
        for c in range(2):
            terms[0, c, j], terms[1 + 2 * c, c, j], terms[2 + 2 * c, c, j] = local[c], splat(-1.0), -local[2]
            terms[3 - 2 * c, c, j] = terms[4 - 2 * c, c, j] = splat(0.0)


@kernel
def retract(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    move_axis(model, delta, moved)


def encode_axis(model: Any, frame: Frame) -> Vector:
    return np.r_[to_frame(model.point, frame), in_three(model.direction) / np.linalg.norm(model.direction)]


def decode_axis(vector: Vector, frame: Frame, dim: int) -> tuple[Array, Array]:
    """The point nearest the middle of the data, and the direction."""
    point, direction = vector[:3], vector[3:6]
    nearest = from_frame(point - point.dot(direction) * direction, frame, dim)
    return nearest, direction[:dim] * leading_positive(direction)


def ends_of(point: Array, direction: Array, inliers: Array) -> Any:
    return along_axis(point, direction, inliers).ends


@cache
def _spec(dim: int) -> ModelSpec:
    def decode(vector: Vector, frame: Frame) -> Line:
        return Line(*decode_axis(vector, frame, dim))

    kernels = Kernels(Solver(line_through, 2), squared_residuals, jacobian, retract, 6, dim - 1, 2 * dim - 2, (2, 4))
    return shape_spec(
        "line", kernels, encode_axis, decode, dim, axis=3, affine_degeneracies=[AffineDegeneracy(0, 0, dim - 1)]
    )


@dataclass(frozen=True, eq=False)
class Line(Model):
    """The points point + s direction, with a unit direction whose largest entry is positive."""

    point: Array
    direction: Array
    inputs = (Input("points", (2, 3), "points"),)
    headers = SOLID_HEADERS + FLAT_HEADERS
    parameters = ("point", "direction")

    @classmethod
    def pack(cls, points: Array) -> Problem:
        return Problem(_spec(points.shape[1]), {0: points})

    def extent(self, inliers: Array) -> Extent:
        return along_axis(self.point, self.direction, inliers)

    def outline(self, inliers: Array) -> list[Array]:
        return [ends_of(self.point, self.direction, inliers)]
