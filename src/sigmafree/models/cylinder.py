"""Unbounded cylinders. The vector is a line's, then the radius."""

from dataclasses import dataclass

import numpy as np

from sigmafree.core.problem import Problem
from sigmafree.core.spec import AffineDegeneracy, Frame, Kernels, Solver
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import kernel
from sigmafree.jit.lanes import packs, splat, sqrt
from sigmafree.models.base import SOLID_HEADERS, Model
from sigmafree.models.extent import Extent, along_axis
from sigmafree.models.line import about_axis, axes_of, decode_axis, encode_axis, ends_of, move_axis
from sigmafree.models.points import ROUND_AREA_FACTOR, SURFACE_INPUTS, across, ring, shape_spec, surface_problem
from sigmafree.solvers.batch import LARGEST_MODEL
from sigmafree.solvers.cylinder import cylinder_from_normals, cylinder_through


@kernel
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    axes, lanes, out = axes_of(model), packs(rows), packs(squares)
    for j in range(start, stop):
        u, v, _ = about_axis(model, axes, lanes, j)
        outwards = sqrt(u * u + v * v) - model[6]
        out[j] = outwards * outwards


@kernel
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    axes, lanes, terms = axes_of(model), packs(rows), packs(out)
    for j in range(stop - start):
        local = about_axis(model, axes, lanes, start + j)
        distance = sqrt(local[0] * local[0] + local[1] * local[1] + 1e-300)
        terms[0, 0, j], terms[5, 0, j] = distance - model[6], splat(-1.0)
        for c in range(2):
            inward = -local[c] / distance
            terms[1 + 2 * c, 0, j], terms[2 + 2 * c, 0, j] = inward, inward * local[2]


@kernel
def retract(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    move_axis(model, delta, moved)
    moved[6] = min(abs(model[6] + delta[4]), LARGEST_MODEL)


def _encode(model: "Cylinder", frame: Frame) -> Vector:
    return np.r_[encode_axis(model, frame), model.radius / frame.unit]


def _decode(vector: Vector, frame: Frame) -> "Cylinder":
    return Cylinder(*decode_axis(vector, frame, 3), float(vector[6] * frame.unit))


KERNELS = Kernels(Solver(cylinder_through, 5, 6), squared_residuals, jacobian, retract, size=7, dim=1, dof=5)
SPEC = shape_spec(
    "cylinder",
    KERNELS,
    _encode,
    _decode,
    3,
    axis=3,
    with_normals=Solver(cylinder_from_normals, 2),
    radius=6,
    iterations=30_000,
    area_factor=ROUND_AREA_FACTOR,
    affine_degeneracies=[AffineDegeneracy(0, 2, 2)],
)


@dataclass(frozen=True, eq=False)
class Cylinder(Model):
    """The points at `radius` from the line point + s direction."""

    point: Array
    direction: Array
    radius: float
    inputs, headers = SURFACE_INPUTS, SOLID_HEADERS
    parameters = ("point", "direction", "radius")

    @classmethod
    def pack(cls, points: Array, normals: Array | None = None) -> Problem:
        return surface_problem(SPEC, points, normals)

    def extent(self, inliers: Array) -> Extent:
        return along_axis(self.point, self.direction, inliers)

    def outline(self, inliers: Array) -> list[Array]:
        ends = ends_of(self.point, self.direction, inliers)
        rings = np.array([ring(end, self.radius, across(self.direction)) for end in ends])
        return [*rings, *rings[:, :-1:30].swapaxes(0, 1)]
