"""Unbounded cylinders. The vector is a line's, then the radius."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.engine.interfaces import Geometry
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import kernel
from sigmafree.jit.lanes import packs, splat, sqrt
from sigmafree.models.base import Model
from sigmafree.models.line import AxisProblem, about_axis, axes_of, move_axis
from sigmafree.models.points import ROUND_FOLDS
from sigmafree.models.problem import Flat, Problem, geometry_of, matched
from sigmafree.solvers.batch import LARGEST_MODEL
from sigmafree.solvers.cylinder import cylinder_from_normals, cylinder_through


@kernel
def measure(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    axes, lanes, out = axes_of(model), packs(rows), packs(squares)
    for j in range(start, stop):
        u, v, _ = about_axis(model, axes, lanes, j)
        height = sqrt(u * u + v * v) - model[6]
        out[j] = height * height


@kernel
def linearise(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    axes, lanes, terms = axes_of(model), packs(rows), packs(out)
    for j in range(stop - start):
        local = about_axis(model, axes, lanes, start + j)
        distance = sqrt(local[0] * local[0] + local[1] * local[1] + 1e-300)
        terms[0, 0, j], terms[5, 0, j] = distance - model[6], splat(-1.0)
        for c in range(2):
            inward = -local[c] / distance
            terms[1 + 2 * c, 0, j], terms[2 + 2 * c, 0, j] = inward, inward * local[2]


@kernel
def step(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    move_axis(model, delta, moved)
    moved[6] = min(abs(model[6] + delta[4]), LARGEST_MODEL)


class CylinderProblem(AxisProblem):
    noun = "cylinder"
    flats = (Flat(0, 2, 2),)
    radius = 6
    folds = ROUND_FOLDS
    iterations = 30_000

    def __init__(self, points: ArrayLike, normals: ArrayLike | None = None) -> None:
        given = None if normals is None else matched(points, normals, ("points", "normals"), ((3,), (3,)))[1]
        super().__init__(points, (3,), given)

    @cached_property
    def geometry(self) -> Geometry:
        solver, sample_size, solutions = (
            (cylinder_from_normals, 2, 1) if len(self.table) > 3 else (cylinder_through, 5, 6)
        )
        kernels = solver, measure, linearise, step
        return geometry_of(kernels, sample_size=sample_size, solutions=solutions, size=7, dim=1, dof=5)

    def decode(self, vector: Vector) -> "Cylinder":
        return Cylinder(*self.decode_axis(vector), float(vector[6] * self.unit))

    def encode(self, model: "Cylinder") -> Vector:
        return np.r_[super().encode(model), model.radius / self.unit]


@dataclass(frozen=True, eq=False)
class Cylinder(Model):
    """The points at `radius` from the line point + s direction."""

    point: Array
    direction: Array
    radius: float
    parameters = ("point", "direction", "radius")

    @classmethod
    def problem(cls, *arrays: Any, **options: Any) -> Problem:
        return CylinderProblem(*arrays, **options)
