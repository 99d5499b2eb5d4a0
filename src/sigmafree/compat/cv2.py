"""OpenCV's robust estimators, with its arguments, shapes, types and failure values. A threshold is optional.

Every other name is OpenCV's own, so `from sigmafree.compat import cv2` can stand for `import cv2`.
"""

import math
import warnings
from typing import Any

import numpy as np

from sigmafree import api
from sigmafree.camera import Camera
from sigmafree.checks import as_real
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


def __getattr__(name: str) -> Any:
    if name.startswith("__") and name != "__version__":
        raise AttributeError(name)
    return getattr(require("cv2", "images"), name)


def _is_params(value: Any) -> bool:
    return hasattr(value, "maxIterations")


def _points(values: Any, name: str, width: int = 2, homogeneous: bool = False) -> Array:
    points = as_real(values, name)
    if points.ndim == 3 and 1 in points.shape:
        points = points[:, 0] if points.shape[1] == 1 else points[0] if len(points) == 1 else points[..., 0]
    if not points.size:
        return np.empty((0, width))
    if homogeneous and points.shape[1:] == (3,):
        with np.errstate(all="ignore"):
            return points[:, :2] / points[:, 2:]
    if points.shape[1:] != (width,):
        raise ValueError(f"{name} must have shape (N, {width}) or (N, 1, {width}), not {np.shape(values)}")
    return points


def _camera(matrix: Any, distortion: Any) -> Camera:
    return Camera(matrix, distortion if np.size(distortion) > 1 else None)


def _options(target: Array, method: Any, threshold: Any, iterations: Any, confidence: Any) -> dict[str, Any]:
    """`method` is a flag or a UsacParams. OpenCV too takes a threshold or a confidence out of range as not given."""
    options: dict[str, Any] = {}
    if _is_params(method):
        threshold, iterations, confidence = method.threshold, method.maxIterations, method.confidence
        options["seed"], method = method.randomGeneratorState, None
    if method not in METHODS:
        raise ValueError(f"method must be one of OpenCV's flags, such as RANSAC, not {method!r}")
    if method in ALL_POINTS:
        reach = 1e3 * np.abs(target[np.isfinite(target)]).max(initial=0).item() or 1.0
        return ransac_1981(reach, 0)
    if method in BEST_FIRST:
        options["quality"] = -np.arange(len(target))
    if threshold is not None and threshold > 0 and method != LMEDS:
        options["threshold"] = threshold
    if iterations is not None:
        options["max_iterations"] = max(iterations, 1)
    if confidence is not None and 0 < confidence < 1:
        options["confidence"] = confidence
    return options


def _fit(call: Any, sample_size: int, arrays: tuple[Any, ...], options: dict[str, Any]) -> Fit:
    fit = call(*arrays, **options)
    rows = len(fit.inliers)
    too_few_to_judge = fit.status is Status.NO_MODEL or (not fit and rows <= sample_size + 1)
    if too_few_to_judge and sample_size <= rows < FEW_SAMPLES * sample_size:
        return call(*arrays, **options | {"verdict": False})
    return fit


def _filled(output: Any, values: Array) -> Array:
    """OpenCV writes into an output argument that has the right shape and type."""
    if isinstance(output, np.ndarray) and (output.size, output.dtype) == (values.size, values.dtype):
        output[...] = values.reshape(output.shape)
        return output
    return values


def _mask(fit: Fit, output: Any, found: bool) -> Array:
    return _filled(output, (fit.inliers & found).view(np.uint8)[:, None])


def _epipolar(fit: Fit, sample_size: int, field: str, mask: Any) -> tuple[Array | None, Array | None]:
    """A matrix of unit norm. Callers of OpenCV count on one for a planar scene or a still camera too."""
    if len(fit.inliers) < sample_size:
        return None, None
    if fit.model is None:
        return None, _mask(fit, mask, False)
    if not fit:
        warnings.warn(fit.reason, DegenerateWarning, stacklevel=3)
    matrix = getattr(fit.model, field)
    return matrix / np.linalg.norm(matrix), _mask(fit, mask, True)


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
    x1, x2 = _points(srcPoints, "srcPoints", homogeneous=True), _points(dstPoints, "dstPoints", homogeneous=True)
    options = _options(x2, params or method, ransacReprojThreshold, maxIters, confidence)
    fit = _fit(api.fit_homography, 4, (x1, x2), options)
    return fit.model.matrix if fit else None, _mask(fit, mask, bool(fit))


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
    x1, x2 = _points(points1, "points1", homogeneous=True), _points(points2, "points2", homogeneous=True)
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


def findEssentialMat(points1: Any, points2: Any, *args: Any, **keywords: Any) -> tuple[Array | None, Array | None]:
    """E, (3, 3), and the mask, from any of OpenCV's four forms of the call. Failures are as for F, with 5 points."""
    given = _essential_arguments(args, keywords)
    focal, (cx, cy) = given.get("focal", 1.0), given.get("pp", (0.0, 0.0))
    common = given.get("cameraMatrix", [[focal, 0, cx], [0, focal, cy], [0, 0, 1]])
    cameras = [
        _camera(given.get(f"cameraMatrix{k}", common), given.get(f"distCoeffs{k}", given.get(f"dist_coeff{k}")))
        for k in (1, 2)
    ]
    x1, x2 = _points(points1, "points1"), _points(points2, "points2")
    method = given.get("params", given.get("method")) or None  # There is no method 0 here.
    options = _options(x2, method, given.get("threshold"), given.get("maxIters"), given.get("prob"))
    return _epipolar(_fit(api.fit_relative_pose, 5, (x1, x2, *cameras), options), 5, "essential", given.get("mask"))


def _rotation_matrix(rvec: Any) -> Array:
    vector = as_real(rvec, "rvec").astype(float).reshape(3)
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

    With a UsacParams, the camera matrix comes second. `flags` chooses among OpenCV's solvers, and has no effect.
    """
    if _is_params(iterationsCount):
        params, inliers, useExtrinsicGuess = iterationsCount, useExtrinsicGuess, False
    x, X = _points(imagePoints, "imagePoints"), _points(objectPoints, "objectPoints", 3)
    camera, options = (
        _camera(cameraMatrix, distCoeffs),
        _options(x, params, reprojectionError, iterationsCount, confidence),
    )
    if useExtrinsicGuess and rvec is not None and tvec is not None:
        options["initial"] = AbsolutePose(_rotation_matrix(rvec), as_real(tvec, "tvec").astype(float).reshape(3))
    fit = _fit(api.fit_absolute_pose, 4, (x, X, camera), options)  # Three points have up to four poses.
    if fit:
        pose = _filled(rvec, _rotation_vector(fit.model.R)[:, None]), _filled(tvec, fit.model.t.reshape(3, 1))
    else:
        pose = np.zeros((3, 1)) if rvec is None else rvec, np.zeros((3, 1)) if tvec is None else tvec
    indices = _filled(inliers, np.flatnonzero(fit.inliers).astype(np.int32)[:, None]) if fit else None
    return bool(fit), *[camera.K] * (params is not None), *pose, indices


def _affine(call: Any, sample_size: int, from_: Any, to: Any, inliers: Any, *search: Any) -> tuple[Array | None, Array]:
    x1, x2 = _points(from_, "from_"), _points(to, "to")
    fit = _fit(call, sample_size, (x1, x2), _options(x2, *search))
    return fit.model.matrix[:2].copy() if fit else None, _mask(fit, inliers, bool(fit))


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
