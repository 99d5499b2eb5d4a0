"""Tentative matches between two photographs, from OpenCV's SIFT."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sigmafree.extras import require

Floats = NDArray[np.floating]

LONGEST_SIDE = 2000  # Larger images are searched at this size: SIFT needs 250 bytes a pixel.
MAX_FEATURES = 8000
MAX_RATIO = 0.9  # Laxer than Lowe's 0.8, since the ratio also guides the sampler.
BLOCK = 1024
SURVEYED = 250_000  # The pixels from which an image's range is judged.
# What may lie far outside that range, at each end: a share of the pixels, which are hot or dead, and a number of
# values, which may fill any area with "no data".
STRAY_SHARE, STRAY_VALUES = 0.001, 2


def _usual_range(pixels: NDArray[Any]) -> tuple[float, float]:
    """The range of the picture proper, widened by its own length at each end."""
    step = math.ceil(math.sqrt(pixels.size / SURVEYED))
    sample = pixels[::step, ::step]
    values = np.sort(sample[np.isfinite(sample)])
    if len(levels := np.unique(values)):
        few, fills = int(STRAY_SHARE * len(values)), min(STRAY_VALUES, len(levels) // 5)
        low, high = float(max(values[few], levels[fills])), float(min(values[-1 - few], levels[-1 - fills]))
        if low < high:
            return 2 * low - high, 2 * high - low
    return -math.inf, math.inf


def _grey(pixels: NDArray[Any]) -> Floats:
    """With extreme values drawn in, since one of them would leave the rest a single level of SIFT's 256."""
    channels = np.atleast_3d(pixels)[..., :3]
    low, high = map(np.float64, _usual_range(channels))
    if not (usual := (channels > low) & (channels < high)).all():
        kept = channels[usual] if usual.any() else np.zeros(1, channels.dtype)
        channels = np.fmin(np.fmax(channels, kept.min()), kept.max())  # These take NaN to the lowest value too.
    return channels.mean(2, dtype=np.float32)


def _features(image: ArrayLike, name: str) -> tuple[Floats, Floats]:
    """Pixel positions, and unit RootSIFT descriptors (Arandjelovic and Zisserman 2012)."""
    cv2, pixels = require("cv2", "images"), np.asarray(image)
    if pixels.ndim not in (2, 3) or not pixels.size or pixels.dtype.kind not in "uif":
        raise ValueError(f"{name} must be numbers of shape (height, width[, channels]), not {pixels.shape}")
    size = np.array(pixels.shape[1::-1])
    reduced = np.maximum(np.rint(size * min(1.0, LONGEST_SIDE / size.max())), 1).astype(int)
    grey = cv2.resize(_grey(pixels), reduced.tolist(), interpolation=cv2.INTER_AREA)
    grey = cv2.normalize(grey, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    # Without the precise upscaling, every position is a quarter of a pixel off.
    keypoints, descriptors = cv2.SIFT_create(MAX_FEATURES, enable_precise_upscale=True).detectAndCompute(grey, None)
    if not keypoints:
        return np.empty((0, 2)), np.empty((0, 128), np.float32)
    positions = (np.array([keypoint.pt for keypoint in keypoints]) + 0.5) * (size / reduced) - 0.5
    return positions, np.sqrt(descriptors / np.maximum(descriptors.sum(1, keepdims=True), 1))


def match_images(image1: ArrayLike, image2: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """Mutual nearest features of two grey or colour images, as `x1`, `x2` and their `quality`.

    Positions are (x, y), with (0, 0) at the centre of the top left pixel. Quality is one minus the ratio of the
    distances to the nearest and the second nearest descriptor. Saturated pixels, NaN and values that stand for "no
    data" do not affect the contrast of the rest.
    """
    (x1, first), (x2, second) = _features(image1, "image1"), _features(image2, "image2")
    if min(len(x1), len(x2)) < 2:
        return x1[:0], x2[:0], np.empty(0)
    nearest, cosines = np.empty(len(x1), int), np.empty((2, len(x1)), np.float32)
    best_for_second = np.zeros(len(x2), np.float32)
    for start in range(0, len(x1), BLOCK):
        block = slice(start, start + BLOCK)
        similarity = first[block] @ second.T
        np.maximum(best_for_second, similarity.max(0), out=best_for_second)
        nearest[block] = similarity.argmax(1)
        winners = np.arange(len(similarity)), nearest[block]
        cosines[0, block], similarity[winners] = similarity[winners], 0
        cosines[1, block] = similarity.max(1)
    ratio = np.sqrt(np.divide(*np.maximum(1 - cosines, 1e-6), dtype=float))
    kept = (cosines[0] == best_for_second[nearest]) & (ratio < MAX_RATIO)
    return x1[kept], x2[nearest[kept]], 1 - ratio[kept]
