"""The pose of a second calibrated camera. Its vector is R, then the unit t."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.camera import Camera, as_camera
from sigmafree.engine.interfaces import Geometry
from sigmafree.jit.algebra import crossed, flat, matrix_at, perpendiculars, put, rotated, tilted, triple_at
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import kernel
from sigmafree.jit.lanes import minimum, packs, stack_floats, where
from sigmafree.models.base import Model
from sigmafree.models.epipolar import linearise_sampson, rays_at, sampson_terms
from sigmafree.models.homography import MatchProblem
from sigmafree.models.problem import Flat, Problem, geometry_of, matched, sides_of
from sigmafree.rows.working_set import KEEP
from sigmafree.solvers.five_point import depths, five_point
from sigmafree.verdict.calibrated import exact_rotation, examine_pose
from sigmafree.verdict.degeneracy import Degeneracy

if TYPE_CHECKING:
    from sigmafree.fitting.run import Run

# Noise can put a distant point behind the cameras. This much negative parallax, in radii of the data, is forgiven.
FORGIVEN_PARALLAX = 0.01


@kernel
def measure(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    """Matches whose parallax is under `-constants[0]` lie behind a camera, and are outliers."""
    R, t, lanes, out = matrix_at(model, 0), triple_at(model, 9), packs(rows), packs(squares)
    E = crossed(t, R)
    for j in range(start, stop):
        x1, x2 = rays_at(lanes, j)
        error, norm, _, _ = sampson_terms(E, constants, lanes, j)
        first, second = depths(R, t, x1, x2)
        out[j] = where(minimum(first, second) > -constants[0], error * error / norm, math.inf)


@kernel
def linearise(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    R, t, basis = matrix_at(model, 0), triple_at(model, 9), stack_floats(5, 9)
    for k in range(3):
        put(basis[k], 0, flat(crossed(t, crossed((1.0 * (k == 0), 1.0 * (k == 1), 1.0 * (k == 2)), R))))
    for k in range(2):
        put(basis[3 + k], 0, flat(crossed(perpendiculars(t)[k], R)))
    linearise_sampson(crossed(t, R), basis, constants, rows, start, stop, out)


@kernel
def step(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    R, t = rotated(matrix_at(model, 0), triple_at(delta, 0)), tilted(triple_at(model, 9), delta[3], delta[4])
    put(moved, 0, flat(R) + t)


class RelativePoseProblem(MatchProblem):
    noun = "relative pose"
    flats = Flat(0, 1, 2), Flat(1, 1, 2)

    def __init__(self, x1: ArrayLike, x2: ArrayLike, camera1: Any, camera2: Any) -> None:
        self.cameras = as_camera(camera1, "camera1"), as_camera(camera2, "camera2")
        pixels = matched(x1, x2, ("x1", "x2"), ((2,), (2,)))
        self.focal = float(self.cameras[1].K[0, 0])
        blocks, metrics = {}, []
        for side, camera in enumerate(self.cameras):
            blocks[2 * side] = camera.normalise(pixels[side])
            a, b, c = camera.pixel_metric(blocks[2 * side])
            metrics += [self.focal / a, -self.focal * b / (a * c), self.focal / c]
        distorted = self.cameras[0].distorts or self.cameras[1].distorts
        if distorted:
            blocks[4] = np.column_stack(np.broadcast_arrays(*metrics))
        self.metrics = [1.0, 0.0, 1.0] * 2 if distorted else metrics
        Problem.__init__(self, blocks, 10 if distorted else 4, sides_of((0, 2, KEEP), (2, 4, KEEP)))

    @property
    def unit(self) -> float:
        return self.focal

    @cached_property
    def geometry(self) -> Geometry:
        geometry = geometry_of(
            (five_point, measure, linearise, step), sample_size=5, solutions=10, size=12, dim=1, dof=5, supple=True
        )
        return geometry._replace(constants=np.array([FORGIVEN_PARALLAX * self.extent, *self.metrics]))

    def decode(self, vector: Vector) -> "RelativePose":
        return RelativePose(vector[:9].reshape(3, 3).copy(), vector[9:].copy(), *self.cameras)

    def encode(self, model: "RelativePose") -> Vector:
        return np.r_[np.ravel(model.R), np.ravel(model.t) / np.linalg.norm(model.t)]

    def examine(self, run: "Run") -> Degeneracy | None:
        return examine_pose(run)

    def explain_failure(self, run: "Run") -> Degeneracy | None:
        return exact_rotation(run)


@dataclass(frozen=True, eq=False)
class RelativePose(Model):
    """X2 = R X1 + t, with unit t. The residual is Sampson's distance, in pixels."""

    R: Array
    t: Array
    camera1: Camera | None = None
    camera2: Camera | None = None
    parameters = ("R", "t")

    @classmethod
    def problem(cls, *arrays: Any, **options: Any) -> Problem:
        return RelativePoseProblem(*arrays, **options)

    @property
    def essential(self) -> Array:
        return np.cross(np.eye(3), self.t) @ self.R

    def residuals(self, *arrays: Any) -> Array:
        """Of x1 and x2, seen by the fit's cameras unless two more are given."""
        return super().residuals(*arrays, *(self.camera1, self.camera2)[max(len(arrays) - 2, 0) :])

    def apply(self, points: ArrayLike) -> Array:
        """3D points from the first camera's frame into the second's."""
        return np.asarray(points) @ self.R.T + self.t

    def inverse(self) -> "RelativePose":
        return RelativePose(self.R.T, -self.R.T @ self.t, self.camera2, self.camera1)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"essential": self.essential.tolist()}
