"""Depth images. Each pixel is a row, from left to right and then down."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sigmafree.camera import as_camera
from sigmafree.checks import as_real
from sigmafree.io import DEPTH_IMAGES
from sigmafree.io.arrays import Fields, read_array
from sigmafree.io.images import encoded, read_image
from sigmafree.io.table import Labels, Mask


def depth_to_points(depth: ArrayLike, camera: Any) -> NDArray[np.float64]:
    """The (H * W, 3) points of an (H, W) image of depths along the optical axis, in the depths' own unit.

    A pixel with no reading, which is 0 or the most that its integer type holds, gives NaN. So `inliers.reshape(H, W)`
    of a fit is a mask of the image. Pixel centres are whole numbers, as in OpenCV.
    """
    image = as_real(depth, "depth")
    if image.ndim != 2:
        raise ValueError(f"depth must have shape (H, W), with one channel, not {image.shape}")
    most = np.iinfo(image.dtype).max if image.dtype.kind in "iu" else np.inf
    depths = np.where((image > 0) & (image < most), image, np.nan).reshape(-1, 1)
    rays = as_camera(camera, "camera").normalise(np.indices(image.shape)[::-1].reshape(2, -1).T)
    return np.c_[rays, np.ones(len(rays))] * depths


class Depth(Fields):
    """Rows that are left out are written as no reading, and labels as an image."""

    cloud, changeable = True, False

    def __init__(self, path: Path, camera: Any) -> None:
        if camera is None:
            raise ValueError("an image is read as depths, which needs --camera")
        if path.suffix.lower() == ".npy":
            with path.open("rb") as stream:
                self.image, self.suffixes = read_array(stream, path.stat().st_size), (".npy",)
        elif path.suffix.lower() in DEPTH_IMAGES:
            self.image, self.suffixes = read_image(path), (path.suffix.lower(),)
        else:
            raise ValueError(f"with --camera, a shape is fitted to a depth image: .npy or {', '.join(DEPTH_IMAGES)}")
        self.image = self.image.squeeze()  # A network gives (1, H, W) or (H, W, 1).
        if self.image.ndim != 2 or self.image.itemsize == 1 or self.image.shape[1] <= 8:
            raise ValueError(
                f"depths take one channel of 16 bits or more; this has {self.image.dtype} {self.image.shape}"
            )
        super().__init__(path, dict(zip("xyz", depth_to_points(self.image, camera).T, strict=True)), self.image.size)

    def _write(self, stream: BinaryIO, suffix: str, rows: Mask, labels: Labels | None) -> None:
        flat = np.where(rows, self.image.ravel(), 0) if labels is None else labels.astype(np.uint16)
        if suffix == ".npy":
            np.save(stream, flat.reshape(self.image.shape))
        else:
            stream.write(encoded(flat.reshape(self.image.shape), suffix))
