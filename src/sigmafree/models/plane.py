"""Planes. The vector is the unit normal, then the offset."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.engine.interfaces import Geometry
from sigmafree.jit.algebra import dot, perpendiculars, put, tilted, triple_at
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import kernel
from sigmafree.jit.lanes import packs, splat
from sigmafree.models.base import Model, leading_positive
from sigmafree.models.points import PointProblem, point_at
from sigmafree.models.problem import Flat, Problem, geometry_of
from sigmafree.solvers.shapes import plane_through


@kernel
def measure(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    normal, offset, lanes, out = triple_at(model, 0), model[3], packs(rows), packs(squares)
    for j in range(start, stop):
        height = dot(normal, point_at(lanes, j)) + offset
        out[j] = height * height


@kernel
def linearise(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    normal, lanes, terms = triple_at(model, 0), packs(rows), packs(out)
    a, b = perpendiculars(normal)
    for j in range(stop - start):
        point = point_at(lanes, start + j)
        terms[0, 0, j] = dot(normal, point) + model[3]
        terms[1, 0, j], terms[2, 0, j], terms[3, 0, j] = dot(a, point), dot(b, point), splat(1.0)


@kernel
def step(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    put(moved, 0, tilted(triple_at(model, 0), delta[0], delta[1]))
    moved[3] = model[3] + delta[2]


class PlaneProblem(PointProblem):
    noun = "plane"
    flats = (Flat(0, 1, 1),)
    axis = 0

    def __init__(self, points: ArrayLike) -> None:
        super().__init__(points, (3,))

    @cached_property
    def geometry(self) -> Geometry:
        return geometry_of((plane_through, measure, linearise, step), sample_size=3, size=4, dim=1, dof=3)

    def decode(self, vector: Vector) -> "Plane":
        vector = vector * leading_positive(vector[:3])
        return Plane(vector[:3], float(vector[3] * self.unit - vector[:3].dot(self.frame[0])))

    def encode(self, model: "Plane") -> Vector:
        offset = (model.offset + np.dot(model.normal, self.frame[0])) / self.unit
        return np.r_[model.normal, offset] / np.linalg.norm(model.normal)


@dataclass(frozen=True, eq=False)
class Plane(Model):
    """normal . x + offset = 0, with a unit normal whose largest entry is positive."""

    normal: Array
    offset: float
    parameters = ("normal", "offset")

    @classmethod
    def problem(cls, *arrays: Any, **options: Any) -> Problem:
        return PlaneProblem(*arrays, **options)
