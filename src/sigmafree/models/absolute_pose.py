"""The pose of a camera in a map: the location problem of Fischler and Bolles."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.camera import Camera
from sigmafree.checks import as_rows
from sigmafree.core.problem import Problem
from sigmafree.core.spec import AffineDegeneracy, Frame, Kernels, ModelSpec, Scaling, Side, Solver
from sigmafree.jit.algebra import along, apply, dot, matrix_at, transposed, triple_at
from sigmafree.jit.arrays import Array, Indices, Mask, Matrix, Vector
from sigmafree.jit.compile import stage
from sigmafree.models.base import Input, difference
from sigmafree.models.reprojection import (
    LOG_ZOOM,
    POINT_COLUMNS,
    POSE_SIZE,
    RADIAL,
    jacobian,
    retract,
    seen_by,
    squared_residuals,
)
from sigmafree.models.similarity import Rigid
from sigmafree.models.viewing import (
    DIRECTIONS,
    FOCAL_SPREAD,
    PLAIN_CONSTANTS,
    RADIAL_SPREAD,
    Viewing,
    focal_of,
    levelled,
    log_zoom,
    unfixed_focal,
    with_priors,
    zoomed,
)
from sigmafree.solvers.p3p import p3p
from sigmafree.solvers.rays import FOCALS
from sigmafree.solvers.upright import upright_two_point

NEAR = 0.2  # Of the inliers' mean distance.
UNFIXED_FOCAL = unfixed_focal(1, "the points are far away, or lie on a plane that faces the camera")


def encode(model: Any, frame: Frame, guess: Camera | None = None, radial: bool = False) -> Vector:
    """With a `guess`, the model's own lens counts too."""
    t = (np.ravel(model.t) + model.R @ frame.shift[2:5]) / frame.scale[2]
    lens = (model.distortion if radial else 0.0, log_zoom(model.camera, guess)) if guess else (0.0, 0.0)
    return np.r_[np.ravel(model.R), t, lens]


def pose_of(vector: Vector, frame: Frame) -> tuple[Array, Array]:
    R = vector[:9].reshape(3, 3).copy()
    return R, frame.scale[2] * vector[9:12] - R.dot(frame.shift[2:5])


def _decode(camera: Camera | None, estimated: tuple[str, ...], vector: Vector, frame: Frame) -> "AbsolutePose":
    if estimated:
        camera = zoomed(camera, vector.item(LOG_ZOOM))
        camera = Camera(camera.K, [vector.item(RADIAL)], "radial") if "distortion" in estimated else camera
    return AbsolutePose(*pose_of(vector, frame), camera, estimated=estimated)


def solver_for(gravity: Any, constants: Vector, otherwise: Solver) -> Solver:
    if gravity is None:
        return otherwise
    levelled(constants, gravity, "the vertical in the camera's frame, or that and the vertical in the map", True)
    return Solver(upright_two_point, 2, 4)


@stage
def _foreground(pose: Vector, rows: Matrix, inliers: Mask) -> Indices:
    """Distant points fix the rotation but hardly the position."""
    away, squares = apply(transposed(matrix_at(pose, 0)), triple_at(pose, 9)), np.empty(len(inliers))
    total = count = 0.0
    for i in range(len(inliers)):
        ray = along(away, (rows[2, i], rows[3, i], rows[4, i]), 1.0)
        squares[i] = dot(ray, ray)
        total, count = total + (squares[i] if inliers[i] else 0.0), count + inliers[i]
    return (squares < NEAR**2 * total / max(count, 1.0)).nonzero()[0]


SPEC = ModelSpec(
    "camera pose",
    Kernels(Solver(p3p, 3, 4), squared_residuals, jacobian, retract, size=POSE_SIZE, dim=2, dof=6),
    encode,
    partial(_decode, None, ()),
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
class AbsolutePose(Viewing):
    """x ~ K (R X + t). The residual is in the image, in pixels, and is infinite behind the camera."""

    R: Array
    t: Array
    camera: Camera | None = None
    inputs, cameras = (Input("x", (2,), "pixels"), Input("X", (3,), "points")), ("camera",)
    headers = "u v x y z", "x y X Y Z", "x X"
    keywords = "estimate", "gravity"
    estimates: ClassVar = {"focal": ("focal",), "focal+distortion": ("focal", "distortion")}

    @classmethod
    def pack(
        cls, x: Array, X: Array, camera: Camera | None, estimate: str | None = None, gravity: Any = None
    ) -> Problem:
        estimated, constants = cls.estimates.get(estimate or "", ()), PLAIN_CONSTANTS.copy()
        if (radial := "distortion" in estimated) and camera:
            if any(camera.distortion[1:]):
                raise ValueError(f"estimate={estimate!r} fits one radial term, so camera must have no others")
            camera = Camera(camera.K)
        solver, spreads = solver_for(gravity, constants, SPEC.kernels.solver), (RADIAL_SPREAD, FOCAL_SPREAD)
        spec = SPEC._replace(
            kernels=with_priors(SPEC.kernels, solver, spreads[2 - len(estimated) :]),
            decode=partial(_decode, camera, estimated),
        )
        if estimated:
            constants[FOCALS] = 1
            spec = spec._replace(encode=partial(encode, guess=camera, radial=radial), unfixed=UNFIXED_FOCAL)
        return seen_by(camera or DIRECTIONS, x, X, spec, constants)

    @property
    def focal(self) -> float:
        """The camera's focal length, in pixels."""
        return focal_of(self.camera)

    @property
    def distortion(self) -> float:
        """The camera's first coefficient of distortion."""
        return self.camera.distortion[0] if self.camera and self.camera.distortion else 0.0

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
