"""Photographs, through OpenCV. Colour is in RGB order, and a camera's orientation tag is applied."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigmafree.extras import require
from sigmafree.io.atomic import replacing
from sigmafree.io.table import blaming


def read_image(path: Path) -> NDArray[Any]:
    cv2, data = require("cv2", "images"), np.fromfile(path, np.uint8)
    with blaming(str(path)):
        image = cv2.imdecode(data, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH) if len(data) else None
        if image is None:
            raise ValueError("truncated, or not an image in a known format (JPEG, PNG, TIFF, WebP ...)")
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def check_image_format(path: Path, like: NDArray[Any]) -> None:
    if not require("cv2", "images").haveImageWriter(f"image{path.suffix}"):
        raise ValueError(f"{path}: an image's name must end in .png, .jpg, .tif or the like")
    deep = (".png", ".tif", ".tiff") if like.dtype == np.uint16 else (".tif", ".tiff")
    if like.dtype != np.uint8 and path.suffix.lower() not in deep:
        raise ValueError(f"{path}: an image of {like.dtype} needs one of {', '.join(deep)}")


def write_image(path: Path, image: NDArray[Any]) -> None:
    cv2 = require("cv2", "images")
    done, data = cv2.imencode(path.suffix, image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    if not done:
        raise ValueError(f"{path}: the image cannot be stored in this format")
    with replacing(path) as stream:
        stream.write(data.tobytes())
