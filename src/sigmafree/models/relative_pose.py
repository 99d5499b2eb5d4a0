"""The pose of a second camera. Its vector is R, the unit t, and the log of each focal length over its guess."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.camera import Camera
from sigmafree.checks import as_rows, require_length
from sigmafree.core.problem import Problem
from sigmafree.core.spec import SLACK, AffineDegeneracy, Frame, Kernels, Scaling, Solver, Submodel
from sigmafree.jit.algebra import (
    Triple,
    crossed,
    fill,
    flat,
    matrix_at,
    perpendiculars,
    put,
    rotated,
    tilted,
    times,
    triple_at,
)
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import inlined, kernel, shared_stage
from sigmafree.jit.lanes import minimum, packs, stack_floats, where
from sigmafree.models.base import MATCH_HEADERS, MATCHES
from sigmafree.models.epipolar import rays_at, sampson_jacobian, sampson_terms
from sigmafree.models.fundamental import PLANAR
from sigmafree.models.homography import Homography
from sigmafree.models.matches import match_spec
from sigmafree.models.rotation import Rotation
from sigmafree.models.viewing import (
    DIRECTIONS,
    FOCAL_SPREAD,
    PLAIN_CONSTANTS,
    Viewing,
    focal_of,
    levelled,
    log_zoom,
    unfixed_focal,
    with_priors,
    zoomed,
)
from sigmafree.solvers.five_point import depths, five_point
from sigmafree.solvers.plane_poses import essential_poses
from sigmafree.solvers.rays import CURVED, FIRST_LEVEL, FIRST_METRIC, FOCALS, zoom_of
from sigmafree.solvers.triangulation import triangulated
from sigmafree.solvers.upright import upright_three_point

# Noise can put a distant point behind the cameras. This much negative parallax, in radii of the data, is forgiven.
FORGIVEN_PARALLAX = 0.01
# The search forgives more: real matches slide along their epipolar lines, and a focal length may not yet be right. Or a
# pose that puts everything near could hold more rows, loosely, than the true one. Set by AUC on real pairs.
SEARCHED_PARALLAX = 0.08
STEADY = math.radians(7.5)  # A standard error within which a pose is one answer: half of what makes another.


@inlined
def _between_charts(E: Triple, first: float, second: float) -> Triple:
    """For rays whose z is so many times longer than the charts have it."""
    a, b, c = E[0], E[1], times(E[2], second)
    return (a[0], a[1], a[2] * first), (b[0], b[1], b[2] * first), (c[0], c[1], c[2] * first)


@inlined
def _is_ahead(model: Vector, constants: Vector, rays: Any, zoom1: float, zoom2: float) -> Any:
    (x1, y1, z1), (x2, y2, z2) = rays
    first, second = depths(matrix_at(model, 0), triple_at(model, 9), (x1, y1, z1 * zoom1), (x2, y2, z2 * zoom2))
    return minimum(first, second) > -constants[SLACK] * zoom1 * zoom2


@inlined
def _squares(model: Vector, constants: Vector, lanes: Any, start: int, stop: int, out: Any, curved: float) -> None:
    R, t, zoom1, zoom2 = matrix_at(model, 0), triple_at(model, 9), zoom_of(model[12]), zoom_of(model[13])
    M = _between_charts(crossed(t, R), zoom1, zoom2)
    for j in range(start, stop):
        error, norm, _, _ = sampson_terms(M, constants, lanes, j, curved)
        ahead = _is_ahead(model, constants, rays_at(lanes, j, curved), zoom1, zoom2)
        out[j] = where(ahead, error * error / norm, math.inf)


@kernel
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    """Matches whose parallax is under `-constants[SLACK]` lie behind a camera, and are outliers."""
    if constants[CURVED]:  # With the chart known, each loop is free of branches.
        _squares(model, constants, packs(rows), start, stop, packs(squares), 1.0)
    else:
        _squares(model, constants, packs(rows), start, stop, packs(squares), 0.0)


@kernel
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    """After the pose's five directions come the first focal length's and the second's, which may be the same one."""
    R, t, zoom1, zoom2 = matrix_at(model, 0), triple_at(model, 9), zoom_of(model[12]), zoom_of(model[13])
    M, basis = _between_charts(crossed(t, R), zoom1, zoom2), stack_floats(7, 9)[: len(out) - 1]
    for k in range(5):
        if k < 3:
            slope = crossed(t, crossed((1.0 * (k == 0), 1.0 * (k == 1), 1.0 * (k == 2)), R))
        else:
            slope = crossed(perpendiculars(t)[k - 3], R)
        put(basis[k], 0, flat(_between_charts(slope, zoom1, zoom2)))
    if len(basis) > 5:
        fill(basis[5], 0.0)
        fill(basis[-1], 0.0)
        for k in range(3):
            basis[5, 3 * k + 2] += M[k][2]
            basis[-1, 6 + k] += M[2][k]
    sampson_jacobian(M, basis, constants, rows, start, stop, out)
    # Or free focal lengths would carry a pose with t reversed to where it fits every match, all behind the cameras.
    lanes, terms = packs(rows), packs(out)
    for j in range(stop - start if constants[FOCALS] else 0):
        ahead = _is_ahead(model, constants, rays_at(lanes, start + j, 0.0), zoom1, zoom2)
        terms[0, 0, j] = where(ahead, terms[0, 0, j], math.nan)


