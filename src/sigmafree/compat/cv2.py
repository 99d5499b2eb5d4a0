"""OpenCV's robust estimators, with its arguments, shapes, types and failure values. A threshold is optional.

Every other name is OpenCV's own, so `from sigmafree.compat import cv2` can stand for `import cv2`.
"""

import math
import warnings
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from sigmafree import api
from sigmafree.camera import Camera
from sigmafree.checks import as_real
from sigmafree.compat.opencv_arrays import as_points, filled, taking_umat
from sigmafree.compat.projective import Projection, projective_map
from sigmafree.extras import require
from sigmafree.fitting.options import ransac_1981
from sigmafree.jit.arrays import Array
from sigmafree.models.absolute_pose import AbsolutePose
from sigmafree.result import Fit, Status

FM_7POINT, FM_8POINT, LMEDS, RANSAC, RHO = 1, 2, 4, 8, 16
FM_LMEDS, FM_RANSAC = LMEDS, RANSAC
USAC_DEFAULT, USAC_PARALLEL, USAC_FM_8PTS, USAC_FAST, USAC_ACCURATE, USAC_PROSAC, USAC_MAGSAC = range(32, 39)
ALL_POINTS, BEST_FIRST = (0, FM_7POINT, FM_8POINT), (RHO, USAC_PROSAC)
METHODS = {None, *ALL_POINTS, LMEDS, RANSAC, RHO, *range(USAC_DEFAULT, USAC_MAGSAC + 1)}

OWN_NAMES = "find", "solve", "estimate", "FM_", "LMEDS", "RANSAC", "RHO", "USAC_", "DegenerateWarning"

# With fewer rows than this many samples, even a true model may not beat chance. OpenCV answers, and so do we.
FEW_SAMPLES = 3
ESSENTIAL_FORMS = {
    "cameraMatrix": "cameraMatrix method prob threshold maxIters mask",
    "focal": "focal pp method prob threshold maxIters mask",
    "distCoeffs": "cameraMatrix1 distCoeffs1 cameraMatrix2 distCoeffs2 method prob threshold mask",
    "params": "cameraMatrix1 cameraMatrix2 dist_coeff1 dist_coeff2 params mask",
}


class DegenerateWarning(UserWarning):
    """The matrix that was returned fits the matches, but they do not determine it."""


def _public_names() -> list[str]:
    """What `import *` gives. It is worked out on demand, as OpenCV is optional and slow to import."""
    names = {name for name in globals() if name.startswith(OWN_NAMES)}
    with suppress(ImportError):
        names |= {name for name in dir(require("cv2", "images")) if not name.startswith("_")}
    return sorted(names)


def __dir__() -> list[str]:
    return _public_names()


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return _public_names()
    if name.startswith("__") and name != "__version__":
        raise AttributeError(name)
    return getattr(require("cv2", "images"), name)


def _is_params(value: Any) -> bool:
    return hasattr(value, "maxIterations")


def _camera(matrix: Any, distortion: Any, pixels: Array) -> tuple[Camera, Array]:
    """The camera and its pixels. A negative focal length mirrors both, which leaves every ray as it is."""
    K = np.array(as_real(matrix, "cameraMatrix"), float)
    if K.shape != (3, 3):
        raise ValueError(f"cameraMatrix must have shape (3, 3), not {K.shape}")
    K[2, 2] = 1  # OpenCV never reads it, so its callers write K / 2 for an image of half the size.
    if (signs := np.where(K.diagonal() < 0, -1.0, 1.0)).min() < 0:
        K, pixels = K * signs[:, None], pixels * signs[:2]
    return Camera(K, distortion if np.size(distortion) > 1 else None), pixels


def _reach(target: Array) -> float:
    """A threshold that no row exceeds."""
    return 1e3 * np.abs(target[np.isfinite(target)]).max(initial=0).item() or 1.0


def _takes_all(target: Array, method: Any, threshold: Any) -> bool:
    if _is_params(method):
        method, threshold = None, method.threshold
    return method in ALL_POINTS or (method != LMEDS and threshold is not None and float(threshold) >= _reach(target))


