"""Photographs, through OpenCV. Colour is in RGB order, and a camera's orientation tag is applied."""

import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigmafree.extras import require
from sigmafree.io.atomic import replacing
from sigmafree.io.table import blaming

FULL_FRAME = math.hypot(36, 24)  # The diagonal of a 35 mm photograph.
EXIF, FOCAL, FOCAL_35, WIDTH, HEIGHT, DENSITY, DENSITY_UNIT = 0x8769, 0x920A, 0xA405, 0xA002, 0xA003, 0xA20E, 0xA210
MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}  # In each of EXIF's units of length.
PLAUSIBLE = 0.1, 100.0  # Focal lengths, in diagonals of the image.


def read_image(path: Path) -> NDArray[Any]:
    cv2, data = require("cv2", "images"), np.fromfile(path, np.uint8)
    with blaming(str(path)):
        image = cv2.imdecode(data, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH) if len(data) else None
        if image is None:
            raise ValueError("truncated, or not an image in a known format (JPEG, PNG, TIFF, WebP ...)")
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def exif_focal(path: Path) -> float | None:
    """The focal length in pixels that a photograph's EXIF gives: by its 35 mm equivalent, or by the sensor's pixels."""
    pillow = require("PIL.Image", "images")
    try:
        with warnings.catch_warnings(action="ignore"), pillow.open(path) as image:
            tags, size = image.getexif().get_ifd(EXIF), image.size
        # The tags still give the size at which it was taken. Resizing keeps its shape, and cropping seldom does.
        taken = sorted((float(tags.get(WIDTH, size[0])), float(tags.get(HEIGHT, size[1]))))
        if not math.isclose(taken[0] * max(size), taken[1] * min(size), rel_tol=0.02):
            return None
        focal = float(tags.get(FOCAL_35, 0)) / FULL_FRAME * math.hypot(*size)
        if not focal:
            density = float(tags[DENSITY]) / MILLIMETRES[tags.get(DENSITY_UNIT, 2)]
            focal = float(tags[FOCAL]) * density * max(size) / taken[1]
    except (OSError, LookupError, TypeError, ValueError, ArithmeticError, SyntaxError, pillow.DecompressionBombError):
        return None  # Tags are often missing or malformed, and Pillow reads fewer formats than OpenCV.
    return focal if PLAUSIBLE[0] < focal / math.hypot(*size) < PLAUSIBLE[1] else None


def check_image_format(path: Path, like: NDArray[Any]) -> None:
    if not require("cv2", "images").haveImageWriter(f"image{path.suffix}"):
        raise ValueError(f"{path}: an image's name must end in .png, .jpg, .tif or the like")
    deep = (".png", ".tif", ".tiff") if like.dtype == np.uint16 else (".tif", ".tiff")
    if like.dtype != np.uint8 and path.suffix.lower() not in deep:
        raise ValueError(f"{path}: an image of {like.dtype} needs one of {', '.join(deep)}")


def encoded(image: NDArray[Any], suffix: str) -> bytes:
    cv2 = require("cv2", "images")
    done, data = cv2.imencode(suffix, image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    if not done:
        raise ValueError(f"the image cannot be stored as {suffix}")
    return data.tobytes()


def write_image(path: Path, image: NDArray[Any]) -> None:
    with replacing(path) as stream:
        stream.write(encoded(image, path.suffix))
