"""Errors of an estimate against the truth, and summaries of many errors.

An estimate that means nothing, such as a zero direction or a mirror for a rotation, has the error NaN. The summaries
count NaN as unsolved, so one failure does not end an evaluation.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.checks import as_real, require_positive
from sigmafree.jit.arrays import Array
from sigmafree.models.homography import Homography


def _matrix(values: ArrayLike, name: str, *sizes: int) -> Array:
    matrix = as_real(values, name).astype(float)
    if matrix.shape not in [(size, size) for size in sizes]:
        raise ValueError(f"{name} must have shape {' or '.join(f'({n}, {n})' for n in sizes)}, not {matrix.shape}")
    return matrix


@np.errstate(all="ignore")
def rotation_error(R: ArrayLike, R_true: ArrayLike) -> float:
    """The angle between two 2D or 3D rotations, in degrees."""
    found = _matrix(R, "R", 2, 3)
    turn = found @ _matrix(R_true, "R_true", len(found)).T
    # The cosine alone would lose small angles to rounding.
    sine, cosine = np.linalg.norm(turn - turn.T) / math.sqrt(8), (np.trace(turn) - len(turn) + 2) / 2
    return math.degrees(math.atan2(sine, cosine)) if np.linalg.det(turn) > 0 else math.nan


@np.errstate(all="ignore")
def translation_error(t: ArrayLike, t_true: ArrayLike) -> float:
    """The angle between two directions, in degrees. Opposite ones are 180 apart."""
    a, b = as_real(t, "t").astype(float).ravel(), as_real(t_true, "t_true").astype(float).ravel()
    if len(a) not in (2, 3) or len(a) != len(b):
        raise ValueError(f"t and t_true must both have 2 entries or both 3, not {len(a)} and {len(b)}")
    a, b = a / math.hypot(*a), b / math.hypot(*b)
    return math.degrees(2 * math.atan2(math.hypot(*(a - b)), math.hypot(*(a + b))))


def fundamental_pose_errors(
    F: ArrayLike, K1: ArrayLike, K2: ArrayLike, R_true: ArrayLike, t_true: ArrayLike
) -> tuple[float, float]:
    """The rotation and translation errors of the best of the four poses that F gives with these cameras."""
    with np.errstate(all="ignore"):
        essential = _matrix(K2, "K2", 3).T @ _matrix(F, "F", 3) @ _matrix(K1, "K1", 3)
    if not (np.isfinite(essential).all() and essential.any()):
        return math.nan, math.nan
    U, _, Vt = np.linalg.svd(essential)
    handedness, axis = np.linalg.det(U @ Vt), np.outer(U[:, 2], Vt[2])
    swirl = np.outer(U[:, 1], Vt[0]) - np.outer(U[:, 0], Vt[1])
    rotation = min(rotation_error(handedness * (axis + sign * swirl), R_true) for sign in (1, -1))
    direction = translation_error(U[:, 2], t_true)
    return rotation, min(direction, 180 - direction)


@np.errstate(all="ignore")
def transfer_error(H: ArrayLike, H_true: ArrayLike, points: ArrayLike) -> float:
    """The mean distance between where two homographies take (N, 2) points."""
    found, true = (Homography(_matrix(*named, 3)).apply(points) for named in ((H, "H"), (H_true, "H_true")))
    if not len(found):
        raise ValueError("points must not be empty")
    return float(np.linalg.norm(found - true, axis=1).mean())


def _sizes(values: ArrayLike, name: str) -> Array:
    sizes = as_real(values, name).astype(float).ravel()
    if not len(sizes) or (sizes < 0).any():
        raise ValueError(f"{name} must be one or more numbers, none of them negative")
    return sizes


def auc(errors: ArrayLike, limit: float) -> float:
    """The area under the curve of problems solved against error, up to `limit`, from 0 to 1. NaN is unsolved."""
    require_positive(limit, "limit")
    return float(1 - np.fmin(_sizes(errors, "errors"), limit).mean() / limit)


def maa(errors: ArrayLike, thresholds: ArrayLike) -> float:
    """Mean average accuracy: the share of errors under each threshold, averaged over the thresholds."""
    return float((_sizes(errors, "errors")[:, None] < _sizes(thresholds, "thresholds")).mean())
