"""Spheres and circles. The vector is the centre, then the radius."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from sigmafree.checks import as_rows
from sigmafree.core.problem import Problem
from sigmafree.core.spec import AffineDegeneracy, Frame, Kernels, ModelSpec, Solver
from sigmafree.jit.algebra import dot, minus, triple_at
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import kernel
from sigmafree.jit.lanes import packs, splat, sqrt
from sigmafree.models.base import FLAT_HEADERS, SOLID_HEADERS, Input, Model, leading_positive
from sigmafree.models.points import (
    ROUND_AREA_FACTOR,
    SURFACE_INPUTS,
    across,
    from_frame,
    point_at,
    ring,
    shape_spec,
    surface_problem,
    to_frame,
)
from sigmafree.models.ring import KERNELS as RING
from sigmafree.solvers.batch import LARGEST_MODEL
from sigmafree.solvers.shapes import sphere_from_normals, sphere_through


@kernel
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    centre, radius, lanes, out = triple_at(model, 0), model[3], packs(rows), packs(squares)
    for j in range(start, stop):
        spoke = minus(point_at(lanes, j), centre)
        height = sqrt(dot(spoke, spoke)) - radius
        out[j] = height * height


@kernel
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    centre, lanes, terms = triple_at(model, 0), packs(rows), packs(out)
    for j in range(stop - start):
        spoke = minus(point_at(lanes, start + j), centre)
        distance = sqrt(dot(spoke, spoke) + 1e-300)
        terms[0, 0, j], terms[4, 0, j] = distance - model[3], splat(-1.0)
        for k in range(3):
            terms[1 + k, 0, j] = -spoke[k] / distance


@kernel
def retract(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    bounded = abs(model[3] + delta[3]) < LARGEST_MODEL
    for k in range(4):
        moved[k] = model[k] + (delta[k] if bounded else 0.0)
    moved[3] = abs(moved[3])


def _encode(model: "Round", frame: Frame) -> Vector:
    return np.r_[to_frame(model.center, frame), model.radius / frame.unit]


@cache
def _spec(kind: "type[Round]", dim: int) -> ModelSpec:
    def decode(vector: Vector, frame: Frame) -> Round:
        return kind(from_frame(vector, frame, dim), float(vector[3] * frame.unit))

    solver, free = Solver(sphere_through, dim + 1), (*range(dim), 3)
    kernels = Kernels(
        solver, squared_residuals, jacobian, retract, size=4, dim=1, dof=dim + 1, written=(1, 4), free=free
    )
    flat = AffineDegeneracy(0, dim - 1, 1)
    return shape_spec(
        kind.__name__.lower(),
        kernels,
        _encode,
        decode,
        dim,
        radius=3,
        with_normals=Solver(sphere_from_normals, 2) if dim == 3 else None,
        area_factor=ROUND_AREA_FACTOR,
        affine_degeneracies=[flat],
    )


def _encode_in_space(model: "Circle", frame: Frame) -> Vector:
    if model.normal is None:
        raise ValueError("a circle in 2D has no distance from points in 3D")
    return np.r_[to_frame(model.center, frame), model.normal / np.linalg.norm(model.normal), model.radius / frame.unit]


def _decode_in_space(vector: Vector, frame: Frame) -> "Circle":
    normal = vector[3:6] * leading_positive(vector[3:6])
    return Circle(from_frame(vector, frame, 3), float(vector[6] * frame.unit), normal)


IN_SPACE = shape_spec(
    "circle",
    RING,
    _encode_in_space,
    _decode_in_space,
    3,
    axis=3,
    radius=6,
    area_factor=ROUND_AREA_FACTOR,
    affine_degeneracies=[AffineDegeneracy(0, 1, 2)],
)


@dataclass(frozen=True, eq=False)
class Round(Model):
    center: Array
    radius: float
    parameters = ("center", "radius")

    @classmethod
    def pack(cls, points: Array) -> Problem:
        return Problem(_spec(cls, points.shape[1]), {0: points})

    def outline(self, inliers: Array) -> list[Array]:
        axes = np.eye(len(self.center))
        return [ring(self.center, self.radius, np.array(pair)) for pair in combinations(axes, 2)]


@dataclass(frozen=True, eq=False)
class Circle(Round):
    """The points at `radius` from `center`. In 3D they lie in the plane across `normal`, which is None in 2D."""

    normal: Array | None = None
    inputs = (Input("points", (2, 3), "points"),)
    headers = SOLID_HEADERS + FLAT_HEADERS

    @property
    def parameters(self) -> tuple[str, ...]:  # type: ignore[override]
        return Round.parameters + ("normal",) * (self.normal is not None)

    @classmethod
    def pack(cls, points: Array) -> Problem:
        return super().pack(points) if points.shape[1] == 2 else Problem(IN_SPACE, {0: points})

    def residuals(self, *arrays: Any) -> Array:
        return super().residuals(*(as_rows(array, "points", (len(self.center),)) for array in arrays))

    def outline(self, inliers: Array) -> list[Array]:
        return [ring(self.center, self.radius, np.eye(2) if self.normal is None else across(self.normal))]

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in super().to_dict().items() if name in self.parameters}


@dataclass(frozen=True, eq=False)
class Sphere(Round):
    """The 3D points at `radius` from `center`."""

    inputs, headers = SURFACE_INPUTS, SOLID_HEADERS

    @classmethod
    def pack(cls, points: Array, normals: Array | None = None) -> Problem:
        return surface_problem(_spec(cls, 3), points, normals)
