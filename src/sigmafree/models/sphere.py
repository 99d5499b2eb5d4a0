"""Spheres and circles. The vector is the centre, then the radius."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.engine.interfaces import Geometry
from sigmafree.jit.algebra import dot, minus, triple_at
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import kernel
from sigmafree.jit.lanes import packs, splat, sqrt
from sigmafree.models.base import Model
from sigmafree.models.points import ROUND_FOLDS, PointProblem, point_at
from sigmafree.models.problem import Flat, Problem, geometry_of
from sigmafree.solvers.batch import LARGEST_MODEL
from sigmafree.solvers.shapes import sphere_through


@kernel
def measure(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    centre, radius, lanes, out = triple_at(model, 0), model[3], packs(rows), packs(squares)
    for j in range(start, stop):
        spoke = minus(point_at(lanes, j), centre)
        height = sqrt(dot(spoke, spoke)) - radius
        out[j] = height * height


@kernel
def linearise(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    centre, lanes, terms = triple_at(model, 0), packs(rows), packs(out)
    for j in range(stop - start):
        spoke = minus(point_at(lanes, start + j), centre)
        distance = sqrt(dot(spoke, spoke) + 1e-300)
        terms[0, 0, j], terms[4, 0, j] = distance - model[3], splat(-1.0)
        for k in range(3):
            terms[1 + k, 0, j] = -spoke[k] / distance


@kernel
def step(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    bounded = abs(model[3] + delta[3]) < LARGEST_MODEL
    for k in range(4):
        moved[k] = model[k] + (delta[k] if bounded else 0.0)
    moved[3] = abs(moved[3])


class RoundProblem(PointProblem):
    radius = 3
    folds = ROUND_FOLDS

    def __init__(self, kind: "type[Round]", points: ArrayLike) -> None:
        super().__init__(points, (2 if kind is Circle else 3,))
        self.kind, self.noun, self.flats = kind, kind.__name__.lower(), (Flat(0, self.dim - 1, 1),)

    @cached_property
    def geometry(self) -> Geometry:
        kernels, free = (sphere_through, measure, linearise, step), (*range(self.dim), 3)
        return geometry_of(kernels, sample_size=len(free), size=4, dim=1, dof=len(free), full=(1, 4), free=free)

    def decode(self, vector: Vector) -> "Round":
        return self.kind(self.restored(vector), float(vector[3] * self.unit))

    def encode(self, model: "Round") -> Vector:
        return np.r_[self.normalised(model.center), model.radius / self.unit]


@dataclass(frozen=True, eq=False)
class Round(Model):
    center: Array
    radius: float
    parameters = ("center", "radius")

    @classmethod
    def problem(cls, *arrays: Any, **options: Any) -> Problem:
        return RoundProblem(cls, *arrays, **options)


@dataclass(frozen=True, eq=False)
class Circle(Round):
    """The 2D points at `radius` from `center`."""


@dataclass(frozen=True, eq=False)
class Sphere(Round):
    """The 3D points at `radius` from `center`."""
