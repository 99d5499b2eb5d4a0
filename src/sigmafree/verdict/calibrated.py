"""The two ways in which a relative pose is not determined: no translation, and a plane's two poses."""

import math
from typing import TYPE_CHECKING

import numpy as np

from sigmafree.engine.least_squares import Loss
from sigmafree.engine.polish import refine
from sigmafree.jit.arrays import Array, Vector
from sigmafree.models.rotation import Rotation
from sigmafree.verdict.degeneracy import Degeneracy
from sigmafree.verdict.parallax import (
    DOMINANT,
    ON_PLANE,
    Plane,
    dominant_plane,
    exact_plane,
    finds_parallax,
    plane_of,
    shows_parallax,
    with_parallax,
)

if TYPE_CHECKING:
    from sigmafree.fitting.run import Run

SAME_POSE = math.radians(5)  # Two poses nearer than this are one answer.
NEARLY_A_ROTATION = 50.0  # In noise levels: the spread of a homography's singular values that is worth a closer look.
PLANAR = 0.9  # With less of the support on the plane, the rest of it decides between the two poses.
DECISIVE = 2.0  # Standard deviations.
EDGE_ON, STILL = 0.01, 0.03  # They keep the prior finite for a plane seen edge-on, and for no rotation.
PRIOR_WEIGHT = 1.25  # Standard deviations for one unit of log prior.
NO_TRANSLATION = "A rotation alone explains the matches, so the direction of translation is not determined."


def _members(plane: Plane) -> Array:
    return (plane.squares < (ON_PLANE * plane.noise) ** 2).nonzero()[0]


def _as_rotation(run: "Run", plane: Plane) -> Plane | None:
    """The rotation that aligns the rays of the plane's matches (Kabsch 1976), if it fits them too."""
    members = _members(plane)
    rays = np.ones((2, 3, len(members)))
    rays[:, :2] = run.rows.values[:4].take(members, axis=1).reshape(2, 2, -1)
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    U, _, Vt = np.linalg.svd(rays[1] @ rays[0].T)
    U[:, 2] *= np.linalg.det(U @ Vt)
    rotation = plane_of(run, U @ Vt, plane.noise)
    return rotation if len(_members(rotation)) >= DOMINANT * len(members) else None


def _poses_of(H: Array, ray: Array) -> list[tuple[Vector, float]]:
    """The two poses with H ~ R + t n' that put the plane ahead along `ray` (Ma, Soatto, Kosecka and Sastry 2004).

    Each comes with its log prior. Features lie on a plane in proportion to the area that it shows each camera, and
    small rotations are more common than large ones.
    """
    _, (large, middle, small), (v1, v2, v3) = np.linalg.svd(H)
    H, first, third = H / middle, math.sqrt(1 - (small / middle) ** 2), math.sqrt((large / middle) ** 2 - 1)
    length, poses = math.hypot(first, third), []
    for sign in (1, -1):
        kept, normal = (first * v1 + sign * third * v3) / length, (first * v3 - sign * third * v1) / length
        before = np.array((v2, kept, normal))
        (a0, a1, a2), (b0, b1, b2) = (before[:2] @ H.T).tolist()
        after = np.array(((a0, a1, a2), (b0, b1, b2), (a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0)))
        after[2] *= np.linalg.det(before)
        R = after.T @ before
        t, facing = (H - R) @ normal, normal @ ray
        angle = math.acos(min(max((R.trace() - 1) / 2, -1), 1))
        log_prior = math.log(abs(facing * (R @ normal) @ (H @ ray)) + EDGE_ON) - 0.5 * math.log(angle + STILL)
        poses.append((np.concatenate((R.ravel(), t * math.copysign(1 / math.hypot(*t), facing))), log_prior))
    return poses


def _apart(first: Vector, second: Vector) -> float:
    """About the larger of the angles between two rotations and two translations."""
    return max(math.dist(first[:9], second[:9]) / math.sqrt(2), math.dist(first[9:], second[9:]))


def _lead(run: "Run", rival: Vector) -> float:
    """How much better the answer fits than `rival`, in standard deviations of what noise alone would give."""
    mine, theirs = (np.fmin(run.squares(vector) / run.cut**2, 1.0) for vector in (run.answer, rival))
    gains = (theirs - mine) * run.rows.weights[: run.rows.length]
    return float(gains.sum() / math.sqrt(gains @ gains + 1.0))


def examine_pose(run: "Run") -> Degeneracy | None:
    plane = dominant_plane(run)
    if plane is None:
        return None
    stretch = np.linalg.svd(plane.H, compute_uv=False)
    if 1 - stretch[2] / stretch[0] < NEARLY_A_ROTATION * plane.noise / run.extent**2 and (
        rotation := _as_rotation(run, plane)
    ):
        epipoles = [vector[9:] for vector in with_parallax(run, rotation)]
        guesses = [np.concatenate((rotation.H.ravel(), sign * t)) for t in epipoles for sign in (1, -1)]
        return None if finds_parallax(run, rotation, guesses) else Degeneracy(NO_TRANSLATION, Rotation(rotation.H))
    if not 0 < stretch[2] < stretch[0]:
        return None

    poses = _poses_of(plane.H, np.array((*run.rows.values[:2, _members(plane)].mean(1), 1.0)))
    run.reconsider([pose for pose, _ in poses])
    (_, own_prior), (rival, rival_prior) = sorted(poses, key=lambda pose: _apart(pose[0], run.answer))
    refine.run(run.geometry, run.rows, rival, Loss(2 * run.loss.width, run.loss.cut), 10)
    if _apart(rival, run.answer) < SAME_POSE or not run.allows(rival):
        return None
    lead = _lead(run, rival) + PRIOR_WEIGHT * (own_prior - rival_prior)
    if lead < 0 and run.options.refine == "full":
        rival, better = run.answer, rival
        run.adopt(better)
    inliers = run.inliers()
    flat = np.average(plane.squares[inliers] < (ON_PLANE * plane.noise) ** 2, weights=run.rows.weights[inliers])
    if flat < PLANAR or abs(lead) > DECISIVE or shows_parallax(run, plane):
        return None
    reason = "The scene is planar, and two poses fit it equally well: `model` and `alternative`."
    return Degeneracy(reason, alternative=run.problem.decode(rival))


def exact_rotation(run: "Run") -> Degeneracy | None:
    plane = exact_plane(run)
    rotation = None if plane is None else _as_rotation(run, plane)
    return None if rotation is None else Degeneracy(NO_TRANSLATION, Rotation(rotation.H))
