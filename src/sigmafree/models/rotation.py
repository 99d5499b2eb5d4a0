"""The rotation between two views from one place. It is a camera pose with t = 0, whose points are the first rays."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.camera import Camera
from sigmafree.camera.charts import ray_of
from sigmafree.checks import as_rows
from sigmafree.core.problem import Problem
from sigmafree.core.spec import AffineDegeneracy, Frame, Kernels, ModelSpec, Scaling, Side, Solver
from sigmafree.jit.arrays import Array, Vector
from sigmafree.models.base import MATCH_HEADERS, MATCHES, difference
from sigmafree.models.reprojection import (
    LOG_ZOOM,
    POINT_COLUMNS,
    POSE_SIZE,
    jacobian,
    retract,
    seen_by,
    squared_residuals,
)
from sigmafree.models.viewing import (
    DIRECTIONS,
    FOCAL_SPREAD,
    PLAIN_CONSTANTS,
    Viewing,
    focal_of,
    log_zoom,
    unfixed_focal,
    with_priors,
    zoomed,
)
from sigmafree.solvers.rays import TURNING
from sigmafree.solvers.two_rays import two_rays, two_rays_and_focal

UNFIXED_FOCAL = unfixed_focal(1, "the camera hardly turns, or turns only about its own axis")


def _encode(model: "Rotation", frame: Frame, guess: Camera | None = None) -> Vector:
    return np.r_[np.ravel(model.R), np.zeros(4), log_zoom(model.camera2, guess) if guess else 0.0]


def _decode(cameras: tuple[Any, ...], estimated: tuple[str, ...], vector: Vector, frame: Frame) -> "Rotation":
    if estimated:
        cameras = tuple(zoomed(camera, vector.item(LOG_ZOOM)) for camera in cameras)
    return Rotation(vector[:9].reshape(3, 3).copy(), *cameras, estimated=estimated)


SPEC = ModelSpec(
    "rotation",
    Kernels(Solver(two_rays, 2), squared_residuals, jacobian, retract, size=POSE_SIZE, dim=2, dof=3, written=(2, 6)),
    _encode,
    partial(_decode, (), ()),
    columns=5,
    sides=(Side(2, 4, Scaling.KEEP), Side(0, 2, Scaling.KEEP)),
    second=POINT_COLUMNS,
    coherent=np.array([2, 3, 0, 1]),
    affine_degeneracies=[AffineDegeneracy(side, 0, 1, 0.5) for side in (0, 1)],
    difference=difference,
)


@dataclass(frozen=True, eq=False)
class Rotation(Viewing):
    """X2 = R X1. The residual is in the second image, in pixels."""

    R: Array
    camera1: Camera | None = None
    camera2: Camera | None = None
    inputs, headers, cameras, keywords = MATCHES, MATCH_HEADERS, ("camera1", "camera2"), ("estimate",)
    pose_parameters = ("R",)
    estimates: ClassVar = {"shared_focal": ("focal",)}

    @classmethod
    def pack(
        cls, x1: Array, x2: Array, camera1: Camera | None, camera2: Camera | None, estimate: str | None = None
    ) -> Problem:
        first, constants, estimated = camera1 or DIRECTIONS, PLAIN_CONSTANTS.copy(), ("focal",) * bool(estimate)
        spec = SPEC._replace(decode=partial(_decode, (camera1, camera2), estimated))
        if estimate:
            constants[TURNING] = 1.0
            kernels = with_priors(SPEC.kernels, Solver(two_rays_and_focal, 2, 4), (FOCAL_SPREAD,))
            spec = spec._replace(kernels=kernels, encode=partial(_encode, guess=camera2), unfixed=UNFIXED_FOCAL)
        x, y = first.chart(x1, first.wide).T
        with np.errstate(over="ignore"):
            return seen_by(camera2 or DIRECTIONS, x2, np.array(ray_of(x, y, first.wide)).T, spec, constants)

    @property
    def focal(self) -> float:
        """The second camera's focal length, in pixels."""
        return focal_of(self.camera2)

    def apply(self, points: ArrayLike) -> Array:
        """3D points from the first camera's frame into the second's."""
        return as_rows(points, "points", (3,)) @ self.R.T

    def transfer(self, pixels: ArrayLike) -> Array:
        """Pixels from the first image into the second."""
        if self.camera1 is None or self.camera2 is None:
            raise ValueError("this rotation has no cameras")
        return self.camera2.project(self.apply(self.camera1.rays(pixels)))

    def inverse(self) -> "Rotation":
        return Rotation(self.R.T, self.camera2, self.camera1)
