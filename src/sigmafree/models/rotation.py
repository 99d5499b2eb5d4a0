"""The rotation between two calibrated views from one place.

It is a camera pose with t = 0, whose points are the first camera's rays. Its vector is R, then that t.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.camera import Camera
from sigmafree.checks import as_rows
from sigmafree.core.problem import Problem
from sigmafree.core.spec import AffineDegeneracy, Frame, Kernels, ModelSpec, Scaling, Side, Solver
from sigmafree.jit.algebra import along, flat, minus, unit
from sigmafree.jit.arrays import Array, IndexMatrix, Matrix, Vector
from sigmafree.jit.compile import kernel
from sigmafree.jit.lanes import splat
from sigmafree.models.base import MATCH_HEADERS, MATCHES, Model, difference
from sigmafree.models.reprojection import POINT_COLUMNS, jacobian, retract, seen_by, squared_residuals
from sigmafree.solvers.batch import emit, pick_ray
from sigmafree.solvers.triangles import LENGTH_TOLERANCE, distance, turning


@kernel
def two_rays(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    """It aligns the bisectors, so that both rays share the error. A rotation keeps the angle between them."""
    a1, a2 = unit(pick_ray(rows, 2, samples, 0)), unit(pick_ray(rows, 2, samples, 1))
    b1, b2 = unit(pick_ray(rows, 0, samples, 0)), unit(pick_ray(rows, 0, samples, 1))
    valid, zero = abs(distance(a1, a2) - distance(b1, b2)) < LENGTH_TOLERANCE * distance(b1, b2), splat(0.0)
    R = turning(along(a1, a2, zero + 1.0), minus(a1, a2), along(b1, b2, zero + 1.0), minus(b1, b2))
    return emit(models, 0, samples, valid, flat(R) + (zero, zero, zero))


def _decode(cameras: tuple[Camera, ...], vector: Vector, frame: Frame) -> "Rotation":
    return Rotation(vector[:9].reshape(3, 3).copy(), *cameras)


SPEC = ModelSpec(
    "rotation",
    Kernels(Solver(two_rays, 2), squared_residuals, jacobian, retract, size=12, dim=2, dof=3, written=(2, 6)),
    lambda model, frame: np.r_[np.ravel(model.R), np.zeros(3)],
    partial(_decode, ()),
    columns=5,
    sides=(Side(2, 4, Scaling.KEEP), Side(0, 2, Scaling.KEEP)),
    second=POINT_COLUMNS,
    coherent=np.array([2, 3, 0, 1]),
    affine_degeneracies=[AffineDegeneracy(side, 0, 1, 0.5) for side in (0, 1)],
    difference=difference,
)


@dataclass(frozen=True, eq=False)
class Rotation(Model):
    """X2 = R X1. The residual is in the second image, in pixels."""

    R: Array
    camera1: Camera | None = None
    camera2: Camera | None = None
    inputs, headers, cameras = MATCHES, MATCH_HEADERS, ("camera1", "camera2")
    parameters = ("R",)

    @classmethod
    def pack(cls, x1: Array, x2: Array, camera1: Camera, camera2: Camera) -> Problem:
        rays = np.c_[camera1.normalise(x1), np.ones(len(x1))]
        return seen_by(camera2, x2, rays, SPEC, partial(_decode, (camera1, camera2)))

    def apply(self, points: ArrayLike) -> Array:
        """3D points from the first camera's frame into the second's."""
        return as_rows(points, "points", (3,)) @ self.R.T

    def transfer(self, pixels: ArrayLike) -> Array:
        """Pixels from the first image into the second."""
        if self.camera1 is None or self.camera2 is None:
            raise ValueError("this rotation has no cameras")
        rays = self.camera1.normalise(pixels)
        return self.camera2.project(self.apply(np.c_[rays, np.ones(len(rays))]))

    def inverse(self) -> "Rotation":
        return Rotation(self.R.T, self.camera2, self.camera1)
