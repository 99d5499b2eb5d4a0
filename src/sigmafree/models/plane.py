"""Planes. The vector is the unit normal, then the offset."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sigmafree.checks import as_real
from sigmafree.core.problem import Problem
from sigmafree.core.spec import AffineDegeneracy, Frame, Kernels, Solver
from sigmafree.jit.algebra import dot, perpendiculars, put, tilted, triple_at
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import kernel
from sigmafree.jit.lanes import packs, splat
from sigmafree.models.base import SOLID_HEADERS, Model, leading_positive
from sigmafree.models.extent import Extent, within_plane
from sigmafree.models.points import SURFACE_INPUTS, across, point_at, shape_spec, surface_problem
from sigmafree.solvers.shapes import plane_from_normals, plane_through


@kernel
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    normal, offset, lanes, out = triple_at(model, 0), model[3], packs(rows), packs(squares)
    for j in range(start, stop):
        height = dot(normal, point_at(lanes, j)) + offset
        out[j] = height * height


@kernel
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    normal, lanes, terms = triple_at(model, 0), packs(rows), packs(out)
    a, b = perpendiculars(normal)
    for j in range(stop - start):
        point = point_at(lanes, start + j)
        terms[0, 0, j] = dot(normal, point) + model[3]
        terms[1, 0, j], terms[2, 0, j], terms[3, 0, j] = dot(a, point), dot(b, point), splat(1.0)


@kernel
def retract(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    put(moved, 0, tilted(triple_at(model, 0), delta[0], delta[1]))
    moved[3] = model[3] + delta[2]


def _encode(model: "Plane", frame: Frame) -> Vector:
    offset = (model.offset + np.dot(model.normal, frame.shift[:3])) / frame.unit
    return np.r_[model.normal, offset] / np.linalg.norm(model.normal)


def _decode(vector: Vector, frame: Frame) -> "Plane":
    vector = vector * leading_positive(vector[:3])
    return Plane(vector[:3], float(vector[3] * frame.unit - vector[:3].dot(frame.shift[:3])))


KERNELS = Kernels(Solver(plane_through, 3), squared_residuals, jacobian, retract, size=4, dim=1, dof=3)
SPEC = shape_spec(
    "plane",
    KERNELS,
    _encode,
    _decode,
    3,
    axis=0,
    with_normals=Solver(plane_from_normals, 2),
    affine_degeneracies=[AffineDegeneracy(0, 1, 1)],
)


@dataclass(frozen=True, eq=False, repr=False)
class Plane(Model):
    """normal . x + offset = 0, with a unit normal whose largest entry is positive."""

    normal: Array
    offset: float
    inputs, headers = SURFACE_INPUTS, SOLID_HEADERS
    parameters = ("normal", "offset")

    @classmethod
    def pack(cls, points: Array, normals: Array | None = None) -> Problem:
        return surface_problem(SPEC, points, normals)

    @classmethod
    def fields_of(cls, matrix: Any) -> dict[str, Any]:
        """From (a, b, c, d), where a x + b y + c z + d = 0."""
        *normal, offset = as_real(matrix, "the plane").reshape(4)
        length = math.hypot(*normal) or math.nan
        return {"normal": np.divide(normal, length), "offset": offset / length}

    def __repr__(self) -> str:
        """In full: far from the origin, a rounded normal would miss the plane."""
        return f"Plane(normal={np.asarray(self.normal).tolist()}, offset={self.offset!r})"

    def middle(self, inliers: Array) -> Array:
        centre = inliers.mean(0, dtype=float)
        return centre - (centre @ self.normal + self.offset) * self.normal

    def extent(self, inliers: Array) -> Extent:
        return within_plane(self.middle(inliers), across(self.normal), inliers)

    def outline(self, inliers: Array) -> list[Array]:
        return [np.r_[border, border[:1]] for border in self.extent(inliers).borders or ()]
