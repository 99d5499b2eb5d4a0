"""The pose of a calibrated camera in a map: the location problem of Fischler and Bolles. Its vector is R, then t."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.camera import Camera
from sigmafree.checks import as_rows
from sigmafree.core.problem import Problem
from sigmafree.core.spec import AffineDegeneracy, Frame, Kernels, ModelSpec, Scaling, Side, Solver
from sigmafree.jit.arrays import Array, Indices, Mask, Matrix, Vector
from sigmafree.models.base import Input, Model, difference
from sigmafree.models.reprojection import POINT_COLUMNS, jacobian, retract, seen_by, squared_residuals
from sigmafree.models.similarity import Rigid
from sigmafree.solvers.p3p import p3p

NEAR = 0.2  # Of the inliers' mean distance.


def _encode(model: "AbsolutePose", frame: Frame) -> Vector:
    return np.r_[np.ravel(model.R), (np.ravel(model.t) + model.R @ frame.shift[2:5]) / frame.scale[2]]


def _decode(camera: Camera | None, vector: Vector, frame: Frame) -> "AbsolutePose":
    R = vector[:9].reshape(3, 3).copy()
    return AbsolutePose(R, frame.scale[2] * vector[9:] - R.dot(frame.shift[2:5]), camera)


def _foreground(pose: Vector, values: Matrix, inliers: Mask) -> Indices:
    """Distant points fix the rotation but hardly the position."""
    squares = np.square(values[2:5, : len(inliers)] + pose[9:].dot(pose[:9].reshape(3, 3))[:, None]).sum(0)
    return (squares < NEAR**2 * squares.dot(inliers) / max(np.count_nonzero(inliers), 1)).nonzero()[0]


SPEC = ModelSpec(
    "camera pose",
    Kernels(Solver(p3p, 3, 4), squared_residuals, jacobian, retract, size=12, dim=2, dof=6),
    _encode,
    partial(_decode, None),
    columns=5,
    sides=(Side(0, 2, Scaling.KEEP), Side(2, 5, Scaling.OWN)),
    residual_side=0,
    second=POINT_COLUMNS,
    coherent=np.arange(5),
    affine_degeneracies=[AffineDegeneracy(1, 1, 1)],
    angular=9,
    foreground=_foreground,
    difference=difference,
)


@dataclass(frozen=True, eq=False)
class AbsolutePose(Model):
    """x ~ K (R X + t). The residual is in the image, in pixels, and is infinite behind the camera."""

    R: Array
    t: Array
    camera: Camera | None = None
    inputs, cameras = (Input("x", (2,), "pixels"), Input("X", (3,), "points")), ("camera",)
    headers = "u v x y z", "x y X Y Z", "x X"
    parameters = ("R", "t")

    @classmethod
    def pack(cls, x: Array, X: Array, camera: Camera) -> Problem:
        return seen_by(camera, x, X, SPEC, partial(_decode, camera))

    @property
    def center(self) -> Array:
        """Where the camera stands in the map."""
        return -self.R.T @ self.t

    def apply(self, points: ArrayLike) -> Array:
        """3D points from the map into the camera's frame."""
        return as_rows(points, "points", (3,)) @ self.R.T + self.t

    def inverse(self) -> Rigid:
        """The motion from the camera's frame into the map."""
        return Rigid(self.R.T, self.center)
