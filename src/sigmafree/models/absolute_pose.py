"""The pose of a calibrated camera in a map: the location problem of Fischler and Bolles. Its vector is R, then t."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.camera import Camera, as_camera
from sigmafree.checks import as_rows
from sigmafree.engine.interfaces import Geometry
from sigmafree.jit.algebra import Triple, along, apply, cross, flat, matrix_at, put, rotated, times, triple_at
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import inlined, kernel
from sigmafree.jit.lanes import packs, splat, where
from sigmafree.models.base import Model
from sigmafree.models.epipolar import metric_at
from sigmafree.models.problem import Flat, Problem, geometry_of, matched, sides_of
from sigmafree.models.similarity import Rigid
from sigmafree.rows.working_set import KEEP, OWN_SCALE
from sigmafree.solvers.p3p import p3p
from sigmafree.verdict.location import rival_poses

if TYPE_CHECKING:
    from sigmafree.fitting.run import Run


@inlined
def _project(model: Vector, constants: Vector, lanes: Any, j: int) -> tuple[Triple, Triple, Triple, Triple]:
    """The rotated point; its image and inverse depth; the metric; and the residual, NaN behind the camera."""
    turned = apply(matrix_at(model, 0), (lanes[2, j], lanes[3, j], lanes[4, j]))
    inverse = 1.0 / (turned[2] + model[11])
    x, y = (turned[0] + model[9]) * inverse, (turned[1] + model[10]) * inverse
    dx, dy = x - lanes[0, j], where(inverse > 0.0, y - lanes[1, j], math.nan)
    metric = metric_at(constants, 0, lanes, 5, j)
    return turned, (x, y, inverse), metric, (metric[0] * dx + metric[1] * dy, metric[2] * dy, splat(0.0))


@kernel
def measure(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    lanes, out = packs(rows), packs(squares)
    for j in range(start, stop):
        du, dv, _ = _project(model, constants, lanes, j)[3]
        out[j] = du * du + dv * dv


@kernel
def linearise(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    lanes, terms = packs(rows), packs(out)
    for j in range(stop - start):
        turned, (x, y, inverse), (a, b, c), residual = _project(model, constants, lanes, start + j)
        gradients = (a, b, -a * x - b * y), (splat(0.0), c, -c * y)
        for component in range(2):
            by_point = times(gradients[component], inverse)
            by_angle = cross(turned, by_point)
            terms[0, component, j] = residual[component]
            for k in range(3):
                terms[1 + k, component, j], terms[4 + k, component, j] = by_angle[k], by_point[k]


@kernel
def step(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    R, t = rotated(matrix_at(model, 0), triple_at(delta, 0)), along(triple_at(model, 9), triple_at(delta, 3), 1.0)
    put(moved, 0, flat(R) + t)


class AbsolutePoseProblem(Problem):
    noun = "camera pose"
    residual_side = 0
    flats = (Flat(1, 1, 1),)
    second = np.array([0, 0, 1, 1, 1, 0, 0, 0])
    coherent = np.arange(5)

    def __init__(self, x: ArrayLike, X: ArrayLike, camera: Any) -> None:
        self.camera = as_camera(camera, "camera")
        self.pixels, points = matched(x, X, ("x", "X"), ((2,), (3,)))
        blocks = {0: self.camera.normalise(self.pixels), 2: points}
        self.metric = [entry / self.unit for entry in self.camera.pixel_metric(blocks[0])]
        if self.camera.distorts:
            blocks[5], self.metric = np.column_stack(self.metric), []
        super().__init__(blocks, 8 if self.camera.distorts else 5, sides_of((0, 2, KEEP), (2, 5, OWN_SCALE)))

    def hide(self, rows: Array) -> None:
        self.table[2, : self.length][rows] = math.nan

    @property
    def unit(self) -> float:
        return float(self.camera.K[0, 0])

    @cached_property
    def geometry(self) -> Geometry:
        geometry = geometry_of((p3p, measure, linearise, step), sample_size=3, solutions=4, size=12, dim=2, dof=6)
        return geometry._replace(constants=np.array(self.metric, float))

    def decode(self, vector: Vector) -> "AbsolutePose":
        R = vector[:9].reshape(3, 3).copy()
        return AbsolutePose(R, self.frame[1, 2] * vector[9:] - R.dot(self.frame[0, 2:5]), self.camera)

    def encode(self, model: "AbsolutePose") -> Vector:
        t = (np.ravel(model.t) + model.R @ self.frame[0, 2:5]) / self.frame[1, 2]
        return np.r_[np.ravel(model.R), t]

    def examine(self, run: "Run") -> None:
        run.reconsider(rival_poses(run))

    def residuals(self, vector: Vector) -> Vector:
        if not self.camera.distorts:
            return super().residuals(vector)
        # The kernels take the lens as linear about each pixel, which holds only for small residuals.
        with np.errstate(all="ignore"):
            seen = self.camera.project(self.table[2:5, : self.length].T @ vector[:9].reshape(3, 3).T + vector[9:])
            distances = np.hypot(*(seen - self.pixels).T)
        return np.where(np.isnan(distances), np.inf, distances)


@dataclass(frozen=True, eq=False)
class AbsolutePose(Model):
    """x ~ K (R X + t). The residual is in the image, in pixels, and is infinite behind the camera."""

    R: Array
    t: Array
    camera: Camera | None = None
    parameters = ("R", "t")

    @classmethod
    def problem(cls, *arrays: Any, **options: Any) -> Problem:
        return AbsolutePoseProblem(*arrays, **options)

    @property
    def center(self) -> Array:
        """Where the camera stands in the map."""
        return -self.R.T @ self.t

    def residuals(self, *arrays: Any) -> Array:
        """Of x and X, seen by the fit's camera unless another is given."""
        return super().residuals(*arrays, *(self.camera,)[max(len(arrays) - 2, 0) :])

    def apply(self, points: ArrayLike) -> Array:
        """3D points from the map into the camera's frame."""
        return as_rows(points, "points", (3,)) @ self.R.T + self.t

    def inverse(self) -> Rigid:
        """The motion from the camera's frame into the map."""
        return Rigid(self.R.T, self.center)