@kernel
def retract(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    R, t = rotated(matrix_at(model, 0), triple_at(delta, 0)), tilted(triple_at(model, 9), delta[3], delta[4])
    first, second = (delta[5], delta[-1]) if len(delta) > 5 else (0.0, 0.0)
    put(moved, 0, flat(R) + t + (model[12] + first, model[13] + second))


@shared_stage
def reversed_step(pose: Vector) -> Vector:
    """It has the same epipolar lines."""
    reverse = pose.copy()
    reverse[9], reverse[10], reverse[11] = -pose[9], -pose[10], -pose[11]
    return reverse


@np.errstate(all="ignore")
def inverse_depths(pose: Vector, values: Array) -> Vector:
    """Of some rows on the flat chart, in the first camera, up to a positive factor."""
    first, second = (np.c_[values[2 * k : 2 * k + 2].T, np.full(values.shape[1], np.exp(pose[12 + k]))] for k in (0, 1))
    normal = np.cross(second, pose[9:12])
    return (np.cross(first @ pose[:9].reshape(3, 3).T, second) * normal).sum(1) / np.square(normal).sum(1)


def _encode(model: "RelativePose", frame: Frame, guesses: tuple[Any, ...] = (), shared: bool = False) -> Vector:
    zooms = list(map(log_zoom, (model.camera1, model.camera2), guesses)) or [0.0, 0.0]
    return np.r_[np.ravel(model.R), np.ravel(model.t) / np.linalg.norm(model.t), zooms[shared], zooms[1]]


def _decode(cameras: tuple[Any, ...], estimated: tuple[str, ...], vector: Vector, frame: Frame) -> "RelativePose":
    cameras = tuple(map(zoomed, cameras, vector[12:].tolist())) if estimated else cameras
    return RelativePose(vector[:9].reshape(3, 3).copy(), vector[9:12].copy(), *cameras, estimated=estimated)


def _with_epipole(R: Array, fundamental: Vector) -> list[Vector]:
    return [np.concatenate((R.ravel(), sign * fundamental[9:], (0.0, 0.0))) for sign in (1, -1)]


def _in_pixels(cameras: tuple[Any, ...], H: Array, frame: Frame) -> Homography:
    matrix = cameras[1].K @ H @ np.linalg.inv(cameras[0].K)
    return Homography(matrix / (matrix[2, 2] or 1.0))


@np.errstate(all="ignore")
def _table(x1: Array, x2: Array, eyes: tuple[Any, Any], constants: Vector) -> dict[int, Array]:
    """It completes `constants`."""
    focal, curved, metrics = eyes[1].focal, eyes[0].wide or eyes[1].wide, []
    blocks = {0: eyes[0].chart(x1, curved), 2: eyes[1].chart(x2, curved)}
    for eye, chart in zip(eyes, blocks.values(), strict=True):
        a, b, c = eye.pixel_metric(chart, curved)
        metrics += [focal / a, -focal * b / (a * c), focal / c]
    constants[CURVED] = curved
    if eyes[0].distorts or eyes[1].distorts:
        return blocks | {4: np.column_stack(np.broadcast_arrays(*metrics))}
    constants[FIRST_METRIC:FIRST_LEVEL] = metrics
    return blocks


NO_FOCAL = "the camera does not turn, or both views look at one point from the same distance"
NO_TRANSLATION = "A rotation alone explains the matches, so the direction of translation is not determined."
KERNELS = Kernels(Solver(five_point, 5, 10), squared_residuals, jacobian, retract, 14, dim=1, dof=5, high_leverage=True)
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
class RelativePose(Viewing):
    """X2 = R X1 + t, with unit t. The residual is Sampson's distance, in pixels."""

    R: Array
    t: Array
    camera1: Camera | None = None
    camera2: Camera | None = None
    inputs, headers, cameras = MATCHES, MATCH_HEADERS, ("camera1", "camera2")
    keywords = "estimate", "gravity"
    estimates: ClassVar = {"focal": ("focal1", "focal2"), "shared_focal": ("focal1", "focal2")}

    @classmethod
    def pack(
        cls,
        x1: Array,
        x2: Array,
        camera1: Camera | None,
        camera2: Camera | None,
        estimate: str | None = None,
        gravity: Any = None,
    ) -> Problem:
        cameras, constants, solver = (camera1, camera2), PLAIN_CONSTANTS.copy(), KERNELS.solver
        blocks = _table(x1, x2, (camera1 or DIRECTIONS, camera2 or DIRECTIONS), constants)
        constants[FOCALS] = focals = 2 if estimate == "focal" else 1 if estimate else 0
        if gravity is not None:
            levelled(constants, gravity, "a pair: the vertical in each camera's frame")
            solver = Solver(upright_three_point, 3, 4)
        spec = SPEC._replace(
            kernels=with_priors(KERNELS, solver, (FOCAL_SPREAD,) * focals),
            decode=partial(_decode, cameras, cls.estimates.get(estimate or "", ())),
            columns=10 if 4 in blocks else 4,
            unit=(camera2 or DIRECTIONS).focal,
            constants=constants,
            slack=SEARCHED_PARALLAX,
            submodel=Submodel(NO_TRANSLATION, lambda R, frame: Rotation(R, *cameras), _with_epipole, True),
        )
        if focals:  # A plane fits every focal length, as it fits every fundamental matrix.
            spec = spec._replace(
                encode=partial(_encode, guesses=cameras, shared=focals == 1),
                submodel=Submodel(PLANAR, partial(_in_pixels, cameras), lambda H, F: essential_poses(F)),
                iterations=5000,  # More found nothing more on real pairs.
                unfixed=unfixed_focal(focals, NO_FOCAL, STEADY),
            )
        return Problem(spec, blocks)

    @property
    def focal1(self) -> float:
        """The first camera's focal length, in pixels."""
        return focal_of(self.camera1)

    @property
    def focal2(self) -> float:
        return focal_of(self.camera2)

    @property
    def essential(self) -> Array:
        x, y, z = np.ravel(self.t).tolist()
        return np.array(((0, -z, y), (z, 0, -x), (-y, x, 0))) @ self.R

    def pixel_fundamental(self) -> Array | None:
        if not (self.camera1 and self.camera2) or self.camera1.distorts or self.camera2.distorts:
            return None
        return np.linalg.inv(self.camera2.K).T @ self.essential @ np.linalg.inv(self.camera1.K)

    def apply(self, points: ArrayLike) -> Array:
        """3D points from the first camera's frame into the second's."""
        return np.asarray(points) @ self.R.T + self.t

    def triangulate(self, x1: ArrayLike, x2: ArrayLike) -> tuple[Array, Array]:
        """The (N, 3) points of matches, and each one's angle of parallax, in radians.

        Points are in the first camera's frame, in units of the baseline. One that would lie behind a camera is NaN.
        """
        eyes = self.camera1 or DIRECTIONS, self.camera2 or DIRECTIONS
        first = eyes[0].rays(as_rows(x1, "x1", (2 if self.camera1 else 3,)))
        second = eyes[1].rays(as_rows(x2, "x2", (2 if self.camera2 else 3,)))
        require_length(second, "x2", len(first), "x1")
        return triangulated(first, second @ self.R, -self.R.T @ self.t, eyes[1].focal / eyes[0].focal)

    def inverse(self) -> "RelativePose":
        return RelativePose(self.R.T, -self.R.T @ self.t, self.camera2, self.camera1)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"essential": self.essential.tolist()}