def _options(target: Array, method: Any, threshold: Any, iterations: Any, confidence: Any) -> dict[str, Any]:
    """`method` is a flag or a UsacParams. OpenCV too takes a threshold or a confidence out of range as not given."""
    options: dict[str, Any] = {}
    if _is_params(method):
        threshold, iterations, confidence = method.threshold, method.maxIterations, method.confidence
        options["seed"], method = method.randomGeneratorState, None
    if method not in METHODS:
        raise ValueError(f"method must be one of OpenCV's flags, such as RANSAC, not {method!r}")
    if _takes_all(target, method, threshold):
        return dict(ransac_1981(_reach(target), 0))
    if method in BEST_FIRST:
        options["quality"] = -np.arange(len(target))
    if threshold is not None and threshold > 0 and method != LMEDS:
        options["threshold"] = float(threshold)
    if iterations is not None:
        options["max_iterations"] = max(iterations, 1)
    if confidence is not None and 0 < confidence < 1:
        options["confidence"] = float(confidence)
    return options


def _fit(call: Any, sample_size: int, arrays: tuple[Any, ...], options: dict[str, Any]) -> Fit[Any]:
    fit = call(*arrays, **options)
    rows = len(fit.inliers)
    too_few_to_judge = fit.status is Status.NO_MODEL or (not fit and rows <= sample_size + 1)
    if too_few_to_judge and sample_size <= rows < FEW_SAMPLES * sample_size:
        return call(*arrays, **options | {"verdict": False})
    return fit


def _mask(inliers: Array, output: Any, found: bool) -> Array:
    return filled(output, (inliers & found).view(np.uint8)[:, None])


def _epipolar(fit: Fit[Any], sample_size: int, field: str, mask: Any) -> tuple[Array | None, Array | None]:
    """A matrix of unit norm. Callers of OpenCV count on one for a planar scene or a still camera too."""
    if len(fit.inliers) < sample_size:
        return None, None
    if fit.model is None:
        return None, _mask(fit.inliers, mask, False)
    if not fit:
        warnings.warn(fit.reason, DegenerateWarning, stacklevel=4)
    matrix = getattr(fit.model, field)
    return matrix / np.linalg.norm(matrix), _mask(fit.inliers, mask, True)


@taking_umat
def findHomography(
    srcPoints: Any,
    dstPoints: Any,
    method: Any = None,
    ransacReprojThreshold: Any = None,
    mask: Any = None,
    maxIters: int | None = None,
    confidence: float | None = None,
    *,
    params: Any = None,
) -> tuple[Array | None, Array]:
    """H, (3, 3), and the mask, (N, 1) of uint8. On failure, None and zeros."""
    if _is_params(method) and mask is None:
        mask = ransacReprojThreshold
    x1, x2 = as_points(srcPoints, "srcPoints", homogeneous=True), as_points(dstPoints, "dstPoints", homogeneous=True)
    options = _options(x2, params or method, ransacReprojThreshold, maxIters, confidence)
    if len(x1) == len(x2) and (len(x1) == 4 or _takes_all(x2, params or method, ransacReprojThreshold)):
        # Not a search, which would refuse what no camera can see, such as a crossed quadrilateral.
        finite = np.isfinite(np.c_[x1, x2]).all(1)
        H = projective_map(x1[finite], x2[finite])
        return None if H is None else H / (H[2, 2] or 1.0), _mask(finite, mask, H is not None)
    fit = _fit(api.fit_homography, 4, (x1, x2), options)
    return fit.model.matrix if fit else None, _mask(fit.inliers, mask, bool(fit))


