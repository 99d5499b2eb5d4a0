"""The pose of a second calibrated camera. Its vector is R, then the unit t."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.camera import Camera
from sigmafree.core.problem import Problem
from sigmafree.core.spec import SLACK, AffineDegeneracy, Frame, Kernels, Scaling, Solver, Submodel
from sigmafree.jit.algebra import crossed, flat, matrix_at, perpendiculars, put, rotated, tilted, triple_at
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import kernel
from sigmafree.jit.lanes import minimum, packs, stack_floats, where
from sigmafree.models.base import MATCH_HEADERS, MATCHES, Model
from sigmafree.models.epipolar import rays_at, sampson_jacobian, sampson_terms
from sigmafree.models.matches import match_spec
from sigmafree.models.rotation import Rotation
from sigmafree.solvers.five_point import depths, five_point
from sigmafree.solvers.plane_poses import plane_poses

# Noise can put a distant point behind the cameras. This much negative parallax, in radii of the data, is forgiven.
FORGIVEN_PARALLAX = 0.01


@kernel
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    """Matches whose parallax is under `-constants[SLACK]` lie behind a camera, and are outliers."""
    R, t, lanes, out = matrix_at(model, 0), triple_at(model, 9), packs(rows), packs(squares)
    E = crossed(t, R)
    for j in range(start, stop):
        x1, x2 = rays_at(lanes, j)
        error, norm, _, _ = sampson_terms(E, constants, lanes, j)
        first, second = depths(R, t, x1, x2)
        out[j] = where(minimum(first, second) > -constants[SLACK], error * error / norm, math.inf)


@kernel
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    R, t, basis = matrix_at(model, 0), triple_at(model, 9), stack_floats(5, 9)
    for k in range(3):
        put(basis[k], 0, flat(crossed(t, crossed((1.0 * (k == 0), 1.0 * (k == 1), 1.0 * (k == 2)), R))))
    for k in range(2):
        put(basis[3 + k], 0, flat(crossed(perpendiculars(t)[k], R)))
    sampson_jacobian(crossed(t, R), basis, constants, rows, start, stop, out)


@kernel
def retract(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    R, t = rotated(matrix_at(model, 0), triple_at(delta, 0)), tilted(triple_at(model, 9), delta[3], delta[4])
    put(moved, 0, flat(R) + t)


def _encode(model: "RelativePose", frame: Frame) -> Vector:
    return np.r_[np.ravel(model.R), np.ravel(model.t) / np.linalg.norm(model.t)]


def _with_epipole(R: Array, fundamental: Vector) -> list[Vector]:
    return [np.concatenate((R.ravel(), sign * fundamental[9:])) for sign in (1, -1)]


NO_TRANSLATION = "A rotation alone explains the matches, so the direction of translation is not determined."
KERNELS = Kernels(Solver(five_point, 5, 10), squared_residuals, jacobian, retract, 12, dim=1, dof=5, high_leverage=True)
SPEC = match_spec(
    "relative pose",
    KERNELS,
    _encode,
    None,
    Scaling.KEEP,
    affine_degeneracies=[AffineDegeneracy(side, 1, 2) for side in (0, 1)],
    angular=12,
)


@dataclass(frozen=True, eq=False)
class RelativePose(Model):
    """X2 = R X1 + t, with unit t. The residual is Sampson's distance, in pixels."""

    R: Array
    t: Array
    camera1: Camera | None = None
    camera2: Camera | None = None
    inputs, headers, cameras = MATCHES, MATCH_HEADERS, ("camera1", "camera2")
    parameters = ("R", "t")

    @classmethod
    def pack(cls, x1: Array, x2: Array, camera1: Camera, camera2: Camera) -> Problem:
        focal, blocks, metrics = float(camera2.K[0, 0]), {0: camera1.normalise(x1), 2: camera2.normalise(x2)}, []
        for camera, rays in zip((camera1, camera2), blocks.values(), strict=True):
            a, b, c = camera.pixel_metric(rays)
            metrics += [focal / a, -focal * b / (a * c), focal / c]
        if camera1.distorts or camera2.distorts:
            blocks[4], metrics = np.column_stack(np.broadcast_arrays(*metrics)), [1.0, 0.0, 1.0] * 2
        spec = SPEC._replace(
            decode=lambda vector, frame: cls(vector[:9].reshape(3, 3).copy(), vector[9:].copy(), camera1, camera2),
            columns=10 if 4 in blocks else 4,
            unit=focal,
            constants=lambda frame: np.array([FORGIVEN_PARALLAX * frame.extent, *metrics]),
            submodel=Submodel(
                NO_TRANSLATION, lambda R, frame: Rotation(R, camera1, camera2), _with_epipole, plane_poses
            ),
        )
        return Problem(spec, blocks)

    @property
    def essential(self) -> Array:
        return np.cross(np.eye(3), self.t) @ self.R

    def pixel_fundamental(self) -> Array | None:
        if not (self.camera1 and self.camera2) or self.camera1.distorts or self.camera2.distorts:
            return None
        return np.linalg.inv(self.camera2.K).T @ self.essential @ np.linalg.inv(self.camera1.K)

    def apply(self, points: ArrayLike) -> Array:
        """3D points from the first camera's frame into the second's."""
        return np.asarray(points) @ self.R.T + self.t

    def inverse(self) -> "RelativePose":
        return RelativePose(self.R.T, -self.R.T @ self.t, self.camera2, self.camera1)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"essential": self.essential.tolist()}
