"""Tori. The vector is the centre, the unit direction of the axis, then the major and the minor radius."""

import math
from dataclasses import dataclass

import numpy as np

from sigmafree.core.problem import Problem
from sigmafree.core.spec import AffineDegeneracy, Frame, Kernels, Limit, Solver
from sigmafree.jit.algebra import along, put, triple_at, unit
from sigmafree.jit.arrays import Array, Indices, Matrix, Tensor, Vector
from sigmafree.jit.compile import inlined, kernel
from sigmafree.jit.lanes import Lanes, packs, splat, sqrt
from sigmafree.models import cone, cylinder, sphere
from sigmafree.models.base import SOLID_HEADERS, Model, leading_positive
from sigmafree.models.line import about_axis, axes_of, move_axis
from sigmafree.models.points import SURFACE_INPUTS, across, from_frame, ring, to_frame
from sigmafree.models.revolution import BATCH, FOLDED, from_axis, put_axis_terms, revolved_specs
from sigmafree.solvers.batch import LARGEST_MODEL
from sigmafree.solvers.revolution import in_profile, torus_from_normals, torus_through


@inlined
def _from_ring(outwards: Lanes, height: Lanes) -> Lanes:
    return sqrt(outwards * outwards + height * height + 1e-300)


@kernel
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    axes, lanes, out = axes_of(model), packs(rows), packs(squares)
    for j in range(start, stop):
        local = about_axis(model, axes, lanes, j)
        distance = _from_ring(from_axis(local) - model[6], local[2]) - model[7]
        out[j] = distance * distance


@kernel
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    """The directions are an axis's four, the two radii, and a shift along the axis."""
    axes, lanes, terms = axes_of(model), packs(rows), packs(out)
    for j in range(stop - start):
        local = about_axis(model, axes, lanes, start + j)
        outwards = from_axis(local) - model[6]
        distance = _from_ring(outwards, local[2])
        put_axis_terms(terms, j, local, outwards / distance, local[2] / distance)
        terms[0, 0, j], terms[5, 0, j] = distance - model[7], -outwards / distance
        terms[6, 0, j], terms[7, 0, j] = splat(-1.0), -local[2] / distance