@taking_umat
def findFundamentalMat(
    points1: Any,
    points2: Any,
    method: Any = None,
    ransacReprojThreshold: Any = None,
    confidence: float | None = None,
    maxIters: Any = None,
    mask: Any = None,
    *,
    params: Any = None,
) -> tuple[Array | None, Array | None]:
    """F, (3, 3), and the mask. On failure, None and zeros; with fewer than 7 points, None and None."""
    if _is_params(method) and mask is None:
        mask = ransacReprojThreshold
    elif np.ndim(maxIters):
        mask, maxIters = maxIters, None
    if method in range(FM_7POINT + FM_8POINT, RHO):  # A solver's flag may be added to a method's.
        method = method & ~(FM_7POINT | FM_8POINT) or LMEDS
    x1, x2 = as_points(points1, "points1", homogeneous=True), as_points(points2, "points2", homogeneous=True)
    options = _options(x2, params or method, ransacReprojThreshold, maxIters, confidence)
    F, inliers = _epipolar(_fit(api.fit_fundamental, 7, (x1, x2), options), 7, "matrix", mask)
    return F if F is None or abs(F[2, 2]) <= np.finfo(np.float32).eps else F / F[2, 2], inliers


def _essential_arguments(args: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    if "params" in keywords or any(map(_is_params, args)):
        form = "params"
    elif "cameraMatrix2" in keywords or (len(args) > 2 and np.ndim(args[2]) == 2):
        form = "distCoeffs"
    else:
        form = "cameraMatrix" if "cameraMatrix" in keywords or (args and np.ndim(args[0]) == 2) else "focal"
    names = ESSENTIAL_FORMS[form].split()
    if len(args) > len(names) or keywords.keys() - names[len(args) :]:
        raise TypeError(f"findEssentialMat takes points1, points2, {', '.join(names)}")
    return dict(zip(names, args, strict=False)) | keywords


@taking_umat
def findEssentialMat(points1: Any, points2: Any, *args: Any, **keywords: Any) -> tuple[Array | None, Array | None]:
    """E, (3, 3), and the mask, from any of OpenCV's four forms of the call. Failures are as for F, with 5 points."""
    given = _essential_arguments(args, keywords)
    focal, (cx, cy) = given.get("focal", 1.0), given.get("pp", (0.0, 0.0))
    common = given.get("cameraMatrix", [[focal, 0, cx], [0, focal, cy], [0, 0, 1]])
    (camera1, x1), (camera2, x2) = (
        _camera(
            given.get(f"cameraMatrix{k}", common),
            given.get(f"distCoeffs{k}", given.get(f"dist_coeff{k}")),
            as_points(points, f"points{k}"),
        )
        for k, points in ((1, points1), (2, points2))
    )
    method = given.get("params", given.get("method")) or None  # There is no method 0 here.
    options = _options(x2, method, given.get("threshold"), given.get("maxIters"), given.get("prob"))
    fit = _fit(api.fit_relative_pose, 5, (x1, x2, camera1, camera2), options)
    return _epipolar(fit, 5, "essential", given.get("mask"))


def _rotation_matrix(rvec: Any) -> Array:
    vector = _column(rvec, "rvec").ravel()
    turns, skew = np.linalg.norm(vector) / np.pi, np.cross(np.eye(3), vector)
    return np.eye(3) + np.sinc(turns) * skew + np.sinc(turns / 2) ** 2 / 2 * skew @ skew


def _rotation_vector(R: Array) -> Array:
    """Through the unit quaternion q, from the longest row of 4 q q', which is exact near a half turn too."""
    (a, b, c), (d, e, f), (g, h, i) = R.tolist()
    rows = (
        (1 + a + e + i, h - f, c - g, d - b),
        (h - f, 1 + a - e - i, b + d, c + g),
        (c - g, b + d, 1 - a + e - i, f + h),
        (d - b, c + g, f + h, 1 - a - e + i),
    )
    w, *axis = rows[max(range(4), key=lambda k: rows[k][k])]
    sine = math.hypot(*axis)
    return np.array(axis) * math.copysign(2 * math.atan2(sine, abs(w)) / (sine or 1.0), w)


def _column(vector: Any, name: str) -> Array:
    if vector is None:
        return np.zeros((3, 1))
    if (values := as_real(vector, name)).size != 3:
        raise ValueError(f"{name} must have 3 values, not {values.size}")
    return values.astype(float).reshape(3, 1)


def _estimated_matrix(x: Array, X: Array, options: dict[str, Any]) -> Array | None:
    fit = _fit(partial(api.fit, Projection), Projection.sample_size, (X, x), options)
    return fit.model.intrinsics(X[fit.inliers]) if fit else None


@taking_umat
def solvePnPRansac(
    objectPoints: Any,
    imagePoints: Any,
    cameraMatrix: Any,
    distCoeffs: Any,
    rvec: Any = None,
    tvec: Any = None,
    useExtrinsicGuess: Any = False,
    iterationsCount: Any = None,
    reprojectionError: float | None = None,
    confidence: float | None = None,
    inliers: Any = None,
    flags: int | None = None,
    *,
    params: Any = None,
) -> tuple[Any, ...]:
    """Success, rvec and tvec, each (3, 1), and the inliers' indices, (M, 1) of int32, or None on failure.

    With a UsacParams, the camera matrix comes second, and is estimated if it was not given. `flags` chooses among
    OpenCV's solvers, and has no effect.
    """
    if _is_params(iterationsCount):
        params, inliers, useExtrinsicGuess = iterationsCount, useExtrinsicGuess, False
    x, X = as_points(imagePoints, "imagePoints"), as_points(objectPoints, "objectPoints", 3)
    options = _options(x, params, reprojectionError, iterationsCount, confidence)
    guessed = useExtrinsicGuess and rvec is not None and tvec is not None
    if guessed:
        options["initial"] = AbsolutePose(_rotation_matrix(rvec), _column(tvec, "tvec").ravel())
    if params is not None and (cameraMatrix is None or not np.size(cameraMatrix)):
        cameraMatrix, distCoeffs = _estimated_matrix(x, X, options), None
        if cameraMatrix is None:
            return False, None, None, None, None
    camera, x = _camera(cameraMatrix, distCoeffs, x)
    fit = _fit(api.fit_absolute_pose, 4, (x, X, camera), options)  # Three points have up to four poses.
    matrix = [] if params is None else [np.array(cameraMatrix, float)]
    if not fit:
        return (
            False,
            *matrix,
            *(_column(given if np.size(given) == 3 else None, "pose") for given in (rvec, tvec)),
            None,
        )
    pose = [_rotation_vector(fit.model.R)[:, None], fit.model.t.reshape(3, 1)]
    if guessed:
        pose = [filled(rvec, pose[0]), filled(tvec, pose[1])]
    return True, *matrix, *pose, filled(inliers, np.flatnonzero(fit.inliers).astype(np.int32)[:, None])


def _affine(call: Any, sample_size: int, from_: Any, to: Any, inliers: Any, *search: Any) -> tuple[Array | None, Array]:
    x1, x2 = as_points(from_, "from_"), as_points(to, "to")
    fit = _fit(call, sample_size, (x1, x2), _options(x2, *search))
    return fit.model.matrix[:2].copy() if fit else None, _mask(fit.inliers, inliers, bool(fit))


@taking_umat
def estimateAffine2D(
    from_: Any = None,
    to: Any = None,
    inliers: Any = None,
    method: Any = None,
    ransacReprojThreshold: float | None = None,
    maxIters: int | None = None,
    confidence: float | None = None,
    refineIters: int | None = None,
    *,
    pts1: Any = None,
    pts2: Any = None,
    params: Any = None,
) -> tuple[Array | None, Array]:
    """The affine map, (2, 3), and the mask. On failure, None and zeros. The map is always refined."""
    if _is_params(inliers):
        inliers, method = method, inliers
    points = (from_, to) if pts1 is None else (pts1, pts2)
    return _affine(api.fit_affine, 3, *points, inliers, params or method, ransacReprojThreshold, maxIters, confidence)


@taking_umat
def estimateAffinePartial2D(
    from_: Any,
    to: Any,
    inliers: Any = None,
    method: int | None = None,
    ransacReprojThreshold: float | None = None,
    maxIters: int | None = None,
    confidence: float | None = None,
    refineIters: int | None = None,
) -> tuple[Array | None, Array]:
    """As `estimateAffine2D`, for a rotation, a scale and a shift."""
    return _affine(api.fit_similarity, 2, from_, to, inliers, method, ransacReprojThreshold, maxIters, confidence)
