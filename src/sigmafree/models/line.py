"""Lines in 2D and 3D. The vector is a point, then the unit direction."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.engine.interfaces import Geometry
from sigmafree.jit.algebra import Triple, along, apply, minus, perpendiculars, put, tilted, triple_at
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import helper, inlined, kernel
from sigmafree.jit.lanes import packs, splat
from sigmafree.models.base import Model, leading_positive
from sigmafree.models.points import PointProblem, point_at
from sigmafree.models.problem import Flat, Problem, geometry_of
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
def measure(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    axes, lanes, out = axes_of(model), packs(rows), packs(squares)
    for j in range(start, stop):
        u, v, _ = about_axis(model, axes, lanes, j)
        out[j] = u * u + v * v


@kernel
def linearise(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    axes, lanes, terms = axes_of(model), packs(rows), packs(out)
    for j in range(stop - start):
        local = about_axis(model, axes, lanes, start + j)
        for c in range(2):
            terms[0, c, j], terms[1 + 2 * c, c, j], terms[2 + 2 * c, c, j] = local[c], splat(-1.0), -local[2]
            terms[3 - 2 * c, c, j] = terms[4 - 2 * c, c, j] = splat(0.0)


@kernel
def step(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    move_axis(model, delta, moved)


class AxisProblem(PointProblem):
    axis = 3

    def decode_axis(self, vector: Vector) -> tuple[Array, Array]:
        """The point nearest the middle of the data, and the direction."""
        point, direction = vector[:3], vector[3:6]
        return self.restored(point - point.dot(direction) * direction), direction[: self.dim] * leading_positive(
            direction
        )

    def encode(self, model: Any) -> Vector:
        direction = self.padded(model.direction) / np.linalg.norm(model.direction)
        point = self.normalised(model.point)
        return np.r_[point, direction]


class LineProblem(AxisProblem):
    noun = "line"
    flats = (Flat(0, 0, 1),)

    def __init__(self, points: ArrayLike) -> None:
        super().__init__(points, (2, 3))

    @cached_property
    def geometry(self) -> Geometry:
        kernels, across = (line_through, measure, linearise, step), self.dim - 1
        return geometry_of(kernels, sample_size=2, size=6, dim=across, dof=2 * across, full=(2, 4))

    def decode(self, vector: Vector) -> "Line":
        return Line(*self.decode_axis(vector))


@dataclass(frozen=True, eq=False)
class Line(Model):
    """The points point + s direction, with a unit direction whose largest entry is positive."""

    point: Array
    direction: Array
    parameters = ("point", "direction")

    @classmethod
    def problem(cls, *arrays: Any, **options: Any) -> Problem:
        return LineProblem(*arrays, **options)