@kernel
def retract(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    move_axis(model, delta, moved)
    put(moved, 0, along(triple_at(moved, 0), triple_at(model, 3), delta[6]))
    for k in range(2):
        moved[6 + k] = min(abs(model[6 + k] + delta[4 + k]), LARGEST_MODEL)


@kernel
def values(handle: float, parameters: Tensor, x: Tensor, groups: Indices, out: Tensor) -> None:
    for b in range(len(out)):
        xs, ys, zs = x[0, groups[b]], x[1, groups[b]], x[2, groups[b]]
        for s in range(out.shape[1]):
            model, line = parameters[b, s], out[b, s]
            origin, direction, major, minor = triple_at(model, 0), unit(triple_at(model, 3)), model[6], model[7]
            for i in range(len(line)):
                distance, height = in_profile(origin, direction, (xs[i], ys[i], zs[i]))
                line[i] = _from_ring(distance - abs(major), height) - abs(minor)


def _encode(model: "Torus", frame: Frame) -> Vector:
    radii = np.array((model.major_radius, model.minor_radius)) / frame.unit
    return np.r_[to_frame(model.center, frame), model.direction / np.linalg.norm(model.direction), radii]


def _decode(vector: Vector, frame: Frame) -> "Torus":
    direction = vector[3:6] * leading_positive(vector[3:6])
    return Torus(from_frame(vector, frame, 3), direction, *(vector[6:] * frame.unit).tolist())


def _straightened(vector: Vector, columns: Array) -> Vector:
    """The cylinder that touches the tube at the middle of these rows."""
    tangent = np.cross(vector[3:6], columns[:3].mean(1) - vector[:3])
    tangent /= np.linalg.norm(tangent) + 1e-300
    return np.concatenate((vector[:3] + vector[6] * np.cross(tangent, vector[3:6]), tangent, vector[7:]))


def _with_straight_profile(vector: Vector, columns: Array) -> Vector:
    """The cone about its own axis through these rows."""
    spokes = columns[:3].T - vector[:3]
    heights = spokes @ vector[3:6]
    distances, middle = np.linalg.norm(spokes - np.outer(heights, vector[3:6]), axis=1), heights.mean()
    angle = math.atan2(distances @ (heights - middle), len(heights) * heights.var())
    direction = math.copysign(1, angle) * vector[3:6]
    return np.r_[vector[:3] + middle * vector[3:6], direction, distances.mean(), abs(angle)]


def _cone_of_quadric(vector: Vector, columns: Array) -> Vector:
    """About the axis of the quadric through these rows. A thick torus that wraps part of a cone has another axis."""
    middle = columns[:3].mean(1)
    points, (i, j) = np.r_[columns[:3] - middle[:, None], np.ones((1, columns.shape[1]))], np.triu_indices(4)
    terms, weights, quadric = points[i] * points[j], np.ones(points.shape[1]), np.zeros((4, 4))
    for _ in range(4):  # The torus's noise holds outliers.
        quadric[i, j] = np.linalg.eigh(terms * weights @ terms.T)[1][:, 0]
        squares = np.square(quadric[i, j] @ terms)
        weights = 1 / (1 + squares / (4 * np.median(squares) + 1e-300))
    quadric += quadric.T
    strengths, axes = np.linalg.eigh(quadric[:3, :3])
    apex = middle - np.linalg.lstsq(quadric[:3, :3], quadric[:3, 3])[0]
    return _with_straight_profile(np.r_[apex, axes[:, 0 if strengths[1] > 0 else 2]], columns)


SPEC, WITH_NORMALS = revolved_specs(
    "torus",
    Kernels(Solver(torus_through, 7, batch=BATCH, reliability=0.5), squared_residuals, jacobian, retract, 8, 1, 7),
    values,
    Solver(torus_from_normals, 4, 2),
    _encode,
    _decode,
    radius=6,
    affine_degeneracies=[AffineDegeneracy(0, 2, 4)],
    limits=[
        Limit(sphere.IN_SPACE, lambda vector, _: vector[:7], FOLDED),
        Limit(sphere.Sphere.pack(np.empty((0, 3))).spec, lambda vector, _: np.append(vector[:3], vector[6:].sum())),
        Limit(cylinder.SPEC, _straightened),
        Limit(cylinder.SPEC, lambda vector, columns: _with_straight_profile(vector, columns)[:7]),
        Limit(cone.SPEC, _with_straight_profile),
        Limit(cone.SPEC, _cone_of_quadric),
    ],
)


@dataclass(frozen=True, eq=False)
class Torus(Model):
    """The points at `minor_radius` from a circle: that of `major_radius` about `center`, across `direction`."""

    center: Array
    direction: Array
    major_radius: float
    minor_radius: float
    inputs = SURFACE_INPUTS
    headers = SOLID_HEADERS
    parameters = ("center", "direction", "major_radius", "minor_radius")

    @classmethod
    def pack(cls, points: Array, normals: Array | None = None) -> Problem:
        return Problem(SPEC, {0: points}) if normals is None else Problem(WITH_NORMALS, {0: points, 3: normals})

    def outline(self, inliers: Array) -> list[Array]:
        """Over the arc that holds the inliers, as for a bend in a pipe."""
        axes = across(self.direction)
        angles = np.sort(np.arctan2(*(axes[::-1] @ (inliers - self.center).T)))
        gaps = np.diff(angles, append=angles[0] + 2 * np.pi)
        turn = angles[gaps.argmax()] + np.linspace(gaps.max(), 2 * np.pi, 61)
        spokes = np.c_[np.cos(turn), np.sin(turn)] @ axes
        middles = self.center + self.major_radius * spokes
        rings = np.array(
            [ring(m, self.minor_radius, np.array((s, self.direction))) for m, s in zip(middles, spokes, strict=True)]
        )
        return [*rings[::10], *rings[:, :-1:30].swapaxes(0, 1)]
