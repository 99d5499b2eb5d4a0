"""Errors of an estimate against the truth, and summaries of many errors."""

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.checks import require_positive
from sigmafree.jit.arrays import Array
from sigmafree.models.homography import Homography


def rotation_error(R: ArrayLike, R_true: ArrayLike) -> float:
    """The angle between two 2D or 3D rotations, in degrees."""
    turn = np.asarray(R) @ np.transpose(R_true)
    sine, cosine = np.linalg.norm(turn - turn.T) / np.sqrt(8), (np.trace(turn) - len(turn) + 2) / 2
    return float(np.degrees(np.arctan2(sine, cosine)))


def translation_error(t: ArrayLike, t_true: ArrayLike) -> float:
    """The angle between two directions, in degrees."""
    a, b = (np.ravel(vector) / np.linalg.norm(np.ravel(vector)) for vector in (t, t_true))
    return float(np.degrees(2 * np.arctan2(np.linalg.norm(a - b), np.linalg.norm(a + b))))


def fundamental_pose_errors(
    F: ArrayLike, K1: ArrayLike, K2: ArrayLike, R_true: ArrayLike, t_true: ArrayLike
) -> tuple[float, float]:
    """The rotation and translation errors of the best of the four poses that F gives with these cameras."""
    U, _, Vt = np.linalg.svd(np.transpose(K2) @ np.asarray(F) @ np.asarray(K1))
    handedness, axis = np.linalg.det(U @ Vt), np.outer(U[:, 2], Vt[2])
    swirl = np.outer(U[:, 1], Vt[0]) - np.outer(U[:, 0], Vt[1])
    direction = translation_error(U[:, 2], t_true)
    return min(rotation_error(handedness * (axis + sign * swirl), R_true) for sign in (1, -1)), min(
        direction, 180 - direction
    )


def transfer_error(H: ArrayLike, H_true: ArrayLike, points: ArrayLike) -> float:
    """The mean distance between where two homographies take (N, 2) points."""
    found, true = (Homography(np.asarray(matrix, float)).apply(points) for matrix in (H, H_true))
    return float(np.linalg.norm(found - true, axis=1).mean())


def _errors(errors: ArrayLike) -> Array:
    values = np.asarray(errors, float).ravel()
    if not len(values):
        raise ValueError("errors must not be empty")
    return np.where(np.isnan(values), np.inf, values)


def auc(errors: ArrayLike, limit: float) -> float:
    """The area under the curve of problems solved against error, up to `limit`, from 0 to 1. NaN is unsolved."""
    require_positive(limit, "limit")
    return float(np.clip(1 - _errors(errors) / limit, 0, 1).mean())


def maa(errors: ArrayLike, thresholds: ArrayLike) -> float:
    """Mean average accuracy: the share of errors under each threshold, averaged over the thresholds."""
    return float((_errors(errors)[:, None] < np.ravel(thresholds)).mean())
