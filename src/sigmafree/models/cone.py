"""One nappe of an unbounded cone. The vector is a line's, then the radius at its point, and the angle.

The apex is no parameter: as the cone tends to a cylinder, it runs off.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sigmafree.core.problem import Problem
from sigmafree.core.spec import AffineDegeneracy, Frame, Kernels, Limit, Solver
from sigmafree.jit.algebra import Triple, triple_at, unit
from sigmafree.jit.arrays import Array, Indices, Matrix, Tensor, Vector
from sigmafree.jit.compile import inlined, kernel
from sigmafree.jit.lanes import Lanes, packs, sqrt, where
from sigmafree.models import cylinder
from sigmafree.models.base import SOLID_HEADERS, Model
from sigmafree.models.extent import Extent, along_axis
from sigmafree.models.line import Line, about_axis, axes_of, move_axis
from sigmafree.models.points import SURFACE_INPUTS, across, from_frame, ring, to_frame
from sigmafree.models.revolution import BATCH, FOLDED, from_axis, put_axis_terms, revolved_specs
from sigmafree.solvers.revolution import cone_from_normals, cone_through, in_profile, tidy_cone

MIN_ANGLE = 1e-12


@inlined
def _distance(local: Triple, radius: float, cos: float, sin: float) -> tuple[Lanes, Lanes, Any]:
    """Signed; the height over the apex; and whether the apex is the nearest point."""
    distance, height = from_axis(local), local[2] + radius * cos / sin
    behind, beside = distance * sin + height * cos < 0.0, (distance - radius) * cos - local[2] * sin
    return where(behind, sqrt(distance * distance + height * height), beside), height, behind


@kernel
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    axes, lanes, out, cos, sin = axes_of(model), packs(rows), packs(squares), math.cos(model[7]), math.sin(model[7])
    for j in range(start, stop):
        distance = _distance(about_axis(model, axes, lanes, j), model[6], cos, sin)[0]
        out[j] = distance * distance


@kernel
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    axes, lanes, terms, cos, sin = axes_of(model), packs(rows), packs(out), math.cos(model[7]), math.sin(model[7])
    for j in range(stop - start):
        local = about_axis(model, axes, lanes, start + j)
        distance, height, behind = _distance(local, model[6], cos, sin)
        upwards, opening = where(behind, height / distance, -sin), (model[6] - from_axis(local)) * sin - local[2] * cos
        put_axis_terms(terms, j, local, where(behind, from_axis(local) / distance, cos), upwards)
        terms[0, 0, j], terms[5, 0, j] = distance, where(behind, upwards * (cos / sin), -cos)
        terms[6, 0, j] = where(behind, upwards * (-model[6] / (sin * sin)), opening)


@kernel
def retract(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    move_axis(model, delta, moved)
    moved[6], moved[7] = model[6] + delta[4], model[7] + delta[5]
    tidy_cone(moved)


@kernel
def values(handle: float, parameters: Tensor, x: Tensor, groups: Indices, out: Tensor) -> None:
    for b in range(len(out)):
        xs, ys, zs = x[0, groups[b]], x[1, groups[b]], x[2, groups[b]]
        for s in range(out.shape[1]):
            model, line = parameters[b, s], out[b, s]
            origin, direction, radius = triple_at(model, 0), unit(triple_at(model, 3)), model[6]
            cos, sin = math.cos(model[7]), math.sin(model[7])
            for i in range(len(line)):
                distance, height = in_profile(origin, direction, (xs[i], ys[i], zs[i]))
                line[i] = (distance - radius) * cos - height * sin


def _encode(model: "Cone", frame: Frame) -> Vector:
    apex, direction = to_frame(model.apex, frame), model.direction / np.linalg.norm(model.direction)
    height = max(-apex.dot(direction), 0.0)
    return np.r_[apex + height * direction, direction, height * math.tan(model.angle), model.angle]


def _decode(vector: Vector, frame: Frame) -> "Cone":
    angle = max(float(vector[7]), MIN_ANGLE)
    return Cone(from_frame(vector[:3] - vector[6] / math.tan(angle) * vector[3:6], frame, 3), vector[3:6].copy(), angle)


SPEC, WITH_NORMALS = revolved_specs(
    "cone",
    Kernels(Solver(cone_through, 6, batch=BATCH, reliability=0.5), squared_residuals, jacobian, retract, 8, 1, 6),
    values,
    Solver(cone_from_normals, 3),
    _encode,
    _decode,
    affine_degeneracies=[AffineDegeneracy(0, 2, 3)],
    limits=[
        Limit(Line.pack(np.empty((0, 3))).spec, lambda vector, _: vector[:6], FOLDED),
        Limit(cylinder.SPEC, lambda vector, _: vector[:7]),
    ],
)


@dataclass(frozen=True, eq=False)
class Cone(Model):
    """The rays from `apex` that make `angle` with `direction`: half the opening, in radians."""

    apex: Array
    direction: Array
    angle: float
    inputs = SURFACE_INPUTS
    headers = SOLID_HEADERS
    parameters = ("apex", "direction", "angle")

    @classmethod
    def pack(cls, points: Array, normals: Array | None = None) -> Problem:
        return Problem(SPEC, {0: points}) if normals is None else Problem(WITH_NORMALS, {0: points, 3: normals})

    def extent(self, inliers: Array) -> Extent:
        return along_axis(self.apex, self.direction, inliers)

    def outline(self, inliers: Array) -> list[Array]:
        heights, axes = np.percentile((inliers - self.apex) @ self.direction, (1, 99)).clip(0), across(self.direction)
        rings = np.array([ring(self.apex + h * self.direction, h * math.tan(self.angle), axes) for h in heights])
        return [*rings, *rings[:, :-1:30].swapaxes(0, 1)]
